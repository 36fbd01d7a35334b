"""`trial`: how does this design behave?"""

from functools import partial
from typing import Any

from regretless.bandits.checks import whole
from regretless.errors import InputError
from regretless.limits import MOST_RUNS
from regretless.numerics.streams import resolve_seed
from regretless.numerics.workers import Progress, check_jobs, working
from regretless.trials import calibration
from regretless.trials.ceiling import ceiling_of
from regretless.trials.characteristics import Characteristics
from regretless.trials.design import Design, as_design
from regretless.trials.measures import Average, claims, everything
from regretless.trials.nulls import Null, nulls_of
from regretless.trials.rules.optimal import is_solvable
from regretless.trials.running import Averages, InScenario, Runner, with_equal_shares


def trial(
    design: Design | Any,
    /,
    *,
    runs: int = 10_000,
    calibrate: float | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    cluster: Any = None,
    progress: Progress | None = None,
) -> Characteristics:
    """Simulate the design, and equal randomization beside it, in each of its scenarios.

    Args:
        design: a `Design`, a dict of its settings, or the path of a TOML file.
        runs: trials in each scenario.
        calibrate: first find the superiority threshold that holds false claims to this rate.
        seed: all scenarios and comparators meet the same luck under it. By default a fresh one.
        jobs: cores to use, by default all of them if the work is long. It changes no number.
        cluster: a Dask client, or the address of its scheduler, to do the work.
        progress: called now and then with the fraction done.

    >>> design = Design(arms=["a", "b", "c"], goal="maximize", looks=[30, 60, 90],
    ...                 scenarios={"c_works": [0.2, 0.2, 0.8]})
    >>> trial(design, runs=200, seed=1).summary()["best_arm_share"][0] > 0.6
    True
    """
    check_jobs(jobs)
    design, runs, seed = as_design(design), whole("runs", runs, 1, MOST_RUNS), resolve_seed(seed)
    if not design.scenarios:
        raise InputError(f"{design.name} has no [scenarios], so there is nothing to simulate.")
    if calibrate is not None and not (isinstance(calibrate, float) and 0.001 <= calibrate < 0.5):
        raise InputError(f"calibrate is a rate from 0.001 to 0.5, like 0.05, not {calibrate!r}.")
    nulls, equal, calibrated = nulls_of(design), with_equal_shares(design), None
    scenarios = len(design.scenarios)
    trials = runs * (2 * scenarios + 2 * len(nulls) + (1 + scenarios) * is_solvable(design))
    trials += 2 * calibration.expected_trials(nulls, calibrate, runs) if calibrate else 0
    with working(jobs, cluster, trials, progress and partial(_short_of_done, progress)) as workers:
        runner = Runner(runs, seed, design.size, workers)
        if calibrate is not None:
            design, calibrated = calibration.calibrate(design, nulls, calibrate, runner)
            equal, of_equal = calibration.calibrate(equal, nulls, calibrate, runner)
            calibrated["equal_superiority"] = of_equal["superiority"]
        (own, own_nulls), (even, even_nulls) = (
            _behavior(each, nulls, runner) for each in (design, equal)
        )
        ceiling = ceiling_of(design, equal, runner) if is_solvable(design) else None
    trends = [
        null.row() | first.entries("false_claim") | second.entries("equal_false_claim")
        for null, first, second in zip(nulls, own_nulls, even_nulls, strict=True)
    ]
    facts = {
        "runs": runs,
        "seed": seed,
        "scenarios": own,
        "equal_randomization": even,
        "time_trends": trends,
        "calibration": calibrated,
        "ceiling": ceiling,
    }
    return Characteristics(design, facts)


def _short_of_done(progress: Progress, fraction: float) -> None:
    """A calibration may take more rounds than were expected."""
    progress(min(fraction, 0.99))


def _behavior(
    design: Design, nulls: list[Null], runner: Runner
) -> tuple[list[dict[str, Any]], list[Average]]:
    """A row for each scenario, and the false claims in each null."""
    studies: dict[tuple[str, float | None], InScenario] = {
        (name, None): InScenario(design, each, everything)
        for name, each in design.scenarios.items()
    }
    for null in nulls:
        studies.setdefault((null.name, null.trend), InScenario(design, null.scenario, claims))
    found = dict(zip(studies, runner.averages([*studies.values()]), strict=True))
    rows = [_row(design, name, found[name, None]) for name in design.scenarios]
    return rows, [found[null.name, null.trend]["false_claim"] for null in nulls]


def _row(design: Design, scenario: str, averages: Averages) -> dict[str, Any]:
    row: dict[str, Any] = {"scenario": scenario}
    lists: dict[str, list[dict[str, Any]]] = {
        "arms": [{"arm": arm} for arm in design.arms],
        "looks": [{"outcomes": known} for known in design.looks],
    }
    for path, average in averages.items():
        group, _, key = path.rpartition(".")
        for at, entry in enumerate(lists[group]) if group else [((), row)]:
            entry |= average.entries(key, at)
    return row | lists
