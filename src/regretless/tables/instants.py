"""Times as numbers that sort: typed dates, numbers, or dates as people spell them."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from regretless.numerics.arrays import Floats
from regretless.tables.numbers import numbers
from regretless.tables.table import Table, as_text

_DATES = (
    "%d-%m-%y",
    "%m-%d-%y",
    "%Y-%m-%d",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%B-%y",
    "%d-%B-%Y",
    "%B-%d-%Y",
)
_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %I:%M %p", " %I:%M:%S %p")
_THREE_PARTS = r"^(\w+?)[-/., ]+(\w+?)[-/., ]+(\d+)(?:T|,? |$)"


def instants(table: Table, names: Sequence[str], decimal: str | None) -> list[Floats]:
    """These columns on one scale, with NaN for blanks.

    Where day and month could be either way round, the first column's own order decides.
    """
    columns = [table.frame[name] for name in names]
    if all(each.dtype in (pl.Date, pl.Datetime) for each in columns):
        return [_seconds(each) for each in columns]
    text = pl.concat([as_text(each) for each in columns])
    blank = (text == "").to_numpy()
    readings = _as_dates(text) or [
        np.concatenate([numbers(table, each, decimal) for each in names])
    ]
    unread = [np.flatnonzero(np.isnan(each) & ~blank) for each in readings]
    whole = [each for each, rows in zip(readings, unread, strict=True) if not rows.size]
    if not whole:
        at = int(min(unread, key=len)[0])
        problem = (
            f"{text[at]!r:.60} is no time like the others. Write 2031-03-27 14:05, or numbers."
        )
        raise table.fault(problem, at % table.frame.height, names[at // table.frame.height])
    split = [np.split(each, len(names)) for each in whole]
    in_order = [each for each in split if _is_monotone(each[0])]
    if in_order or all(np.array_equal(each, whole[0], equal_nan=True) for each in whole):
        return min(in_order or split, key=lambda each: np.nanmax(each, initial=0) - np.nanmin(each))
    raise table.fault(
        "do these dates begin with the day or the month? Write them like 2031-03-27.",
        None,
        names[0],
    )


def _is_monotone(times: Floats) -> bool:
    steps = np.diff(times)
    return not ((steps < 0).any() and (steps > 0).any())


def _seconds(times: pl.Series) -> Floats:
    return (times.dt.epoch("us") / 1e6).to_numpy()


def _as_dates(text: pl.Series) -> list[Floats]:
    """The text under each order of day, month and year that fits its first cell."""
    filled = text != ""
    first = text.filter(filled).head(1)
    if first.str.contains(r"^\d{4}-\d\d-\d\d").any():  # The usual case costs one pass.
        with suppress(pl.exceptions.ComputeError):
            times = text.str.to_datetime(time_zone="UTC", strict=False, cache=False)
            if times.count() == filled.sum():
                return [_seconds(times)]
    first = _with_dashes(first)
    has_century = first.str.contains(r"^\S*\d{4}").all()
    dates = [date for date in _DATES if has_century == ("%Y" in date)]
    dates = [date for date in dates if len(first) and not np.isnan(_parsed(first, date)).any()]
    text = _with_dashes(text) if dates else text
    return [_parsed(text, date) for date in dates]


def _with_dashes(text: pl.Series) -> pl.Series:
    text = text.str.replace(r"^(\d{4})[-/](\d\d?)$", "$1-$2-1").str.replace(r" ?(UTC|Z)$", "+00")
    return text.str.replace(_THREE_PARTS, "$1-$2-$3 ").str.strip_chars()


def _parsed(text: pl.Series, date: str) -> Floats:
    times, filled = np.full(len(text), np.nan), (text != "").to_numpy()
    for clock in _CLOCKS:
        if (left := np.isnan(times) & filled).any():
            times[left] = _seconds(text.filter(left).str.to_datetime(date + clock, strict=False))
    return times
