"""CSV and its kin."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any, Self

import polars as pl

from regretless.errors import InputError
from regretless.tables.columns import distinct_names
from regretless.tables.header import SEARCHED_ROWS, find_header
from regretless.tables.packing import opened
from regretless.tables.sizes import check_size
from regretless.tables.table import Table

_SEPARATORS = ",;\t|"
_HEAD = 1 << 20


@dataclass(frozen=True)
class Delimited:
    """UTF-8 text whose separator and header have been found."""

    data: Path | bytes
    empty: Table
    lines_above: int
    is_well_formed: bool  # as far as its head shows

    @classmethod
    def sniff(cls, data: Path | bytes, name: str, expected: frozenset[str]) -> Self:
        """The separator is the one that gives the most plausible header."""
        with _text(data) as file:
            head = file.read(_HEAD)
        headers = {each: find_header(_first_rows(head, each), expected) for each in _SEPARATORS}
        separator = max(headers, key=headers.__getitem__)
        header = headers[separator]
        if not header.width:
            raise InputError(f"{name} is empty.")
        check_size(name, 0, len(header.cells))
        rows = _rows(io.StringIO(head, newline=""), separator)
        for _ in range(header.position + 1):
            next(rows)
        frame = pl.DataFrame(schema=dict.fromkeys(distinct_names(list(header.cells)), pl.String))
        # Polars misreads old Mac line ends, and a space before a quote, without a word.
        odd = re.search(rf'\r[^\n]|[{separator}] +"(?!")[^"\n]*"(?!")', head)
        return cls(data, Table(frame, name, header.position + 2, separator), rows.line_num, not odd)

    def scan(self, types: Mapping[str, pl.DataType]) -> pl.LazyFrame:
        """The rows, with every cell as text but in the columns that have `types`."""
        return pl.scan_csv(
            self.data,
            has_header=False,
            separator=str(self.empty.separator),
            skip_lines=self.lines_above,
            schema={**self.empty.frame.schema, **types},
            glob=False,
        )

    def read(self) -> Table:
        if self.is_well_formed:
            with suppress(pl.exceptions.PolarsError):
                return replace(self.empty, frame=self.scan({}).collect())
        return replace(self.empty, frame=_read_loosely(self.data, self.empty))


def _read_loosely(data: Path | bytes, empty: Table) -> pl.DataFrame:
    """Accept stray quotes, spaces and separators, and name the row that cannot be read."""
    name, separator, skipped = empty.name, str(empty.separator), empty.first_row - 1
    width, cells = empty.frame.width, []
    with _text(data) as file:
        for number, row in enumerate(islice(_rows(file, separator), skipped, None), skipped + 1):
            # Google Analytics puts the words "Grand total" in a cell beyond the header.
            if any(cell.strip().lower() not in ("", "grand total") for cell in row[width:]):
                raise InputError(
                    f"{name}, row {number}: there are {len(row)} cells but {width} columns. "
                    f"Put quotes around any cell that holds a {separator!r}."
                )
            if any(
                "\n" in cell and cell.partition("\n")[0].count(separator) >= width - 1 - at
                for at, cell in enumerate(row[:-1] or row)
            ):
                raise InputError(f"{name}, row {number}: a quote is opened and never closed.")
            cells.append((*row, *[""] * width)[:width])
    return pl.DataFrame(cells, empty.frame.schema, orient="row")


def _text(data: Path | bytes) -> IO[str]:
    return io.TextIOWrapper(opened(data), encoding="utf-8-sig", newline="")


def _rows(file: IO[str], separator: str) -> Any:
    return csv.reader(file, delimiter=separator, skipinitialspace=True)


def _first_rows(head: str, separator: str) -> Iterator[list[str]]:
    try:
        yield from islice(_rows(io.StringIO(head, newline=""), separator), SEARCHED_ROWS)
    except csv.Error:  # Under the wrong separator, a quote may seem to open an endless cell.
        return
