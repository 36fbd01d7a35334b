"""Contexts as callers give them (dicts, frames, rows and vectors), turned into cells by name."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, Self

import numpy as np

from regretless.errors import InputError, listing
from regretless.limits import MOST_EPISODE_CELLS, MOST_FEATURES
from regretless.numerics.arrays import Floats
from regretless.tables.cells import LARGEST, PLAIN_NUMBERS, are_numbers, code_of, too_large

Words = dict[str, float]
MOST_WORDS, LONGEST_WORD = 1_000, 200
_DEEPEST = 10
_SEVERAL = (list, tuple, set, frozenset, np.ndarray)
_NESTED = (Mapping, *_SEVERAL)
_SINGLE = PLAIN_NUMBERS | {str}  # Asking whether a value is a Mapping takes far longer.


@dataclass(frozen=True)
class Contexts:
    """`cells[row, view, name]`. A row has one view, or one for each arm where they differ.

    `words` holds, for each name, the commonest texts with their cells. In a vector the names are
    the positions.
    """

    names: Sequence[str]
    cells: Floats
    words: Sequence[Words]
    by_position: bool = False
    all_numbers: bool = False  # where that is known

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, cells=self.cells[rows])

    def under(self, names: Sequence[str]) -> Floats:
        """The cells of these names in this order, missing where there are none; at least one."""
        if names and list(names) == list(self.names):
            return np.ascontiguousarray(self.cells)
        slots = {name: slot for slot, name in enumerate(self.names)}
        cells = np.full((*self.cells.shape[:2], max(len(names), 1)), math.nan)
        shared = [at for at, name in enumerate(names) if name in slots]
        cells[:, :, shared] = self.cells[:, :, [slots[names[at]] for at in shared]]
        return cells

    @classmethod
    def empty(cls, rows: int) -> Self:
        return cls((), np.empty((rows, 1, 0)), ())

    @classmethod
    def of_vectors(cls, cells: Floats) -> Self:
        names = [str(position) for position in range(cells.shape[2])]
        return cls(names, cells, [{} for _ in names], by_position=True)


def stacked(first: Contexts, second: Contexts) -> Contexts:
    """The rows of both, under the names of either."""
    words = dict(zip(first.names, first.words, strict=True))
    for name, more in zip(second.names, second.words, strict=True):
        words[name] = words.get(name, {}) | more
    cells = np.concatenate([first.under(list(words)), second.under(list(words))])
    return Contexts(list(words), cells[:, :, : len(words)], list(words.values()))


def read_context(context: Any, arms: Sequence[Hashable], *, late: bool = False) -> Contexts:
    """One context, which may hold one for each of the `arms`, and if `late` for former arms."""
    if _is_frame(context) and len(context) == 1:
        return read_contexts(context, arms)
    if type(context) is np.ndarray and context.ndim == 1 and context.dtype.kind == "f":
        return read_contexts(context[None], arms) if context.size else Contexts.empty(1)
    return _from_rows([context], arms, late)


def read_contexts(contexts: Any, arms: Sequence[Hashable], *, late: bool = False) -> Contexts:
    """A frame, a dict of columns, an array, or a list of what `read_context` takes."""
    if isinstance(contexts, Contexts):
        return contexts
    if _is_frame(contexts) or isinstance(contexts, Mapping):
        from regretless.tables.features import frame_contexts

        return frame_contexts(contexts)
    if isinstance(contexts, str | bytes) or not isinstance(contexts, Iterable):
        raise InputError(f"contexts must be a frame, an array or a list, not {contexts!r:.80}.")
    rows = contexts if isinstance(contexts, np.ndarray) else list(contexts)
    array = _as_numbers(rows)
    if array is None:
        return _by_columns(rows) or _from_rows(list(rows), arms, late)
    check_width(array.shape[-1])
    cells = array[:, None] if array.ndim == 2 else array
    _check_views(cells.shape[1], arms)
    if not are_numbers(cells.ravel()):
        for row, view, name in np.argwhere(np.abs(cells) >= LARGEST)[:1]:
            raise too_large(
                str(name), cells[row, view, name], f" at index {row}" * (len(cells) > 1)
            )
        return Contexts.of_vectors(cells)
    return replace(Contexts.of_vectors(cells), all_numbers=True)


def _is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns") and isinstance(value, Sized)


def _as_numbers(rows: Any) -> Floats | None:
    if len(rows) and type(rows[0]) not in (list, tuple, np.ndarray):
        return None
    try:
        array = np.asarray(rows)
    except ValueError:
        return None
    numeric = array.ndim in (2, 3) and array.dtype.kind in "biuf"
    return np.ascontiguousarray(array, float) if numeric else None


def _by_columns(rows: Any) -> Contexts | None:
    """The quick way for flat dicts that mostly have the same names, each with one kind of value."""
    names = list(dict.fromkeys(chain.from_iterable(rows))) if {*map(type, rows)} == {dict} else []
    if {*map(type, names)} != {str} or len(names) * len(rows) > 4 * sum(map(len, rows)):
        return None
    if len(names) > MOST_FEATURES or len(names) * len(rows) > MOST_EPISODE_CELLS:
        return None
    cells, words = np.empty((len(rows), 1, len(names))), [Words() for _ in names]
    for slot, name in enumerate(names):
        values = [row.get(name) for row in rows]
        if (kinds := {*map(type, values)} - {type(None)}) == {str}:
            codes = {text: code_of(text, name) for text in dict.fromkeys(values)}
            for text, cell in codes.items():
                remember(words[slot], text, cell)
            values = [codes[text] for text in values]
        elif kinds - PLAIN_NUMBERS or not max(map(abs, filter(None, values)), default=0) < LARGEST:
            return None
        cells[:, 0, slot] = values
    return Contexts(names, cells, words)


def _from_rows(rows: Sequence[Any], arms: Sequence[Hashable], late: bool) -> Contexts:
    entries: list[tuple[int, int | None, str, float]] = []
    words: dict[str, Words] = {}
    shapes = set()
    for row, context in enumerate(rows):
        try:
            for view, one in _views({} if context is None else context, arms, late).items():
                pairs = list(islice(flattened(one, "", 0), MOST_FEATURES + 1))
                check_width(len(pairs))
                shapes |= {None if isinstance(one, Mapping) else len(one)} if pairs else set()
                for name, value in pairs:
                    entries.append((row, view, name, cell := code_of(value, name)))
                    remember(words.setdefault(name, {}), value, cell)
        except InputError as error:
            raise InputError(f"At index {row}: " * (len(rows) > 1) + str(error)) from None
    if len(shapes) > 1:
        raise InputError("The contexts must all be dicts, or all be vectors of one length.")
    if len(words) > MOST_FEATURES:  # Names that are ids, of which few come twice.
        common = Counter(name for _, _, name, _ in entries).most_common(MOST_FEATURES)
        words = {name: words[name] for name, count in common if count > 1}
    slots = {name: slot for slot, name in enumerate(words)}
    per_arm = any(view is not None for _, view, _, _ in entries)
    shape = len(rows), len(arms) if per_arm else 1, len(slots)
    if math.prod(shape) > MOST_EPISODE_CELLS:
        raise InputError(
            f"With {len(slots):,} different names, these contexts would take {math.prod(shape):,} "
            f"cells; the limit is {MOST_EPISODE_CELLS:,}. Give fewer, and no ids as names."
        )
    cells = np.full(shape, math.nan)
    for row, view, name, cell in entries:
        if name in slots:
            cells[row, slice(None) if view is None else view, slots[name]] = cell
    return Contexts(list(words), cells, list(words.values()), by_position=bool(shapes - {None}))


def remember(words: Words, text: Any, cell: float) -> None:
    if isinstance(text, str) and len(words) < MOST_WORDS and len(text) <= LONGEST_WORD:
        words[str(text)] = cell


def _views(context: Any, arms: Sequence[Hashable], late: bool) -> dict[int | None, Any]:
    """The context under None or, where it differs by arm, each arm's under its position."""
    context = plain_context(context)
    if isinstance(context, Mapping):
        return _views_by_name(context, arms, late)
    if context and all(isinstance(part, str) and part in arms for part in context):
        raise InputError("This context is a list of arms. To limit the arms, pass among=.")
    if not (context and all(map(_is_nested, context))):
        return {None: context}
    _check_views(len(context), arms)
    return {None: context[0]} if len(context) == 1 else dict(enumerate(context))


