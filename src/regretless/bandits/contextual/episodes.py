"""Simulating a problem with contexts, one run at a time."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numba import types

from regretless.bandits.blocks import MOST_GROUPS, Finals, Outcome, Plan
from regretless.bandits.contextual import model
from regretless.bandits.contextual.drivers import drivers_of
from regretless.bandits.contextual.learner import Learner
from regretless.bandits.contextual.model import DUE, FORESEE, OBSERVE, Foresee, Model, Observe, Ring
from regretless.bandits.policies.base import (
    ARMS,
    CELLS,
    CHOOSE,
    LANES,
    LEARN,
    Choose,
    Learn,
    Policy,
)
from regretless.bandits.problems.contextual import ContextualProblem, Episode
from regretless.bandits.state import State
from regretless.errors import InputError
from regretless.limits import LARGEST_REWARD
from regretless.numerics.arrays import Floats, Ints
from regretless.numerics.compiling import entry, long_kernel, plain, pointer
from regretless.numerics.streams import Purpose, run_keys
from regretless.numerics.workers import Report
from regretless.tables.contexts import Contexts, read_contexts

_STRETCH = 4_096  # steps, after which the compiled loop returns so that it can be interrupted
_PLAY = types.UniTuple(types.int64, 3)(
    *map(types.FunctionType, (FORESEE, CHOOSE, OBSERVE, LEARN)),
    *(model.MODEL, model.RING, CELLS, LANES, CELLS, LANES, ARMS),
    *[types.int64] * 5,
)


@long_kernel
def _play(
    foresee: Foresee,
    choose: Choose,
    observe: Observe,
    learn: Learn,
    fitted: Model,
    ring: Ring,
    cells: Floats,
    lanes: Floats,
    contexts: Floats,
    rewards: Floats,
    arms: Ints,
    step: int,
    learned: int,
    last: int,
    delay: int,
    batch: int,
) -> tuple[int, int, int]:
    """Play on to the step `last`, or until upkeep is due.

    `contexts` is empty for a policy that uses none. Returns the steps made, the rewards
    learned, and the status of the last of them.
    """
    while True:
        while learned < step // batch * batch - delay:
            row, arm = learned, arms[learned]
            learn(cells, lanes, arms[row : row + 1], rewards[row, arm : arm + 1])
            learned += 1
            if len(contexts) and observe(fitted, ring, contexts[row], arm, rewards[row, arm]):
                return step, learned, DUE
        if step == last:
            return step, learned, 0
        if len(contexts):
            foresee(fitted, contexts[step], cells, lanes)
        choose(cells, lanes, arms[step : step + 1])
        step += 1


@dataclass(frozen=True)
class EpisodePlan(Plan):
    """Every policy meets the same contexts and rewards in a run."""

    problem: ContextualProblem
    arm_features: Contexts | None = None

    has_baseline: ClassVar[bool] = True
    _CHECKPOINTS: ClassVar[int] = 20  # Runs are few, so a point needs more steps to stand on.

    @property
    def by_rank(self) -> bool:
        return len(self.arms) > MOST_GROUPS

    def is_compiled(self, policy: Policy) -> bool:
        return policy.kernels() is not None

    def width(self, policy: Policy, runs: int) -> int:
        return 1

    def cost(self, policy: Policy) -> float:
        if (contextual := policy.for_contexts()) is None:
            return len(self.arms)
        features = self.problem.width() + contextual.most_landmarks(len(self.arms))
        return len(self.arms) * (100 + features**2 / 8)

    def baseline(self, runs: range, report: Report) -> Outcome:
        outcomes = []
        for episode in map(self._episode, runs):
            best = np.argmax(self.sign * episode.means.sum(axis=0))
            outcomes.append(self._scored(episode, np.full(self.steps, best)))
            report(self.steps)
        return Outcome.joined(outcomes)

    def _play(self, policy: Policy, runs: range, report: Report) -> Outcome:
        episode = self._episode(runs.start)
        state, learner = policy.new_state(self.arms, 1, self.sign), None
        state.key = run_keys(self.seed, Purpose.CHOICES, runs)
        if contextual := policy.for_contexts():
            policy, state = contextual, contextual.informed_state(state)
            learner = Learner(contextual, state, self.arm_features)
        arms = self._choices(policy, state, learner, episode, report)
        outcome = self._scored(episode, arms)
        return (
            replace(outcome, drivers=drivers_of(learner)) if learner and not runs.start else outcome
        )

    def _choices(
        self,
        policy: Policy,
        state: State,
        learner: Learner | None,
        episode: Episode,
        report: Report,
    ) -> Ints:
        contexts = learner.cells_of(episode.contexts) if learner else np.zeros((0, 1, 1))
        rewards = self.sign * episode.rewards
        form = pointer if self.is_compiled(policy) else entry
        choose, learn = policy.kernels() or policy.numpy_steps(state)
        play = plain(_play)
        if self.is_compiled(policy):
            play, choose, learn = entry(_play, _PLAY), form(choose, CHOOSE), form(learn, LEARN)
        steps = form(model.foresee, FORESEE), choose, form(model.observe, OBSERVE), learn
        arms, step, learned, status = np.zeros(self.steps, dtype=np.int64), 0, 0, 0
        while step < self.steps or status:
            fitted, ring = (learner.model, learner.memory.ring) if learner else model.BLANKS
            first, last = step, min(step + _STRETCH, self.steps)
            step, learned, status = play(
                *(*steps, fitted, ring, state.cells, state.lanes, contexts, rewards, arms),
                *(step, learned, last, self.delay, self.batch),
            )
            if learner and status:
                learner.admit(episode.contexts)  # for the spelling of texts that are new
                learner.upkeep()
            report(step - first)
        return arms

    def _episode(self, run: int) -> Episode:
        random = np.random.default_rng([self.seed, run])
        contexts, *tables = self.problem.episode(random, self.steps)
        means, rewards = (np.ascontiguousarray(table, dtype=float) for table in tables)
        for table in (means, rewards):
            if table.shape != (self.steps, len(self.arms)) or not abs(table).max() < LARGEST_REWARD:
                raise InputError(
                    f"{self.problem.describe()}: episode must give finite means and rewards, "
                    "steps by arms."
                )
        contexts = read_contexts(contexts, self.arms)
        if len(contexts) != self.steps:
            raise InputError(
                f"{self.problem.describe()}: episode must give a context for each step."
            )
        return Episode(contexts, means, rewards)

    def _scored(self, episode: Episode, arms: Ints) -> Outcome:
        """What `loop.play` records, from a whole run's choices."""
        steps, starts = np.arange(self.steps), np.append(0, self.checkpoints[:-1])
        expected, signed = episode.means[steps, arms], self.sign * episode.means
        shortfall = signed.max(axis=1) - self.sign * expected
        curves = np.add.reduceat(np.stack([expected, shortfall, shortfall == 0], axis=1), starts)
        finals = Finals(
            episode.rewards[steps, arms].sum(keepdims=True), *curves.sum(axis=0)[:, None]
        )
        curves[:, 1] = curves[:, 1].cumsum()
        groups = min(len(self.arms), MOST_GROUPS)
        if self.by_rank:
            arms = np.argsort(-signed.sum(axis=0), kind="stable").argsort()[arms]
        cells = np.searchsorted(self.checkpoints, steps, "right") * groups + arms.clip(
            max=groups - 1
        )
        pulls = np.bincount(cells, minlength=len(starts) * groups).reshape(-1, groups)
        return Outcome(finals, curves, np.zeros_like(curves), pulls.cumsum(axis=0, dtype=float))
