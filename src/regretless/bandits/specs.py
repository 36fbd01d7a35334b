"""Specs: `name` or `name:key=value,key=value`.

A value is a number, a list `[1,2,3]`, or alternatives `1/2/4` that make a parameter study.
`key.ARM=value` sets the key for one arm. All that follows `fixed:arm=` is the arm's name.
"""

import difflib
import itertools
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from regretless.errors import InputError, listing
from regretless.limits import MOST_POLICIES

Kind = TypeVar("Kind")
_SETTING = re.compile(r"(?:\[[^\[\]]*\]|[^,])+")  # up to a comma outside brackets
_FIXED_ARM = re.compile(r"\s*fixed\s*:\s*arm\s*=\s*(\S.*)", re.IGNORECASE | re.DOTALL)


def parse_spec(spec: str, kinds: Mapping[str, Kind], noun: str) -> tuple[Kind, dict[str, Any]]:
    """The kind that a spec names, and its settings as text.

    >>> parse_spec("Thompson: alpha=[1,2], beta.red=3", {"thompson": "T"}, "policy")
    ('T', {'alpha': ['1', '2'], 'beta': {'red': '3'}})
    """
    if (fixed := _FIXED_ARM.fullmatch(spec)) and "fixed" in kinds:
        return kinds["fixed"], {"arm": fixed[1].rstrip()}
    name, pairs = _split(spec)
    name = name.lower().replace("_", "-")
    if name not in kinds:
        close = difflib.get_close_matches(name, kinds, n=1, cutoff=0.5)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise InputError(
            f"There is no {noun} {name!r:.80}.{hint} Choose from {listing(kinds, 20)}."
        )
    settings: dict[str, Any] = {}
    for path, text in pairs:
        key, _, arm = path.partition(".")
        key = key.lower().replace("-", "_")
        value = [each.strip() for each in text.strip("[]").split(",")] if "[" in text else text
        earlier = settings.get(key)
        if earlier is not None and not (arm and isinstance(earlier, dict) and arm not in earlier):
            raise InputError(f"{spec!r:.80} sets {key} twice.")
        if arm:
            settings.setdefault(key, {})[arm] = value
        else:
            settings[key] = value
    return kinds[name], settings


def expand_spec(spec: str) -> list[str]:
    """One spec for each combination of alternatives.

    >>> expand_spec("ucb:c=1/2,window=50")
    ['ucb:c=1,window=50', 'ucb:c=2,window=50']
    """
    if _FIXED_ARM.fullmatch(spec):
        return [spec]
    name, pairs = _split(spec)
    options = [[f"{key}={each.strip()}" for each in text.split("/")] for key, text in pairs]
    combinations = list(itertools.islice(itertools.product(*options), MOST_POLICIES + 1))
    if len(combinations) > MOST_POLICIES:
        raise InputError(f"{spec!r:.80} makes too many policies; the limit is {MOST_POLICIES}.")
    if len(combinations) == 1:
        return [spec]
    return [f"{name}:{','.join(settings)}" for settings in combinations]


def _split(spec: str) -> tuple[str, list[tuple[str, str]]]:
    name, _, rest = spec.partition(":")
    pairs = []
    for setting in filter(str.strip, _SETTING.findall(rest)):
        key, equals, value = setting.rpartition("=")
        if not (equals and key.strip() and value.strip()):
            raise InputError(
                f"In {spec!r:.80}, write {setting.strip()!r:.80} as key=value, like ucb:c=2."
            )
        pairs.append((key.strip(), value.strip()))
    return name.strip(), pairs
