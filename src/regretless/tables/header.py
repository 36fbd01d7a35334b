"""Finding the header below any title."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from regretless.tables.columns import plain

SEARCHED_ROWS = 100
_NUMBER = re.compile(r"\s*-?\d[\d.,]*\s*")


class Header(NamedTuple):
    """A candidate for the header. Better ones compare greater."""

    known_names: int
    width: int
    height: int  # minus the row's position, so that the highest of equals wins
    cells: Sequence[str]

    @property
    def position(self) -> int:
        return -self.height


def find_header(rows: Iterable[Sequence[str]], expected: frozenset[str]) -> Header:
    """The first of the fullest rows, preferring those with expected names and no numbers.

    One familiar word does not count, since it may as well be a title or an arm's name.
    """
    candidates = [Header(0, 0, 0, ())]
    for position, cells in enumerate(rows):
        known = len({plain(cell) for cell in cells} & expected)
        filled = sum(bool(cell.strip()) for cell in cells)
        # A spreadsheet's index column has no name, which makes its header one cell short.
        filled += filled > 1 and not cells[0].strip()
        named = known > 1 and not any(_NUMBER.fullmatch(cell) for cell in cells)
        candidates.append(Header(2 * named or known > 2, filled, -position, tuple(cells)))
    return max(candidates)
