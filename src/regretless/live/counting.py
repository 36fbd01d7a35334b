"""Counts over the whole log, which the database makes: traffic, and what is pending or late."""

import math
from collections import Counter
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

from regretless.live import lessons
from regretless.live.exporting import Log, frame_of
from regretless.live.store.ledger import Ledger, spanning
from regretless.live.store.schema import decisions, rewards

_PERIODS, _FEWEST_IN_A_PERIOD = 60, 30
_STRETCH = 200_000  # rows counted in one transaction

_OWN = spanning(decisions.c.number)
_COUNT = sa.func.count().label("decisions")
_START, _LENGTH = (sa.bindparam(name, type_=sa.Double) for name in ("start", "length"))
# SQLite may lack floor, and the two databases cast to integers differently.
_PERIOD = sa.cast(sa.func.round((decisions.c.time - _START) / _LENGTH - 0.5), sa.Integer)
_TRAFFIC = (
    sa.select(_PERIOD.label("period"), decisions.c.arm, _COUNT)
    .where(_OWN)
    .group_by("period", decisions.c.arm)
)
_BY_ARM = sa.select(decisions.c.arm, _COUNT).where(_OWN).group_by(decisions.c.arm)
_UNANSWERED = _BY_ARM.where(
    sa.select(sa.func.count())
    .where(rewards.c.decision == decisions.c.number, rewards.c.status == "counted")
    .scalar_subquery()
    == 0
)
_LATE = (
    sa.select(decisions.c.arm, _COUNT, sa.func.sum(rewards.c.reward))
    .join_from(rewards, decisions, rewards.c.decision == decisions.c.number)
    .where(spanning(rewards.c.number), rewards.c.status == "late")
    .group_by(decisions.c.arm)
)
_NEWEST = sa.select(decisions.c.time).where(_OWN).order_by(decisions.c.number.desc()).limit(1)


class Counts(NamedTuple):
    """By the arm's position."""

    closed: int  # the position of the last decision whose wait is over
    decisions: Counter[int]
    pending: Counter[int]
    late: dict[int, tuple[int, float]]  # how many, and their sum
    traffic: pl.DataFrame  # time, until, arm and decisions


def counts_in(log: Log) -> Counts:
    head, plan = log.head, log.plan
    with log.reading() as ledger:
        closed = head.decisions
        if plan.wait_seconds is not None:
            closed = _last_before(ledger, log, head.clock - plan.wait_seconds)
        pending = Counter(dict(ledger.between(_BY_ARM, closed, head.decisions).all()))
        late = ledger.between(_LATE, 0, head.rewards).all() if head.late else []
        oldest = lessons.first_after(ledger, 0, head.decisions, -math.inf)
        start = oldest[1] if oldest else head.clock
        end = ledger.between(_NEWEST, 0, head.decisions).scalar() or start
    periods = min(_PERIODS, 1 + (head.decisions - head.removed) // _FEWEST_IN_A_PERIOD)
    length, parts = max(end - start, 1e-3) / periods, []
    for after in range(log.start, head.decisions + 1, _STRETCH):
        last = min(after + _STRETCH, head.decisions)
        with log.reading() as ledger:
            rows = ledger.between(_TRAFFIC, after, last, start=start, length=length).all()
            if plan.reward_mode == "outcomes":
                pending.update(dict(ledger.between(_UNANSWERED, after, min(last, closed)).all()))
        parts.append(frame_of(_TRAFFIC, rows))
    time = start + length * pl.col("period").clip(0, periods - 1)
    traffic = pl.concat(parts).group_by("arm", time=time).agg(pl.col("decisions").sum())
    return Counts(
        closed,
        Counter(dict(traffic.group_by("arm").agg(pl.col("decisions").sum()).iter_rows())),
        pending,
        {arm: (count, total) for arm, count, total in late},
        traffic.with_columns(log.labels.gather(traffic["arm"]), until=pl.col("time") + length),
    )


def _last_before(ledger: Ledger, log: Log, time: float) -> int:
    """By bisection, since times rise with the positions."""
    low, high = log.start, log.head.decisions
    while low < high:
        middle = (low + high) // 2
        found = lessons.first_after(ledger, middle, high, -math.inf)
        low, high = (found[0], high) if found and found[1] < time else (low, middle)
    return low
