"""`regretless analyze`."""

from typing import Annotated, Any

from typer import Argument, Option

from regretless.cli import flags, output

_LOG = "One row per assignment, with arm, reward and probability; - for standard input."
_CONTROL = "The arm to compare with.  [default: the design's, or the one named control or placebo]"
_SIZE = "The size was set in advance: the tighter, batch-stratified interval."
_SPLIT = "Assignment never adapted and the size was set in advance: the classical interval."


@flags.reads_tables(
    without={*flags.OF_TOTALS, *flags.OF_CONTEXTS, "estimate_probabilities"} - {"count"},
    of_assignments=True,
)
def analyze(
    reading: dict[str, Any],
    logs: Annotated[list[str], Argument(metavar="LOG...", help=_LOG)],
    control: Annotated[str | None, Option(metavar="ARM", help=_CONTROL)] = None,
    goal: flags.GoalOrFiles = None,
    fixed_size: Annotated[bool, Option("--fixed-size", help=_SIZE)] = False,
    fixed_split: Annotated[bool, Option("--fixed-split", help=_SPLIT)] = False,
    design: Annotated[
        str | None, Option(metavar="DESIGN.toml", help="Add a test that replays this design.")
    ] = None,
    runs: Annotated[int | None, flags.count("Replays of the design.  [default: 10000]")] = None,
    seed: Annotated[int | None, flags.count("For the replays.  [default: 0]")] = None,
    as_json: flags.Json = False,
    report: flags.Report = None,
) -> None:
    """Is the difference real?"""
    flags.check_outputs([report], [*logs, *filter(None, [design])])
    from regretless.trials import entries

    with output.progress_bar("Analyzing") as progress:
        result = entries.analyze(
            logs,
            control=control,
            goal=goal.value if goal else None,
            fixed_size=fixed_size,
            fixed_split=fixed_split,
            design=design,
            runs=runs,
            seed=seed,
            progress=progress,
            **reading,
        )
    output.show(result, as_json=as_json, report=report)
