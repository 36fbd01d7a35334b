"""The agents by name. Each is imported when it is asked for, so a tabular one needs no JAX."""

import importlib
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from regretless.bandits.specs import parse_spec
from regretless.control.agents.base import Method, Sized
from regretless.errors import InputError

Own = TypeVar("Own", bound=Sized)
_GROUP = re.compile(r"\b(model|planner)\s*=")  # A group's own value is its kind.
AGENTS = {
    "q-learning": ("tabular.dyna", "QLearning"),
    "dyna-q": ("tabular.dyna", "DynaQ"),
    "dyna-q-plus": ("tabular.dyna", "DynaQPlus"),
    "pets": ("agents.pets", "PETS"),
    "sac": ("agents.sac", "SAC"),
    "mbpo": ("agents.mbpo", "MBPO"),
    "mve": ("agents.mve", "MVE"),
    "pilco": ("agents.pilco", "PILCO"),
    "backprop": ("agents.backprop", "Backprop"),
}


def as_method(given: Method | str) -> Method:
    """The settings that a spec such as `mbpo:horizon=3,model.members=7` stands for."""
    if isinstance(given, Method):
        return given
    if not isinstance(given, str):
        raise InputError(f"An agent is a name such as 'mbpo', or its settings, not {given!r:.80}.")
    (module, name), settings = parse_spec(_GROUP.sub(r"\1.kind=", given), AGENTS, "agent")
    kind: type[Method] = getattr(importlib.import_module(f"regretless.control.{module}"), name)
    return changed(kind(), settings)


def changed(settings: Own, changes: Mapping[str, Any]) -> Own:
    """These settings with some of them changed. A group's are a dict, its settings or its kind."""
    values = {name: getattr(settings, name) for name in settings.model_fields_set}
    for name, change in changes.items():
        old, change = getattr(settings, name, None), given_values(change)
        if isinstance(old, Sized) and isinstance(change, Mapping | str):
            change = given_values(old) | (
                {"kind": change} if isinstance(change, str) else {**change}
            )
        values[name] = None if change == "none" else change
    return type(settings)(**values)


def as_saved(method: Method, settings: Mapping[str, Any]) -> Method:
    """With the settings from a file. Those of `backprop` may have an unused `longest`."""
    unused = "longest" if method.name == "backprop" else None
    return changed(method, {key: value for key, value in settings.items() if key != unused})


def given_values(settings: Any) -> Any:
    return settings.model_dump(exclude_unset=True) if isinstance(settings, Sized) else settings
