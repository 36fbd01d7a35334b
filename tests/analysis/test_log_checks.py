"""What `analyze` reads from a log, and what it doubts or refuses."""

import datetime
import json

import numpy as np
import polars as pl
import pytest

import regretless as rl


@pytest.fixture
def log():
    """600 rows in 6 batches, in which "new" is better and gets ever more."""
    rng, batch = np.random.default_rng(1), np.arange(600) // 100
    share = 0.5 + 0.05 * batch
    new = rng.random(600) < share
    columns = {
        "arm": np.where(new, "new", "control"),
        "reward": 1 * (rng.random(600) < 0.3 + 0.3 * new),
        "probability": np.where(new, share, 1 - share),
    }
    return pl.DataFrame(columns)


def numbers(log, **options):
    return rl.analyze(log, **options).summary().select("effect", "low", "high").row(0)


def failed(result):
    return {check["check"]: check["finding"] for check in result.checks if not check["passed"]}


def test_a_clean_log_passes_and_its_plain_difference_has_no_p_value(log):
    result = rl.analyze(log)
    assert (result.winner, failed(result)) == ("new", {})
    assert result.summary()["p_value"].is_null().all()
    assert result.history()[-1, "low"] == pytest.approx(result.summary()["low"][0])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda log: log.drop("probability"), {}, "--probability COLUMN.*--fixed-split"),
        (lambda log: log, {"fixed_split": True}, "the logged probabilities change"),
        (lambda log: log, {"control": "old"}, "no 'old'.*'control'"),
        (lambda log: log.filter(arm="control"), {}, "only the control"),
        (lambda log: log.sort("arm"), {}, "sorted by arm"),
        (lambda log: log.sort("arm"), {"fixed_size": True}, "sorted by arm"),
        (lambda log: log.sort("reward"), {}, "sorted by reward"),
        (lambda log: log.with_columns(probability=0.9), {}, "add up to 1.8"),
        (lambda log: log.with_columns(probability=0), {}, "row 0.*not a probability"),
        (lambda log: log.with_columns(count=5), {}, "stand for 'count'"),
        (lambda log: log.with_columns(t=pl.lit("soon")), {"time": "t"}, "'soon' is no time"),
        (lambda log: log.with_columns(reward=None), {}, "the cell is blank"),
        (
            lambda log: pl.concat([log, log[0].with_columns(arm=pl.lit("neww"))]).with_columns(
                p_new=0.5, p_control=0.5
            ),
            {},
            "row 600: .* 'neww' has none",
        ),
        (lambda log: log, {"seed": 1}, "--seed needs --design"),
        (
            lambda log: log.with_columns(p_new=0.5, p_control=0.5),
            {},
            "row 100: 'probability' differs",
        ),
        (
            lambda log: log.with_columns(probability=0.5 + np.arange(600) / 1e5),
            {"fixed_size": True},
            "needs batches",
        ),
        (
            lambda log: log.drop("probability").sort("arm").with_row_index("order"),
            {"fixed_split": True},
            "shares change with 'order'",
        ),
    ],
)
def test_what_is_missing_or_wrong_is_named(log, change, options, message):
    with pytest.raises(rl.InputError, match=message):
        rl.analyze(change(log), **options)


def test_units_seen_again_count_once(log):
    log = log.with_row_index("visitor")
    other_arm = log[0].with_columns(arm=pl.col("arm").replace({"new": "control", "control": "new"}))
    result = rl.analyze(pl.concat([log, log.tail(50), other_arm]), unit="visitor")
    assert (
        "more than once: 51, and in more than one arm: 1; see row 0 and row 650" in result.verdict
    )
    assert result.summary().equals(rl.analyze(log).summary())


@pytest.mark.parametrize("options", [{}, {"fixed_size": True}])
def test_counts_that_do_not_fit_the_probabilities_withhold_the_answer(log, options):
    lost = (pl.col("arm") == "new") & (pl.col("reward") == 0)
    result = rl.analyze(log.filter(~lost), **options)
    assert list(failed(result)) == ["counts"]
    assert (result.winner, result.summary()["low"][0]) == (None, None)


