"""An arm and the control, over the rows where both could have been chosen."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from regretless.numerics.arrays import Floats, Ints
from regretless.tables.assignments import ROUNDING, Assignments

_MOST_CELLS = 20_000_000  # batches times arms
_UNSHOWN = 3.0  # A sample of skewed amounts usually shows only a fraction of their skew.
_PAUSE = 9.0  # An arm that has missed so many expected turns in a row was not on offer.


class Interval(NamedTuple):
    """An arm's mean minus the control's."""

    effect: float
    low: float
    high: float
    p_value: float | None = None  # two-sided


def skew(values: Floats, sums: Callable[[Floats], Any] = np.sum) -> Any:
    """The third moment over the second: the variance that a sum gains as its mean moves up by 1."""
    squares = values * values
    return sums(squares * values) / np.maximum(sums(squares), 1e-300)


def long_sides(terms: Floats, sums: Callable[[Floats], Any] = np.sum) -> Floats:
    """That gain for a truth below the sum of these terms, and for one above it.

    Until a long tail has shown, the sum falls short on that side, and its variance with it.
    """
    gain = _UNSHOWN * skew(terms, sums)
    return np.maximum([-gain, gain], 0)


class Pair(NamedTuple):
    """Each array has an entry for each of those rows that has a reward."""

    rows: Ints  # in the log
    side: Floats  # 1 for the arm, -1 for the control, 0 for another
    rewards: Floats
    own: Floats  # the arm's chance
    other: Floats  # the control's
    drawn: Floats  # the probability of the row's assignment

    @property
    def weights(self) -> Floats:
        """How much a row can tell of the difference: most where both arms were likely."""
        return self.own * self.other / (self.own + self.other)

    @property
    def levers(self) -> Floats:
        """The weighted inverse probabilities, with their signs. Each has the mean 0."""
        return self.side * self.weights / self.drawn

    def only(self, keep: Any) -> Self:
        return type(self)(*(each[keep] for each in self))

    def binary_range(self) -> tuple[float, float] | None:
        """The two values that the rewards take, if they take no more."""
        low, high = float(self.rewards.min()), float(self.rewards.max())
        if low in (0, 1) and high in (0, 1) and not (self.rewards % 1).any():
            return 0.0, 1.0
        two = low < high and not ((self.rewards > low) & (self.rewards < high)).any()
        # A few amounts may take two values by chance.
        return (low, high) if two and len(self.rewards) >= 10 else None


class Chances(NamedTuple):
    """Each arm's probability in every row: `exact`, or else as last seen."""

    of: Callable[[int], Floats]
    exact: bool

    @classmethod
    def in_log(cls, log: Assignments) -> Self:
        chances, drawn = log.chances, log.probabilities
        if chances is not None:
            return cls(lambda arm: chances[:, arm], True)
        if drawn is None:
            shares = np.bincount(log.chosen, minlength=len(log.arms)) / len(log)
            return cls(lambda arm: np.full(len(log), shares[arm]), True)
        all_offered = log.offered is None or log.offered.all()
        for groups in (np.zeros(len(log), dtype=np.int64), log.batches) if all_offered else ():
            if groups is not None and (table := _by_group(log, groups)) is not None:
                return cls(lambda arm, rows=groups, known=table: known[rows, arm], True)  # type: ignore[misc]
        if len(log.arms) == 2:
            return cls(
                lambda arm: np.where(log.chosen == arm, drawn, np.maximum(1 - drawn, 0)), True
            )
        return cls(partial(_where_offered, log, drawn), False)

    def pair(self, log: Assignments, arm: int, control: int) -> Pair:
        own, other = self.of(arm), self.of(control)
        side = np.subtract(log.chosen == arm, log.chosen == control, dtype=float)
        usable = (own > 0) & (other > 0) & ~np.isnan(log.rewards)
        rows = np.flatnonzero(usable & (side != 0) if self.exact else usable)
        side, own, other = side[rows], own[rows], other[rows]
        if not self.exact and log.probabilities is not None:
            return Pair(rows, side, log.rewards[rows], own, other, log.probabilities[rows])
        # Given that one of the two was chosen, the other arms' rows tell nothing.
        own, other = own / (own + other), other / (own + other)
        return Pair(rows, side, log.rewards[rows], own, other, np.where(side > 0, own, other))


def held_constant(log: Assignments, groups: Ints) -> Floats | None:
    """Each arm's probability in each group, 0 if unseen, unless one changes within a group."""
    if log.probabilities is None or (groups.max() + 1) * len(log.arms) > _MOST_CELLS:
        return None
    table = np.zeros((groups.max() + 1, len(log.arms)))
    table[groups, log.chosen] = log.probabilities
    return table if np.abs(table[groups, log.chosen] - log.probabilities).max() < 1e-9 else None


def _by_group(log: Assignments, groups: Ints) -> Floats | None:
    """That table, if what the seen arms leave over settles the probabilities of the others."""
    if (table := held_constant(log, groups)) is None:
        return None
    rest, unseen = 1 - table.sum(axis=1), table == 0
    if (over := rest < -ROUNDING * len(log.arms)).any():
        if len(log.arms) > 2 or groups.any():
            return None  # Arms took turns, or the batches are not those of the probabilities.
        raise log.fault(f"the arms' probabilities add up to {1 - rest[over][0]:g}, not 1.", 0)
    missing = unseen.sum(axis=1)
    # What three times 0.33 leaves over is rounding, and no share of an arm that was paused.
    rounding = min(ROUNDING * len(log.arms), table[~unseen].min() / 2)
    if ((missing > 1) & (missing < len(log.arms)) & (rest > 2e-3)).any():
        return None
    return np.where(unseen & ((missing == 1) & (rest > rounding))[:, None], rest[:, None], table)


def _where_offered(log: Assignments, drawn: Floats, arm: int) -> Floats:
    rows, chances = slice(None) if log.offered is None else log.offered[:, arm], np.zeros(len(log))
    chances[rows] = _last_seen(log.chosen[rows] == arm, drawn[rows])
    return np.where((drawn >= 1) & (log.chosen != arm), 0.0, chances)  # Another arm was certain.


def _last_seen(is_chosen: Any, drawn: Floats) -> Floats:
    """An arm's latest logged probability; 0 before its first, and through gaps that are pauses.

    It only weighs the rows, so the scores are unbiased however stale it is.
    """
    seen = np.flatnonzero(is_chosen)
    if not seen.size:
        return np.zeros(len(drawn))
    gaps, latest = np.diff(seen, append=len(drawn) - 1), np.minimum(drawn[seen], 0.99)
    paused = (gaps - 1) * -np.log1p(-latest) > _PAUSE
    return np.append(np.zeros(seen[0] + 1), np.repeat(np.where(paused, 0, latest), gaps))
