"""A table whose rows each have a context and the one arm that is right for it."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from regretless.numerics.arrays import Ints
from regretless.tables.columns import column, in_words
from regretless.tables.contexts import Contexts
from regretless.tables.features import context_columns, is_index, table_contexts
from regretless.tables.labels import group_rows, labels_as_given, merge_labels
from regretless.tables.matching import holds, selected
from regretless.tables.options import LabelReading
from regretless.tables.sources import Source, read_table
from regretless.tables.table import Table, as_text

_MOST_LABELS = 1_000


class Examples(NamedTuple):
    name: str
    arms: list[Hashable]
    labels: Ints  # each row's arm
    contexts: Contexts
    notes: list[str]


def read_examples(source: Source, reading: LabelReading) -> Examples:
    table = read_table(source, reading)
    label = column(table, reading.label, "--label")
    table = _labeled_rows(selected(table, reading.where), label, reading)
    groups, names = group_rows(table, [label])
    if len(names) > _MOST_LABELS or 2 * len(names) > table.frame.height > 20:
        raise table.fault(
            f"{label!r} has {len(names):,} different values in {table.frame.height:,} rows. A "
            f"label is one of at most {_MOST_LABELS:,} classes that repeat. Is it the right column?"
        )
    sizes = np.bincount(groups.codes)
    arms, arm_of = merge_labels(names.to_list(), sizes, table.notes, match_case=reading.match_case)
    columns = context_columns(table, reading.context, reading.ignore, [label])
    columns = [name for name in columns if reading.context or not is_index(name)]
    if not columns:
        raise table.fault(f"no column is left beside {label!r} to be the context.")
    return Examples(
        table.name,
        labels_as_given(arms, [table.frame[label].dtype]),
        arm_of[groups.codes],
        table_contexts(table, columns, reading.decimal),
        [in_words({"label": label, "context": columns}), *table.notes],
    )


def _labeled_rows(table: Table, label: str, reading: LabelReading) -> Table:
    """Without empty rows, repeated headers, and rows whose label is blank or `missing`."""
    frame = table.frame
    unlabeled = np.flatnonzero(holds(frame[label], ["", *reading.missing]))
    headers = np.flatnonzero(holds(frame[label], [label]))
    empty = unlabeled
    for cells in frame:
        empty = empty[(as_text(cells.gather(empty)) == "").to_numpy()]
        if not is_index(cells.name):
            headers = headers[(as_text(cells.gather(headers)) == cells.name).to_numpy()]
    if (partial := np.setdiff1d(unlabeled, empty)).size:
        table.note(f"left out {table.rows(partial)}: there is no label.")
    keep = np.ones(frame.height, dtype=bool)
    keep[unlabeled] = keep[headers] = False
    if not keep.any():
        raise table.fault("there are no labeled rows.")
    return table if keep.all() else table.only(keep)
