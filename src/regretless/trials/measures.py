"""What is measured of each simulated trial, and its average over the runs."""

from typing import Any, NamedTuple, Self

import numpy as np

from regretless.analysis.classical import Sample, p_value
from regretless.numerics.arrays import Floats, Ints
from regretless.trials.conduct import Conduct
from regretless.trials.design import Design
from regretless.trials.state import Ending, Status

#: Each has a row for each run. NaN is left out of the average.
Measures = dict[str, Any]
ENDINGS = {each.name.lower(): each for each in Ending if each}
IMBALANCE = 0.1  # of a trial's patients (Thall, Fox and Wathen 2015)


class Average(NamedTuple):
    runs: Any
    mean: Any
    squares: Any

    @classmethod
    def of(cls, values: Any) -> Self:
        known = ~np.isnan(values := np.asarray(values, dtype=float))
        runs = known.sum(axis=0)
        mean = np.where(known, values, 0).sum(axis=0) / np.maximum(runs, 1)
        return cls(runs, mean, (np.where(known, values - mean, 0) ** 2).sum(axis=0))

    def merged(self, other: "Average") -> "Average":
        runs, gap = self.runs + other.runs, other.mean - self.mean
        step = gap * other.runs / np.maximum(runs, 1)
        return Average(
            runs, self.mean + step, self.squares + other.squares + gap * step * self.runs
        )

    def entries(self, key: str, at: Any = ()) -> dict[str, float | None]:
        """The mean under `key`, and its Monte Carlo error beside it."""
        runs, mean, squares = (float(np.asarray(each)[at]) for each in self)
        error = (squares / (runs * (runs - 1))) ** 0.5 if runs > 1 else None
        return {key: mean if runs else None, f"{key}_se": error}


class Truth:
    """What is true in a scenario, oriented. Arms are ranked by their means over all patients."""

    def __init__(self, design: Design, means: Floats, sd: Floats) -> None:
        self.means, self.sd = design.oriented(means), sd
        overall = self.means.mean(axis=0)
        #: Whether the row's arm is better than the column's.
        self.better = overall[:, None] - overall > 1e-13 * np.abs(overall).max()
        self.best = ~self.better.any(axis=0)
        control = design.control_position
        self.reference = max(control, 0)
        #: The arms that a trial is right to declare better.
        self.right = self.better[:, control] if control >= 0 else self.best & (self.best.sum() == 1)
        self.leader = int(
            np.where(np.arange(len(overall)) == self.reference, -np.inf, overall).argmax()
        )
        tied = control >= 0 and (~self.better[control] & ~self.better[:, control]).sum() > 1
        self.is_null = bool(tied or not self.right.any())

    def so_far(self, sizes: Ints) -> Any:
        """Each arm's mean over so many first patients."""
        rows = np.minimum(sizes, len(self.means))
        return self.means.cumsum(axis=0)[rows - 1] / rows[:, None]


def claims(conduct: Conduct, truth: Truth) -> Measures:
    not_worse = ~truth.better @ (1 << np.arange(len(truth.best)))
    return {"false_claim": (conduct.trials.beaten & not_worse).any(axis=1)}


def everything(conduct: Conduct, truth: Truth) -> Measures:
    """Keys that begin with `arms.` have a column for each arm, and with `looks.` for each look."""
    design, trials = conduct.design, conduct.follow_up().trials
    nothing, size = np.full(len(trials.size), np.nan), trials.size
    on_best = trials.patients[:, truth.best]
    on_worse = trials.patients[:, ~truth.best].max(axis=1, initial=0)
    differ, estimates = not truth.best.all(), _estimates(conduct, truth)
    ended = {name: trials.ending == ending for name, ending in ENDINGS.items()}
    at_look = trials.looks[:, None] == np.arange(1, len(design.looks) + 1)
    kept = ended["superiority"] & (trials.control == design.control_position)
    return {
        "mean_size": size,
        "mean_duration": _duration(conduct),
        **ended,
        "control_kept": kept if design.control else nothing,
        **claims(conduct, truth),
        "power": trials.beaten[:, truth.right].any(axis=1) if truth.right.any() else nothing,
        "best_dropped": (trials.status[:, truth.best] > 0).all(axis=1) if differ else nothing,
        "mean_outcome": design.oriented(trials.earned / size),
        "events": size * design.oriented(trials.earned / size) if design.binary else nothing,
        "good_outcomes": trials.earned if design.binary else nothing,
        "good_outcomes_of_all": good_of_all(conduct, truth.means[None])
        if design.binary
        else nothing,
        "best_arm_share": on_best.sum(axis=1) / size if differ else nothing,
        "imbalance": on_worse - on_best.max(axis=1) > IMBALANCE * size if differ else nothing,
        "bias": estimates["arms.effect_bias"][:, truth.leader],
        "coverage": estimates["arms.coverage"][:, truth.leader],
        "cap_relaxed": trials.relaxed,
        "arms.patients": trials.patients,
        "arms.declared_better": trials.beaten > 0,
        "arms.dropped": trials.status > Status.ACTIVE,
        **estimates,
        **{f"looks.{name}": at_look & each[:, None] for name, each in ended.items()},
    }


def good_of_all(conduct: Conduct, means: Floats) -> Any:
    """Good outcomes of all planned patients, if those never enrolled get the trial's choice.

    That is the arm it declared best, its last control, or else the active arm that looks best.
    """
    trials, runs = conduct.trials, np.arange(len(conduct.trials.size))
    scores = (trials.total + 1) / (trials.tries + 2) + (trials.beaten > 0) - 2 * (trials.status > 0)
    choice = trials.control if conduct.design.control else scores.argmax(axis=1)
    if means.shape[1] == 1:
        rates = np.broadcast_to(means[:, 0], scores.shape)[runs, choice]
        return trials.earned + (conduct.design.size - trials.size) * rates
    reached = means[0].cumsum(axis=0)
    return trials.earned + reached[-1, choice] - reached[trials.size - 1, choice]


def _duration(conduct: Conduct) -> Any:
    """The time of the last look."""
    order, _, _, exits = conduct.timeline
    if exits is None:
        return np.full(len(conduct.trials.size), np.nan)
    runs, known = np.arange(len(exits)), np.array(conduct.design.looks)[conduct.trials.looks - 1]
    return exits[runs, np.broadcast_to(order, exits.shape)[runs, known - 1]]


def _estimates(conduct: Conduct, truth: Truth) -> Measures:
    """How plain means and classical intervals fare once every outcome is in, in the user's sign."""
    design, trials, reference = conduct.design, conduct.trials, [truth.reference]
    sign = 1 if design.goal == "maximize" else -1
    true = truth.so_far(trials.size)
    tries = np.where(trials.tries > 0, trials.tries, np.nan)
    arms = Sample(tries, trials.total / tries, trials.squares)
    control = Sample(*(each[:, reference] for each in arms))
    errors = arms.mean - true
    p_values = p_value(arms, control, true - true[:, reference], binary=design.binary)
    others = np.where(np.arange(len(design.arms)) == truth.reference, np.nan, 1)
    return {
        "arms.mean_bias": sign * errors,
        "arms.effect_bias": sign * (errors - errors[:, reference]) * others,
        "arms.coverage": np.where(np.isnan(p_values), np.nan, p_values >= 0.05) * others,
    }
