"""All that differs between SQLite and PostgreSQL: connecting, locking, time and bulk inserts."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from regretless.errors import InputError, StoreError, need_extra
from regretless.storage.atomic import check_destination

Rows = Sequence[tuple[Any, ...]]
_PATIENCE = 5  # seconds to wait for a lock or a connection
# The connection that was used last has the warmest cache.
_POOL: dict[str, Any] = {
    "pool_size": 8,
    "max_overflow": 32,
    "pool_use_lifo": True,
    "hide_parameters": True,
}
_PRAGMAS = """
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
    PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864;
    PRAGMA cache_size = -16000;
"""
# A frozen server must not hold an experiment for good, nor a commit return before it is on disk.
_SETTINGS = f"""
    SET lock_timeout = '{_PATIENCE}s'; SET idle_in_transaction_session_timeout = '60s';
    SET jit = off; SET enable_seqscan = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';
"""
_SCHEMA_LOCK = 0x7265_6772_6574


def without_secrets(url: sa.URL) -> str:
    return str(url.difference_update_query([key for key in url.query if "password" in key]))


class SQLite:
    """A file on a local disk, in write-ahead mode with a full sync at each commit."""

    def __init__(self, path: str | None, *, create: bool) -> None:
        if not path or path == ":memory:":
            raise InputError("A store in memory would lose everything. Give sqlite:///FILE.")
        self.path = check_destination(Path(path).expanduser())
        # Reentrant, so that a thread can go on if Ctrl-C came between taking it and letting go.
        self.name, self._writer = str(self.path), threading.RLock()
        if not self.path.exists():
            if not create:
                raise InputError(f"There is no store {path}.")
            self.path.touch(0o600)  # It will hold visitors' data.
        self._files = [self.name, f"{self.name}-wal"]
        self.engine = sa.create_engine(
            "sqlite://", creator=self._connect, poolclass=sa.QueuePool, **_POOL
        )
        sa.event.listen(self.engine, "close", _let_go)

    @contextmanager
    def begin(self, *, write: bool, schema: bool = False) -> Iterator[sa.Connection]:
        # SQLite's own lock is taken by polling, which lets one busy thread starve the others.
        if write and not self._writer.acquire(timeout=_PATIENCE):
            raise StoreError("it is locked")
        try:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                self._check_files(connection)
                yield connection
                connection.commit()
                self._check_files(connection)
        finally:
            if write:
                self._writer.release()

    def now(self, connection: sa.Connection) -> float:
        return time.time()

    def insert(self, connection: sa.Connection, table: sa.Table, rows: Rows) -> None:
        """Many rows to a statement, since each statement lets go of the interpreter's lock."""
        done = 0
        while left := len(rows) - done:
            count = min(1 << left.bit_length() - 1, 256)
            values = tuple(chain.from_iterable(rows[done : done + count]))
            connection.exec_driver_sql(_insertion(table, count), values)
            done += count

    def scrub(self) -> None:
        """Empty the write-ahead log, which still holds what was deleted."""
        with self._writer, self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def _connect(self) -> sqlite3.Connection:
        # With mode=rw, a file that has gone missing is an error and not a new, empty store.
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode=rw",
            _PATIENCE,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        try:
            connection.executescript(_PRAGMAS)
            _write_ahead(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _check_files(self, connection: sa.Connection) -> None:
        """SQLite would go on writing to a file that was deleted, and report success."""
        with suppress(FileNotFoundError):
            files = [os.stat(name).st_ino for name in self._files]  # noqa: PTH116
            if connection.info.setdefault("files", files) == files:
                return
        connection.invalidate()
        self.engine.dispose()
        raise StoreError("its file was moved or deleted")


def _let_go(connection: sqlite3.Connection, _: object) -> None:
    """Closing alone keeps the lock while a cursor lives on, as in the traceback of a Ctrl-C."""
    with suppress(sqlite3.Error):
        connection.rollback()


def _write_ahead(connection: sqlite3.Connection) -> None:
    # Of two processes that switch a new file's mode at once, one is refused without waiting.
    for tries_left in reversed(range(100)):
        try:
            connection.executescript("PRAGMA journal_mode = WAL; SELECT 1 FROM sqlite_master")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not tries_left:
                raise
            time.sleep(0.01)


@cache
def _insertion(table: sa.Table, rows: int) -> str:
    """A failure rolls back the transaction, so OR FAIL spares the statement its own journal."""
    values = ",".join([f"({','.join('?' * len(table.c))})"] * rows)
    return f"INSERT OR FAIL INTO {table.name} ({','.join(table.c.keys())}) VALUES {values}"


class PostgreSQL:
    """A server that several processes share. Its clock is the one that they all go by."""

    def __init__(self, url: sa.URL) -> None:
        need_extra("postgres", "A PostgreSQL store", "psycopg")
        self.name = without_secrets(url)
        options = {"connect_timeout": _PATIENCE, "tcp_user_timeout": 2_000 * _PATIENCE}
        self.engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={key: value for key, value in options.items() if key not in url.query},
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            **_POOL,
        )
        sa.event.listen(self.engine, "connect", _configure)

    @contextmanager
    def begin(self, *, write: bool, schema: bool = False) -> Iterator[sa.Connection]:
        with self.engine.begin() as connection:
            if not write:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            if schema:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
            yield connection

    def now(self, connection: sa.Connection) -> float:
        seconds = connection.exec_driver_sql("SELECT date_part('epoch', clock_timestamp())")
        return float(seconds.scalar_one())

    def insert(self, connection: sa.Connection, table: sa.Table, rows: Rows) -> None:
        driver: Any = connection.connection.driver_connection
        statement = f"COPY {table.name} ({','.join(table.c.keys())}) FROM STDIN"
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)

    def scrub(self) -> None:
        """PostgreSQL's own vacuum clears what was deleted."""


def _configure(connection: Any, _: object) -> None:
    connection.execute(_SETTINGS)
    connection.commit()
