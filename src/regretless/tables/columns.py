"""Finding columns: by the user's flags, or by their plain names."""

import difflib
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from regretless.errors import listing
from regretless.tables.options import LabelReading, Reading
from regretless.tables.table import Table


def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation.

    >>> plain(" Item-ID ")
    'itemid'
    """
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


AMOUNTS = _names("revenue amount sales profit spend cost")
TALLIES = _names("clicks conversions successes purchases signups wins")
PLAIN_NAMES = {
    "arm": _names(
        "arm armid armname variant variantid variantname variation treatment group action option "
        "version headline creative itemid"
    ),
    "reward": AMOUNTS
    | TALLIES
    | _names("reward rewards click clicked conversion converted success outcome purchased"),
    "mean": _names("mean average avg rate ctr conversionrate clickrate meanreward"),
    "count": _names(
        "count n tries trials impressions impr visitors visits views users sessions pulls sent "
        "shown freq frequency"
    ),
    "sd": _names("sd std stdev stddev standarddeviation"),
    "probability": _names(
        "probability prob p propensity propensityscore pscore actionprobability actionprob "
        "loggingprobability"
    ),
}
_PARTS = {name: part for part, names in PLAIN_NAMES.items() for name in names}
# From the one that best names a period to the finest.
TIMES = (
    "date",
    "datetime",
    "timestamp",
    "asof",
    "period",
    "batch",
    "day",
    "week",
    "month",
    "time",
    "hour",
)


@dataclass(frozen=True)
class Columns:
    """The column that plays each part. `value` holds rewards, totals or, if `is_mean`, means."""

    arm: tuple[str, ...]
    value: str
    is_mean: bool
    count: str | None
    sd: str | None

    @property
    def names(self) -> list[str]:
        return [name for name in (*self.arm, self.value, self.count, self.sd) if name]

    def named(self) -> dict[str, str]:
        value = {"mean" if self.is_mean else "reward": self.value}
        parts = {"arm": ",".join(self.arm), **value, "count": self.count, "sd": self.sd}
        return {part: name for part, name in parts.items() if name}


def in_words(columns: Mapping[str, Any]) -> str:
    """Which column, or list of them, was taken for each part.

    >>> in_words({"arm": "variant", "unit": None, "context": ["age", "hour"]})
    "Took arm from 'variant', context from 'age', 'hour'."
    """
    parts = [
        f"{part.replace('_', ' ')} from {listing([names] if isinstance(names, str) else names, 12)}"
        for part, names in columns.items()
        if names
    ]
    return f"Took {', '.join(parts)}."


def expected_names(reading: Reading) -> frozenset[str]:
    """Plain names that would mark a row as the header."""
    given = filter(None, reading.column_names())
    pieces = [piece for name in given for piece in (name, *name.split(","))]
    # In a labeled table no plain name is sought, and a row of categories might hold some.
    usual = () if isinstance(reading, LabelReading) else PLAIN_NAMES.values()
    return frozenset(map(plain, pieces)).union(*usual) - {"", "p"}


def find_columns(table: Table, reading: Reading) -> Columns:
    """Take the named columns, and find the others among those that are left."""
    if reading.reward and reading.mean:
        raise table.fault("give --reward or --mean, not both.")
    arms = [arm for name in reading.arm for arm in _one_or_several(table, name)]
    given = {part: getattr(reading, part) for part in ("reward", "mean", "count", "sd")}
    found = {part: column(table, name, f"--{part}") for part, name in given.items() if name}
    taken = [*arms, *found.values()]
    if twice := {name for name in taken if taken.count(name) > 1}:
        raise table.fault(f"the column {listing(twice)} cannot play two parts.")
    taken += [column(table, name, "--where") for name in reading.where]

    def find(part: str) -> str | None:
        if part in found or given.get(part) == "":
            return found.get(part)
        names = plainly_named(table, part)
        names = [name for name in names if name not in taken] or [
            name for name in names if name not in (*arms, *found.values())
        ]
        if len(names) > 1:
            raise table.fault(f"the {part} could be {listing(names)}. Choose with --{part} COLUMN.")
        return names[0] if names else None

    arms = arms or [find("arm") or _needed(table, "arm")]
    reward = None if reading.mean else find("reward")
    value = reward or find("mean") or _needed(table, "reward")
    count = find("count")
    if count and reward and not reading.success and ("%" in reward or _part_of(reward) == "mean"):
        raise table.fault(
            f"with a count, --reward is a total, but {reward!r} sounds like an average. "
            f"Use --mean {reward!r}."
        )
    if not count and (reading.sd or not reward or reading.cumulative or reading.row_per_arm):
        _needed(table, "count")
    if count and reading.success and not reading.count:
        raise table.fault(
            f"does each row stand for {count!r} tries with that outcome? "
            f"Say --count {count!r}, or --count '' if each row is one try."
        )
    is_mean = not reward or bool(count and reading.success)
    return Columns(tuple(arms), value, is_mean, count, find("sd") if count else None)


def plainly_named(table: Table, part: str) -> list[str]:
    found = [name for name in table.frame.columns if _part_of(name) == part]
    # Beside `probability`, a name like `probability_?` is that of an arm named without letters.
    return [name for name in found if not (part in found and name.startswith("probability_"))]


def column(table: Table, name: str, flag: str) -> str:
    """The column that the user means by `name`, whatever its case or spacing."""
    columns = table.frame.columns
    matches = [each for each in columns if name in (each, _copied_from(each))]
    matches = matches or [each for each in columns if _base(each) == plain(name) != ""]
    if len(matches) > 1:
        raise table.fault(f"{flag} {name!r} could be {listing(matches)}. Rename one of them.")
    if not matches:
        close = difflib.get_close_matches(name, columns, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise table.fault(f"{flag} names no column: {name!r}.{hint} {_all(table)}")
    return matches[0]


def optional_column(table: Table, part: str, given: str | None, usual: list[str]) -> str | None:
    """The column that was named for a part, else the one of the `usual`; "" names none."""
    flag = f"--{part.replace('_', '-')}"
    if given is not None:
        return column(table, given, flag) if given else None
    if len(usual) > 1:
        raise table.fault(f"the {part} could be {listing(usual)}. Choose with {flag} COLUMN.")
    return usual[0] if usual else None


def distinct_names(header: list[str]) -> list[str]:
    """Tidy names for a header's cells, also for the blank and the repeated ones."""
    names: dict[str, None] = {}
    for number, cell in enumerate(header, start=1):
        name = " ".join(cell.split())
        names[f"{name} (column {number})".strip() if not name or name in names else name] = None
    return list(names)


def _copied_from(name: str) -> str:
    return re.sub(r" \(column \d+\)$", "", name)


def _base(name: str) -> str:
    return plain(_copied_from(name))


def _part_of(name: str) -> str | None:
    part = _PARTS.get(_base(name))
    return "mean" if part == "reward" and "%" in name else part


def _one_or_several(table: Table, name: str) -> list[str]:
    names = [name] if name in table.frame.columns else name.split(",")
    return [column(table, each.strip(), "--arm") for each in names]


def _needed(table: Table, part: str) -> str:
    raise table.fault(f"which column is the {part}? Name it with --{part} COLUMN. {_all(table)}")


def _all(table: Table) -> str:
    return f"The columns are {listing(table.frame.columns, 30)}."
