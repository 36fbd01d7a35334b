"""`analyze`: is the difference between arms real?"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from regretless.analysis import checks
from regretless.analysis.checks import Check
from regretless.analysis.classical import classical
from regretless.analysis.effects import ALPHA, Analysis, Effect
from regretless.analysis.pairs import Chances, Interval, Pair, held_constant
from regretless.analysis.randomization import Replay, randomization_test
from regretless.analysis.sequences import confidence_sequence
from regretless.analysis.stratified import batch_stratified
from regretless.bandits.state import Goal, sign_of
from regretless.errors import InputError, listing
from regretless.numerics.arrays import Ints
from regretless.reports.formatting import quoted
from regretless.tables.assignments import Assignments, read_assignments
from regretless.tables.decisions import goal_of, stated
from regretless.tables.naming import position_of
from regretless.tables.options import AssignmentReading
from regretless.tables.sources import Source

Method = Callable[[Pair, float], Interval | None]
_FEWEST_AMOUNTS = {"confidence-sequence": 10, "batch-stratified": 5, "classical": 2}  # in each arm
_NO_PROBABILITIES = (
    "which column holds the probability with which each arm was assigned? Name it with "
    "--probability COLUMN. Or, if assignment never adapted and the size was set in advance, say "
    "--fixed-split."
)


def analyze(
    source: Source,
    /,
    *,
    control: Any = None,
    goal: Goal | None = None,
    fixed_size: bool = False,
    fixed_split: bool = False,
    replay: Callable[[Assignments], Replay] | None = None,
    progress: Callable[[float], None] | None = None,
    **reading: Any,
) -> Analysis:
    """Compare each arm with the control. `rl.analyze` is this, and turns a design into `replay`.

    >>> log = {"arm": ["old", "new"] * 200, "reward": [0, 1] * 200, "probability": [0.5] * 400}
    >>> analyze(log, control="old").winner
    'new'
    """
    log = read_assignments(source, AssignmentReading(**reading), of_trial=replay is not None)
    sign = sign_of(goal := goal or goal_of(log.tables))
    findings = [Check("order", checks.out_of_order(log))] * (log.ordering.by is not None)
    replayed = replay(log) if replay else None
    log = replayed.log if replayed else _first_of_each_unit(log, findings)
    control = _control_of(log, control)
    if fixed_split:
        _hold_to_fixed_split(log, replayed)
    elif log.probabilities is None:
        raise InputError(f"{log.name}: {_NO_PROBABILITIES}")
    if replayed and (fixed_size or fixed_split) and not replayed.size_was_fixed:
        raise InputError(
            "The size was not fixed: the design can stop early, or the trial is not complete."
        )
    if not fixed_split:
        log = checks.unsorted(log)

    chances = Chances.in_log(log)
    methods: dict[str, Method] = {"confidence-sequence": confidence_sequence}
    if fixed_split:
        methods = {"classical": classical}
    elif fixed_size:
        methods["batch-stratified"] = partial(batch_stratified, batches=_batches(log, chances))
    others = [arm for arm in range(len(log.arms)) if arm != control]
    effects = []
    for arm in others:
        effects.append(_compare(log, chances, methods, arm, control))
        if progress:
            progress(len(effects) / len(others))
    notes = [log.describe(), *log.notes, *(replayed.notes if replayed else ())]
    if replayed:
        effects, words = _tested(effects, replayed, control, sign)
        notes = words + notes
    if not chances.exact:
        notes.append(
            "The log has only the chosen arm's probability, so an arm counts as paused wherever it "
            "went unseen for far too long. Columns named probability_ARM would make that exact."
        )
    return Analysis(log, control, goal, effects, findings, notes)


def _tested(
    effects: list[Effect], replayed: Replay, control: int, sign: float
) -> tuple[list[Effect], list[str]]:
    """With the randomization test's p-values. One decides only once its comparison is over."""
    good = sign * replayed.log.rewards + (sign < 0)
    p_values, draws = randomization_test(replayed, good, control)
    # The ranking counts such an end as a defeat, so its p-value would be near 1 for any arm.
    cut = [each.arm for each in effects if replayed.cut_short(each.arm, control)]
    effects = [
        each._replace(
            one_sided=None if each.arm in cut else float(p_values[each.arm]),
            is_over=replayed.has_ended or bool(replayed.observed.standing(each.arm, control)[0]),
        )
        for each in effects
    ]
    ways = f"{draws:,} replays" if draws else "every possible assignment"
    notes = [
        f"The p-values are from {ways} of the design, by the statistic {replayed.statistic!r}. An "
        f"arm is better at {ALPHA / 2:g} or less."
    ]
    if cut:
        notes.append(
            f"There is none for {listing([replayed.log.arms[arm] for arm in cut])}: another arm's "
            "win ended the comparison with the control, so the interval decides."
        )
    if not all(each.is_over for each in effects):
        notes.append("A p-value holds for one look, so until the trial ends the intervals decide.")
    return effects, notes


