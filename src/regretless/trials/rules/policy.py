"""Any policy of `bandits` as a trial's rule."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator

from regretless.bandits.policies.base import Policy
from regretless.bandits.state import State, sign_of
from regretless.errors import InputError
from regretless.numerics.arrays import Floats, Ints
from regretless.numerics.streams import Purpose, run_keys
from regretless.trials.rules.base import Rule, Weigher

if TYPE_CHECKING:
    from regretless.trials.conduct import Conduct
    from regretless.trials.design import Design

_HARMLESS_WINDOW = 2_000  # Each of thousands of trials at once has room for a whole window.


def _as_policy(policy: Any) -> Policy:
    from regretless.bandits.policies.registry import as_policy

    return as_policy(policy)


class ByPolicy(Rule):
    """Weigh each arm by the probability that `policy` gives it.

    The policy learns each outcome as it arrives, with its own priors, and knows nothing of patients
    whose outcomes are pending or lost.
    """

    name: ClassVar[str] = "policy"
    reads_outcomes: ClassVar[bool] = True

    policy: Annotated[Policy, BeforeValidator(_as_policy)]

    def weigher(self, conduct: "Conduct") -> Weigher:
        return _Learner(self.policy, conduct).weights

    def words(self, design: "Design") -> str:
        return f"Shares follow the probabilities of the bandit policy {self.policy}."

    def check(self, design: "Design") -> None:
        if type(self.policy).probabilities is Policy.probabilities:
            raise InputError(f"the policy {self.policy} must define probabilities(state).")
        if (getattr(self.policy, "window", None) or 0) > max(design.size, _HARMLESS_WINDOW):
            raise InputError("the policy's window is far longer than the trial. Leave it out.")
        self.policy.new_state(design.arms, 1, sign_of(design.goal))
        super().check(design)


class _Learner:
    def __init__(self, policy: Policy, conduct: "Conduct") -> None:
        design, runs = conduct.design, len(conduct.trials.size)
        self._policy, self._conduct, self._learned = policy, conduct, 0
        self._state = policy.new_state(design.arms, runs, sign_of(design.goal))
        # One key for all, so that the shares depend on the data alone.
        self._state.key = run_keys(0, Purpose.CHOICES, range(1))
        if design.binary:
            from regretless.trials.rules.sampling import for_rates

            self._policy = for_rates(policy, self._state)

    def weights(self) -> Floats:
        trials, whole = self._conduct.trials, self._state
        running = np.flatnonzero(trials.ending == 0)
        for place in range(self._learned, self._conduct.known):
            self._learn(running, place)
        self._learned = self._conduct.known
        whole.available = trials.status.T == 0
        whole.offered = whole.available.sum(axis=0)
        weights = np.zeros(trials.status.shape)
        for runs, state in self._in_step(running):
            weights[runs] = self._policy.checked_probabilities(state).T
        return weights

    def _learn(self, running: Ints, place: int) -> None:
        conduct = self._conduct
        design, trials, whole = conduct.design, conduct.trials, self._state
        every = np.arange(whole.runs)
        patients = np.broadcast_to(conduct.timeline.order[:, place], every.shape)
        rewards = sign_of(design.goal) * design.oriented(trials.outcomes[every, patients])
        for runs, state in self._in_step(running[~np.isnan(rewards[running])]):
            self._policy.learn(state, trials.arms[runs, patients[runs]].astype(int), rewards[runs])
            if state is not whole:
                whole.cells[..., runs], whole.lanes[:, runs] = state.cells, state.lanes

    def _in_step(self, runs: Ints) -> Iterator[tuple[Ints, State]]:
        """These runs in groups that have learned equally often, as a policy's kernels assume."""
        whole = self._state
        steps = whole.tries[runs]
        for step in np.unique(steps):
            group, state = runs[steps == step], whole
            if len(group) < whole.runs:
                state = State(whole.arms, len(group), whole.cell, whole.lane, len(whole.memory))
                state.cells[...], state.lanes[...] = whole.cells[..., group], whole.lanes[:, group]
            yield group, state
