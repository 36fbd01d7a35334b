"""`regretless simulate`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from regretless.cli import flags, output
from regretless.errors import InputError

if TYPE_CHECKING:
    from regretless.bandits.problems import Problem

_PROBLEM = (
    "testbed (the default), bernoulli, gaussian, revenue, drift, abrupt or linear, with settings "
    "as in drift:step_sd=0.02; files of results, as for allocate; or a table with --label."
)
_POLICY = (
    "uniform, epsilon-greedy, ucb, kl-ucb, thompson, top-two, gradient, exp3, linucb, lints, "
    "inverse-gap, kernel-ucb or auto, with settings as in ucb:c=2, or ucb:c=0.5/1/2 for a study. "
    "May be repeated.  [default: a sensible set]"
)


@flags.reads_tables(without=flags.OF_LOGS)
def simulate(
    reading: dict[str, Any],
    problem: Annotated[
        list[str] | None, Argument(metavar="[PROBLEM | FILE...]", help=_PROBLEM)
    ] = None,
    policy: Annotated[list[str] | None, Option(metavar="SPEC", help=_POLICY)] = None,
    rates: Annotated[
        str | None, Option(metavar="0.04,0.05", help="Arms' rates of success.")
    ] = None,
    means: Annotated[
        str | None, Option(metavar="1,1.5", help="Means of Gaussian arms; --sd is then a number.")
    ] = None,
    steps: Annotated[int | None, flags.count("Tries in each run.  [default: by problem]")] = None,
    runs: Annotated[int | None, flags.count("Independent runs.  [default: by problem]")] = None,
    delay: Annotated[int, flags.count("Steps that pass before a reward is known.")] = 0,
    batch: Annotated[int, flags.count("Learn only after every so many steps.")] = 1,
    goal: flags.Goal = flags.GoalName.maximize,
    arm_features: flags.ArmFeatures = None,
    seed: flags.Seed = None,
    jobs: flags.Jobs = None,
    cluster: flags.Cluster = None,
    as_json: flags.Json = False,
    report: flags.Report = None,
) -> None:
    """Which policy earns most here?"""
    flags.check_outputs([report], [*(problem or []), *filter(None, [arm_features])])
    from regretless.bandits import simulator

    world = _problem(problem or [], rates, means, reading)
    with output.progress_bar("Simulating") as progress:
        result = simulator.simulate(
            world,
            policy or None,
            steps=steps,
            runs=runs,
            delay=delay,
            batch=batch,
            goal=goal.value,
            seed=seed,
            jobs=jobs,
            cluster=cluster,
            arm_features=arm_features,
            progress=progress,
        )
    output.show(result, as_json=as_json, report=report)


def _problem(
    words: list[str], rates: str | None, means: str | None, reading: dict[str, Any]
) -> "Problem":
    from regretless.bandits.problems import FromResults, Labeled
    from regretless.bandits.problems.registry import names_a_file, problem_from_spec

    if any(map(names_a_file, words)):
        if rates or means:
            raise InputError("Give files, or --rates or --means, but not both.")
        if "label" in reading and len(words) == 1:
            return Labeled(words[0], **reading)
        if reading.keys() & flags.OF_CONTEXTS:
            raise InputError(
                "A problem with contexts takes one file, and --label COLUMN for each row's right "
                "arm. For a log of decisions, use regretless evaluate."
            )
        return FromResults(words, **reading)
    if len(words) > 1:
        raise InputError(f"Give one problem, not {len(words)}. Put --policy before each policy.")
    arms = {"rates": rates, "means": means, "sd": reading.pop("sd", None)}
    if reading:
        raise InputError(f"--{next(iter(reading)).replace('_', '-')} needs a file to read.")
    lists = {key: text.split(",") for key, text in arms.items() if text is not None}
    return problem_from_spec(words[0] if words else None, **lists)
