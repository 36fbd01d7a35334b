"""A context's cell as one float: a number as itself, a text as a code, and NaN for a gap.

The code is a hash, so it needs no vocabulary that an id-like column could exhaust, and a cell means
the same whether it came from a file, a frame or a dict. Letter case and outer spaces do not count.
"""

import math
import re
import unicodedata
import zlib
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from regretless.errors import InputError
from regretless.limits import LARGEST_REWARD
from regretless.numerics.arrays import Floats
from regretless.numerics.compiling import inline, summing_kernel

LARGEST = LARGEST_REWARD
_FIRST_CODE = 1e200
PLAIN_NUMBERS = frozenset([float, int, bool])
GAPS = ("", "na", "n/a", "#n/a", "nan", "null", "?", "-")
_MEANINGS = {**dict.fromkeys(GAPS, math.nan), "true": 1.0, "false": 0.0}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)


def code_of_text(text: str) -> float:
    """The cell for a text. One that spells a number, a truth value or a gap means just that.

    >>> code_of_text(" US") == code_of_text("us"), code_of_text("4.5"), code_of_text("?")
    (True, 4.5, nan)
    """
    text = " ".join(unicodedata.normalize("NFC", text).split()).casefold()
    if text in _MEANINGS:
        return _MEANINGS[text]
    if _NUMBER.fullmatch(text) and abs(number := float(text)) < LARGEST:
        return number
    return _FIRST_CODE * (1 + zlib.crc32(text.encode(errors="replace")) / 2**32)


def code_of(value: Any, name: str) -> float:
    """The cell for any single value. Dates and other objects count as their text."""
    if type(value) is str:
        return code_of_text(value)
    if type(value) in PLAIN_NUMBERS and abs(value) < LARGEST:
        return float(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return math.nan
    if isinstance(value, np.timedelta64) or not isinstance(value, Real | Decimal | np.bool_):
        return code_of_text(str(value))
    number = value if isinstance(value, int) else float(value)  # An int may overflow a float.
    if abs(number) >= LARGEST:
        raise too_large(name, value)
    return float(number)


def too_large(name: str, value: Any, where: str = "") -> InputError:
    return InputError(
        f"The feature {name!r} is {value!s:.40}{where}. A number must be finite and under "
        f"{LARGEST:g}; give None where it is missing."
    )


@inline
def is_number(cell: Any) -> Any:
    return np.abs(cell) < LARGEST


@summing_kernel
def are_numbers(values: Floats) -> bool:
    return are_cells(values, True)


@inline
def are_cells(values: Floats, only_numbers: bool) -> bool:
    """Whether these can be taken for cells: no infinity, and no number that is too large."""
    faults = 0
    for at in range(len(values)):
        value = values[at]
        other = (value != value) | ((value >= _FIRST_CODE) & (value < 2 * _FIRST_CODE))
        faults += not (is_number(value) | (other & (not only_numbers)))
    return faults == 0
