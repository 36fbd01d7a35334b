"""Reports, plots and exports, in which arms' names stay text."""

import base64
import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import regretless as rl

NAMES = [
    "<script>alert(1)</script>",
    "$5 off $\\oops",
    "[bold]x[/]",
    "_under",
    "=1+1",
    "a\x1b[2J",
    "日本語",
]
TABLE = {"arm": NAMES, "clicks": [10, 20, 30, 40, 50, 60, 170], "tries": [1000] * 7}


def plotted_text(page):
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    return [
        text
        for each in images
        for text in ElementTree.fromstring(base64.b64decode(each)).itertext()
    ]


@pytest.mark.parametrize(
    "make", [rl.allocate, lambda table: rl.simulate(table, steps=50, runs=9, seed=1)]
)
def test_a_page_is_self_contained_and_names_stay_text(make, tmp_path):
    make(TABLE).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert not re.search(r"<script|https?://|\x1b", page)
    assert set(NAMES) - set(plotted_text(page)) == {"a\x1b[2J"}


def test_names_stay_text_in_the_terminal_and_the_notebook():
    result = rl.allocate(TABLE)
    assert "[bold]x[/]" in repr(result)
    assert "a\\x1b[2J" in repr(result)
    assert "&lt;script&gt;" in result._repr_html_()


def test_a_notebook_shows_what_the_result_is_of_and_typesets_no_prices():
    shown = rl.simulate("testbed", "ucb", steps=1, runs=1, seed=7)._repr_html_()
    assert "Policies on the 10-armed testbed</b><br>1 run of 1 step, seed 7" in shown
    assert shown.startswith('<div class="tex2jax_ignore')


def test_no_exported_name_is_a_formula(tmp_path):
    names = ["=1+1", "+1", "-2", "@SUM(A1)", "plain, too"]
    rl.allocate({"arm": names, "reward": [-1.0, 0, 0, 0, 0]}).write_csv(tmp_path / "out.csv")
    written = pl.read_csv(tmp_path / "out.csv")
    assert written["arm"].to_list() == ["'=1+1", "'+1", "'-2", "'@SUM(A1)", "plain, too"]
    assert written["mean"][0] == -1


def test_plots_draw_the_results_numbers():
    result = rl.simulate("testbed", "ucb:c=0.5/1/2", steps=100, runs=30, seed=1)
    lines = result.plot("regret").axes[0].lines
    np.testing.assert_allclose([line.get_ydata()[-1] for line in lines], result.summary()["regret"])
    x, y = result.plot("study").axes[0].lines[0].get_data()
    assert (list(x), list(y)) == ([0.5, 1, 2], result.summary()["regret"].to_list())
    assert [len(axes.collections) for axes in result.plot().axes] == [3, 3, 3]
    assert result.plot("allocation")._repr_png_().startswith(b"\x89PNG")
