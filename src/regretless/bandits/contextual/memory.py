"""The features that a bandit knows by name, and its latest rows, from which it refits."""

import math
import struct
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from regretless.bandits.contextual.model import CLOCK, Ring
from regretless.errors import InputError, listing
from regretless.limits import MOST_EPISODE_CELLS, MOST_FEATURES
from regretless.numerics.arrays import Floats, Ints
from regretless.tables.cells import PLAIN_NUMBERS, code_of_text, is_number
from regretless.tables.contexts import Contexts, Words, remember
from regretless.tables.encoding import Encoding

CAPACITY = 8_192
_USUAL = 100  # rows


class Rows(NamedTuple):
    """Rewards in the order learned, each with its arm and the cells of that arm's context."""

    cells: Floats
    arms: Ints
    rewards: Floats

    def only(self, rows: Any) -> Self:
        return type(self)(*(each[rows] for each in self))


class Memory:
    """`scratch` is where the context at hand is written, as one view of the known names."""

    def __init__(self, window: int | None, discount: float | None) -> None:
        size, clock = window or CAPACITY, np.zeros(len(CLOCK))
        clock[CLOCK.window], clock[CLOCK.discount] = window or 0, discount or 1
        self.ring = Ring(np.zeros((size, 1)), np.zeros(size, dtype=np.int64), np.zeros(size), clock)
        self.by_position = self.by_arm = False
        self.name([], [])

    def name(self, names: Sequence[str], words: Sequence[Words]) -> None:
        """Set the names. Those beyond the present ones are missing in all rows so far."""
        self.names, self.words = list(names), list(words)
        self._slots = {name: slot for slot, name in enumerate(names)}
        self._shape = (len(names),) if self.by_position else None
        self._blank = [math.nan] * len(names)
        # An intercept reads the first cell, so there always is one.
        self.scratch = np.full((1, max(len(names), 1)), math.nan)
        self._row = self.scratch[0]
        self._pack = partial(struct.Struct(f"{len(names)}d").pack_into, self._row.data, 0)
        old = self.ring.cells
        if len(names) > old.shape[1]:  # Doubling keeps a stream of new names cheap.
            cells = np.zeros((len(old), max(len(names), min(2 * old.shape[1], MOST_FEATURES))))
            cells[: self.held] = math.nan
            cells[: self.held, : old.shape[1]] = old[: self.held]
            self.ring = self.ring._replace(cells=cells)

    @property
    def total(self) -> int:
        return int(self.ring.clock[CLOCK.total])

    @property
    def held(self) -> int:
        return min(self.total, len(self.ring.arms))

    @property
    def spelled(self) -> NDArray[np.bool_]:
        return spelled_numbers(self.words)

    def write(self, context: Any, learning: bool) -> bool:
        """Put a plain vector or a flat dict of known names in `scratch`; False for any other."""
        kind = type(context)
        try:
            if kind is np.ndarray:
                if context.shape != self._shape or context.dtype.kind not in "fiub":
                    return False
                self._row[...] = context
            elif kind is dict and self._slots and not self.by_position:
                self._pack(*self._cells_of(context, learning))
            elif (kind is list or kind is tuple) and self.by_position:
                self._pack(*context)
            else:
                return False
        except (KeyError, TypeError, OverflowError, struct.error):
            return False
        return True

    def _cells_of(self, context: dict[str, Any], learning: bool) -> Iterable[float]:
        if [*context] == self.names and PLAIN_NUMBERS.issuperset(map(type, context.values())):
            return context.values()
        cells, slots = self._blank.copy(), self._slots
        for name, value in context.items():
            slot = slots[name]
            if type(value) in PLAIN_NUMBERS or isinstance(value, float):
                cells[slot] = value
            elif type(value) is str:
                cell = self.words[slot].get(value)
                if cell is None and learning:
                    raise KeyError(value)
                cells[slot] = code_of_text(value) if cell is None else cell
            elif value is not None:
                raise TypeError
        return cells

    def check(self, contexts: Contexts) -> None:
        """Refuse contexts of another kind than those before."""
        if len(contexts.names) * len(self.ring.arms) > MOST_EPISODE_CELLS:
            raise InputError(f"A window holds at most {MOST_EPISODE_CELLS:,} cells. Shorten it.")
        if not (self.names and contexts.names):
            return
        if self.by_position and (len(contexts.names), contexts.by_position) != (*self._shape, True):  # type: ignore[misc]
            given = f"{len(contexts.names)} numbers" if contexts.by_position else "named features"
            raise InputError(
                f"This bandit's contexts are vectors of {len(self.names)} numbers, not {given}."
            )
        if contexts.by_position and not self.by_position:
            raise InputError(
                f"This bandit knows its features by name ({listing(self.names)}), and a vector has "
                "none. Give a dict or a frame."
            )

    def check_known(self, contexts: Contexts) -> None:
        """Refuse to choose by none of the known names, if one of them has always been there."""
        if not contexts.names or self.held < _USUAL or self._slots.keys() & contexts.names:
            return
        if not np.isnan(self.latest(_USUAL).cells).any(axis=0).all():
            raise InputError(
                f"This bandit knows none of the features {listing(contexts.names)}. It has learned "
                f"from {listing(self.names)}."
            )

    def admit(self, contexts: Contexts) -> None:
        """Take note of new names, as far as there is room, and of how texts are spelled."""
        self.by_position |= contexts.by_position
        self.by_arm |= contexts.cells.shape[1] > 1
        new = [name for name in contexts.names if name not in self._slots]
        if new := new[: MOST_FEATURES - len(self.names)]:
            self.name(self.names + new, [*self.words, *({} for _ in new)])
        for name, words in zip(contexts.names, contexts.words, strict=True):
            for text, cell in words.items() if name in self._slots else ():
                remember(self.words[self._slots[name]], text, cell)

    def latest(self, count: int) -> Rows:
        ring, count = self.ring, min(count, self.held)
        slots = np.arange(self.total - count, self.total) % len(ring.arms)
        cells = ring.cells[slots, : self.scratch.shape[1]]
        return Rows(cells, ring.arms[slots], ring.rewards[slots])

    def append(self, rows: Rows) -> None:
        ring, total = self.ring, self.total + len(rows.arms)
        cells, arms, rewards = rows.only(slice(-len(ring.arms), None))
        slots = np.arange(total - len(arms), total) % len(ring.arms)
        if cells.shape[1] < ring.cells.shape[1]:
            ring.cells[slots, cells.shape[1] :] = math.nan
        ring.cells[slots, : cells.shape[1]] = cells
        ring.arms[slots], ring.rewards[slots], ring.clock[CLOCK.total] = arms, rewards, total

    def restore(self, saved: Ring) -> None:
        """Take over a ring of which only the rows in use were kept."""
        cells = np.zeros((len(self.ring.arms), saved.cells.shape[1]))
        self.ring = self.ring._replace(cells=cells)
        for own, kept in zip(self.ring, saved, strict=True):
            own[: len(kept)] = kept

    def prune(self, encoding: Encoding) -> Encoding:
        """Forget the texts that have no feature and, if there is no more room, such names too."""
        for slot, words in enumerate(self.words):
            used = set(encoding.code[encoding.column == slot].tolist()) if words else ()
            self.words[slot] = {text: cell for text, cell in words.items() if cell in used}
        if self.by_position or len(self.names) < MOST_FEATURES:
            return encoding
        kept, columns = np.unique(encoding.column, return_inverse=True)
        cells = self.ring.cells[: self.held]
        cells[:, : len(kept)], cells[:, len(kept) :] = cells[:, kept], math.nan
        self.name([self.names[slot] for slot in kept], [self.words[slot] for slot in kept])
        return encoding._replace(column=columns)


def spelled_numbers(words: Sequence[Words]) -> NDArray[np.bool_]:
    """For each name, whether some of its numbers came as text."""
    found = [bool(each) and is_number(np.fromiter(each.values(), float)).any() for each in words]
    return np.array(found or [False])
