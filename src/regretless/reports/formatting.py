"""Results in words and cells, the same for the terminal, the notebook and the page."""

import io
import math
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


Columns = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Display:
    """A verdict, a titled table whose first column names the rows, and the small print."""

    title: str
    facts: str
    columns: Columns
    verdict: str
    notes: Sequence[str]
    further: Mapping[str, Columns] = field(default_factory=dict)  # more tables, by their titles

    @property
    def tables(self) -> dict[str, tuple[list[str], list[tuple[str, ...]]]]:
        """Each table's headers and rows, by its title. The first has none."""
        return {
            printable(title): (
                [*map(printable, columns)],
                [tuple(map(printable, row)) for row in zip(*columns.values(), strict=True)],
            )
            for title, columns in {"": self.columns, **self.further}.items()
        }

    def print(self, console: "Console") -> None:
        """Print to a terminal. Everything is passed as `Text`, so no name is read as markup."""
        from rich.text import Text

        console.print(Text(printable(self.verdict), "bold"), end="\n\n", soft_wrap=True)
        console.print(Text(printable(self.title), "bold"), Text(self.facts), "", sep="\n")
        for title, (headers, rows) in self.tables.items():
            if title:
                console.print(Text(title, "bold"))
            console.print(_table(headers, rows), crop=False)
            console.print()
        for note in self.notes:
            console.print(Text(printable(note), "dim"), soft_wrap=True)

    def as_text(self) -> str:
        from rich.console import Console

        text = io.StringIO()
        self.print(Console(file=text, width=100, color_system=None, force_jupyter=False))
        return text.getvalue().rstrip()

    def as_html(self) -> str:
        from regretless.reports.pages import render

        # The class keeps a notebook from typesetting what lies between two dollar signs.
        title, facts = escape(printable(self.title)), escape(self.facts)
        head = f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{title}</b><br>{facts}</p>'
        return f"{head}\n{render('result.html', display=self)}</div>"


def _table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> "Table":
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    (first, *names), *others = zip(headers, *rows, strict=True)
    # Numbers are never cut: headers wrap, and names fold.
    table.add_column(Text(first), overflow="fold", min_width=min(max(map(len, names)), 14))
    for header, *cells in others:
        lines = textwrap.wrap(header, max(map(len, [*cells, *header.split()])))
        width = max(map(len, [*cells, *lines]))
        table.add_column(Text("\n".join(lines)), justify="right", no_wrap=True, min_width=width)
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def from_rows(rows: Sequence[Mapping[str, str]]) -> Columns:
    """Rows of cells by header as columns, without those that are blank throughout."""
    headers = dict.fromkeys(header for row in rows for header in row)
    columns = {header: [row.get(header, "") for row in rows] for header in headers}
    return {header: cells for header, cells in columns.items() if any(cells)}


def as_control(name: object) -> str:
    return f"{name}" if str(name).casefold() == "control" else f"{name} (control)"


def quoted(name: object) -> str:
    return f"\u201c{name}\u201d"


def counted(number: int, noun: str, plural: str = "") -> str:
    """A number of things.

    >>> counted(1, "arm"), counted(2000, "try", "tries")
    ('1 arm', '2,000 tries')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def which_is_better(goal: str) -> str:
    return f"{'higher' if goal == 'maximize' else 'lower'} is better"


class Displayed(ABC):
    """A result that shows itself at a prompt and in a notebook."""

    @abstractmethod
    def display(self) -> Display: ...

    def __repr__(self) -> str:
        return self.display().as_text()

    def _repr_html_(self) -> str:
        return self.display().as_html()


def printable(text: str) -> str:
    r"""Text with control characters spelled out, so that they cannot drive a terminal.

    >>> print(printable("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def rounded(value: float, scale: float | None = None, digits: int = 4) -> str:
    """The value to the last of so many significant digits of `scale`, by default of itself.

    >>> rounded(1234.5678), rounded(0.0456789, scale=0.002, digits=2)
    ('1,235', '0.0457')
    """
    scale = max(scale or 0, abs(value) * 1e-9) if scale else abs(value)
    if not scale:
        return "0"
    decimals = max(digits - 1 - math.floor(math.log10(scale)), 0)
    return f"{value:z,.{decimals}f}" if decimals <= 12 and abs(value) < 1e15 else f"{value:.4g}"


def with_error(value: float, error: float | None) -> str:
    """A value with as many digits as its standard error supports.

    >>> with_error(0.04567, 0.00123)
    '0.0457 ± 0.0012'
    """
    if not error or error < 1e-9 * abs(value):
        return rounded(value)
    error = float(f"{error:.2g}")
    return f"{rounded(value, error, 2)} ± {rounded(error, digits=2)}"


def in_common_digits(*columns: Sequence[float | None], scale: Any) -> list[list[str]]:
    """Columns of numbers, all to two digits of `scale`."""
    digits = 2 if scale else 4
    return [
        ["" if each is None else rounded(each, scale, digits) for each in column]
        for column in columns
    ]


def percent(fraction: float) -> str:
    """A fraction as a percentage, with more digits if it would otherwise show as 0."""
    return (
        f"{fraction:.1%}"
        if abs(fraction) >= 0.001 or abs(fraction) < 1e-7
        else f"{rounded(100 * fraction, digits=2)}%"
    )


def chance(probability: float) -> str:
    """A probability that never shows as impossible or certain."""
    if probability < 0.001:
        return "<0.1%"
    return ">99.9%" if probability > 0.999 else percent(probability)
