"""Self-contained HTML: no scripts, no outside assets, and all text escaped."""

import base64
import io
import warnings
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2

from regretless._version import __version__
from regretless.reports.formatting import Display, printable
from regretless.storage.atomic import PathLike, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BANDS = "Bands and bars are 95% intervals."


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(version=__version__, **values)


def write_page(
    path: PathLike,
    display: Display,
    figures: Mapping[str, "Figure"],
    preface: Mapping[str, str] | None = None,
    bands: str = _BANDS,
) -> None:
    page = page_of(display, figures, preface, bands)
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def page_of(
    display: Display,
    figures: Mapping[str, "Figure"],
    preface: Mapping[str, str] | None = None,
    bands: str = _BANDS,
    links: Mapping[str, str] | None = None,
) -> str:
    """`preface` holds paragraphs by their headings, and `links` addresses by their texts."""
    images = {title: _data_url(figure) for title, figure in figures.items()}
    words = {heading: printable(text) for heading, text in (preface or {}).items()}
    values = {"display": display, "images": images, "preface": words, "links": links or {}}
    return render("page.html", title=display.title, bands=bands, **values)


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("regretless.reports")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def _data_url(figure: "Figure") -> str:
    import matplotlib

    svg = io.BytesIO()
    # Text stays text, so the browser's fonts draw scripts that Matplotlib's lack.
    style = {"svg.fonttype": "none", "svg.hashsalt": "regretless"}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", message="Glyph .* missing from font")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