def _views_by_name(
    context: Mapping[Any, Any], arms: Sequence[Hashable], late: bool
) -> dict[int | None, Any]:
    """Beside the arms' own contexts, other keys hold what they share."""
    nested = {key: part for key, part in context.items() if _is_nested(part)}
    own = {at: nested[arm] for at, arm in enumerate(arms) if arm in nested} if nested else {}
    if not own:
        return {None: context}
    known, shared = set(arms), {}
    names = {name for part in own.values() if isinstance(part, Mapping) for name in part}
    for key, part in context.items():
        if key in known and key in nested:
            continue
        if not (names & part.keys() if isinstance(part, Mapping) else key in nested and not names):
            shared[key] = part
        elif not late:
            raise InputError(f"The context is given by arm, but {key!r} is no arm.")
    if shared and not all(isinstance(part, Mapping) for part in own.values()):
        raise InputError(f"The arms' contexts are vectors, so {listing(shared)} must go into them.")
    return {at: shared | dict(part) if shared else part for at, part in own.items()}


def _is_nested(value: Any) -> bool:
    return type(value) not in _SINGLE and isinstance(value, _NESTED)


def plain_context(context: Any) -> Any:
    if hasattr(context, "_asdict"):
        if any(name.startswith("_") for name in context._fields):
            raise InputError("itertuples has lost the names of some columns. Use iterrows.")
        return {name: value for name, value in context._asdict().items() if name != "Index"}
    if _is_frame(context):
        raise InputError(f"A context is one row, not a frame of {len(context):,}.")
    if hasattr(context, "to_dict") and hasattr(context, "index"):  # a pandas row
        return context.to_dict()
    if hasattr(context, "__array__") and np.ndim(context):
        return list(np.asarray(context))
    if not isinstance(context, Mapping | list | tuple):
        raise InputError(f"A context is a dict, a frame's row or a vector, not {context!r:.80}.")
    return context


