"""`regretless allocate`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from regretless.cli import flags, output
from regretless.errors import InputError


@flags.reads_tables(without=("estimate_probabilities", *flags.OF_CONTEXTS), of_assignments=True)
def allocate(
    reading: dict[str, Any],
    files: Annotated[
        list[str],
        Argument(
            metavar="FILE...", help="Totals per arm or one row per try; - for standard input."
        ),
    ],
    min_share: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="The least fraction that any arm gets.  [default: 0.02 over all arms]",
        ),
    ] = None,
    policy: Annotated[
        str | None,
        Option(metavar="SPEC", help="thompson (the default), with priors if you like, or top-two."),
    ] = None,
    goal: flags.GoalOrFiles = None,
    design: Annotated[
        str | None,
        Option(metavar="DESIGN.toml", help="Apply a trial's design to one row per patient."),
    ] = None,
    assign: Annotated[
        int | None, Option(metavar="N", help="With a design, list the next N assignments.")
    ] = None,
    seed: flags.Seed = None,
    as_json: flags.Json = False,
    report: flags.Report = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Also write the table, or the assignments.")
    ] = None,
) -> None:
    """Given the results so far, how do I split the next batch?"""
    flags.check_outputs([report, out], [*files, *filter(None, [design])])
    if out and out.suffix.lower() in (".xlsx", ".xls", ".parquet", ".json", ".tsv"):
        raise InputError(f"--out writes CSV, so name the file {out.with_suffix('.csv')}.")
    from regretless.trials import entries

    result = entries.allocate(
        files,
        design=design,
        goal=goal.value if goal else None,
        min_share=min_share,
        policy=policy,
        assign=assign,
        seed=seed,
        **reading,
    )
    output.show(result, as_json=as_json, report=report)
    if out:
        result.write_csv(out)
        print(f"Wrote {out}", file=sys.stderr)
