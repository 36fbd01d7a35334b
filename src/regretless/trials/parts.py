"""The tables of a design file, other than `[allocation]`."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

import numpy as np
from pydantic import Field, ValidationError, model_validator

from regretless.errors import InputError, listing
from regretless.numerics.arrays import Floats
from regretless.settings import Settings

Value = TypeVar("Value")
#: One value for all arms, a list in their order, or a table by name.
PerArm: TypeAlias = Value | tuple[Value, ...] | dict[str, Value]
Fraction = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=-1e90, le=1e90)]
Positive = Annotated[float, Field(ge=1e-90, le=1e90)]
_Sure = Annotated[float, Field(ge=0.5, le=1)]
_Unlikely = Annotated[float, Field(ge=0, lt=0.5)]
LEAST_SHAPE, MOST_SHAPE = 0.1, 1e6  # of a Beta prior, for the quadrature
_Shape = Annotated[float, Field(ge=LEAST_SHAPE, le=MOST_SHAPE)]


class Part(Settings):
    """Settings that may hold others, whose mistakes keep their own words."""

    model_config = Settings.model_config | {"coerce_numbers_to_str": True}

    @classmethod
    def _explain(cls, error: ValidationError) -> str:
        faults = error.errors()
        for fault in faults:
            if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
                place = ".".join(map(str, fault["loc"]))
                return f"In {place}: {cause}" if place else str(cause)
        # A misspelled key is also a missing one, and the misspelling is the cause.
        if unknown := [fault["loc"][0] for fault in faults if fault["type"] == "extra_forbidden"]:
            known = listing(cls.model_fields, most=20)
            return f"{cls.__name__} has no setting {unknown[0]!r:.80}. Its settings: {known}."
        words = super()._explain(error).replace("valid tuple", "list")
        words = words.replace("Tuple should", "The list should").replace(" after validation", "")
        first = faults[0]["loc"][:1]
        choices = [
            f["ctx"]["expected"]
            for f in faults
            if f["type"] == "literal_error" and f["loc"][:-1] == first
        ]
        return f"{words} It may also be {choices[0]}." if choices else words

    def but(self, **changes: Any) -> Self:
        """A checked copy with these settings changed."""
        return type(self)(**{key: getattr(self, key) for key in self.model_fields_set} | changes)


def per_arm(name: str, value: Any, arms: Sequence[str], default: float | None = None) -> Floats:
    """A number for each arm. A table may leave out arms if there is a default."""
    if isinstance(value, dict):
        if unknown := [arm for arm in value if arm not in arms]:
            raise InputError(f"{name} names {listing(unknown)}, but the arms are {listing(arms)}.")
        if default is None and (absent := [arm for arm in arms if arm not in value]):
            raise InputError(f"{name} has no value for {listing(absent)}.")
        value = [value.get(arm, default) for arm in arms]
    elif isinstance(value, tuple) and len(value) != len(arms):
        raise InputError(f"{name} has {len(value)} values, but there are {len(arms)} arms.")
    return np.full(len(arms), default if value is None else value, dtype=float)


class Prior(Part):
    """Beta(`alpha`, `beta`) on the rate of the outcome 1, or a normal prior on the mean."""

    alpha: PerArm[_Shape] | None = None
    beta: PerArm[_Shape] | None = None
    mean: PerArm[Amount] | None = None
    sd: PerArm[Positive] | None = None


class Margin(Part):
    """Drop an arm when the chance that its difference is under `margin` passes `probability`."""

    margin: float = Field(ge=0, le=1e90)
    probability: _Sure | tuple[_Sure, ...]


class Stopping(Part):
    """Thresholds on posterior probabilities: one for all looks, or a list with one for each."""

    superiority: _Sure | tuple[_Sure, ...] | None = None
    inferiority: _Unlikely | tuple[_Unlikely, ...] | None = None
    equivalence: Margin | None = None
    futility: Margin | None = None

    def thresholds(self, looks: int) -> Floats:
        """The four thresholds, by looks. A rule that is left out gets one that is never passed."""
        given = {
            "superiority": 1.0 if self.superiority is None else self.superiority,
            "inferiority": 0.0 if self.inferiority is None else self.inferiority,
            "equivalence": self.equivalence.probability if self.equivalence else 1.0,
            "futility": self.futility.probability if self.futility else 1.0,
        }
        for name, value in given.items():
            if isinstance(value, tuple) and len(value) != looks:
                raise InputError(f"{name} has {len(value)} thresholds, for {looks} looks.")
        return np.array([np.full(looks, value, dtype=float) for value in given.values()])

    def acts_early(self, looks: int) -> bool:
        """Whether any rule can be met before the last look."""
        return bool((self.thresholds(looks) != Stopping().thresholds(looks))[:, :-1].any())


class OutcomeTime(Part):
    """How long after randomization an outcome is known, in the unit of time of `accrual`."""

    distribution: Literal["fixed", "exponential", "uniform", "gamma", "lognormal"] = "fixed"
    mean: float = Field(ge=0, le=1e12)
    sd: float | None = Field(default=None, gt=0, le=1e12)

    @model_validator(mode="after")
    def _has_its_parameters(self) -> Self:
        name, has_sd = self.distribution, self.sd is not None
        if has_sd == (name in ("fixed", "exponential")):
            raise InputError(
                f"the distribution {name!r} {'takes no' if has_sd else 'needs an'} sd."
            )
        if self.sd and self.sd * (math.sqrt(3) if name == "uniform" else 0.01) > self.mean:
            raise InputError(f"sd is too large for {name} times with the mean {self.mean:g}.")
        return self

    def draw(self, generator: np.random.Generator, shape: tuple[int, int]) -> Floats | float:
        mean, sd = self.mean, self.sd or 0.0
        match self.distribution:
            case "fixed":
                return mean
            case "exponential":
                return generator.exponential(mean, shape)
            case "uniform":
                return generator.uniform(mean - math.sqrt(3) * sd, mean + math.sqrt(3) * sd, shape)
            case "gamma":
                return generator.gamma((mean / sd) ** 2, sd**2 / mean, shape)
            case "lognormal":
                variance = math.log1p((sd / mean) ** 2)
                return generator.lognormal(math.log(mean) - variance / 2, variance**0.5, shape)


_Truth = tuple[Amount, ...] | tuple[tuple[Amount, ...], ...] | dict[str, Amount]


class Scenario(Part):
    """What is true in a simulated trial.

    `rates` or `means` has a value for each arm, or such a list for each unit of time. A number as
    `trend` is the change of all arms from the first planned patient to the last, centered on those
    values. A list holds what is added to them at evenly spaced points of enrollment.
    """

    rates: _Truth | None = None
    means: _Truth | None = None
    sd: PerArm[Positive] | None = None
    trend: Amount | Annotated[tuple[Amount, ...], Field(min_length=2)] = 0.0

    @model_validator(mode="after")
    def _has_one_truth(self) -> Self:
        if bool(self.rates) == bool(self.means):
            raise InputError("give rates, for a binary outcome, or means, for a normal one.")
        return self

    def periods(self, arms: Sequence[str]) -> Floats:
        """The true values, periods by arms, before any trend."""
        truth: Any = self.rates or self.means
        rows = truth if isinstance(truth, tuple) and isinstance(truth[0], tuple) else [truth]
        return np.array([per_arm("rates" if self.rates else "means", row, arms) for row in rows])
