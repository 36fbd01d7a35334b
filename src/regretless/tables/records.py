"""One table as checked records: every row is read, left out with a note, or refused by name."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from regretless.limits import MOST_TRIES
from regretless.numerics.arrays import Floats, Ints
from regretless.numerics.grouping import Moments, Numbering, moments_of
from regretless.tables import totals
from regretless.tables.cells import GAPS
from regretless.tables.columns import Columns
from regretless.tables.labels import group_rows
from regretless.tables.matching import Mask, holds, values_in
from regretless.tables.numbers import numbers
from regretless.tables.options import Reading
from regretless.tables.table import Table, as_text


@dataclass(frozen=True)
class Records:
    """Tries with their `rewards` or, given `counts`, rows of totals."""

    table: Table
    columns: Columns
    rewards: Floats
    counts: Floats | None
    sds: Floats | None
    stands_for: Moments | None = None  # in a condensed log, all the tries behind each row

    @cached_property
    def grouped(self) -> tuple[Numbering, pl.Series]:
        return group_rows(self.table, self.columns.arm)

    @cached_property
    def moments(self) -> Moments:
        """Of each group's rewards or, in a table of totals, of its counts."""
        groups = self.grouped[0]
        if self.stands_for is not None:
            return self.stands_for.merged(groups.codes, len(groups.first))
        values = self.rewards if self.counts is None else self.counts
        return moments_of(values, groups.codes, values[groups.first])

    @property
    def arm_type(self) -> pl.DataType:
        first, *others = self.columns.arm
        return pl.String() if others else self.table.frame[first].dtype

    @property
    def suspects(self) -> totals.Suspects:
        numeric = (self.columns.value, self.columns.count, self.columns.sd)
        schema = self.table.frame.schema
        text = [
            name
            for name, kind in schema.items()
            if name not in numeric
            and not (kind.is_nested() or kind.is_numeric() or kind.is_temporal())
        ]
        # Rounded means, multiplied out, add up only roughly.
        slack = 0.02 if self.columns.is_mean else 0.0
        return totals.Suspects(self.table, *self.grouped, text, self.rewards, self.counts, slack)

    def without(self, rows: Ints, reason: str | None) -> Self:
        if not rows.size:
            return self
        if reason:
            self.table.note(f"left out {self.table.rows(rows)}: {reason}.")
        keep = np.ones(len(self.rewards), dtype=bool)
        keep[rows] = False
        rest: dict[str, Any] = {
            name: values[keep]
            for name in ("rewards", "counts", "sds")
            if (values := getattr(self, name)) is not None
        }
        return replace(self, table=self.table.only(keep), **rest)


def read_records(
    table: Table, columns: Columns, reading: Reading, unknown: Mask | None = None
) -> Records:
    """The rows whose reward is `unknown` are kept with 0, whatever their cells hold."""
    records = _parsed(table, columns, reading)
    if unknown is not None and unknown.any():
        records = replace(records, rewards=np.where(unknown, 0.0, records.rewards))
    records = records.without(_blank_rows(records), None)
    records = records.without(_repeated_headers(records), "the header again")
    if reading.missing:
        missing = holds(records.table.frame[columns.value], reading.missing)
        records = records.without(np.flatnonzero(missing), "the reward is --missing")
    if reading.totals != "keep":
        found = totals.labeled_totals(records.suspects, reading.totals)
        records = records.without(found, "totals of other rows")
    _check_cells(records, reading)
    if reading.totals != "keep":
        sums, nonzero = records.moments.total, records.moments.nonzero
        found = totals.unlabeled_totals(records.suspects, sums, nonzero, reading)
        records = records.without(found, "totals of other rows")
    if records.counts is not None:
        _check_totals(records, records.counts)
    if reading.success and len(records.rewards):
        outcomes = records.table.frame[columns.value]
        failures = outcomes.filter(~holds(outcomes, reading.success))
        table.note(f"counted as failures: {values_in(failures) or 'nothing'}.")
    return _one_arm_per_row(records) if reading.row_per_arm else records


def _parsed(table: Table, columns: Columns, reading: Reading) -> Records:
    cells = table.frame[columns.value]
    counts = sds = None
    if columns.count:
        counts = numbers(table, columns.count, reading.decimal, whole=True)
    if columns.sd:
        sds = numbers(table, columns.sd, reading.decimal)
    if reading.success:
        rewards = np.where(holds(cells, GAPS), np.nan, 0.0)
        rewards[holds(cells, reading.success)] = 1
    else:
        whole = counts is not None and sds is None and not columns.is_mean
        rewards = numbers(table, columns.value, reading.decimal, whole=whole)
        if columns.is_mean and "%" in columns.value:
            rewards = _from_percent(table, columns.value, rewards)
    if reading.blank_is_zero:
        rewards = np.where(holds(cells, [""]), 0.0, rewards)
    if counts is not None and columns.is_mean:
        rewards = np.where(counts == 0, 0.0, rewards * counts)
    if counts is not None and sds is not None:
        sds = np.where(counts <= 1, 0.0, sds)
    return Records(table, columns, rewards, counts, sds)


