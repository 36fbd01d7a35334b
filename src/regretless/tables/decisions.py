"""What every log of single decisions has: arms, the arms on offer, and probabilities."""

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from regretless.numerics.arrays import Floats, Ints
from regretless.tables.columns import plain, plainly_named
from regretless.tables.export import unguarded
from regretless.tables.files import end_to_end, fault_in, merged_arms
from regretless.tables.matching import Mask
from regretless.tables.numbers import numbers
from regretless.tables.options import Reading
from regretless.tables.records import Records
from regretless.tables.table import Table, as_text

LEAST_PROBABILITY = 1e-30
_OF_A_PERSON = ("visits", "views", "sessions", "frequency")  # counts that are often features


class Offers(NamedTuple):
    """The arms on offer, row after row, and where each row starts."""

    arms: Ints
    starts: Ints

    def mask(self, rows: slice, arms: int) -> Mask:
        """Rows by arms."""
        starts = self.starts[rows.start : rows.stop + 1]
        offered = np.zeros((len(starts) - 1, arms), dtype=bool)
        row_of = np.arange(len(offered)).repeat(np.diff(starts))
        offered[row_of, self.arms[starts[0] : starts[-1]]] = True
        return offered


def arms_of(
    files: Sequence[Records], notes: list[str], reading: Reading, order: Ints | slice
) -> tuple[list[Hashable], Ints, Offers | None]:
    """All arms, and in this order of the rows each one's arm and what `among` lists for it."""
    columns = [_lists_in(each.table.frame.get_column("among", default=None)) for each in files]
    kinds = [None if each is None else each.dtype for each in columns]
    among = pl.Series(dtype=pl.List(pl.String))
    if is_listed := all(isinstance(kind, pl.List) and not kind.inner.is_nested() for kind in kinds):
        among = pl.concat([each.cast(among.dtype) for each in columns if each is not None])[order]
    elif any(kinds):
        notes.append("'among' is no list of arms in every row, and was left out.")
    listed = among.explode(empty_as_null=False, keep_nulls=False).fill_null("")
    spellings = listed.unique(maintain_order=True)
    names = unguarded(as_text(spellings)).to_list()
    arms, (*of_files, of_listed) = merged_arms(files, reading, notes, names)
    parts = [arm_of[each.grouped[0].codes] for each, arm_of in zip(files, of_files, strict=True)]
    chosen = end_to_end(parts)[order]
    if not is_listed:
        return arms, chosen, None
    codes = listed.replace_strict(spellings, of_listed).to_numpy()
    lengths = among.list.len().fill_null(0).to_numpy()
    rows = np.arange(len(chosen)).repeat(lengths)
    was_offered = np.bincount(rows[codes == chosen[rows]], minlength=len(chosen))
    if not was_offered.all():
        problem = "the arm is not in 'among', the arms on offer."
        row = int(np.arange(len(chosen))[order][was_offered.argmin()])
        raise fault_in([each.table for each in files], problem, row)
    return arms, chosen, Offers(codes, np.append(0, lengths.cumsum(dtype=np.int64)))


def _lists_in(cells: pl.Series | None) -> pl.Series | None:
    """The column or, if all its cells are lists written as JSON, those."""
    if cells is None or cells.dtype != pl.String:
        return cells
    distinct = cells.unique()
    if distinct.is_empty() or not distinct.fill_null("").str.starts_with("[").all():
        return cells
    try:
        lists = distinct.str.json_decode(pl.List(pl.String))
    except pl.exceptions.PolarsError:
        return cells
    return lists.gather(cells.replace_strict(distinct, range(len(distinct))))


def fractions_in(table: Table, name: str, decimal: str | None, least: float = 0.0) -> Floats:
    values = numbers(table, name, decimal)
    # A probability that was summed in floats may pass 1 by a rounding error.
    if not (values.min() >= least and values.max() <= 1 + 1e-6):
        row = int(np.argmin((values >= least) & (values <= 1 + 1e-6)))
        cell = as_text(table.frame[name][row : row + 1])[0]
        what = f"{cell!r:.60} is not a probability" if cell else "the probability is missing"
        span = "above 0, since the arm was chosen, and at most 1" if least else "from 0 to 1"
        raise table.fault(f"{what}. It must be {span}.", row, name)
    return values


def refuse_totals(records: Records, reading: Reading, features: Sequence[str] = ()) -> None:
    table, rewards = records.table, records.rewards
    for name in plainly_named(table, "count") if reading.count is None else ():
        counts = numbers(table, name, reading.decimal)
        may_total = plain(name) not in _OF_A_PERSON or (
            rewards.max() > 1 and all(rewards <= counts)
        )
        if may_total and (counts > 1).any() and name not in features:
            raise table.fault(
                f"does each row stand for {name!r} decisions? A log needs a row for each, and "
                "plain allocate takes totals. Say --count '' if each row is one decision."
            )


def rows_stand_for(tables: Sequence[Table], decimal: str | None) -> Floats | None:
    """How many decisions each row stands for, if `pdrop` says that some were dropped at random."""
    parts = []
    for table in tables:
        kept = np.ones(table.frame.height if len(tables) > 1 else 1)
        if "pdrop" in table.frame.columns:
            kept = 1 - fractions_in(table, "pdrop", decimal)
            if not kept.min() > 0:
                raise table.fault(
                    "a row cannot have been dropped for sure.", int(kept.argmin()), "pdrop"
                )
        parts.append(1 / kept)
    counts = end_to_end(parts)
    return counts / counts.mean() if counts.min() < counts.max() else None


def stated(tables: Sequence[Table], name: str) -> str | None:
    """What a column says of the whole log, if it holds one value throughout."""
    if not all(name in table.frame.columns for table in tables):
        return None
    values = {value for table in tables for value in as_text(table.frame[name].unique())}
    return values.pop() if len(values) == 1 else None


def goal_of(tables: Sequence[Table]) -> Literal["maximize", "minimize"]:
    """The goal where the user gives none."""
    return "minimize" if stated(tables, "goal") == "minimize" else "maximize"
