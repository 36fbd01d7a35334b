"""In what order a log's arms were assigned."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from regretless.errors import InputError
from regretless.numerics.arrays import Floats, Ints
from regretless.tables.columns import column, optional_column, plain
from regretless.tables.files import end_to_end, fault_in
from regretless.tables.instants import instants
from regretless.tables.matching import holds
from regretless.tables.numbers import numbers
from regretless.tables.options import AssignmentReading
from regretless.tables.table import Table, as_text
from regretless.tables.times import STAMPS


@dataclass(frozen=True)
class Ordering:
    rows: Ints | slice
    by: str | None  # the column that settled it
    misplaced: int  # rows that stood before an earlier one
    times: Floats | None
    outcome_times: Floats | None
    columns: dict[str, str]
    notes: list[str]


def ordering_of(
    tables: Sequence[Table], reading: AssignmentReading, batches: Sequence[str]
) -> Ordering:
    """By `--time`, `order`, a date and a numbered batch, in that rank, and then as they come."""
    first, decimal = tables[0], reading.decimal
    usual = {plain(name): name for name in first.frame.columns}
    stamps = [usual[name] for name in STAMPS if name in usual][-1:]
    # Our lists of assignments bring this column along, blank.
    ends = [usual[name] for name in ("outcometime",) if name in usual]
    ends = [name for name in ends if not holds(first.frame[name], [""]).all()]
    columns = {
        "time": optional_column(first, "time", reading.time, stamps),
        "outcome_time": optional_column(first, "outcome_time", reading.outcome_time, ends),
    }
    times = outcome_times = None
    notes = []
    try:
        times, outcome_times = _times(tables, columns, decimal)
    except InputError as error:
        if reading.time or columns["outcome_time"]:
            raise
        columns["time"], notes = None, [f"The dates were not used. {error}"]
    keys = {columns["time"]: times} if reading.time else {}
    if "order" in usual and (order := _numbered(tables, usual["order"], decimal)) is not None:
        # Another column of that name, such as an order's value, has ties or fractions.
        is_count = not (order % 1).any() and pl.Series(order).n_unique() == len(order)
        keys |= {usual["order"]: order} if is_count else {}
        columns["order"] = usual["order"] if is_count else None
    keys |= {columns["time"]: times}
    keys |= {batches[0]: _numbered(tables, batches[0], decimal)} if batches else {}
    found = {name: key for name, key in keys.items() if name and key is not None}
    named = {part: name for part, name in columns.items() if name}
    result = Ordering(slice(None), next(iter(found), None), 0, times, outcome_times, named, notes)
    return _sorted(result, list(found.values())) if found else result


def _sorted(ordering: Ordering, keys: list[Floats]) -> Ordering:
    steps = np.diff(keys[0])
    if (steps > 0).all():
        return ordering
    places = np.arange(len(keys[0]))
    newest_first = (steps <= 0).all() and (steps < 0).any()
    rows = np.lexsort([-places if newest_first else places, *keys[::-1]])
    return replace(ordering, rows=rows, misplaced=int(np.count_nonzero(steps < 0)))


def _times(
    tables: Sequence[Table], columns: dict[str, str | None], decimal: str | None
) -> tuple[Floats | None, Floats | None]:
    if not tables[0].frame.height or not any(columns.values()):
        return None, None
    named = {part: name for part, name in columns.items() if name}
    parts = []
    for table in tables:
        own = [column(table, name, f"--{part.replace('_', '-')}") for part, name in named.items()]
        parts.append(instants(table, own, decimal))
    joined = iter([end_to_end(each) for each in zip(*parts, strict=True)])
    times, outcome_times = (next(joined) if name else None for name in columns.values())
    if times is not None and np.isnan(times).any():
        raise fault_in(tables, f"{columns['time']!r} is blank.", int(np.isnan(times).argmax()))
    return times, outcome_times


def _numbered(tables: Sequence[Table], name: str, decimal: str | None) -> Floats | None:
    with suppress(InputError, pl.exceptions.ColumnNotFoundError):
        values = end_to_end([numbers(table, name, decimal, whole=True) for table in tables])
        return None if np.isnan(values).any() else values
    return None


def unit_codes(tables: Sequence[Table], names: Sequence[str]) -> Ints | None:
    """A number for each different cell of these columns, and -1 for a blank."""
    if not names:
        return None
    cells = _joined(tables, names)
    return _ranks(cells.hash().set(cells.is_null(), None))  # Hashes sort far faster than ids.


def batch_codes(tables: Sequence[Table], names: Sequence[str]) -> Ints | None:
    """The rank of each cell of these columns among the different ones. None may be blank."""
    if not names:
        return None
    if (cells := _joined(tables, names)).has_nulls():
        raise fault_in(tables, f"{names[0]!r} is blank.", cells.is_null().arg_true()[0])
    distinct = cells.unique()
    return cells.replace_strict(distinct, _ranks(distinct)).cast(pl.Int64).to_numpy()


def _joined(tables: Sequence[Table], names: Sequence[str]) -> pl.Series:
    cells = [table.frame[name] for table, name in zip(tables, names, strict=True)]
    if not all(each.dtype.is_integer() and each.dtype == cells[0].dtype for each in cells):
        cells = [as_text(each).replace("", None) for each in cells]
    return pl.concat(cells)


def _ranks(cells: pl.Series) -> Ints:
    return (cells.rank("dense").cast(pl.Int64) - 1).fill_null(-1).to_numpy()
