"""Signs that a target which learns, or has learned, could see the rewards that it is scored on."""

import math
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from regretless.analysis.checks import sorted_by_reward
from regretless.numerics.arrays import Floats, Ints
from regretless.tables.contexts import Contexts
from regretless.tables.logs import Log

if TYPE_CHECKING:
    from regretless.bandits.contextual.learner import Learner

_FEW = 20  # rows
_LEAST_PROBABILITY = 0.02


def sorted_by_outcome(log: Log, probabilities: Floats) -> str | None:
    """Why the rows are plainly not in the order of time, if they are not."""
    if sorted_by_reward(log.rewards):
        return _sorted_by("reward")
    # In the order of time, a row repeats the last arm with just that arm's probability. Unlike
    # `checks.seems_sorted`, this leaves room for probabilities that are estimated or a little off.
    inverse = 1 / np.maximum(probabilities[1:], _LEAST_PROBABILITY)
    repeats = inverse @ (log.chosen[1:] == log.chosen[:-1])
    return (
        _sorted_by("arm") if repeats > 1.2 * len(log) + 6 * math.sqrt(inverse @ inverse) else None
    )


def _sorted_by(what: str) -> str:
    return f"the rows seem sorted by {what}, and a policy that learns needs them in time order"


def remembered(learner: "Learner", contexts: Contexts, arms: Ints, rewards: Floats) -> str | None:
    """How many of these rows the learner has learned, if far more match than by coincidence."""
    own, cells = learner.memory.latest(learner.memory.held), contexts.under(learner.memory.names)
    logged = _hashes(cells[:, 0], arms, rewards)
    matches = int(_hashes(*own).is_in(logged.implode()).sum())
    coincidence = logged.is_duplicated().sum() / len(logged)
    if matches < _FEW + 2 * coincidence * len(own.arms):
        return None
    return f"it has learned from at least {matches:,} of these rows, which would flatter it"


def _hashes(cells: Floats, arms: Ints, rewards: Floats) -> pl.Series:
    return pl.DataFrame(cells).with_columns(arm=arms, reward=rewards + 0.0).hash_rows()
