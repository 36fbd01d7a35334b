"""The format of saved objects: a NumPy `.npz` with a JSON header, and never a pickle.

The header names the kind of object and the version of that kind's layout. Zip checksums catch
damage.
"""

import io
import json
import zipfile
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.errors import InputError
from regretless.storage.atomic import PathLike, replacing

Arrays = dict[str, NDArray[Any]]
Place = PathLike | io.BytesIO


def write_archive(
    path: Place, kind: str, version: int, values: Mapping[str, Any], arrays: Arrays
) -> None:
    """Atomically write JSON `values` and named `arrays`."""
    header = json.dumps({"kind": kind, "version": version, "values": values}).encode()
    with nullcontext(path) if isinstance(path, io.BytesIO) else replacing(path) as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(header, np.uint8), **arrays)


def read_archive(path: Place, kind: str, version: int) -> tuple[dict[str, Any], Arrays]:
    """Read back the values and arrays of a `kind` whose newest known layout is `version`."""
    try:
        file = path if isinstance(path, io.BytesIO) else Path(path).open("rb")  # noqa: SIM115
        with file, np.lib.npyio.NpzFile(file) as archive:
            # Ours are not compressed, and one that is might unpack to anything.
            if any(entry.compress_type for entry in archive.zip.infolist()):  # type: ignore[union-attr]
                raise zipfile.BadZipFile
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").tobytes())
        found_kind, found_version, values = header["kind"], header["version"], header["values"]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is not a saved {kind}, or it is damaged.") from error
    if found_kind != kind:
        raise InputError(f"{path} holds a {found_kind}, not a {kind}.")
    if found_version > version:
        raise InputError(
            f"{path} has format version {found_version}, and this regretless reads up to "
            f"{version}. Upgrade regretless."
        )
    return values, arrays
