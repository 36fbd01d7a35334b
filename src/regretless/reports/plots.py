"""Matplotlib figures of bandits, logs and trainings."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator, PercentFormatter

from regretless.reports.canvas import COLORS, Figure, add_legend, as_label, new_figure, pen
from regretless.reports.formatting import percent, which_is_better

_Z = 1.96
_MOST_COLUMNS = 10
_AXIS_NAMES = {
    "reward": "Reward per step",
    "regret": "Regret so far",
    "best_arm_share": "Share on the best arm",
}


def curves(frame: pl.DataFrame, measures: Sequence[str]) -> Figure:
    """One panel per measure, with a line and a band for each policy."""
    lines = frame.partition_by("policy", as_dict=True)
    result, panels = new_figure(1, len(measures), 3.4 + 0.2 * math.ceil(len(lines) / 4))
    for axes, measure in zip(panels, measures, strict=True):
        for number, line in enumerate(lines.values()):
            step, mean = line["step"].to_numpy(), line[measure].to_numpy()
            margin = _Z * line[f"{measure}_se"].to_numpy()
            axes.plot(step, mean, **pen(number))
            color = pen(number)["color"]
            axes.fill_between(step, mean - margin, mean + margin, color=color, alpha=0.2, lw=0)
        axes.set_ylabel(_AXIS_NAMES[measure])
        _by_step(axes, frame)
        if measure == "best_arm_share":
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            axes.set_ylim(0, 1.02)
    add_legend(result, panels[0].lines, [name for (name,) in lines])
    return result


def learning_curves(frame: pl.DataFrame, what: str) -> Figure:
    """Each agent's `mean` against real steps and against time, with a band from `low` to `high`."""
    lines = frame.partition_by("agent", as_dict=True)
    result, panels = new_figure(1, 2, 3.6, sharey=True, width_ratios=[3, 2])
    for axes, along in zip(panels, ("step", "seconds"), strict=True):
        for number, line in enumerate(lines.values()):
            x, mean, low, high = (line[key].to_numpy() for key in (along, "mean", "low", "high"))
            axes.plot(x, mean, marker="o" if len(x) <= 30 else None, ms=3, **pen(number))
            axes.fill_between(x, low, high, color=pen(number)["color"], alpha=0.2, lw=0)
    _by_step(panels[0], frame)
    panels[0].set(xlabel="Real steps", ylabel=what, xlim=(0, 1.02 * panels[0].get_xlim()[1]))
    panels[1].set(xlabel="Seconds of training", xlim=(0, None))
    add_legend(result, panels[0].lines, [name for (name,) in lines])
    return result


def allocation(frame: pl.DataFrame) -> Figure:
    """One panel per policy, with the arms' shares stacked over time."""
    policies, arms = (
        frame.partition_by("policy", as_dict=True),
        frame["arm"].unique(maintain_order=True),
    )
    columns = min(len(policies), 3)
    rows = math.ceil(len(policies) / columns)
    result, panels = new_figure(rows, columns, 0.9 + 2.2 * rows)
    for axes, ((name,), shares) in zip(panels, policies.items(), strict=False):
        steps = shares["step"].unique(maintain_order=True).to_numpy()
        by_step = shares["share"].to_numpy().reshape(len(steps), -1)
        # A share holds from the step before, so the first one starts at 0.
        bands = axes.stackplot([0, *steps], np.vstack([by_step[:1], by_step]).T, colors=COLORS)
        axes.set_title(as_label(name), fontsize=10)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylim(0, 1)
        _by_step(axes, frame)
    for axes in panels[len(policies) :]:
        axes.set_visible(False)
    add_legend(result, bands, arms.to_list())
    return result


def study(lines: Mapping[str, Sequence[tuple[float, float, float]]]) -> Figure:
    """Regret against the value of a setting, with one line per setting."""
    result, (axes,) = new_figure(1, 1, 3.8)
    for number, line in enumerate(lines.values()):
        values, regrets, errors = np.array(line).T
        axes.errorbar(values, regrets, _Z * errors, marker="o", capsize=3, **pen(number))
    ticks = sorted({point[0] for line in lines.values() for point in line})
    if ticks[0] > 0:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    if len(ticks) == max(map(len, lines.values())) <= 12:
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    elif ticks[0] > 0:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="Value of the setting (x)", ylabel="Regret per run (lower is better)")
    add_legend(result, axes.containers, list(lines))
    return result


