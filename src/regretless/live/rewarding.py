"""Taking rewards: many calls in one turn, each of which is stored in full or refused in full."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from regretless.errors import ConflictError, InputError, NotFoundError
from regretless.limits import LARGEST_REWARD, MOST_EVENTS
from regretless.live import lookup
from regretless.live.keeper import Keeper
from regretless.live.messages import Receipt, Report, Status
from regretless.live.plan import Plan
from regretless.live.store.ledger import Ledger, keyed
from regretless.live.store.schema import rewards

Events = dict[str, tuple[float, Status]]  # one decision's rewards
_EVENTS = sa.select(rewards.c.decision, rewards.c.event, rewards.c.reward, rewards.c.status).where(
    keyed(rewards.c.decision)
)


def reward(
    keeper: Keeper, ledger: Ledger, calls: Sequence[Sequence[Report]]
) -> list[list[Receipt] | InputError]:
    """Store each reward that is no retry."""
    head, plan = ledger.head, keeper.plan
    logged = lookup.by_id(ledger, {report.id for call in calls for report in call})
    stored: dict[int, Events] = defaultdict(dict)
    for number, event, *rest in ledger.matching(_EVENTS, {row.number for row in logged.values()}):
        stored[number][event] = tuple(rest)
    closed = -float("inf") if plan.wait_seconds is None else head.clock - plan.wait_seconds
    rows: list[tuple[Any, ...]] = []
    answers: list[list[Receipt] | InputError] = []
    for call in calls:
        receipts: list[Receipt] = []
        start = len(rows)
        try:
            for report in call:
                if (decision := logged.get(report.id)) is None:
                    raise NotFoundError(f"{head.name!r} has no decision {report.id!r}.")
                events, event = stored[decision.number], report.event or ""
                if repeated := event in events:
                    _check_retry(report, events[event][0])
                else:
                    status = _status(plan, report, events, late=decision.time < closed)
                    events[event] = report.reward, status
                    number = head.base + head.rewards + len(rows) + 1
                    rows.append((number, decision.number, event, head.clock, report.reward, status))
                receipts.append(Receipt(events[event][1], repeated))
        except InputError as error:
            for _, number, event, *_ in rows[start:]:
                del stored[number][event]
            del rows[start:]
            answers.append(
                type(error)(f"At index {len(receipts)}: " * (len(call) > 1) + str(error))
            )
        else:
            answers.append(receipts)
    ledger.insert(rewards, rows)
    head.rewards += len(rows)
    head.late += sum(row[-1] == "late" for row in rows)
    return answers


def _check_retry(report: Report, stored: float) -> None:
    if report.reward != stored:
        event = f" for the event {report.event!r}" if report.event else ""
        raise ConflictError(
            f"The decision {report.id!r} already has the reward {stored:g}{event}, not "
            f"{report.reward:g}. Give a further reward its own event."
        )


def _status(plan: Plan, report: Report, events: Events, *, late: bool) -> Status:
    if len(events) >= MOST_EVENTS:
        raise InputError(f"{report.id!r} has {MOST_EVENTS:,} rewards, which is the limit.")
    if late:
        return "late"
    if not events:
        return "counted"
    counted = [amount for amount, status in events.values() if status == "counted"]
    if plan.keep == "sum":
        if not sum(map(abs, [*counted, report.reward])) < LARGEST_REWARD:
            raise InputError(f"The rewards of {report.id!r} would pass {LARGEST_REWARD:g}.")
        return "counted"
    # Among conversions a 0 is the same as silence, so it does not use up the first place.
    return "extra" if plan.reward_mode == "outcomes" or any(counted) else "counted"
