"""What is sent to the workers of a cluster, and the check that they have the same regretless."""

import hashlib
import io
import pickle
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from regretless._version import __version__
from regretless.errors import InputError

_UNPICKLABLE = pickle.PicklingError, TypeError, ValueError, RuntimeError


def _release() -> str:
    """The version, and a digest that tells apart the commits which share it."""
    paths = sorted(Path(__file__).parents[1].rglob("*.py"), key=lambda path: path.parts)
    source = "".join(path.read_text(encoding="utf-8") for path in paths)
    return f"{__version__}+{hashlib.sha256(source.encode()).hexdigest()[:8]}"


RELEASE = _release()


def own_modules() -> list[ModuleType]:
    """The single files that this program has imported from its own folder, or the current one."""
    script = getattr(sys.modules["__main__"], "__file__", None)
    folders = {Path.cwd(), Path(script or "_").absolute().parent}
    files = (
        (module, str(getattr(module, "__dict__", {}).get("__file__")))
        for name, module in list(sys.modules.items())
        if "." not in name and getattr(module, "__name__", None) == name
    )
    return [
        module
        for module, file in files
        if file.endswith(".py") and Path(file).absolute().parent in folders
    ]


def packed(value: Any, modules: list[ModuleType]) -> bytes:
    """With the code that it uses of `modules`, which a worker may lack or know as it once was."""
    with suppress(*_UNPICKLABLE), ExitStack() as stack:
        already = cloudpickle.list_registry_pickle_by_value()
        for module in (each for each in modules if each.__name__ not in already):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return _dumped(value)
    try:
        return _dumped(value)
    except _UNPICKLABLE as error:
        raise InputError(
            f"This work cannot be sent to a cluster: {error}. Open files, locks and connections "
            "must be made inside your class, and not be handed to it."
        ) from error


def _dumped(value: Any) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # A policy's class remembers all variables of the function that defined it, such as the
        # client. Once it is complete, pydantic has no more use for them.
        if isinstance(value, type) and vars(value).get("__pydantic_complete__"):
            value.__pydantic_parent_namespace__ = None  # type: ignore[attr-defined]
        return super().reducer_override(value)
