import multiprocessing
import os
import shutil
import stat
import threading
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import regretless as rl
from regretless.live.store.schema import VERSION_TABLE, decisions, metadata
from regretless.live.store.store import Store

only_sqlite = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


def test_the_migrations_make_the_schema_even_when_they_race(store):
    opened = []
    threads = [threading.Thread(target=lambda: opened.append(Store(store))) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert len(opened) == 4
    with opened[0].begin(write=False) as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
    for each in opened:
        each.close()


def test_a_store_of_a_later_release_is_refused(experiment):
    with experiment().keeper.store.begin(write=True) as connection:
        connection.execute(sa.text(f"UPDATE {VERSION_TABLE} SET version_num = '99'"))
    with pytest.raises(rl.InputError, match=r"schema version 99.*Upgrade"):
        experiment()


@pytest.mark.parametrize(
    ("url", "error", "message"),
    [
        ("sqlite://", rl.InputError, "in memory"),
        ("sqlite:live.db", rl.InputError, "A store is sqlite:///FILE"),
        ("sqlite://live.db", rl.InputError, "A store is sqlite:///FILE"),
        ("mysql://me:secret@localhost/db", rl.InputError, r"not mysql://me:\*\*\*@"),
        ("sqlite:///nowhere/live.db", rl.InputError, "folder does not exist"),
        ("host=localhost dbname=db password=secret", rl.InputError, "A store is sqlite:///FILE"),
        ("postgres://me:my@secret@localhost/db", rl.InputError, "%40"),
        ("postgres://me@/db?host={}&sslpassword=secret", rl.StoreError, "Cannot use"),
        ("notes.txt", rl.StoreError, "not a database"),
        ("postgres://me:secret@/db?host={}&password=secret", rl.StoreError, "Cannot use"),
    ],
)
def test_a_bad_store_is_named_without_its_password(tmp_path, monkeypatch, url, error, message):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text(notes := "Not a database. " * 100)
    with pytest.raises(error, match=message) as caught:
        rl.Experiment("shop", ["a"], reward_mode="outcomes", store=url.format(tmp_path))
    assert "secret" not in str(caught.value)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"notes.txt": notes}


def test_the_default_store_is_a_private_file_that_opening_does_not_create(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(rl.InputError, match=r"no store regretless\.db"):
        rl.Experiment("shop")
    with rl.Experiment("shop", ["a"], reward_mode="outcomes"):
        assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o600}


def test_commits_wait_for_the_disk(experiment, store, request):
    asked, wanted = "PRAGMA synchronous", 2
    if store.startswith("postgres"):
        asked, wanted, name = "SHOW synchronous_commit", "on", sa.make_url(store).database
        postgres = request.getfixturevalue("postgres")
        postgres.exec_driver_sql(f"ALTER DATABASE {name} SET synchronous_commit = off")
    with experiment().keeper.turn() as ledger:
        assert ledger.connection.exec_driver_sql(asked).scalar() == wanted


@only_sqlite
def test_a_file_that_is_gone_acknowledges_nothing_and_a_backup_takes_over(experiment, tmp_path):
    shop = experiment()
    first = shop.decide()
    shop.close()
    shutil.copy(tmp_path / "live.db", tmp_path / "backup")
    shop.reward(shop.decide().id, 1)
    for path in tmp_path.glob("live.db*"):
        path.unlink()
    for _ in range(3):
        with pytest.raises(rl.StoreError):
            shop.decide()
    (tmp_path / "backup").rename(tmp_path / "live.db")
    second = shop.decide()
    assert shop.log()["id"].to_list() == [first.id, second.id]
    assert shop.summary()["count"].sum() == 0


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="There is no fork here.")
def test_forked_workers_share_an_experiment(experiment):
    shop = experiment(arms=range(1_000))
    shop.decide()
    fork = multiprocessing.get_context("fork")
    workers = [fork.Process(target=lambda: [shop.decide() for _ in range(20)]) for _ in range(2)]
    for step in (fork.Process.start, fork.Process.join):
        for worker in workers:
            step(worker)
    shop.decide()
    log = experiment(arms=None).log()
    assert log["order"].to_list() == list(range(1, 43))
    assert log["arm"].n_unique() > 35


@pytest.mark.parametrize("within_the_driver", [False, True])
def test_ctrl_c_leaves_no_lock_while_its_traceback_is_kept(experiment, within_the_driver):
    shop, other = experiment(), experiment()
    shop.decide_many([{}] * 3)
    engine = shop.keeper.store.database.engine

    def interrupt(cursor, statement, parameters, _):
        cursor.execute(statement, parameters)
        raise KeyboardInterrupt

    def read_in_part():
        with shop.keeper.turn() as ledger:
            if within_the_driver:
                sa.event.listen(engine, "do_execute", interrupt, once=True)
            rows = ledger.connection.execute(sa.select(decisions))
            raise KeyboardInterrupt(rows)

    with pytest.raises(KeyboardInterrupt) as kept:  # as a notebook keeps it
        read_in_part()
    other.decide(), shop.decide()
    assert (shop.status().decisions, kept.type) == (5, KeyboardInterrupt)
