"""A design's operating characteristics as tables of cells."""

from collections.abc import Iterator
from typing import Any

from regretless.reports.formatting import Columns, from_rows, rounded, with_error
from regretless.trials.design import Design

Row = dict[str, Any]
_PATIENTS = {
    "mean_size": "Size",
    "mean_duration": "Duration",
    "good_outcomes": "Good outcomes",
    "mean_outcome": "Mean outcome",
    "best_arm_share": "On the best arm",
    "imbalance": "Large imbalance",
}
_ESTIMATES = {"bias": "Bias", "coverage": "Coverage", "best_dropped": "Best arm dropped"}
_OF_ARMS = {"patients": "Patients", "declared_better": "Declared better", "dropped": "Dropped"}
_ESTIMATES_OF_ARMS = {
    "mean_bias": "Bias of its mean",
    "effect_bias": "Bias of its effect",
    "coverage": "Coverage",
}
_AMOUNTS = ("mean_", "good_", "bias", "effect_", "patients", "optimal", "design")


def cell(row: Row, key: str) -> str:
    """A figure with its Monte Carlo error."""
    value, error = row[key], row.get(f"{key}_se")
    if value is None:
        return ""
    if key.startswith(_AMOUNTS) or key == "equal":
        return with_error(value, error)
    if not error:
        return f"{value:.0%}"
    scale = min(100 * error, 0.99)
    return f"{rounded(100 * value, scale, 1)}% ± {rounded(100 * error, scale, 1)}"


def endings(design: Design, facts: Row) -> Columns:
    rules = design.stopping
    possible = {
        "superiority": rules.superiority or rules.inferiority,
        "equivalence": rules.equivalence,
        "futility": rules.futility,
        "undecided": True,
    }
    headers = {key: key.title() for key, rule in possible.items() if rule}
    return _beside_equal(facts, headers | {"power": "Power", "false_claim": "False claim"})


def others(design: Design, facts: Row, *, with_arms: bool) -> Iterator[tuple[str, Columns]]:
    """Each further table with its title."""
    yield "Patients", _beside_equal(facts, _PATIENTS)
    yield "A plain analysis at the end", _beside_equal(facts, _ESTIMATES)
    both = {"false_claim": "False claim", "equal_false_claim": "Under equal randomization"}
    yield "False claims under a time trend", _by_trend(facts["time_trends"], both)
    if calibration := facts["calibration"]:
        title = f"The calibration, confirmed on {calibration['runs']:,} fresh trials each"
        yield title, _by_trend(calibration["confirmation"], {"false_claim": "False claim"})
    if ceiling := facts["ceiling"]:
        yield f"Good outcomes of all {ceiling['patients']} planned patients", _ceiling(facts)
    if with_arms:
        yield "Arm by arm", _by_arm(facts, _OF_ARMS)
        yield "A plain analysis, arm by arm", _by_arm(facts, _ESTIMATES_OF_ARMS)


def _cells(row: Row, headers: dict[str, str]) -> dict[str, str]:
    return {header: cell(row, key) for key, header in headers.items()}


def _beside_equal(facts: Row, headers: dict[str, str]) -> Columns:
    rows = []
    for own, equal in zip(facts["scenarios"], facts["equal_randomization"], strict=True):
        rows.append({"Scenario": own["scenario"]} | _cells(own, headers))
        rows.append({"Scenario": "  equal shares"} | _cells(equal, headers))
    return from_rows(rows)


def _by_arm(facts: Row, headers: dict[str, str]) -> Columns:
    rows, first = [], "Scenario and arm"
    for scenario in facts["scenarios"]:
        rows.append({first: scenario["scenario"]})
        rows += [{first: f"  {arm['arm']}"} | _cells(arm, headers) for arm in scenario["arms"]]
    return from_rows(rows)


def _by_trend(cases: list[Row], headers: dict[str, str]) -> Columns:
    def label(case: Row) -> str:
        if case["trend"] is None:
            return str(case["scenario"])
        return f"  {'rising' if case['trend'] > 0 else 'falling'} by {abs(case['trend']):.4g}"

    return from_rows([{"Null scenario": label(case)} | _cells(case, headers) for case in cases])


def _ceiling(facts: Row) -> Columns:
    headers = {"optimal": "Bayes-optimal", "design": "The design", "equal": "Equal shares"}
    rows = [{"Scenario": "rates from the priors"} | _cells(facts["ceiling"], headers)]
    scenarios = facts["ceiling"]["scenarios"], facts["scenarios"], facts["equal_randomization"]
    for best, *rest in zip(*scenarios, strict=True):
        cells = [cell(best, "optimal"), *(cell(each, "good_outcomes_of_all") for each in rest)]
        rows.append(
            {"Scenario": best["scenario"]} | dict(zip(headers.values(), cells, strict=True))
        )
    return from_rows(rows)
