import csv

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import regretless as rl
from tests.live.visitors import visit

EFFECTS = ("arm", "effect", "low", "high")


@pytest.fixture(params=["log.csv", "log.parquet"])
def path(request, tmp_path):
    return tmp_path / request.param


def test_analyze_and_evaluate_read_a_changing_log_with_no_flags(experiment, wait, path):
    def rate(arm, context):
        return {"control": 0.2, "b": 0.5 if context["phone"] else 0.1, "c": 0.1}[arm]

    def context(random):
        return {"phone": random.random() < 0.5, "country": random.choice(["DE", "US", None])}

    shop = experiment("shop", ["b", "control"], "thompson", wait_seconds=60, min_share=0.2)
    visit(shop, rate, 10, 300, context=context, wait=lambda: wait(61))
    shop.add_arm("c")
    visit(shop, rate, 5, 300, seed=1, context=context, wait=lambda: wait(61))
    shop.retire_arm("c")
    shop.reward(shop.log()["id"][0], 1, "late")
    visit(shop, rate, 1, 300, seed=1, context=context)  # who come back, and some are reassigned
    shop.export(path)
    log = shop.log()
    final = log.filter(~pl.col("pending"))
    assert final.height == 4_500 < log.height

    analysis = rl.analyze(path)
    assert_frame_equal(*(each.summary().select(EFFECTS) for each in (analysis, shop.analyze())))
    (b,) = analysis.summary().filter(arm="b").to_dicts()
    assert 0 < b["low"] < 0.3 - 0.2 < b["high"]

    evaluation = rl.evaluate(path, ["uniform", "linucb"]).to_dict()
    assert evaluation["logged"]["value"] == pytest.approx(final["reward"].mean())
    uniform, contextual = (each["estimates"]["snips"] for each in evaluation["policies"])
    assert uniform["low"] < (2 * 0.25 + 0.2) / 3 < uniform["high"]  # over the arms on offer
    assert contextual["low"] > 0.3


def test_a_log_of_many_arms_has_only_the_chosen_probability(experiment, path):
    shop = experiment("shop", range(150), "uniform")
    visit(shop, dict.fromkeys(range(150), 0.5), 1, 6_000)
    shop.export(path)
    assert [name for name in shop.log().columns if "probability" in name] == ["probability"]
    assert rl.analyze(path, control=0).summary().height == 149
    assert rl.evaluate(path, ["uniform"]).to_dict()["policies"][0]["cannot_tell"] is None


def test_text_stays_text(experiment, tmp_path):
    arms = ["=1+1", "-10%", 'say "hi", then; go', "'); DROP TABLE regretless_heads; --"]
    shop = experiment("'; --", arms, "uniform")
    for decision in shop.decide_many(
        {"unit": f"@{at}", "id": f"+{at}", "context": {"=A1": "=cmd|x"}} for at in range(400)
    ):
        shop.reward(decision.id, decision.arm == "-10%", "=event")
    shop.pause_arm(arms[2])
    shop.decide()
    for rewards in (True, False):
        shop.export(path := tmp_path / "log.csv", rewards=rewards)
        cells = [
            cell for row in csv.reader(path.read_text("utf-8-sig").splitlines()) for cell in row
        ]
        assert [cell for cell in cells if cell.startswith(tuple("=+-@"))] == []
    assert set(shop.log()["arm"]) == set(arms)
    assert rl.analyze(path, control="=1+1").winner == "-10%"
    assert rl.evaluate(path, ["uniform"]).to_dict()["policies"][0]["cannot_tell"] is None


def test_features_may_change_type_and_appear_late(experiment, path, monkeypatch):
    monkeypatch.setattr("regretless.live.exporting._MOST_CELLS", 4)
    monkeypatch.setattr("regretless.live.exporting.MOST_FEATURES", 3)
    shop = experiment(policy="uniform")
    contexts = [None, None, {"x": 1}, {"x": 1.5, "y": True}, {"x": "one"}, {"x": 2, "y": 10**30}]
    shop.decide_many({"context": each} for each in [*contexts, {"z": None, "w": "kept"}])
    shop.export(path)
    read = pl.read_csv(path) if path.suffix == ".csv" else pl.read_parquet(path)
    assert read["context.x"].to_list() == [None, None, "1.0", "1.5", "one", "2", None]
    assert read["context.y"].drop_nulls().to_list() == [1, 1e30]
    assert read["more_features"].drop_nulls().to_list() == ['{"w":"kept"}']


def test_an_empty_log_and_a_bad_name(experiment, path):
    shop = experiment()
    for rewards in (False, True):
        shop.export(path, rewards=rewards)
        assert (pl.read_csv(path) if path.suffix == ".csv" else pl.read_parquet(path)).height == 0
    with pytest.raises(rl.InputError, match=r"\.csv or \.parquet"):
        shop.export(path.with_suffix(".xlsx"))
    assert [each.name for each in path.parent.iterdir() if "live.db" not in each.name] == [
        path.name
    ]


@pytest.mark.parametrize(
    "arms", [["👎", "👍"], [" a", "b  c "], ["cafe\u0301", "the\u0301"], [True, False], [-1, -2]]
)
def test_an_arm_with_an_odd_name_can_win(experiment, arms):
    shop = experiment("shop", arms, "uniform")
    visit(shop, dict(zip(arms, [0.1, 0.9], strict=True)), 1)
    assert rl.analyze(shop.log(), control=shop.analyze().control).winner
    assert shop.stop() == arms[1]


def test_an_export_carries_its_goal_and_its_control(experiment, path):
    shop = experiment("shop", ["👍", "-", "old"], "uniform", goal="minimize", control="-")
    visit(shop, {"👍": 0.6, "-": 0.4, "old": 0.1}, 1, 2_000)
    shop.export(path)
    assert (rl.analyze(path).control, rl.analyze(path).winner) == ("-", "old")
    assert rl.analyze(path, goal="maximize", control="old").winner == "👍"
    assert rl.evaluate(path, ["fixed:arm=old", "fixed:arm=👍"]).winner == "fixed:arm=old"
