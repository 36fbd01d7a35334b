"""Model-based reinforcement learning. It needs the extra `control`."""

import sys

from regretless.errors import need_extra

need_extra("control", "Reinforcement learning", "equinox", "filelock", "gymnasium", "optax")

#: Whether the program loaded JAX before it came here, and so has its own use for it.
JAX_IS_SHARED = "jax" in sys.modules
