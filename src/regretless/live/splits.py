"""Splits: the arms on offer with the probabilities that a decision is really drawn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from regretless.errors import ConflictError, listing
from regretless.live.messages import Ask
from regretless.live.model import Model
from regretless.live.plan import RESERVED_SHARE, Arm, Plan
from regretless.numerics.arrays import Floats
from regretless.numerics.shares import with_floor

REUSE_SECONDS = 3_600  # A stored split is no older than this when a row refers to it.
_MOST_CELLS = 200_000  # in a cache of menus or splits


@dataclass(slots=True)
class Split:
    """`holdout` is the chance that a decision had of an even split. `number` is 0 until stored."""

    arms: tuple[int, ...]
    shares: list[float]
    edges: list[float]  # between one arm's stretch of the unit interval and the next one's
    holdout: float
    number: int = 0
    stored_at: float = -np.inf

    @classmethod
    def of(cls, arms: tuple[int, ...], shares: Floats, holdout: float) -> "Split":
        totals = shares.cumsum()
        return cls(arms, shares.tolist(), (totals[:-1] / totals[-1]).tolist(), holdout)

    @classmethod
    def narrowed(cls, row: Any, possible: frozenset[int]) -> "Split | None":
        """A stored split, given that it drew one of the `possible` arms. None if it had to.

        That makes the chance of the holdout unknown, so such a decision is no part of the gain.
        """
        arms, shares = np.frombuffer(row.arms, "<i4"), np.frombuffer(row.shares, "<f8")
        if (kept := np.isin(arms, [*possible])).all():
            return None
        return cls.of(tuple(arms[kept].tolist()), shares[kept] / shares[kept].sum(), 0.0)

    def row(self) -> tuple[Any, ...]:
        arms, shares = np.array(self.arms, "<i4").tobytes(), np.array(self.shares, "<f8").tobytes()
        return self.number, self.stored_at, self.holdout, arms, shares


class Menu:
    """What one request allows: the `arms` that may be drawn, and those that a unit may keep."""

    def __init__(self, plan: Plan, among: tuple[Arm, ...] | None) -> None:
        allowed = plan.kept if among is None else plan.kept & set(map(plan.position, among))
        if plan.winner is not None and plan.position(plan.winner) in allowed:
            allowed = frozenset([plan.position(plan.winner)])
        self.keepable, self.arms = allowed, tuple(sorted(allowed.intersection(plan.open)))
        if not self.arms:
            raise ConflictError(f"Every arm among {listing(among or ())} is paused or retired.")
        count = len(self.arms)
        self.offered = np.bincount(self.arms, minlength=len(plan.arms)).astype(float)
        self.floor = RESERVED_SHARE / count if plan.min_share is None else plan.min_share
        self.even = Split.of(self.arms, np.full(count, 1 / count), plan.holdout * (count > 1))


class _Stamp(NamedTuple):
    position: int
    delayed: bool


class Splitter:
    """Makes the splits of one plan, and keeps them so that each is computed and stored once."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._most = plan, _MOST_CELLS // (len(plan.arms) + 20)
        self._menus: dict[tuple[Arm, ...] | None, Menu] = {}
        self._by_shares: dict[tuple[Menu, bytes], Split] = {}
        self._by_menu: dict[Menu, Split] = {}
        self._stamp: _Stamp | None = None

    def menu(self, among: tuple[Arm, ...] | None) -> Menu:
        if (menu := self._menus.get(among)) is None:
            if len(self._menus) >= self._most:
                self._menus, self._by_menu = {}, {}
            menu = self._menus[among] = Menu(self._plan, among)
        return menu

    def splits(
        self, model: Model, asks: Sequence[Ask], menus: Sequence[Menu], *, delayed: bool, seed: int
    ) -> list[Split]:
        """The split of each request that is not held out."""
        if model.is_contextual and asks:
            features = [ask.context.features if ask.context else {} for ask in asks]
            return self._computed(model, features, menus, delayed, seed)
        if self._stamp != (stamp := _Stamp(model.position, delayed)):
            self._stamp, self._by_menu = stamp, {}
        if new := [menu for menu in dict.fromkeys(menus) if menu not in self._by_menu]:
            found = self._computed(model, [{}] * len(new), new, delayed, seed)
            self._by_menu |= zip(new, found, strict=True)
        return list(map(self._by_menu.__getitem__, menus))

    def _computed(
        self,
        model: Model,
        features: list[dict[str, Any]],
        menus: Sequence[Menu],
        delayed: bool,
        seed: int,
    ) -> list[Split]:
        offered, splits = np.array([menu.offered for menu in menus]), []
        rows = model.shares(features, offered, delayed=delayed, seed=seed)
        for menu, row in zip(menus, rows, strict=True):
            if (split := self._by_shares.get(key := (menu, row.tobytes()))) is None:
                if len(self._by_shares) >= self._most:
                    self._by_shares = {}
                shares = with_floor(row[menu.offered > 0], menu.floor)
                split = self._by_shares[key] = Split.of(menu.arms, shares, menu.even.holdout)
            splits.append(split)
        return splits
