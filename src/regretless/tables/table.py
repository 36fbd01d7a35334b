"""A table as it was read, which knows how to name its rows in a message."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from regretless.errors import InputError
from regretless.numerics.arrays import Ints

PIECE = 1 << 16  # Rows to convert at a time. Fresh memory costs more than the conversion.
_MAY_BE_UNTIDY = r"[^ -~]|^ | $|  "


@dataclass(frozen=True)
class Table:
    """A frame, with the rows' numbers as the user sees them in a spreadsheet or an editor."""

    frame: pl.DataFrame
    name: str
    first_row: int = 1
    separator: str | None = None
    path: Path | None = None
    notes: list[str] = field(default_factory=list)
    positions: Ints | None = None  # in the source, once rows have been left out
    is_typed: bool = False  # whether text is there by choice, and not for want of other types
    arm_features: dict[str, Any] | None = None  # where a log of decisions describes its arms

    def row(self, position: int) -> int:
        return self.first_row + int(
            position if self.positions is None else self.positions[position]
        )

    def rows(self, positions: Sequence[int] | Ints) -> str:
        """Such as "row 4" or "12 rows (4, 7, 9, ...)"."""
        shown = ", ".join(str(self.row(position)) for position in positions[:3])
        more = ", ..." if len(positions) > 3 else ""
        return f"row {shown}" if len(positions) == 1 else f"{len(positions):,} rows ({shown}{more})"

    def only(self, keep: Any) -> Self:
        """The rows where `keep` is true."""
        positions = np.flatnonzero(keep)
        if self.positions is not None:
            positions = self.positions[positions]
        return replace(self, frame=self.frame.filter(pl.Series(keep)), positions=positions)

    def note(self, text: str) -> None:
        self.notes.append(f"{self.name}: {text}")

    def fault(
        self, problem: str, position: int | None = None, column: str | None = None
    ) -> InputError:
        place = self.name
        place += "" if position is None else f", row {self.row(position)}"
        place += "" if column is None else f", column {column!r}"
        return InputError(f"{place}: {problem}")


def as_text(column: pl.Series) -> pl.Series:
    """A column of any type as text without stray or invisible spaces, and "" where blank.

    Whole floats lose their ".0", as in a spreadsheet.
    """
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration, pl.Binary):
        texts = [None if value is None else str(value) for value in column.to_list()]
        column = pl.Series(column.name, texts, pl.String)
    elif column.dtype.is_float():
        column = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = column.cast(pl.String).fill_null("")
    if not text.str.contains(_MAY_BE_UNTIDY).any():
        return text
    visible = pl.first().str.normalize("NFC").str.replace_all(r"[\x00\x{200b}\x{feff}]", "")
    return (
        text.to_frame().select(visible.str.replace_all(r"\s+", " ").str.strip_chars()).to_series()
    )


def is_descriptive(text: pl.Series) -> bool:
    """Whether a column holds words that might name a segment, unlike numbers or a "winner" flag."""
    top = text.head(1000)
    return bool(
        top.str.contains(r"\p{L}").any() and not top.str.contains(r"(?i)^(true|false)$").all()
    )
