"""The log as frames and files, read a stretch at a time so that memory does not grow with it."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic_core import to_json

from regretless.errors import InputError
from regretless.limits import MOST_FEATURES
from regretless.live import lessons, lookup
from regretless.live.keeper import Keeper, plan_in
from regretless.live.plan import Arm
from regretless.live.store.ledger import Ledger, spanning
from regretless.live.store.schema import decisions, rewards, splits
from regretless.storage.atomic import PathLike, check_destination, replacing
from regretless.tables.export import unguarded, write_csv
from regretless.tables.table import as_text

MOST_PROBABILITY_COLUMNS = 100
_MOST_CELLS = 2_000_000  # rows times arms, read at once
_KINDS: dict[type, Any] = {int: pl.Int64, float: pl.Float64, str: pl.String, bool: pl.Boolean}

_DECISIONS = sa.select(decisions).where(spanning(decisions.c.number)).order_by(decisions.c.number)
_BARE = _DECISIONS.with_only_columns(*(c for c in decisions.c if c.name not in ("id", "context")))
_EARNED = sa.select(rewards.c.decision, rewards.c.reward, rewards.c.status).where(
    spanning(rewards.c.decision)
)
_EVENTS = (
    sa.select(decisions.c.id, *rewards.c["event", "time", "reward", "status"])
    .join_from(rewards, decisions, rewards.c.decision == decisions.c.number)
    .where(spanning(rewards.c.number))
    .order_by(rewards.c.number)
)
_FEWEST_OFFERED = sa.select(sa.func.min(sa.func.length(splits.c.arms))).where(
    spanning(splits.c.number)
)
_TIMESTAMP = (pl.col("time") * 1e6).round().cast(pl.Datetime("us", "UTC")).alias("timestamp")


def frame_of(statement: sa.Select[*tuple[Any, ...]], rows: Any) -> pl.DataFrame:
    schema = {each.name: _KINDS[each.type.python_type] for each in statement.selected_columns}
    return pl.DataFrame(list(zip(*rows, strict=True)) or None, schema, orient="col")


def as_read(arms: Iterable[Arm]) -> list[str]:
    """The names under which `analyze` knows these arms, since it tidies what it reads."""
    return unguarded(as_text(pl.Series([*map(str, arms)]))).to_list()


class Log:
    """The decisions and rewards that an experiment had when this was made."""

    def __init__(self, keeper: Keeper) -> None:
        self.reading, self._features = keeper.reading, set[str]()
        with keeper.reading() as ledger:
            self.head, self.plan = ledger.head, plan_in(ledger)
            oldest = lessons.first_after(ledger, 0, self.head.decisions, -np.inf)
            fewest = ledger.between(_FEWEST_OFFERED).scalar()
        self.start = oldest[0] - 1 if oldest else self.head.decisions
        self._lists_offers = fewest is not None and fewest < 4 * len(self.plan.arms)
        whole = all(type(arm) is int for arm in self.plan.arms)
        self.labels = pl.Series("arm", self.plan.arms if whole else [*map(str, self.plan.arms)])

    def decisions(
        self, after: int = 0, last: int | None = None, *, bare: bool = False
    ) -> Iterator[pl.DataFrame]:
        """At least one frame. A `bare` one has no ids and no contexts."""
        after, last = max(after, self.start), self.head.decisions if last is None else last
        step = min(_MOST_CELLS // len(self.plan.arms), 20_000)
        for start in range(after, max(last, after + 1), step):
            with self.reading() as ledger:
                frame = self._stretch(ledger, start, min(start + step, last), bare)
            yield frame

    def rewards(self) -> Iterator[pl.DataFrame]:
        """Every reward as it was reported."""
        for start in range(0, max(self.head.rewards, 1), 20_000):
            with self.reading() as ledger:
                rows = ledger.between(_EVENTS, start, min(start + 20_000, self.head.rewards))
                frame = frame_of(_EVENTS, rows.all())
            event = pl.col("event").replace("", None)
            yield frame.select("id", event, _TIMESTAMP, "reward", "status")

    def _stretch(self, ledger: Ledger, after: int, last: int, bare: bool) -> pl.DataFrame:
        statement, plan = _BARE if bare else _DECISIONS, self.plan
        rows = frame_of(statement, ledger.between(statement, after, last).all())
        earned = frame_of(_EARNED, ledger.between(_EARNED, after, last).all())
        for status in ("counted", "late", "extra"):
            sums = earned.filter(status=status).group_by(number="decision")
            sums_of_status = sums.agg(pl.col("reward").sum().alias(status))
            rows = rows.join(sums_of_status, on="number", how="left", maintain_order="left")
        pending = pl.col("counted").is_null() & (plan.reward_mode == "outcomes")
        if plan.wait_seconds is not None:
            pending |= pl.col("time") >= self.head.clock - plan.wait_seconds
        of_splits = self._of_splits(ledger, rows["split"])
        frame = rows.select(
            (pl.col("number") - self.head.base).alias("order"),
            *([] if bare else ["id"]),
            _TIMESTAMP,
            pl.col("unit").str.strip_prefix(ledger.prefix),
            self.labels.gather(rows["arm"]),
            "probability",
            reward=pl.when(~pending).then(pl.col("counted").fill_null(0)),
            pending=pending,
            late_reward="late",
            extra_reward="extra",
            reassigned="reassigned",
            goal=pl.lit(plan.goal),
            control_arm=pl.lit(str(plan.baseline)),
            holdout="held_out",
        )
        contexts = [] if bare else self._contexts(rows["context"].to_list())
        return frame.hstack([*of_splits, *contexts])

    def _of_splits(self, ledger: Ledger, numbers: pl.Series) -> pl.DataFrame:
        """For each row, the holdout's share, the arms on offer and every arm's probability."""
        found = sorted(lookup.splits_of(ledger, numbers.unique().to_list()))
        offered = [np.frombuffer(row.arms, "<i4") for row in found]
        columns = [pl.Series("holdout_share", [row.holdout for row in found], pl.Float64)]
        if self._lists_offers:
            menus = [self.labels.gather(arms) for arms in offered]
            columns.append(pl.Series("among", menus, pl.List(self.labels.dtype)))
        if len(self.labels) <= MOST_PROBABILITY_COLUMNS:
            table = np.zeros((len(self.labels), len(found)))
            for at, row in enumerate(found):
                table[offered[at], at] = np.frombuffer(row.shares, "<f8")
            columns += map(pl.Series, (f"probability_{arm}" for arm in as_read(self.labels)), table)
        return pl.DataFrame(columns)[np.searchsorted([row.number for row in found], numbers)]

    def _contexts(self, texts: Sequence[str | None]) -> list[pl.Series]:
        """A column for each feature. Names beyond the limit stay together, as JSON."""
        if not any(texts):
            return []
        rows = lessons.features_in(texts)
        names = list(dict.fromkeys(name for row in rows for name in row))
        new = [name for name in names if name not in self._features]
        self._features.update(new[: MOST_FEATURES - len(self._features)])
        columns = [
            _column(f"context.{name}", [row.get(name) for row in rows])
            for name in names
            if name in self._features
        ]
        if len(columns) < len(names):
            rest = ({key: row[key] for key in row.keys() - self._features} for row in rows)
            columns.append(pl.Series("more_features", [to_json(row).decode() for row in rest]))
        return columns


def _column(name: str, values: list[Any]) -> pl.Series:
    """Of one type. Mixed values become text, which a reader takes as the same features."""
    kinds = set(map(type, values)) - {type(None)}
    if int in kinds and any(type(each) is int and abs(each) >= 2**63 for each in values):
        kinds.add(float)
    if kinds == {int, float}:
        return pl.Series(name, [None if each is None else float(each) for each in values])
    if len(kinds) > 1:
        values = [None if each is None else str(each) for each in values]
    return pl.Series(name, values)


def joined(frames: Iterator[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal_relaxed")


def write(frames: Iterator[pl.DataFrame], path: PathLike) -> None:
    """Write CSV or Parquet, by the file's name, atomically."""
    target = check_destination(path)
    if (suffix := Path(path).suffix.lower()) not in (".csv", ".parquet"):
        raise InputError(f"Cannot tell the format of {path}. End its name in .csv or .parquet.")
    # The columns are known only after the last context, so the stretches wait on disk.
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
        parts = []
        for number, frame in enumerate(frames):
            if suffix == ".csv" and "among" in frame.columns:
                listed = pl.struct("among").struct.json_encode().str.slice(len('{"among":'))
                frame = frame.with_columns(listed.str.strip_suffix("}"))
            frame.write_ipc(part := Path(folder, str(number)), compression="lz4")
            parts.append(pl.scan_ipc(part, glob=False))
        whole = pl.concat(parts, how="diagonal_relaxed", parallel=False)
        if suffix == ".csv":
            write_csv(whole, target)
        else:
            with replacing(target) as file:
                whole.sink_parquet(file)