def _from_percent(table: Table, name: str, means: Floats) -> Floats:
    """Means under a header with a percent sign, as fractions."""
    if as_text(table.frame[name]).str.contains("%").any() or not (means > 0).any():
        return means
    if not (means > 1).any():
        raise table.fault(
            f"is {np.nanmax(means):g} in {name!r} a percentage or a fraction? Put a % after each "
            "percentage, or take it out of the header."
        )
    return means / 100


def _one_arm_per_row(records: Records) -> Records:
    table, (groups, labels) = records.table, records.grouped
    shared = records.moments.size > 1
    names = [
        f"{labels[code]} (row {table.row(at)})" if shared[code] else labels[code]
        for at, code in enumerate(groups.codes.tolist())
    ]
    frame = table.frame.with_columns(pl.Series(records.columns.arm[0], names, pl.String))
    columns = replace(records.columns, arm=records.columns.arm[:1])
    return replace(records, table=replace(table, frame=frame), columns=columns)


def _repeated_headers(records: Records) -> Ints:
    groups, labels = records.grouped
    header = (labels == " / ".join(records.columns.arm)).to_numpy()
    rows = np.flatnonzero(header[groups.codes]) if header.any() else groups.first[:0]
    cells = as_text(records.table.frame[records.columns.value].gather(rows))
    return np.extract((cells == records.columns.value).to_numpy(), rows)


def _blank_rows(records: Records) -> Ints:
    groups, labels = records.grouped
    nameless = (labels == "").to_numpy()
    rows = np.flatnonzero(nameless[groups.codes]) if nameless.any() else groups.first[:0]
    for cells in records.table.frame if rows.size else ():
        rows = rows[(as_text(cells.gather(rows)) == "").to_numpy()]
    return rows


def _check_cells(records: Records, reading: Reading) -> None:
    table, columns = records.table, records.columns
    groups, labels = records.grouped
    if nameless := (labels == "").arg_true().to_list():
        row = int(groups.first[nameless[0]])
        blank = next(
            name for name in columns.arm if not as_text(table.frame[name][row : row + 1])[0]
        )
        raise table.fault("the arm is blank. Fill it in, or delete the row.", row, blank)
    checked = {
        columns.count: records.counts,
        columns.value: records.rewards,
        columns.sd: records.sds,
    }
    for name, values in checked.items():
        if name is None or values is None or not (unread := np.isnan(values)).any():
            continue
        row = int(unread.argmax())
        cell = as_text(table.frame[name][row : row + 1])[0]
        if name != columns.value:
            fix = "Correct it, or delete the row."
        elif not cell:
            fix = "Say what that means: --blank-is-zero, or --missing '' to leave such rows out."
        elif reading.success or records.counts is not None or cell.lower() in GAPS:
            fix = f"Correct it, or leave such rows out with --missing {cell!r:.40}."
        else:
            fix = (
                "If outcomes are coded, list the successes with --success VALUE,... and unknown "
                f"ones with --missing. The column holds {values_in(table.frame[name])}."
            )
        what = f"{cell!r:.60} is not a finite number" if cell else "the cell is blank"
        raise table.fault(f"{what}. {fix}", row, name)


def _check_totals(records: Records, counts: Floats) -> None:
    table, columns, rewards = records.table, records.columns, records.rewards
    amounts = "If these are amounts, give their standard deviation per try with --sd COLUMN."

    def refuse(bad: Any, column: str | None, problem: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            cell = as_text(table.frame[str(column)][row : row + 1])[0]
            raise table.fault(problem.format(cell=cell, count=f"{counts[row]:,.0f}"), row, column)

    refuse((counts < 0) | (counts % 1 != 0), columns.count, "{cell} is not a count of tries.")
    refuse(counts > MOST_TRIES, columns.count, "{cell} tries is beyond the limit of 1e12.")
    if records.sds is not None:
        refuse(records.sds < 0, columns.sd, "a standard deviation cannot be {cell}.")
        refuse((counts == 0) & (rewards != 0), columns.value, "there is {cell} from no tries.")
    elif columns.is_mean:
        problem = f"{{cell}} is not a rate. Write 4.5% or 0.045. {amounts}"
        refuse((rewards < 0) | (rewards > counts), columns.value, problem)
    else:
        problem = f"{{cell}} successes are more than the {{count}} tries. {amounts}"
        refuse(rewards > counts, columns.value, problem)
        problem = f"{{cell}} is not a count of successes. {amounts} If they are rates, use --mean."
        refuse((rewards < 0) | (rewards % 1 != 0), columns.value, problem)
