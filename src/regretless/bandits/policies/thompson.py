"""Thompson sampling."""

from collections.abc import Hashable, Sequence
from typing import Annotated, Any, ClassVar, Self, TypeAlias, TypeVar

import numpy as np
from pydantic import Field, model_validator

from regretless.bandits.beliefs import posterior, tally
from regretless.bandits.beliefs.learning import learn
from regretless.bandits.beliefs.posterior import LANE
from regretless.bandits.beliefs.verdicts import Beliefs
from regretless.bandits.policies.base import ForgettingPolicy, Steps
from regretless.bandits.policies.choosing import FIRST_DRAW, choose_best, end_step
from regretless.bandits.state import State, fields, for_each_cell
from regretless.errors import InputError, listing
from regretless.numerics.arrays import Floats, Ints
from regretless.numerics.compiling import inline, kernel
from regretless.numerics.odds import UNSETTLED, exact_odds, quick_odds
from regretless.numerics.streams import normal_direction, normal_radius

Number = TypeVar("Number")
PerArm: TypeAlias = Number | tuple[Number, ...] | dict[Any, Number]
_Shape = Annotated[float, Field(ge=0.05, le=1e12)]
_Deviation = Annotated[float, Field(ge=1e-90, le=1e90)]
_PRIORS = ("alpha", "beta", "prior_mean", "prior_sd")
# Random number FIRST_DRAW is left for top-two sampling, and each arm takes two.
_NORMALS, _UNIFORMS = FIRST_DRAW + 1, FIRST_DRAW + 2
CELL = fields("x", "y", after=posterior.CELL)


# A draw takes four passes. As one loop, its chain of dependent steps is too long to overlap.


@inline
def _radius(cells: Floats, lanes: Floats, arm: int, run: int) -> None:
    cells[CELL.x, arm, run] = normal_radius(lanes[LANE.key, run], _NORMALS + 2 * arm)


@inline
def _normals(cells: Floats, lanes: Floats, arm: int, run: int) -> None:
    sine, cosine = normal_direction(lanes[LANE.key, run], _NORMALS + 2 * arm)
    radius = cells[CELL.x, arm, run]
    cells[CELL.x, arm, run], cells[CELL.y, arm, run] = radius * sine, radius * cosine


@inline
def _makings(cells: Floats, lanes: Floats, arm: int, run: int) -> Any:
    a, b = cells[CELL.a, arm, run], cells[CELL.b, arm, run]
    x, y = cells[CELL.x, arm, run], cells[CELL.y, arm, run]
    return a, b, x, y, lanes[LANE.key, run], _UNIFORMS + 2 * arm


@inline
def _draw(cells: Floats, lanes: Floats, arm: int, run: int) -> None:
    cells[CELL.score, arm, run] = quick_odds(*_makings(cells, lanes, arm, run))


@inline
def _settle(cells: Floats, lanes: Floats, arm: int, run: int) -> None:
    if cells[CELL.score, arm, run] == UNSETTLED:
        cells[CELL.score, arm, run] = exact_odds(*_makings(cells, lanes, arm, run))


@inline
def _to_score(cells: Floats, lanes: Floats, arm: int, run: int) -> None:
    odds = cells[CELL.score, arm, run]
    cells[CELL.score, arm, run] = posterior.score_of(cells, lanes, arm, run, odds)


@inline
def _score(_: None, cells: Floats, lanes: Floats, arm: int, run: int) -> Any:
    return cells[CELL.score, arm, run]


@kernel
def choose_by_draw(cells: Floats, lanes: Floats, arms: Ints) -> None:
    all_rates = posterior.describe(cells, lanes)
    for_each_cell(_radius, cells, lanes)
    for_each_cell(_normals, cells, lanes)
    for_each_cell(_draw, cells, lanes)
    for_each_cell(_settle, cells, lanes)
    if not all_rates:
        for_each_cell(_to_score, cells, lanes)
    choose_best(_score, None, cells, lanes, arms)
    end_step(lanes)


