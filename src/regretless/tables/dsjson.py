"""DSJSON, the log of decisions that Vowpal Wabbit and Azure Personalizer write, as a table."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any

import numpy as np
import polars as pl

from regretless.errors import InputError
from regretless.tables.sizes import check_size
from regretless.tables.table import PIECE, Table

MARKS = (b'"_label_cost"', b'"_labelIndex"', b'"_multi"')
_FEW = 1_000
_COLUMNS = {
    "arm": pl.String(),
    "reward": pl.Float64(),
    "probability": pl.Float64(),
    "pdrop": pl.Float64(),
    "among": pl.List(pl.String),
}


def read_dsjson(lines: IO[bytes], name: str, *, by_content: bool = False) -> Table:
    """The columns arm, reward (minus the cost), probability, pdrop, among, and `context.*`.

    Actions without an id are known by position or, if a few of them change places, by content.
    """
    reader = _Reader(name, by_content=by_content)
    decisions, pieces = reader.decisions(lines), [pl.DataFrame(schema=_COLUMNS)]
    names: set[str] = set()
    while piece := list(islice(decisions, PIECE)):
        check_size(name, len(reader.positions), len(names := names.union(*piece)))
        pieces.append(pl.DataFrame(piece, infer_schema_length=None, schema_overrides=_COLUMNS))
    if not by_content and 1 < len(reader.contents) <= min(len(reader.positions) / 5, _FEW):
        lines.seek(0)
        return read_dsjson(lines, name, by_content=True)
    table = Table(
        pl.concat(pieces, how="diagonal_relaxed"),
        name,
        positions=np.array(reader.positions, dtype=np.int64),
        is_typed=True,
        arm_features=None if reader.features_vary else reader.features,
    )
    table.note("this is DSJSON, so the reward is minus the cost.")
    if reader.passed:
        table.note(f"lines left out, as they hold no decision to learn from: {reader.passed:,}.")
    if reader.features_vary:
        table.note("the actions' features change from row to row, and were left out.")
    return table


class _Reader:
    def __init__(self, name: str, *, by_content: bool) -> None:
        self.name, self.passed, self.features_vary = name, 0, False
        self.by_content = by_content
        self.contents: set[str] = set()  # of actions without an id that took another's place
        self.positions: list[int] = []
        self.features: dict[str, Any] = {}
        self._actions: dict[str, Any] = {}

    def decisions(self, lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
        for position, line in enumerate(lines):
            if not line.strip():
                continue
            try:
                event = json.loads(line)
                if "_outcomes" in event:
                    raise ValueError("it ranks several slots, and only single choices can be read")
                if event.get("_skipLearn") or not ("c" in event or "_label_cost" in event):
                    self.passed += 1
                    continue
                decision = self._decision(event)
            except KeyError as error:
                raise self._fault(position, f"it has no {error}") from None
            except json.JSONDecodeError as error:
                raise self._fault(
                    position, f"a line must be one whole JSON object ({error.msg})"
                ) from None
            except (ValueError, TypeError, AttributeError, RecursionError) as error:
                raise self._fault(position, str(error)) from None
            self.positions.append(position)
            yield decision

    def _decision(self, event: dict[str, Any]) -> dict[str, Any]:
        shared = event.get("c") or {}
        actions = shared.get("_multi") or [{}] * len(event["a"])
        among = [self._named(action, at) for at, action in enumerate(actions)]
        key, first = ("_labelIndex", 0) if "_labelIndex" in event else ("_label_Action", 1)
        played = _number(event, key) - first
        if played not in range(len(among)):
            raise ValueError(f"the action played is not among its {len(among)} actions")
        is_logged = event.get("_label_probability") is not None
        return {
            "arm": among[int(played)],
            "reward": 0.0 - _number(event, "_label_cost"),
            "probability": _number(event, "_label_probability") if is_logged else None,
            "pdrop": _number(event, "pdrop") if "pdrop" in event else 0.0,
            "among": among,
            **dict(_features(shared, "context")),
        }

    def _named(self, action: dict[str, Any], position: int) -> str:
        """An action's own id where it has one, since its position may differ from row to row."""
        own = action.get("i")
        label = action.get("_tag", own.get("id") if isinstance(own, dict) else None)
        unnamed = _content(action) if label is None and self.by_content else position + 1
        name = str(unnamed if label is None else label)
        if name not in self._actions:
            self._actions[name] = action
            self.features[name] = dict(_features(action, "action"))
        if self._actions[name] != action:
            self.features_vary = True
            if label is None and len(self.contents) <= _FEW:
                self.contents |= {_content(action), _content(self._actions[name])}
        return name

    def _fault(self, position: int, problem: str) -> InputError:
        return InputError(
            f"{self.name}, row {position + 1}: this DSJSON cannot be read: {problem}."
        )


def _content(action: dict[str, Any]) -> str:
    return " ".join(f"{name[1:]}={value}" for name, value in _features(action, ""))


def _number(event: dict[str, Any], key: str) -> float:
    try:
        return float(event[key])
    except (TypeError, ValueError):
        raise ValueError(f"{key} is {json.dumps(event[key]):.40}, not a number") from None


def _features(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Namespaces joined by dots. A key that starts with an underscore is no feature."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from () if key.startswith("_") else _features(part, f"{name}.{key}")
    elif isinstance(value, list):
        for at, part in enumerate(value):
            yield from _features(part, name if isinstance(part, dict) else f"{name}.{at}")
    else:
        yield name, str(value) if isinstance(value, int) and abs(value) > 2**53 else value
