"""Finding the cells that hold values which the user typed."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regretless.errors import listing
from regretless.tables.columns import column
from regretless.tables.export import unguarded
from regretless.tables.table import Table, as_text

Mask = NDArray[np.bool_]


def cells_where(cells: pl.Series, test: Callable[[pl.Series], pl.Series]) -> Mask:
    """Where the cell's tidy text passes the test, which sees each distinct value once."""
    if cells.dtype != pl.String:
        cells = as_text(cells) if cells.dtype.is_float() or cells.dtype.is_nested() else cells
    distinct = cells.unique()
    passing = distinct.filter(test(as_text(distinct)))
    return cells.is_in(passing.implode(), nulls_equal=True).to_numpy()


def holds(cells: pl.Series, values: Sequence[str]) -> Mask:
    """Where the cell is one of the values, apart from case, spaces, a guard and a last ".0"."""
    wanted = _comparable(as_text(pl.Series(values, dtype=pl.String))).implode()
    if cells.dtype == pl.Boolean:
        return cells_where(
            cells,
            lambda text: (
                text.is_in(wanted) | text.replace(["false", "true"], ["0", "1"]).is_in(wanted)
            ),
        )
    return cells_where(cells, lambda text: _comparable(text).is_in(wanted))


def values_in(cells: pl.Series) -> str:
    return listing(as_text(cells.unique(maintain_order=True).head(100)).unique(maintain_order=True))


def selected(table: Table, where: dict[str, tuple[str, ...]]) -> Table:
    """The rows that hold, in every named column, one of its values."""
    keep: Any = True
    for name, values in where.items():
        cells = table.frame[column(table, name, "--where")]
        masks = [_spelled_so(cells, value) for value in values]
        if absent := [value for value, mask in zip(values, masks, strict=True) if not mask.any()]:
            table.note(f"no row has {listing(absent)} in {cells.name!r}.")
        keep = keep & np.any(masks or [np.zeros(len(cells), dtype=bool)], axis=0)
    if not where:
        return table
    table.note(f"--where kept {np.count_nonzero(keep):,} of {table.frame.height:,} rows.")
    return table.only(keep)


def _spelled_so(cells: pl.Series, value: str) -> Mask:
    """Like `holds`. Ids may differ only in case, so for one with digits an exact match wins."""
    exact = cells_where(cells, lambda text: text == value.strip())
    return exact if exact.any() and any(map(str.isdigit, value)) else holds(cells, [value])


def _comparable(text: pl.Series) -> pl.Series:
    lower = unguarded(text).str.to_lowercase()
    return lower.str.replace(r"^(-?\d+)[.,]0{1,2}$|^(\d{4}-\d\d-\d\d) 00:00:00(?:\.0+)?$", "$1$2")