def _first_of_each_unit(log: Assignments, findings: list[Check]) -> Assignments:
    again, words = checks.repeated_units(log)
    if log.units is not None:
        findings.append(Check("units", words and f"{words} Only a unit's first row was used."))
    return log[np.delete(np.arange(len(log)), again)] if again.size else log


def _control_of(log: Assignments, control: Any) -> int:
    usual = filter(None, [stated(log.tables, "control_arm"), "control", "placebo"])
    for name in usual if control is None else (control,):
        if (found := position_of(name, log.arms)) is not None:
            if len(log.arms) < 2:
                raise InputError(f"{log.name} holds only the control, so nothing can be compared.")
            return found
    problem = "Name the control with --control" if control is None else f"There is no {control!r}"
    raise InputError(f"{problem}. The arms of {log.name} are {listing(log.arms, 20)}.")


def _hold_to_fixed_split(log: Assignments, replayed: Replay | None) -> None:
    if reason := "the design adapts" * replayed.adapts if replayed else checks.moved_split(log):
        raise InputError(
            f"--fixed-split says that assignment never adapted, but in {log.name} {reason}. Leave "
            "it out, and give the probabilities."
        )


def _batches(log: Assignments, chances: Chances) -> Ints:
    """Groups of rows within which no probability changes."""
    if log.batches is not None and held_constant(log, log.batches) is not None:
        batches = log.batches
    elif chances.exact:
        changes = (
            np.zeros(len(log) - 1, dtype=bool) if log.batches is None else np.diff(log.batches) != 0
        )
        for arm in range(len(log.arms)):
            changes |= np.abs(np.diff(chances.of(arm))) > 1e-9
        batches = np.append(0, changes.cumsum())
    else:
        batches = np.arange(len(log))
    cells = np.bincount(np.unique(batches * len(log.arms) + log.chosen) // len(log.arms))
    if np.mean((cells[batches] > 1) | (np.bincount(batches)[batches] >= 10)) < 0.8:
        raise InputError(
            f"--fixed-size needs batches within which the probabilities are fixed, and {log.name} "
            "shows none. Name them with --batch COLUMN, or leave out --fixed-size."
        )
    return batches


def _compare(
    log: Assignments, chances: Chances, methods: dict[str, Method], arm: int, control: int
) -> Effect:
    """By the last of the `methods`, unless the two arms did not both stay to the end."""
    pair, comparisons = chances.pair(log, arm, control), len(log.arms) - 1
    stayed = chances.of(arm)[-1] > 0 and chances.of(control)[-1] > 0
    name = list(methods)[-1 if stayed else 0]
    compared = pair
    if name == "classical":  # Permuted blocks leave some rows no choice, which is no pause.
        bare = replace(log, probabilities=None, chances=None)
        compared = Chances.in_log(bare).pair(bare, arm, control)

    def method(rows: Pair) -> Interval | None:
        fewest = min(np.count_nonzero(rows.side == side) for side in (1, -1))
        enough = fewest >= _FEWEST_AMOUNTS[name] and np.ptp(rows.rewards[rows.side != 0])
        usable = enough or (fewest and rows.binary_range())
        return methods[name](rows, ALPHA / comparisons) if usable else None

    result = Effect(arm, name, compared, left_early=not stayed and len(methods) > 1)
    if log.probabilities is not None and (
        misfit := checks.misfit(log, chances, pair, (arm, control))
    ):
        return result._replace(cannot_tell=misfit.finding, misfit=misfit.name)
    if (found := method(compared)) is None:
        where = f"where {quoted(log.arms[control])} was possible too"
        return result._replace(cannot_tell=f"it has too few rewards, or none that differ, {where}")
    return result._replace(found=found, frailty=checks.deciding_row(log, compared, found, method))
