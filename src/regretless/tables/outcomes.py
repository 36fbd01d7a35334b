"""Rewards of which some are not known: pending for now, or lost for good."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from regretless.tables.cells import GAPS
from regretless.tables.columns import find_columns, plain
from regretless.tables.matching import Mask, holds
from regretless.tables.numbers import numbers
from regretless.tables.options import AssignmentReading, Reading
from regretless.tables.records import Records, read_records
from regretless.tables.table import Table, as_text

_NO_OUTCOME = ("unknown", "missing", "lost", "lost to follow-up", "ltfu", "withdrew", "withdrawn")


def read_outcomes(table: Table, reading: AssignmentReading, of_trial: bool) -> tuple[Records, Mask]:
    """The records with 0 for unknown rewards, and which rows are pending and which are lost."""
    columns = find_columns(table, reading)
    cells = table.frame[columns.value]
    others = [name for name in table.frame.columns if name not in columns.names]
    pending, lost = (_marked(table, others, word, reading.decimal) for word in ("pending", "lost"))
    if reading.missing:
        lost |= holds(cells, reading.missing)
    if of_trial:
        pending |= holds(cells, [*GAPS[reading.blank_is_zero :], "pending"]) & ~lost
        _refuse_unknown_outcomes(table, cells, reading, pending | lost)
    unknown = np.array([pending, lost & ~pending])
    if reading.success and unknown.any():
        # A stand-in is not listed as a failure. Rows with no arm stay blank, and so are skipped.
        filling = pl.Series((pending | lost) & ~holds(table.frame[columns.arm[0]], [""]))
        filled = pl.when(filling).then(pl.lit(reading.success[0])).otherwise(as_text(cells))
        table = replace(table, frame=table.frame.with_columns(filled.alias(columns.value)))
    every_row = reading.model_copy(update={"missing": ()})
    records = read_records(table, columns, every_row, pending | lost)
    if (kept := records.table.positions) is not None:
        unknown = unknown[
            :, kept if table.positions is None else table.positions.searchsorted(kept)
        ]
    return records, unknown


def without_pending(table: Table, reading: Reading) -> Table:
    """The rows that a column `pending` does not mark, as a live experiment's log does."""
    named = {*map(plain, filter(None, reading.column_names()))}
    others = [name for name in table.frame.columns if plain(name) not in named]
    if not (pending := _marked(table, others, "pending", reading.decimal)).any():
        return table
    if pending.all():
        raise table.fault("every row is marked as pending, so there is no reward to go by yet.")
    table.note(f"left out {np.count_nonzero(pending):,} of {len(pending):,} rows as pending.")
    return table.only(~pending)


def _refuse_unknown_outcomes(
    table: Table, cells: pl.Series, reading: AssignmentReading, marked: Mask
) -> None:
    """Under --success every other value is a 0, which would have a lost patient survive."""
    if not reading.success:
        return
    if (odd := holds(cells, _NO_OUTCOME) & ~holds(cells, reading.success) & ~marked).any():
        row = int(odd.argmax())
        raise table.fault(
            f"{cells[row]!r} is no outcome. If the patient is lost, say --missing {cells[row]!r}; "
            "otherwise write the outcome that it counts as.",
            row,
            cells.name,
        )


def _marked(table: Table, names: Sequence[str], word: str, decimal: str | None) -> Mask:
    """Where a column of this name is true. One of amounts, such as weight lost, marks nothing."""
    marks = np.zeros(table.frame.height, dtype=bool)
    for name in names if len(marks) else ():
        if plain(name) == word:
            values = np.nan_to_num(numbers(table, name, decimal))
            if np.isin(values, (0, 1)).all():
                marks |= values == 1
            else:
                table.note(f"{name!r} holds other numbers than 0 and 1, so it marks no row.")
    return marks
