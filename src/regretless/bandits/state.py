"""The state of many independent runs, as two arrays of named fields.

`cells[field, arm, run]` holds what belongs to an arm, and `lanes[field, run]` what belongs to a
whole run, settings included. Since every policy and problem has these same two types, one compiled
loop drives them all, and saving or adding an arm needs no code of theirs. A live `Bandit` is a
state with one run.

Loops that jump from arm to arm write `cells[field][arm, run]`, which lets the fields share one
computed offset.
"""

from collections import namedtuple
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any, Literal, Self

import numpy as np

from regretless.errors import InputError
from regretless.numerics.arrays import Floats, aligned_zeros
from regretless.numerics.compiling import inline
from regretless.numerics.draws import Random

Goal = Literal["maximize", "minimize"]
Rule = Callable[[Floats, Floats, int, int], Any]


def sign_of(goal: str) -> float:
    """The factor that turns a reward into something to maximize."""
    if goal not in ("maximize", "minimize"):
        raise InputError(f"The goal is 'maximize' or 'minimize', not {goal!r}.")
    return 1.0 if goal == "maximize" else -1.0


@cache
def _numbered(names: tuple[str, ...]) -> Any:
    return namedtuple("Fields", names)(*range(len(names)))


def fields(*names: str, after: Any = None) -> Any:
    """Number some fields by name, following those of `after`. Kernels see them as constants.

    >>> fields("c", after=fields("a", "b")).c
    2
    """
    return _numbered((*getattr(after, "_fields", ()), *names))


class State:
    """Named views of the two arrays: `state.count` is arms by runs, `state.tries` one per run.

    `memory` unnamed rows follow the named lanes.
    """

    def __init__(
        self, arms: Sequence[Hashable], runs: int, cell: Any, lane: Any, memory: int = 0
    ) -> None:
        vars(self).update(
            arms=arms,
            cell=cell,
            lane=lane,
            cells=aligned_zeros(len(cell), len(arms), runs),
            lanes=aligned_zeros(len(lane) + memory, runs),
        )

    RESERVED = ("arms", "cell", "cells", "copy", "lane", "lanes", "memory", "random", "runs")

    arms: Sequence[Hashable]
    cell: Any
    lane: Any
    cells: Floats
    lanes: Floats

    @property
    def runs(self) -> int:
        return int(self.lanes.shape[1])

    @property
    def memory(self) -> Floats:
        return self.lanes[len(self.lane) :]

    @property
    def random(self) -> Random:
        """Each run's own random numbers."""
        return Random(self.key)

    def __getattr__(self, name: str) -> Floats:
        if name.startswith("_"):
            raise AttributeError(name)
        if type(field := getattr(self.cell, name, None)) is int:
            return self.cells[field]  # type: ignore[no-any-return]
        if type(field := getattr(self.lane, name, None)) is int:
            return self.lanes[field]  # type: ignore[no-any-return]
        raise AttributeError(f"The state has no field {name!r}; declare it in arm_fields.")

    def __setattr__(self, name: str, value: Any) -> None:
        """Assigning fills the field in place, so `state.mean = 5` and `state.count += 1` work."""
        getattr(self, name)[...] = value

    def copy(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), cells=self.cells.copy(), lanes=self.lanes.copy())
        return other

    def repeated(self, runs: int) -> Self:
        """One run's state in so many runs, without its memory."""
        other = type(self)(self.arms, runs, self.cell, self.lane)
        other.cells[...], other.lanes[...] = self.cells, self.lanes[: len(self.lane)]
        return other

    def with_arms(self, arms: Sequence[Hashable], cells: Floats) -> Self:
        """A state with these arms and cells, and a copy of this one's lanes."""
        other = type(self)(arms, self.runs, self.cell, self.lane, len(self.memory))
        other.cells[...], other.lanes[...] = cells, self.lanes
        return other


@inline
def for_each_cell(rule: Rule, cells: Floats, lanes: Floats) -> None:
    """Apply `rule(cells, lanes, arm, run)`, vectorized over the runs or, in one run, the arms."""
    if cells.shape[2] == 1:
        for arm in range(cells.shape[1]):
            rule(cells, lanes, arm, 0)
    else:
        for arm in range(cells.shape[1]):
            for run in range(cells.shape[2]):
                rule(cells, lanes, arm, run)


@inline
def index(number: Any) -> int:
    """An index that is known not to be negative, which spares the check for wrapping around."""
    return np.uint64(number)  # type: ignore[return-value]
