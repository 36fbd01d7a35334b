"""A Gaussian process for each target."""

import math
from dataclasses import replace
from functools import reduce
from typing import Any, ClassVar, Literal, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from regretless.control.models import kernels
from regretless.control.models.base import Forecast, Hypotheses, Model, ModelSettings, Outcome
from regretless.control.models.kernels import Kernel, Posterior
from regretless.control.models.moments import moments
from regretless.control.models.units import Units
from regretless.control.networks import Scale, on_device
from regretless.control.spaces import Spaces
from regretless.control.transitions import Transitions
from regretless.errors import InputError
from regretless.numerics.arrays import Floats
from regretless.numerics.blas import one_thread
from regretless.settings import Whole

_WAVES = 64  # random features in a draw from the prior
_MOST_ROWS, _MOST_INPUTS = 20_000, 50
# A target of two values would get a spike at each event, and rule inputs out on little evidence.
_EVENT = 0.5, 1.5  # its least noise and its longest length
_CHUNK = 256  # rows
_COSINE = [(-1) ** n / math.factorial(2 * n) for n in reversed(range(13))]


class GP(ModelSettings):
    """Independent Gaussian processes for the change of each amount, the reward and termination.

    Deisenroth and Rasmussen (2011). Each has a length for every input, tuned on up to `tuning`
    transitions. Up to `points` transitions the posterior is exact, and beyond that it has so many
    inducing points. Its `members` are whole functions drawn from it (Wilson, Borovitskiy, Terenin,
    Mostowsky and Deisenroth 2020). Termination is regressed like an amount and clipped. It, and
    any target of two values, is smoothed, and returns to its mean away from the data in any input.

    It computes in 64 bits. With the `least_noise`, in units of a target's spread, and a jitter,
    every matrix that it factorizes is positive definite.
    """

    real: ClassVar[Any] = np.float64

    kind: Literal["gp"] = "gp"
    points: Whole = Field(default=200, ge=1, le=2_000)
    tuning: Whole = Field(default=300, ge=1, le=2_000)
    members: Whole = Field(default=4, ge=1, le=32)
    least_noise: float = Field(default=0.01, ge=1e-4, le=1)

    def needs(self, spaces: Spaces) -> dict[str, float]:
        return {"model.points": 8 * (len(spaces.observation) + 2) * self.points**2}

    def step_needs(self, spaces: Spaces, propagation: str) -> float:
        seen = len(spaces.observation)  # In 64 bits, each number counts twice.
        if propagation == "moments":
            return seen * (seen + 1) * self.points**2
        return 2 * self.members * (seen + 2) * (self.points + _WAVES)

    def new(self, spaces: Spaces, random: np.random.Generator) -> Model:
        seen, inputs = spaces.observation, spaces.observation.features + spaces.action.features
        for at in seen.categories:
            raise InputError(f"gp predicts amounts, and {seen.names[at]} is a category.")
        if inputs > _MOST_INPUTS:
            raise InputError(
                f"gp takes up to {_MOST_INPUTS} numbers observed and controlled, not "
                f"{inputs:,}. Use the ensemble."
            )
        prior = kernels.posterior(
            Kernel(np.ones(inputs), 1, 1), np.zeros((1, inputs)), np.zeros(1), self.points
        )
        scales = Units.blank(spaces), Scale.blank(1)
        return _GP(spaces, _stacked([prior] * (len(seen) + 2)), *scales, self)


def _stacked(processes: list[Posterior]) -> Any:
    return on_device(jax.tree.map(lambda *each: np.stack(each), *processes))


