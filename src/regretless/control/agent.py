"""The agent that a user holds: it acts, observes, and is saved whole."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from regretless.bandits.checks import whole
from regretless.control.agents.base import Functions, Learner, Method, Task
from regretless.control.agents.registry import as_method, as_saved, changed
from regretless.control.spaces import Spaces
from regretless.control.transitions import Buffer, Transitions, column_names
from regretless.errors import InputError
from regretless.limits import LARGEST_OBSERVATION, MOST_REAL_STEPS
from regretless.numerics.arrays import Floats
from regretless.numerics.streams import resolve_seed
from regretless.storage.archive import Arrays, read_archive, write_archive
from regretless.storage.atomic import PathLike

if TYPE_CHECKING:
    import polars as pl
    from gymnasium import Space

VERSION = 1
DEFAULT_STEPS = 10_000
_MOST_HELD_OUT = 5_000
Function = Callable[..., Any] | Literal["none"] | None


class Agent:
    """Learn to control something from its transitions, whoever collects them.

    `method` is an agent's spec or its settings, by default `dyna-q` where a table fits and
    otherwise `mbpo`. `steps` is about how many real steps there will be, which sizes the defaults.
    `reward` and `terminated` are functions of an observation, an action and the next observation,
    for a model to use in place of what it learns.

    >>> from gymnasium.spaces import Discrete
    >>> agent = Agent(Discrete(1), Discrete(3), seed=1)
    >>> for _ in range(50):
    ...     action = agent.act(0)
    ...     agent.observe(0, action, action == 2, 0, terminated=True)
    >>> agent.act(0, explore=False)
    2
    """

    _learner: Learner
    _buffer: Buffer
    #: The latest real transitions that it has not learned from, such as those of evaluations.
    held_out: Floats
    #: Any JSON values, which are saved with the agent.
    notes: dict[str, Any]
    _random: np.random.Generator
    _taught: int  # the last step whose learning has begun

    def __init__(
        self,
        observation_space: "Space[Any]",
        action_space: "Space[Any]",
        method: Method | str | None = None,
        *,
        steps: int = DEFAULT_STEPS,
        seed: int | None = None,
        reward: Function = None,
        terminated: Function = None,
    ) -> None:
        spaces = Spaces.of(observation_space, action_space)
        steps = whole("steps", steps, 1, MOST_REAL_STEPS)
        settings = as_method(method or default_method(spaces)).sized(spaces, steps)
        self._open(settings, Task(spaces, resolve_seed(seed), supplied(reward, terminated)))

    def __len__(self) -> int:
        """How many real transitions it has observed."""
        return len(self._buffer)

    def __repr__(self) -> str:
        return f"Agent({self.method.name!r}, {len(self):,} transitions)"

    @property
    def figures(self) -> dict[str, float]:
        """The latest losses and errors."""
        return dict(self._learner.figures)

    def act(self, observation: Any, *, explore: bool | None = None) -> Any:
        """An action for the environment. By default a new agent explores, and no loaded one."""
        row = self.spaces.observation.row(observation)
        return self.spaces.for_env(self._actor(row, self.explores if explore is None else explore))

    def player(self, seed: Any = None) -> Callable[[Any], Any]:
        """A function that acts through one episode without exploring, and changes nothing."""
        actor, spaces = self._learner.actor(np.random.default_rng(seed)), self.spaces
        return lambda observation: spaces.for_env(actor(spaces.observation.row(observation), False))

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool = False,
        truncated: bool = False,
    ) -> None:
        """Learn from one transition. An episode that was only cut short is `truncated`."""
        rows = self.rows_of(observation, action, reward, next_observation, terminated, truncated)
        self.check(rows)
        self.take(rows)

    def observe_table(self, table: Any) -> None:
        """Learn from logged transitions: a file or a frame with the columns of `transitions()`."""
        from regretless.control.logged import read_transitions

        rows = read_transitions(table, self.spaces)
        self.check(rows)
        self.take(rows)

    def transitions(self) -> "pl.DataFrame":
        """Every real transition so far, in the environment's units."""
        import polars as pl

        data = Transitions.of(self.rows, self.spaces)
        rows = data._replace(action=self.spaces.unscaled(data.action)).rows()
        return pl.DataFrame(rows, column_names(self.spaces), orient="row")

    def predict(self, observation: Any, action: Any) -> "pl.DataFrame":
        """The model's `mean`, `noise` and `uncertainty` for each next amount and the reward."""
        import polars as pl

        seen, taken = self.spaces.observation, self.spaces.scaled(self.spaces.action.row(action))
        found = self._learner.forecast(seen.row(observation), taken)
        return pl.DataFrame(
            {"name": [*(f"next_{seen.names[at]}" for at in seen.reals), "reward"], **found}
        )

    @property
    def rows(self) -> Floats:
        return self._buffer.rows

    def rows_of(self, *transition: Any) -> Floats:
        """The arguments of `observe` as rows for `check` and `take`."""
        observation, action, reward, following, terminated, truncated = transition
        seen, taken = self.spaces.observation, self.spaces.scaled(self.spaces.action.row(action))
        ends = bool(terminated), bool(truncated and not terminated)
        parts = seen.row(observation), taken, [checked_reward(reward)], seen.row(following), ends
        return np.concatenate(parts)[None]

    def check(self, rows: Floats) -> None:
        """Refuse transitions that contradict a supplied function."""
        self._learner.check(rows, self.rows if len(self) else rows)

    def take(self, rows: Floats, tick: Callable[[], None] | None = None) -> None:
        """Keep transitions and do the learning that is due, also any that was interrupted."""
        self._buffer.extend(rows)
        if len(rows) and (rows[-1, -2] or rows[-1, -1]):
            self._actor = self._learner.actor(self._random)
        self._taught = int(max(self._taught, len(self) - self._learner.catch_up))
        while self._taught < len(self):
            self._taught += 1
            self._learner.learn(self.rows, self._taught)
            if tick:
                tick()

    def hold_out(self, transitions: Iterable[tuple[Any, ...]]) -> None:
        """Keep the arguments of `observe` for `diagnose`, and learn nothing from them."""
        if self._learner.has_model:
            rows = [self.held_out, *(self.rows_of(*each) for each in transitions)]
            self.held_out = np.concatenate(rows)[-_MOST_HELD_OUT:]

    def save(self, path: PathLike) -> None:
        """Write all of the agent to one file, atomically."""
        named = {
            "method": self.method.name,
            "settings": self.method.model_dump(),
            "spaces": self.spaces.to_dict(),
            "seed": self.seed,
            "known": [*self._known],
        }
        values, arrays = self._state()
        write_archive(path, "agent", VERSION, named | values, arrays)

    @classmethod
    def of(cls, method: Method, task: Task) -> Self:
        agent = cls.__new__(cls)
        agent._open(method, task)
        return agent

    @classmethod
    def load(cls, path: PathLike, known: Functions, changes: dict[str, Any]) -> Self:
        """`load_agent`, from a file."""
        values, arrays = read_archive(path, "agent", VERSION)
        method = changed(as_saved(as_method(values["method"]), values["settings"]), changes)
        known = {name: partial(_absent, name) for name in values["known"]} | dict(known)
        agent = cls.of(method, Task(Spaces.from_dict(values["spaces"]), values["seed"], known))
        try:
            agent._restore(values, arrays)
        except KeyError as error:  # Checksums do not cover the list of a file's entries.
            raise InputError(f"{path} is damaged: it lacks {error}.") from error
        agent.explores = False
        return agent

    def __getstate__(self) -> tuple[Any, ...]:
        """For a worker of a cluster. Unlike a file, it holds the supplied functions."""
        return self.method, Task(self.spaces, self.seed, self._known), self.explores, self._state()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        method, task, explores, learned = state
        self._open(method, task)
        self._restore(*learned)
        self.explores = explores

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        values = {
            "taught": self._taught,
            "random": self._random.bit_generator.state,
            "figures": self._learner.figures,
            "notes": self.notes,
        }
        arrays = {f"learner.{name}": array for name, array in self._learner.arrays().items()}
        return values, arrays | {"transitions": self.rows, "held_out": self.held_out}

    def _restore(self, values: dict[str, Any], arrays: Arrays) -> None:
        self._buffer.extend(arrays.pop("transitions"))
        self.held_out = arrays.pop("held_out")
        self._learner.restore({name.removeprefix("learner."): x for name, x in arrays.items()})
        self._random.bit_generator.state, self.notes = values["random"], values["notes"]
        self._learner.figures, self._taught = values["figures"], values["taught"]

    def _open(self, method: Method, task: Task) -> None:
        self.method, self.spaces, self.seed = method, task.spaces, task.seed
        self.notes, self.explores, self._taught = {}, True, 0
        known = {name: function for name, function in task.known.items() if callable(function)}
        self._learner, self._known = method.learner(task._replace(known=known)), known
        self._buffer = Buffer(task.spaces, np.float64)
        self.held_out = self.rows.copy()
        self._random = np.random.default_rng(task.seed)
        self._actor = self._learner.actor(self._random)


def default_method(spaces: Spaces) -> str:
    seen = spaces.observation
    states = np.prod(seen.high - seen.low + 1) if seen.whole.all() else np.inf
    return "dyna-q" if spaces.choices and states <= 100_000 else "mbpo"


def checked_reward(reward: Any) -> float:
    try:
        paid = float(reward.item() if hasattr(reward, "item") else reward)
    except (TypeError, ValueError):
        paid = np.nan
    if not abs(paid) <= LARGEST_OBSERVATION:
        raise InputError(f"The reward is {reward!s:.60}. It must be one finite number.")
    return paid


def _absent(name: str, *_: Any) -> Any:
    raise InputError(
        f"This agent had a {name} function, which no file can hold. Give it again, or 'none' "
        "to use what it has learned."
    )


def supplied(reward: Function, terminated: Function) -> Functions:
    given = {"reward": reward, "terminated": terminated}
    for name, function in given.items():
        if not (callable(function) or function in (None, "none")):
            raise InputError(f"{name} must be a function, not {function!r:.60}.")
    return {name: function for name, function in given.items() if function is not None}
