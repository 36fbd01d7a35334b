"""The `regretless` command. Commands import the library when they run, so `--help` is instant."""

import gc
import io
import os
import sys
from typing import Annotated, Any

import typer

from regretless._version import __version__
from regretless.cli.allocate import allocate
from regretless.cli.analyze import analyze
from regretless.cli.diagnose import diagnose
from regretless.cli.evaluate import evaluate
from regretless.cli.serve import serve
from regretless.cli.simulate import simulate
from regretless.cli.train import train
from regretless.cli.trial import trial
from regretless.errors import DivergenceError, InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(simulate)
app.command(no_args_is_help=True)(allocate)
app.command(no_args_is_help=True)(evaluate)
app.command(no_args_is_help=True)(analyze)
app.command(no_args_is_help=True)(trial)
app.command(no_args_is_help=True)(train)
app.command(no_args_is_help=True)(diagnose)
app.command()(serve)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"regretless {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Find what works in as few tries as possible."""


def _stop_if_interrupted(unraisable: Any) -> None:
    """Ctrl-C within a callback from the compiler would otherwise be swallowed."""
    if unraisable.exc_type is KeyboardInterrupt:
        os._exit(130)
    sys.__unraisablehook__(unraisable)


def run() -> None:
    """`main` as the whole of a process."""
    gc.set_threshold(100_000)  # Collecting during imports would take a fifth of a short command.
    sys.unraisablehook = _stop_if_interrupted
    try:
        main()
    finally:
        gc.freeze()  # So would the last collection, at exit.


def main(arguments: list[str] | None = None) -> None:
    """Run the command. A user's mistake ends with one message and the status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the locale cannot spell
    try:
        app(arguments, prog_name="regretless")
    except (InputError, OSError, DivergenceError) as error:
        from regretless.reports.formatting import printable

        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(1 if isinstance(error, DivergenceError) else 2)
