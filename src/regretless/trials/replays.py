"""A design as the function that `analysis` calls to assign a log's patients again."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from regretless.analysis.randomization import Reassigned, Replay
from regretless.errors import InputError
from regretless.numerics.arrays import Ints
from regretless.numerics.streams import Purpose, run_keys
from regretless.numerics.workers import pieces
from regretless.tables.assignments import Assignments
from regretless.tables.options import AssignmentReading
from regretless.trials.conduct import Conduct
from regretless.trials.design import Design
from regretless.trials.following import Followed, check_success
from regretless.trials.state import Ending, Trials

_MOST_ENUMERATED = 70_000  # assignments
_BLOCK_CELLS = 1_000_000


def replay(design: Design, runs: int, seed: int, success: Any, log: Assignments) -> Replay:
    """Refuse a log that the design could not have made, and otherwise offer its replays."""
    if log.pending.all():
        raise InputError(f"{log.name} has no outcomes yet.")
    check_success(log, AssignmentReading(success=success).success)
    timed = log.outcomes_used is not None or not (log.outcome_times is None or log.times is None)
    if (
        design.accrual is not None
        and not timed
        and len(design.looks) + design.allocation.adapts > 1
    ):
        raise InputError(
            "To replay a design with accrual, the log must say what was known when: name its "
            "columns with --time and --outcome-time, or keep outcomes_used from allocate."
        )
    followed = Followed.of(design, log)
    real = followed.observed(np.zeros(1))
    if departure := followed.departure(real):
        raise InputError(f"{log.name} does not follow {design.name}: {departure}")
    size, notes = int(real.trials.size[0]), []
    if size < len(log):
        notes.append(f"The design stopped at {size:,} patients, so later rows were left out.")
        followed = Followed.of(design, log[:size])
        real = followed.observed(np.zeros(1))
    known = replace(
        followed.log, probabilities=followed.probabilities(real), chances=real.trials.chances[0]
    )
    rule = design.allocation
    return Replay(
        known,
        _reassigned(real),
        partial(_replays, followed, runs, seed),
        partial(_cut_short, real.trials),
        design.statistic or rule.statistic(design),
        rule.adapts,
        bool(real.trials.ending[0]),
        real.trials.looks[0] == len(design.looks)
        and not design.stopping.acts_early(len(design.looks)),
        notes,
    )


def _replays(followed: Followed, runs: int, seed: int) -> Iterator[Reassigned]:
    arms, patients = len(followed.design.arms), len(followed.log)
    width, enumerated = (
        max(_BLOCK_CELLS // (arms * patients), 1),
        arms**patients <= _MOST_ENUMERATED,
    )
    for block in pieces(range(arms**patients if enumerated else runs), width):
        if not enumerated:
            yield _reassigned(followed.conduct(run_keys(seed, Purpose.CHOICES, block)))
            continue
        forced = np.array(block)[:, None] // arms ** np.arange(patients) % arms
        conduct = followed.conduct(np.zeros(len(block)), forced)
        drawn = np.take_along_axis(conduct.trials.chances, forced[..., None], axis=2)[..., 0]
        # A trial that stopped is listed once for each way in which it might have gone on.
        drawn[np.arange(patients) >= conduct.trials.size[:, None]] = 1 / arms
        yield _reassigned(conduct)._replace(weights=drawn.prod(axis=1))


def _reassigned(conduct: Conduct) -> Reassigned:
    trials = conduct.trials
    return Reassigned(trials.arms, trials.chances, partial(_standing, conduct.design, trials))


def _cut_short(trials: Trials, arm: int, control: int) -> bool:
    """Whether a third arm beat the control while this one was in, and had not done so."""
    winners = trials.beaten[0] >> control & 1 > 0
    if winners[arm] or not winners.any():
        return False
    look = trials.left_at[0, control] or trials.looks[0]
    return bool(not trials.status[0, arm] or trials.left_at[0, arm] >= look)


def _standing(design: Design, trials: Trials, arm: int, control: int) -> Ints:
    never = len(design.looks) + 1
    own, other = (
        np.where(trials.status[:, at], trials.left_at[:, at], never) for at in (arm, control)
    )
    decided = (trials.ending != Ending.RUNNING) & (trials.ending != Ending.UNDECIDED)
    ended = np.minimum(np.minimum(own, other), np.where(decided, trials.looks, never))
    won = (trials.beaten[:, arm] >> control & 1 > 0) | ((other < own) & (not design.control))
    return np.where(won, 1, -1) * (never - ended)  # type: ignore[no-any-return]
