"""An experiment's settings, and the changes that they allow."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from unicodedata import normalize

import numpy as np
from pydantic import BeforeValidator, Field, ValidationError, field_validator, model_validator

from regretless.bandits import checks
from regretless.bandits.bandit import Bandit
from regretless.bandits.policies.base import Policy
from regretless.bandits.policies.contextual import ContextualPolicy
from regretless.bandits.policies.registry import POLICIES, as_policy
from regretless.bandits.state import Goal
from regretless.errors import ConflictError, InputError, listing
from regretless.limits import (
    LONGEST_NAME,
    MOST_EPISODE_CELLS,
    MOST_FEATURES,
    MOST_LIVE_ARMS,
    MOST_MODEL_CELLS,
)
from regretless.reports.formatting import printable
from regretless.settings import Settings
from regretless.tables.naming import loosely, position_of

Arm = str | bool | int | float
RewardMode = Literal["conversions", "outcomes"]
Keep = Literal["first", "sum"]
RESERVED_SHARE = 0.05  # spread over the arms on offer, unless `min_share` is given
_UNSEEN = re.compile(r"[\u200b\ufeff]")
_HOW_REPORTED = (
    "Say how rewards are reported. With reward_mode 'conversions' only successes arrive, and "
    "silence for wait_seconds means 0. With 'outcomes' every result is reported, zeros too."
)


def check_name(name: object, what: str = "An experiment's name") -> str:
    fits = isinstance(name, str) and name.strip(". ") and len(name) <= LONGEST_NAME
    if not (fits and isinstance(name, str) and "/" not in name and printable(name) == name):
        raise InputError(
            f"{what} is up to {LONGEST_NAME} printable characters without a slash, "
            f"not {name!r:.80}."
        )
    return name


def _label(arm: Any) -> Any:
    arm = arm.item() if isinstance(arm, np.generic) else arm
    text = isinstance(arm, str) and arm.strip() and len(arm) <= LONGEST_NAME
    if (text and printable(arm) == arm) or (isinstance(arm, int | float) and abs(arm) <= 2**53):
        return arm
    raise InputError(
        f"an arm is a number, true or false, or up to {LONGEST_NAME} printable characters, "
        f"not {arm!r:.80}"
    )


def _labels(arms: Any) -> Any:
    return tuple(map(_label, checks.listed("it", arms, MOST_LIVE_ARMS + 1)))


def _spec(policy: Any) -> str:
    known = as_policy(policy)
    if type(known) not in POLICIES.values() or as_policy(str(known)).spelled() != known.spelled():
        raise InputError("a store holds only the built-in policies, which a spec can spell")
    return str(known)


Label = Annotated[Arm, BeforeValidator(_label)]
Labels = Annotated[tuple[Arm, ...], BeforeValidator(_labels), Field(max_length=MOST_LIVE_ARMS)]


class _Adjustable(Settings):
    policy: Annotated[str, BeforeValidator(_spec)] = Field("auto", description="A spec.")
    min_share: float | None = Field(
        None, ge=0, le=1, description="Each arm's floor; by default 5% spread over the arms."
    )
    holdout: float = Field(0, ge=0, lt=1, description="The share that gets an even split.")
    control: Label | None = Field(
        None, description="The arm to compare with; by default 'control', or else the first."
    )

    @classmethod
    def _explain(cls, error: ValidationError) -> str:
        fault = error.errors()[0]
        if fault["type"] == "missing" and fault["loc"] == ("reward_mode",):
            return _HOW_REPORTED
        if fault["type"] == "value_error":
            cause = str(fault["ctx"]["error"]).removesuffix(".")
            return f"In {fault['loc'][0]}: {cause}." if fault["loc"] else f"{cause}."
        return super()._explain(error).replace(cls.__name__, "The experiment", 1)


class Terms(_Adjustable):
    """What an experiment is created with."""

    arms: Labels = Field(min_length=1, description="Distinct texts, numbers, or true and false.")
    reward_mode: RewardMode = Field(description="Only successes are reported, or every outcome.")
    wait_seconds: float | None = Field(
        None, gt=0, le=1e9, description="How long a reward may take. Conversions need it."
    )
    keep: Keep = Field("first", description="Which of a decision's several rewards count.")
    goal: Goal = "maximize"
    seed: int | None = Field(None, ge=0, description="Repeats the draws.")

    @field_validator("arms")
    @classmethod
    def _are_distinct(cls, arms: tuple[Arm, ...]) -> tuple[Arm, ...]:
        checks.distinct_arms(arms)
        spelled = [loosely(_UNSEEN.sub("", normalize("NFC", str(arm)))) for arm in arms]
        uses = Counter(spelled)
        if alike := [arm for arm, name in zip(arms, spelled, strict=True) if uses[name] > 1]:
            raise ValueError(f"{listing(alike)} could not be told apart in an exported file")
        return arms

    @model_validator(mode="after")
    def _has_the_wait_it_needs(self) -> Self:
        if self.wait_seconds is None and self.reward_mode == "conversions":
            raise ValueError("Conversions need wait_seconds, after which silence means 0")
        if self.wait_seconds is None and self.keep == "sum":
            raise ValueError("To keep the sum, give wait_seconds, after which it is final")
        return self


class Change(_Adjustable):
    """What may change in a running experiment. What is left out stays."""

    add: Labels = Field((), description="New arms.")
    pause: Labels = Field((), description="Arms to keep from new units.")
    retire: Labels = Field((), description="Arms to take from all units.")
    resume: Labels = Field((), description="Paused or retired arms to offer again.")
    winner: Label | None = Field(None, description="The arm to stop on, or null to go on.")


class Plan(Terms):
    """The settings as they stand. An arm keeps its position for good."""

    paused: Labels = ()
    retired: Labels = ()
    winner: Label | None = None

    @cached_property
    def positions(self) -> dict[Any, int]:
        """By each arm's label, and by that as text."""
        texts = {str(arm): at for at, arm in enumerate(self.arms)}
        return texts | {arm: at for at, arm in enumerate(self.arms)}

    @cached_property
    def open(self) -> tuple[int, ...]:
        """The arms that a new unit may get."""
        return tuple(sorted(self.kept - set(map(self.position, self.paused))))

    @cached_property
    def kept(self) -> frozenset[int]:
        """The arms that a unit may keep."""
        return frozenset(range(len(self.arms))) - set(map(self.position, self.retired))

    @property
    def baseline(self) -> Arm:
        named = position_of("control", self.arms) or 0
        return self.arms[named if self.control is None else self.position(self.control)]

    def position(self, arm: Any) -> int:
        if (at := self.positions.get(arm)) is None:
            raise checks.unknown_arm(arm, self.arms)
        return at

    def status_of(self, at: int) -> str:
        if self.winner is not None and at == self.position(self.winner):
            return "winner"
        return "retired" if at not in self.kept else "active" if at in self.open else "paused"

    def new_bandit(self) -> Bandit[Any]:
        return Bandit(self.arms, self.policy, goal=self.goal, seed=0)

    def checked(self) -> Self:
        """Refuse now whatever would later keep a decision from being made."""
        if not self.open:
            raise ConflictError("That would leave no arm on offer. Add or resume one first.")
        if (self.min_share or 0) * len(self.open) > 1 + 1e-12:
            raise InputError(
                f"A min_share of {self.min_share:g} is impossible with {len(self.open):,} arms. "
                f"Give a fraction from 0 to {1 / len(self.open):.6g}."
            )
        if self.winner is not None and self.position(self.winner) not in self.open:
            raise ConflictError(f"The winner {self.winner!r} cannot be paused or retired.")
        self.position(self.baseline)
        if contextual := for_contexts(self.new_bandit().policy):
            arms, longest = len(self.arms), MOST_EPISODE_CELLS // MOST_FEATURES
            if (contextual.window or 0) > longest:
                raise InputError(f"With contexts, a policy takes a window of at most {longest:,}.")
            if arms * (2 + contextual.most_landmarks(arms)) ** 2 > MOST_MODEL_CELLS:
                raise InputError(f"{self.policy} has too many landmarks for {arms:,} arms.")
        return self

    def changed(self, change: Change) -> "Plan":
        settings = self.model_dump() | change.model_dump(exclude_unset=True)
        settings = {key: settings[key] for key in Plan.model_fields}
        settings["arms"] += tuple(arm for arm in change.add if arm not in self.positions)
        grown = Plan(**settings)

        def spelled(arms: Iterable[Arm]) -> dict[Arm, None]:
            return dict.fromkeys(grown.arms[grown.position(arm)] for arm in arms)

        paused, retired, resumed = map(spelled, (change.pause, change.retire, change.resume))
        if len(paused | retired | resumed) < len(paused) + len(retired) + len(resumed):
            raise InputError("One change cannot pause, retire and resume the same arm.")
        if again := [arm for arm in spelled(change.add) if arm in self.retired]:
            raise ConflictError(f"{listing(again)} was retired. Resume it, or take a new name.")
        moved = paused | retired | resumed
        settings["paused"] = [*(arm for arm in self.paused if arm not in moved), *paused]
        settings["retired"] = [*(arm for arm in self.retired if arm not in moved), *retired]
        for key in ("winner", "control"):
            settings[key] = None if settings[key] is None else spelled([settings[key]]).popitem()[0]
        return Plan(**settings).checked()


def for_contexts(policy: Policy) -> ContextualPolicy | None:
    """The policy under contexts, or None if it has no use for them. They are logged either way."""
    try:
        return policy.for_contexts()
    except InputError:
        return None


def check_agreement(name: str, given: dict[str, Any], plans: list[Plan]) -> None:
    """Refuse settings that the experiment never had.

    Earlier ones pass, so that the program that created it still starts after a change.
    """
    now = plans[-1]
    terms = Terms(**now.model_dump(include=set(Terms.model_fields)) | given)
    for key in given:
        value = getattr(terms, key)
        if key == "arms":
            kept = ({plan.arms[at] for at in plan.kept} for plan in plans)
            agrees = set(value) in (*kept, *(set(plan.arms) for plan in plans))
        else:
            agrees = any(getattr(plan, key) == value for plan in plans)
        if not agrees:
            present = listing(now.arms) if key == "arms" else repr(getattr(now, key))
            way = "Change it with PATCH, or in Python with change or add_arm."
            if key != "arms" and key not in Change.model_fields:
                way = "That cannot change, so give the new experiment a new name."
            raise ConflictError(f"The experiment {name!r} exists, with {key} {present}. {way}")
