"""The one reader: a path, standard input or a frame in, a `Table` out."""

import csv
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import polars as pl
from polars.exceptions import PanicException, PolarsError

from regretless.errors import InputError
from regretless.tables.columns import distinct_names, expected_names
from regretless.tables.delimited import Delimited
from regretless.tables.dsjson import MARKS, read_dsjson
from regretless.tables.options import Reading
from regretless.tables.packing import ZIP, opened
from regretless.tables.sizes import check_gzip, check_json, check_size
from regretless.tables.table import Table

#: A path, "-" for standard input, an open file, a frame (Polars, pandas or Arrow), a dict of
#: columns or a list of dicts.
Source = Any
Scan = Callable[[Mapping[str, pl.DataType]], pl.LazyFrame]
_FAULTS = (OSError, EOFError, zlib.error, csv.Error, PolarsError, PanicException)
_LONG = 1 << 20  # bytes
_WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")


def each_source(sources: Source) -> Sequence[Source]:
    """The sources in a list, unless it holds one dict per row and so is a table itself."""
    if not isinstance(sources, list | tuple):
        return [sources]
    first = next(iter(sources), None)
    is_row = isinstance(first, Mapping) and not all(map(_is_column, first.values()))
    return [sources] if is_row else sources


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def read_table(source: Source, reading: Reading, *, dsjson: bool = False) -> Table:
    """Read any source. A file's first bytes tell its format, so its name need not.

    With `dsjson`, a log in that format is read as decisions, and not as any other JSON.
    """
    if not (isinstance(source, str | os.PathLike) or hasattr(source, "read")):
        return _from_frame(source)
    name = "standard input" if source == "-" else str(getattr(source, "name", "the file"))
    if isinstance(source, str | os.PathLike) and source != "-":
        name = os.fspath(source)
    try:
        data = _contents(source)
        check_gzip(name, data)
        table = (dsjson and _from_dsjson(data, name)) or _from_file(data, name, reading)
        return replace(table, path=data if isinstance(data, Path) else None)
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {reading.encoding} text. Save it as CSV UTF-8, or name its encoding: "
            "--encoding cp1252 for Excel's plain CSV, --encoding utf-16 for its Unicode text."
        ) from error
    except _FAULTS as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"Cannot read {name}: {reason}.") from error


def _contents(source: Source) -> Path | bytes:
    """A path where Polars can map the file, and otherwise the bytes, since a pipe is read once."""
    source = sys.stdin.buffer if source == "-" else source
    if hasattr(source, "read"):
        data: str | bytes = source.read()
        return data.encode() if isinstance(data, str) else data
    path = Path(source).expanduser()
    return path.resolve() if path.is_file() else path.read_bytes()


def scan_table(source: Source, reading: Reading) -> tuple[Table, Scan] | None:
    """A long file of well-formed text as its empty table and a way to stream its rows."""
    if not isinstance(source, str | os.PathLike) or source == "-" or reading.encoding != "utf-8":
        return None
    with suppress(*_FAULTS, UnicodeError):  # `read_table` will name them.
        path = Path(source).expanduser().resolve()
        if path.is_file() and path.stat().st_size > _LONG and _format(path) == "text":
            check_gzip(os.fspath(source), path)
            text = Delimited.sniff(path, os.fspath(source), expected_names(reading))
            if text.is_well_formed:
                return replace(text.empty, path=path), text.scan
    return None


def _format(data: Path | bytes) -> Literal["parquet", "workbook", "json", "text"]:
    with opened(data) as file:
        start = file.read(4096)
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith(_WORKBOOKS):
        return "workbook"
    return "json" if re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', start) else "text"


def _from_dsjson(data: Path | bytes, name: str) -> Table | None:
    if _format(data) != "json":
        return None
    with opened(data) as file:
        start = file.read(_LONG)
        file.seek(0)
        return read_dsjson(file, name) if any(mark in start for mark in MARKS) else None


def _from_file(data: Path | bytes, name: str, reading: Reading) -> Table:
    if _format(data) == "text" and reading.encoding != "utf-8":
        with opened(data) as file:
            data = _decoded(file.read(), reading.encoding).encode()
    match _format(data):
        case "parquet":
            rows = pl.scan_parquet(data, glob=False)
            check_size(name, rows.select(pl.len()).collect().item(), len(rows.collect_schema()))
            return _from_frame(rows.collect(), name, first_row=1)
        case "workbook":
            from regretless.tables.workbooks import read_workbook

            return read_workbook(data, name, expected_names(reading), reading.sheet)
        case "json":
            return _from_frame(_json(data, name), name, first_row=1)
        case "text":
            return Delimited.sniff(data, name, expected_names(reading)).read()


def _decoded(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try cp1252 or utf-16.") from None


def _json(data: Path | bytes, name: str) -> pl.DataFrame:
    with opened(data) as file:
        text = file.read().removeprefix(b"\xef\xbb\xbf")
    check_json(name, text)
    if text.lstrip().startswith(b"["):
        return pl.read_json(text, infer_schema_length=None)
    try:
        return pl.read_ndjson(text, infer_schema_length=None)
    except PolarsError:
        for number, line in enumerate(io.BytesIO(text), start=1):
            try:
                json.loads(line.decode().strip() or "{}", parse_constant=_refuse)
            except json.JSONDecodeError as error:
                raise InputError(
                    f"{name}, row {number}: not one JSON object ({error.msg})."
                ) from None
        raise


def _refuse(constant: str) -> None:
    raise json.JSONDecodeError(f"{constant} is not JSON", constant, 0)


def _from_pandas(frame: Any) -> Any:
    """After a groupby the arms are in the index, and a column of objects may mix types."""
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    mixed = [name for name, kind in frame.dtypes.items() if kind.name == "object"]
    return frame.astype(
        {name: "string" for name in mixed if len({*map(type, frame[name].dropna())}) > 1}
    )


def _from_frame(source: Any, name: str = "the frame", first_row: int = 0) -> Table:
    try:
        if hasattr(source, "reset_index") and hasattr(source, "columns"):
            source = _from_pandas(source)
        if isinstance(source, pl.LazyFrame):
            source = source.collect()
        frame = pl.DataFrame(source, infer_schema_length=None, strict=False)
    except (TypeError, ValueError, ImportError, PolarsError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"A {type(source).__name__} cannot be read as a table: {reason}"
        ) from error
    frame.columns = distinct_names(frame.columns)
    return Table(frame, name, first_row, is_typed=True)
