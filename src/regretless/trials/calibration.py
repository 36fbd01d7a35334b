"""Finding the superiority threshold that holds the false-claim rate."""

import math
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import scipy
from scipy import special

from regretless.errors import InputError
from regretless.reports.formatting import percent
from regretless.trials.design import Design
from regretless.trials.measures import claims
from regretless.trials.nulls import Null
from regretless.trials.running import InScenario, Runner

_ROUNDS = 9  # about how many times each null scenario is simulated
_LOWEST, _HIGHEST = 0.25, 4.25  # thresholds as normal quantiles: 0.6 and 0.99999
_FEWEST_CLAIMS = 200  # expected at the target, however few runs were asked for
_CAUTION = 1.645  # standard errors by which the search aims under the target
_STEP = 0.02


class Calibration(NamedTuple):
    design: Design
    facts: dict[str, Any]


def expected_trials(nulls: list[Null], target: float, runs: int) -> int:
    """About how many a calibration simulates."""
    return _ROUNDS * len(nulls) * _enough(runs, target)


def _enough(runs: int, target: float) -> int:
    return max(runs, math.ceil(_FEWEST_CLAIMS / target))


def calibrate(design: Design, nulls: list[Null], target: float, runner: Runner) -> Calibration:
    """Search under one seed, and confirm under fresh ones, tightening until the rate holds."""
    nulls = [null for null in nulls if null.trend is None or design.trend_check]
    runs = _enough(runner.runs, target)
    aim = target - _CAUTION * math.sqrt(target * (1 - target) / runs)

    def rates(z: float, seed: int) -> list[dict[str, Any]]:
        fresh, trial = replace(runner, runs=runs, seed=seed), _with_threshold(design, z)
        found = fresh.averages([InScenario(trial, null.scenario, claims) for null in nulls])
        return [
            null.row() | rate["false_claim"].entries("false_claim")
            for null, rate in zip(nulls, found, strict=True)
        ]

    @cache
    def excess(z: float) -> float:
        # On this scale the rate is nearly a straight line, so few steps are needed.
        worst = _worst(rates(z, runner.seed + 1))
        return float(special.ndtri(np.clip(worst, 0.1 / runs, 0.999)) - special.ndtri(aim))

    if excess(_HIGHEST) > 0:
        raise InputError(f"No threshold up to 0.99999 holds false claims to {percent(target)}.")
    z = _LOWEST
    if excess(_LOWEST) > 0:
        z = scipy.optimize.brentq(excess, _LOWEST, _HIGHEST, xtol=_STEP / 4)
    seed = runner.seed + 2
    while _worst(confirmed := rates(z, seed)) > target:
        z, seed = z + _STEP, seed + 1
    result = _with_threshold(design, z)
    facts = {
        "target": target,
        **result.stopping.model_dump(mode="json", include={"superiority", "inferiority"}),
        "false_claim": _worst(confirmed),
        "runs": runs,
        "search_seed": runner.seed + 1,
        "confirmation_seed": seed,
        "confirmation": confirmed,
    }
    return Calibration(result, facts)


def _worst(rates: list[dict[str, Any]]) -> float:
    return float(max(each["false_claim"] for each in rates))


def _with_threshold(design: Design, z: float) -> Design:
    """The lowest threshold at the quantile z. A list keeps the proportions of its quantiles."""
    stopping = design.stopping
    shape = np.ones(1)
    if isinstance(stopping.superiority, tuple):
        if min(stopping.superiority) == 1:
            raise InputError("To be calibrated, superiority must be under 1 at some look.")
        shape = np.maximum(special.ndtri(stopping.superiority), 0.01)
    tails = np.array([float(f"{tail:.3g}") for tail in special.ndtr(-z * shape / shape.min())])
    changes = {"superiority": _spelled(1 - tails)}
    if stopping.inferiority and not design.control:
        # Dropping all arms but one declares it the best, so that must be no easier.
        changes["inferiority"] = _spelled(np.minimum(stopping.inferiority, tails))
    return design.but(stopping=stopping.but(**changes))


def _spelled(thresholds: Any) -> Any:
    values = [round(each, 12) for each in thresholds.tolist()]
    return values[0] if len(values) == 1 else tuple(values)
