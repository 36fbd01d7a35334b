"""How far a design falls short of the Bayes-optimal one."""

from functools import partial
from typing import Any

import numpy as np

from regretless.numerics.workers import Report
from regretless.trials.conduct import Conduct
from regretless.trials.design import Design
from regretless.trials.measures import Measures, Truth, good_of_all
from regretless.trials.parts import Stopping
from regretless.trials.rules.optimal import Optimal
from regretless.trials.running import InScenario, Runner, Study, simulated

_RATES = 12  # a stream, beyond those of `Purpose` and of timelines
_FREE: dict[str, Any] = {"lag": 0, "accrual": None, "outcome_time": None, "dropout": 0.0}


def ceiling_of(design: Design, equal: Design, runner: Runner) -> dict[str, Any]:
    """The optimal design's exact value, and the good outcomes of all planned patients beside it.

    It is a ceiling on the average over the priors. In one scenario another rule may pass it.
    """
    rule, looks = Optimal(min_share=0), (design.size,)
    optimal = design.but(allocation=rule, stopping=Stopping(), looks=looks, scenarios={}, **_FREE)
    value = rule.solution(optimal).value
    studies: list[Study] = [partial(_over_priors, value, (optimal, design, equal))]
    studies += [InScenario(optimal, each, _earned) for each in design.scenarios.values()]
    over_priors, *scenarios = runner.averages(studies)
    facts: dict[str, Any] = {"patients": design.size, "optimal": value}
    for key, average in over_priors.items():
        facts |= average.entries(key)
    facts["scenarios"] = [
        {"scenario": name, **good["optimal"].entries("optimal")}
        for name, good in zip(design.scenarios, scenarios, strict=True)
    ]
    return facts


def _over_priors(
    value: float, designs: tuple[Design, ...], seed: int, runs: range, report: Report
) -> Measures:
    generator, priors = np.random.default_rng([seed, _RATES, runs.start]), designs[0].priors()
    rates = generator.beta(priors[:, 0], priors[:, 1], size=(len(runs), 1, 2))
    best, own, even = (
        good_of_all(simulated(each, rates, np.ones(2), seed, runs, report).follow_up(), rates)
        for each in designs
    )
    # The same patients meet all three, so the exact value takes out most of the noise.
    return {"design": value - best + own, "equal": value - best + even}


def _earned(conduct: Conduct, _: Truth) -> Measures:
    return {"optimal": conduct.follow_up().trials.earned}
