"""A real trial's log, taken through its design."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from regretless.analysis.checks import repeated_units, seems_sorted
from regretless.errors import InputError, listing
from regretless.numerics.arrays import Floats, Ints
from regretless.tables.assignments import ROUNDING, Assignments
from regretless.tables.matching import holds, values_in
from regretless.tables.naming import position_of
from regretless.tables.table import as_text
from regretless.trials.conduct import Conduct
from regretless.trials.design import Design
from regretless.trials.patients import World
from regretless.trials.timelines import Timeline, updates_of


class Followed(NamedTuple):
    """A log whose arms are the design's, and when its outcomes came in."""

    design: Design
    log: Assignments
    timeline: Timeline

    @classmethod
    def of(cls, design: Design, log: Assignments) -> Self:
        if len(log) > design.size:
            raise InputError(
                f"{log.name} has {len(log):,} patients, but the design ends at {design.size:,}."
            )
        if repeats := repeated_units(log)[1]:
            raise InputError(f"{log.name}: a patient is randomized once. {repeats}")
        odd = ~np.isnan(log.rewards) & (log.rewards != 0) & (log.rewards != 1)
        if design.binary and odd.any():
            raise log.fault(
                f"the design's outcome is binary, and {log.rewards[odd][0]:g} is not 0 or 1. If "
                "outcomes are coded, name the event with --success, and the lost with --missing.",
                int(odd.argmax()),
            )
        return cls(design, _with_arms_of(design, log), _as_it_happened(design, log))

    def conduct(self, keys: Floats, forced: Any = None, more: int = 0) -> Conduct:
        """The design on these patients' outcomes, with room for `more`."""
        design, patients = self.design, len(self.log)
        world = World.of(np.append(design.oriented(self.log.rewards), np.nan))
        forced = None if forced is None else np.array(forced, dtype=np.int8, ndmin=2)
        room = max(patients + more, 1)
        conduct = Conduct(
            design, world, self.timeline, keys, forced=forced, recording=True, room=room
        )
        conduct.run().enroll(patients)
        return conduct

    def observed(self, keys: Floats, more: int = 0) -> Conduct:
        """The trial as it was assigned."""
        conduct, log = self.conduct(keys, self.log.chosen, more), self.log
        drawn = self.probabilities(conduct)
        rows, decided = slice(len(drawn)), self.timeline.updates[:1] < len(log)
        by = seems_sorted(log.chosen[rows], np.maximum(drawn, 1e-3), log.rewards[rows])
        if by and decided.any():
            raise InputError(
                f"{log.name} seems sorted by {by}, and the design needs the patients in the order "
                "of their randomization. Restore that, or name its column with --time."
            )
        return conduct

    def probabilities(self, conduct: Conduct) -> Floats:
        """Those that the design gave to the arms assigned, until it stopped."""
        patients = np.arange(min(conduct.trials.size[0], len(self.log)))
        return np.asarray(conduct.trials.chances[0, patients, self.log.chosen[patients]])

    def departure(self, conduct: Conduct) -> str | None:
        """Where the log first differs from what the design would have done."""
        log, drawn = self.log, self.probabilities(conduct)
        logged = drawn if log.probabilities is None else log.probabilities[: len(drawn)]
        if not (wrong := (drawn == 0) | (np.abs(logged - drawn) > ROUNDING)).any():
            return None
        row = int(wrong.argmax())
        said = f", and the log says {logged[row]:.4g}" * (log.probabilities is not None)
        return (
            f"in {log.row(row)} the design gives {log.arms[log.chosen[row]]!r} the probability "
            f"{drawn[row]:.4g}{said}. If outcomes came in at other times than the design assumes, "
            "add the columns outcome_time and outcomes_used."
        )


def check_success(log: Assignments, success: Any) -> None:
    """A trial may have had no event yet, but then its outcomes would all be alike."""
    if not success or np.nansum(log.rewards):
        return
    name = log.columns["reward"]
    for table in (each for each in log.tables if name in each.frame.columns):
        cells = as_text(table.frame[name])
        others = cells.filter(~holds(cells, ["", *success]))
        if others.str.to_lowercase().n_unique() > 1:
            raise table.fault(
                f"no row holds --success {listing(success)}, and {name!r} holds "
                f"{values_in(others)}. If nobody has had the event yet, spell those alike."
            )


def _with_arms_of(design: Design, log: Assignments) -> Assignments:
    places = [position_of(arm, design.arms) for arm in log.arms]
    for arm, place in enumerate(places):
        if place is None and (rows := log.chosen == arm).any():
            problem = (
                f"{log.arms[arm]!r} is no arm of the design, which has {listing(design.arms, 20)}."
            )
            raise log.fault(problem, int(rows.argmax()))
    chosen = np.array([place or 0 for place in places], dtype=np.int64)[log.chosen]
    chances = None
    if log.chances is not None and set(places) == set(range(len(design.arms))):
        chances = log.chances[:, [places.index(arm) for arm in range(len(design.arms))]]
    return replace(log, arms=list(design.arms), chosen=chosen, chances=chances, offered=None)


def _as_it_happened(design: Design, log: Assignments) -> Timeline:
    """By what the log says of the times, and failing that by the design's lag."""
    order, patients, times = np.flatnonzero(~log.pending), len(log), log.outcome_times
    if times is not None:
        _check_times(log, order, times)
        order = order[times[order].argsort(kind="stable")]
    updates = updates_of(design)
    updates = updates[updates <= len(order)]
    if log.outcomes_used is not None:
        randomized = np.maximum.accumulate(log.outcomes_used).searchsorted(updates)
    elif times is not None and log.times is not None:
        randomized = np.maximum.accumulate(log.times).searchsorted(
            times[order[updates - 1]], "right"
        )
    else:
        lag = design.lag if design.accrual is None else patients - len(order)
        randomized = np.minimum(updates + lag, patients)
    with_outcomes = np.maximum.accumulate(order)[updates - 1] + 1
    return Timeline(order[None], updates, np.maximum(randomized, with_outcomes)[None])


def _check_times(log: Assignments, known: Ints, times: Floats) -> None:
    name = log.columns["outcome_time"]
    if (blank := np.isnan(times[known])).any():
        row = int(known[blank.argmax()])
        if np.isnan(log.rewards[row]):
            problem = (
                f"the lost count toward looks, so {name!r} must say when this patient was lost."
            )
            raise log.fault(problem, row)
        raise log.fault(f"the outcome is in, but {name!r} is blank.", row)
    if log.times is not None and (early := times[known] < log.times[known]).any():
        raise log.fault(f"{name!r} is before {log.columns['time']!r}.", int(known[early.argmax()]))
