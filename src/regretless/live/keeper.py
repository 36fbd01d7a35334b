"""One process's hold on an experiment: what it remembers between transactions, kept in step.

The store is the truth. A turn locks the experiment's head, sees from it what other processes have
done, and catches up. If a turn fails, all that is remembered is dropped.
"""

import hashlib
import json
import math
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import sqlalchemy as sa

from regretless.errors import InputError
from regretless.live import lessons
from regretless.live.messages import Ask
from regretless.live.model import Model
from regretless.live.plan import Arm, Plan
from regretless.live.splits import Splitter
from regretless.live.store.ledger import Head, Ledger, spanning
from regretless.live.store.schema import plans, snapshots
from regretless.live.store.store import Store
from regretless.live.warming import is_warm_for_contexts, warm

#: `deciding.decide`, `deciding.prefetch` or `rewarding.reward`, and the messages for it.
Call = tuple[Callable[..., Sequence[Any]], list[Any]]

_PLANS = sa.select(plans.c.plan).where(spanning(plans.c.number)).order_by(plans.c.number.desc())
_LAST_PLAN = _PLANS.limit(1)
_SNAPSHOT = sa.select(snapshots.c.data).where(snapshots.c.number == sa.bindparam("number"))
_BYTES_PER_LESSON = 200  # that snapshots may cost
_PROMPT = 10  # With more decisions pending, rewards count as delayed.


def plan_in(ledger: Ledger) -> Plan:
    return Plan(**json.loads(ledger.between(_LAST_PLAN).scalar_one()))


def plans_in(ledger: Ledger) -> list[Plan]:
    """From the first to the present one."""
    return [Plan(**json.loads(text)) for text in ledger.between(_PLANS).scalars()][::-1]


def revise(ledger: Ledger, model: Model, plan: Plan | None = None) -> None:
    """Store a model, and perhaps a plan, that every process is to take up at its next turn."""
    if plan:
        number = ledger.head.base + len(ledger.between(_PLANS).all()) + 1
        ledger.insert(plans, [(number, ledger.head.clock, plan.model_dump_json())])
    ledger.head.revision = secrets.randbelow(2**63)
    _save(ledger, model)


def _save(ledger: Ledger, model: Model) -> int:
    data, base = model.packed(), ledger.head.base
    ledger.connection.execute(snapshots.delete().where(snapshots.c.number == base))
    ledger.connection.execute(snapshots.insert(), {"number": base, "data": data})
    ledger.head.saved = model.position
    return len(data)


