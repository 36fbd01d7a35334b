"""The one loop of a trial: enroll, observe, look, share out.

Simulation, `allocate --design` and the randomization test all run it. They differ only in whether
assignments and outcomes are drawn or given.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regretless.numerics.arrays import Floats, Ints
from regretless.numerics.grids import new_beliefs, new_grid
from regretless.numerics.workers import Report, unheard
from regretless.trials import limiting, looks, patients, posteriors
from regretless.trials.design import Design
from regretless.trials.patients import World
from regretless.trials.state import Protocol, Trials
from regretless.trials.timelines import Timeline


class Conduct:
    """As many trials of a design as there are `keys`, which randomize their patients.

    Args:
        forced: the arms of the first patients, runs by patients.
        recording: whether to keep every outcome, and every probability of assignment.
        room: for how many patients, if for fewer than the design's size.
    """

    def __init__(
        self,
        design: Design,
        world: World,
        timeline: Timeline,
        keys: Floats,
        *,
        forced: NDArray[np.int8] | None = None,
        recording: bool = False,
        room: int | None = None,
    ) -> None:
        runs, arms, rule = len(keys), len(design.arms), design.allocation
        self.design, self.timeline, self.protocol = design, timeline, protocol_of(design)
        outcomes = recording or rule.reads_outcomes
        self.trials = Trials.start(
            self.protocol, runs, room or design.size, outcomes=outcomes, chances=recording
        )
        self.known = 0
        self._world, self._keys = world, keys
        self._forced = np.zeros((runs, 0), np.int8) if forced is None else forced
        self._work = new_beliefs(arms), new_grid(arms)

    def run(self, report: Report = unheard) -> "Conduct":
        """Go through the timeline, or until every trial has ended. Each trial is 1 of work."""
        # The weigher refers to this object, so keeping it would leave the arrays to the collector.
        at_looks, weights = set(self.design.looks), self.design.allocation.weigher(self)
        self._adapted = self._shared(weights())
        for step, known in enumerate(self.timeline.updates.tolist()):
            self.enroll(self.timeline.randomized[:, step])
            self.observe(known)
            if known in at_looks:
                looks.look(self.trials, self.protocol, *self._work)
                if self.trials.ending.all():
                    break
            self._adapted = self._shared(weights())
            report(len(self._keys) / len(self.timeline.updates))
        return self

    def enroll(self, sizes: Ints | int) -> None:
        """Randomize patients up to these sizes: evenly in the burn-in, and then by the rule."""
        sizes, burn_in = np.full(len(self._keys), sizes), self.design.allocation.burn_in
        if self.known < burn_in:
            self._enroll(self._shared(np.ones_like(self._adapted)), np.minimum(sizes, burn_in))
        self._enroll(self._adapted, sizes)

    def observe(self, known: int, *, follow_up: bool = False) -> None:
        binary, order = self.design.binary, self.timeline.order
        patients.observe(self.trials, binary, self._world, order, known, follow_up)
        self.known = known

    def follow_up(self) -> "Conduct":
        """Wait for every outcome on the timeline, also where the trial has ended."""
        self.observe(self.timeline.order.shape[1], follow_up=True)
        return self

    def prob_best(self, trials: Trials | None = None) -> Floats:
        """Each active arm's probability of being the best of them, runs by arms."""
        trials = trials or self.trials
        posteriors.weigh(trials, self.protocol, *self._work)
        return trials.best

    def log(self, first: int = 0) -> pl.DataFrame:
        """The first run's assignments from this patient on, in the columns that `analyze` reads."""
        arms, patients = self.design.arms, np.arange(first, self.trials.size[0])
        chosen, chances = self.trials.arms[0, patients], self.trials.chances[0, patients]
        batches = self.timeline.randomized[0].searchsorted(patients, "right")
        columns = {
            "order": patients + 1,
            "arm": pl.Series(arms).gather(chosen),
            "probability": chances[np.arange(len(chosen)), chosen],
            **{f"probability_{arm}": chances[:, at] for at, arm in enumerate(arms)},
            "batch": batches + 1,
            "outcomes_used": np.append(0, self.timeline.updates)[batches],
        }
        return pl.DataFrame(columns)

    def _enroll(self, shares: Floats, sizes: Ints) -> None:
        keys, draws = self._keys, np.empty(self.trials.arms.shape[1])
        patients.enroll(self.trials, self.protocol, shares, sizes, keys, self._forced, draws)

    def _shared(self, weights: Floats) -> Floats:
        weights, shares = np.ascontiguousarray(weights, dtype=float), np.zeros(weights.shape)
        limiting.share_out(self.trials, self.protocol, weights, shares)
        return shares


def protocol_of(design: Design) -> Protocol:
    stopping, rule = design.stopping, design.allocation
    return Protocol(
        design.binary,
        design.control_position,
        design.priors(),
        design.planned_sd(),
        stopping.thresholds(len(design.looks)),
        stopping.equivalence.margin if stopping.equivalence else 0.0,
        stopping.futility.margin if stopping.futility else 0.0,
        *rule.limits(design),
        rule.control_shares(design),
        rule.block(design),
    )
