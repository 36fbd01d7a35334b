"""What a training is to do: the arguments, checked and joined with those of the run it resumes."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from regretless import limits
from regretless.bandits.checks import whole
from regretless.control.agent import DEFAULT_STEPS, Agent
from regretless.control.agents.base import Method
from regretless.control.envs import EnvSource
from regretless.control.loop import Schedule
from regretless.errors import InputError, listing
from regretless.numerics.arrays import Floats
from regretless.numerics.streams import resolve_seed

_POINTS, _EPISODES = 10, 5


@dataclass(frozen=True)
class Setup:
    source: EnvSource
    methods: dict[str, Method]  # by label, with only the settings that the user gave
    seeds: list[int]
    schedule: Schedule
    logged: Floats | None
    out: Path | None

    def folder_of(self, label: str, seed: int) -> Path | None:
        """A lone run has the training's folder to itself."""
        if self.out is None or len(self.methods) * len(self.seeds) == 1:
            return self.out
        names, name = [method.name for method in self.methods.values()], self.methods[label].name
        number = f"-{list(self.methods).index(label) + 1}" * (names.count(name) > 1)
        return self.out / f"{name}{number}-seed-{seed}"

    def folder_of_agent(self, agent: Agent) -> Path | None:
        return self.folder_of(agent.notes["label"], agent.seed)

    def record(self, team: list[Agent]) -> dict[str, Any]:
        agents = {
            agent.notes["label"]: {"name": agent.method.name, **agent.method.model_dump()}
            for agent in team
        }
        return {
            "env": self.source.name,
            "env_args": _described(self.source.arguments),
            "agents": agents,
            "seeds": self.seeds,
            "schedule": asdict(self.schedule),
            "logged": team[0].notes["logged"],
        }


def env_source(env: Any, arguments: Mapping[str, Any] | None, record: dict[str, Any]) -> EnvSource:
    source = EnvSource(env, record.get("env_args", {}) if arguments is None else arguments)
    asked = source.name, _described(source.arguments)
    if record and asked != (record["env"], record["env_args"]):
        given = f" with {record['env_args']}" * bool(record["env_args"])
        raise InputError(f"The training to resume was on {record['env']}{given}.")
    return source


def _described(arguments: Mapping[str, Any]) -> Any:
    return json.loads(json.dumps(dict(arguments), default=lambda value: type(value).__name__))


def seeds_for(seed: int | None, seeds: int | None, record: dict[str, Any]) -> list[int]:
    saved = record.get("seeds") or [resolve_seed(None)]
    first = saved[0] if seed is None else resolve_seed(seed)
    count = len(saved) if seeds is None else whole("seeds", seeds, 1, limits.MOST_SEEDS)
    if record and list(range(first, first + count)) != saved:
        raise InputError(f"The training to resume has the seeds {listing(saved)}.")
    return list(range(first, first + count))


def schedule_for(given: dict[str, Any], time_limit: int | None, record: dict[str, Any]) -> Schedule:
    defaults = {"steps": DEFAULT_STEPS, "eval_episodes": _EPISODES, "episode_steps": time_limit}
    values = defaults | record.get("schedule", {})
    for name, value in given.items():
        if value is not None:
            values[name] = whole(name, value, int(name != "eval_episodes"), limits.MOST_REAL_STEPS)
    return Schedule(**{"eval_every": -(-values["steps"] // _POINTS)} | values)
