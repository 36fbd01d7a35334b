"""What holds for any table: every way of saving it reads alike, and damage gets a message."""

import datetime
import gzip
import io
import json
from collections import OrderedDict

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regretless as rl
from regretless.tables.assignments import read_assignments
from regretless.tables.contexts import read_contexts
from regretless.tables.instants import instants
from regretless.tables.logs import read_log
from regretless.tables.numbers import numbers
from regretless.tables.options import AssignmentReading, LogReading
from regretless.tables.table import Table, as_text

NAMES = st.sampled_from(["a", "b; c", 'say "hi"', "1,5", "007", "ünï 漢", "x|y", "NA"])
DECISIONS = st.lists(
    st.fixed_dictionaries(
        {
            "arm": NAMES,
            "reward": st.sampled_from([0.0, 1.0, -0.25]),
            "probability": st.integers(1, 64).map(lambda number: number / 64),
        }
    ),
    min_size=1,
    max_size=4,  # With more, a row may by chance be the sum of the others.
)


def binary(write):
    def saved(frame):
        write(frame, file := io.BytesIO())
        return file.getvalue()

    return saved


FORMATS = {
    "csv": lambda frame: frame.write_csv().encode(),
    "excel's csv": lambda frame: frame.write_csv(
        separator=";", decimal_comma=True, line_terminator="\r\n", include_bom=True
    ).encode(),
    "gzipped tsv": lambda frame: gzip.compress(frame.write_csv(separator="\t").encode(), mtime=0),
    "json": lambda frame: frame.write_json().encode(),
    "json lines": lambda frame: frame.write_ndjson().encode(),
    "parquet": binary(pl.DataFrame.write_parquet),
    "xlsx": binary(pl.DataFrame.write_excel),
}


@given(DECISIONS, st.sampled_from(list(FORMATS)))
def test_a_log_comes_back_from_any_format(rows, kind):
    saved = FORMATS[kind](pl.DataFrame(rows))
    expected = [(row["arm"], row["reward"], row["probability"]) for row in rows]
    for log in (
        read_log(io.BytesIO(saved), LogReading(decimal="," if "excel" in kind else ".")),
        read_assignments(
            io.BytesIO(saved), AssignmentReading(decimal="," if "excel" in kind else ".")
        ),
    ):
        found = zip(log.chosen, log.rewards, log.probabilities, strict=True)
        assert [(log.arms[arm], *rest) for arm, *rest in found] == expected


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("read", [rl.evaluate, rl.analyze])
@given(st.floats(0, 1), st.binary(max_size=3), st.sampled_from([0, 1, 10**6]))
def test_a_damaged_log_gets_an_answer_or_a_message_that_names_it(kind, read, place, junk, cut):
    rows = {"arm": ["control", "b"] * 2, "reward": [0, 1, 1, 0], "probability": [0.5] * 4}
    saved = FORMATS[kind](pl.DataFrame(rows))
    at = int(place * len(saved))
    try:
        outcome = read(io.BytesIO(saved[:at] + junk + saved[at + cut :])).to_dict()
    except rl.InputError as error:
        outcome = str(error)
    assert "the file" in json.dumps(outcome, allow_nan=False)


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=6),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} €", " {} "]),
)
def test_amounts_read_alike_in_any_custom(cents, marks, dress):
    custom = str.maketrans(",.", marks)
    cells = [dress.format(f"{each / 100:,.2f}".translate(custom)) for each in cents]
    found = numbers(Table(pl.DataFrame({"x": cells}), "t", separator="\t"), "x", None)
    assert found.tolist() == [each / 100 for each in cents]


MOMENTS = st.datetimes(datetime.datetime(1990, 1, 1), datetime.datetime(2060, 1, 1))
SPELLINGS = ["%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%SZ", "%Y/%m/%d %H:%M:%S", "%d %B %Y %H:%M:%S"]


@given(st.lists(st.tuples(MOMENTS, st.integers(-12, 12)), min_size=1, max_size=6), st.data())
def test_times_read_alike_in_any_spelling_and_zone(moments, data):
    spelling = data.draw(st.sampled_from([*SPELLINGS, "%Y-%m-%dT%H:%M:%S%z"]))
    zones = [
        datetime.timezone(datetime.timedelta(hours=h * ("%z" in spelling))) for _, h in moments
    ]
    times = [t.replace(microsecond=0, tzinfo=z) for (t, _), z in zip(moments, zones, strict=True)]
    table = Table(pl.DataFrame({"t": [each.strftime(spelling) for each in times]}), "t")
    np.testing.assert_array_equal(instants(table, ["t"], None)[0], [t.timestamp() for t in times])


@given(st.lists(st.text("aé \t\n\u00a0", max_size=5), max_size=4))
def test_text_loses_only_its_stray_spaces(cells):
    assert as_text(pl.Series(cells, dtype=pl.String)).to_list() == [
        " ".join(c.split()) for c in cells
    ]


_VALUES = st.none() | st.booleans() | st.floats(-9, 9) | st.just(float("nan")) | st.integers(-9, 9)
_TEXTS = st.none() | st.sampled_from(["US", " us", "4.5", "", "true"])


@given(st.lists(st.fixed_dictionaries({"x": _VALUES}, optional={"y": _TEXTS}), min_size=1))
def test_flat_contexts_read_the_same_by_columns_as_by_rows(rows):
    quick, plain = read_contexts(rows, ()), read_contexts([*map(OrderedDict, rows)], ())
    np.testing.assert_equal(vars(quick), vars(plain))
