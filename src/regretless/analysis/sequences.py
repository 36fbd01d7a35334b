"""A confidence sequence on doubly robust scores: it holds at every row at once.

A row with the weight w has the score `guess + x / w`. The guess is the difference of the arms'
means over the earlier rows, and x is the row's lever times its reward's surprise. So
`E x = w (effect - guess)`, whatever the assignment did and however the baseline drifts, and the
weighted mean of the scores estimates that of the rows' effects.

The boundary is Robbins's (1970) normal mixture, as in Waudby-Smith, Arbour, Sinha, Kennedy and
Ramdas (2024). Its variance is the squares that were seen on one side of 0 and those expected on the
other, which makes it hold for skewed scores too (Howard, Ramdas, McAuliffe and Sekhon 2020). The
expected ones are estimated, so coverage is asymptotic. But if the arms do not differ, only the
assignment is random, and its law is known for any rewards and at any size. That gives an exact
test, and an interval excludes 0 only if that test agrees.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from regretless.analysis.intervals import margin
from regretless.analysis.pairs import Interval, Pair, long_sides, skew
from regretless.numerics.arrays import Floats, Ints

# The mixture's variance, in squared ranges of a binary reward. It suits a few hundred rows best.
_MIXTURE = 1.5
_UNSEEN = 3.0  # rare events, or rewards as far out as any so far, that an arm may have missed
_SHRINKAGE = 5.0  # rows' worth of the common mean in each arm's guess
_TO_SHOW_A_TAIL = 20  # amounts in each arm; with fewer, the interval widens in proportion
# The same mixture in steps, for the exact test: the tilts, and each one's share of a half normal.
_EDGES = 4 * 1.3 ** -np.arange(36.0)
_TILTS = np.sqrt(_EDGES[1:] * _EDGES[:-1])
_SHARES = np.diff([math.erfc(edge * math.sqrt(_MIXTURE / 2)) for edge in _EDGES])


def confidence_sequence(pair: Pair, alpha: float) -> Interval:
    """The interval after the last row."""
    return Interval(*(float(each[0]) for each in path(pair, alpha, np.array([len(pair.rows)]))))


def path(pair: Pair, alpha: float, ends: Ints) -> tuple[Floats, Floats, Floats]:
    """The estimate and the interval after each of these rising numbers of rows, up to all."""
    starts = np.append(0, ends[:-1])

    def sums(values: Any) -> Floats:
        return np.add.reduceat(values, starts, dtype=float).cumsum()

    span, weights, levers, inside = pair.binary_range(), pair.weights, pair.levers, pair.side != 0
    unit = span[1] - span[0] if span else 2 * float(pair.rewards[inside].std())
    center = sum(span) / 2 if span else float(np.median(pair.rewards[:25]))
    rewards = (pair.rewards - center) / unit * inside
    guesses, surprises, if_alike = _predict(pair.side, rewards)
    weight = sums(weights)
    x = levers * surprises
    effect = (sums(weights * guesses) + sums(x)) / weight

    longest = sums(weights * weights / np.minimum(pair.own, pair.other)) / weight
    if span:
        jump, growth = 2 * sums(rewards) / np.maximum(sums(inside), 1), np.zeros(len(ends))
        stretch = np.ones(len(ends))
    else:
        jump = np.maximum.accumulate(np.maximum.reduceat(np.abs(surprises), starts))
        growth = np.abs(skew(surprises, sums)) * longest + long_sides(x, sums)
        fewest = np.minimum(sums(pair.side > 0), sums(pair.side < 0))
        stretch = _TO_SHOW_A_TAIL / np.clip(fewest, 1, _TO_SHOW_A_TAIL)
    variances = _variances(pair, surprises, sums) + _UNSEEN * (jump * longest) ** 2
    below, above = stretch * _boundary(variances, growth, alpha) / weight
    low, high = effect - below, effect + above

    low = np.where(_refutes(pair, if_alike, sums, alpha, low > 0), low, np.minimum(low, 0))
    high = np.where(_refutes(pair, -if_alike, sums, alpha, high < 0), high, np.maximum(high, 0))
    most = 1.0 if span else np.inf
    effect, low, high = unit * np.clip([effect, low, high], -most, most)
    return effect, low, high


def _predict(side: Floats, rewards: Floats) -> tuple[Floats, Floats, Floats]:
    """From the earlier rows alone: the guess, and each reward less its arm's or both arms' mean."""

    def before(values: Floats) -> Floats:
        totals = np.zeros(len(values))
        np.cumsum(values[:-1], out=totals[1:])
        return totals

    arm, control = (side > 0).astype(float), (side < 0).astype(float)
    counts = before(arm), before(control)
    totals = before(arm * rewards), before(control * rewards)
    common = (totals[0] + totals[1]) / (counts[0] + counts[1] + 1)
    own, other = ((totals[at] + _SHRINKAGE * common) / (counts[at] + _SHRINKAGE) for at in (0, 1))
    return own - other, rewards - arm * own - control * other, rewards - (arm + control) * common


def _refutes(
    pair: Pair, surprises: Floats, sums: Callable[[Any], Floats], alpha: float, asked: Any
) -> Any:
    """Where the exact test finds that high surprises go to the arm, of the ends that are `asked`.

    If the arms are alike, `exp(tilt * x)` over its mean under the assignment's law has the mean 1.
    A mixture of such products ever passes 2 / alpha with a chance of alpha / 2 at most (Ville).
    """
    if not asked.any():
        return asked
    x, evidence = pair.levers * surprises, np.zeros(len(asked))
    own, other = np.array([pair.own, pair.other]) / (pair.own + pair.other)
    # No term is negative, so the sum may stop early. The likeliest tilts come first.
    likeliest = abs(x.sum()) / (x @ x + _MIXTURE) + 1e-300
    for at in np.abs(np.log(_TILTS / likeliest)).argsort():
        tilted = _TILTS[at] * surprises
        mean = np.logaddexp(np.log(own) + tilted, np.log(other)) - own * tilted
        evidence += _SHARES[at] * np.exp(np.minimum(sums(_TILTS[at] * x - mean), 100))
        if (evidence[asked] > 2 / alpha).all():
            break
    return asked & (evidence > 2 / alpha)


def _variances(pair: Pair, surprises: Floats, sums: Callable[[Any], Floats]) -> Floats:
    """Of the sum of x, for how far it may lie above its mean, and for how far below."""
    x, scale = pair.levers * surprises, (pair.weights * surprises) ** 2 / (pair.own + pair.other)
    seen = np.array([sums(np.maximum(x, 0) ** 2), sums(np.minimum(x, 0) ** 2)])
    # A surprise above 0 would have raised the sum under the arm, and lowered it under the control.
    pleasant = surprises > 0
    rises = sums(scale / np.where(pleasant, pair.own, pair.other))
    falls = sums(scale / np.where(pleasant, pair.other, pair.own))
    variances: Floats = seen + np.maximum([falls, rises], seen[::-1])
    return variances


def _boundary(variances: Floats, growth: Floats, alpha: float) -> Floats:
    variances = variances + _MIXTURE
    # Each side has its own variance, and so half a mixture, whose level is within 1% of that.
    z_squared = np.log(variances / (_MIXTURE * (0.99 * alpha) ** 2))
    margins: Floats = margin(np.sqrt(z_squared), variances, growth)
    return margins
