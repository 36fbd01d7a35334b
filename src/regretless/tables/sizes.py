"""Refusing a small file that would take all memory, or all day, to read."""

import gzip
import os
import re
import zipfile
from pathlib import Path

import numpy as np

from regretless.errors import InputError
from regretless.limits import (
    DEEPEST_JSON,
    MOST_CELLS,
    MOST_COLUMNS,
    MOST_SHEET_CELLS,
    MOST_UNPACKING,
)
from regretless.tables.packing import GZIP, ZIP, as_stored, begins_with

_HARMLESS = 1 << 28
_JSON_HEAD = 1 << 22
_NO_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def check_size(name: str, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"{name} has too many columns or keys; the limit is {MOST_COLUMNS:,}.")
    if rows * columns > MOST_CELLS:
        raise InputError(f"{name} has {rows * columns:,} cells; the limit is {MOST_CELLS:,}.")


def check_json(name: str, text: bytes) -> None:
    """Each key becomes a column, and Polars' time grows steeply with the depth."""
    marks = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NO_STRUCTURE)
    brackets = re.sub(rb'"[^"]*"', b"", marks.replace(b'""', b""))
    opens = np.isin(np.frombuffer(brackets, np.uint8), list(b"[{"))
    if np.where(opens, 1, -1).cumsum().max(initial=0) > DEEPEST_JSON:
        raise InputError(f"{name} is nested too deep; the limit is {DEEPEST_JSON}.")
    check_size(name, 0, len(set(re.findall(rb'"([^"]*)"\s*:', text[:_JSON_HEAD]))))


def check_gzip(name: str, data: Path | bytes) -> None:
    """Unpack it without keeping it, since its own note of its size wraps around at 4 GB."""
    if not begins_with(data, GZIP):
        return
    with as_stored(data) as packed, gzip.open(packed) as unpacked:
        while unpacked.peek(1):
            _check_unpacking(name, unpacked.seek(_HARMLESS // 4, os.SEEK_CUR), packed.tell())


def check_workbook(name: str, data: Path | bytes) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away can take all memory."""
    if not begins_with(data, ZIP):
        return
    with as_stored(data) as packed, zipfile.ZipFile(packed) as book:
        size = packed.seek(0, os.SEEK_END)
        _check_unpacking(name, sum(part.file_size for part in book.infolist()), size)
        for part in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, book.namelist()):
            with book.open(part) as sheet:
                # The stated extent is quick to get, but counts cells that are only formatted.
                stated = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)', sheet.read(4096))
            if _area(stated) <= MOST_SHEET_CELLS:
                continue
            filled = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', book.read(part))
            if _area(filled) > MOST_SHEET_CELLS:
                raise InputError(
                    f"{name} has a sheet that spans {_area(filled):,} cells; the limit is "
                    f"{MOST_SHEET_CELLS:,}. Delete any stray cell far from the table."
                )


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    """Of the rectangle from A1 that holds these cells, each given by its letters and its number."""
    columns = (
        sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
        for letters in {letters for letters, _ in cells}
    )
    return int(max(columns, default=0) * max((int(row) for _, row in cells), default=0))


def _check_unpacking(name: str, unpacked: int, packed: int) -> None:
    if unpacked > max(MOST_UNPACKING * packed, _HARMLESS):
        raise InputError(
            f"{name} unpacks to over {MOST_UNPACKING} times its size, which is the limit. If that "
            "is right, give it as plain CSV."
        )
