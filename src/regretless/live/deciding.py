"""Deciding: many calls in one turn, each of which is answered in full or refused in full."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from regretless.errors import ConflictError, InputError
from regretless.limits import MOST_BATCH_CELLS
from regretless.live import lookup
from regretless.live.keeper import Keeper
from regretless.live.messages import Ask, Decision, Prefetch
from regretless.live.splits import REUSE_SECONDS, Menu, Split
from regretless.live.store.ledger import Ledger, keyed, spanning
from regretless.live.store.schema import decisions, ids, offers, splits

OFFER_SECONDS = 86_400

Row = tuple[Any, ...]  # of a decision, which begins as `lookup.Logged` does
_NUMBER, _ID, _, _UNIT, _ARM, _PROBABILITY = range(6)


class Draw(NamedTuple):
    """The columns that an offer and a decision share."""

    arm: int
    probability: float
    split: int
    context: str | None
    held_out: bool


_OFFERS = sa.select(offers).where(keyed(offers.c.unit))
_WITHDRAW = offers.delete().where(keyed(offers.c.unit))
_EXPIRE = offers.delete().where(spanning(offers.c.split), offers.c.time < sa.bindparam("before"))


def decide(
    keeper: Keeper, ledger: Ledger, calls: Sequence[Sequence[Ask]]
) -> list[list[Decision] | InputError]:
    """Log a decision for each request that has none yet."""
    desk = _Desk(keeper, ledger, calls)
    return desk.serve(desk.decide)


def prefetch(
    keeper: Keeper, ledger: Ledger, calls: Sequence[Sequence[Ask]]
) -> list[list[Prefetch] | InputError]:
    """Reserve an arm for each unit that has none yet. No decision is logged until it is shown."""
    ledger.between(_EXPIRE, before=ledger.head.clock - OFFER_SECONDS)
    desk, width = _Desk(keeper, ledger, calls), ledger.head.width
    answers = desk.serve(desk.prefetch)
    ledger.head.width = width  # A prefetch of every experiment says nothing of this one's contexts.
    return answers


class _Desk:
    """What is known of the requests' ids and units, and the rows that are to be written."""

    def __init__(self, keeper: Keeper, ledger: Ledger, calls: Sequence[Sequence[Ask]]) -> None:
        self.keeper, self.ledger, self.calls = keeper, ledger, calls
        self.head, self.prefix, self.arms = ledger.head, ledger.prefix, keeper.plan.arms
        asks = [ask for call in calls for ask in call]
        units = {self.prefix + ask.unit for ask in asks if ask.unit}
        self.by_id: dict[str, Any] = lookup.by_id(ledger, {ask.id for ask in asks if ask.id})
        self.by_unit: dict[str, list[Any]] = lookup.by_unit(ledger, units)
        reserved = ledger.matching(_OFFERS, units) if self.head.offers else ()
        since = self.head.clock - OFFER_SECONDS
        self.offers = {unit: Draw(*draw) for unit, made, *draw in reserved if made >= since}
        self.tokens = lookup.new_tokens(len(asks))
        self.unit_of: dict[str, Any] = {key: row[_UNIT] for key, row in self.by_id.items()}
        self.narrowed: dict[tuple[int, Menu], Split | None] = {}
        self.withdrawn: list[str] = []
        self.new_decisions: list[Row] = []
        self.new_ids: list[Row] = []
        self.new_splits: list[Row] = []
        self.new_offers: list[Row] = []

    def serve(self, answer: Any) -> list[Any]:
        checked = list(map(self._checked, self.calls))
        accepted = [
            (call, menus)
            for call, menus in zip(self.calls, checked, strict=True)
            if not isinstance(menus, InputError)
        ]
        asks = [ask for call, _ in accepted for ask in call]
        menus = [menu for _, menus in accepted for menu in menus]
        answers = iter(list(map(answer, asks, menus, self._splits(asks, menus))))
        self._write()
        return [
            menus if isinstance(menus, InputError) else [next(answers) for _ in menus]
            for menus in checked
        ]

    def decide(self, ask: Ask, menu: Menu, split: Split | None) -> Decision:
        head, own_id, unit = self.head, ask.id, ask.unit and self.prefix + ask.unit
        row = own_id and self.by_id.get(own_id)
        if not row:
            row = unit and self._kept(unit, menu)
            if not row:
                offer = self._offer(unit, menu) if unit in self.offers else None
                draw = self._honored(offer, menu) if offer else self._draw(ask, menu, split)
                head.decisions = count = head.decisions + 1
                key, reassigned = own_id or f"{count}-{next(self.tokens)}", unit in self.by_unit
                row = (head.base + count, key, head.clock, unit, *draw, reassigned)
                self.new_decisions.append(row)
                if unit:
                    self.by_unit.setdefault(unit, []).append(row)
                    if self.offers.pop(unit, None):
                        self.withdrawn.append(unit)
            if own_id:
                self.by_id[own_id] = row
                self.new_ids.append((self.prefix + own_id, row[_NUMBER]))
        return Decision(own_id or row[_ID], self.arms[row[_ARM]], row[_PROBABILITY])

    def prefetch(self, ask: Ask, menu: Menu, split: Split | None) -> Prefetch:
        unit = f"{self.prefix}{ask.unit}"
        if row := self._kept(unit, menu):
            return Prefetch(row[_ID], self.arms[row[_ARM]], row[_PROBABILITY])
        if (offer := self._offer(unit, menu)) is None:
            self.withdrawn += [unit] * (unit in self.offers)
            offer = self.offers[unit] = Draw(*self._draw(ask, menu, split))
            self.new_offers.append((unit, self.head.clock, *offer))
            self.head.offers += 1
        return Prefetch(None, self.arms[offer.arm], offer.probability)

    def _checked(self, call: Sequence[Ask]) -> list[Menu] | InputError:
        """Each request's menu. Nothing changes unless the whole call is sound."""
        if len(call) > (most := MOST_BATCH_CELLS // len(self.arms)) and (
            self.keeper.model.is_contextual or any(ask.among or ask.context for ask in call)
        ):
            return InputError(
                f"With {len(self.arms):,} arms, and contexts or among, a batch holds up to "
                f"{most:,} requests."
            )
        menus, unit_of, width = [], dict[str, str](), self.head.width
        menu_of, usual = self.keeper.splitter.menu, self.keeper.splitter.menu(None)
        try:
            for ask in call:
                if ask.id and ask.unit:
                    unit = self.prefix + ask.unit
                    if unit_of.setdefault(ask.id, self.unit_of.get(ask.id) or unit) != unit:
                        raise ConflictError(f"The id {ask.id!r} belongs to another unit.")
                if ask.context:
                    width = ask.context.width if width is None else width
                    if ask.context.width != width:
                        raise _misshapen(width, ask.context.width)
                is_usual = ask.among is None or ask.id in self.by_id
                menus.append(usual if is_usual else menu_of(ask.among))
        except InputError as error:
            return type(error)(f"At index {len(menus)}: " * (len(call) > 1) + str(error))
        self.head.width = width
        self.unit_of |= unit_of
        return menus

    def _splits(self, asks: list[Ask], menus: list[Menu]) -> Iterator[Split | None]:
        """A split for each request, but none where the log already has its answer."""
        keeper, head = self.keeper, self.head
        known = [False] * len(asks)
        if self.by_id or self.by_unit:
            known = list(map(self._is_answered, asks, menus))
            asks = [ask for ask, skip in zip(asks, known, strict=True) if not skip]
            menus = [menu for menu, skip in zip(menus, known, strict=True) if not skip]
        found: list[Split] = []
        if asks:
            keeper.keep_up(self.ledger, len(asks))
            delayed = keeper.is_delayed(head, len(asks))
            found = keeper.splitter.splits(
                keeper.model, asks, menus, delayed=delayed, seed=head.draws
            )
            self.uniforms = iter(keeper.uniforms(head, len(asks) * (1 + bool(keeper.plan.holdout))))
        each = iter(found)
        return (None if skip else next(each) for skip in known)

    def _is_answered(self, ask: Ask, menu: Menu) -> bool:
        return ask.id in self.by_id or bool(ask.unit and self._kept(self.prefix + ask.unit, menu))

    def _kept(self, unit: str, menu: Menu) -> Row | None:
        """The unit's earliest decision whose arm is still possible."""
        for row in self.by_unit.get(unit, ()):
            if row[_ARM] in menu.keepable:
                return row  # type: ignore[no-any-return]
        return None

    def _offer(self, unit: str | None, menu: Menu) -> Draw | None:
        offer = self.offers.get(unit)
        return offer if offer and offer.arm in menu.keepable else None

    def _honored(self, offer: Draw, menu: Menu) -> Draw:
        """Offers of arms that are no longer possible are drawn anew, and never reach the log.

        So the others must be logged with the probability that they have among themselves.
        """
        if len(menu.keepable) == len(self.arms):
            return offer
        if (key := (offer.split, menu)) not in self.narrowed:
            (row,) = lookup.splits_of(self.ledger, [offer.split])
            self.narrowed[key] = Split.narrowed(row, menu.keepable)
        if (split := self.narrowed[key]) is None:
            return offer
        if not split.number:
            self._store(split)
        share = split.shares[split.arms.index(offer.arm)]
        return offer._replace(probability=share, split=split.number)

    def _draw(self, ask: Ask, menu: Menu, split: Split | None) -> Row:
        assert split is not None
        held_out = split.holdout > 0 and next(self.uniforms) < split.holdout
        split = menu.even if held_out else split
        if split.stored_at < self.head.clock - REUSE_SECONDS:
            self._store(split)
        at = bisect(split.edges, next(self.uniforms))
        text = ask.context and ask.context.text
        return split.arms[at], split.shares[at], split.number, text, held_out

    def _store(self, split: Split) -> None:
        head = self.head
        head.splits += 1
        split.number, split.stored_at = head.base + head.splits, head.clock
        self.new_splits.append(split.row())

    def _write(self) -> None:
        ledger = self.ledger
        ledger.matching(_WITHDRAW, self.withdrawn)
        ledger.insert(splits, self.new_splits)
        ledger.insert(decisions, self.new_decisions)
        ledger.insert(ids, self.new_ids)
        ledger.insert(offers, self.new_offers)


def _misshapen(usual: int, given: int) -> InputError:
    kinds = [f"vectors of {width}" if width else "named features" for width in (usual, given)]
    return InputError(f"This experiment's contexts are {kinds[0]}, not {kinds[1]}.")
