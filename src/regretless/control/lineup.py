"""Which agents a training has, from their specs and the settings that are given for all."""

from collections.abc import Iterable, Mapping
from typing import Any

from regretless import limits
from regretless.bandits.specs import expand_spec
from regretless.control.agent import default_method
from regretless.control.agents.base import Method, Sized
from regretless.control.agents.registry import as_method, changed, given_values
from regretless.control.spaces import Spaces
from regretless.errors import InputError, listing


def methods_for(
    agents: Any,
    settings: Mapping[str, Any],
    chosen: Mapping[str, Any],
    spaces: Spaces,
    record: dict[str, Any],
) -> dict[str, Method]:
    """Each agent by its label. What was `chosen`, then each setting, goes to all that have it."""
    if agents is None:
        earlier = {label: each["name"] for label, each in record.get("agents", {}).items()}
        agents = earlier or default_method(spaces)
    if not isinstance(agents, Mapping):
        one = isinstance(agents, str | Method) or not isinstance(agents, Iterable)
        every = [each for given in ([agents] if one else agents) for each in _alternatives(given)]
        agents = {_label(each): each for each in every}
        if len(agents) < len(every):
            raise InputError("An agent is given twice. For more runs of it, pass --seeds.")
    if not 1 <= len(agents) <= limits.MOST_POLICIES:
        raise InputError(f"Give from 1 to {limits.MOST_POLICIES} agents, not {len(agents)}.")
    if record and list(agents) != list(record["agents"]):
        raise InputError(f"The training to resume has the agents {listing(record['agents'])}.")
    methods = {str(label): as_method(each) for label, each in agents.items()}
    chosen = {name: value for name, value in chosen.items() if value is not None}
    if chosen and not any(hasattr(method, "model") for method in methods.values()):
        name, value = next(iter(chosen.items()))
        names = listing({method.name: None for method in methods.values()})
        raise InputError(
            f"{names} cannot use the {name} {getattr(value, 'kind', value)}, which is for pets, "
            "mbpo, mve, pilco and backprop."
        )
    for label, method in methods.items():
        saved = record["agents"][label].get("model") if record else None
        if saved and "model" not in method.model_fields_set:
            methods[label] = changed(method, {"model": saved["kind"]})
    for each in (chosen, _nested(settings)):
        known = {path for method in methods.values() for path in _paths(method)}
        methods = {label: changed(x, _own(each, x, known)) for label, x in methods.items()}
    for label, saved in record.get("agents", {}).items():
        if "model" in saved and methods[label].model.kind != saved["model"]["kind"]:  # type: ignore[attr-defined]
            raise InputError(f"The training to resume has the model {saved['model']['kind']}.")
    return methods


def _paths(settings: Sized) -> set[tuple[str, ...]]:
    groups = {name: group for name, group in settings if isinstance(group, Sized)}
    inner = {(name, *path) for name, group in groups.items() for path in _paths(group)}
    return {(name,) for name in type(settings).model_fields} | inner


def _own(changes: Mapping[str, Any], method: Method, known: set[Any]) -> dict[str, Any]:
    """Without what only other agents have. What no agent has stays, to be refused by name."""
    others = known - _paths(method)
    return {
        name: {key: x for key, x in change.items() if (name, key) not in others}
        if isinstance(change, Mapping)
        else change
        for name, change in changes.items()
        if (name,) not in others
    }


def _alternatives(agent: Any) -> list[Any]:
    return expand_spec(agent) if isinstance(agent, str) else [agent]


def _label(agent: Any) -> str:
    if not isinstance(agent, Method):
        return str(agent)
    pairs = []
    for name, value in given_values(agent).items():
        inner = value.items() if isinstance(value, dict) else [("", value)]
        pairs += [f"{name}.{key}".rstrip(".") + f"={each}" for key, each in inner]
    return f"{agent.name}:{','.join(pairs)}".rstrip(":")


def _nested(settings: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for path, value in settings.items():
        group, _, name = path.strip().lower().replace("-", "_").partition(".")
        if name or group in nested:  # A group's own value is its kind.
            earlier = nested.get(group, {})
            earlier = earlier if isinstance(earlier, Mapping) else {"kind": earlier}
            value = {**earlier, name or "kind": value}
        nested[group] = value
    return nested