def flattened(value: Any, name: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Nested names joined by dots. Within a context, a list of texts is a set of tags."""
    if depth > _DEEPEST:
        raise InputError(f"The context is nested more than {_DEEPEST} deep.")
    if not _is_nested(value) or (isinstance(value, np.ndarray) and not value.ndim):
        yield name, value[()] if isinstance(value, np.ndarray) else value
        return
    if isinstance(value, Mapping):
        parts: Iterable[tuple[Any, Any]] = value.items()
    elif isinstance(value, set | frozenset) or (depth and all(isinstance(x, str) for x in value)):
        parts = [(tag, True) for tag in sorted(map(str, value))]
    else:
        check_width(len(value))
        parts = enumerate(value)
    for key, part in parts:
        yield from flattened(part, f"{name}.{key}" if depth else str(key), depth + 1)


def check_width(width: int) -> None:
    if width > MOST_FEATURES:
        raise InputError(f"The context has too many features; the limit is {MOST_FEATURES:,}.")


def _check_views(views: int, arms: Sequence[Hashable]) -> None:
    if views not in (1, len(arms)):
        raise InputError(
            f"A context that differs by arm needs one row for each of the {len(arms):,} arms, "
            f"in their order, not {views:,}. If the arms have changed, give learn the chosen one's."
        )
