"""Probabilistic ensembles with trajectory sampling."""

from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from regretless.control.agents.base import Actor, Learner, Task
from regretless.control.agents.neural import NeuralLearner
from regretless.control.agents.settings import ModelBased
from regretless.control.models.gp import GP
from regretless.control.models.imagination import Imagination
from regretless.control.networks import new_key
from regretless.control.planners.icem import ICEM, Plan
from regretless.control.spaces import Spaces
from regretless.numerics.arrays import Floats


class PETS(ModelBased):
    """At each step, search the model for the best sequence of actions and take its first.

    Chua, Calandra, McAllister and Levine (2018). By default a sequence is rated by one particle
    for each member, which it keeps throughout. All sequences meet the same luck, and a reward is
    weighted by the probability that the episode has lasted. A discrete action is the largest of its
    columns.
    """

    name: ClassVar[str] = "pets"
    takes_gp: ClassVar[bool] = True

    planner: ICEM = ICEM()

    def defaults(self, spaces: Spaces, steps: int) -> dict[str, Any]:
        """A Gaussian process's mean is tame far from its data, and a tenth of its draws' cost."""
        own = {"propagation": "mean"} if isinstance(self.model, GP) else {}
        return super().defaults(spaces, steps) | own

    def needs(self, spaces: Spaces) -> dict[str, float]:
        planner, step = self.planner, self.model.step_needs(spaces, self.propagation)
        plans = planner.population * (planner.horizon * spaces.action.features + step)
        return super().needs(spaces) | {"planner.population or the model's size": plans}

    def learner(self, task: Task) -> Learner:
        return _Learner(self, task)


class _Learner(NeuralLearner[PETS]):
    def trained_actor(self, random: np.random.Generator) -> Actor:
        planner = self.method.planner
        plan = planner.first_plan(self.spaces.action.features)

        def act(observation: Floats, explore: bool) -> Floats:
            nonlocal plan
            discount, key = self.method.discount, new_key(random)
            plan, action = replan(planner, self.world, observation, plan, discount, key)
            return np.asarray(action)

        return act


@partial(jax.jit, static_argnames="planner")
def replan(
    planner: ICEM, world: Imagination, observation: Array, last: Plan, discount: float, key: Array
) -> tuple[Plan, Array]:
    drawing, searching, moving = jax.random.split(key, 3)
    score = partial(returns, world.begun(drawing), observation, discount, moving)
    plan = planner.search(lambda sequences: score(_actions(world, sequences)), last, searching)
    return plan, _actions(world, plan.elites[0, 0])


def returns(
    world: Imagination, start: Array, discount: float, key: Array, sequences: Array
) -> Array:
    """The expected return of each of `sequences[count, steps, columns]`."""
    particles = world.particles, len(sequences)

    def step(state: tuple[Array, Array], given: tuple[Array, Array]) -> tuple[Any, Array]:
        (seen, weight), (actions, own) = state, given
        actions = jnp.broadcast_to(actions, (*particles, actions.shape[-1]))
        following, reward, ended = world.step(seen, actions, own, alike=True)
        return (following, weight * discount * (1 - ended)), (weight * reward).mean(axis=0)

    first = jnp.broadcast_to(start, (*particles, len(start))), jnp.ones(particles)
    steps = sequences.swapaxes(0, 1), jax.random.split(key, sequences.shape[1])
    return jax.lax.scan(step, first, steps)[1].sum(axis=0)


def _actions(world: Imagination, columns: Array) -> Array:
    if not world.spaces.choices:
        return columns
    return columns.argmax(axis=-1, keepdims=True).astype(float)
