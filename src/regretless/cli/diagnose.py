"""`regretless diagnose`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from regretless.cli import flags, output

_RUN = "A training's folder, or a saved agent."
_DATA = "Real transitions to try the model on.  [default: those of the run's evaluations]"


def diagnose(
    run: Annotated[Path, Argument(metavar="RUN", help=_RUN)],
    data: Annotated[str | None, Option(metavar="FILE", help=_DATA)] = None,
    seed: flags.Seed = None,
    as_json: flags.Json = False,
    report: flags.Report = None,
) -> None:
    """How far can I trust this agent's model?"""
    flags.check_outputs([report], filter(None, [str(run), str(run / "agent.npz"), data]))
    from regretless.control.diagnosis import examiner

    with output.progress_bar("Diagnosing") as progress:
        result = examiner.diagnose(run, data=data, seed=seed, progress=progress)
    output.show(result, as_json=as_json, report=report)
