"""A log of decisions: each row's arm, reward, probability and context."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from regretless.errors import InputError, listing
from regretless.numerics.arrays import Floats, Ints
from regretless.tables.columns import column, find_columns, optional_column, plain, plainly_named
from regretless.tables.contexts import Contexts, stacked
from regretless.tables.decisions import (
    LEAST_PROBABILITY,
    Offers,
    arms_of,
    fractions_in,
    refuse_totals,
    rows_stand_for,
)
from regretless.tables.features import context_columns, is_index, table_contexts
from regretless.tables.files import check_successes, end_to_end, fault_in, with_rows
from regretless.tables.matching import selected
from regretless.tables.options import LogReading
from regretless.tables.outcomes import without_pending
from regretless.tables.records import read_records
from regretless.tables.sizes import check_json
from regretless.tables.sources import Source, each_source, read_table
from regretless.tables.table import Table
from regretless.tables.times import chronological

_NO_PROBABILITIES = (
    "which column holds the probability with which each arm was chosen? Without it, an arm's "
    "effect cannot be told from that of when and to whom it was shown. Name it with --probability "
    "COLUMN, or pass --estimate-probabilities if nothing but the context decided."
)


@dataclass(frozen=True)
class Log:
    name: str
    arms: list[Hashable]
    chosen: Ints
    rewards: Floats
    probabilities: Floats | None
    stands_for: Floats | None  # how many decisions, where the log dropped some at random
    offers: Offers | None
    contexts: Contexts
    arm_features: Any
    columns: dict[str, Any]
    notes: list[str]
    tables: Sequence[Table]
    _reading: LogReading
    _order: Ints | slice  # of the tables' rows

    def __len__(self) -> int:
        return len(self.rewards)

    def offered(self, rows: slice) -> Floats:
        """Whether each arm was on offer, in one row if that never changes."""
        if self.offers is None:
            return np.ones((1, len(self.arms)))
        return self.offers.mask(rows, len(self.arms)).astype(float)

    def fractions(self, name: str, flag: str) -> Floats:
        """Another column of probabilities, which may be 0."""
        decimal = self._reading.decimal
        parts = [fractions_in(each, column(each, name, flag), decimal) for each in self.tables]
        return end_to_end(parts)[self._order]

    def fault(self, problem: str, row: int) -> InputError:
        return fault_in(self.tables, problem, int(np.arange(len(self))[self._order][row]))

    def named_contexts(self, names: Sequence[str]) -> Contexts:
        """The features with these names, from columns named alike or `context.` and alike."""
        wanted = {prefix + plain(name): name for name in names for prefix in ("context", "")}

        def columns(table: Table) -> list[str]:
            kinds, sought = table.frame.schema.items(), {*wanted, "context"}
            return [name for name, kind in kinds if plain(name) in sought or kind == pl.Struct]

        found = _contexts(self.tables, columns, self._reading.decimal)
        own = [name if name in names else wanted.get(plain(name), name) for name in found.names]
        return Contexts(own, found.cells[self._order], found.words)


def read_log(sources: Source, reading: LogReading) -> Log:
    """Read one source, or several in the order of time."""
    tries = reading.model_copy(update={"count": "", "mean": ""})
    tables = [read_table(source, reading, dsjson=True) for source in each_source(sources)]
    known = (without_pending(selected(table, reading.where), reading) for table in tables)
    files = [read_records(table, find_columns(table, tries), tries) for table in known]
    files = with_rows(tables, files, reading)
    check_successes(tables, files, reading)
    kept, decimal = [each.table for each in files], reading.decimal
    logged = [_probability_column(table, reading) for table in kept]
    probabilities = [
        fractions_in(table, name, decimal, LEAST_PROBABILITY)
        for table, name in zip(kept, logged, strict=True)
        if name
    ]
    taken = {name for each in files for name in each.columns.names} | {*filter(None, logged)}
    contexts = _contexts(kept, lambda table: _context_columns(table, reading, taken), decimal)
    for each in files:
        refuse_totals(each, reading, contexts.names if reading.context else ())
    stands_for, in_time = rows_stand_for(kept, decimal), chronological(kept)
    order = slice(None) if in_time is None else in_time
    notes = [note for table in tables for note in table.notes]
    notes += ["The rows were put in the order of time."] * (in_time is not None)
    arms, chosen, offers = arms_of(files, notes, reading, order)
    features = {arm: row for table in kept for arm, row in (table.arm_features or {}).items()}
    return Log(
        name=", ".join(table.name for table in tables),
        arms=arms,
        chosen=chosen,
        rewards=end_to_end([each.rewards for each in files])[order],
        probabilities=end_to_end(probabilities)[order] if probabilities else None,
        stands_for=None if stands_for is None else stands_for[order],
        offers=offers,
        contexts=contexts[order],
        arm_features=features if any(features.values()) and features.keys() >= {*arms} else None,
        columns=files[0].columns.named() | {"probability": logged[0], "context": [*contexts.names]},
        notes=notes,
        tables=kept,
        _reading=reading,
        _order=order,
    )


def _probability_column(table: Table, reading: LogReading) -> str | None:
    if reading.estimate_probabilities:
        if reading.probability:
            raise table.fault("give --probability or --estimate-probabilities, not both.")
        return None
    usual = plainly_named(table, "probability")
    if not (name := optional_column(table, "probability", reading.probability or None, usual)):
        raise table.fault(
            f"{_NO_PROBABILITIES} The columns are {listing(table.frame.columns, 30)}."
        )
    return name


def _context_columns(table: Table, reading: LogReading, taken: set[str]) -> list[str]:
    """Other columns may hold what came after the decision, so they are taken only on request."""
    others = {*taken, "among", "pdrop", *plainly_named(table, "probability")}
    if reading.context:
        names = context_columns(table, reading.context, reading.ignore, taken)
        return [name for name in names if name not in others and not is_index(name)]
    names = context_columns(table, (), reading.ignore, others)
    plainly = [name for name in names if plain(name).startswith("context")]
    return plainly or [name for name in names if reading.ignore and not is_index(name)]


def _contexts(
    tables: Sequence[Table], columns: Callable[[Table], list[str]], decimal: str | None
) -> Contexts:
    parts = []
    for table in tables:
        names = columns(table)
        frame = table.frame.with_columns(_unpacked(table, name) for name in names)
        parts.append(table_contexts(replace(table, frame=frame), names, decimal))
    return reduce(stacked, parts)


def _unpacked(table: Table, name: str) -> pl.Series:
    """The column or, if its cells are JSON objects, as a database keeps contexts, those."""
    cells = table.frame[name]
    is_a_feature = name.startswith("context.")  # whose text may be anything
    if is_a_feature or cells.dtype != pl.String or not cells.str.contains(r'^\{\s*"').any():
        return cells
    objects = cells.replace("", None)
    check_json(f"{table.name}, column {name!r},", objects.str.join("\n").item().encode())
    try:
        return objects.str.json_decode(infer_schema_length=None)
    except pl.exceptions.PolarsError:
        is_object = objects.str.starts_with("{") & objects.str.json_path_match("$").is_not_null()
        rows = (objects.is_not_null() & ~is_object).arg_true()
        problem = "every cell must be one JSON object, and a key must keep its kind of value."
        raise table.fault(problem, rows[0] if len(rows) else None, name) from None
