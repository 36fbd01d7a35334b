"""What the log has to teach, and in which order.

With a wait, a decision teaches once that is over, so lessons follow the decisions' numbers, and a
quick success cannot overtake the failures of its time. Without one, they follow the rewards'
numbers. A position counts along the one or the other, and is the same in every process.
"""

import io
import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import sqlalchemy as sa
from pydantic_core import from_json

from regretless.live.plan import Plan
from regretless.live.store.ledger import Ledger, spanning
from regretless.live.store.schema import decisions, rewards
from regretless.numerics.arrays import Floats, Ints
from regretless.storage.archive import read_archive, write_archive
from regretless.tables.contexts import Contexts, read_contexts

KIND, VERSION = "list of lessons", 1
CHUNK = 5_000

_COUNTED = rewards.c.status == "counted"
_EARNED = sa.select(sa.func.sum(rewards.c.reward)).where(
    rewards.c.decision == decisions.c.number, _COUNTED
)
_OF_A_DECISION = decisions.c.arm, decisions.c.probability, decisions.c.context, decisions.c.unit
_BY_DECISION = (
    sa.select(_EARNED.scalar_subquery(), *_OF_A_DECISION)
    .where(spanning(decisions.c.number))
    .order_by(decisions.c.number)
)
_BY_REWARD = (
    sa.select(rewards.c.reward, *_OF_A_DECISION)
    .join_from(rewards, decisions, rewards.c.decision == decisions.c.number)
    .where(spanning(rewards.c.number), _COUNTED)
    .order_by(rewards.c.number)
)
_FIRST_AFTER = (
    sa.select(decisions.c.number, decisions.c.time)
    .where(spanning(decisions.c.number), decisions.c.time >= sa.bindparam("since"))
    .order_by(decisions.c.number)
    .limit(1)
)


class Lessons(NamedTuple):
    """Rewards with their arms' positions, and if known their probabilities and contexts."""

    arms: Ints
    rewards: Floats
    probabilities: Floats | None = None
    contexts: Contexts | None = None

    def packed(self) -> bytes:
        """For the archives, where a row without a context takes about a byte."""
        arrays, values, file = {"arms": self.arms, "rewards": self.rewards}, {}, io.BytesIO()
        if given := self.contexts:
            arrays["cells"], values = given.cells, {"names": given.names, "words": given.words}
        write_archive(file, KIND, VERSION, values, arrays)
        return zlib.compress(file.getvalue())

    @classmethod
    def unpacked(cls, data: bytes) -> Self:
        values, arrays = read_archive(io.BytesIO(zlib.decompress(data)), KIND, VERSION)
        contexts = Contexts(values["names"], arrays["cells"], values["words"]) if values else None
        return cls(arrays["arms"], arrays["rewards"], None, contexts)


def features_in(texts: Iterable[str | None]) -> list[dict[str, Any]]:
    """Logged contexts as dicts, which are empty where there was none."""
    return from_json(f"[{','.join(text or '{}' for text in texts)}]")  # type: ignore[no-any-return]


def first_after(ledger: Ledger, after: int, last: int, since: float) -> tuple[int, float] | None:
    """The position and time of the first of these decisions that is no older than `since`."""
    row = ledger.between(_FIRST_AFTER, after, last, since=since).first()
    return None if row is None else (row[0] - ledger.head.base, row[1])


def ripe(ledger: Ledger, plan: Plan, position: int) -> int:
    """How far the next chunk of lessons reaches."""
    head = ledger.head
    if plan.wait_seconds is None:
        return min(head.rewards, position + CHUNK)
    last = min(head.decisions, position + CHUNK)
    waiting = first_after(ledger, position, last, head.clock - plan.wait_seconds)
    return last if waiting is None else waiting[0] - 1


def between(
    ledger: Ledger, plan: Plan, after: int, last: int, without: Collection[str] = ()
) -> Lessons:
    """The lessons at these positions, but for those of the stored units in `without`."""
    statement = _BY_REWARD if plan.wait_seconds is None else _BY_DECISION
    rows = ledger.between(statement, after, last).all()
    return _lessons([row for row in rows if row[4] not in without] if without else rows, plan)


def of_decisions(ledger: Ledger, plan: Plan, after: int, last: int) -> Lessons:
    """The lessons of these decisions, as anonymous arms and rewards."""
    return Lessons(*_lessons(ledger.between(_BY_DECISION, after, last).all(), plan, False)[:2])


def _lessons(rows: Sequence[Any], plan: Plan, with_contexts: bool = True) -> Lessons:
    if plan.reward_mode == "outcomes":
        rows = [row for row in rows if row[0] is not None]
    earned, arms, probabilities, texts, _ = zip(*rows, strict=True) if rows else [()] * 5
    contexts = None
    if with_contexts and any(texts):
        contexts = read_contexts(features_in(texts), ())
    amounts = np.array([each or 0.0 for each in earned])
    return Lessons(np.array(arms, dtype=np.int64), amounts, np.array(probabilities), contexts)
