"""When each row happened, as far as columns with plain names tell."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from regretless.numerics.arrays import Ints
from regretless.numerics.grouping import number_keys
from regretless.tables.columns import TIMES, plain
from regretless.tables.table import Table, as_text

_MOST_PERIODS = 10_000
# A column named "time" may be an outcome, or the time of day, so it orders no log unasked.
STAMPS = ("date", "datetime", "timestamp")
# As written, and a date's three numbers as month, day, year and as day, month, year.
_READINGS = ("$1 $2 $3", "$3 $1 $2", "$3 $2 $1")


def time_columns(table: Table) -> list[str]:
    """From the coarsest to the finest."""
    names = [name for name in table.frame.columns if plain(name) in TIMES]
    return sorted(names, key=lambda name: TIMES.index(plain(name)))


def period_names(cells: pl.Series) -> pl.Series:
    """A time column as text, without any time of day that follows a date."""
    cells = cells.dt.date() if cells.dtype == pl.Datetime else cells
    text = cells if cells.dtype == pl.String else as_text(cells)
    stamped = text.head(1).str.contains(r"^\d{4}-\d\d-\d\d[ T]").any()
    return text.str.head(10) if stamped else text


def periods_of(tables: Sequence[Table]) -> Ints | None:
    """Each row's period, a day at the finest, if every table tells it."""
    hashes = []
    for table in tables:
        if not (names := time_columns(table)):
            return None
        hashes.append(period_names(table.frame[names[0]]).hash().to_numpy())
    periods = number_keys(hashes, sum(map(len, hashes)), _MOST_PERIODS)
    return periods.codes.astype(np.int64) if periods and len(periods.first) > 1 else None


def time_orders(tables: Sequence[Table]) -> list[Ints]:
    """Each row's rank in time under each way of reading the dates; none if that is not known."""
    texts = []
    for table in tables:
        if not (names := time_columns(table)):
            return []
        parts = pl.DataFrame([as_text(table.frame[name]) for name in names])
        texts.append(parts.select(pl.concat_str(pl.all(), separator=" ")).to_series())
    text = pl.concat(texts)
    if text.n_unique() == 1 or text.str.contains(r"\p{L}{2}").any():  # Words have no known order.
        return []
    ways = _READINGS if text.str.contains(r"^\d\d?[-/.]\d\d?[-/.]\d").all() else _READINGS[:1]
    return [natural_ranks(text.str.replace(r"^(\d+)[-/.](\d+)[-/.](\d+)", way)) for way in ways]


def chronological(tables: Sequence[Table]) -> Ints | None:
    """The rows from the earliest on, if they are in another order and their times leave no doubt.

    That takes dates that are typed or begin with the year, or numbers.
    """
    stamps = [[name for name in time_columns(table) if plain(name) in STAMPS] for table in tables]
    if not all(stamps):
        return None
    parts = [table.frame[names[-1]] for table, names in zip(tables, stamps, strict=True)]
    if len({part.dtype for part in parts}) > 1 or (times := pl.concat(parts)).has_nulls():
        return None
    if times.dtype == pl.String and not times.str.contains(r"^\d{4}[-/]\d\d[-/]\d\d").all():
        times = times.cast(pl.Float64, strict=False)
    if times.has_nulls() or times.dtype.is_nested() or times.is_sorted():
        return None
    if times.is_sorted(descending=True):
        return np.arange(len(times))[::-1]
    return times.rank("ordinal").arg_sort().to_numpy().astype(np.int64)


def natural_ranks(text: pl.Series) -> Ints:
    """Ranks by the numbers in the text, so that "day 9" comes before "day 10"."""
    numbers = text.str.extract_all(r"\d+").list.eval(pl.element().str.zfill(20)).list.join("")
    return numbers.rank("ordinal").to_numpy().astype(np.int64)
