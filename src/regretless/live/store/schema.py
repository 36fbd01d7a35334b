"""The tables. A change here needs a migration and a fixture; see `docs/architecture.md`.

Experiment 3 numbers its rows from 3 * SPAN + 1, and prefixes its ids and units with "3:". So every
query filters on one indexed column, and no stale statistics can lead a planner into a scan.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

REVISION = "1"
VERSION_TABLE = "regretless_version"
SPAN = 10**12

metadata = MetaData()
_NUMBER = BigInteger().with_variant(Integer, "sqlite")  # which makes it SQLite's own row id
_KEY = Text().with_variant(Text(collation="C"), "postgresql")


def _table(name: str, key: tuple[str, Any], *optional: str, **kinds: Any) -> Table:
    columns = [Column(each, kind, nullable=each in optional) for each, kind in kinds.items()]
    first = Column(*key, primary_key=True, autoincrement=False)
    rowid = key[1] is _NUMBER
    return Table(f"regretless_{name}", metadata, first, *columns, sqlite_with_rowid=rowid)


# One small row for each experiment, which every write locks first. `ledger.Head` explains it.
heads = _table(
    "heads",
    ("name", _KEY),
    "width",
    base=BigInteger,
    revision=BigInteger,
    clock=Double,
    decisions=BigInteger,
    rewards=BigInteger,
    late=BigInteger,
    splits=BigInteger,
    draws=BigInteger,
    offers=BigInteger,
    removed=BigInteger,
    archived=BigInteger,
    saved=BigInteger,
    width=Integer,
)
# Every version of the settings, as JSON.
plans = _table("plans", ("number", _NUMBER), time=Double, plan=Text)
# An arm is its position in the plan, and a context is flat JSON.
decisions = _table(
    "decisions",
    ("number", _NUMBER),
    "unit",
    "context",
    id=Text,
    time=Double,
    unit=_KEY,
    arm=Integer,
    probability=Double,
    split=BigInteger,
    context=Text,
    held_out=Boolean,
    reassigned=Boolean,
)
# The arms on offer and their probabilities, as little-endian int32 and float64.
splits = _table(
    "splits", ("number", _NUMBER), time=Double, holdout=Double, arms=LargeBinary, shares=LargeBinary
)
# The ids that callers chose. One that we made up spells its decision's number.
ids = _table("ids", ("id", _KEY), decision=BigInteger)
rewards = _table(
    "rewards",
    ("number", _NUMBER),
    decision=BigInteger,
    event=_KEY,
    time=Double,
    reward=Double,
    status=Text,
)
# Arms that a prefetch drew, and that become decisions once they are shown.
offers = _table(
    "offers",
    ("unit", _KEY),
    "context",
    time=Double,
    arm=Integer,
    probability=Double,
    split=BigInteger,
    context=Text,
    held_out=Boolean,
)
# What was learned up to `saved`, under the experiment's base number. It can be rebuilt.
snapshots = _table("snapshots", ("number", _NUMBER), data=LargeBinary)
# Lessons that are not in the log: those of an old one, and of pruned rows.
archives = _table("archives", ("number", _NUMBER), data=LargeBinary)

_HAS_UNIT = decisions.c.unit.is_not(None)
Index("regretless_by_unit", decisions.c.unit, sqlite_where=_HAS_UNIT, postgresql_where=_HAS_UNIT)
Index("regretless_by_event", rewards.c.decision, rewards.c.event, unique=True)
Index("regretless_ids_by_decision", ids.c.decision)
Index("regretless_offers_by_time", offers.c.time)
