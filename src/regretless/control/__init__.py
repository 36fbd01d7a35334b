"""Model-based reinforcement learning. It needs the extra `control`."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from regretless.errors import need_extra


def _keep_compilations() -> None:
    """Have JAX keep compiled code on disk. A program that has loaded JAX decides that itself."""
    if "jax" in sys.modules or "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    with suppress(OSError, RuntimeError):  # There may be no home to write to.
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "regretless/jax")
        cache.mkdir(parents=True, exist_ok=True)
        if os.access(cache, os.W_OK):
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(cache)
            os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


need_extra("control", "Reinforcement learning", "equinox", "filelock", "gymnasium", "optax")
_keep_compilations()
