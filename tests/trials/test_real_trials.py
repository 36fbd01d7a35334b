"""`allocate` and `analyze` with a design."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import regretless as rl
from regretless.trials.state import Ending
from tests.trials import reference
from tests.trials.test_rules import TABLES

SURE = {"control": "old", "stopping": {"superiority": 0.99}}


def example(design, truth, run=0):
    return rl.trial(design.but(scenarios={"s": truth}), runs=1, seed=1).example("s", run)


def pending_from(log, row):
    return log.with_columns(reward=pl.when(pl.col("order") <= row).then("reward"))


@pytest.mark.parametrize("rule", TABLES)
def test_allocate_gives_the_shares_that_the_simulation_used(design, rule):
    made = design(allocation=TABLES[rule], lag=4, goal="minimize")
    log = example(made, [0.6, 0.3])
    for patients in (0, 3, 24, 37, 59):
        so_far = pending_from(log.head(patients), patients - 4).select("order", "arm", "reward")
        result = rl.allocate(so_far, design=made)
        used = log.select("probability_old", "probability_new").row(patients)
        assert tuple(result.shares.values()) == pytest.approx(used)
        assert result.summary()["pending"].sum() == min(patients, 4)
        assert "departed" not in str(result.to_dict()["notes"])


@pytest.mark.parametrize("name", ["two_doses", "blood_pressure"])
def test_allocate_ends_a_trial_as_the_simulation_did(examples, name):
    result = rl.trial(examples / f"{name}.toml", runs=1, seed=2)
    scenario = list(result.design.scenarios)[1]
    for run in range(6):
        trials, log = result._example(scenario, run).trials, result.example(scenario, run)
        found = rl.allocate(log, design=result.design).to_dict()
        assert (found["stop"], found["looks"]) == (True, trials.looks[0])
        assert found["ending"] == Ending(trials.ending[0]).name.lower()
        assert [arm["status"] != "active" for arm in found["arms"]] == list(trials.status[0] > 0)
        assert rl.analyze(log, design=result.design, runs=99).summary()["p_value"].min() > 0


def test_pending_outcomes_are_no_failures_and_no_look_is_taken_early(design, write):
    rows = ["old,0", "new,1"] * 9 + ["old,", "new,NA", "new,pending", "old,?"]
    path = write("\n".join(["arm,outcome", *rows]))
    waiting = rl.allocate(path, design=design(**SURE)).to_dict()
    assert (waiting["stop"], waiting["looks"], waiting["outcomes"]) == (False, 0, 18)
    assert [(arm["count"], arm["pending"], arm["mean"]) for arm in waiting["arms"]] == [
        (9, 2, 0),
        (9, 2, 1),
    ]
    assert waiting["arms"][1]["prob_better"] == pytest.approx(
        reference.ahead((10, 1), (1, 10)), abs=1e-4
    )
    ended = rl.allocate(path, design=design(**SURE), missing=["?", "NA"], assign=5)
    assert (ended.stop, ended.to_dict()["winner"], ended.assignments.height) == (True, "new", 0)


def test_a_trial_can_be_run_from_its_lists_and_then_analyzed(design, tmp_path):
    """Outcomes come out of order, and later than the design assumed."""
    made, rng = design(control="=old", arms=["=old", "new"]), np.random.default_rng(1)
    log = pl.DataFrame(schema={"arm": str, "reward": float})
    for day in range(6):
        step = rl.allocate(log, design=made, assign=10, seed=5)
        assert step.assignments.equals(rl.allocate(log, design=made, assign=10, seed=5).assignments)
        step.write_csv(tmp_path / "next.csv")
        new = pl.read_csv(tmp_path / "next.csv").cast({"outcome_time": int})
        log = pl.concat([log, new], how="diagonal_relaxed").cast({"reward": float})
        arriving = pl.col("reward").is_null() & (rng.random(log.height) < 0.7)
        log = log.with_columns(
            reward=pl.when(arriving).then(1.0 * (pl.col("arm") == "new")).otherwise("reward"),
            outcome_time=pl.when(arriving).then(day).otherwise("outcome_time"),
        )
    assert log["order"].to_list() == list(range(1, 61))
    assert log["probability_new"].max() == 0.9
    assert "Enrollment is complete" in str(rl.allocate(log, design=made))
    assert rl.analyze(log, design=made, runs=499).summary()["p_value"][0] < 0.01
    assert rl.analyze(log, control="=old", missing="").summary()["effect"][0] > 0.7


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["1,old,1", "2,placebo,0"], {}, "row 3: 'placebo' is no arm of the design"),
        (["1,old,1", "2,new,2"], {}, "row 3: the design's outcome is binary"),
        (["1,old,1", "1,new,0"], {}, "randomized once.*row 2 and row 3"),
        ([f"{at},old,1" for at in range(61)], {}, "61 patients, but the design ends at 60"),
        ([f"{at},{'old' if at < 25 else 'new'},{at % 2}" for at in range(50)], {}, "sorted by arm"),
        (["1,old,1"], {"goal": "minimize"}, "but 'maximize' in the design"),
        (["1,old,1"], {"min_share": 0.1}, "--min-share is set by the design"),
        (["1,old,1"], {"count": "patient"}, "no totals"),
    ],
)
def test_data_that_the_design_cannot_have_made_are_refused(design, write, rows, options, message):
    made = design(allocation={"min_share": 0.4})
    with pytest.raises(rl.InputError, match=message):
        rl.allocate(write("\n".join(["patient,arm,reward", *rows])), design=made, **options)


def test_the_ecmo_p_value_is_2_in_39(examples):
    result = rl.analyze(examples / "ecmo.csv", design=examples / "ecmo.toml")
    (row,) = result.to_dict()["comparisons"]
    assert (row["p_value"], row["method"]) == (pytest.approx(2 / 39, abs=1e-12), "randomization")
    assert result.winner is None


def test_a_p_value_decides_only_once_the_trial_has_ended(design):
    made = design(control="old", looks=[40], allocation={"rule": "equal"})
    log = {"arm": ["old", "new"] * 20, "reward": [0, 1] * 12 + [1, 1] * 2 + [0, 0] * 2 + [1, 0] * 4}
    ended, running = (rl.analyze(log, design=each) for each in (made, made.but(looks=[80])))
    assert ended.summary()["p_value"][0] == running.summary()["p_value"][0] < 0.025
    assert (ended.winner, running.winner) == ("new", None)


def test_replays_of_one_block_are_fishers_exact_test(design):
    made = design(looks=[30], control="old", allocation={"rule": "blocks", "block_size": 30})
    log = example(made, [0.3, 0.6])
    table = [[log.filter(arm=arm, reward=y).height for y in (1, 0)] for arm in ("new", "old")]
    exact = stats.fisher_exact(table, alternative="greater").pvalue
    found = rl.analyze(log, design=made, runs=20_000).summary()["p_value"][0]
    assert found == pytest.approx(exact, abs=3 * np.sqrt(exact / 20_000))
    assert rl.analyze(log, fixed_split=True, control="old").summary()["rows"][0] == 30


def test_the_randomization_test_is_exact_under_drift_lag_and_early_stopping(design):
    """Every assignment of 7 patients whose outcomes rise, with its probability by the slow twin."""
    stopping = {"superiority": 0.8, "inferiority": 0.2}
    stopping |= {key: {"margin": 0.1, "probability": 1} for key in ("equivalence", "futility")}
    settings = {"looks": [3, 5, 7], "lag": 1, "control": "old", "allocation": {"min_share": 0.2}}
    made, good = design(**settings, stopping=stopping), np.array([0, 1, 0, 0, 1, 1, 1.0])
    found = {}
    for number in range(2**7):
        arms = number >> np.arange(7) & 1
        chances = reference.thompson_trial(made, arms, good)[2]
        if (own := tuple(arms[: len(chances)])) not in found:
            log = {"arm": [made.arms[arm] for arm in own], "reward": good[: len(own)]}
            p_value = rl.analyze(log, design=made).summary()["p_value"][0]
            found[own] = p_value, chances[np.arange(len(own)), own].prod()
    p_values, weights = np.array([*found.values()]).T
    assert len({*map(len, found)}) == 3
    at_most = [weights[p_values <= each + 1e-9].sum() for each in p_values]
    assert at_most == pytest.approx(p_values, abs=1e-3)


def test_analyze_refuses_what_a_replay_cannot_use(design):
    made = design(control="old")
    log = example(made, [0.3, 0.7])
    with pytest.raises(rl.InputError, match="does not follow the design: in row 20"):
        rl.analyze(log, design=made.but(allocation={"rule": "equal"}))
    with pytest.raises(rl.InputError, match="what was known when"):
        rl.analyze(log.select("arm", "reward"), design=made.but(accrual=1, outcome_time=2))
    with pytest.raises(rl.InputError, match="the design adapts"):
        rl.analyze(log, design=made, fixed_split=True)
    with pytest.raises(rl.InputError, match="size was not fixed"):
        rl.analyze(log.head(40), design=made, fixed_size=True)
    with pytest.raises(rl.InputError, match="size was not fixed"):
        rl.analyze(log, design=made.but(stopping={"inferiority": 1e-4}), fixed_size=True)
    assert rl.analyze(log, design=made, fixed_size=True).summary()["low"][0] > -0.2


@pytest.mark.parametrize("allocation", [{}, {"min_share": 0}, {"rule": "equal"}])
def test_an_arm_that_was_dropped_does_not_come_back_with_late_outcomes(design, allocation):
    made = design(arms=["old", "new", "bad"], looks=[30, 60, 90], stopping={"inferiority": 0.02})
    made = made.but(allocation=allocation)
    log = example(made, [0.9, 0.9, 0.0]).head(50)
    assert rl.allocate(log, design=made).shares["bad"] == 0
    with pytest.raises(rl.InputError, match="'bad' had left the trial"):
        rl.allocate(log.with_columns(reward=1), design=made)


def test_doses_saved_as_decimals_are_the_designs_arms(design, write):
    path, made = write("arm,outcome\n0.0,1\n2.5,0\n10.0,\n"), design(arms=["0", "2.5", "10"])
    arms = rl.allocate(path, design=made).summary().select("count", "pending")
    assert arms.rows() == [(1, 0), (1, 0), (0, 1)]


def test_a_patient_who_withdrew_is_not_taken_to_have_survived(design, write):
    path, made = write("arm,outcome\nold,died\nnew,alive\nnew,Withdrew\n"), design()
    with pytest.raises(rl.InputError, match=r"row 4.*--missing 'Withdrew'"):
        rl.allocate(path, design=made, success="died")
    arms = rl.allocate(path, design=made, success="died", missing="Withdrew").summary()
    assert arms.select("count", "lost").rows() == [(1, 0), (1, 1)]
    assert rl.allocate(path, design=made, success=["died", "withdrew"]).summary()["mean"][1] == 0.5


@pytest.mark.parametrize("call", [rl.allocate, rl.analyze])
def test_a_success_that_no_patient_has_is_taken_for_a_typo_if_outcomes_differ(design, write, call):
    made = design(control="old", allocation={"rule": "equal"})
    rows = "arm,outcome\nold,alive\nnew,pending\nnew,Alive\nold,{}\n"
    with pytest.raises(rl.InputError, match=r"no row holds --success 'deid'.*'died'"):
        call(write(rows.format("died")), design=made, success="deid")
    so_far = rl.allocate(write(rows.format("alive")), design=made, success="died")
    assert so_far.summary()["mean"].to_list() == [0, 0]


def test_a_lost_patient_with_no_time_is_told_apart_from_one_with_an_outcome(design, write):
    path = write("arm,outcome,outcome_time,lost\nold,1,3,\nnew,,,true\n")
    with pytest.raises(rl.InputError, match=r"row 3: .* when this patient was lost"):
        rl.allocate(path, design=design())


def test_outcomes_used_with_blanks_do_not_pass_for_a_timeline(design):
    made = design(control="old", accrual=1, outcome_time=5)
    log = example(made, [0.3, 0.7]).select("order", "arm", "reward", "outcomes_used")
    holed = log.with_columns(outcomes_used=pl.when(pl.col("order") > 1).then("outcomes_used"))
    assert rl.analyze(log, design=made, runs=99).summary()["p_value"][0] > 0
    with pytest.raises(rl.InputError, match="what was known when"):
        rl.analyze(holed, design=made, runs=99)


def test_an_arm_has_no_p_value_if_anothers_win_ended_its_comparison(design):
    made = design(
        **SURE, arms=["old", "good", "best"], looks=[30, 60], allocation={"rule": "equal"}
    )
    log = {"arm": made.arms * 10, "reward": [1, 1, 1] * 2 + [0, 1, 1] * 4 + [0, 0, 1] * 4}
    good, best = rl.analyze(log, design=made, runs=999).to_dict()["comparisons"]
    assert (good["p_value"], good["decided_by"], good["effect"] > 0) == (None, "interval", True)
    assert (best["result"], best["decided_by"]) == ("better", "p_value")


def test_uncoded_outcomes_are_listed_as_the_file_holds_them(design, write):
    path = write("arm,outcome\nold,alive\nnew,pending\nnew,died\n")
    with pytest.raises(rl.InputError, match=r"row 2.* holds 'alive', 'pending', 'died'\.$"):
        rl.allocate(path, design=design())


def test_a_trial_may_start_from_a_header_with_a_column_among(design, write):
    assert rl.allocate(write("arm,outcome,among\n"), design=design()).summary().height == 2
