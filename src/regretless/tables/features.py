"""A table's columns as contexts: which to take, and what their cells mean."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import polars as pl

from regretless.errors import InputError, listing
from regretless.limits import MOST_FEATURES
from regretless.numerics.arrays import Floats
from regretless.tables.cells import GAPS, LARGEST, code_of_text
from regretless.tables.columns import column
from regretless.tables.contexts import MOST_WORDS, Contexts, Words, read_contexts, remember
from regretless.tables.export import unguarded
from regretless.tables.numbers import numbers
from regretless.tables.options import Reading
from regretless.tables.sources import read_table
from regretless.tables.table import Table, as_text

_LIKE_A_NUMBER = r"(?i)^[^\p{L}:/]*\d[^\p{L}:/]*(e[+-]?\d+|usd|eur|gbp|chf|kr|zł)?$"


def context_columns(
    table: Table, context: Sequence[str], ignore: Sequence[str], taken: Collection[str]
) -> list[str]:
    """The columns that `context` names, or else all, without those ignored or `taken`."""
    chosen = _matching(table, context, "--context", taken) if context else table.frame.columns
    ignored = {*_matching(table, ignore, "--ignore", ()), *taken}
    return [name for name in chosen if name not in ignored]


def _matching(
    table: Table, patterns: Sequence[str], flag: str, taken: Collection[str]
) -> list[str]:
    columns, found = table.frame.columns, []
    for pattern in (
        piece.strip()
        for text in patterns
        for piece in ([text] if text in columns else text.split(","))
    ):
        if pattern in columns or not set(pattern) & set("*?["):
            found.append(column(table, pattern, flag))
            if found[-1] in taken:
                raise table.fault(f"the column {found[-1]!r} cannot play two parts.")
        elif matches := [each for each in columns if fnmatchcase(each.lower(), pattern.lower())]:
            found += matches
        else:
            raise table.fault(
                f"{flag} {pattern!r} matches no column. The columns are {listing(columns, 30)}."
            )
    return list(dict.fromkeys(found))


def frame_contexts(frame: Any) -> Contexts:
    """Every column of a frame. A pandas index is no feature."""
    if hasattr(frame, "reset_index"):
        frame = frame.reset_index(drop=True)
    table = read_table(frame, Reading())
    own_names = [
        str(name) for name in getattr(frame, "column_names", getattr(frame, "columns", frame))
    ]
    return table_contexts(table, table.frame.columns, names=own_names)


def table_contexts(
    table: Table, columns: Sequence[str], decimal: str | None = None, names: Sequence[str] = ()
) -> Contexts:
    """These columns, under their own names or under `names`."""
    if len(columns) > MOST_FEATURES:
        raise table.fault(f"{len(columns):,} context columns; the limit is {MOST_FEATURES:,}.")
    features: dict[str, tuple[Floats, Words]] = {}
    for source, name in zip(columns, names or columns, strict=True):
        if (series := table.frame[source]).dtype.is_nested() or series.dtype == pl.Object:
            nested = _nested_contexts(table, series, name)
            features |= zip(nested.names, zip(nested.cells[:, 0].T, nested.words))  # noqa: B905
        else:
            features[name] = _cells(table, source, decimal)
    if not features:
        return Contexts.empty(table.frame.height)
    cells, words = zip(*features.values(), strict=True)
    matrix = pl.DataFrame(list(map(pl.Series, features, cells))).to_numpy(order="c")
    return Contexts(list(features), matrix[:, None], words)


def _nested_contexts(table: Table, series: pl.Series, name: str) -> Contexts:
    """The fields of a flat struct are columns, which are far quicker to read than dicts."""
    if series.dtype == pl.Struct:
        fields = series.struct.unnest().rename(lambda field: f"{name}.{field}")
        if not any(kind.is_nested() for kind in fields.dtypes):
            return table_contexts(replace(table, frame=fields, is_typed=True), fields.columns)
    return read_contexts([{name: value} for value in series.to_list()], ())


def _cells(table: Table, name: str, decimal: str | None) -> tuple[Floats, Words]:
    series = table.frame[name]
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        values = series.cast(pl.Float64).to_numpy()
        for row in np.flatnonzero(np.abs(values) >= LARGEST)[:1]:
            raise table.fault(f"{values[row]} is not a finite number under 1e90.", row, name)
        return values, {}
    if not (table.is_typed or _holds_words(series)):
        values = numbers(table, name, decimal).copy()
        rest = np.flatnonzero(np.isnan(values))
        values[rest], words = _text_cells(series.gather(rest))
        return values, words
    return _text_cells(series)


def _holds_words(series: pl.Series) -> bool:
    text = as_text(series.drop_nulls().gather_every(len(series) // 1000 + 1))
    text = text.filter(~text.str.to_lowercase().is_in(GAPS))
    return 2 * text.str.contains(_LIKE_A_NUMBER).sum() < len(text)


def _text_cells(series: pl.Series) -> tuple[Floats, Words]:
    if series.dtype != pl.String and not series.dtype.is_temporal():
        series = series.cast(pl.String) if series.dtype == pl.Categorical else as_text(series)
    counts = series.alias("text").drop_nulls().value_counts()
    texts = counts.sort("count", "text", descending=True)["text"]
    codes = pl.Series(np.fromiter(map(code_of_text, map(str, texts)), float, len(texts)))
    words: Words = {}
    for text, code in zip(texts.head(MOST_WORDS), codes, strict=False):
        remember(words, str(text), code)
    cells = series.replace_strict(texts, codes, default=None, return_dtype=pl.Float64)
    return cells.cast(pl.Float64).to_numpy(), words


def read_arm_features(source: Any, arms: Sequence[Hashable]) -> Contexts:
    """One row for each of the arms, from a dict by arm, an array, or a table that names them."""
    if isinstance(source, Contexts):
        return source
    if isinstance(source, Mapping) and any(arm in source for arm in arms):
        if absent := [arm for arm in arms if arm not in source]:
            raise InputError(f"arm_features has nothing for {listing(absent)}.")
        return read_contexts([source[arm] for arm in arms], ())
    if isinstance(source, np.ndarray):
        if source.ndim != 2 or len(source) != len(arms):
            raise InputError(f"arm_features needs one row for each of the {len(arms):,} arms.")
        return read_contexts(source, ())
    table = read_table(source, Reading())
    wanted = unguarded(as_text(pl.Series([str(arm) for arm in arms])))
    key = _column_of_arms(table, wanted)
    labels = unguarded(as_text(table.frame[key]))
    if not wanted.is_in(labels.implode()).all():
        labels, wanted = labels.str.to_lowercase(), wanted.str.to_lowercase()
    rows: dict[str, int] = {}
    for row, label in enumerate(labels):
        if label and rows.setdefault(label, row) != row:
            raise table.fault(f"the arm {label!r} is also in row {table.row(rows[label])}.", row)
    if absent := [arm for arm, label in zip(arms, wanted, strict=True) if label not in rows]:
        raise table.fault(f"the column {key!r} lacks the arm {listing(absent)}.")
    names = [name for name in table.frame.columns if name != key and not is_index(name)]
    return table_contexts(table, names)[[rows[label] for label in wanted]]


def _column_of_arms(table: Table, wanted: pl.Series) -> str:
    """The first of the columns that hold the most arms, passing over a nameless index."""
    lower = wanted.str.to_lowercase()

    def merit(name: str) -> tuple[int, bool]:
        held = unguarded(as_text(table.frame[name])).str.to_lowercase()
        return int(lower.is_in(held.implode()).sum()), not is_index(name)

    return max(table.frame.columns, key=merit)


def is_index(name: str) -> bool:
    """Whether a column has no name, as the row numbers that pandas and R write."""
    return name in ("(column 1)", "Unnamed: 0")
