"""Each test runs on SQLite, and also on PostgreSQL if REGRETLESS_TEST_POSTGRES names a server."""

import os
import uuid
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

import regretless as rl
from regretless.live.store.databases import PostgreSQL, SQLite
from tests.live.servers import Server

POSTGRES = os.environ.get("REGRETLESS_TEST_POSTGRES")


@pytest.fixture(scope="session")
def postgres():
    """A connection to the server, for making and breaking databases."""
    if not POSTGRES:
        pytest.skip("REGRETLESS_TEST_POSTGRES is not set")
    url = sa.make_url(POSTGRES).set(drivername="postgresql+psycopg")
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        yield connection
    engine.dispose()


def _new_store(request, folder):
    if request.param == "sqlite":
        yield f"sqlite:///{folder / 'live.db'}"
        return
    postgres, name = request.getfixturevalue("postgres"), f"regretless_{uuid.uuid4().hex}"
    postgres.exec_driver_sql(f"CREATE DATABASE {name}")
    yield sa.make_url(POSTGRES).set(database=name).render_as_string(hide_password=False)
    postgres.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


_KINDS = ["sqlite", "postgres"] if POSTGRES else ["sqlite"]


@pytest.fixture(params=_KINDS)
def store(request, tmp_path):
    yield from _new_store(request, tmp_path)


@pytest.fixture(params=_KINDS, scope="module")
def shared_store(request, tmp_path_factory):
    yield from _new_store(request, tmp_path_factory.mktemp("store"))


@pytest.fixture(scope="module")
def server(shared_store, tmp_path_factory):
    """One real server for the tests of a module."""
    folder = tmp_path_factory.mktemp("server")
    with Server(shared_store, folder, "--allow-origin", "https://shop.example") as running:
        yield running


@pytest.fixture
def experiment(store):
    """Create or open an experiment, each time as another process would: with nothing in memory."""
    with ExitStack() as opened:

        def experiment(name="shop", arms=("a", "b"), *policy, **settings):
            mode = "conversions" if "wait_seconds" in settings else "outcomes"
            settings = {"reward_mode": mode, "seed": 1} | settings if arms else settings
            return opened.enter_context(rl.Experiment(name, arms, *policy, store=store, **settings))

        yield experiment


@pytest.fixture
def wait(monkeypatch):
    """Move the store's clock by some seconds."""
    moved = [0.0]
    for kind in (SQLite, PostgreSQL):
        monkeypatch.setattr(kind, "now", lambda *given, now=kind.now: now(*given) + moved[0])
    return lambda seconds: moved.__setitem__(0, moved[0] + seconds)
