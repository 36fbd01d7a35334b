"""Matplotlib figures of trials and their analysis."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, PercentFormatter

from regretless.numerics.arrays import Floats
from regretless.reports.canvas import COLORS, Figure, add_legend, as_label, new_figure, pen

_Z = 1.96
_GRAY = COLORS[-1]


def effects(frame: pl.DataFrame, history: pl.DataFrame | None, control: Any, goal: str) -> Figure:
    """Each arm's effect with its interval, beside the intervals as the log grew."""
    lines = {} if history is None else history.partition_by("arm", as_dict=True)
    height = max(1.1 + 0.36 * frame.height, 3.2 * bool(lines))
    result, (now, *growing) = new_figure(1, 1 + bool(lines), height)
    effect, low, high = (frame[key].to_numpy() for key in ("effect", "low", "high"))
    for place in range(frame.height):
        color = pen(place if lines else 0)["color"]
        now.plot([low[place], high[place]], [place, place], color=color, lw=2.5)
        now.plot(effect[place], place, "o", color=color)
    better = "higher" if goal == "maximize" else "lower"
    now.axvline(0, color="black", lw=1)
    now.set_yticks(range(frame.height), [as_label(arm, 28) for arm in frame["arm"]])
    now.set(xlabel=f"Minus {as_label(control, 24)} ({better} is better)")
    now.set_ylim(frame.height - 0.5, -0.5)
    now.locator_params(axis="x", nbins=6)
    for axes in growing:
        for (arm,), line in lines.items():
            style = pen(frame["arm"].to_list().index(arm))
            rows, middle, *ends = (
                line[key].to_numpy() for key in ("rows", "effect", "low", "high")
            )
            axes.plot(rows, middle, **style)
            axes.fill_between(rows, ends[0], ends[1], color=style["color"], alpha=0.15, lw=0)
        bottom, top = min(np.nanmin(low), 0), max(np.nanmax(high), 0)
        axes.axhline(0, color="black", lw=1)
        axes.set(xlabel="Rows so far", ylabel="Effect", xlim=(0, None))
        axes.set_ylim(2 * bottom - top, 2 * top - bottom)
        axes.locator_params(axis="x", nbins=5)
    return result


def beside_equal(
    own: Sequence[Mapping[str, Any]], equal: Sequence[Mapping[str, Any]], titles: Mapping[str, str]
) -> Figure:
    """A panel for each measure, with the design and equal randomization in each scenario."""
    result, panels = new_figure(1, len(titles), 1.4 + 0.5 * len(own), sharey=True)
    for axes, (key, title) in zip(panels, titles.items(), strict=True):
        for rows, offset, color in ((own, -0.14, COLORS[0]), (equal, 0.14, _GRAY)):
            values, errors = (
                np.array([row[name] for row in rows], dtype=float) for name in (key, f"{key}_se")
            )
            places = np.arange(len(rows)) + offset
            axes.errorbar(values, places, xerr=_Z * errors, fmt="o", color=color)
        axes.set_xlabel(title)
        axes.locator_params(axis="x", nbins=3)
        if not key.startswith("mean"):
            axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
        most = axes.get_xlim()[1]
        axes.set_xlim(-0.05 * most, 1.1 * most)
    panels[0].set_yticks(range(len(own)), [as_label(row["scenario"], 24) for row in own])
    panels[0].set_ylim(len(own) - 0.5, -0.5)
    add_legend(result, panels[0].containers, ["The design", "Equal randomization"])
    return result


def endings(ended: Mapping[str, Mapping[str, Sequence[float]]], looks: Sequence[int]) -> Figure:
    """For each scenario, the share of trials that have ended in each way by each look."""
    result, panels = _panels(list(ended))
    for axes, ways in zip(panels, ended.values(), strict=False):
        shares = np.pad(np.cumsum(list(ways.values()), axis=1), [(0, 0), (1, 1)], mode="edge")
        shares[:, 0] = 0
        bands = axes.stackplot([0, *looks, 1.06 * looks[-1]], shares, colors=COLORS, step="post")
        axes.set(xlabel="Outcomes known", xlim=(0, 1.06 * looks[-1]))
    panels[0].set_ylabel("Trials ended")
    add_legend(result, bands, [way.title() for way in ways])
    return result


def examples(trials: Mapping[str, Floats], arms: Sequence[str], size: int) -> Figure:
    """For each trial, every patient's probabilities of assignment, stacked."""
    result, panels = _panels(list(trials))
    for axes, chances in zip(panels, trials.values(), strict=False):
        changes = np.flatnonzero(np.diff(chances, axis=0, prepend=-1).any(axis=1))
        changes = changes[:: math.ceil(len(changes) / 500)]
        steps = chances[[*changes, -1]].T
        bands = axes.stackplot([*changes, len(chances)], steps, colors=COLORS, step="post")
        for band in bands[len(COLORS) :]:
            band.set_alpha(0.5)
        axes.set(xlabel="Patient", xlim=(0, size))
    add_legend(result, bands, arms)
    return result


def _panels(titles: Sequence[str]) -> tuple[Figure, list[Axes]]:
    """Panels of shares, three to a row."""
    columns = min(len(titles), 3)
    rows = math.ceil(len(titles) / columns)
    result, panels = new_figure(rows, columns, 0.6 + 2.1 * rows, sharey=True)
    for axes, title in zip(panels, titles, strict=False):
        axes.set_title("\n".join(as_label(line, 36) for line in title.split("\t")), fontsize=9)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylim(0, 1)
        axes.locator_params(axis="x", nbins=4, integer=True)
    for axes in panels[len(titles) :]:
        axes.set_visible(False)
    return result, panels
