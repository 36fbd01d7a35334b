"""Intervals for weighted means that hold up when a few rows carry them.

The usual interval takes the variance that the sample shows. With rare rewards or uneven weights, a
sample that missed the large terms shows both too little value and too little variance, and the
interval fails on that side. So, as in Wilson's interval for a rate, we test each value against the
variance that it would imply: a truth that is `d` further away has `d * jump` more of it, where
`jump` is what one more large term would add to the estimate.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from regretless.numerics.arrays import Floats

Z = 1.959964
_PIECE = 1 << 16


def margin(z: Any, variance: Any, growth: Any) -> Any:
    """The distance d that is z deviations, if a truth that far has `d * growth` more variance."""
    half = z * z * growth / 2
    return half + np.sqrt(z * z * variance + half * half)


class Reach(NamedTuple):
    """How far below and above a center some values go."""

    down: float
    up: float

    @classmethod
    def of(cls, values: Floats, center: float = 0.0, power: int = 2) -> Self:
        """Each side's mean distance, weighted by a power of itself: the unseen is likely large."""
        sums = np.zeros((2, 2))
        for start in range(0, len(values), _PIECE):
            distances = values[start : start + _PIECE] - center
            for side, part in enumerate((np.maximum(-distances, 0), np.maximum(distances, 0))):
                shares = part**power
                sums[side] += shares @ part, shares.sum()
        return cls(*(float(weighted / total) if total else 0.0 for weighted, total in sums))


class Spread(NamedTuple):
    """An estimate's variance, and what one more large term would do to it."""

    variance: float
    jump: Reach

    @classmethod
    def of(cls, influence: Floats, weights: Reach, rewards: Reach) -> Self:
        """`influence` is each row's term less their mean, in which its reward has its weight."""
        rows = len(influence)
        seen = Reach.of(influence)  # which leads where rewards have a heavy tail
        down = max(seen.down, weights.up * rewards.down, weights.down * rewards.up)
        up = max(seen.up, weights.up * rewards.up, weights.down * rewards.down)
        variance = float(influence @ influence) / (rows * (rows - 1)) if rows > 1 else math.nan
        return cls(variance, Reach(down / rows, up / rows))

    def margins(self, z: float = Z) -> Reach:
        """The solutions of `d² = z² (variance + d jump)`."""
        return Reach(*(float(margin(z, self.variance, jump)) for jump in self.jump))
