"""Applying a design to a real trial's data so far."""

from typing import Any

import numpy as np
from scipy import special

from regretless.analysis.checks import out_of_order
from regretless.bandits.checks import whole
from regretless.limits import MOST_PATIENTS
from regretless.numerics.arrays import Floats
from regretless.numerics.streams import Purpose, resolve_seed, run_keys
from regretless.reports.formatting import quoted
from regretless.tables.assignments import ROUNDING, read_assignments
from regretless.tables.options import AssignmentReading
from regretless.tables.sources import Source
from regretless.trials.conduct import Conduct
from regretless.trials.design import Design
from regretless.trials.following import Followed, check_success
from regretless.trials.interim import Interim
from regretless.trials.parts import Stopping
from regretless.trials.posteriors import normal_beliefs
from regretless.trials.state import Ending, Status, Trials
from regretless.trials.timelines import updates_of

_DROPPED_FOR = {
    Status.INFERIOR: "dropped as inferior",
    Status.EQUIVALENT: "dropped for equivalence",
    Status.FUTILE: "dropped for futility",
}


def steer(
    source: Source, design: Design, assign: int | None, seed: int | None, reading: dict[str, Any]
) -> Interim:
    """Take every look that the outcomes allow, and assign so many more patients."""
    wanted = 0 if assign is None else whole("assign", assign, 1, MOST_PATIENTS)
    seed = resolve_seed(seed)
    options = AssignmentReading(**reading)
    log = read_assignments(source, options, of_trial=True)
    check_success(log, options.success)
    followed, patients = Followed.of(design, log), len(log)
    more = min(max(wanted, 1), design.size - patients)
    conduct = followed.observed(run_keys(seed, Purpose.CHOICES, range(1)), more)
    notes = [log.describe(), *log.notes, *_remarks(followed, conduct, more if wanted else 0)]
    _refuse_a_comeback(followed, conduct)
    conduct.enroll(patients + more)
    trials = conduct.trials
    ending, looks = Ending(trials.ending[0]), int(trials.looks[0])
    shares = trials.chances[0, patients] if more else np.zeros(len(design.arms))
    declared = np.flatnonzero((trials.beaten[0] > 0) & (trials.status[0] == Status.ACTIVE))
    control = design.arms[trials.control[0]] if design.control else None
    winner = (control or design.arms[declared[0]]) if ending and declared.size else None
    facts = {
        "stop": bool(ending),
        "ending": ending.name.lower() if ending else None,
        "winner": winner,
        "control": control,
        "source": log.name,
        "goal": design.goal,
        "patients": patients,
        "outcomes": int(np.count_nonzero(~log.pending)),
        "looks": looks,
        "next_look": None if ending else design.looks[looks],
        "arms": _arms(followed, conduct, shares),
        "decisions": _decisions(design, trials),
        "cap_relaxed": bool(trials.relaxed[0]),
        "seed": seed if wanted else None,
        "columns": log.columns,
        "notes": notes,
    }
    return Interim(design, conduct.log(patients) if wanted else None, facts)


def _refuse_a_comeback(followed: Followed, conduct: Conduct) -> None:
    """Outcomes that came in late can change a past look, but not what it decided."""
    design, log = followed.design, followed.log
    if log.chances is None:
        return
    trials, (floors, _) = conduct.trials, design.allocation.limits(design)
    due = trials.chances[0, len(log) - 1]
    # With no floor, a rule that gives one arm everything may leave another at 0 without a drop.
    could_drop = trials.looks[0] > 0 and design.stopping.acts_early(len(design.looks))
    had_a_share = (floors > ROUNDING) | ((due > ROUNDING) & (due < 1) & could_drop)
    is_back = had_a_share & (trials.status[0] == Status.ACTIVE) & (log.chances[-1] == 0)
    for arm in np.flatnonzero(is_back):
        raise log.fault(
            f"{log.arms[arm]!r} had left the trial, but on these data no look drops it. If "
            "outcomes came in after a look, say when in a column outcome_time.",
            -1,
        )