def test_outcomes_lost_in_one_arm_are_not_blamed_on_the_probabilities(log):
    luck = np.random.default_rng(2).random(600)
    result = rl.analyze(log.with_columns(lost=(pl.col("arm") == "new") & (luck < 0.6)))
    lost = (luck < 0.6)[log["arm"].to_numpy() == "new"].mean()
    assert list(failed(result)) == ["outcomes"]
    assert f"{lost:.1%} of “new” but 0.0% of “control”" in result.verdict
    assert result.summary()["low"].to_list() == [None]
    evenly = rl.analyze(log.with_columns(lost=luck < 0.3))
    assert (evenly.winner, failed(evenly)) == ("new", {})


@pytest.mark.parametrize("read", [rl.allocate, rl.evaluate, rl.analyze])
def test_a_success_that_no_row_holds_is_refused(log, read):
    coded = log.with_columns(
        reward=pl.col("reward").replace_strict([0, 1], ["ill", "cured"]),
        pending=pl.row_index() > 590,
    )
    with pytest.raises(rl.InputError, match=r"no row holds --success 'cure'\..*'cured'"):
        read(coded, success="cure")
    with pytest.raises(rl.InputError, match="no row that --where keeps holds --success 'cured'"):
        read(coded, success="cured", where={"reward": "ill"})


def test_a_trial_may_have_had_no_success_yet():
    design = rl.Design(arms=["a", "b"], goal="minimize", looks=[50], allocation={"rule": "equal"})
    patients = {"arm": ["a", "b", "a"], "outcome": ["alive", "alive", None]}
    notes = rl.allocate(patients, design=design, success="dead").to_dict()["notes"]
    assert any("so far no row holds --success 'dead'" in note for note in notes)


def test_one_row_that_decides_is_named(log):
    amounts = np.random.default_rng(2).normal(size=600)
    amounts[123] = 500
    assert "rests on row 123" in failed(rl.analyze(log.with_columns(reward=amounts)))["one_row"]
    narrow = {"arm": ["new"] * 20 + ["control"] * 20, "reward": [1] * 9 + [0] * 28 + [1] * 3}
    result = rl.analyze(narrow, fixed_split=True)
    assert (result.winner, list(failed(result))) == ("new", ["one_row"])


@pytest.mark.parametrize(
    "spelling",
    [
        None,
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%b %d, %Y %H:%M",
        "%d-%b-%Y %H:%M:%S",
        "%s",
    ],
)
def test_rows_out_of_time_order_are_reported_and_sorted(log, spelling):
    start = datetime.datetime(2031, 1, 1)
    times = pl.Series([start + datetime.timedelta(hours=7 * row) for row in range(600)])
    timed = log.with_columns(when=times.dt.strftime(spelling) if spelling else times)
    assert failed(rl.analyze(timed, time="when")) == {}
    result = rl.analyze(timed.sample(fraction=1, shuffle=True, seed=1), time="when")
    assert list(failed(result)) == ["order"]
    assert result.summary().equals(rl.analyze(log).summary())


def test_dates_that_could_be_read_either_way_are_not_guessed():
    log = {"arm": ["control", "b", "b"], "reward": [0, 1, 0], "p": [0.5] * 3}
    with pytest.raises(rl.InputError, match="day or the month"):
        rl.analyze(log | {"t": ["03/02/2031", "01/01/2031", "02/03/2031"]}, time="t")


