"""What every kind of agent has: settings, and a learner that they make."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import Field

from regretless.control.spaces import Spaces
from regretless.errors import InputError
from regretless.numerics.arrays import Floats
from regretless.settings import Settings
from regretless.storage.archive import Arrays

#: From an observation's row, and whether to explore, to a scaled action. It lasts one episode.
Actor = Callable[[Floats, bool], Floats]
Functions = Mapping[str, Any]  # Each is a function, or "none" for one that is to be dropped.
Value = TypeVar("Value")
_SMALL, _MIDDLING = 10, 20  # observed and controlled numbers


def by_size(spaces: Spaces, small: Value, middling: Value, large: Value | None = None) -> Value:
    """A default for a task of this size. A large one's is that of a middling one unless given."""
    size = len(spaces.observation) + len(spaces.action)
    return small if size <= _SMALL else middling if size <= _MIDDLING or large is None else large


class Sized(Settings):
    """Settings whose defaults depend on the spaces and on the budget of real steps."""

    def defaults(self, spaces: Spaces, steps: int) -> dict[str, Any]:
        """Where they differ from the class's own."""
        return {}

    def needs(self, spaces: Spaces) -> dict[str, float]:
        """About how many numbers its largest arrays hold, by the settings that size each."""
        return {}

    def sized(self, spaces: Spaces, steps: int) -> Self:
        """These settings, with every default filled in."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        values = dict(self) | self.defaults(spaces, steps) | given
        inner = {key: x.sized(spaces, steps) for key, x in values.items() if isinstance(x, Sized)}
        return type(self)(**values | inner)


class Task(NamedTuple):
    spaces: Spaces
    seed: int
    known: Functions  # `reward` and `terminated`, where the user supplied them


class Method(Sized):
    """The settings of one kind of agent."""

    name: ClassVar[str]
    #: Whether its time goes to code that releases the interpreter lock, so that threads help.
    suits_threads: ClassVar[bool] = False

    discount: float = Field(default=0.99, ge=0, le=1)

    @abstractmethod
    def learner(self, task: Task) -> "Learner": ...


class Learner(ABC):
    """All that an agent knows, apart from its real transitions."""

    #: After a table of transitions, for how many of the last rows `learn` is called.
    catch_up: ClassVar[float] = float("inf")
    has_model = False  # of amounts, as the neural agents fit
    figures: dict[str, float]

    def check(self, rows: Floats, earlier: Floats) -> None:  # noqa: B027
        """Refuse new transitions that contradict what the user supplied."""

    @abstractmethod
    def learn(self, rows: Floats, step: int) -> None:
        """Do the learning that is due after real step number `step`, which is in `rows`."""

    @abstractmethod
    def actor(self, random: np.random.Generator) -> Actor: ...

    def forecast(self, observation: Floats, action: Floats) -> dict[str, Floats]:
        raise InputError("This agent has no fitted model of amounts to predict with.")

    @abstractmethod
    def arrays(self) -> Arrays: ...

    @abstractmethod
    def restore(self, arrays: Arrays) -> None: ...
