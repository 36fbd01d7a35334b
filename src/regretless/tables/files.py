"""Several tables that are read as one."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.errors import InputError, listing
from regretless.limits import MOST_ARMS
from regretless.numerics.arrays import Ints
from regretless.tables.columns import column
from regretless.tables.labels import labels_as_given, merge_labels
from regretless.tables.matching import values_in
from regretless.tables.options import Reading
from regretless.tables.records import Records
from regretless.tables.table import Table


def with_rows(tables: list[Table], files: list[Records], reading: Reading) -> list[Records]:
    """The files that hold any rows. There must be one, and none may be given twice."""
    if not tables:
        raise InputError("There is no table to read.")
    paths = [table.path for table in tables if table.path]
    if twice := {path.name for path in paths if paths.count(path) > 1}:
        raise InputError(f"{listing(twice)} is given twice, which would count its rows twice.")
    if not any(len(each.rewards) for each in files):
        frame = tables[0].frame
        held = [
            f" {name!r} holds {values_in(frame[column(tables[0], name, '--where')])}."
            for name in reading.where
        ]
        reason = "no row matches --where." if held and frame.height else "there are no results."
        raise tables[0].fault(reason + "".join(held))
    return [each for each in files if len(each.rewards)]


def check_successes(
    tables: Sequence[Table], files: Sequence[Records], reading: Reading, *, may_come: bool = False
) -> None:
    """A `--success` that no row holds is mistyped, unless a trial's first event `may_come` yet."""
    if not reading.success or any(each.rewards.any() for each in files):
        return
    table, name = next(each for each in tables if each.frame.height), files[0].columns.value
    held = values_in(table.frame[column(table, name, "--reward")])
    row = "row that --where keeps" if reading.where else "row"
    problem = f"no {row} holds --success {listing(reading.success)}. {name!r} holds {held}."
    if not may_come:
        raise table.fault(problem)
    table.note(f"so far {problem}")


def merged_arms(
    files: Sequence[Records], reading: Reading, notes: list[str], untried: Sequence[str] = ()
) -> tuple[list[Hashable], list[Ints]]:
    """All arms, and the arm of each group in each file, followed by that of each `untried` name."""
    labels = [each.grouped[1].to_list() for each in files]
    rows = np.concatenate([*(each.moments.size for each in files), np.zeros(len(untried))])
    every = [label for each in [*labels, untried] for label in each]
    arms, arm_of = merge_labels(every, rows.astype(np.int64), notes, match_case=reading.match_case)
    if len(arms) > MOST_ARMS:
        raise files[0].table.fault(f"there are {len(arms):,} arms; the limit is {MOST_ARMS:,}.")
    if not reading.row_per_arm:
        arms = labels_as_given(arms, [each.arm_type for each in files])
    return arms, np.split(arm_of, np.cumsum([*map(len, labels)]))


def fault_in(tables: Sequence[Table], problem: str, row: int) -> InputError:
    """A fault in a row that is counted through all the tables."""
    for table in tables[:-1]:
        if row < table.frame.height:
            return table.fault(problem, row)
        row -= table.frame.height
    return tables[-1].fault(problem, row)


def end_to_end(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
