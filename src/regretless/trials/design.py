"""A trial's design: everything that is fixed before the first patient."""

import os
import re
import tomllib
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, StrictBool, model_validator

from regretless import limits
from regretless.errors import InputError, listing
from regretless.numerics.arrays import Floats
from regretless.storage.atomic import PathLike
from regretless.trials.parts import (
    OutcomeTime,
    Part,
    PerArm,
    Positive,
    Prior,
    Scenario,
    Stopping,
    per_arm,
)
from regretless.trials.rules.base import Rule
from regretless.trials.rules.registry import as_rule

_LONGEST_FILE = 1 << 20  # bytes
_ENDLESS_KEY = re.compile(rb"(?:\.[^.,=\n]+){100}")  # tomllib would take the square of its length.
_Pace = Annotated[float, Field(ge=0, le=1e12)]
_Patients = Annotated[int, Field(ge=1, le=limits.MOST_PATIENTS)]


def _fixed_time(value: Any) -> Any:
    return {"mean": value} if isinstance(value, int | float) else value


def _lowered(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


class Design(Part):
    """The keys of a design file, as `docs/designs.md` explains them. Its tables may be dicts.

    >>> design = Design(arms=["old", "new"], control="old", goal="maximize", looks=[50, 100])
    >>> design.size, design.allocation.name
    (100, 'thompson')
    """

    name: str = "the design"
    arms: tuple[str, ...] = Field(min_length=2, max_length=limits.MOST_TRIAL_ARMS)
    control: str | None = None
    outcome: Annotated[Literal["binary", "normal"], BeforeValidator(_lowered)] = "binary"
    goal: Annotated[Literal["maximize", "minimize"], BeforeValidator(_lowered)]
    sd: PerArm[Positive] | None = None
    looks: tuple[_Patients, ...] = Field(min_length=1, max_length=limits.MOST_LOOKS)
    lag: int = Field(default=0, ge=0, le=limits.MOST_PATIENTS)
    accrual: _Pace | Annotated[tuple[_Pace, ...], Field(min_length=1)] | None = None
    outcome_time: Annotated[OutcomeTime | None, BeforeValidator(_fixed_time)] = None
    dropout: PerArm[Annotated[float, Field(ge=0, lt=1)]] = 0.0
    trend_check: StrictBool | Annotated[float, Field(ge=0, le=1e90)] = True
    statistic: Literal["score", "difference", "total"] | None = None
    prior: Prior = Prior()
    allocation: Annotated[Rule, BeforeValidator(as_rule)] = as_rule({})
    stopping: Stopping = Stopping()
    scenarios: dict[str, Scenario] = Field(default={}, max_length=limits.MOST_SCENARIOS)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a TOML file."""
        try:
            with Path(path).expanduser().open("rb") as file:
                contents = file.read(_LONGEST_FILE + 1)
            if len(contents) > _LONGEST_FILE:
                raise InputError("a design file may hold 1 MiB at most.")
            if _ENDLESS_KEY.search(contents):
                raise RecursionError
            settings = tomllib.loads(contents.decode("utf-8-sig"))
            settings.setdefault("name", Path(path).name)
            return cls(**settings)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except RecursionError:
            raise InputError(f"{path} is nested far deeper than any design.") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except ValueError as error:
            raise InputError(f"{path} is not a TOML file in UTF-8: {error}.") from None

    @property
    def size(self) -> int:
        """The most patients that the trial can have."""
        return self.looks[-1]

    @property
    def binary(self) -> bool:
        return self.outcome == "binary"

    @property
    def direction(self) -> str:
        return f"{'higher' if self.goal == 'maximize' else 'lower'} is better"

    @property
    def control_position(self) -> int:
        """-1 if there is no control."""
        return -1 if self.control is None else self.arms.index(self.control)

    def oriented(self, outcomes: Any) -> Any:
        """Outcomes or their means so that larger is better. Applied again, it turns them back."""
        return outcomes if self.goal == "maximize" else self.binary - outcomes

    def planned_sd(self) -> Floats:
        return per_arm("sd", self.sd or 1.0, self.arms)

    def priors(self) -> Floats:
        """For each arm, oriented: Beta shapes, or a mean and its precision."""
        prior, arms = self.prior, self.arms
        if self.binary:
            shapes = [per_arm(key, getattr(prior, key), arms, 1.0) for key in ("alpha", "beta")]
            return np.stack(shapes if self.goal == "maximize" else shapes[::-1], axis=1)
        mean, sd = (per_arm(key, getattr(prior, key), arms, np.nan) for key in ("mean", "sd"))
        if (np.isnan(mean) != np.isnan(sd)).any():
            raise InputError("an arm's normal prior needs both mean and sd.")
        return np.nan_to_num(np.stack([self.oriented(mean), sd**-2], axis=1))

    def truth(self, scenario: Scenario) -> Floats:
        """The true means that each planned patient meets, or one row if they never change."""
        periods = scenario.periods(self.arms)
        if len(periods) > 1:
            if not isinstance(self.accrual, tuple) or len(self.accrual) != len(periods):
                raise InputError(f"{len(periods)} periods need a list of as many accrual rates.")
            ends = np.cumsum(self.accrual)[:-1]
            periods = periods[np.searchsorted(ends, np.arange(self.size), side="right")]
        if not (trend := scenario.trend):
            return periods
        points = trend if isinstance(trend, tuple) else (-trend / 2, trend / 2)
        along = np.linspace(0, len(points) - 1, self.size)
        return periods + np.interp(along, np.arange(len(points)), points)[:, None]

    @model_validator(mode="before")
    @classmethod
    def _spell_out_scenarios(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(scenarios := settings.get("scenarios"), Mapping):
            return settings
        key = "means" if _lowered(settings.get("outcome")) == "normal" else "rates"
        spelled = {
            name: each if isinstance(each, Mapping | Scenario) else {key: each}
            for name, each in scenarios.items()
        }
        return settings | {"scenarios": spelled}

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if len({arm.strip().casefold() for arm in self.arms} - {""}) < len(self.arms):
            raise InputError("each of the arms needs a name of its own, in any letter case.")
        if self.control not in (None, *self.arms):
            raise InputError(f"control is {self.control!r}, but the arms are {listing(self.arms)}.")
        if any(first >= second for first, second in pairwise(self.looks)):
            raise InputError("looks must rise: each is the number of outcomes known by then.")
        self._check_outcome()
        self._check_delay()
        self._check_stopping()
        self.allocation.check(self)
        for name, scenario in self.scenarios.items():
            try:
                self._check_scenario(scenario)
            except InputError as error:
                raise InputError(f"In scenarios.{name}: {error}") from None
        return self

    def _check_outcome(self) -> None:
        if self.binary != (self.sd is None):
            raise InputError("sd, the planned standard deviation, goes with outcome = 'normal'.")
        for key in ("mean", "sd") if self.binary else ("alpha", "beta"):
            if getattr(self.prior, key) is not None:
                raise InputError(f"prior.{key} does not apply to a {self.outcome} outcome.")
        if self.statistic == "total" and not self.binary:
            raise InputError("the statistic 'total' needs a binary outcome.")
        if self.binary and self.trend_check > 1:
            raise InputError("trend_check is a change in the rate, so it cannot pass 1.")
        self.planned_sd()
        self.priors()

    def _check_delay(self) -> None:
        if self.lag and self.accrual is not None:
            raise InputError("give lag, or accrual with an outcome_time, but not both.")
        if (self.accrual is None) != (self.outcome_time is None):
            raise InputError("accrual and outcome_time go together; a time of 0 is no delay.")
        if self.accrual is not None and np.ravel(self.accrual)[-1] < 1e-9:
            raise InputError("accrual must end above 0, or the trial would never fill.")
        per_arm("dropout", self.dropout, self.arms, 0.0)

    def _check_stopping(self) -> None:
        stopping = self.stopping
        if stopping.thresholds(len(self.looks))[1].max() * len(self.arms) >= 1 and not self.control:
            raise InputError(
                f"inferiority must be under 1 / {len(self.arms)} without a control, or a look "
                "could drop every arm."
            )
        if stopping.futility and not self.control:
            raise InputError("futility is judged against a control, and there is none.")
        if stopping.equivalence and not stopping.equivalence.margin:
            raise InputError("the margin of equivalence must be above 0.")
        for name in ("equivalence", "futility"):
            if self.binary and (rule := getattr(stopping, name)) and rule.margin >= 1:
                raise InputError(f"the margin of {name} is a difference of rates: 0.05, not 5.")

    def _check_scenario(self, scenario: Scenario) -> None:
        if self.binary != bool(scenario.rates) or (self.binary and scenario.sd):
            wanted = "rates and no sd" if self.binary else "means"
            raise InputError(f"a {self.outcome} outcome has {wanted}.")
        per_arm("sd", scenario.sd, self.arms, 1.0)
        truth = self.truth(scenario)
        if self.binary and (truth.min() < -1e-12 or truth.max() > 1 + 1e-12):
            raise InputError(
                f"the rates run from {truth.min():g} to {truth.max():g}, with any trend, and must "
                "stay from 0 to 1."
            )


def as_design(design: Any) -> Design:
    """The design itself, or the one that a file or a dict describes."""
    if isinstance(design, Design):
        return design
    if isinstance(design, Mapping):
        return Design(**design)
    if not isinstance(design, str | os.PathLike):
        raise InputError(f"A design is an rl.Design or a TOML file, not {design!r:.80}.")
    return Design.load(design)
