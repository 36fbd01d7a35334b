"""An environment's observations and actions as rows of numbers.

A row holds one number for each element of the space, and a category stays one number. A continuous
action runs from -1 to 1 everywhere but in the environment and in what the user sees.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property, reduce
from operator import getitem
from typing import Any, Literal, Self

import numpy as np
from gymnasium import spaces

from regretless.errors import InputError
from regretless.limits import LARGEST_OBSERVATION, MOST_ACTIONS, MOST_OBSERVATIONS
from regretless.numerics.arrays import Floats

_SLACK = 0.01  # of an action's range


@dataclass(frozen=True)
class Part:
    """An array within a space. `low` and `high` are inclusive, and flat."""

    path: tuple[str | int, ...]
    shape: tuple[int, ...]
    kind: Literal["real", "whole", "category"]
    dtype: str
    low: tuple[float, ...]
    high: tuple[float, ...]

    def names(self, root: str) -> list[str]:
        name = "_".join(map(str, (root, *self.path)))
        return [f"{name}_{at}" for at in range(len(self.low))] if self.shape else [name]

    def row(self, value: Any, root: str) -> Floats:
        try:
            row = np.array(reduce(getitem, self.path, value), dtype=float).ravel()
        except (LookupError, TypeError, ValueError):
            row = np.zeros(0)
        if len(row) != len(self.low):
            place = "".join(f"[{key!r}]" for key in self.path)
            raise InputError(
                f"The {root}{place} must hold {len(self.low)} numbers, but it is {value!r:.120}."
            )
        return row


@dataclass(frozen=True)
class Layout:
    """The columns of the rows of one space, whose name is `root`."""

    root: str
    parts: tuple[Part, ...]

    def __len__(self) -> int:
        return len(self.low)

    @cached_property
    def names(self) -> list[str]:
        return [name for part in self.parts for name in part.names(self.root)]

    @cached_property
    def low(self) -> Floats:
        return np.concatenate([part.low for part in self.parts])

    @cached_property
    def high(self) -> Floats:
        return np.concatenate([part.high for part in self.parts])

    @cached_property
    def whole(self) -> Any:
        return np.array([part.kind != "real" for part in self.parts for _ in part.low])

    @cached_property
    def reals(self) -> list[int]:
        """The columns that hold amounts."""
        kinds = [part.kind for part in self.parts for _ in part.low]
        return [at for at, kind in enumerate(kinds) if kind != "category"]

    @cached_property
    def categories(self) -> dict[int, int]:
        """How many values each of the other columns has."""
        others = sorted({*range(len(self))} - {*self.reals})
        return {at: int(self.high[at] - self.low[at]) + 1 for at in others}

    @cached_property
    def features(self) -> int:
        """The width of a row whose categories are one-hot."""
        return len(self.reals) + sum(self.categories.values())

    def row(self, value: Any) -> Floats:
        if type(value) is int and value in self._values:  # A tabular step is mostly this call.
            return np.array((value,), float)
        rows = [part.row(value, self.root) for part in self.parts]
        row = rows[0] if len(rows) == 1 else np.concatenate(rows)
        if not (allowed := self.allows(row)).all():
            at = int(allowed.argmin())
            raise InputError(f"{self.names[at]} is {row[at]:g}. {self.rule(at)}")
        return row

    def allows(self, rows: Floats) -> Any:
        """Which cells are right. A real observation may pass its bounds, as many do."""
        least, most = self._limits
        return (rows >= least) & (rows <= most) & ((rows == np.floor(rows)) >= self.whole)

    def rule(self, column: int) -> str:
        if not (self.whole[column] or self.root == "action"):
            return f"It must be a finite number under {LARGEST_OBSERVATION:g}."
        whole = "whole " * bool(self.whole[column])
        return f"It must be a {whole}number from {self.low[column]:g} to {self.high[column]:g}."

    @cached_property
    def _values(self) -> range:
        """Those of a space that is one category, and otherwise none."""
        is_plain = len(self) == 1 and self.categories and not self.parts[0].path
        return range(int(self.low[0]), int(self.high[0]) + 1) if is_plain else range(0)

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        slack = _SLACK * (self.high - self.low) if self.root == "action" else math.inf
        slack, most = np.where(self.whole, 0, slack), LARGEST_OBSERVATION
        return np.maximum(self.low - slack, -most), np.minimum(self.high + slack, most)


@dataclass(frozen=True)
class Spaces:
    """What an agent sees and does. Unlike Gymnasium's spaces it can be hashed and saved."""

    observation: Layout
    action: Layout

    @classmethod
    def of(cls, observation: spaces.Space[Any], action: spaces.Space[Any]) -> Self:
        if not isinstance(action, spaces.Box | spaces.Discrete):
            raise InputError(f"Actions must be a Box or a Discrete, not {action!r:.80}.")
        if isinstance(action, spaces.Box) and not action.is_bounded():
            raise InputError(
                f"The actions {action!r:.80} have no bounds, so there is no scale to explore at. "
                "Give the Box the largest actions that may be tried."
            )
        seen, done = (
            Layout(root, tuple(_parts(space, root, ())))
            for root, space in (("observation", observation), ("action", action))
        )
        _check_size(seen.root, sum(len(part.low) for part in seen.parts))
        _check_size(done.root, done.features)
        return cls(seen, done)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        def part(fields: dict[str, Any]) -> Part:
            tuples: Any = {
                key: tuple(each) for key, each in fields.items() if isinstance(each, list)
            }
            return Part(**fields | tuples)

        return cls(*(Layout(root, tuple(map(part, saved[root]))) for root in saved))

    def to_dict(self) -> dict[str, Any]:
        return {
            each.root: list(map(asdict, each.parts)) for each in (self.observation, self.action)
        }

    @cached_property
    def choices(self) -> int:
        """How many discrete actions there are, or 0 if they are continuous."""
        return self.action.categories.get(0, 0)

    @property
    def columns(self) -> int:
        """How many numbers a transition has."""
        return 2 * len(self.observation) + len(self.action) + 3

    def scaled(self, actions: Any) -> Any:
        """Rows of the environment's actions, from -1 to 1 or as positions from 0."""
        low, high = self.action.low, self.action.high
        if self.choices:
            return actions - low
        return np.clip((2 * actions - low - high) / np.where(high > low, high - low, 1), -1, 1)

    def unscaled(self, actions: Any) -> Any:
        low, high = self.action.low, self.action.high
        return actions + low if self.choices else low + (actions + 1) / 2 * (high - low)

    def for_env(self, row: Floats) -> Any:
        """One scaled action as the environment takes it."""
        (part,) = self.action.parts
        if self.choices:
            return int(row[0] + part.low[0])
        action = self.unscaled(np.asarray(row, dtype=float)).clip(self.action.low, self.action.high)
        return (
            (action if part.kind == "real" else action.round())
            .astype(part.dtype)
            .reshape(part.shape)
        )


