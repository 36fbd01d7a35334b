"""What every policy is: frozen settings, and three methods on a state of arms by runs."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numba import types
from pydantic import Field, model_validator

from regretless.bandits.beliefs import learning, tally
from regretless.bandits.policies.choosing import shares_of_best
from regretless.bandits.state import State, fields
from regretless.errors import InputError
from regretless.numerics.arrays import Floats, Ints
from regretless.settings import Settings, Whole

if TYPE_CHECKING:
    from regretless.bandits.policies.contextual import ContextualPolicy

Choose = Callable[[Floats, Floats, Ints], None]
Learn = Callable[[Floats, Floats, Ints, Floats], None]
CELLS, LANES, ARMS, REWARDS = (
    types.float64[:, :, ::1],
    types.float64[:, ::1],
    types.int64[::1],
    types.float64[::1],
)
CHOOSE = types.void(CELLS, LANES, ARMS)
LEARN = types.void(CELLS, LANES, ARMS, REWARDS)


class Steps(NamedTuple):
    """A policy's two moves as functions of the bare arrays: kernels, or NumPy code wrapped."""

    choose: Choose
    learn: Learn


class Policy(Settings):
    """Base of every policy. Your own needs only `probabilities`; see `docs/extending.md`.

    A policy always maximizes: under the goal `minimize` it sees rewards negated.
    """

    #: Names of further arrays for the policy's own use: arms by runs, and one per run.
    arm_fields: ClassVar[tuple[str, ...]] = ()
    run_fields: ClassVar[tuple[str, ...]] = ()
    #: The fields that kernels keep.
    cell: ClassVar[Any] = tally.CELL
    lane: ClassVar[Any] = tally.LANE

    def start(self, state: State) -> None:
        """Set the fields that do not start at 0."""

    def welcome(self, state: State) -> None:
        """Adjust the last arm, which was just added as `start` would have set it."""

    def farewell(self, state: State) -> None:
        """Adjust what is left after an arm was removed."""

    def probabilities(self, state: State) -> Floats:
        """The probability of choosing each arm now, arms by runs; 0 where it is not available."""
        raise NotImplementedError(f"{type(self).__name__} must define probabilities(state).")

    def choose(self, state: State) -> Ints:
        """The position of the arm chosen in each run."""
        cumulative = self.checked_probabilities(state).cumsum(axis=0)
        return (cumulative < state.random.uniform() * cumulative[-1]).sum(axis=0)  # type: ignore[no-any-return]

    def learn(self, state: State, arms: Ints, rewards: Floats) -> None:
        """Take in one reward for each run. An override calls this to keep `count` and `mean`."""
        learning.learn(state.cells, state.lanes, *checked_feedback(state, arms, rewards))

    def __str__(self) -> str:
        """The policy as a spec, such as `ucb:c=2`."""
        return self.spelled()

    # What follows is how the simulator and `Bandit` drive a policy.

    def spelled(self, varying: str | None = None) -> str:
        """The spec of the settings that were given, with x for the one that is `varying`."""
        given = [
            (key, "x" if key == varying else value)
            for key, value in self
            if key in self.model_fields_set and value is not None
        ]
        settings = ",".join(_spelled(key, value) for key, value in given)
        return f"{self.spec_name()}:{settings}" if settings else self.spec_name()

    @classmethod
    def spec_name(cls) -> str:
        return str(vars(cls).get("name", cls.__name__))

    def layout(self) -> tuple[Any, Any, int]:
        """The cell fields, the lane fields, and the rows of unnamed memory."""
        own = [*self.arm_fields, *self.run_fields]
        taken = [*self.cell._fields, *self.lane._fields, *State.RESERVED, *own]
        if clashes := [name for name in own if taken.count(name) > 1]:
            raise InputError(f"{self}: the field name {clashes[0]!r} is taken. Choose another.")
        cell = fields(*self.arm_fields, after=self.cell)
        return cell, fields(*self.run_fields, after=self.lane), 0

    def new_state(self, arms: Sequence[Hashable], runs: int, sign: float) -> State:
        """A state before any reward. The caller sets its keys."""
        state = State(arms, runs, *self.layout())
        state.available, state.offered, state.sign = 1, len(arms), sign
        state.detailed, state.discount, state.low, state.high = 1, 1, math.inf, -math.inf
        state.least, state.greatest = math.inf, -math.inf
        self.start(state)
        return state

    def for_new_arm(self, prior: dict[str, float]) -> Self:
        """The policy whose `start` sets up an arm that is added later."""
        if prior:
            raise InputError(f"The policy {self} takes no prior for an arm.")
        return self

    def for_contexts(self) -> "ContextualPolicy | None":
        """The policy that this one is once there are contexts, if it can use them."""
        return None

    def kernels(self) -> Steps | None:
        """The compiled moves, if there are any."""
        return None

    def numpy_steps(self, state: State) -> Steps:
        """`choose` and `learn` on this state, behind the kernels' signatures."""
        runs = np.arange(state.runs)

        def choose(_cells: Floats, _lanes: Floats, arms: Ints) -> None:
            chosen = np.asarray(self.choose(state))
            if not (_are_arms(state, chosen) and state.available[chosen, runs].all()):
                raise InputError(f"{self}: choose must give an available arm's position per run.")
            arms[:] = chosen

        def learn(_cells: Floats, _lanes: Floats, arms: Ints, rewards: Floats) -> None:
            self.learn(state, arms.copy(), rewards.copy())

        return Steps(choose, learn)

    def checked_probabilities(self, state: State) -> Floats:
        """`probabilities`, refused if a user's own are no distribution over the available arms."""
        probabilities = np.asarray(self.probabilities(state), dtype=float)
        if self.kernels():
            return probabilities
        if probabilities.shape != state.available.shape:
            fault = f"has the shape {probabilities.shape}, not {state.available.shape}"
        elif not (probabilities.min() >= 0 and np.abs(probabilities.sum(axis=0) - 1).max() < 1e-6):
            fault = "must be at least 0 and sum to 1 over the arms, with no NaN"
        elif (probabilities[state.available == 0] > 0).any():
            fault = "must be 0 where state.available is"
        else:
            return probabilities
        raise InputError(f"{self}: what probabilities returns {fault}.")