class Keeper:
    """`plan`, `model` and `splitter` are up to date within a turn.

    One that `is_hurried` goes on deciding, and puts off learning, while kernels compile.
    """

    is_hurried = False
    plan: Plan
    model: Model
    splitter: Splitter
    _between_snapshots: int
    _next_time: float | None  # of the decision whose ripening calls for learning, once known
    _random: np.random.Generator
    _drawn: int

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name, self._lock = store, name, threading.Lock()
        self._seen: Head | None = None
        with self.reading() as ledger:
            self.plan, self.has_contexts = plan_in(ledger), ledger.head.width is not None

    @contextmanager
    def reading(self) -> Iterator[Ledger]:
        """A view of one moment, which keeps nobody waiting."""
        with self.store.begin(write=False) as connection:
            yield Ledger.open(self.store, connection, self.name, lock=False)

    @contextmanager
    def turn(self) -> Iterator[Ledger]:
        """A transaction in which nobody else writes to the experiment."""
        with self._lock:
            seen, self._seen = self._seen, None
            with self.store.begin(write=True) as connection:
                ledger = Ledger.open(self.store, connection, self.name, lock=True)
                head, revision = ledger.head, ledger.head.revision
                # Counts that went back mean that the database was restored from a backup.
                if (
                    seen is None
                    or revision != seen.revision
                    or head.splits < seen.splits
                    or head.draws < seen.draws
                    or head.rewards < seen.rewards
                    or head.saved > self.model.position + 2 * lessons.CHUNK
                ):
                    self._load(ledger)
                yield ledger
                ledger.close()
            self._seen = head if head.revision == revision else None

    @contextmanager
    def settled(self) -> Iterator[Ledger]:
        """A turn in which everything that is ripe has been learned."""
        self.warm()
        while True:
            with self.turn() as ledger:
                if self._learn_a_chunk(ledger):
                    yield ledger
                    return
            time.sleep(0.002)  # which lets a waiting thread have the next turn

    def work(self, calls: Sequence[Call]) -> list[list[Any] | InputError]:
        """Answer or refuse each call, in one commit. Rewards come last, after their decisions."""
        self.has_contexts = self.has_contexts or any(
            getattr(message, "context", None) for _, messages in calls for message in messages
        )
        warm(self.plan.policy, self.has_contexts and not self.is_hurried)
        answers: dict[int, list[Any] | InputError] = {}
        with self.turn() as ledger:
            for task in sorted({task for task, _ in calls}, key=lambda task: task.__name__):
                places = [at for at, call in enumerate(calls) if call[0] is task]
                found = task(self, ledger, [calls[at][1] for at in places])
                answers |= zip(places, found, strict=True)
        return [answers[at] for at in range(len(calls))]

    def warm(self) -> None:
        warm(self.plan.policy, self.has_contexts)

    def probabilities(self, ledger: Ledger, ask: Ask) -> dict[Arm, float]:
        head, menus = ledger.head, [self.splitter.menu(ask.among)]
        delayed = self.is_delayed(head, 1)
        (split,) = self.splitter.splits(self.model, [ask], menus, delayed=delayed, seed=head.draws)
        return {
            self.plan.arms[at]: share for at, share in zip(split.arms, split.shares, strict=True)
        }

    def keep_up(self, ledger: Ledger, new: int) -> None:
        """Learn what is ripe, if there is enough of it, and at least as fast as decisions come."""
        head, wanted = ledger.head, self.model.position + self.model.stride()
        if self.is_hurried and self.has_contexts and not is_warm_for_contexts(self.plan.policy):
            return
        if self.plan.wait_seconds is None:
            due = head.rewards >= wanted
        else:
            if self._next_time is None and head.decisions >= wanted:
                found = lessons.first_after(ledger, wanted - 1, head.decisions, -math.inf)
                self._next_time = found[1] if found else -math.inf
            due = (self._next_time or math.inf) < head.clock - self.plan.wait_seconds
        for _ in range(due * (2 + new // lessons.CHUNK)):
            if self._learn_a_chunk(ledger):
                break

    def pending(self, head: Head) -> int:
        """How many of the log's decisions the model has not learned."""
        return head.decisions - head.removed - (int(self.model.learned.sum()) - head.archived)

    def is_delayed(self, head: Head, new: int) -> bool:
        return self.pending(head) + new > _PROMPT

    def uniforms(self, head: Head, count: int) -> list[float]:
        """The experiment's next random numbers, whichever process draws them."""
        self._random.bit_generator.advance(head.draws - self._drawn)  # type: ignore[attr-defined]
        self._drawn = head.draws = head.draws + count
        return self._random.random(count).tolist()  # type: ignore[no-any-return]

    def _load(self, ledger: Ledger) -> None:
        head, self.plan = ledger.head, plan_in(ledger)
        data = ledger.connection.scalar(_SNAPSHOT, {"number": head.base})
        self.model, self.splitter = Model.unpacked(data, head.saved), Splitter(self.plan)
        self._between_snapshots = max(lessons.CHUNK, len(data) // _BYTES_PER_LESSON)
        self._next_time = None
        # The name keeps experiments with one seed independent.
        name = int.from_bytes(hashlib.sha256(self.name.encode()).digest())
        self._random, self._drawn = np.random.default_rng([self.plan.seed or 0, name]), 0

    def _learn_a_chunk(self, ledger: Ledger) -> bool:
        """Returns whether that was all."""
        model, start = self.model, self.model.position
        if (last := lessons.ripe(ledger, self.plan, start)) > start:
            model.learn(lessons.between(ledger, self.plan, start, last))
            model.position, self._next_time = last, None
        if model.position >= ledger.head.saved + self._between_snapshots:
            size = _save(ledger, model)
            self._between_snapshots = max(lessons.CHUNK, size // _BYTES_PER_LESSON)
        return last < start + lessons.CHUNK
