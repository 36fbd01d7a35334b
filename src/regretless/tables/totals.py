"""Rows that add up other rows, and so must never count as an arm or a try.

A word or a blank raises the suspicion, and the numbers settle it. Where only one of the two speaks,
the user is asked.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from regretless.errors import InputError
from regretless.numerics.arrays import Floats, Ints
from regretless.numerics.grouping import Moments, Numbering
from regretless.tables.matching import Mask, cells_where
from regretless.tables.options import Reading
from regretless.tables.table import Table, as_text
from regretless.tables.times import time_columns

_TOTAL = r"(grand ?|sub-? ?)?total(s|e|es)?|sum|totaal|gesamt(ergebnis|summe)?|(zwischen)?summe"
_ONLY_TOTAL = rf"(?i)^\W*({_TOTAL})(\W*$|\s*:|\s+\()"
_WITH_TOTAL = rf"(?i)^\W*({_TOTAL}|all)\b|\b({_TOTAL})\W*$|^\W*(overall|average|mean)\W*$"
_HINT = rf"(?i)\b({_TOTAL}|all|overall|combined|summary|insgesamt|alle)\b"
_NEARLY = 0.1  # A total of distinct visitors is a little under the sum of its parts.
_MOST_INSPECTED = 200_000


@dataclass(frozen=True)
class Suspects:
    """A table's rows as the search for totals sees them."""

    table: Table
    groups: Numbering
    labels: pl.Series  # the tidy name of each group; "" where a part of it is blank
    text_columns: list[str]
    rewards: Floats  # NaN where unreadable
    counts: Floats | None
    slack: float  # the relative error with which rewards add up

    @property
    def sizes(self) -> Floats:
        """What a totals row is sure to sum."""
        return self.rewards if self.counts is None else self.counts

    @property
    def ends(self) -> Ints:
        return np.union1d(self.groups.first, self.groups.last)

    def says(self, pattern: str, rows: Ints) -> Mask:
        """Whether a text cell of these rows matches, in a column whose cells are not all alike."""
        found = np.zeros(len(rows), dtype=bool)
        if not self.text_columns:
            return found
        frame = self.table.frame[self.text_columns]
        texts = [each if each.dtype == pl.String else as_text(each) for each in frame[rows]]
        matches = cells_where(pl.concat(texts), lambda text: text.str.contains(pattern))
        for cells, own in zip(frame, matches.reshape(len(texts), len(rows)), strict=True):
            if own.any() and cells.n_unique() > 1:
                found |= own
        return found

    def doubt(self, row: int, reason: str) -> InputError:
        return self.table.fault(
            f"is this a totals row? {reason} Say --totals drop or --totals keep.", row
        )


def labeled_totals(rows: Suspects, choice: str | None) -> Ints:
    """The rows whose arm is blank or that say "total", and whose numbers are sums of other rows."""
    codes, labels = rows.groups.codes, rows.labels
    blank = (labels == "").to_numpy()
    named = blank | labels.str.contains(_WITH_TOTAL).to_numpy()
    others = np.arange(len(codes)) if rows.counts is not None else _large_or_at_an_end(rows)
    marked = others[rows.says(_WITH_TOTAL, others)]
    if named.any():
        marked = np.union1d(marked, np.flatnonzero(named[codes]))
    if not marked.size:
        return marked
    exact, nearly = _are_sums(rows, marked)
    group, surely = codes[marked], rows.says(_ONLY_TOTAL, marked)
    if rows.counts is not None and labels[int(codes[-1])].lower() in ("average", "mean", "overall"):
        surely |= marked == len(codes) - 1
    # Among tries, a label that is used often and seldom sums anything is an arm, like "Total".
    uses, sums = (np.bincount(group, each, len(labels)) for each in (None, exact))
    is_arm = named & ~blank & (uses >= 3) & (2 * sums < uses) & (rows.counts is None)
    likely = ~is_arm[group] & (exact | nearly | surely | blank[group])
    if not likely.all():
        marked, surely, nearly = marked[likely], surely[likely], nearly[likely]
        exact = exact[likely] | _are_sums(rows, marked)[0]
    unsure = marked[~exact & (surely | nearly)]
    if unsure.size and choice is None:
        raise rows.doubt(unsure[0], "It reads like one, but is not exactly the sum of other rows.")
    return np.union1d(marked[exact], unsure)


