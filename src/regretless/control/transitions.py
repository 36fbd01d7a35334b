"""Transitions, kept as the rows of one array so that a batch is a single look-up."""

from typing import Any, NamedTuple, Self

import numpy as np

from regretless.control.spaces import Spaces
from regretless.numerics.arrays import Floats


class Transitions(NamedTuple):
    """NumPy or JAX arrays with the same leading axes. A model's `terminated` is a probability."""

    observation: Any
    action: Any
    reward: Any
    next_observation: Any
    terminated: Any
    truncated: Any

    @classmethod
    def of(cls, rows: Any, spaces: Spaces) -> Self:
        seen, reward = len(spaces.observation), len(spaces.observation) + len(spaces.action)
        return cls(
            rows[..., :seen],
            rows[..., seen:reward],
            rows[..., reward],
            rows[..., reward + 1 : -2],
            rows[..., -2],
            rows[..., -1],
        )

    def rows(self) -> Any:
        columns = [each[..., None] if each.ndim == self.reward.ndim else each for each in self]
        return self.observation.__array_namespace__().concat(columns, axis=-1)


def column_names(spaces: Spaces) -> list[str]:
    seen = spaces.observation.names
    later = [f"next_{name}" for name in seen]
    return [*seen, *spaces.action.names, "reward", *later, "terminated", "truncated"]


class Buffer:
    """Every real transition so far. It lives on the host, so no compiled shape depends on it."""

    def __init__(self, spaces: Spaces, dtype: Any) -> None:
        self._room, self._size = np.empty((1_024, spaces.columns), dtype), 0

    def __len__(self) -> int:
        return self._size

    @property
    def rows(self) -> Floats:
        return self._room[: self._size]

    def extend(self, rows: Floats) -> None:
        size = self._size + len(rows)
        if size > len(self._room):
            room = np.empty((max(size, 2 * len(self._room)), self._room.shape[1]), self._room.dtype)
            room[: self._size] = self.rows
            self._room = room
        self._room[self._size : size] = rows
        self._size = size


def sample(rows: Any, random: np.random.Generator, *shape: int) -> Any:
    """Rows drawn with replacement."""
    return rows.take(random.integers(len(rows), size=shape), axis=0)
