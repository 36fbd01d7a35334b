"""Matplotlib figures of a running experiment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from regretless.reports.canvas import COLORS, Figure, add_legend, new_figure

_SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400}


def traffic(frame: pl.DataFrame, arms: Sequence[Any]) -> Figure:
    """Each arm's share of each period's decisions, above their rate. Small arms are drawn as one.

    The frame has `arm`, `decisions`, and a period's ends in `time` and `until`, in Unix seconds.
    """
    frame = frame.with_columns(pl.col("arm").cast(pl.String))
    totals = frame.group_by("arm").agg(pl.col("decisions").sum()).sort("decisions", "arm")
    named = len(COLORS) - (totals.height > len(COLORS))
    largest = set(totals["arm"].tail(named))
    names = [name for name in map(str, arms) if name in largest]
    rows = frame["arm"].replace_strict(names, range(len(names)), default=len(names))
    names += [f"{totals.height - len(names):,} others"] * (totals.height > len(names))
    start, length = frame["time"].to_numpy().min(), float(frame["until"][0] - frame["time"][0])
    periods = np.rint((frame["time"].to_numpy() - start) / length).astype(int)
    counts = np.zeros((len(names), periods.max() + 2))
    np.add.at(counts, (rows.to_numpy(), periods), frame["decisions"].to_numpy())
    counts[:, -1] = counts[:, -2]
    times = (1e6 * (start + length * np.arange(counts.shape[1]))).astype("datetime64[us]")

    result, (shares, volume) = new_figure(2, 1, 4.4, sharex=True, height_ratios=[3, 1])
    every = counts.sum(axis=0)
    bands = shares.stackplot(times, counts / np.maximum(every, 1), colors=COLORS, step="post", lw=0)
    shares.set(ylabel="Share of decisions", ylim=(0, 1), xlim=(times[0], times[-1]))
    shares.yaxis.set_major_formatter(PercentFormatter(1))
    rates = {unit: every * seconds / length for unit, seconds in _SECONDS.items()}
    unit = next((unit for unit in rates if rates[unit].max() >= 10), "day")
    volume.fill_between(times, rates[unit], step="post", color=COLORS[-1], lw=0)
    volume.set(ylabel=f"Per {unit}", xlabel="Time (UTC)", ylim=(0, None))
    volume.yaxis.set_major_formatter(StrMethodFormatter("{x:,.6g}"))
    locator = AutoDateLocator(minticks=3, maxticks=9)  # type: ignore[no-untyped-call]
    volume.xaxis.set_major_locator(locator)
    volume.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    add_legend(result, bands, names)
    return result
