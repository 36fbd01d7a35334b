"""Excel workbooks."""

import logging
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import fastexcel
import polars as pl

from regretless.errors import InputError, listing
from regretless.tables.columns import distinct_names
from regretless.tables.header import SEARCHED_ROWS, Header, find_header
from regretless.tables.sizes import check_workbook
from regretless.tables.table import Table

# It warns of every empty column.
logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)


def read_workbook(
    data: Path | bytes, name: str, expected: frozenset[str], sheet: str | None
) -> Table:
    """Read the given sheet, or the only one that looks like a table of results."""
    try:
        check_workbook(name, data)
        book = fastexcel.read_excel(data)
        sheets = [each for each in book.sheet_names if not sheet or each.lower() == sheet.lower()]
        if not sheets:
            raise InputError(f"{name} has no sheet {sheet!r}, only {listing(book.sheet_names)}.")
        headers = {each: _header(book, each, expected) for each in sheets}
        likely = [each for each in sheets if headers[each].known_names]
        likely = likely or [each for each in sheets if headers[each].width]
        if len(likely) > 1:
            raise InputError(f"{name} has tables in {listing(likely)}. Choose with --sheet NAME.")
        if not likely:
            raise InputError(f"{name} is empty.")
        header = headers[likely[0]]
        frame = _cells(book, likely[0], header.position + 1)
    except (fastexcel.FastExcelError, BadZipFile, RuntimeError) as error:
        raise InputError(f"{name} cannot be read as a workbook: {error}") from error
    frame.columns = distinct_names(list(header.cells))
    table = Table(frame, name, header.position + 2)
    if len(book.sheet_names) > 1:
        table.note(f"read the sheet {likely[0]!r}.")
    return table


def _cells(book: fastexcel.ExcelReader, sheet: str, skipped: int) -> pl.DataFrame:
    """Numbers keep all their digits only in a numeric column, which turns a "NA" into a blank."""
    load = partial(book.load_sheet, sheet, header_row=None, skip_rows=skipped)
    frame: pl.DataFrame = load(schema_sample_rows=None).to_polars()
    if gappy := [cells for cells in frame if cells.dtype != pl.String and cells.has_nulls()]:
        texts = load(dtypes="string").to_polars()
        frame = frame.with_columns(
            cells.cast(pl.String).fill_null(texts[cells.name])
            for cells in gappy
            if texts[cells.name].null_count() < cells.null_count()
        )
    return frame


def _header(book: fastexcel.ExcelReader, sheet: str, expected: frozenset[str]) -> Header:
    top: pl.DataFrame = book.load_sheet(
        sheet, header_row=None, skip_rows=0, n_rows=SEARCHED_ROWS, dtypes="string"
    ).to_polars()
    return find_header(top.fill_null("").rows(), expected)
