"""What to doubt in a log before believing its effects."""

from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from regretless.analysis.pairs import Chances, Interval, Pair, held_constant
from regretless.numerics.arrays import Floats, Ints
from regretless.reports.formatting import counted, percent, quoted, rounded
from regretless.tables.assignments import Assignments

_FALSE_ALARMS = 1e-4  # in one check of one log
_MOST_REPEATS = 5.0  # standard deviations
_TELLING_ROWS = 15
_LONGEST_BLOCK = 8.0  # How far permuted blocks let an arm's count stray from its share.


class Check(NamedTuple):
    """`finding` is None if it passed."""

    name: str
    finding: str | None


def repeated_units(log: Assignments) -> tuple[Ints, str | None]:
    """The rows of units that were seen before, and that in words."""
    if log.units is None:
        return np.zeros(0, dtype=np.int64), None
    first = np.zeros(log.units.max(initial=0) + 2, dtype=np.int64)
    first[log.units[::-1]] = np.arange(len(log))[::-1]
    again = np.flatnonzero((first[log.units] != np.arange(len(log))) & (log.units >= 0))
    if not again.size:
        return again, None
    crossed = again[log.chosen[again] != log.chosen[first[log.units[again]]]]
    example = int((crossed if crossed.size else again)[0])
    twice, in_two = (len(np.unique(log.units[rows])) for rows in (again, crossed))
    return again, (
        f"Units in {log.columns['unit']!r} that appear more than once: {twice:,}, and in more than "
        f"one arm: {in_two:,}; see {log.row(first[log.units[example]])} and {log.row(example)}."
    )


def out_of_order(log: Assignments) -> str | None:
    if not (count := log.ordering.misplaced):
        return None
    return (
        f"The rows are out of the order of {log.ordering.by!r} in {counted(count, 'place')}, and "
        "were sorted by it."
    )


def sorted_by_reward(rewards: Floats) -> bool:
    """Whether the known rewards only rise or only fall, over too many rows for chance."""
    known = rewards[~np.isnan(rewards)]
    steps = np.diff(known)
    if steps.min(initial=0) < 0 < steps.max(initial=0) or not steps.any():
        return False
    return bool(min(np.count_nonzero(known != end) for end in known[[0, -1]]) >= _TELLING_ROWS)


def seems_sorted(chosen: Ints, drawn: Floats, rewards: Floats) -> str | None:
    """By what, if the rows are plainly not in the order of their assignment."""
    if sorted_by_reward(rewards):
        return "reward"
    # A row repeats the last arm with that arm's probability, so these have the mean 0 at most.
    last = drawn[:-1]
    terms = last * ((chosen[1:] == chosen[:-1]) / drawn[1:] - 1)
    spread = np.sqrt(max(terms @ terms, last @ (1 - last)))
    return "arm" if terms.sum() > _MOST_REPEATS * spread else None


def unsorted(log: Assignments) -> Assignments:
    """The log in an order that its assignments could have had.

    Where probabilities are fixed, any order that ignores arms and rewards will do.
    """
    by = log.probabilities is not None and seems_sorted(log.chosen, log.probabilities, log.rewards)
    if not by:
        return log
    if (groups := log.batches) is None:
        times = np.zeros(len(log)) if log.times is None else log.times
        groups = np.unique(times, return_inverse=True)[1]
    stretches = np.append(0, np.cumsum(np.diff(groups) != 0))
    # Units that keep their arm also make runs, but far more of them, and no shuffle mends that.
    runs = np.count_nonzero(np.diff(log.chosen)) / ((stretches[-1] + 1) * len(log.arms))
    fixed = held_constant(log, groups) is not None and "order" not in log.columns
    if fixed and (by == "reward" or runs <= 2):
        log.notes.append(f"The rows were sorted by {by}, so each fixed split was shuffled.")
        return log[np.lexsort([np.random.default_rng(0).random(len(log)), stretches])]
    raise log.tables[0].fault(
        f"the rows seem sorted by {by}, or units kept their arm over several rows. Give them in "
        "the order of assignment, or name a column for --time or --unit."
    )


