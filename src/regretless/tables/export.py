"""Frames out as CSV in which users' text stays text."""

import polars as pl

from regretless.storage.atomic import PathLike, replacing

_FORMULA = r"(\s*[=+\-@]|[\t\r])"


def unguarded(texts: pl.Series) -> pl.Series:
    """The texts as they were before `write_csv`."""
    return texts.str.replace(f"^'{_FORMULA}", "$1")


def write_csv(frame: pl.DataFrame | pl.LazyFrame, path: PathLike) -> None:
    """Write atomically. Text that a spreadsheet would run as a formula gets a leading quote."""
    guard = pl.col(pl.String).str.replace(f"^{_FORMULA}", "'$1")
    with replacing(path) as file:
        frame.lazy().with_columns(guard).sink_csv(file, include_bom=True, quote_style="non_numeric")
