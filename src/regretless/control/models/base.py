"""What agents ask of a model of the environment."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax import Array

from regretless.control.agents.base import Sized
from regretless.control.spaces import Spaces
from regretless.numerics.arrays import Floats


class Outcome(NamedTuple):
    """One draw of the next observation and the reward, and the chance that the episode ends."""

    next_observation: Array
    reward: Array
    terminated: Array


class Forecast(NamedTuple):
    """For each amount that is observed and then the reward: rows by those, in their own units."""

    mean: Array
    noise: Array  # the standard deviation that is the environment's own
    uncertainty: Array  # and that of the mean, which more data would remove
    disagreement: Array  # for each row, the typical uncertainty in units of the typical change


class Hypotheses(eqx.Module):
    """So many `members`, each of which is one way that the environment may work."""

    spaces: Spaces = eqx.field(static=True)

    @property
    @abstractmethod
    def members(self) -> int: ...

    @abstractmethod
    def step(self, observations: Array, actions: Array, key: Array, *, alike: bool) -> Outcome:
        """The outcomes of `[members, rows]`, each under its own. Rows may have `alike` luck."""

    @abstractmethod
    def expected(self, observations: Array, actions: Array) -> Outcome:
        """The mean outcome of each row."""

    @abstractmethod
    def forecast(self, observations: Array, actions: Array) -> Forecast: ...

    @property
    def cloud(self) -> int:
        """How many particles stand for a normal distribution of observations."""
        return self.members * -(-(len(self.spaces.observation.reals) + 2) // self.members)

    def matched(self, observations: Array, actions: Array, key: Array, *, alike: bool) -> Outcome:
        """The outcomes of `[cloud, rows]`, as particles of a normal with their mean and covariance.

        As in Gal, McAllister and Rasmussen (2016), but the particles are mixed by a random rotation
        that keeps both moments exactly (Sakov and Oke 2008), where fresh draws would add noise.
        """
        (cloud, rows), (moving, mixing) = observations.shape[:2], jax.random.split(key)

        def moved(seen: Array, done: Array, own: Array) -> Outcome:
            return self.step(seen, done, own, alike=alike)

        seen, done = (x.reshape(-1, self.members, *x.shape[1:]) for x in (observations, actions))
        outcome = jax.vmap(moved)(seen, done, jax.random.split(moving, cloud // self.members))
        following, reward, ended = (x.reshape(cloud, rows, *x.shape[3:]) for x in outcome)
        mean = following.mean(axis=0)
        mixed = mean + jnp.tensordot(_rotation(mixing, cloud), following - mean, 1)
        is_amount = np.isin(np.arange(following.shape[-1]), self.spaces.observation.reals)
        ended = jnp.broadcast_to(ended.mean(axis=0), ended.shape)
        return Outcome(jnp.where(is_amount, mixed, following), reward, ended)


def _rotation(key: Array, size: int) -> Array:
    """A random orthogonal map of the vectors that sum to 0."""
    basis = jnp.asarray(scipy.linalg.helmert(size))
    return basis.T @ jax.random.orthogonal(key, size - 1) @ basis


class Model(eqx.Module):
    """A belief about the environment. It is a JAX tree, whose leaves are what is saved."""

    spaces: Spaces = eqx.field(static=True)

    @abstractmethod
    def fitted(self, rows: Floats, random: np.random.Generator) -> tuple[Self, dict[str, float]]:
        """The model after learning from all real transitions, and figures on how that went."""

    @abstractmethod
    def drawn(self, key: Array, members: int | None = None) -> Hypotheses:
        """Draws from the belief, as many as its settings say. An ensemble gives all its members."""


class ModelSettings(Sized):
    """The settings of one kind of model."""

    real: ClassVar[Any] = np.float32  # that it and its agent compute in

    kind: Any

    def model_post_init(self, context: Any) -> None:
        self.__pydantic_fields_set__.add("kind")  # Choosing the class is choosing the kind.

    @abstractmethod
    def step_needs(self, spaces: Spaces, propagation: str) -> float:
        """About how many numbers one imagined step takes, for all particles of a trajectory."""

    @abstractmethod
    def new(self, spaces: Spaces, random: np.random.Generator) -> Model: ...
