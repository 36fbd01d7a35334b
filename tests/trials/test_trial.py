import json
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import regretless as rl
from regretless.trials.measures import everything
from regretless.trials.running import InScenario, Runner

# adaptr 1.4.0, as (value, standard error)
ADAPTR = {
    ("four_arms", "no_effect"): {"mean_size": (1989, 8), "superiority": (0.007, 0.005)},
    ("four_arms", "b_is_best"): {"mean_size": (1949, 10), "superiority": (0.072, 0.011)},
    ("two_doses", "no_effect"): {
        "mean_size": (1079, 17),
        "superiority": (0.024, 0.005),
        "equivalence": (0.396, 0.015),
        "futility": (0.515, 0.016),
        "false_claim": (0.066, 0.008),
    },
    ("two_doses", "low_works"): {
        "mean_size": (1383, 14),
        "superiority": (0.513, 0.013),
        "equivalence": (0.171, 0.010),
        "futility": (0.171, 0.010),
    },
}


def rows(design, runs=2_000, **options):
    return rl.trial(design, runs=runs, seed=1, jobs=1, **options).to_dict()


@pytest.mark.parametrize("name", ["four_arms", "two_doses"])
def test_operating_characteristics_match_adaptr(examples, name):
    for row in rows(examples / f"{name}.toml", 4_000)["scenarios"]:
        for key, (value, error) in ADAPTR[name, row["scenario"]].items():
            assert abs(row[key] - value) < 2.5 * np.hypot(error, row[f"{key}_se"]), key
        endings = [row[key] for key in ("superiority", "equivalence", "futility", "undecided")]
        assert sum(endings) == pytest.approx(1)
        assert row["futility"] == 0 or name == "two_doses"  # No rule, no such ending.
        if (name, row["scenario"]) == ("two_doses", "no_effect"):
            assert row["false_claim"] > 2 * row["superiority"]  # Others remained, and it counts.


def test_a_fixed_normal_trial_has_the_textbooks_level_power_and_coverage(design):
    scenarios = {"null": [1e6, 1e6], "works": [1e6, 1e6 - 4]}
    settings = {"outcome": "normal", "sd": 10, "goal": "minimize", "control": "old", "looks": [200]}
    made = design(
        **settings,
        allocation={"rule": "blocks"},
        stopping={"superiority": 0.975},
        scenarios=scenarios,
    )
    null, works = rows(made, 8_000)["scenarios"]
    assert null["false_claim"] == pytest.approx(0.025, abs=3 * null["false_claim_se"])
    power = stats.norm.cdf(4 / (10 * np.sqrt(2 / 100)) - 1.96)
    assert works["power"] == pytest.approx(power, abs=3 * works["power_se"])
    assert works["coverage"] == pytest.approx(0.95, abs=3 * works["coverage_se"])
    assert abs(works["bias"]) < 3 * works["bias_se"]
    assert works["bias_se"] == pytest.approx(10 * np.sqrt(2 / 100 / 8_000), rel=0.03)
    assert works["mean_outcome"] == pytest.approx(1e6 - 2, abs=0.03)
    assert (null["power"], null["best_arm_share"], works["best_arm_share"]) == (None, None, 0.5)


@pytest.mark.parametrize("rule", ["thompson", "gittins"])
def test_the_units_of_a_normal_outcome_change_nothing(design, play, rule):
    def arms(unit, origin):
        prior = {"mean": {"old": origin}, "sd": {"old": unit / 2}}
        made = design(outcome="normal", sd=unit, prior=prior, allocation={"rule": rule})
        return play(made, [origin, origin + unit]).trials.arms

    assert np.array_equal(arms(1, 0), arms(1e-6, 5))
    assert arms(1, 0).mean() > 0.7


def test_size_and_events_count_everyone_randomized_after_an_early_stop(design):
    settings = {"control": "old", "lag": 15, "stopping": {"superiority": 0.9}, "goal": "minimize"}
    made = design(
        **settings, allocation={"rule": "blocks", "block_size": 2}, scenarios={"s": [1, 0]}
    )
    (row,) = rows(made)["scenarios"]
    assert (row["mean_size"], row["power"], row["looks"][0]["superiority"]) == (35, 1, 1)
    assert row["events"] == pytest.approx(17.5, abs=3 * row["events_se"])
    assert row["good_outcomes"] + row["events"] == pytest.approx(35)
    assert row["good_outcomes_of_all"] == pytest.approx(row["good_outcomes"] + 25)


def test_imbalance_is_the_binomial_tail_under_equal_shares(design):
    (row,) = rows(design(scenarios={"s": [0.3, 0.4]}), 8_000)["equal_randomization"]
    tail = stats.binom.sf(33, 60, 0.5)  # 34 against 26 is the first gap over 6
    assert row["imbalance"] == pytest.approx(tail, abs=3 * row["imbalance_se"])


