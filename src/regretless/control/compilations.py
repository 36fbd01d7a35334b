"""Keeping what JAX compiles on disk, where later processes find it."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax

from regretless.control import JAX_IS_SHARED


@cache
def keep_compilations() -> None:
    """Unless the program uses JAX itself, or has named a folder, or none by an empty name."""
    config: Any = jax.config
    if JAX_IS_SHARED or config.values["jax_compilation_cache_dir"] is not None:
        return
    with suppress(OSError, RuntimeError):  # There may be no home to write to.
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "regretless/jax")
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            config.update("jax_compilation_cache_dir", str(folder))
            if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
                config.update("jax_persistent_cache_min_compile_time_secs", 0)