class CompiledPolicy(Policy):
    """A policy whose moves are kernels. By default it chooses the arm with the best score."""

    name: ClassVar[str]
    steps: ClassVar[Steps]

    def __init_subclass__(cls, **options: Any) -> None:
        """Where a subclass changes only the probabilities, its choices must follow them."""
        super().__init_subclass__(**options)
        if vars(cls).keys() & {"probabilities", "choose", "steps"} == {"probabilities"}:
            cls.choose = Policy.choose  # type: ignore[method-assign]

    def kernels(self) -> Steps | None:
        kind = type(self)
        overridden = (kind.choose, kind.learn) != (CompiledPolicy.choose, CompiledPolicy.learn)
        return None if overridden else self.steps

    def probabilities(self, state: State) -> Floats:
        return shares_of_best(self.rehearse(state))

    def choose(self, state: State) -> Ints:
        arms = np.zeros(state.runs, dtype=np.int64)
        self.steps.choose(state.cells, state.lanes, arms)
        return arms

    def learn(self, state: State, arms: Ints, rewards: Floats) -> None:
        self.steps.learn(state.cells, state.lanes, *checked_feedback(state, arms, rewards))

    def rehearse(self, state: State) -> State:
        """A copy of the state just after a choice, which holds that choice's scores."""
        copy = state.copy()
        copy.rehearsal = 1
        CompiledPolicy.choose(self, copy)
        return copy


class ForgettingPolicy(CompiledPolicy):
    """A policy that can forget: by `discount` per reward learned, or all but the last `window`."""

    discount: float | None = Field(default=None, gt=0, le=1)
    window: Whole | None = Field(default=None, ge=1, le=1_000_000)

    @model_validator(mode="after")
    def _forgets_in_one_way(self) -> Self:
        ways = [way for way in ("discount", "window", "step_size") if getattr(self, way, None)]
        if len(ways) > 1:
            raise ValueError(f"{' and '.join(ways)} are different ways to forget. Give one.")
        return self

    def layout(self) -> tuple[Any, Any, int]:
        return *super().layout()[:2], 2 * (self.window or 0)

    def start(self, state: State) -> None:
        state.discount, state.window = self.discount or 1, self.window or 0


def checked_feedback(state: State, arms: Any, rewards: Any) -> tuple[Ints, Floats]:
    """Arms and rewards that a kernel can index with, since kernels check nothing."""
    arms, rewards = np.asarray(arms), np.array(rewards, dtype=float)
    if not (_are_arms(state, arms) and rewards.shape == arms.shape):
        raise InputError("learn takes one arm's position and one reward for each run.")
    return arms.astype(np.int64), rewards


def _are_arms(state: State, arms: Any) -> bool:
    shaped = arms.shape == (state.runs,) and arms.dtype.kind in "iu"
    return bool(shaped and arms.min() >= 0 and arms.max() < len(state.arms))


def _spelled(key: str, value: object) -> str:
    if isinstance(value, dict):
        return ",".join(_spelled(f"{key}.{arm}", each) for arm, each in value.items())
    if isinstance(value, tuple):
        return f"{key}=[{','.join(map(_text, value))}]"
    return f"{key}={_text(value)}"


def _text(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