class _GP(Model):
    processes: Posterior
    units: Units
    ending: Scale
    settings: GP = eqx.field(static=True)

    @one_thread()
    def fitted(self, rows: Floats, random: np.random.Generator) -> tuple[Self, dict[str, float]]:
        settings, order = self.settings, random.permutation(len(rows))[:_MOST_ROWS]
        data = Transitions.of(rows[order], self.spaces)
        units, ending = Units.of(data, self.spaces), Scale.of(data.terminated[:, None])
        scaled = replace(self, units=units, ending=ending)
        # In chunks of one size, so that nothing is compiled again.
        chunks = np.resize(order, (-(-len(order) // _CHUNK), _CHUNK))
        examples = zip(*(_examples(scaled, rows[each]) for each in chunks), strict=True)
        inputs, targets = (np.concatenate(each)[: len(order)] for each in examples)
        processes, errors = [], []
        for target in targets.T:
            some = slice(settings.tuning if target.any() else 1)
            limits = _EVENT if len(np.unique(target)) == 2 else (settings.least_noise,)
            kernel = kernels.tuned(inputs[some], target[some], *limits)
            processes.append(kernels.posterior(kernel, inputs, target, settings.points))
            errors.append(kernels.left_out(processes[-1], inputs, target))
        scaled = replace(scaled, processes=_stacked(processes))
        squared_error, variance = np.mean(errors[:-1], axis=0)
        return scaled, {
            "model_error": np.sqrt(squared_error),
            "model_noise": np.sqrt(np.mean([each.kernel.noise**2 for each in processes[:-1]])),
            "model_uncertainty": np.sqrt(variance),
        }

    def drawn(self, key: Array, members: int | None = None) -> Hypotheses:
        keys = jax.random.split(key, (members or self.settings.members, len(self.processes.points)))
        functions = jax.vmap(jax.vmap(_function), (None, 0))(self.processes, keys)
        return _Functions(self.spaces, self, functions)

    def outcome(self, observations: Array, targets: Array) -> Outcome:
        reached = self.units.reached(targets[..., :-1], observations)
        ending = self.ending.center + self.ending.spread * targets[..., -1]
        return Outcome(reached[..., :-1], reached[..., -1], ending.clip(0, 1))


@jax.jit
def _examples(model: _GP, rows: Array) -> tuple[Array, Array]:
    data = Transitions.of(rows, model.spaces)
    targets = model.units.wanted(data), model.ending.standardized(data.terminated[:, None])
    return model.units.features(data.observation, data.action), jnp.concat(targets, axis=1)


class _Function(NamedTuple):
    """A draw from the prior as a sum of waves, and the points' weights that correct it."""

    frequencies: Array
    phases: Array
    amplitudes: Array
    weights: Array

    def prior(self, inputs: Array) -> Array:
        return cosine(inputs @ self.frequencies + self.phases) @ self.amplitudes


def cosine(angles: Array) -> Array:
    """To 1e-12, by Taylor's series. In 64 bits, XLA's own does not vectorize."""
    squares = (angles - 2 * np.pi * jnp.round(angles / (2 * np.pi))) ** 2
    return reduce(lambda total, term: total * squares + term, _COSINE, jnp.zeros(()))


def _function(process: Posterior, key: Array) -> _Function:
    (count, columns), kernel, keys = process.points.shape, process.kernel, jax.random.split(key, 5)
    function = _Function(
        jax.random.normal(keys[0], (columns, _WAVES)) / kernel.lengths[:, None],
        jax.random.uniform(keys[1], (_WAVES,), maxval=2 * np.pi),
        jax.random.normal(keys[2], (_WAVES,)) * kernel.signal * np.sqrt(2 / _WAVES),
        process.weights,
    )
    jitter = jax.random.normal(keys[3], (count,)) * kernel.signal * np.sqrt(kernels.JITTER)
    prior = process.whiten @ (function.prior(process.points) + jitter)
    change = process.root @ jax.random.normal(keys[4], (count,)) - prior
    return function._replace(weights=process.weights + change @ process.whiten)


def _similarities(process: Posterior, inputs: Array) -> Any:
    """The kernel of each row with each point."""
    rows, points = inputs / process.kernel.lengths, process.points / process.kernel.lengths
    halves = (rows**2).sum(axis=1, keepdims=True) / 2 + (points**2).sum(axis=1) / 2
    return process.kernel.signal**2 * jnp.exp(rows @ points.T - halves)


class _Functions(Hypotheses):
    model: _GP
    functions: _Function  # members by targets

    @property
    def members(self) -> int:
        return len(self.functions.weights)

    @property
    def cloud(self) -> int:
        return 2 * len(self.spaces.observation)

    def step(self, observations: Array, actions: Array, key: Array, *, alike: bool) -> Outcome:
        def value(process: Posterior, function: _Function, inputs: Array) -> Any:
            return function.prior(inputs) + _similarities(process, inputs) @ function.weights

        processes, inputs = self.model.processes, self.model.units.features(observations, actions)
        of_member = jax.vmap(value, (0, 0, None), -1)
        targets = jax.vmap(of_member, (None, 0, 0))(processes, self.functions, inputs)
        noise = processes.kernel.noise.at[-1].set(0)  # Termination stays a probability.
        luck = jax.random.normal(key, (self.members, 1 if alike else inputs.shape[1], len(noise)))
        return self.model.outcome(observations, targets + noise * luck)

    def expected(self, observations: Array, actions: Array) -> Outcome:
        return self.model.outcome(observations, self._predicted(observations, actions)[0])

    def forecast(self, observations: Array, actions: Array) -> Forecast:
        mean, variance = (each[:, :-1] for each in self._predicted(observations, actions))
        units, spread = self.model.units, self.model.units.targets.spread
        return Forecast(
            units.reached(mean, observations),
            jnp.broadcast_to(self.model.processes.kernel.noise[:-1] * spread, mean.shape),
            jnp.sqrt(variance) * spread,
            jnp.sqrt((variance * (spread > 0)).mean(axis=-1)),
        )

    def matched(self, observations: Array, actions: Array, key: Array, *, alike: bool) -> Outcome:
        """In closed form, for the normal with the particles' mean and covariance.

        The new particles are the cubature points of the result, so a policy, bounds and supplied
        functions apply to them as to any others.
        """
        return jax.vmap(self._matched, 1, 1)(observations, actions)

    def _matched(self, seen: Array, actions: Array) -> Outcome:
        (cloud, size), units = seen.shape, self.model.units
        inputs, spread = units.features(seen, actions), units.targets.spread[:-1]
        offsets = inputs - inputs.mean(axis=0)
        found = moments(
            self.model.processes, inputs.mean(axis=0), offsets.T @ offsets / cloud, size
        )
        own = (seen - seen.mean(axis=0)) / jnp.where(spread > 0, spread, np.inf)
        shared = own.T @ offsets @ found.slopes / cloud
        covariance = own.T @ own / cloud + found.covariance + shared + shared.T
        # A difference of large sums may fall short of positive definite.
        root = jnp.linalg.cholesky(covariance + jnp.diag(1e-6 * jnp.diag(covariance) + 1e-4))
        points = jnp.pad(np.sqrt(size) * jnp.concat([root.T, -root.T]), ((0, 0), (0, 2)))
        center = jnp.broadcast_to(seen.mean(axis=0), seen.shape)
        return self.model.outcome(center, found.mean + points)

    def _predicted(self, observations: Array, actions: Array) -> tuple[Array, Array]:
        """The posterior's means and variances, rows by targets."""
        inputs = self.model.units.features(observations, actions)

        def of_target(process: Posterior) -> tuple[Array, Array]:
            similarities = _similarities(process, inputs)
            return similarities @ process.weights, kernels.variances(process, similarities)

        return jax.vmap(of_target, 0, -1)(self.model.processes)
