"""Arms' names: tidying them, and deciding which rows name the same arm."""

import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regretless.errors import listing
from regretless.limits import MOST_ARMS
from regretless.numerics.arrays import Ints
from regretless.numerics.grouping import Numbering, number_keys
from regretless.tables.export import unguarded
from regretless.tables.table import PIECE, Table, as_text


def row_hashes(cells: pl.DataFrame) -> NDArray[np.uint64]:
    return (cells.to_series() if cells.width == 1 else cells.to_struct()).hash().to_numpy()


def group_rows(table: Table, columns: Sequence[str]) -> tuple[Numbering, pl.Series]:
    """The rows grouped by how they spell the arm, and each group's tidy name ("" if blank)."""
    keys = [table.frame[name] for name in columns]
    cells = pl.DataFrame([as_text(key) if key.dtype == pl.Object else key for key in keys])
    groups = number_keys(map(row_hashes, cells.iter_slices(PIECE)), cells.height, MOST_ARMS)
    if groups is None:
        raise table.fault(
            f"{listing(columns)} has more than {MOST_ARMS:,} different values, which is the limit "
            "for arms. Is it the right column? Name another with --arm."
        )
    parts = pl.DataFrame([unguarded(as_text(part)) for part in cells[groups.first]])
    # A total's word may stand in any one of several columns, with the others left blank.
    name = pl.when(pl.all_horizontal(pl.all() != "")).then(pl.concat_str(pl.all(), separator=" / "))
    return groups, parts.select(name.otherwise(pl.lit(""))).to_series()


def merge_labels(
    labels: Sequence[str], rows: Ints, notes: list[str], *, match_case: bool
) -> tuple[list[Hashable], Ints]:
    """The arms in order of appearance, and the arm of each label, which is on so many `rows`.

    Labels that differ only in letter case are one arm, under its commonest spelling, unless the
    case seems to be what is being tested: each spelling has one row, or no other arm would be left.
    """
    uses: dict[str, int] = {}
    for label, count in zip(labels, rows.tolist(), strict=True):
        uses[label] = uses.get(label, 0) + count
    spellings: dict[str, list[str]] = {}
    for label in uses:
        spellings.setdefault(label.casefold(), []).append(label)
    alike = [each for each in spellings.values() if len(each) > 1]
    name = {label: label for label in uses}
    if alike and not match_case:
        more = f", and {len(alike) - 1:,} more like them," if len(alike) > 1 else ""
        if max(uses.values()) == 1 or len(spellings) == 1:
            notes.append(f"{listing(alike[0])}{more} differ only in case, and were kept apart.")
        else:
            name |= {label: max(each, key=uses.__getitem__) for each in alike for label in each}
            notes.append(
                f"{listing(alike[0])}{more} differ only in case, and were merged into one arm; "
                "--match-case keeps them apart."
            )
    notes += _look_alikes(name.values(), uses)
    arms: dict[Hashable, int] = {arm: at for at, arm in enumerate(dict.fromkeys(name.values()))}
    return list(arms), np.array([arms[name[label]] for label in labels], dtype=np.int64)


def _look_alikes(arms: Iterable[str], uses: Mapping[str, int]) -> list[str]:
    """A word on the first rare arm that, but for punctuation or wide letters, is a common one."""
    commonest: dict[str, str] = {}
    for arm in sorted(dict.fromkeys(arms), key=uses.__getitem__, reverse=True):
        bare = unicodedata.normalize("NFKC", arm).casefold().strip(".,;:!?'\" ")
        twin = commonest.setdefault(bare, arm)
        if twin.casefold() != arm.casefold() and 0 < 10 * uses[arm] <= uses[twin]:
            return [f"{arm!r} was taken for an arm of its own. If it is {twin!r}, correct it."]
    return []


def labels_as_given(arms: list[Hashable], kinds: Sequence[pl.DataType]) -> list[Hashable]:
    """Labels that came from columns of integers go back as integers."""
    return [int(str(arm)) for arm in arms] if all(kind.is_integer() for kind in kinds) else arms
