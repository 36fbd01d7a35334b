"""A policy put to the rows of a log: the shares that it would give each arm, and what it learns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from regretless.bandits import batches, saving
from regretless.bandits.bandit import Bandit
from regretless.bandits.policies.base import Policy
from regretless.bandits.state import State
from regretless.numerics.arrays import Floats, Ints
from regretless.tables.contexts import Contexts

if TYPE_CHECKING:  # A log without contexts is spared the import of LAPACK.
    from regretless.bandits.contextual.learner import Learner


@dataclass(frozen=True)
class Player:
    """A bandit's parts, which nobody else holds."""

    policy: Policy
    state: State
    learner: "Learner | None"

    @classmethod
    def of(cls, bandit: Bandit[Any]) -> Self:
        return cls(*saving.from_parts(*bandit.__getstate__()))

    @classmethod
    def fresh(
        cls, policy: Policy, arms: Sequence[Hashable], sign: float, arm_features: Contexts | None
    ) -> Self:
        """`arm_features` is None where the policy is to use no context at all."""
        state, contextual = policy.new_state(arms, 1, sign), policy.for_contexts()
        if contextual is None or arm_features is None:
            return cls(policy, state, None)
        from regretless.bandits.contextual.learner import Learner

        state = contextual.informed_state(state)
        return cls(contextual, state, Learner(contextual, state, arm_features))

    def twin(self) -> Self:
        parts = saving.parts_of(self.state, self.learner)  # which are copies
        return type(self)(*saving.from_parts(self.policy, self.state.arms, *parts))

    def shares(self, contexts: Contexts, offered: Floats, random: np.random.Generator) -> Floats:
        """Rows by arms, or one row if neither the context nor the offer matters."""
        if self.learner:
            from regretless.bandits.contextual import many

            runs = self._offering(np.broadcast_to(offered, (len(contexts), offered.shape[1])))
            runs.key = random.integers(2**63, size=len(contexts)).view(float)
            many.inform(self.learner, runs, self.learner.cells_of(contexts))
            return self.learner.policy.quick_probabilities(runs).T
        if len(offered) == 1:
            return self.policy.checked_probabilities(self._offering(offered)).T
        menus, menu_of = np.unique(offered, axis=0, return_inverse=True)
        return np.vstack([self.shares(contexts, menu[None], random) for menu in menus])[menu_of]

    def expected_rewards(self, cells: Floats) -> Floats:
        """Rows by arms, for contexts with the names that its learner was taught."""
        from regretless.bandits.contextual import many

        assert self.learner
        return many.expected_rewards(self.learner, cells)

    def learn(self, contexts: Contexts, arms: Ints, rewards: Floats) -> None:
        rewards, arms = self.state.sign[0] * rewards, np.ascontiguousarray(arms)
        batches.learn_many(self.policy, self.state, self.learner, contexts, arms, rewards)

    def _offering(self, offered: Floats) -> State:
        runs = self.state.repeated(len(offered))
        runs.available = offered.T
        # Kernels take the first run's count for that of all, and mask arms only if it is short.
        runs.offered = offered.sum(axis=1) if len(offered) == 1 else offered.sum(axis=1).min()
        return runs
