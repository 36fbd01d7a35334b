"""Soft actor-critic on short rollouts of the model that branch from real states."""

from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from regretless.control.agents.base import Task, by_size
from regretless.control.agents.expanding import Expanding, ExpandingLearner
from regretless.control.agents.policies import Policy
from regretless.control.models.imagination import Imagination
from regretless.control.networks import new_key
from regretless.control.spaces import Spaces
from regretless.control.transitions import Transitions, sample
from regretless.numerics.arrays import Floats
from regretless.settings import Whole

_LEAST_LANE = 12  # steps


class Branching(Expanding):
    """With `disagreement`, a rollout also stops where the members' means differ by more than that
    share of the typical change. An imagined transition keeps its probability of termination, and
    not a draw of it.
    """

    disagreement: float | None = Field(default=None, gt=0)
    imagined: Whole = Field(default=400, ge=1, le=10_000)  # transitions for each real step
    retain: Whole = Field(default=200, ge=1, le=100_000)  # real steps' worth of them
    real_share: float = Field(default=0.05, ge=0, le=1)  # of a batch

    def defaults(self, spaces: Spaces, steps: int) -> dict[str, Any]:
        shared = super().defaults(spaces, steps)
        own = {"imagined": 25 * shared["updates"], "retain": by_size(spaces, 200, 400)}
        return shared | own

    def needs(self, spaces: Spaces) -> dict[str, float]:
        rows = self.imagined * max(self.retain, self.update_every)
        return super().needs(spaces) | {"imagined, retain or update_every": rows * spaces.columns}


Own = TypeVar("Own", bound=Branching)


class BranchingLearner(ExpandingLearner[Own]):
    def __init__(self, method: Own, task: Task) -> None:
        super().__init__(method, task)
        size = method.imagined * method.retain, task.spaces.columns
        self.state |= {"imagined": np.zeros(size, np.float32), "written": np.array(0)}

    def batches(
        self, rows: Floats, step: int, random: np.random.Generator, shape: tuple[int, int, int]
    ) -> Any:
        imagined = self._imagine(rows, step, random)
        real = round(self.method.real_share * shape[-1]) if len(imagined) else shape[-1]
        batches = sample(imagined if len(imagined) else rows, random, *shape)
        batches[:, :, :real] = sample(rows, random, *shape[:-1], real)
        return batches

    def _imagine(self, rows: Floats, step: int, random: np.random.Generator) -> Any:
        """Add rollouts to the ring of imagined transitions, and return those that it holds."""
        method, ring, written = self.method, self.state["imagined"], int(self.state["written"])
        length = method.most_steps * -(-_LEAST_LANE // method.most_steps)
        lanes = -(-method.imagined * method.update_every // length)
        starts = sample(Transitions.of(rows, self.spaces).observation, random, length, lanes)
        found, trusted = rollouts(
            *(self.state["policy"], self.world, starts, self.horizon_at(step)),
            *(method.disagreement, new_key(random)),
        )
        found = np.asarray(found)[np.asarray(trusted)][: len(ring)]
        figures = {"trusted": float(np.mean(np.asarray(trusted)))}
        self.adopt(step, figures, written=np.array(written + len(found)))
        ring[np.arange(written, written + len(found)) % len(ring)] = found
        return ring[: written + len(found)]


@partial(jax.jit, static_argnames="disagreement")
def rollouts(
    policy: Policy,
    world: Imagination,
    starts: Array,
    horizon: int,
    disagreement: float | None,
    key: Array,
) -> tuple[Array, Array]:
    """Rows of transitions, steps by lanes, and whether the model is trusted on each.

    A lane whose rollout has ended goes on from that step's real state in `starts`.
    """
    drawing, key = jax.random.split(key)
    world = world.begun(drawing)

    def step(lanes: tuple[Array, Array], given: tuple[Array, Array]) -> tuple[Any, Any]:
        (seen, left), (start, (acting, moving, ending)) = lanes, given
        seen, left = jnp.where(left[:, None] > 0, seen, start), jnp.where(left > 0, left, horizon)
        action = policy.options(policy.actor.value, policy.features(seen), acting, True).action
        following, reward, ended = world.step_rows(seen, action, moving)
        row = Transitions(seen, action, reward, following, ended, jnp.zeros_like(ended)).rows()
        trusted = jnp.isfinite(row).all(axis=-1)
        if disagreement is not None:
            trusted &= world.hypotheses.forecast(seen, action).disagreement <= disagreement
        goes_on = trusted & ~jax.random.bernoulli(ending, ended)
        return (following, (left - 1) * goes_on), (row, trusted)

    lanes = starts[0], jnp.zeros(starts.shape[1], int)
    return jax.lax.scan(step, lanes, (starts, jax.random.split(key, (len(starts), 3))))[1]  # type: ignore[no-any-return]
