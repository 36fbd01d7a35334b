"""Small files that would take all memory or time to read."""

import gzip
import json

import polars as pl
import pytest
import xlsxwriter

import regretless as rl
from regretless.tables import sizes

ROW = {"arm": "a", "reward": 1}
DECISION = {"_label_cost": 0, "_labelIndex": 0, "_label_probability": 1, "a": [1]}


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def nested(depth):
    return {"in": nested(depth - 1)} if depth else 1


def test_json_may_be_only_so_deep_and_brackets_in_text_do_not_count(write):
    texts = {"path": "C:\\", "quote": '"' + "[{" * 50}
    deepest = ROW | texts | {"x": nested(sizes.DEEPEST_JSON - 1)}
    assert rl.allocate(write(lines([deepest]))).shares == {"a": 1}
    with pytest.raises(rl.InputError, match="nested too deep"):
        rl.allocate(write(lines([ROW | texts, ROW | {"x": nested(sizes.DEEPEST_JSON)}])))


def test_ids_cannot_become_columns(write):
    ids = [f"id{number}" for number in range(sizes.MOST_COLUMNS + 1)]
    for text in (
        ",".join(["arm", "reward", *ids]),
        lines(ROW | {each: 1} for each in ids),
        lines(DECISION | {"c": {each: 1}} for each in ids),
    ):
        with pytest.raises(rl.InputError, match="too many columns or keys"):
            rl.evaluate(write(text))
    with pytest.raises(rl.InputError, match="no ids as names"):
        rl.Bandit([1, 2]).choose_many(120_000, [{each: 1} for each in ids[:2000]] * 60)


def test_a_file_may_unpack_only_so_far(write, monkeypatch, tmp_path):
    monkeypatch.setattr(sizes, "_HARMLESS", 100_000)
    varied = "".join(f"a,{number}\n" for number in range(50_000))
    packed = write(gzip.compress(f"arm,reward\n{varied}".encode()))
    assert rl.allocate(packed).summary()["count"].to_list() == [50_000]
    with pytest.raises(rl.InputError, match="unpacks to over 200 times"):
        rl.allocate(write(gzip.compress(b"arm,reward\n" + b"a,0\n" * 500_000)))
    monkeypatch.setattr(sizes, "MOST_CELLS", 3)
    pl.DataFrame([ROW, ROW]).write_parquet(tmp_path / "rows.parquet")
    with pytest.raises(rl.InputError, match="has 4 cells"):
        rl.allocate(tmp_path / "rows.parquet")


def test_a_far_cell_of_a_sheet_is_refused_unless_it_is_only_formatted(tmp_path):
    def read(far_cell):
        with xlsxwriter.Workbook(path := tmp_path / "far.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ROW.keys())
            sheet.write_row(1, 0, ROW.values())
            sheet.write("XFD1048576", far_cell, book.add_format({"bold": True}))
        return rl.allocate(path).shares

    assert read(None) == {"a": 1}
    with pytest.raises(rl.InputError, match="spans 17,179,869,184 cells"):
        read("stray")
