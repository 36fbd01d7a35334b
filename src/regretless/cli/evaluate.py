"""`regretless evaluate`."""

from typing import Annotated, Any

from typer import Argument, Option

from regretless.cli import flags, output

_LOG = "One row per decision, with arm, reward and probability, or DSJSON; - for standard input."
_POLICY = (
    "A policy as for simulate, fixed:arm=NAME, a saved bandit's file, or column:NAME for a column "
    "of the target's probabilities. May be repeated.  [default: uniform and auto]"
)


@flags.reads_tables(without={*flags.OF_TOTALS, "label"} - {"count"})
def evaluate(
    reading: dict[str, Any],
    logs: Annotated[list[str], Argument(metavar="LOG...", help=_LOG)],
    policy: Annotated[list[str] | None, Option(metavar="SPEC", help=_POLICY)] = None,
    arm_features: flags.ArmFeatures = None,
    goal: flags.GoalOrFiles = None,
    seed: Annotated[int, flags.count("For folds, replay and draws.")] = 0,
    as_json: flags.Json = False,
    report: flags.Report = None,
) -> None:
    """What would another policy have earned?"""
    flags.check_outputs([report], [*logs, *(policy or []), *filter(None, [arm_features])])
    from regretless.analysis import evaluator

    with output.progress_bar("Evaluating") as progress:
        result = evaluator.evaluate(
            logs,
            policy or None,
            goal=goal.value if goal else None,
            arm_features=arm_features,
            seed=seed,
            progress=progress,
            **reading,
        )
    output.show(result, as_json=as_json, report=report)
