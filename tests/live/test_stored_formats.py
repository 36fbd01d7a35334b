"""Stores of each schema version open whole. The fixtures hold made-up data, and never change."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

import regretless as rl
from regretless.live.store.databases import PostgreSQL, SQLite
from regretless.live.store.store import Store

FIXTURES = sorted(Path(__file__).with_name("fixtures").glob("v*.db"))
WRITTEN = 1_790_000_400.0


def copy_rows(source, url, monkeypatch):
    """Into PostgreSQL, at the schema version that the file has."""
    engine, tables = sa.create_engine(f"sqlite:///{source}"), sa.MetaData()
    with monkeypatch.context() as patch:
        patch.setattr("regretless.live.store.store.REVISION", source.stem.removeprefix("v"))
        target = Store(url)
    with closing(target), engine.connect() as old, target.begin(write=True) as new:
        tables.reflect(new)
        for table in tables.tables.values():
            new.execute(table.delete())
            new.execute(table.insert(), old.execute(table.select()).mappings().all())
    engine.dispose()


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_a_stored_experiment_goes_on_as_it_was(store, fixture, tmp_path, monkeypatch):
    for kind in (SQLite, PostgreSQL):
        monkeypatch.setattr(kind, "now", lambda *_: WRITTEN)
    if store.startswith("sqlite"):
        shutil.copy(fixture, tmp_path / "live.db")
    else:
        copy_rows(Path(shutil.copy(fixture, tmp_path)), store, monkeypatch)
    for name, then in json.loads(fixture.with_suffix(".json").read_text()).items():
        with rl.Experiment(name, store=store) as shop:
            for key, rewards in (("log", False), ("rewards", True)):
                log = shop.log(rewards=rewards).select(list(then[key][0]))
                assert json.loads(log.write_json()) == then[key]
            assert shop.prefetch("lee")._asdict() == then["prefetch"]
            shares = shop.probabilities({"age": 30, "town": "x"})
            assert list(shares.values()) == pytest.approx(then["probabilities"])
            arms = then["status"].pop("arms")
            for _ in ("from the snapshot", "from the archives and the log"):
                status = shop.status().to_dict()
                assert status["arms"] == [pytest.approx(arm, abs=1e-6) for arm in arms]
                assert status.items() >= then["status"].items()
                shop.rebuild()
            last = then["log"][-1]
            assert shop.decide(id=last["id"]) == (last["id"], last["arm"], last["probability"])
            assert shop.reward(shop.decide().id, 1).status == "counted"