def misfit(log: Assignments, chances: Chances, pair: Pair, arms: tuple[int, int]) -> Check | None:
    """Why the pair's rows are no fair sample: its `counts`, or unequally lost `outcomes`."""
    unknown, assigned = np.isnan(log.rewards), pair
    if unknown.any():
        assigned = chances.pair(replace(log, rewards=np.zeros(len(log))), *arms)
    if surplus := _surplus(assigned, len(log.arms) - 1):
        return Check(
            "counts",
            f"the counts do not fit the logged probabilities: {quoted(log.arms[arms[surplus[0]]])} "
            f"has {surplus[1]:.2f} times the rows that they imply, so rows are missing or the "
            "probabilities are wrong",
        )
    if assigned is pair or not _surplus(pair, len(log.arms) - 1):
        return None
    shares = [unknown[assigned.rows[assigned.side == side]].mean() for side in (1, -1)]
    lacking = [f"{percent(shares[at])} of {quoted(log.arms[arm])}" for at, arm in enumerate(arms)]
    return Check(
        "outcomes",
        f"outcomes are lost or pending for {' but '.join(lacking)}, so the known ones may not be "
        "comparable. Wait for them, or write in what a lost one counts as",
    )


def _surplus(pair: Pair, comparisons: int) -> tuple[int, float] | None:
    """Which of the two arms has more or fewer rows than its chances allow, and by what factor."""
    weights, levers = pair.weights, np.abs(pair.levers)
    limit = -NormalDist().inv_cdf(_FALSE_ALARMS / (2 * comparisons))
    for at, (side, chance) in enumerate([(1, pair.own), (-1, pair.other)]):
        terms = levers * (pair.side == side) - weights
        if abs(terms.sum()) > limit * np.sqrt(max(terms @ terms, weights**2 @ (1 / chance - 1))):
            return at, 1 + terms.sum() / weights.sum()
    return None


def moved_split(log: Assignments) -> str | None:
    """What speaks against the user's word that assignment never adapted."""
    arms, everywhere = len(log.arms), np.zeros(len(log), dtype=np.int64)
    if log.probabilities is not None and held_constant(log, everywhere) is None:
        shares, rows = np.bincount(log.chosen) / len(log), np.arange(1, len(log) + 1)
        strays = (
            np.abs(np.cumsum(log.chosen == arm) - share * rows) for arm, share in enumerate(shares)
        )
        in_blocks = log.probabilities.max() == 1 and max(map(np.max, strays)) <= _LONGEST_BLOCK
        return None if in_blocks else "the logged probabilities change"
    if log.ordering.by is None or log.probabilities is not None:
        return None
    key = next((each for each in (log.times, log.batches) if each is not None), np.arange(len(log)))
    fifths = np.quantile(key, [0.2, 0.4, 0.6, 0.8]).searchsorted(key)
    table = np.bincount(fifths * arms + log.chosen, minlength=5 * arms).reshape(5, arms)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    from scipy import stats  # It takes half a second to import.

    moved = stats.chi2_contingency(table).pvalue < _FALSE_ALARMS
    return f"the arms' shares change with {log.ordering.by!r} beyond chance" if moved else None


def deciding_row(
    log: Assignments, pair: Pair, found: Interval, method: Callable[[Pair], Interval | None]
) -> str | None:
    """The row without which the verdict changes, or that holds most of the variance."""
    means = [pair.rewards[pair.side == side].mean() for side in (1, -1)]
    pulls = pair.levers * (pair.rewards - np.where(pair.side > 0, *means))
    largest, decided = int(np.abs(pulls).argmax()), found.low > 0 or found.high < 0
    towers = (
        len(pulls) >= 20 and not pair.binary_range() and pulls[largest] ** 2 > pulls @ pulls / 2
    )
    if not (towers or decided):
        return None
    row = largest if towers else int((pulls * np.sign(found.effect)).argmax())
    without = method(pair.only(np.arange(len(pulls)) != row))
    holds = without is not None and (without.low > 0 or without.high < 0)
    if holds == decided and not towers:
        return None
    rest = "nothing can be told"
    if without is not None:
        effect, low, high = (rounded(each, without.high - without.low, 2) for each in without[:3])
        rest = f"it is {effect} ({low} to {high})"
    return f"rests on {log.row(int(pair.rows[row]))}: without that row, {rest}"
