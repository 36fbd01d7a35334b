"""The null scenarios of a design, each also under a rising and a falling trend."""

from typing import Any, NamedTuple

import numpy as np

from regretless.trials.design import Design
from regretless.trials.parts import Scenario
from regretless.trials.running import truth_of

_RATE_TREND = 0.1
_MEAN_TREND = 0.25  # planned standard deviations
ADDED = "all arms alike"


class Null(NamedTuple):
    name: str
    trend: float | None  # None for the scenario as it is given
    scenario: Scenario

    def row(self) -> dict[str, Any]:
        return {"scenario": self.name, "trend": self.trend}


def nulls_of(design: Design) -> list[Null]:
    """Those in which no claim is right, or an arm equals the control.

    If none has all arms alike, one is added, at the first scenario's value for the control.
    """
    nulls = {
        name: each for name, each in design.scenarios.items() if truth_of(design, each).is_null
    }
    if not any(truth_of(design, each).best.all() for each in nulls.values()):
        first = next(iter(design.scenarios.values()))
        means = design.truth(first).mean(axis=0)
        level = means[design.control_position] if design.control else means.mean()
        alike = {"rates" if design.binary else "means": (level,) * len(means), "trend": 0.0}
        nulls = {ADDED: first.but(**alike)} | nulls
    cases = []
    for name, scenario in nulls.items():
        cases.append(Null(name, None, scenario))
        size = _trend_size(design, scenario)
        for trend in (size, -size) if size else ():
            cases.append(Null(name, trend, scenario.but(trend=trend)))
    return cases


def _trend_size(design: Design, scenario: Scenario) -> float:
    """As stated, where the rates leave room. By default no rate moves by over half of itself."""
    stated = None if isinstance(design.trend_check, bool) else design.trend_check
    if not design.binary:
        return stated or _MEAN_TREND * float(design.planned_sd().mean())
    rates = scenario.periods(design.arms)
    room = float(np.minimum(rates, 1 - rates).min())
    return round(min(stated, 2 * room) if stated else min(_RATE_TREND, room), 12)
