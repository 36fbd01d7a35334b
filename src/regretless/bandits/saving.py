"""A bandit as an archive: its labels, its policy's settings, and each field of its state by name.

Labels and settings are Python literals, which keep tuples and the types of dict keys where JSON
would not. They are parsed, never evaluated.
"""

import ast
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from regretless.bandits.policies.base import Policy
from regretless.bandits.policies.contextual import ContextualPolicy
from regretless.bandits.policies.registry import POLICIES
from regretless.bandits.state import State
from regretless.errors import InputError
from regretless.storage.archive import Arrays, Place, read_archive, write_archive

if TYPE_CHECKING:
    from regretless.bandits.contextual.learner import Learner

KIND, VERSION = "bandit", 2  # Version 1 is version 2 without a learner.


def save(path: Place, policy: Policy, state: State, learner: "Learner | None") -> None:
    learned, arrays = parts_of(state, learner)
    values = {
        "arms": [_literal(arm) for arm in state.arms],
        "policy": policy.spec_name(),
        "settings": _literal(policy.model_dump(exclude_unset=True)),
        "learner": learned,
    }
    write_archive(path, KIND, VERSION, values, arrays)


def load(path: Place, own_class: type[Policy] | None) -> tuple[Policy, State, "Learner | None"]:
    values, arrays = read_archive(path, KIND, VERSION)
    name = values["policy"]
    kind = own_class or POLICIES.get(name)
    if not (isinstance(kind, type) and issubclass(kind, Policy) and kind.spec_name() == name):
        raise InputError(f"{path} holds the policy {name}. Pass that class: load(path, {name}).")
    policy = kind(**ast.literal_eval(values["settings"]))
    try:
        arms = [*map(ast.literal_eval, values["arms"])]
        return from_parts(policy, arms, values.get("learner"), arrays)
    except (KeyError, ValueError) as error:
        raise InputError(f"{path} does not fit the fields of {name}: {error}.") from error


def parts_of(state: State, learner: "Learner | None") -> tuple[dict[str, Any] | None, Arrays]:
    """The learner's plain values, and copies of all arrays."""
    if learner is None:
        return None, _arrays_of(state.copy())
    from regretless.bandits.contextual import saving

    values, arrays = saving.parts_of(learner)
    return values, arrays | _arrays_of(state.copy())


def from_parts(
    policy: Policy, arms: Sequence[Hashable], learned: dict[str, Any] | None, arrays: Arrays
) -> tuple[Policy, State, "Learner | None"]:
    state = State(arms, 1, *policy.layout())
    for name, field in _arrays_of(state).items():
        field[...] = arrays[name]
    if learned is None or not isinstance(policy, ContextualPolicy):
        return policy, state, None
    from regretless.bandits.contextual import saving

    return policy, state, saving.learner_of(policy, state, learned, arrays)


def _arrays_of(state: State) -> Arrays:
    names = (*state.cell._fields, *state.lane._fields, "memory")
    return {f"state.{name}": getattr(state, name) for name in names}


def _literal(value: object) -> str:
    try:
        with np.printoptions(legacy="1.25"):  # which spells np.int64(1) as 1
            text = repr(value)
        if ast.literal_eval(text) == value:
            return text
    except (ValueError, SyntaxError):
        pass
    raise InputError(f"Cannot save {value!r:.80}: use text, numbers, or tuples of them.")