def test_a_log_sorted_by_arm_is_read_if_its_batches_say_when(log):
    by_arm = log.with_columns(batch=np.arange(600) // 100).sort("arm", "reward")
    assert numbers(by_arm, fixed_size=True) == pytest.approx(numbers(log, fixed_size=True))
    assert numbers(by_arm) == pytest.approx(numbers(log), abs=0.02)


def test_units_that_keep_their_arm_are_not_mistaken_for_a_sorted_file(log):
    sticky = log.head(100)[np.arange(100).repeat(5)]
    with pytest.raises(rl.InputError, match="units kept their arm"):
        rl.analyze(sticky)
    assert "shuffled" in str(rl.analyze(log.head(100).sort("arm")).notes)


def test_an_arm_is_compared_only_where_it_was_on_offer():
    rng = np.random.default_rng(4)
    members = rng.random(6_000) < 0.5
    among = [["control", "a", "vip"][: 2 + member] for member in members]
    log = {"arm": [rng.choice(arms) for arms in among], "probability": 1 / (2 + members)}
    log["reward"] = rng.random(6_000) < 0.2 + 0.5 * members
    vip = (
        rl.analyze(log | {"among": among})
        .summary()
        .row(by_predicate=pl.col("arm") == "vip", named=True)
    )
    assert vip["low"] < 0 < vip["high"] < 0.15 < vip["plain_difference"]
    assert "counts" in failed(rl.analyze(log))


def test_a_live_export_needs_no_flags_and_pending_rows_tell_nothing(log, tmp_path):
    of_new = pl.when(arm="new").then("probability").otherwise(1 - pl.col("probability"))
    export = log.with_row_index("order").with_columns(
        unit=pl.format("v{}", "order"),
        probability_new=of_new,
        probability_control=1 - of_new,
        probability_later=None,
        pending=pl.col("order") >= 550,
        reward=pl.when((pl.col("order") < 550) | (pl.col("reward") == 1)).then("reward"),
    )
    export.write_csv(tmp_path / "log.csv")
    export.reverse().write_parquet(tmp_path / "log.parquet")
    for name in ("log.csv", "log.parquet"):
        result = rl.analyze(tmp_path / name).to_dict()
        new, later = result["comparisons"]
        assert new["effect"] == pytest.approx(numbers(log.head(550))[0])
        assert (later["arm"], later["effect"]) == ("later", None)
        assert sum(arm["pending"] for arm in result["arms"]) == 50


@pytest.mark.parametrize("method", [{}, {"fixed_size": True}, {"fixed_split": True}])
def test_tiny_and_constant_logs_claim_nothing_and_never_fail(method, tmp_path):
    rng = np.random.default_rng(3)
    for rows in (2, 3, 4, 12, 60):
        arms = ["control", "b", *rng.choice(["control", "b"], rows - 2)]
        for rewards in (
            np.zeros(rows),
            np.full(rows, 7.5),
            rng.integers(2, size=rows),
            rng.random(rows),
        ):
            result = rl.analyze({"arm": arms, "reward": rewards, "p": [0.5] * rows}, **method)
            assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["winner"] is None
            assert result.verdict in str(result).replace("\n", " ")
    unknown = {"arm": ["control", "<b>"], "reward": [1, 2.5], "p": [0.5, 0.5]}
    rl.analyze(unknown, **method).report(tmp_path / "page.html")
    assert "&lt;b&gt;" in (tmp_path / "page.html").read_text()


def test_a_column_named_lost_marks_rows_only_if_it_is_a_mark(log):
    assert numbers(log.rename({"reward": "lost"}), reward="lost") == numbers(log)
    assert numbers(log.with_columns(lost=np.arange(600) % 5)) == numbers(log)
    assert numbers(log.with_columns(lost=np.arange(600) >= 500)) == numbers(log.head(500))


@pytest.mark.parametrize("third", [0.33, 0.333])
def test_rounded_probabilities_leave_no_share_to_an_arm_that_was_paused(third):
    rng, batch = np.random.default_rng(5), np.arange(8_000) // 1_000
    log = pl.DataFrame(
        {
            "arm": rng.integers(np.where(batch < 4, 4, 3)),
            "reward": rng.random(8_000) < 0.1 + 0.08 * batch,
            "probability": np.where(batch < 4, 0.25, third),
            "batch": batch,
        }
    )
    whole, before = (
        rl.analyze(each, control=0).summary().filter(arm=3).select("effect", "rows").row(0)
        for each in (log, log.head(4_000))
    )
    assert whole == pytest.approx(before)
