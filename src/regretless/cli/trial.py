"""`regretless trial`."""

from typing import Annotated

from typer import Argument, Option

from regretless.cli import flags, output

_CALIBRATE = "Find the superiority threshold that holds false claims to this rate, such as 0.05."


def trial(
    design: Annotated[str, Argument(metavar="DESIGN.toml", help="The design and its scenarios.")],
    runs: Annotated[int, flags.count("Simulated trials in each scenario.")] = 10_000,
    calibrate: Annotated[float | None, Option(metavar="RATE", help=_CALIBRATE)] = None,
    seed: flags.Seed = None,
    jobs: flags.Jobs = None,
    cluster: flags.Cluster = None,
    as_json: flags.Json = False,
    report: flags.Report = None,
) -> None:
    """How does this design behave?"""
    flags.check_outputs([report], [design])
    from regretless.trials import simulator

    with output.progress_bar("Simulating") as progress:
        result = simulator.trial(
            design,
            runs=runs,
            calibrate=calibrate,
            seed=seed,
            jobs=jobs,
            cluster=cluster,
            progress=progress,
        )
    output.show(result, as_json=as_json, report=report)
