"""Problems in which the best arm depends on a context."""

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from regretless.bandits.problems.base import Problem
from regretless.bandits.problems.stationary import Deviation
from regretless.limits import MOST_ARMS, MOST_FEATURES, MOST_MODEL_CELLS
from regretless.numerics.arrays import Floats

if TYPE_CHECKING:
    from regretless.tables.labeled import Examples


class Episode(NamedTuple):
    """One run: each step's context, and the expected and actual rewards, steps by arms."""

    contexts: Any
    means: Floats
    rewards: Floats


class ContextualProblem(Problem):
    """Base of problems with contexts. Your own needs `labels` and `episode`."""

    def labels(self) -> Sequence[Hashable]:
        raise NotImplementedError(f"{type(self).__name__} must define labels().")

    def episode(self, random: np.random.Generator, steps: int) -> Episode:
        """Draw a run. The contexts are whatever `Bandit.choose_many` takes."""
        raise NotImplementedError(f"{type(self).__name__} must define episode(random, steps).")

    def most_steps(self) -> float:
        return math.inf

    def width(self) -> int:
        """About how many cells a context has."""
        return 1

    def default_steps(self) -> int:
        return int(min(5_000, self.most_steps()))


class Linear(ContextualProblem):
    """Each arm pays `x' theta` plus normal noise of `sd`.

    A context is a vector of standard normal `features`. Each run draws each arm's `theta` so that
    its expected reward has a variance of about 1.
    """

    arms: int = Field(default=10, ge=1, le=MOST_ARMS)
    features: int = Field(default=10, ge=1, le=MOST_FEATURES)
    sd: Deviation = 1.0

    @model_validator(mode="after")
    def _can_be_learned(self) -> Self:
        if self.arms * self.features**2 > MOST_MODEL_CELLS:
            raise ValueError(f"arms times features squared may be {MOST_MODEL_CELLS:,}.")
        return self

    def labels(self) -> Sequence[Hashable]:
        return range(1, self.arms + 1)

    def episode(self, random: np.random.Generator, steps: int) -> Episode:
        weights = random.normal(0, self.features**-0.5, (self.features, self.arms))
        draws = random.standard_normal((steps, self.features + 1))
        means = draws[:, 1:] @ weights
        return Episode(draws[:, 1:], means, means + self.sd * draws[:, :1])

    def width(self) -> int:
        return self.features

    def describe(self) -> str:
        return f"{self.arms:,} linear arms with {self.features:,} features (sd {self.sd:g})"


class Labeled(ContextualProblem):
    """A labeled table: choosing a row's `label` pays 1, and any other arm 0.

    Each run passes once over its own shuffle of the rows, so regret is the number of mistakes. The
    context is the columns that `context` names, or all the others, less those in `ignore`.

    >>> Labeled({"hour": [9, 21], "drink": ["coffee", "tea"]}, label="drink").labels()
    ['coffee', 'tea']
    """

    _examples: "Examples" = PrivateAttr()

    def __init__(self, source: Any, /, label: str, **reading: Any) -> None:
        from regretless.tables.labeled import read_examples
        from regretless.tables.options import LabelReading

        super().__init__()
        self._examples = read_examples(source, LabelReading(label=label, **reading))

    def labels(self) -> Sequence[Hashable]:
        return self._examples.arms

    def episode(self, random: np.random.Generator, steps: int) -> Episode:
        rows = random.permutation(len(self._examples.labels))[:steps]
        means = 1.0 * (self._examples.labels[rows, None] == np.arange(len(self.labels())))
        return Episode(self._examples.contexts[rows], means, means)

    def most_steps(self) -> int:
        return len(self._examples.labels)

    def width(self) -> int:
        return len(self._examples.contexts.names)

    def describe(self) -> str:
        return f"the {len(self.labels()):,} labels of {self._examples.name}"

    def notes(self) -> Sequence[str]:
        passing = f"A run sees each of the {self.most_steps():,} rows at most once."
        return [*self._examples.notes, f"{passing} Its regret is its number of mistakes."]
