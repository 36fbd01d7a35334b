"""The schedule that all neural agents share: act at random, fit the model, improve the policy."""

import math
from abc import abstractmethod
from contextlib import AbstractContextManager
from enum import IntEnum
from typing import Any, ClassVar, Generic, TypeVar

import jax
import numpy as np
from jax import Array

from regretless.control.agents import policies
from regretless.control.agents.base import Actor, Learner, Task
from regretless.control.agents.settings import ModelBased, Neural, PolicyBased
from regretless.control.compilations import keep_compilations
from regretless.control.models.base import Forecast, Model
from regretless.control.models.imagination import Imagination
from regretless.control.models.known import Known
from regretless.control.networks import new_key
from regretless.control.transitions import Buffer, Transitions
from regretless.errors import DivergenceError, InputError
from regretless.limits import MOST_ARRAY_CELLS, MOST_NETWORK_INPUTS
from regretless.numerics.arrays import Floats
from regretless.storage.archive import Arrays

_LARGEST_FIGURE = 1e12  # in standardized units
_DRAWS = 64  # of a model's hypotheses, for a forecast


class Purpose(IntEnum):
    MODEL = 0
    POLICY = 1
    TRUST = 2


Own = TypeVar("Own", bound=Neural)


class NeuralLearner(Learner, Generic[Own]):
    """`state` is a tree of all arrays. A step that diverges leaves it as it was.

    Luck is keyed by the seed, the step and its purpose, so learning depends on the data alone.
    """

    catch_up: ClassVar[float] = 2_000

    def __init__(self, method: Own, task: Task, *, with_model: bool = True) -> None:
        self.method, self.spaces, self._seed, self.figures = method, task.spaces, task.seed, {}
        if (inputs := self.spaces.observation.features) > MOST_NETWORK_INPUTS:
            raise InputError(
                f"One-hot, an observation has {inputs:,} numbers, and a network takes up to "
                f"{MOST_NETWORK_INPUTS:,}. Try dyna-q."
            )
        for settings, numbers in method.needs(self.spaces).items():
            if numbers > MOST_ARRAY_CELLS:
                raise InputError(
                    f"These settings of {method.name} would hold {numbers:.1e} numbers at once, "
                    f"and the limit is {MOST_ARRAY_CELLS:.0e}. Lower {settings}."
                )
        keep_compilations()
        self._known = tuple(Known(*each, self.spaces) for each in task.known.items())
        self.real = method.model.real if isinstance(method, ModelBased) else np.float32
        # The steps of the last learning and the last fit, and how many rows that fit had.
        self.state: dict[str, Any] = dict.fromkeys(("learned", "fitted", "trained_on"), np.array(0))
        seen = len(self.spaces.observation)
        self.state |= {"origin": np.zeros(seen), "bounds": np.zeros((2, seen), self.real)}
        self._buffer = Buffer(self.spaces, self.real)
        if with_model and isinstance(method, ModelBased):
            self.has_model = True
            with self.precision():
                self.state["model"] = method.model.new(self.spaces, self.luck(Purpose.MODEL, 0))
        elif self._known:
            raise InputError(f"{method.name} has no model to use a reward or terminated function.")

    @property
    def world(self) -> Imagination:
        model, origin, bounds = (self.state[key] for key in ("model", "origin", "bounds"))
        return Imagination(model, origin, bounds, self._known, self.method.propagation)  # type: ignore[attr-defined]

    def precision(self) -> AbstractContextManager[Any]:
        """Within this, JAX computes in the model's bits. It holds for one thread."""
        return jax.enable_x64(self.real is np.float64)  # type: ignore[no-any-return]

    def luck(self, purpose: Purpose, step: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, purpose, step])

    def check(self, rows: Floats, earlier: Floats) -> None:
        for each in self._known:
            each.check(rows, earlier)

    def learn(self, rows: Floats, step: int) -> None:
        if step < self.method.random_steps:
            return
        first = Transitions.of(rows[0], self.spaces).observation
        self.state["origin"] = np.where(self.spaces.observation.whole, 0, first)
        self._buffer.extend(self.shifted(rows[len(self._buffer) :]))
        with self.precision():
            if self.has_model and self._is_fit_due(step):
                self.refit(self._buffer.rows, step)
            self.improve(self._buffer.rows, step)
        self.state["learned"] = np.array(step)

    def refit(self, rows: Floats, step: int) -> None:
        model, figures = self.state["model"].fitted(rows, self.luck(Purpose.MODEL, step))
        counts = {"fitted": np.array(step), "trained_on": np.array(len(rows))}
        self.adopt(step, figures, model=model, bounds=self._bounds(rows), **counts)

    def improve(self, rows: Floats, step: int) -> None:
        """Learn what else is due, such as a policy."""

    def adopt(self, step: int, figures: dict[str, Any], **state: Any) -> None:
        figures = {name: float(value) for name, value in figures.items()}
        for name, value in figures.items():
            if not math.fabs(value) < _LARGEST_FIGURE:
                rate = "model.learning_rate" if name.startswith("model") else "learning_rate"
                raise DivergenceError(
                    f"Learning diverged at step {step:,}: {name} is {value:g}. Try a lower {rate}."
                )
        self.state, self.figures = self.state | state, self.figures | figures

    def actor(self, random: np.random.Generator) -> Actor:
        trained, choices = self.trained_actor(random), self.spaces.choices

        def act(observation: Floats, explore: bool) -> Floats:
            if self.state["learned"]:
                with self.precision():
                    return trained(observation - self.state["origin"], explore)
            if choices:
                return random.integers(choices, size=1).astype(float)
            return random.uniform(-1, 1, len(self.spaces.action)) * explore

        return act

    @abstractmethod
    def trained_actor(self, random: np.random.Generator) -> Actor: ...

    def forecast(self, observation: Floats, action: Floats) -> dict[str, Floats]:
        if not self.state["fitted"]:
            return super().forecast(observation, action)
        origin, reals = self.state["origin"], self.spaces.observation.reals
        with self.precision():
            found = forecast(self.state["model"], (observation - origin)[None], action[None])
        mean, noise, uncertainty = (np.asarray(each, float)[0] for each in found[:3])
        return {
            "mean": mean + np.append(origin[reals], 0),
            "noise": noise,
            "uncertainty": uncertainty,
        }

    def arrays(self) -> Arrays:
        return {
            _name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(self.state)
        }

    def restore(self, arrays: Arrays) -> None:
        def restored(path: Any, blank: Any) -> Any:
            saved = arrays.get(_name(path))
            if saved is None or saved.shape != blank.shape:
                raise InputError(f"The settings give {_name(path)} another size than it has.")
            return saved if isinstance(blank, np.ndarray) else jax.device_put(saved)

        with self.precision():
            self.state = jax.tree.map_with_path(restored, self.state)

    def shifted(self, rows: Floats) -> Floats:
        """Observations from the first one on, so that 32 bits keep the digits that change."""
        data = Transitions.of(rows.copy(), self.spaces)
        data.observation[:] -= self.state["origin"]
        data.next_observation[:] -= self.state["origin"]
        return data.rows().astype(self.real)  # type: ignore[no-any-return]

    def _bounds(self, rows: Floats) -> Any:
        """Those of the space, or as far as the environment has gone beyond them."""
        seen, reached = self.spaces.observation, Transitions.of(rows, self.spaces).next_observation
        low = np.minimum(seen.low - self.state["origin"], reached.min(axis=0))
        high = np.maximum(seen.high - self.state["origin"], reached.max(axis=0))
        return np.clip([low, high], -1e38, 1e38).astype(self.real)

    def _is_fit_due(self, step: int) -> bool:
        last = int(self.state["fitted"])
        return not last or step - last >= min(last / 5, self.method.fit_every)  # type: ignore[attr-defined]


Acting = TypeVar("Acting", bound=PolicyBased)


class PolicyLearner(NeuralLearner[Acting]):
    policy_kind: ClassVar[type[policies.Policy]] = policies.Policy
    exploration = 1.0

    def __init__(self, method: Acting, task: Task, *, with_model: bool = True) -> None:
        super().__init__(method, task, with_model=with_model)
        hidden, random = [method.width] * method.depth, self.luck(Purpose.POLICY, 0)
        with self.precision():
            self.state["policy"] = self.policy_kind.new(self.spaces, hidden, random)

    def trained_actor(self, random: np.random.Generator) -> Actor:
        def act(observation: Floats, explore: bool) -> Floats:
            policy, share = self.state["policy"], self.exploration * explore
            return np.asarray(policies.act(policy, observation, new_key(random), share))

        return act


@jax.jit
def forecast(model: Model, observations: Array, actions: Array) -> Forecast:
    return model.drawn(jax.random.key(0), _DRAWS).forecast(observations, actions)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