def standings(arms: pl.DataFrame, goal: str) -> Figure:
    """Each arm's mean with its interval, beside its share of the next batch."""
    result, (means, shares) = new_figure(
        1, 2, 1.0 + 0.36 * arms.height, sharey=True, width_ratios=[3, 2]
    )
    places = np.arange(arms.height)
    mean, low, high, share = (arms[key].to_numpy() for key in ("mean", "low", "high", "share"))
    means.hlines(places, low, high, color=COLORS[0], lw=2)
    means.plot(mean, places, "o", color=COLORS[0])
    means.set_yticks(places, [as_label(arm) for arm in arms["arm"]])
    means.set_xlabel(f"Mean reward ({which_is_better(goal)})")
    means.set_ylim(arms.height - 0.5, -0.5)
    means.locator_params(axis="x", nbins=5)
    bars = shares.barh(places, share, height=0.6, color=COLORS[2])
    shares.bar_label(bars, [percent(each) for each in share], padding=3, fontsize=9)
    shares.set(xlabel="Share of the next batch", xlim=(0, share.max() * 1.25), xticks=[])
    shares.tick_params(left=False)
    shares.grid(visible=False)
    return result


def estimates(frame: pl.DataFrame, logged: Mapping[str, Any], goal: str) -> Figure:
    """Each policy's estimates with their intervals. Those not to be believed are gray."""
    frame = frame.with_columns(answered=pl.col("recommended").any().over("policy"))
    shown = frame.filter(
        pl.col("answered") & pl.col("value").is_not_null() | (pl.col("estimator") == "snips")
    )
    result, (axes,) = new_figure(1, 1, 1.2 + 0.26 * shown.height)
    axes.axvline(logged["value"], color=COLORS[1])
    if logged["low"] is not None:
        axes.axvspan(logged["low"], logged["high"], color=COLORS[1], alpha=0.12, lw=0)
    labels, place, places = [], 0.0, []
    for row in shown.iter_rows(named=True):
        place += 1.6 if row["estimator"] == "ips" or not row["answered"] else 1
        places.append(place)
        labels.append(
            f"{as_label(row['policy'])}, {row['estimator'] if row['answered'] else 'cannot tell'}"
        )
        if row["answered"]:
            color, width = (COLORS[0], 2.5) if row["recommended"] else (COLORS[-1], 1.2)
            axes.plot([row["low"], row["high"]], [place, place], color=color, lw=width)
            axes.plot(row["value"], place, "o", color=color)
    axes.set_yticks(places, labels)
    axes.set_ylim(place + 1, 0.6)
    axes.set_xlabel(f"Reward per decision ({which_is_better(goal)})")
    believed = Line2D([], [], color=COLORS[0], lw=2.5, marker="o")
    add_legend(result, [believed, axes.lines[0]], ["The estimate to believe", "The logged policy"])
    return result


def drivers(frame: pl.DataFrame) -> Figure:
    """The importance of the leading features for the first arms, and when each arm does best."""
    ranked = frame.group_by("feature", maintain_order=True).agg(pl.max("importance"))
    features = ranked.sort("importance", descending=True, maintain_order=True)["feature"][:12]
    cells = {(str(arm), name): rest for arm, name, *rest in frame.iter_rows()}
    arms = list(dict.fromkeys(arm for arm, _ in cells))[:_MOST_COLUMNS]
    grid = np.array([[cells[arm, name][0] for arm in arms] for name in features])
    result, (axes,) = new_figure(1, 1, 1.1 + 0.32 * len(features))
    mesh = axes.pcolormesh(grid, cmap="Blues", vmin=0, edgecolors="white")
    for (row, column), importance in np.ndenumerate(grid):
        if importance > 0.25 * grid[:, column].max():
            words = as_label(cells[arms[column], features[row]][1], 110 // len(arms))
            color = "white" if importance > 0.6 * grid.max() else "black"
            axes.text(column + 0.5, row + 0.5, words, ha="center", va="center", size=8, c=color)
    axes.set_xticks(np.arange(len(arms)) + 0.5, [as_label(arm, 90 // len(arms)) for arm in arms])
    axes.set_yticks(np.arange(len(features)) + 0.5, [as_label(name, 32) for name in features])
    axes.set(xlabel="Arm, and the values with which it does best", ylim=(len(features), 0))
    axes.grid(visible=False)
    result.colorbar(mesh, label="Importance")
    return result


def _by_step(axes: Axes, frame: pl.DataFrame) -> None:
    axes.set(xlabel="Step", xlim=(0, frame["step"].max()))
    axes.locator_params(axis="x", nbins=4, integer=True)
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda step, _: f"{step / 1e6:g}M" if step >= 1e6 else f"{step:,.0f}")
    )