def unlabeled_totals(rows: Suspects, sums: Floats, nonzero: Floats, reading: Reading) -> Ints:
    """Rows that equal the sum of the table's or their arm's other rows, and arms that do.

    `sums` holds each group's sum of `rows.sizes`, and `nonzero` how many of those are not 0.
    """
    ends, codes = rows.ends, rows.groups.codes
    group = codes[ends]
    alone = rows.groups.first[group] == rows.groups.last[group]
    at_an_edge = (ends == 0) | (ends == len(codes) - 1)
    fewest = np.where(alone | (rows.counts is not None), 3, 5)
    of_table = _close(2 * rows.sizes[ends], sums.sum()) & (nonzero.sum() >= fewest)
    of_table &= (at_an_edge | alone) & (rows.sizes[ends] != 0)
    of_arm = _close(2 * rows.sizes[ends], sums[group]) & (nonzero[group] >= 3)
    of_arm &= (rows.sizes[ends] != 0) & (not reading.cumulative)
    of_others = np.zeros(len(sums), dtype=bool)
    if rows.counts is not None:
        rewards = np.bincount(codes, rows.rewards).astype(float)
        of_table &= _close(2 * rows.rewards[ends], rewards.sum(), rows.slack)
        of_arm &= _close(2 * rows.rewards[ends], rewards[group], rows.slack)
        of_others = _close(2 * sums, sums.sum()) & _close(2 * rewards, rewards.sum(), rows.slack)
        of_others &= (len(sums) > 2) & (nonzero > 1)
    if not (of_table.any() or of_arm.any() or of_others.any()):
        return ends[:0]

    hinted = rows.says(_HINT, ends)
    for name in time_columns(rows.table):
        if (blanks := (as_text(rows.table.frame[name]) == "").to_numpy()).sum() <= len(sums):
            hinted |= blanks[ends]
    every_arm = len(sums) > 1 and len(np.unique(group[of_arm])) == len(sums)
    every_arm &= rows.counts is not None or nonzero.min() >= 5
    of_table &= hinted | at_an_edge | (rows.counts is not None)
    unsure = ends[~hinted & (of_table | (of_arm & every_arm))]
    if of_others.any():
        unsure = np.union1d(unsure, np.flatnonzero(of_others[codes]))
    if unsure.size and reading.totals is None:
        reason = "Its numbers are the sums of other rows"
        reason += ", which --cumulative would also explain." if of_arm.any() else "."
        raise rows.doubt(unsure[0], reason)
    return np.union1d(unsure, ends[hinted & (of_table | of_arm)])


def may_hold_totals(some_rows: pl.DataFrame, groups: Moments) -> bool:
    """Whether a log of tries needs the search, going by its likeliest rows and its groups' sums."""
    texts = [cells for cells in some_rows if cells.dtype == pl.String]
    extremes = np.array([groups.low, groups.high])
    halves = _close(2 * extremes, groups.total.sum()) | (
        _close(2 * extremes, groups.total) & (groups.nonzero >= 3)
    )
    return bool(
        halves.any() or any(as_text(text).str.contains(_WITH_TOTAL).any() for text in texts)
    )


def _large_or_at_an_end(rows: Suspects) -> Ints:
    """Where a subtotal may stand in a log of tries, which is too long to search for words."""
    large = rows.rewards > 1
    few = np.count_nonzero(large) <= _MOST_INSPECTED
    return np.union1d(rows.ends, np.flatnonzero(large)) if few else rows.ends


def _are_sums(rows: Suspects, marked: Ints) -> tuple[Mask, Mask]:
    """Whether each marked row exactly, and whether it nearly, sums unmarked ones.

    Those are all of them, its arm's, the ones just above or below it, or, along with the rows that
    share its label, again all of them.
    """
    codes, group = rows.groups.codes, rows.groups.codes[marked]
    edges = np.concatenate([[0], marked, [len(codes)]])

    def scopes(values: Floats) -> Floats:
        values = np.nan_to_num(values.astype(float), posinf=0, neginf=0)
        with_its_label = np.bincount(group, values[marked])[group] - values[marked]
        values[marked] = 0
        between = np.diff(np.concatenate([[0], np.cumsum(values)])[edges])
        whole, of_arm = np.full(len(marked), values.sum()), np.bincount(codes, values)[group]
        return np.array([whole, of_arm, between[:-1], between[1:], whole - with_its_label])

    own, sums, parts = rows.sizes[marked], scopes(rows.sizes), scopes(np.isfinite(rows.sizes))
    exact = _close(own, sums)
    if rows.counts is None:
        # Among tries of 0 and 1, a sum of 0 or 1 proves little unless the label is a one-off.
        one_off = (rows.groups.first == rows.groups.last)[group]
        exact[0] |= np.isclose(own * parts[0], sums[0], rtol=5e-3, atol=0) & one_off
        exact &= (scopes(np.nan_to_num(rows.sizes) != 0) >= 2) | (one_off & (parts >= 2))
        return np.asarray(exact[:-1].any(axis=0)), np.zeros(len(marked), dtype=bool)
    rewards, reward_sums = rows.rewards[marked], scopes(rows.rewards)
    exact &= np.isnan(rewards) | _close(rewards, reward_sums, rows.slack)
    # A row that equals one neighbor is its subtotal only if it is named after it.
    names = rows.labels.gather(group).to_list()
    above = rows.labels.gather(codes[marked - 1]).to_list()
    after = [not name or other in name for name, other in zip(names, above, strict=True)]
    exact &= (parts >= 2) | np.array(after, dtype=bool) | rows.says(_ONLY_TOTAL, marked)
    # Subtotals that are not marked double the sum.
    doubled = _close(2 * own, sums[0]) & _close(2 * rewards, reward_sums[0], rows.slack)
    exact[0] |= doubled & (parts[0] >= 6)
    nearly = _close(own, sums, _NEARLY) & _close(rewards, reward_sums, _NEARLY) & (parts >= 2)
    return np.asarray((exact & (own > 0)).any(axis=0)), np.asarray(nearly.any(axis=0))


def _close(a: Floats, b: Floats | float, slack: float = 0.0) -> Mask:
    """Equal within `slack`, or allowing for amounts that were rounded before they were summed."""
    whole = (a == np.rint(a)) & (b == np.rint(b))
    return np.abs(a - b) <= np.abs(b) * np.where(whole, slack, max(slack, 1e-4))
