"""What `diagnose` measures. Each measure is a frame."""

from dataclasses import replace
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from jax import Array

from regretless.control.agents import paths
from regretless.control.agents.neural import forecast
from regretless.control.agents.policies import Policy
from regretless.control.models import trust
from regretless.control.models.imagination import Imagination
from regretless.control.models.trust import Rollouts
from regretless.control.models.units import Units
from regretless.control.networks import new_key
from regretless.control.transitions import Transitions
from regretless.numerics.arrays import Floats
from regretless.numerics.workers import Progress

LEVELS = 0.5, 0.6, 0.7, 0.8, 0.9, 0.95
DISTANCES = 0, 0.5, 1, 2, 4, 8
HORIZONS = 1, 3, 10, 30, 100, 200
_HASTE = {"xla_cpu_use_fusion_emitters": False, "xla_backend_optimization_level": 1}


def errors(rollouts: Rollouts, starts: Floats, spreads: Floats) -> pl.DataFrame:
    """Beside the model's errors stands that of expecting everything to stay as at the `starts`."""
    own, unchanged = (
        trust.errors(each, spreads)
        for each in (
            rollouts,
            rollouts._replace(particles=np.broadcast_to(starts, (1, *rollouts.real.shape))),
        )
    )
    steps = np.arange(len(own.total))
    return pl.DataFrame(
        {
            "steps": steps + 1,
            "stretches": rollouts.valid.sum(axis=1)[steps],
            "error": own.total,
            "compounded": own.compounded,
            "unchanged": unchanged.total,
        }
    )


def calibration(rollouts: Rollouts, varies: Any, random: np.random.Generator) -> pl.DataFrame:
    """The share of real values within each central interval of the particles, at each step.

    A value's rank among the particles is uniform if they are right. Ties break at random.
    """
    real, particles = (each[..., : len(varies)] for each in rollouts[:2])
    below, equal = (particles < real).sum(axis=0), (particles == real).sum(axis=0)
    ranks = (below + random.random(real.shape) * (equal + 1)) / (len(particles) + 1)
    offsets = [
        abs(2 * each[kept][:, varies] - 1) for each, kept in zip(ranks, rollouts.valid, strict=True)
    ]
    rows = [
        (step, level, np.mean(each < level))
        for step, each in enumerate(offsets, 1)
        if each.size
        for level in LEVELS
    ]
    schema = {"steps": pl.Int64, "level": pl.Float64, "coverage": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row")


def uncertainty(
    world: Imagination, trained: Floats, rows: Floats, random: np.random.Generator
) -> pl.DataFrame:
    """At these transitions' states, and so many standard deviations away in random directions."""
    seen, data = world.spaces.observation, Transitions.of(rows, world.spaces)
    past = Transitions.of(trained, world.spaces)
    direction = np.zeros(data.observation.shape)
    direction[:, seen.reals] = random.normal(size=(len(rows), len(seen.reals)))
    direction *= past.observation.std(axis=0) / max(len(seen.reals), 1) ** 0.5
    spreads = np.asarray(Units.of(past, world.spaces).targets.spread)
    scale, found = np.where(spreads > 0, spreads, np.inf), []
    for distance in DISTANCES:
        made = forecast(world.model, data.observation + distance * direction, data.action)
        squares = (np.asarray(each, float) / scale for each in (made.noise, made.uncertainty))
        sizes = (np.sqrt((x**2).mean(axis=0).sum() / max((spreads > 0).sum(), 1)) for x in squares)
        found.append((float(distance), *sizes))
    return pl.DataFrame(found, ["distance", "noise", "uncertainty"], orient="row")


def trajectories(rollouts: Rollouts, names: list[str], origin: Floats, count: int) -> pl.DataFrame:
    """Some of the longest stretches, with the particles' mean and their central 90%."""
    lengths, frames = rollouts.valid.sum(axis=0), []
    longest = np.flatnonzero(lengths == lengths.max())
    chosen = np.unique(longest[np.linspace(0, len(longest) - 1, count).astype(int)])
    for number, stretch in enumerate(chosen, 1):
        real = rollouts.real[: lengths[stretch], stretch, : len(names)] + origin
        particles = rollouts.particles[:, : lengths[stretch], stretch, : len(names)] + origin
        low, high = np.quantile(particles, [0.05, 0.95], axis=0)
        values = {"real": real, "mean": particles.mean(axis=0), "low": low, "high": high}
        places = {
            "stretch": number,
            "name": np.repeat(names, len(real)),
            "steps": np.tile(np.arange(len(real)) + 1, len(names)),
        }
        frames.append(pl.DataFrame(places | {key: x.T.ravel() for key, x in values.items()}))
    return pl.concat(frames).fill_nan(None)


def gradients(
    policy: Policy,
    world: Imagination,
    starts: Floats,
    discount: float,
    luck: np.random.Generator,
    progress: Progress,
) -> pl.DataFrame:
    """The length of the gradient of the imagined return in the policy's weights, over the starts.

    `agreement` is the length of the mean direction: 1 if all starts pull one way.
    """
    rows, keys = [], np.array([new_key(luck) for _ in starts])
    slopes, world = _compiled_slopes(), replace(world, known=())
    for horizon in HORIZONS:
        discounts = discount * (np.arange(HORIZONS[-1]) < horizon - 1)
        found = np.asarray(slopes(policy, world, starts, discounts, keys), float)
        has_size = np.isfinite(found).all(axis=1)
        sizes = np.full(len(found), float(np.finfo(np.float32).max))  # where it has overflowed
        sizes[has_size] = np.linalg.norm(found[has_size], axis=1)
        directions = found[has_size] / np.maximum(sizes[has_size, None], 1e-300)
        agreement = np.linalg.norm(directions.sum(axis=0)) / len(found)
        rows.append((horizon, *np.quantile(sizes, [0.5, 0.1, 0.9]), agreement))
        progress(len(rows) / len(HORIZONS))
    return pl.DataFrame(rows, ["horizon", "median", "low", "high", "agreement"], orient="row")


@cache
def _compiled_slopes() -> Any:
    """It runs only a few times, so compiling is most of its cost."""
    try:
        jax.jit(jnp.negative, compiler_options=_HASTE)(0.0)
    except (jax.errors.JaxRuntimeError, ValueError):  # XLA's options change between versions.
        return jax.jit(_slopes)
    return jax.jit(_slopes, compiler_options=_HASTE)


def _slopes(
    policy: Policy, world: Imagination, starts: Array, discounts: Array, keys: Array
) -> Array:
    def slope(start: Array, key: Array) -> Array:
        given = policy, world, start[None], discounts, 0.0, key
        gradient = jax.grad(paths.expected_return)(policy.actor.value, *given)
        return jnp.concat([each.ravel() for each in jax.tree.leaves(gradient)])

    return jax.vmap(slope)(starts, keys)
