"""Flags that mean the same in every command."""

from collections.abc import Callable, Collection, Iterable
from enum import StrEnum
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from regretless.errors import InputError

Command = Callable[..., None]


class GoalName(StrEnum):
    maximize = "maximize"
    minimize = "minimize"


def count(description: str) -> Any:
    return Option(metavar="N", help=description)


def _text(metavar: str, description: str) -> Any:
    return Option(metavar=metavar, help=description, show_default=False)


Goal = Annotated[
    GoalName, Option(case_sensitive=False, help="Whether larger or smaller rewards are better.")
]
GoalOrFiles = Annotated[
    GoalName | None,
    Option(
        case_sensitive=False,
        help="Whether larger or smaller rewards are better.  [default: the file's, or maximize]",
    ),
]
Jobs = Annotated[int | None, count("Cores to use.  [default: all, on long work]")]
Cluster = Annotated[
    str | None, _text("ADDRESS", "Work on the Dask cluster whose scheduler is at this address.")
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Report = Annotated[Path | None, _text("FILE.html", "Also write a page with plots.")]
Seed = Annotated[int | None, count("Repeats a result.  [default: a fresh one]")]
ArmFeatures = Annotated[
    str | None, _text("FILE", "A table that describes each arm, for a model that arms share.")
]


def _texts(metavar: str, description: str) -> Any:
    return Annotated[list[str] | None, _text(metavar, description)]


def _column(description: str) -> Any:
    return Annotated[str | None, _text("COLUMN", description)]


def _switch(name: str, description: str) -> Any:
    return Annotated[bool | None, Option(name, help=description)]


# The fields of the classes in `tables.options`.
OF_TOTALS = ("row_per_arm", "count", "mean", "sd", "cumulative")
OF_LOGS = ("probability", "estimate_probabilities")
OF_CONTEXTS = ("label", "context", "ignore")
_READING = {
    "label": _column("Each row's right arm. It makes the file a problem with contexts."),
    "context": _texts("COLUMN,...", "The columns of the context; * and ? make patterns."),
    "ignore": _texts("COLUMN,...", "Columns, or patterns, to leave out of the context."),
    "probability": _column("The probability with which the logged arm was chosen."),
    "estimate_probabilities": _switch(
        "--estimate-probabilities", "Estimate them from the context, for a log that has none."
    ),
    "arm": _texts("COLUMN,...", "The column or columns that name the arm."),
    "row_per_arm": _switch("--row-per-arm", "Take each row of totals as an arm."),
    "reward": _column("A try's reward or, with a count, the row's total."),
    "count": _column("How many tries the row totals; '' for none."),
    "mean": _column("The row's average reward, in place of its total."),
    "sd": _column("The standard deviation per try, for totals of amounts."),
    "where": _texts("COLUMN=VALUE", "Keep only these rows. May be repeated."),
    "success": _texts("VALUE,...", "Outcomes that count as 1; others are 0."),
    "missing": _texts("VALUE,...", "Outcomes whose rows are left out."),
    "blank_is_zero": _switch("--blank-is-zero", "Read a blank reward as 0."),
    "cumulative": _switch("--cumulative/--no-cumulative", "Whether rows are running totals."),
    "totals": Annotated[str | None, _text("drop|keep", "What to do with a doubtful totals row.")],
    "match_case": _switch("--match-case", "Keep arms apart that differ in case."),
    "decimal": Annotated[str | None, _text(".|,", "The decimal mark, where it is ambiguous.")],
    "encoding": Annotated[str | None, _text("NAME", "The text encoding, if not UTF-8.")],
    "sheet": Annotated[str | None, _text("NAME", "The sheet of a workbook.")],
}
_OF_ASSIGNMENTS = {
    "unit": _column("Who was assigned: the patient or the visitor; '' for none."),
    "batch": _column("Groups of rows within which the probabilities were fixed."),
    "time": _column("When each row was assigned."),
    "outcome_time": _column("When its outcome became known, for a design."),
}


def reads_tables(
    *, without: Collection[str] = (), of_assignments: bool = False
) -> Callable[[Command], Command]:
    """Give a command the flags for reading tables, which it gets as `reading`, ready to pass on."""
    kinds = {name: kind for name, kind in _READING.items() if name not in without}
    return partial(_with_flags, kinds | (_OF_ASSIGNMENTS if of_assignments else {}))


def _with_flags(kinds: dict[str, Any], command: Command) -> Command:
    @wraps(command)
    def with_flags(**flags: Any) -> None:
        given = {name: value for name in kinds if (value := flags.pop(name)) is not None}
        command(reading=_parsed(given), **flags)

    own = [each for each in signature(command).parameters.values() if each.name != "reading"]
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in kinds.items()
    ]
    vars(with_flags)["__signature__"] = Signature([*own, *added])
    with_flags.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
    return with_flags


def _parsed(options: dict[str, Any]) -> dict[str, Any]:
    for name in options.keys() & {"success", "missing"}:
        options[name] = [value for values in options[name] for value in values.split(",")]
    for condition in options.pop("where", ()):
        column, equals, value = condition.partition("=")
        if not (equals and column.strip()):
            raise InputError(f"Write --where as COLUMN=VALUE, not {condition!r}.")
        options.setdefault("where", {}).setdefault(column.strip(), []).append(value)
    return options


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str]) -> None:
    """Refuse, before any work, to write where we cannot or over a file that this command uses."""
    from regretless.storage.atomic import check_destination

    used = {Path(each).resolve() for each in inputs}
    for output in filter(None, outputs):
        if (target := check_destination(output)) in used:
            raise InputError(f"Writing {output} would replace a file that this command uses.")
        used.add(target)
