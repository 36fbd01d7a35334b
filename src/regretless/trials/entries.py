"""`allocate` and `analyze` as users call them: with a design, or without one."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, overload

from regretless.errors import InputError

if TYPE_CHECKING:
    from regretless.analysis.effects import Analysis
    from regretless.bandits.allocation import Allocation
    from regretless.bandits.policies.base import Policy
    from regretless.bandits.state import Goal
    from regretless.storage.atomic import PathLike
    from regretless.tables.sources import Source
    from regretless.trials.design import Design
    from regretless.trials.interim import Interim

_OF_A_DESIGN = ("assign", "seed", "probability", "unit", "batch", "time", "outcome_time")


@overload
def allocate(source: "Source", /, *, design: None = None, **options: Any) -> "Allocation": ...
@overload
def allocate(source: "Source", /, *, design: "Design | PathLike", **options: Any) -> "Interim": ...
def allocate(
    source: "Source",
    /,
    *,
    design: "Design | PathLike | None" = None,
    goal: "Goal | None" = None,
    min_share: float | None = None,
    policy: "Policy | str | None" = None,
    assign: int | None = None,
    seed: int | None = None,
    **reading: Any,
) -> "Allocation | Interim":
    """Split the next batch by each arm's probability of being the best, or by a trial's design.

    Args:
        source: totals per arm or one row per try, as a path, a frame, or a list of them. With a
            design, one row for each patient, whose reward is blank while it is pending.
        design: a `Design` or its TOML file. It sets the goal, the rule and the limits.
        goal: whether larger rewards are better, as by default, or smaller.
        min_share: no arm gets less. By default 2% of the batch, spread over the arms.
        policy: `Thompson`, with priors if you have them, or `TopTwo` to find the best arm sooner.
        assign: with a design, also randomize so many more patients.
        seed: for those assignments. By default a fresh one, kept in the result.
        reading: which columns to take and how, such as `reward="clicks"`; see `docs/files.md`.
    """
    if design is None:
        from regretless.bandits import allocation

        given = reading | {"assign": assign, "seed": seed}
        _refuse({key: given.get(key) for key in _OF_A_DESIGN}, "needs --design")
        settings = _given({"goal": goal, "min_share": min_share, "policy": policy})
        return allocation.allocate(source, **settings, **reading)
    from regretless.trials.steering import steer

    _refuse({"min_share": min_share, "policy": policy}, "is set by the design")
    return steer(source, _agreed(design, goal), assign, seed, reading)


def analyze(
    source: "Source",
    /,
    *,
    control: Any = None,
    goal: "Goal | None" = None,
    fixed_size: bool = False,
    fixed_split: bool = False,
    design: "Design | PathLike | None" = None,
    runs: int | None = None,
    seed: int | None = None,
    progress: Callable[[float], None] | None = None,
    **reading: Any,
) -> "Analysis":
    """Compare each arm with the control, by default with a confidence sequence.

    Args:
        source: one row for each assignment, with arm, reward and probability, as a path, a frame,
            or a list of them. `docs/analyzing.md` has the other columns.
        control: by default the design's, or the log's, or the arm named control or placebo.
        goal: whether larger rewards are better or smaller. By default the design's or the log's.
        fixed_size: the size was set in advance, which allows the batch-stratified interval.
        fixed_split: so was the split, which allows the classical one and needs no probabilities.
        design: a `Design` or its TOML file, for a randomization test that replays it.
        runs: how many replays, by default 10,000.
        seed: for the replays, by default 0.
        progress: is called with the fraction of the arms that have been compared.
        reading: which columns to take and how, such as `unit="patient"`.
    """
    from regretless.analysis import analyzer

    settings = {
        "fixed_size": fixed_size,
        "fixed_split": fixed_split,
        "progress": progress,
        **reading,
    }
    if design is None:
        _refuse({"runs": runs, "seed": seed}, "needs --design")
        return analyzer.analyze(source, control=control, goal=goal, **settings)
    from regretless.bandits.checks import whole
    from regretless.limits import MOST_REPLAYS
    from regretless.numerics.streams import resolve_seed
    from regretless.trials.replays import replay

    agreed = _agreed(design, goal)
    runs = whole("runs", 10_000 if runs is None else runs, 99, MOST_REPLAYS)
    replays = partial(replay, agreed, runs, resolve_seed(seed or 0), reading.get("success", ()))
    control = agreed.control if control is None else control
    return analyzer.analyze(source, control=control, goal=agreed.goal, replay=replays, **settings)


def _agreed(design: Any, goal: str | None) -> "Design":
    from regretless.trials.design import as_design

    agreed = as_design(design)
    if goal not in (None, agreed.goal):
        raise InputError(f"The goal is {goal!r} here, but {agreed.goal!r} in {agreed.name}.")
    return agreed


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


def _refuse(options: dict[str, Any], reason: str) -> None:
    for key in _given(options):
        raise InputError(f"--{key.replace('_', '-')} {reason}.")