def _arms(followed: Followed, conduct: Conduct, shares: Floats) -> list[dict[str, Any]]:
    """Each arm on all of its outcomes so far, which may be more than the last look had."""
    design, log, trials = followed.design, followed.log, conduct.trials
    now = Trials(*(each.copy() for each in trials))  # type: ignore[arg-type]
    own = [log.rewards[(log.chosen == arm) & ~np.isnan(log.rewards)] for arm in range(len(shares))]
    now.tries[0], now.total[0] = [*map(len, own)], [design.oriented(each).sum() for each in own]
    now.squares[0] = [each.var() * len(each) if len(each) else 0 for each in own]
    now.ending[0], control = Ending.RUNNING, trials.control[0]

    def prob_best(among: Any) -> Floats:
        now.status[0], now.weighed[0] = ~among, -1
        return conduct.prob_best(now)[0].clip(0, 1)  # type: ignore[no-any-return]

    active, places = trials.status[0] == Status.ACTIVE, np.arange(len(shares))
    best, ends = prob_best(active), np.sort(design.oriented(_intervals(conduct, now)), axis=0)
    rows = []
    for at, arm in enumerate(design.arms):
        pending = int(np.count_nonzero(log.pending & (log.chosen == at)))
        rival = control >= 0 and at != control and active[at]
        rows.append(
            {
                "arm": arm,
                "status": Status(trials.status[0, at]).name.lower(),
                "count": len(own[at]),
                "pending": pending,
                "lost": int(np.count_nonzero(log.chosen == at)) - len(own[at]) - pending,
                "mean": float(own[at].mean()) if len(own[at]) else None,
                "low": float(ends[0, at]) if len(own[at]) else None,
                "high": float(ends[1, at]) if len(own[at]) else None,
                "prob_best": float(best[at]) if active[at] else None,
                "prob_better": float(prob_best(np.isin(places, [at, control]))[at])
                if rival
                else None,
                "share": float(shares[at]),
            }
        )
    return rows


def _intervals(conduct: Conduct, now: Trials) -> Any:
    levels, (a, b) = [[0.025], [0.975]], conduct.protocol.priors.T
    if conduct.design.binary:
        return special.betaincinv(a + now.total, b + now.tries - now.total, levels)
    mean, sd, worth = normal_beliefs(now, conduct.protocol)
    return mean + special.ndtri(levels) * sd / np.sqrt(worth)


def _decisions(design: Design, trials: Trials) -> list[dict[str, Any]]:
    claim = "declared better" if design.control else "declared the best"
    events = [
        (look, 0, arm, claim) for arm, look in enumerate(trials.claimed_at[0].tolist()) if look
    ]
    events += [
        (int(trials.left_at[0, arm]), 1, arm, _DROPPED_FOR[Status(status)])
        for arm, status in enumerate(trials.status[0])
        if status
    ]
    return [
        {"look": look, "arm": design.arms[arm], "decision": decision}
        for look, _, arm, decision in sorted(events)
    ]


def _remarks(followed: Followed, conduct: Conduct, listed: int) -> list[str]:
    design, log, trials = followed.design, followed.log, conduct.trials
    notes = [words] if (words := out_of_order(log)) else []
    if design.stopping == Stopping():
        notes.append(
            "The design has no [stopping], so no look decides anything. A threshold from "
            "--calibrate must be copied there."
        )
    if departure := followed.departure(conduct):
        notes.append(f"The trial has departed from its design: {departure}")
    if trials.ending[0] and trials.size[0] < len(log):
        notes.append(f"The design stopped at {trials.size[0]:,} patients, and more were enrolled.")
    if trials.relaxed[0]:
        notes.append(
            "Dropped arms made max_share impossible, so it was raised as little as possible."
        )
    used = followed.timeline.order[0, : conduct.known]
    if log.outcome_times is None and log.pending[: used.max(initial=0)].any():
        notes.append(
            "Pending patients lie among those already analyzed. Record when each outcome comes in, "
            "as outcome_time, or theirs will later be taken for known at the earlier looks."
        )
    due = updates_of(design)[len(followed.timeline.updates) :][:1] + design.lag
    is_timed = listed and not trials.ending[0] and design.accrual is None
    if is_timed and len(log) + listed > max(due[0], len(log) + 1):
        notes.append(
            f"The design's next update is due by patient {due[0]:,}, and the list goes further "
            "with the present shares. Run this again when those outcomes are in."
        )
    for at, arm in enumerate(() if design.binary else design.arms):
        own = log.rewards[(log.chosen == at) & ~np.isnan(log.rewards)]
        if len(own) >= 10 and not 1 / 3 < own.std() / design.planned_sd()[at] < 3:
            notes.append(f"The sd of {quoted(arm)} is {own.std():.3g}, far from the planned one.")
    return notes