@pytest.mark.parametrize(
    "time",
    [
        3,
        {"distribution": "exponential", "mean": 3},
        *({"distribution": name, "mean": 3, "sd": 1} for name in ("uniform", "gamma", "lognormal")),
    ],
)
def test_accrual_leaves_as_many_pending_as_littles_law_says(design, time):
    settings = {"looks": [400, 800], "control": "old", "stopping": {"superiority": 0.9}}
    made = design(**settings, accrual=10, outcome_time=time, scenarios={"s": [0, 1]})
    (row,) = rows(made, 400)["scenarios"]
    assert row["mean_size"] == pytest.approx(430, abs=4 * row["mean_size_se"])
    assert row["mean_duration"] == pytest.approx(43, abs=4 * row["mean_duration_se"])


def test_accrual_may_change_and_dropout_loses_outcomes(design, play):
    made = design(looks=[200], accrual=[10, 0, 90, 50], outcome_time=1, dropout=[0.1, 0.4])
    conduct = play(made, [0.5, 0.5], runs=300).follow_up()
    assert conduct.timeline.exits.max(axis=1).mean() == pytest.approx(3 + 100 / 50 + 1, abs=0.06)
    kept = conduct.trials.tries.sum(axis=0) / conduct.trials.patients.sum(axis=0)
    assert kept == pytest.approx([0.9, 0.6], abs=0.01)


def test_a_trend_is_always_tried_and_inflates_false_claims_only_when_shares_adapt(design):
    settings = {"control": "old", "looks": range(20, 201, 20), "trend_check": 0.3}
    stopping = {"superiority": [1] * 9 + [0.975]}
    result = rows(design(**settings, stopping=stopping, scenarios={"s": [0.3, 0.5]}), 4_000)
    assert [row["scenario"] for row in result["scenarios"]] == ["s"]
    steady, rising, _ = result["time_trends"]
    assert (steady["scenario"], rising["trend"]) == ("all arms alike", 0.3)
    assert rising["false_claim"] > 3 * steady["false_claim"]
    assert rising["equal_false_claim"] == pytest.approx(0.025, abs=0.008)


@pytest.mark.parametrize("control", ["old", None])
def test_a_calibrated_threshold_holds_on_other_seeds_and_wastes_little(design, control):
    stopping = {"superiority": [0.999, 0.99, 0.9], "inferiority": 0.1}
    made = design(control=control, stopping=stopping, scenarios={"s": [0.4, 0.4]}, trend_check=0.4)
    result = rl.trial(made, runs=4_000, calibrate=0.05, seed=1)
    found, again = result.to_dict()["calibration"], rl.trial(result.design, runs=8_000, seed=99)
    assert len({result.seed, found["search_seed"], found["confirmation_seed"]}) == 3
    assert found["false_claim"] <= 0.05
    assert found["superiority"] == sorted(found["superiority"], reverse=True)
    assert 0.035 < max(row["false_claim"] for row in again.to_dict()["time_trends"]) < 0.055


def test_opting_out_of_the_trend_gives_a_lower_threshold_and_still_shows_it(design):
    made = design(control="old", scenarios={"s": [0.4, 0.4]}, trend_check=0.6)
    wary, trusting = (rows(each, calibrate=0.05) for each in (made, made.but(trend_check=False)))
    assert trusting["calibration"]["superiority"] < wary["calibration"]["superiority"]
    assert [len(trusting["calibration"]["confirmation"]), len(trusting["time_trends"])] == [1, 3]


def test_the_bayes_optimal_design_is_the_ceiling(design):
    made = design(allocation={"rule": "gittins", "min_share": 0}, scenarios={"s": [0.3, 0.5]})
    ceiling = rows(made, 4_000)["ceiling"]
    assert ceiling["optimal"] == pytest.approx(38.5623432466)
    assert ceiling["equal"] == pytest.approx(30, abs=3 * ceiling["equal_se"])
    assert 37.5 < ceiling["design"] < ceiling["optimal"]
    assert rows(made.but(looks=[201]), 10)["ceiling"] is None


def test_jobs_change_no_number(examples):
    path = examples / "blood_pressure.toml"
    made = rl.Design.load(path).but(scenarios={"s": [0, 0, 0]}, looks=[90, 180, 270, 4_000])
    one, two = (rl.trial(made, runs=600, seed=3, jobs=jobs).to_dict() for jobs in (1, 2))
    assert json.dumps(one, allow_nan=False) == json.dumps(two)


def test_no_block_of_runs_outlives_its_turn(design):
    made, peaks = design(scenarios={"s": [0.3, 0.3]}), []
    for runs in (1, 8_192, 65_536):
        tracemalloc.start()
        Runner(runs, 1, made.size).averages([InScenario(made, made.scenarios["s"], everything)])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_the_report_holds_the_design_and_keeps_names_as_text(design, tmp_path):
    arms = ["<script>", "$x$ [bold]"]
    made = design(
        arms=arms, control=arms[0], scenarios={"<b>": [0.2, 0.6]}, stopping={"superiority": 0.99}
    )
    result = rl.trial(made, runs=50, seed=123)
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page
    assert "<b>" not in page
    for part in ("&lt;script&gt;", "Beta(1, 1)", "seed 123", rl.__version__, "no regulatory"):
        assert part in page
    assert page.count("<img") == 3
