"""Refusing a table that could as well be of another shape than its columns' names suggest."""

import numpy as np

from regretless.errors import listing
from regretless.numerics.arrays import Floats
from regretless.tables.columns import AMOUNTS, TALLIES, TIMES, plain
from regretless.tables.numbers import numbers
from regretless.tables.options import Reading
from regretless.tables.records import Records


def check_shape(files: list[Records], reading: Reading) -> None:
    first = files[0]
    for each in files[1:]:
        parts, expected = each.columns.named(), first.columns.named()
        if parts.keys() != expected.keys() or plain(each.columns.value) != plain(
            first.columns.value
        ):
            raise each.table.fault(
                f"its columns {parts} do not match {first.table.name}'s {expected}."
            )
    if first.counts is None and reading.count != "":
        _check_tries(files)
    elif first.counts is not None and first.sds is None and not first.columns.is_mean:
        _check_totals(first, first.counts, named=bool(reading.reward and reading.count))


def _check_tries(files: list[Records]) -> None:
    """Totals whose count has an unfamiliar name would pass for single tries with large rewards."""
    first = files[0]
    table, value = first.table, first.columns.value
    if first.moments.high.max() <= 1:
        return
    suspect = len(files) == 1 and first.moments.size.max() == 1
    if plain(value) in TALLIES and np.median(first.rewards[:1000]) > 1:
        top = table.only(np.arange(len(first.rewards)) < 1000)
        others = [name for name in table.frame.columns if name not in first.columns.names]
        others = [
            name for name in others if plain(name) not in TIMES and not plain(name).endswith("id")
        ]
        suspect |= any(
            (numbers(top, name, ".", whole=True) >= first.rewards[:1000]).all() for name in others
        )
    if suspect:
        raise table.fault(
            f"{value!r} seems to hold totals. Name the column of tries with --count COLUMN, or say "
            f"--count '' if each row is one try. The columns are {listing(table.frame.columns)}."
        )


def _check_totals(records: Records, counts: Floats, *, named: bool) -> None:
    table, value, count = records.table, records.columns.value, records.columns.count
    if plain(value) in AMOUNTS:
        raise table.fault(
            f"totals of {value!r} carry no variance. Give their standard deviation per try with "
            "--sd COLUMN. If each row is one try, add --count ''."
        )
    rewards, groups = records.rewards, records.moments
    ones = np.bincount(records.grouped[0].codes, rewards)
    if rewards.max() > 1 or counts.max() <= 1 or not ((ones > 0) & (ones < groups.size)).any():
        return
    one_row_per_outcome = ones.max() == 1 and (groups.size - ones).max() == 1
    if not named or (one_row_per_outcome and plain(value) not in TALLIES):
        raise table.fault(
            f"{value!r} is only ever 0 or 1, so what is a row? For {count!r} tries that all had "
            f"that outcome, say --mean {value!r}. For one try, say --count ''. For a total of "
            f"successes, say --reward {value!r} --count {count!r}"
            + (", and name the column 'successes'." if one_row_per_outcome else ".")
        )
