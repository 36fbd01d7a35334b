"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision, down_revision = "1", None

_NUMBER = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_COUNTS = ("decisions", "rewards", "late", "splits", "draws", "offers", "removed", "archived")
_DRAW = {
    "arm": sa.Integer,
    "probability": sa.Double,
    "split": sa.BigInteger,
    "context": sa.Text,
    "held_out": sa.Boolean,
}
# The first column is the key.
_TABLES: dict[str, dict[str, Any]] = {
    "heads": {"name": _KEY, "base": sa.BigInteger, "revision": sa.BigInteger, "clock": sa.Double}
    | dict.fromkeys([*_COUNTS, "saved"], sa.BigInteger)
    | {"width": sa.Integer},
    "plans": {"number": _NUMBER, "time": sa.Double, "plan": sa.Text},
    "decisions": {"number": _NUMBER, "id": sa.Text, "time": sa.Double, "unit": _KEY}
    | _DRAW
    | {"reassigned": sa.Boolean},
    "splits": {"number": _NUMBER, "time": sa.Double, "holdout": sa.Double}
    | {"arms": sa.LargeBinary, "shares": sa.LargeBinary},
    "ids": {"id": _KEY, "decision": sa.BigInteger},
    "rewards": {"number": _NUMBER, "decision": sa.BigInteger, "event": _KEY, "time": sa.Double}
    | {"reward": sa.Double, "status": sa.Text},
    "offers": {"unit": _KEY, "time": sa.Double} | _DRAW,
    "snapshots": {"number": _NUMBER, "data": sa.LargeBinary},
    "archives": {"number": _NUMBER, "data": sa.LargeBinary},
}


def upgrade() -> None:
    for table, kinds in _TABLES.items():
        (key, key_kind), *others = kinds.items()
        op.create_table(
            f"regretless_{table}",
            sa.Column(key, key_kind, primary_key=True, autoincrement=False),
            *(
                sa.Column(name, kind, nullable=name in ("width", "unit", "context"))
                for name, kind in others
            ),
            sqlite_with_rowid=key == "number",
        )
    has_unit = sa.text("unit IS NOT NULL")
    op.create_index(
        "regretless_by_unit",
        "regretless_decisions",
        ["unit"],
        sqlite_where=has_unit,
        postgresql_where=has_unit,
    )
    op.create_index("regretless_by_event", "regretless_rewards", ["decision", "event"], unique=True)
    op.create_index("regretless_ids_by_decision", "regretless_ids", ["decision"])
    op.create_index("regretless_offers_by_time", "regretless_offers", ["time"])
