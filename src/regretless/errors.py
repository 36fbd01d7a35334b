"""The errors that are meant for the user to read."""

from collections.abc import Iterable
from importlib.util import find_spec
from itertools import islice


class InputError(ValueError):
    """A mistake in a setting, a file or a call. The message names the cause and the fix."""


class NotFoundError(InputError):
    """A store has no experiment or decision by that name."""


class ConflictError(InputError):
    """A call contradicts what a store already holds."""


class StoreError(OSError):
    """A store cannot be read or written. The call may have taken effect, and is safe to repeat."""


class DivergenceError(ArithmeticError):
    """Learning has left the numbers that mean anything. The message names the loss and the step."""


def need_extra(extra: str, purpose: str, *modules: str) -> None:
    """Say which extra to install, if one of its modules is missing."""
    if not all(map(find_spec, modules)):
        raise InputError(f'{purpose} needs an extra. In a clone: pip install ".[{extra}]"')


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values for a message.

    >>> listing("abc", most=2)
    "'a', 'b', ..."
    """
    shown = [repr(value) for value in islice(values, most + 1)]
    return ", ".join([*shown[:most], "..."] if len(shown) > most else shown)
