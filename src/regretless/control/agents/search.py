"""Policy search: gradient ascent on the return that the model expects, with no learned value."""

from dataclasses import replace
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from pydantic import Field

from regretless.control.agents import paths
from regretless.control.agents.base import Task
from regretless.control.agents.neural import PolicyLearner, Purpose
from regretless.control.agents.policies import Policy
from regretless.control.agents.settings import ModelBased, PolicyBased
from regretless.control.models.imagination import Imagination
from regretless.control.networks import Trained, new_key
from regretless.control.spaces import Spaces
from regretless.control.transitions import Transitions, sample
from regretless.errors import DivergenceError
from regretless.numerics.arrays import Floats
from regretless.settings import Whole

_MOST_DROPPED = 0.9


class Search(PolicyBased, ModelBased):
    """After each fit, `updates` steps up the gradient of the return from a `batch` of real states.

    Starting from every state seen, and not from one normal distribution, is what lets it cope with
    wide starts.
    """

    horizon: Whole = Field(default=40, ge=1, le=1_000)
    updates: Whole = Field(default=100, ge=1, le=10_000)
    exploration: float = Field(default=0.2, ge=0, le=1)  # a share of the policy's own randomness

    def needs(self, spaces: Spaces) -> dict[str, float]:
        step = self.model.step_needs(spaces, self.propagation)
        # Where moments are matched, a step is computed again and not kept for the gradient.
        kept = (step if self.propagation != "moments" else 0) + self.width * self.depth
        return super().needs(spaces) | {
            "updates or batch": self.updates * self.batch * len(spaces.observation),
            "horizon, batch or the model's size": 4 * self.batch * (self.horizon * kept + step),
        }

    def search_defaults(self, spaces: Spaces, steps: int) -> dict[str, Any]:
        own = {"fit_every": max(100, steps // 12), "exploration": 1 if spaces.choices else 0.2}
        return own | {"width": 32, "batch": 32, "updates": 100, "learning_rate": 1e-2}


Own = TypeVar("Own", bound=Search)


class SearchLearner(PolicyLearner[Own]):
    def __init__(self, method: Own, task: Task) -> None:
        paths.check_amounts(task.spaces, method.name)
        super().__init__(method, task)
        self.exploration = method.exploration

    def improve(self, rows: Floats, step: int) -> None:
        if self.state["fitted"] != step:
            return
        method, random = self.method, self.luck(Purpose.POLICY, step)
        seen = Transitions.of(rows, self.spaces).observation
        policy, found, dropped = _ascend(
            self.state["policy"].rescaled(rows, method.discount),
            self.world,
            sample(seen, random, method.updates, method.batch),
            np.full(method.horizon, method.discount, rows.dtype),
            *(method.learning_rate, method.exploration, new_key(random)),
        )
        if dropped > _MOST_DROPPED:
            raise DivergenceError(
                f"Learning diverged at step {step:,}: {dropped:.0%} of the policy's gradients "
                "overflowed. Try a shorter horizon."
            )
        self.adopt(step, {}, policy=policy)
        self.figures["imagined_return"] = float(found)


@jax.jit
def _ascend(
    policy: Policy,
    world: Imagination,
    starts: Array,
    discounts: Array,
    learning_rate: float,
    explore: float,
    key: Array,
) -> tuple[Policy, Array, Array]:
    """Also the mean return in the last quarter of the updates, and the share that overflowed."""
    slope = jax.value_and_grad(paths.expected_return)

    def update(actor: Trained, given: tuple[Array, ...]) -> tuple[Trained, Any]:
        seen, rate, own = given
        value, gradient = slope(actor.value, policy, world, seen, discounts, explore, own)
        is_dropped = ~jnp.isfinite(optax.tree.norm(gradient))
        return actor.stepped(paths.direction(gradient), -rate), (value, is_dropped)

    rates = learning_rate * jnp.linspace(1, 0.05, len(starts))
    keys = jax.random.split(key, len(starts))
    actor, (values, dropped) = jax.lax.scan(update, policy.actor, (starts, rates, keys))
    return replace(policy, actor=actor), values[3 * len(values) // 4 :].mean(), dropped.mean()
