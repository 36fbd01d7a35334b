"""An experiment's page: whether there is a winner, its traffic over time, and what is still out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Self

import polars as pl
import sqlalchemy as sa

from regretless.analysis.effects import Analysis
from regretless.errors import InputError
from regretless.live import inference, lessons
from regretless.live.exporting import MOST_PROBABILITY_COLUMNS, Log, frame_of, joined
from regretless.live.keeper import Keeper
from regretless.live.status import Status
from regretless.live.store.ledger import Ledger, spanning
from regretless.live.store.schema import decisions, rewards
from regretless.reports import live_plots
from regretless.reports.formatting import Display, quoted, rounded
from regretless.reports.pages import page_of

MOST_ANALYZED = 1_000_000  # rows, and ten times as many probabilities
_PERIODS, _FEWEST_IN_A_PERIOD = 60, 30
_STRETCH = 500_000  # rows counted in one transaction

_STARTED = decisions.c.time - sa.bindparam("start", type_=sa.Double)
_TRAFFIC = (
    sa.select(
        sa.cast(
            sa.func.round(_STARTED / sa.bindparam("length", type_=sa.Double) - 0.5), sa.Integer
        ).label("period"),
        decisions.c.arm,
        sa.func.count().label("decisions"),
    )
    .where(spanning(decisions.c.number))
    .group_by("period", decisions.c.arm)
)
_BY_ARM = (
    sa.select(decisions.c.arm, sa.func.count().label("count"))
    .where(spanning(decisions.c.number))
    .group_by(decisions.c.arm)
)
_ANSWERED = sa.exists().where(
    rewards.c.decision == decisions.c.number, rewards.c.status == "counted"
)
_LATE = (
    sa.select(decisions.c.arm, sa.func.count().label("count"), sa.func.sum(rewards.c.reward))
    .join_from(rewards, decisions, rewards.c.decision == decisions.c.number)
    .where(spanning(rewards.c.number), rewards.c.status == "late")
    .group_by(decisions.c.arm)
)
_NEWEST = sa.select(sa.func.max(decisions.c.number)).where(spanning(decisions.c.number))


@dataclass(frozen=True)
class Overview:
    """`effects` and `gain` are analyses, or why there is none."""

    status: Status
    effects: Analysis | str
    gain: Analysis | str
    traffic: pl.DataFrame  # time, until, arm and decisions
    counts: dict[str, dict[int, Any]]  # by column and by the arm's position
    notes: list[str]

    @classmethod
    def of(cls, keeper: Keeper) -> Self:
        status, log = Status.of(keeper), Log(keeper)
        head, plan = log.head, log.plan
        with keeper.reading() as ledger:
            since = head.clock - (plan.wait_seconds or -1)
            closed = _closed(ledger, log, since)
            pending: dict[int, int] = dict(ledger.between(_BY_ARM, closed, head.decisions).all())
            if plan.reward_mode == "outcomes":
                for arm, count in ledger.between(_BY_ARM.where(~_ANSWERED), 0, closed):
                    pending[arm] = pending.get(arm, 0) + count
            late = ledger.between(_LATE).all() if head.late else []
        traffic = _traffic(keeper, log)
        counts = {
            "decisions": dict(traffic.group_by("arm").agg(pl.col("decisions").sum()).iter_rows()),
            "pending": pending,
            "late": {arm: (count, total) for arm, count, total in late},
        }
        columns = len(plan.arms) if len(plan.arms) <= MOST_PROBABILITY_COLUMNS else 100
        most = MOST_ANALYZED * 10 // max(columns, 10)
        rows = joined(log.decisions(closed - most, closed, bare=True))
        notes = [f"As of {datetime.fromtimestamp(head.clock, UTC):%Y-%m-%d %H:%M:%S} UTC."]
        if closed - log.start > most:
            notes.append(
                f"The intervals are from the latest {most:,} decisions whose wait is over. "
                "To use all, run analyze on the exported log."
            )
        effects, gain = (
            _tried(each, head.name, plan, rows) for each in (inference.effects, inference.gain)
        )
        return cls(
            status,
            effects,
            gain,
            traffic.with_columns(log.labels.gather(traffic["arm"])),
            counts,
            notes,
        )

    @property
    def verdict(self) -> str:
        """A sentence on whether there is a winner, and the evidence."""
        winner = self.status.plan.winner
        stopped = "" if winner is None else f"Stopped on {quoted(winner)}. "
        if isinstance(self.effects, str):
            return f"{stopped or 'No winner yet. '}{self.effects}"
        if (found := self.effects.winner) is None:
            return f"{stopped or 'No winner yet. '}{self.effects.verdict}"
        return f"{stopped or f'{quoted(found)} is the winner. '}{self.effects.verdict}"

    def display(self) -> Display:
        standing, plan = self.status.display(), self.status.plan
        shown = [plan.position(arm) for arm in standing.columns["Arm"]]
        made, pending, late = self.counts.values()
        traffic = {
            "Arm": standing.columns["Arm"],
            "Decisions": [f"{made.get(at, 0):,}" for at in shown],
            "Pending": [f"{pending.get(at, 0):,}" for at in shown],
            "Late rewards": [f"{late.get(at, (0, 0))[0]:,}" for at in shown],
            "Their sum": [rounded(late[at][1]) if at in late else "" for at in shown],
        }
        further, notes = {"Decisions, and what is still out": traffic}, [standing.verdict]
        notes += standing.notes
        for title, analysis in (
            ("Against the control", self.effects),
            ("Gain over the holdout", self.gain),
        ):
            if isinstance(analysis, Analysis):
                table = analysis.display()
                further[title] = {
                    key: table.columns[key] for key in table.columns if key != "Pending"
                }
                notes += table.notes if analysis is self.effects else [analysis.verdict]
        notes = [*dict.fromkeys([*notes, *self.notes])]
        return replace(standing, verdict=self.verdict, notes=notes, further=further)

    def page(self, links: dict[str, str] | None = None) -> str:
        """Self-contained HTML. `links` holds addresses by their texts."""
        figures: dict[str, Any] = {}
        if self.traffic.height:
            figures["Traffic over time"] = live_plots.traffic(self.traffic, self.status.plan.arms)
        if isinstance(self.effects, Analysis):
            figures["Effects against the control"] = self.effects.plot()
        return page_of(self.display(), figures, links=links)


def _tried(analysis: Callable[..., Analysis], *arguments: Any) -> Analysis | str:
    try:
        return analysis(*arguments)
    except InputError as error:
        return str(error)


def _closed(ledger: Ledger, log: Log, since: float) -> int:
    """The position of the last decision from before a time, by bisection."""
    low, high = log.start, log.head.decisions
    while low < high:
        middle = (low + high) // 2
        found = lessons.first_after(ledger, middle, high, -float("inf"))
        low, high = (found[0], high) if found and found[1] < since else (low, middle)
    return low


def _traffic(keeper: Keeper, log: Log) -> pl.DataFrame:
    head = log.head
    with keeper.reading() as ledger:
        newest = (ledger.between(_NEWEST, 0, head.decisions).scalar() or head.base + 1) - head.base
        ends = [lessons.first_after(ledger, at, newest, -float("inf")) for at in (0, newest - 1)]
    start, end = (found[1] if found else head.clock for found in ends)
    periods = min(_PERIODS, 1 + (head.decisions - head.removed) // _FEWEST_IN_A_PERIOD)
    length = max(end - start, 1e-3) / periods
    parts = []
    for after in range(log.start, head.decisions + 1, _STRETCH):
        with keeper.reading() as ledger:
            last = min(after + _STRETCH, head.decisions)
            rows = ledger.between(_TRAFFIC, after, last, start=start, length=length).all()
        parts.append(frame_of(_TRAFFIC, rows))
    period = pl.col("period").clip(0, periods - 1)
    return (
        pl.concat(parts)
        .group_by("arm", time=start + length * period)
        .agg(pl.col("decisions").sum())
        .with_columns(until=pl.col("time") + length)
    )
