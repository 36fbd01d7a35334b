"""Finding logged decisions by their ids and their units, and the splits that they name."""

import re
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from regretless.live.store.ledger import Ledger, keyed
from regretless.live.store.schema import decisions, ids, splits

_MADE_UP = re.compile(r"([1-9]\d{0,11})-[0-9a-f]{16}", re.ASCII)


class Logged(NamedTuple):
    """The first columns of a decision's row."""

    number: int
    id: str
    time: float
    unit: str | None
    arm: int
    probability: float


_LOGGED = sa.select(*(decisions.c[name] for name in Logged._fields))
_BY_NUMBER = _LOGGED.where(keyed(decisions.c.number))
_BY_UNIT = _LOGGED.where(keyed(decisions.c.unit))
_NUMBERS = sa.select(ids).where(keyed(ids.c.id))
_SPLITS = sa.select(splits).where(keyed(splits.c.number))


def new_tokens(count: int) -> Iterator[str]:
    """An id that we make up is the decision's position, a dash and such a token.

    The position spares an index, and the token keeps ids from being guessed.
    """
    return iter(secrets.token_bytes(8 * count).hex(" ", 8).split())


def by_id(ledger: Ledger, wanted: Collection[str]) -> dict[str, Logged]:
    """The decisions of those ids that are known."""
    base, prefix = ledger.head.base, ledger.prefix
    spelled = {base + int(match[1]) for match in map(_MADE_UP.fullmatch, wanted) if match}
    found = {row.id: row for row in map(Logged._make, ledger.matching(_BY_NUMBER, spelled))}
    chosen = ledger.matching(_NUMBERS, [prefix + each for each in wanted if each not in found])
    rows = ledger.matching(_BY_NUMBER, {number for _, number in chosen})
    by_number = {row[0]: Logged._make(row) for row in rows}
    return found | {key.removeprefix(prefix): by_number[number] for key, number in chosen}


def by_unit(ledger: Ledger, units: Collection[str]) -> dict[str, list[Logged]]:
    """The decisions of those stored units that have any, the earliest first."""
    found = defaultdict(list)
    for row in sorted(map(Logged._make, ledger.matching(_BY_UNIT, units))):
        found[row.unit or ""].append(row)
    return dict(found)


def splits_of(ledger: Ledger, numbers: Collection[int]) -> Sequence[Any]:
    return ledger.matching(_SPLITS, numbers)
