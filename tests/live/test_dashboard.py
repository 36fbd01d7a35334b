"""The pages, in a real browser if Chromium is installed."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import regretless as rl
from regretless.live.overview import Overview
from tests.live.servers import ADMIN, eventually
from tests.live.visitors import visit

NAME, ARM = "<img src=x onerror=alert(1)> & ?#%", "<script>alert(2)</script> $x^$"


@pytest.fixture
def page(server):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page = browser.new_page(http_credentials={"username": "me", "password": ADMIN})
        strays = []
        page.on("dialog", strays.append)
        page.on("console", lambda line: strays.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(server.url) or strays.append(sent))
        yield page
        browser.close()
    assert strays == []


def table_under(page, heading):
    table = page.locator(f"h2:text-is('{heading}') + div table")
    return [row.locator("th, td").all_inner_texts() for row in table.locator("tbody tr").all()]


def test_from_the_list_to_a_winner(server, page):
    terms = {"reward_mode": "outcomes", "wait_seconds": 2, "seed": 1, "store": server.store}
    with rl.Experiment(NAME, ["control", ARM], holdout=0.2, **terms) as shop:
        page.goto(server.url)
        page.get_by_role("link", name=NAME).click()
        assert page.locator("h1").inner_text() == NAME
        assert page.locator("strong").inner_text().startswith("No winner yet.")

        tardy = shop.decide(among=[ARM])
        visit(shop, {"control": 0.1, ARM: 0.4}, 10)
        eventually(lambda: shop.status().pending == 1)
        shop.reward(tardy.id, 7)
        page.reload()
        (effect,) = shop.analyze().summary().to_dicts()
        made = dict(shop.log()["arm"].value_counts().rows())
    assert page.locator("strong").inner_text().startswith(f"“{ARM}” wins.")
    assert table_under(page, "Decisions, and what is still out") == [
        ["control", f"{made['control']:,}", "0", "0", ""],
        [ARM, f"{made[ARM]:,}", "1", "1", "7"],
    ]
    shown = next(cell for cell in table_under(page, "Against the control")[1] if " to " in cell)
    ends = [*map(float, shown.split(" to "))]
    assert ends == pytest.approx([effect["low"], effect["high"]], abs=0.005)
    drawn = page.locator("img").evaluate_all("all => all.map(x => x.naturalWidth && x.alt)")
    assert drawn == ["Traffic over time", "Effects against the control"]
    with page.expect_download() as download:
        page.get_by_role("link", name="Log as CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 1_002
    page.get_by_role("link", name="All experiments").click()
    page.get_by_role("link", name="API").click()
    assert "POST /experiments/{name}/decisions" in page.locator("h3").all_inner_texts()


@pytest.mark.parametrize("arms", [1, 3, 150])
@pytest.mark.parametrize("decisions", [0, 1, 400])
def test_a_report_of_any_size(experiment, tmp_path, arms, decisions):
    shop = experiment(arms=range(arms))
    visit(shop, dict.fromkeys(range(arms), 0.5), 1, decisions)
    shop.report(tmp_path / "shop.html")
    page = (tmp_path / "shop.html").read_text()
    verdict = "No winner yet." if arms <= 100 else "<strong>This page tests up to 100 arms."
    assert (verdict in page, "Traffic over time" in page) == (True, decisions > 0)
    assert f"Decisions: {decisions}," in shop._repr_html_()


@pytest.mark.parametrize(
    ("rates", "start"),
    [
        ([0.1, 0.9, 0.8], "“b” leads."),
        ([0.5, 0.9, 0.1], "“b” wins."),
        ([0.9, 0.1, 0.1], "“a” wins."),
    ],
)
def test_an_arm_wins_only_if_it_is_shown_to_beat_all_others(experiment, rates, start):
    shop = experiment("shop", list("abc"), "uniform")
    visit(shop, dict(zip("abc", rates, strict=True)), 1, 900)
    assert Overview.of(shop.keeper).verdict.startswith(start)


def test_rewards_too_small_to_square_leave_a_page(experiment, tmp_path):
    shop = experiment("shop", ["a", "b"], "uniform")
    made = enumerate(shop.decide_many([{}] * 100))
    shop.reward_many({"id": each.id, "reward": at % 3 * 1e-300} for at, each in made)
    shop.report(tmp_path / "shop.html")
    assert "No winner yet." in (tmp_path / "shop.html").read_text()
