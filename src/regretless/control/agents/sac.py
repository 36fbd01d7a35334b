"""Soft actor-critic: the model-free baseline, and the learner inside `mbpo` and `mve`."""

import math
from typing import Any, ClassVar, TypeVar

import numpy as np
from pydantic import Field

from regretless.control.agents import paths, soft_updates
from regretless.control.agents.actor_critic import ActorCritic
from regretless.control.agents.base import Learner, Task, by_size
from regretless.control.agents.neural import PolicyLearner, Purpose
from regretless.control.agents.settings import PolicyBased
from regretless.control.agents.soft_updates import Rates, Reach
from regretless.control.networks import new_key
from regretless.control.spaces import Spaces
from regretless.control.transitions import Transitions, sample
from regretless.numerics.arrays import Floats
from regretless.settings import Whole


class SAC(PolicyBased):
    """Haarnoja et al. (2018), with many updates for each real step.

    The critics are RMS-normalized, and the actor follows their mean. It is updated once for
    `actor_every` updates of the critics. Rewards and observations are standardized.

    >>> SAC(updates=1, actor_every=1, width=256, batch=256).name  # the paper's sizes
    'sac'
    """

    name: ClassVar[str] = "sac"

    updates: Whole = Field(default=16, ge=1, le=200)  # of the critics, for each real step
    update_every: Whole = Field(default=10, ge=1, le=1_000)  # real steps
    actor_every: Whole = Field(default=4, ge=1, le=100)
    settle_steps: Whole = Field(default=10_000, ge=1)  # over which it falls to a fifth
    target_rate: float = Field(default=0.01, gt=0, le=1)
    entropy: float = -1.0  # that the temperature holds the policy to

    def defaults(self, spaces: Spaces, steps: int) -> dict[str, Any]:
        in_all, most = by_size(spaces, (400_000, 16), (400_000, 16), (800_000, 20))
        own: dict[str, Any] = {"updates": min(max(in_all // steps, 1), most), "settle_steps": steps}
        choices, actions = spaces.choices, len(spaces.action)
        own["entropy"] = 0.4 * math.log(choices) if choices else -actions / 2
        wider = {"width": 128, "update_every": 25, "learning_rate": 1e-3}
        return super().defaults(spaces, steps) | own | by_size(spaces, {}, wider)

    def needs(self, spaces: Spaces) -> dict[str, float]:
        rows = self.updates * self.update_every * self.batch
        return super().needs(spaces) | {"updates, update_every or batch": rows * spaces.columns}

    @property
    def reach(self) -> Reach:
        return Reach()

    def discount_for(self, is_endless: bool) -> float:
        return self.discount

    def learner(self, task: Task) -> Learner:
        return SACLearner(self, task)


Own = TypeVar("Own", bound=SAC)


class SACLearner(PolicyLearner[Own]):
    policy_kind = ActorCritic

    def __init__(self, method: Own, task: Task, *, with_model: bool = True) -> None:
        if method.reach.lookahead:
            paths.check_amounts(task.spaces, f"{method.name} with a lookahead")
        super().__init__(method, task, with_model=with_model)
        self.state["scaled"] = np.array(0)

    def improve(self, rows: Floats, step: int) -> None:
        method = self.method
        if step % method.update_every and self.state["learned"]:
            return
        discount = method.discount_for(not Transitions.of(rows, self.spaces).terminated.any())
        if len(rows) > 1.01 * self.state["scaled"]:
            policy = self.state["policy"].rescaled(rows, discount)
            self.adopt(step, {}, policy=policy, scaled=np.array(len(rows)))
        random = self.luck(Purpose.POLICY, step)
        groups = math.ceil(method.updates * method.update_every / method.actor_every)
        batches = self.batches(rows, step, random, (groups, method.actor_every, method.batch))
        learning_rate = method.learning_rate * (1 - 0.8 * min(step / method.settle_steps, 1) ** 2)
        horizon = self.horizon_at(step)
        rates = Rates(discount, learning_rate, method.target_rate, method.entropy, horizon)
        world = self.world if any(method.reach) else None
        policy, figures = soft_updates.update(
            self.state["policy"], world, method.reach, batches, rates, new_key(random)
        )
        self.adopt(step, figures, policy=policy)

    def horizon_at(self, step: int) -> int:
        """How many steps a rollout of the model has now."""
        return 0

    def batches(
        self, rows: Floats, step: int, random: np.random.Generator, shape: tuple[int, int, int]
    ) -> Any:
        return sample(rows, random, *shape)
