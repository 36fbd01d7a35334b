"""One experiment's rows, within one transaction."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any, Self

import sqlalchemy as sa

from regretless.errors import NotFoundError, listing
from regretless.live.store.databases import Rows
from regretless.live.store.schema import SPAN, heads
from regretless.live.store.store import Store

_HEAD = sa.select(heads).where(heads.c.name == sa.bindparam("name"))
_LOCKED_HEAD = _HEAD.with_for_update()
_UPDATE = heads.update().where(heads.c.name == sa.bindparam("key"))
_MOST_KEYS = 512


@dataclass
class Head:
    """Where an experiment stands. Its rows are numbered without gaps, in the order of commits."""

    name: str
    base: int  # the number before its first
    revision: int  # A new one tells every process to read the plan and the snapshot again.
    clock: float  # It never goes back, so a wait that was over stays over.
    decisions: int = 0
    rewards: int = 0
    late: int = 0
    splits: int = 0
    draws: int = 0  # random numbers used
    offers: int = 0
    removed: int = 0  # decisions pruned or erased
    archived: int = 0  # lessons in the archives
    saved: int = 0  # the snapshot's position
    width: int | None = None  # of contexts that are vectors, or 0 for those with names


def spanning(column: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    """For `Ledger.between`."""
    return sa.and_(column > sa.bindparam("after"), column <= sa.bindparam("last"))


def keyed(column: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    """For `Ledger.matching`."""
    return column.in_(sa.bindparam("keys", expanding=True))


@dataclass
class Ledger:
    """`prefix` comes before the ids and units that are stored."""

    store: Store
    connection: sa.Connection
    head: Head
    prefix: str = field(init=False)

    def __post_init__(self) -> None:
        self.prefix, self._as_read = f"{self.head.base // SPAN}:", dict(vars(self.head))

    @classmethod
    def open(cls, store: Store, connection: sa.Connection, name: str, *, lock: bool) -> Self:
        """With the lock, nobody else writes to the experiment until the transaction ends."""
        row = connection.execute(_LOCKED_HEAD if lock else _HEAD, {"name": name}).first()
        if row is None:
            known = listing(connection.scalars(sa.select(heads.c.name).limit(9))) or "none"
            raise NotFoundError(f"There is no experiment {name!r}. The store has {known}.")
        ledger = cls(store, connection, Head(*row))
        ledger.head.clock = max(ledger.head.clock, store.database.now(connection))
        return ledger

    @classmethod
    def create(cls, store: Store, connection: sa.Connection, name: str) -> Self:
        base = (connection.scalar(sa.select(sa.func.max(heads.c.base))) or 0) + SPAN
        ledger = cls(store, connection, Head(name, base, 0, store.database.now(connection)))
        ledger.insert(heads, [astuple(ledger.head)])
        return ledger

    def close(self) -> None:
        changed = {key: new for key, new in vars(self.head).items() if new != self._as_read[key]}
        if changed:
            self.connection.execute(_UPDATE, changed | {"key": self.head.name})

    def insert(self, table: sa.Table, rows: Rows) -> None:
        """Rows hold every column, in the table's order."""
        if rows:
            self.store.database.insert(self.connection, table, rows)

    def between(
        self, statement: sa.Executable, after: int = 0, last: int = SPAN - 1, **values: Any
    ) -> sa.CursorResult[*tuple[Any, ...]]:
        """Run a statement on the experiment's own rows, counted from 1; by default on all."""
        span = {"after": self.head.base + after, "last": self.head.base + last}
        return self.connection.execute(statement, span | values)

    def matching(self, statement: sa.Executable, keys: Collection[Any]) -> Sequence[Any]:
        """Run a statement on these keys, and give the rows that it finds."""
        every = list(keys)
        rows: list[Any] = []
        for start in range(0, len(every), _MOST_KEYS):
            part = every[start : start + _MOST_KEYS]
            # In a few sizes, the statement stays prepared.
            part += part[:1] * ((1 << (len(part) - 1).bit_length()) - len(part))
            result = self.connection.execute(statement, {"keys": part})
            rows += result.all() if result.returns_rows else ()
        return rows
