"""How kernels are compiled: on first use, once per installation.

A `kernel` is called from Python or through a pointer, and is cached on disk. An `inline` function
is pasted into the kernels that call it, which lets the loops around it vectorize; called from
Python it is the plain function. Neither allocates: Python validates and makes the arrays, kernels
fill them.
"""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.types.function_type import CompileResultWAP
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_FORMS: dict[Any, tuple[Any, Any]] = {}
_OPTIONS: dict[str, Any] = {
    # Division by zero gives infinity and not a branch that raises.
    "error_model": "numpy",
    # Fused multiply-add only: NaN, infinity and the order of sums keep their meaning.
    "fastmath": {"contract"},
    # Without reference counts on arrays, a call from Python costs 50 ns and not 200.
    "_nrt": False,
}
_ANY_ORDER = {"fastmath": {"contract", "reassoc"}}


def inline(function: Function) -> Function:
    """Mark a function that kernels paste in."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def rarely(function: Function) -> Function:
    """Mark a function off the hot path, which kernels call and need not paste in."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def summing(function: Function) -> Function:
    """An `inline` function whose sums may be taken in any order, which lets them vectorize."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS | _ANY_ORDER)(function))


def kernel(function: Function) -> Function:
    """Compile a function on its first call, and keep the result on disk."""
    return _cached(function)


def summing_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be taken in any order, which lets them vectorize."""
    return _cached(function, **_ANY_ORDER)


def long_kernel(function: Function) -> Function:
    """A `kernel` that runs long enough for other threads to work meanwhile."""
    return _cached(function, nogil=True)


def entry(compiled: Function, signature: Any) -> Function:
    """The kernel without Numba's check of argument types, which costs more than a small kernel."""
    return cast(Function, _forms(compiled, signature)[0])


def pointer(compiled: Function, signature: Any) -> Function:
    """The kernel as an argument for another, so that one compiled loop serves every policy."""
    return cast(Function, _forms(compiled, signature)[1])


def _forms(compiled: Any, signature: Any) -> tuple[Any, Any]:
    # A kernel is only ever used with one signature, and hashing that would be slow.
    if compiled not in _FORMS:
        function = compiled.compile(signature)
        _FORMS[compiled] = function, CompileResultWAP(compiled.overloads[signature.args])
    return _FORMS[compiled]


def plain(compiled: Function) -> Function:
    """The kernel as the Python function that it was written as."""
    return cast(Function, cast(Any, compiled).py_func)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, which loads a kernel without first importing the compiler and SciPy.

    Those imports would take a third of a short command. Compiling still makes them.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _cached(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(**_OPTIONS | options)(function)
    # Numba names the cache after the function, and misses edits to a callee in another file.
    name = function.__qualname__
    function.__qualname__ = f"{name}_{_source_digest()}"
    dispatcher._cache = _Cache(function)
    function.__qualname__ = name
    return cast(Function, dispatcher)


@cache
def _source_digest() -> str:
    """A digest of every module of the package that holds compiled code."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    compiled = b"".join(source for source in sources if b"numerics.compiling" in source)
    return hashlib.sha256(compiled).hexdigest()[:8]


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once per process why a first call is slow. A cache hit raises no event."""

    announced = False

    def on_start(self, compiling: Any) -> None:
        if not self.announced and compiling.data["dispatcher"].__module__.startswith("regretless."):
            self.announced = True
            logging.getLogger("regretless.numerics.compiling").warning(
                "Compiling kernels for this machine. Each is compiled once per installation."
            )

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
