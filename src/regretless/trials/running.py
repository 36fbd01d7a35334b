"""Simulating many trials in blocks, of which only averages are kept."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import islice

import numpy as np

from regretless.numerics.arrays import Floats
from regretless.numerics.streams import Purpose, run_keys
from regretless.numerics.workers import Report, Task, Workers, pieces, shares_of, unheard
from regretless.trials.conduct import Conduct
from regretless.trials.design import Design
from regretless.trials.measures import Average, Measures, Truth
from regretless.trials.parts import Scenario, per_arm
from regretless.trials.patients import World
from regretless.trials.rules.equal import Equal
from regretless.trials.timelines import planned

Averages = dict[str, Average]
#: Simulates a block of runs under a seed, and measures each.
Study = Callable[[int, range, Report], Measures]
_BLOCK_PATIENTS, _BLOCK_RUNS = 2_000_000, 4_096
_WORTH_THREADS = 1e7  # patients


def truth_of(design: Design, scenario: Scenario) -> Truth:
    planned_sd = design.planned_sd()
    sd = per_arm("sd", scenario.sd, design.arms, np.nan)
    return Truth(design, design.truth(scenario), np.where(np.isnan(sd), planned_sd, sd))


def with_equal_shares(design: Design) -> Design:
    """The same looks, rules and delay under equal randomization."""
    return design.but(allocation=Equal())


def simulated(
    design: Design,
    means: Floats,
    sd: Floats,
    seed: int,
    runs: range,
    report: Report = unheard,
    *,
    recording: bool = False,
) -> Conduct:
    """These runs, to their end. `means` is oriented, and shaped as in `World`."""
    dropout = per_arm("dropout", design.dropout, design.arms, 0.0)
    luck = run_keys(seed, Purpose.REWARDS, runs)
    world = World(np.zeros(0), luck, np.ascontiguousarray(means), sd, dropout)
    keys = run_keys(seed, Purpose.CHOICES, runs)
    timeline = planned(design, seed, runs)
    return Conduct(design, world, timeline, keys, recording=recording).run(report)


@dataclass(frozen=True)
class InScenario:
    """The `Study` of a design in one scenario."""

    design: Design
    scenario: Scenario
    measure: Callable[[Conduct, Truth], Measures]

    def __call__(self, seed: int, runs: range, report: Report) -> Measures:
        truth = truth_of(self.design, self.scenario)
        conduct = simulated(self.design, truth.means[None], truth.sd, seed, runs, report)
        return self.measure(conduct, truth)


@dataclass(frozen=True)
class Runner:
    """So many runs under one seed, of designs with so many patients."""

    runs: int
    seed: int
    patients: int
    workers: Workers = field(default_factory=Workers)

    def averages(self, studies: Sequence[Study]) -> list[Averages]:
        """Those of each study. All are handed out at once, which keeps many workers busy."""
        width = min(_BLOCK_PATIENTS // self.patients, _BLOCK_RUNS)
        shares = shares_of(self.runs, width)
        tasks = [Task((at, share), len(share)) for at in range(len(studies)) for share in shares]
        long = len(studies) * self.runs * self.patients >= _WORTH_THREADS
        parts = self.workers.in_order(partial(_share, studies, self.seed, width), tasks, long=long)
        return [_merged([first, *islice(parts, len(shares) - 1)]) for first in parts]


def _share(
    studies: Sequence[Study], seed: int, width: int, study: int, runs: range, report: Report
) -> Averages:
    blocks = (studies[study](seed, block, report) for block in pieces(runs, width))
    return _merged({key: Average.of(values) for key, values in each.items()} for each in blocks)


def _merged(parts: Iterable[Averages]) -> Averages:
    return reduce(lambda sums, part: {key: sums[key].merged(part[key]) for key in sums}, parts)