class Thompson(ForgettingPolicy):
    """Draw a mean from each arm's belief, and choose the arm with the largest draw.

    Thompson (1933); Chapelle and Li (2011). The rewards decide the belief: Beta for 0 and 1,
    conversion times amount for revenue, and otherwise a normal model of unknown variance.

    `alpha` and `beta` are the Beta prior on the rate of rewards other than 0. `prior_mean` and
    `prior_sd` are a normal prior on the mean, and select the normal model. Each is one number, a
    sequence in the order of the arms, or a dict for some of them.

    >>> from regretless import Bandit
    >>> bandit = Bandit(["a", "b"], Thompson(alpha={"a": 2}))
    >>> round(bandit.probabilities()["a"], 6)
    0.666667
    """

    name: ClassVar[str] = "thompson"
    cell: ClassVar[Any] = CELL
    lane: ClassVar[Any] = LANE
    steps: ClassVar[Steps] = Steps(choose_by_draw, learn)

    alpha: PerArm[_Shape] = 1.0
    beta: PerArm[_Shape] = 1.0
    prior_mean: PerArm[float] | None = None
    prior_sd: PerArm[_Deviation] | None = None

    @model_validator(mode="after")
    def _has_one_kind_of_prior(self) -> Self:
        if (self.prior_mean is None) != (self.prior_sd is None):
            raise ValueError("a normal prior needs both prior_mean and prior_sd.")
        if self.prior_mean is not None and (self.alpha, self.beta) != (1, 1):
            raise ValueError("give alpha and beta for rates, or a normal prior, but not both.")
        return self

    def start(self, state: State) -> None:
        super().start(state)
        state.alpha = self._per_arm("alpha", state.arms, 1.0)
        state.beta = self._per_arm("beta", state.arms, 1.0)
        if self.prior_mean is not None:
            mean = self._per_arm("prior_mean", state.arms, np.nan)
            variance = self._per_arm("prior_sd", state.arms, np.nan) ** 2
            given = ~np.isnan(mean + variance)
            named = ~np.isnan(variance) & isinstance(self.prior_sd, dict)
            if ((~np.isnan(mean) | named) & ~given).any():
                raise InputError("An arm's normal prior needs both prior_mean and prior_sd.")
            state.prior_mean = np.where(given, mean, 0) * state.sign
            state.prior_precision = np.where(given, 1 / variance, 0)
            self.welcome(state)

    def welcome(self, state: State) -> None:
        precisions = state.prior_precision[state.prior_precision > 0]
        state.prior_variance = 1 / precisions.min(initial=np.inf)

    def farewell(self, state: State) -> None:
        self.welcome(state)

    def for_new_arm(self, prior: dict[str, float]) -> Self:
        if unknown := prior.keys() - _PRIORS:
            raise InputError(
                f"An arm's prior is set by {listing(_PRIORS)}, not {listing(unknown)}."
            )
        settings = self.model_dump()
        for key in _PRIORS:
            if isinstance(settings[key], tuple | dict):
                settings[key] = {} if key.startswith("prior") else 1.0
        settings.update(prior)
        return type(self)(**settings)

    def probabilities(self, state: State) -> Floats:
        described = state.copy()
        posterior.describe(described.cells, described.lanes)
        return np.array([Beliefs(described, run).prob_best() for run in range(state.runs)]).T

    def _per_arm(self, key: str, arms: Sequence[Hashable], default: float) -> Floats:
        value = getattr(self, key)
        if isinstance(value, dict):
            # A spec can only spell an arm as text.
            positions = {str(arm): at for at, arm in enumerate(arms)}
            positions |= {arm: at for at, arm in enumerate(arms)}  # type: ignore[misc]
            if unknown := [arm for arm in value if arm not in positions]:
                raise InputError(f"{key} names {listing(unknown)}; the arms are {listing(arms)}.")
            values = np.full((len(arms), 1), default)
            values[[positions[arm] for arm in value], 0] = list(value.values())
            return values
        if isinstance(value, tuple) and len(value) != len(arms):
            raise InputError(f"{key} has {len(value)} values, but there are {len(arms)} arms.")
        return np.reshape(np.array(value, dtype=float), (-1, 1))


def beliefs_of(policy: object, state: State) -> Beliefs:
    """The posterior of one run under any policy's tally; with its priors, if it has them."""
    if isinstance(policy, Thompson):
        described = state.copy()
    else:
        described = Thompson().new_state(state.arms, 1, state.sign[0])
        for name in (*tally.CELL._fields, *tally.LANE._fields):
            setattr(described, name, getattr(state, name))
        described.mean = state.total / np.maximum(state.count, tally.TINY)
    posterior.describe(described.cells, described.lanes)
    return Beliefs(described)
