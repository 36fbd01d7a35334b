"""A store: a database at a URL, brought up to date, and transactions on it."""

import os
import re
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from regretless.errors import InputError, StoreError
from regretless.live.store.databases import PostgreSQL, SQLite, without_secrets
from regretless.live.store.schema import REVISION, VERSION_TABLE, heads
from regretless.storage.atomic import PathLike

DEFAULT = "sqlite:///regretless.db"
_FORMS = "A store is sqlite:///FILE or postgresql://USER@HOST/DATABASE"


class Store:
    """`failing` says whether the last transaction failed for the database's sake."""

    def __init__(self, url: PathLike, *, create: bool = True) -> None:
        self.database, self.failing = _database(os.fspath(url), create), False
        _OPEN.add(self)
        self._faults = (
            StoreError,
            sa.exc.SQLAlchemyError,
            self.database.engine.dialect.loaded_dbapi.Error,
        )
        try:
            self._upgrade()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def begin(self, *, write: bool, schema: bool = False) -> Iterator[sa.Connection]:
        """A transaction that is on disk when the block ends. One that only reads sees one moment.

        With `schema`, no other such transaction runs meanwhile.
        """
        with self._using(), self.database.begin(write=write, schema=schema) as connection:
            try:
                yield connection
            except KeyboardInterrupt:
                connection.invalidate()  # It may be in the middle of a statement.
                raise

    def scrub(self) -> None:
        """Overwrite what was deleted, as far as the database lets us."""
        with self._using():
            self.database.scrub()

    def names(self) -> list[str]:
        with self.begin(write=False) as connection:
            return list(connection.scalars(sa.select(heads.c.name).order_by(heads.c.name)))

    def close(self) -> None:
        """Close the idle connections. A later transaction opens new ones."""
        self.database.engine.dispose()

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            yield
        except self._faults as error:
            self.failing = True
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise StoreError(f"Cannot use the store {self.database.name}: {cause}.") from error
        self.failing = False

    def _upgrade(self) -> None:
        with self.begin(write=False) as connection:
            found = None
            if sa.inspect(connection).has_table(VERSION_TABLE):
                found = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
        if found == REVISION:
            return
        if found and int(found) > int(REVISION):
            raise InputError(
                f"{self.database.name} has schema version {found}, and this regretless reads up to "
                f"{REVISION}. Upgrade regretless."
            )
        from alembic import command, config

        with self.begin(write=True, schema=True) as connection:
            options = config.Config(attributes={"connection": connection})
            scripts = str(Path(__file__).with_name("migrations")).replace("%", "%%")
            options.set_main_option("script_location", scripts)
            command.upgrade(options, REVISION)


_OPEN: weakref.WeakSet[Store] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):  # Neither database lets a connection cross a fork.
    os.register_at_fork(before=lambda: [*map(Store.close, _OPEN)])


def _database(text: str, create: bool) -> SQLite | PostgreSQL:
    if not re.search(r"://|^(sqlite|postgres[\w+]*):|\b(host|dbname|password)=", text):
        return SQLite(text, create=create)
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(f"{_FORMS}, and this is neither.") from None
    if "@" in (url.host or ""):
        raise InputError("In a store's URL, write the @ of a password as %40.")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return PostgreSQL(url)
    if url.get_backend_name() != "sqlite" or url.host:
        raise InputError(f"{_FORMS}, not {without_secrets(url)}.")
    return SQLite(url.database, create=create)
