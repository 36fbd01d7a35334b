"""A file's bytes, from a path or from memory, as they are stored or unzipped."""

import gzip
import io
from pathlib import Path
from typing import IO

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"


def as_stored(data: Path | bytes) -> IO[bytes]:
    return data.open("rb") if isinstance(data, Path) else io.BytesIO(data)


def begins_with(data: Path | bytes, start: bytes) -> bool:
    with as_stored(data) as file:
        return file.read(len(start)) == start


def opened(data: Path | bytes) -> IO[bytes]:
    """The bytes from the start, unzipped if they are gzipped."""
    if not begins_with(data, GZIP):
        return as_stored(data)
    return gzip.open(data if isinstance(data, Path) else io.BytesIO(data))  # type: ignore[return-value]
