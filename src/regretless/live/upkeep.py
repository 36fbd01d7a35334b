"""Creating an experiment, changing it, rebuilding what it learned, and removing its rows."""

import secrets
import time
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from regretless.errors import NotFoundError
from regretless.live import lessons, lookup
from regretless.live.deciding import OFFER_SECONDS
from regretless.live.history import read_history
from regretless.live.keeper import Keeper, plans_in, revise
from regretless.live.lessons import CHUNK, Lessons
from regretless.live.model import Model
from regretless.live.plan import Change, Plan, Terms, check_agreement
from regretless.live.splits import REUSE_SECONDS
from regretless.live.store import schema
from regretless.live.store.ledger import Ledger, keyed, spanning
from regretless.live.store.schema import archives, decisions, heads, ids, offers, rewards, splits
from regretless.live.store.store import Store
from regretless.live.warming import warm

# The columns that hold a decision's number.
_OF_DECISIONS = rewards.c.decision, ids.c.decision, decisions.c.number
_LAST_ARCHIVE = sa.select(sa.func.max(archives.c.number)).where(spanning(archives.c.number))
_ARCHIVES = sa.select(archives.c.data).where(spanning(archives.c.number))
_PAUSE = 0.02  # seconds between turns of a long job, in which other processes get theirs


def exists(store: Store, name: str, given: dict[str, Any]) -> bool:
    """Whether the experiment is there. If so, the settings that are given must be its own."""
    with store.begin(write=False) as connection:
        try:
            ledger = Ledger.open(store, connection, name, lock=False)
        except NotFoundError:
            return False
        check_agreement(name, given, plans_in(ledger))
    return True


def create(
    store: Store,
    name: str,
    given: dict[str, Any],
    history: Any = None,
    reading: dict[str, Any] | None = None,
) -> bool:
    """Create the experiment, unless another process has just done so. Returns whether it did."""
    settings = Terms(**{"seed": secrets.randbits(53), **given}).model_dump()
    plan, packed, count = Plan(**settings).checked(), [], 0
    model = Model(plan.new_bandit())
    for chunk in () if history is None else read_history(history, plan, reading or {}):
        model.learn(chunk)
        packed.append(chunk.packed())
        count += len(chunk.arms)
    with store.begin(write=True, schema=True) as connection:
        if connection.scalar(sa.select(heads.c.base).where(heads.c.name == name)) is None:
            ledger = Ledger.create(store, connection, name)
            _archive(ledger, packed, count)
            revise(ledger, model, plan)
            ledger.close()
            return True
    return not exists(store, name, given)


def change(keeper: Keeper, wanted: Change) -> None:
    """A new policy learns the whole log before it takes over."""
    if "policy" in wanted.model_fields_set:
        warm(wanted.policy, keeper.has_contexts)
    with keeper.turn() as ledger:
        plan = keeper.plan.changed(wanted)
        if plan.policy == keeper.plan.policy:
            if plan.model_dump() != keeper.plan.model_dump():
                for arm in plan.arms[len(keeper.plan.arms) :]:
                    keeper.model.bandit.add_arm(arm)
                revise(ledger, keeper.model, plan)
            return
    rebuild(keeper, wanted)


def rebuild(keeper: Keeper, wanted: Change | None = None, erased: Collection[str] = ()) -> int:
    """Learn the archives and the log afresh, while the old model goes on deciding.

    The `erased` units are left out, and their rows go in the same commit that brings the new model.
    Returns how many decisions those had.
    """
    while True:
        with keeper.turn() as ledger:
            then, units = replace(ledger.head), {ledger.prefix + unit for unit in erased}
            plan = keeper.plan.changed(wanted) if wanted else keeper.plan
            if erased and not lookup.by_unit(ledger, units):
                return _erase(ledger, units)
            stored = (ledger.between(_LAST_ARCHIVE).scalar() or then.base) - then.base
        model = Model(plan.new_bandit())
        for number in range(stored):
            with keeper.reading() as view:
                data = view.between(_ARCHIVES, number, number + 1).scalar_one()
            model.learn(Lessons.unpacked(data))
        while True:
            with keeper.reading() as view:
                view.head = then  # Its clock is committed, so what was over by then is final.
                last = lessons.ripe(view, plan, model.position)
                chunk = lessons.between(view, plan, model.position, last, units)
            if last == model.position:
                break
            model.learn(chunk)
            model.position = last
        with keeper.turn() as ledger:
            if ledger.head.revision == then.revision:
                revise(ledger, model, plan if wanted else None)
                return _erase(ledger, units)


def prune(keeper: Keeper, before: float) -> int:
    """Remove the decisions from before a time, but none whose wait is still running.

    Their arms and rewards stay in the archives, so that a rebuild forgets nothing.
    """
    total = 0
    while True:
        with keeper.settled() as ledger:
            head, plan = ledger.head, keeper.plan
            before = min(before, head.clock - (plan.wait_seconds or 0))
            oldest = lessons.first_after(ledger, 0, head.decisions, -float("inf"))
            if oldest is None or oldest[1] >= before:
                _remove_spent(ledger, before)
                return total
            after = oldest[0] - 1
            last = min(after + 4 * CHUNK, head.decisions)
            if younger := lessons.first_after(ledger, after, last, before):
                last = younger[0] - 1
            chunk = lessons.of_decisions(ledger, plan, after, last)
            _archive(ledger, [chunk.packed()], len(chunk.arms))
            for column in _OF_DECISIONS:
                count = ledger.between(_removal(column), after, last).rowcount
            head.removed, total = head.removed + count, total + count
            revise(ledger, keeper.model)
        time.sleep(_PAUSE)


def delete(keeper: Keeper) -> None:
    """Remove the experiment and all of its rows."""
    prune(keeper, float("inf"))  # in steps, so that the last transaction is a short one
    with keeper.turn() as ledger:
        for column in (*_OF_DECISIONS, offers.c.split, splits.c.number, archives.c.number):
            ledger.between(_removal(column))
        ledger.between(_removal(schema.plans.c.number))
        ledger.between(_removal(schema.snapshots.c.number), -1)
        ledger.connection.execute(heads.delete().where(heads.c.name == keeper.name))


def _removal(column: sa.Column[Any]) -> sa.Delete:
    return column.table.delete().where(spanning(column))


def _archive(ledger: Ledger, packed: list[bytes], count: int) -> None:
    last = ledger.between(_LAST_ARCHIVE).scalar() or ledger.head.base
    ledger.insert(archives, list(enumerate(packed, last + 1)))
    ledger.head.archived += count


def _erase(ledger: Ledger, units: Collection[str]) -> int:
    numbers = [row.number for rows in lookup.by_unit(ledger, units).values() for row in rows]
    for column in _OF_DECISIONS:
        ledger.matching(column.table.delete().where(keyed(column)), numbers)
    ledger.matching(offers.delete().where(keyed(offers.c.unit)), units)
    ledger.head.removed += len(numbers)
    return len(numbers)


def _remove_spent(ledger: Ledger, before: float) -> None:
    """The offers that have run out, and the splits that no row can refer to any longer."""
    expired = ledger.head.clock - OFFER_SECONDS
    ledger.between(_removal(offers.c.split).where(offers.c.time < expired))
    spent = before - OFFER_SECONDS - REUSE_SECONDS
    ledger.between(_removal(splits.c.number).where(splits.c.time < spent))
