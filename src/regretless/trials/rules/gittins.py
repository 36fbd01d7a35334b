"""Gittins indices (Gittins, Glazebrook and Weber 2011).

An arm's index is the sure reward per patient at which one would as soon retire to that reward as
try the arm once more, and keep the choice, when each later patient counts `discount` times less.
"""

import math
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from regretless.errors import InputError
from regretless.limits import MOST_GITTINS_PATIENTS
from regretless.numerics.arrays import Floats
from regretless.numerics.compiling import long_kernel
from regretless.trials.posteriors import normal_beliefs
from regretless.trials.rules.base import Rule, Weigher, leaders

if TYPE_CHECKING:
    from regretless.trials.conduct import Conduct
    from regretless.trials.design import Design

_SURE_RATES = 600
_RATES_PER_CALL = 30  # A kernel cannot be interrupted, and all rates can take ten seconds.
_STEPS = np.linspace(-5, 5, 41)  # of a posterior mean, in standard deviations


class Gittins(Rule):
    """Give the patient the arm with the largest Gittins index."""

    name: ClassVar[str] = "gittins"

    discount: float = Field(default=0.99, gt=0, le=0.999)

    def weigher(self, conduct: "Conduct") -> Weigher:
        trials, size, priors = conduct.trials, conduct.design.size, conduct.protocol.priors

        def of_rates() -> Floats:
            tries, good = trials.tries.astype(int).T, trials.total.astype(int).T
            tables = (beta_indices(a, b, self.discount, size) for a, b in priors.tolist())
            indices = [table[n, s] for table, n, s in zip(tables, tries, good, strict=True)]
            return leaders(np.transpose(indices), conduct)

        def of_means() -> Floats:
            mean, sd, worth = normal_beliefs(trials, conduct.protocol)
            bonus = np.interp(worth, np.arange(1, size + 1), normal_bonuses(self.discount, size))
            untried = (trials.tries == 0) & (priors[:, 1] == 0)
            return leaders(np.where(untried, np.inf, mean + sd / np.sqrt(worth) * bonus), conduct)

        return of_rates if conduct.design.binary else of_means

    def words(self, design: "Design") -> str:
        return f"The arm with the largest Gittins index, at discount {self.discount:g}, is favored."

    def check(self, design: "Design") -> None:
        if design.size > MOST_GITTINS_PATIENTS:
            raise InputError(f"the rule 'gittins' takes up to {MOST_GITTINS_PATIENTS:,} patients.")
        super().check(design)


def _horizon(discount: float) -> int:
    return math.ceil(3 / (1 - discount)) + 10


@lru_cache(maxsize=20)
def beta_indices(a: float, b: float, discount: float, size: int) -> Floats:
    """The index of Beta(a, b) after `[n, s]`: n outcomes, up to `size`, of which s were good.

    >>> round(float(beta_indices(1, 1, 0.9, 1)[1, 1]), 3)
    0.8
    """
    indices, gains = np.zeros((2, size + 1, size + 1))
    values = np.empty((2, size + _horizon(discount) + 1))
    # Sure rates crowd toward 0 and 1, as posteriors do.
    sure_rates = np.sin(np.linspace(0, np.pi / 2, _SURE_RATES)) ** 2
    for at in range(0, _SURE_RATES, _RATES_PER_CALL):
        some = sure_rates[at : at + _RATES_PER_CALL + 1]  # A call starts where the last one ended.
        _calibrate(float(a), float(b), discount, some, values, gains, indices)
    return indices


@long_kernel
def _calibrate(
    a: float,
    b: float,
    discount: float,
    sure_rates: Floats,
    values: Floats,
    gains: Floats,
    indices: Floats,
) -> None:
    """For each sure rate, find backward what going on gains. The index is where that crosses 0."""
    depth, last = values.shape[1] - 1, 0.0
    for sure in sure_rates:
        for s in range(depth + 1):
            values[depth & 1, s] = ((a + s) / (a + b + depth) - sure) / (1 - discount)
        for n in range(depth - 1, -1, -1):
            later, now, per_outcome = values[(n + 1) & 1], values[n & 1], 1 / (a + b + n)
            for s in range(n + 1):
                mean = (a + s) * per_outcome
                ahead = mean * max(later[s + 1], 0.0) + (1 - mean) * max(later[s], 0.0)
                now[s] = mean - sure + discount * ahead
            for s in range(n + 1 if n < len(gains) else 0):
                if now[s] <= 0 < gains[n, s]:
                    indices[n, s] = last + (sure - last) * gains[n, s] / (gains[n, s] - now[s])
                gains[n, s] = now[s]
        last = sure


@lru_cache(maxsize=4)
def normal_bonuses(discount: float, size: int) -> Floats:
    """How many posterior deviations the index lies above the mean, after 1 to `size` outcomes."""
    depth, chances = size + _horizon(discount), np.exp(-(_STEPS**2) / 2)
    above = np.linspace(-4, 4, 801)  # the mean less the sure reward, in posterior deviations
    gain, bonuses = above / math.sqrt(depth) / (1 - discount), np.zeros(depth)
    for n in range(depth - 1, 0, -1):
        later = above[:, None] * math.sqrt((n + 1) / n) + _STEPS / math.sqrt(n)
        # Far above the sure reward one never retires, so the gain is linear.
        beyond = np.maximum(later - above[-1], 0) / math.sqrt(n + 1) / (1 - discount)
        ahead = np.maximum(np.interp(later, above, gain) + beyond, 0) @ chances / chances.sum()
        gain = above / math.sqrt(n) + discount * ahead
        bonuses[n - 1] = -np.interp(0, gain, above)
    return bonuses[:size]
