"""Model-based reinforcement learning. It needs the extra `control`."""

from regretless.errors import need_extra

need_extra("control", "Reinforcement learning", "equinox", "filelock", "gymnasium", "optax")
