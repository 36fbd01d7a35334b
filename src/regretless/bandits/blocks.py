"""Playing a share of the runs, in blocks that fit the processor's cache."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from regretless.bandits import loop
from regretless.bandits.contextual.explaining import Driver
from regretless.bandits.policies.base import CHOOSE, LEARN, Policy
from regretless.bandits.problems.base import MOVE, PULL, Problem
from regretless.bandits.state import State
from regretless.numerics.arrays import Floats, Ints, aligned_zeros
from regretless.numerics.compiling import entry, plain, pointer
from regretless.numerics.streams import Purpose, run_keys
from regretless.numerics.workers import Report, pieces, unheard

MOST_GROUPS = 10
_BLOCK_CELLS = 6000
_BLOCK_BYTES = 64 << 20
# Compiled code cannot be interrupted, so it returns after about this many arms scored.
_CELLS_PER_CALL = 1 << 24


class Finals(NamedTuple):
    """Each run's sums over all its steps."""

    reward: Floats
    expected: Floats
    regret: Floats
    best_pulls: Floats


@dataclass(frozen=True)
class Outcome:
    """What some runs of one policy came to. Its size does not grow with the steps."""

    finals: Finals
    mean: Floats  # checkpoints by loop.CURVES
    squares: Floats  # the squared deviations of the runs from that mean, summed
    pulls: Floats  # checkpoints by groups: so far, over all runs
    drivers: Sequence[Driver] = ()  # of a contextual policy, at the end of the first run

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        runs = np.array([len(part.finals.reward) for part in parts])[:, None, None]
        means = np.array([part.mean for part in parts])
        mean = (runs * means).sum(axis=0) / runs.sum()
        squares = sum(part.squares for part in parts) + (runs * (means - mean) ** 2).sum(axis=0)
        finals = Finals(*np.hstack([part.finals for part in parts]))
        pulls = np.sum([part.pulls for part in parts], axis=0)
        return cls(finals, mean, squares, pulls, parts[0].drivers)


@dataclass(frozen=True)
class Plan:
    """Everything that the policies of one simulation share."""

    problem: Problem
    arms: Sequence[Hashable]
    steps: int
    delay: int
    batch: int
    sign: float
    seed: int

    #: Whether a policy could do better than the best fixed arm, which is then the `baseline`.
    has_baseline: ClassVar[bool] = False
    _CHECKPOINTS: ClassVar[int] = 100

    @cached_property
    def checkpoints(self) -> Ints:
        return np.unique(-(-np.arange(1, self._CHECKPOINTS + 1) * self.steps // self._CHECKPOINTS))

    @property
    def by_rank(self) -> bool:
        """Whether the allocation is told by each arm's rank at the start, and not by its label."""
        return self.problem.labels() is None or len(self.arms) > MOST_GROUPS

    @cached_property
    def _ring(self) -> int:
        return 1 << (min(self.delay + self.batch, self.steps) - 1).bit_length()

    def is_compiled(self, policy: Policy) -> bool:
        return policy.kernels() is not None and self.problem.compiled() is not None

    def cost(self, policy: Policy) -> float:
        """The work of one step, in arms scored."""
        return len(self.arms)

    def baseline(self, runs: range, report: Report) -> Outcome:
        """What the best fixed arm of each run comes to."""
        raise NotImplementedError

    def width(self, policy: Policy, runs: int) -> int:
        """How many runs to play side by side. It affects speed only."""
        cell, lane, memory = policy.layout()
        floats = (len(cell) + len(self.problem.cell)) * len(self.arms) + memory + 2 * self._ring
        fits = max(_BLOCK_BYTES // (8 * (floats + len(lane))), 1)
        if not self.is_compiled(policy):
            return min(2048, fits)
        # One run vectorizes over its arms, which beats a block that is narrow or overflows.
        if min(runs, fits) < 16 or len(self.arms) >= 100:
            return 1
        # An odd number of vectors keeps the rows of a block from competing for the same cache sets.
        return 8 * (min(_BLOCK_CELLS // len(self.arms), fits - 8, 700) // 16 * 2 + 1)

    def play(self, policy: Policy, runs: range, width: int, report: Report | None) -> Outcome:
        """Play these runs, and `report` each stretch of steps times runs as it is done."""
        blocks = pieces(runs, width)
        return Outcome.joined([self._play(policy, block, report or unheard) for block in blocks])

    def _play(self, policy: Policy, runs: range, report: Report) -> Outcome:
        world = self._world(runs)
        state = policy.new_state(self.arms, len(runs), self.sign)
        state.key = run_keys(self.seed, Purpose.CHOICES, runs)
        move, pull = self.problem.compiled() or self.problem.numpy_dynamics(world)
        choose, learn = policy.kernels() or policy.numpy_steps(state)
        play, stretch = plain(loop.play), 256
        if self.is_compiled(policy):
            move, pull = pointer(move, MOVE), pointer(pull, PULL)
            choose, learn = pointer(choose, CHOOSE), pointer(learn, LEARN)
            play = entry(loop.play, loop.PLAY)
            stretch = max(_CELLS_PER_CALL // (len(runs) * (len(self.arms) + 16)), 1)

        arms = aligned_zeros(self._ring, len(runs)).view(np.int64)
        rewards = aligned_zeros(self._ring, len(runs))
        curves = len(loop.CURVES)
        records = np.zeros((len(self.checkpoints), 2 * curves + min(len(self.arms), MOST_GROUPS)))
        for first in range(0, self.steps, stretch):
            last = min(first + stretch, self.steps)
            play(
                *(move, choose, pull, learn, state.cells, state.lanes, world.cells, world.lanes),
                *(self.problem.table(), arms, rewards, self.checkpoints, records),
                *(first, last, self.delay, self.batch),
            )
            report((last - first) * len(runs))
        finals = Finals(*(getattr(world, name).copy() for name in Finals._fields))
        mean, squares, pulls = np.split(records, [curves, 2 * curves], axis=1)
        # The last group takes all the arms that have none of their own.
        pulls[:, -1] = self.checkpoints * len(runs) - pulls[:, :-1].sum(axis=1)
        return Outcome(finals, mean, squares, pulls)

    def _world(self, runs: range) -> State:
        world = self.problem.new_world(self.seed, runs, self.sign)
        self.problem.start(world, self.steps)
        if self.by_rank:
            world.by_rank = 1
            world.ranked = np.argsort(-self.sign * world.mean, axis=0, kind="stable")
        return world
