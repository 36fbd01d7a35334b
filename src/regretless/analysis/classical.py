"""The textbook tests of a difference, which hold only if assignment never adapted.

Rates take Wald's test where each arm has 20 events and 20 non-events, and otherwise the score test
of Miettinen and Nurminen (1985). Means take Welch's. They work on arrays, for simulated trials.
"""

from typing import Any, NamedTuple

import numpy as np

from regretless.analysis.pairs import Interval, Pair

_MANY_EVENTS = 20


class Sample(NamedTuple):
    size: Any
    mean: Any
    squares: Any  # squared deviations, summed; unused for rates


def classical(pair: Pair, alpha: float) -> Interval | None:
    """The differences that the test does not reject. None if the rewards do not vary."""
    from scipy.optimize import brentq

    span = pair.binary_range()
    origin, unit = (span[0], span[1] - span[0]) if span else (pair.rewards[0], np.ptp(pair.rewards))
    sides = [(pair.rewards[pair.side == side] - origin) / unit for side in (1, -1)]
    arm, control = (Sample(len(each), each.mean(), each.var() * len(each)) for each in sides)
    if not (span or arm.squares + control.squares):
        return None
    effect = float(arm.mean - control.mean)

    def excess(difference: float) -> float:
        return float(p_value(arm, control, difference, binary=bool(span))) - alpha

    def end(limit: float) -> float:
        return float(brentq(excess, effect, limit)) if excess(limit) < 0 else limit

    limit = 1.0 if span else 1e6
    return Interval(effect * unit, end(-limit) * unit, end(limit) * unit, excess(0.0) + alpha)


def p_value(arm: Sample, control: Sample, difference: Any, *, binary: bool) -> Any:
    """Two-sided, for the hypothesis that the arm's mean is the control's plus `difference`."""
    from scipy import special

    gap = np.abs(arm.mean - control.mean - difference)
    with np.errstate(divide="ignore", invalid="ignore"):
        if binary:
            z = gap / np.sqrt(_variance_of_rates(arm, control, difference))
            return 2 * special.ndtr(-np.where(gap == 0, 0.0, z))
        first, second = (each.squares / (each.size * (each.size - 1)) for each in (arm, control))
        degrees = (first + second) ** 2 / (
            first**2 / (arm.size - 1) + second**2 / (control.size - 1)
        )
        return 2 * special.stdtr(degrees, -gap / np.sqrt(first + second))


def _variance_of_rates(arm: Sample, control: Sample, difference: Any) -> Any:
    def variance(first: Any, second: Any) -> Any:
        return np.maximum(first * (1 - first) / arm.size + second * (1 - second) / control.size, 0)

    # The likeliest rates with that difference solve a cubic (Farrington and Manning 1990).
    ratio, d = control.size / arm.size, difference
    a, b = 1 + ratio, -(1 + ratio + arm.mean + ratio * control.mean + d * (ratio + 2))
    c = d * d + d * (2 * arm.mean + ratio + 1) + arm.mean + ratio * control.mean
    v = (b / (3 * a)) ** 3 - b * c / (6 * a * a) - arm.mean * d * (1 + d) / (2 * a)
    u = np.copysign(np.sqrt(np.maximum((b / (3 * a)) ** 2 - c / (3 * a), 1e-30)), v)
    rate = 2 * u * np.cos((np.pi + np.arccos(np.clip(v / u**3, -1, 1))) / 3) - b / (3 * a)
    total = arm.size + control.size
    fewest = np.minimum(
        *(each.size * np.minimum(each.mean, 1 - each.mean) for each in (arm, control))
    )
    score = variance(rate, rate - d) * total / (total - 1)
    return np.where(fewest > _MANY_EVENTS - 0.5, variance(arm.mean, control.mean), score)