def _check_size(root: str, size: int) -> None:
    most = MOST_ACTIONS if root == "action" else MOST_OBSERVATIONS
    if not 0 < size <= most:
        raise InputError(f"The {root}s have {size:,} numbers, not 1 to {most:,}.")


def _parts(space: spaces.Space[Any], root: str, path: tuple[str | int, ...]) -> Iterator[Part]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        items = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        for key, inner in items:
            yield from _parts(inner, root, (*path, key))
        return
    kind: Any = "category"
    low: Any
    high: Any
    if isinstance(space, spaces.Box):
        if math.prod(space.shape) > 200 and len(space.shape) > 1 and _holds_pixels(space):
            raise InputError(
                f"The observation {space!r:.60} is an image, and these agents learn from states. "
                "Wrap the environment so that it gives positions, speeds or other features."
            )
        low, high, kind = space.low, space.high, "real" if space.dtype.kind == "f" else "whole"
    elif isinstance(space, spaces.Discrete):
        low, high = space.start, space.start + space.n - 1
    elif isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + space.nvec - 1
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    else:
        raise InputError(f"The space {space!r:.80} has no fixed row of numbers.")
    _check_size(root, max(np.size(low), 1))  # before they become Python's numbers
    bounds = (tuple(np.ravel(each).astype(float).tolist()) for each in (low, high))
    yield Part(path, tuple(map(int, space.shape or ())), kind, str(space.dtype), *bounds)


def _holds_pixels(space: spaces.Box) -> bool:
    return len(space.shape) > 2 or bool(space.low.min() == 0 and space.high.max() in (1, 255))
