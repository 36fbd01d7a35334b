"""Fitting networks to transitions by stochastic gradient descent, checked on held-out ones."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from regretless.control.agents.base import by_size
from regretless.control.models.base import Model, ModelSettings
from regretless.control.models.perceptrons import Losses, Perceptrons
from regretless.control.models.units import Units
from regretless.control.networks import Trained, new_key
from regretless.control.spaces import Spaces
from regretless.control.transitions import Transitions, sample
from regretless.numerics.arrays import Floats
from regretless.settings import Whole

_FOLDS, _HELD_OUT = 16, 1_024


class NetworkSettings(ModelSettings):
    members: Whole = Field(default=5, ge=1, le=32)
    width: Whole = Field(default=64, ge=1, le=2_048)
    depth: Whole = Field(default=3, ge=1, le=8)
    updates: Whole = Field(default=400, ge=1, le=10_000)  # in each fit
    batch: Whole = Field(default=64, ge=1, le=4_096)
    learning_rate: float = Field(default=5e-3, gt=0)  # at the start of a fit; it falls to 0
    weight_decay: float = Field(default=0.01, ge=0)

    def defaults(self, spaces: Spaces, steps: int) -> dict[str, Any]:
        wider = {"members": 3, "width": 128, "updates": 600, "batch": 128, "learning_rate": 2e-3}
        return by_size(spaces, {}, wider, wider | {"width": 200})

    def needs(self, spaces: Spaces) -> dict[str, float]:
        ends = 3 * spaces.observation.features + spaces.action.features
        weights = self.members * self.width * (ends + (self.depth - 1) * self.width)
        rows = self.members * self.updates * self.batch
        return {
            # Adam's moments, the gradient and the fit before have as many each.
            "model.members, model.width or model.depth": 8 * weights,
            "model.members, model.updates or model.batch": rows * spaces.columns,
        }

    def step_needs(self, spaces: Spaces, propagation: str) -> float:
        cloud = len(spaces.observation) * (propagation == "moments")
        return (self.members + cloud) * self.width * self.depth


class NetworkModel(Model):
    """Stacks of parameters along a first axis, each of which learns from its own batches.

    Each leaves some transitions out. Those measure its error, and a fit that raises that error by a
    tenth is undone.
    """

    networks: Trained
    units: Units
    settings: NetworkSettings = eqx.field(static=True)

    @abstractmethod
    def drawn(self, key: Array, members: int | None = None) -> Perceptrons: ...

    @abstractmethod
    def objective(self, parameters: Any, rows: Array, count: Array, key: Array) -> Array:
        """What to minimize for a batch out of `count` transitions."""

    @abstractmethod
    def losses(self, parameters: Any, rows: Array) -> Losses: ...

    def uses(self, stack: int, count: int) -> Any:
        """How often a stack has each transition among its own. More do not change the first."""
        # Multiples of the golden ratio share no cycle with episodes.
        return (np.arange(count) * 0.6180339887 % 1 * _FOLDS).astype(int) != stack % _FOLDS

    def fitted(self, rows: Floats, random: np.random.Generator) -> tuple[Self, dict[str, float]]:
        scaled = replace(self, units=Units.of(Transitions.of(rows, self.spaces), self.spaces))
        batches, held = [], []
        for stack in range(len(jax.tree.leaves(self.networks.value)[0])):
            uses = self.uses(stack, len(rows))
            parts = rows.repeat(uses, axis=0), rows[uses == 0]
            learned, kept = (each if len(each) else rows for each in parts)
            batches.append(sample(learned, random, self.settings.updates, self.settings.batch))
            held.append(sample(kept, random, _HELD_OUT))
        networks, figures = _fit(
            scaled, np.stack(batches, axis=1), np.stack(held), len(rows), new_key(random)
        )
        return replace(scaled, networks=networks), {key: float(x) for key, x in figures.items()}


@jax.jit
def _fit(
    model: NetworkModel, batches: Array, held: Array, count: Array, key: Array
) -> tuple[Trained, dict[str, Array]]:
    settings, old = model.settings, model.networks

    def update(networks: Trained, step: tuple[Array, ...]) -> tuple[Trained, None]:
        rows, rate, own = step
        gradient = jax.grad(model.objective)(networks.value, rows, count, own)
        return networks.stepped(gradient, rate, settings.weight_decay), None

    done = (np.arange(len(batches)) + 1) / (len(batches) + 1)
    rates = jnp.asarray(settings.learning_rate * np.minimum(10 * done, 1 - done))
    new, _ = jax.lax.scan(update, old, (batches, rates, jax.random.split(key, len(batches))))
    before, after = (model.losses(each.value, held) for each in (old, new))
    amounts = len(model.units.targets.center)
    errors = [amounts * each.squared_error + each.surprise for each in (before, after)]
    worse = (errors[1] > 1.1 * errors[0]) & (old.moments.count > 0)

    def better(first: Array, second: Array) -> Array:
        return jnp.where(worse.reshape(-1, *[1] * (first.ndim - 1)), first, second)

    value, kept = jax.tree.map(better, (old.value, before), (new.value, after))
    new, data = new._replace(value=value), Transitions.of(held[0], model.spaces)
    forecast = replace(model, networks=new).drawn(key).forecast(data.observation, data.action)
    return new, {
        "model_loss": kept.loss.mean(),
        "model_error": jnp.sqrt(kept.squared_error.mean()),
        "model_noise": jnp.sqrt(kept.variance.mean()),
        "model_uncertainty": forecast.disagreement.mean(),
        "model_surprise": kept.surprise.mean(),
    }
