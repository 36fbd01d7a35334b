"""`train`: agents and seeds on one environment, kept in a folder."""

import logging
from collections.abc import Mapping
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from regretless.control import folders, setups
from regretless.control.agent import Agent, supplied
from regretless.control.agents.base import Functions, Task
from regretless.control.agents.registry import as_saved, changed, given_values
from regretless.control.crew import train_all
from regretless.control.envs import imported, time_limit
from regretless.control.episodes import PROBE
from regretless.control.lineup import methods_for
from regretless.control.logged import read_transitions
from regretless.control.setups import Setup
from regretless.control.spaces import Spaces
from regretless.control.training import Training
from regretless.errors import InputError
from regretless.numerics.workers import Progress, check_jobs, working
from regretless.storage.atomic import PathLike
from regretless.tables.export import write_csv


def train(
    env: Any,
    agents: Any = None,
    *,
    model: Any = None,
    propagation: str | None = None,
    steps: int | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    settings: Mapping[str, Any] | None = None,
    env_args: Mapping[str, Any] | None = None,
    eval_every: int | None = None,
    eval_episodes: int | None = None,
    episode_steps: int | None = None,
    data: Any = None,
    reward: Any = None,
    terminated: Any = None,
    seed: int | None = None,
    seeds: int | None = None,
    jobs: int | None = None,
    cluster: Any = None,
    progress: Progress | None = None,
) -> Training:
    """Train each agent with each seed, and evaluate it as it learns.

    Args:
        env: a Gymnasium id, `module:callable` or a callable. An `Env` itself is the only one used,
            for evaluation too.
        agents: one or several, or a dict of them by name. Each is a spec or its settings.
        model, propagation: for every agent that has a model. The first is a spec or its settings.
        steps: real steps for each run, not counting evaluation or `data`.
        out: a folder for checkpoints, transitions and metrics.
        resume: go on with the training in `out`, whose arguments are then the defaults.
        settings: changes such as `{"model.width": 128}`, for every agent that has the setting.
        env_args: keyword arguments for making the environment.
        eval_every: real steps between evaluations; by default a tenth of all.
        eval_episodes: episodes in each evaluation; by default 5.
        episode_steps: the most steps in any episode; by default the environment's time limit.
        data: logged transitions to start from, as a file or a frame.
        reward, terminated: as for `Agent`, or their `module:callable`; "none" to resume without.
        seed, seeds: the first seed, and how many to run.
        jobs: runs at a time; by default one for each core.
        cluster: a Dask client, or the address of its scheduler, to do the runs.
        progress: called now and then with the fraction done.

    >>> result = train("regretless/Maze-v0", "dyna-q", steps=4_000, eval_episodes=1, seed=1)
    >>> result.summary()["return"].item()
    1.0
    """
    check_jobs(jobs)
    if resume and out is None:
        raise InputError("To resume, give the training's folder as --out.")
    folder = None if out is None else Path(out)
    record = folders.read_record(folder, resume=resume) if folder else {}
    source = setups.env_source(env, env_args, record)
    if source.is_single and cluster is not None:
        raise InputError("A cluster makes its own environments. Give an id, a class or a function.")
    known = supplied(
        *(imported(f) if isinstance(f, str) and f != "none" else f for f in (reward, terminated))
    )
    with source.opened() as first:
        spaces, limit = Spaces.of(first.observation_space, first.action_space), time_limit(first)
    given = {
        "eval_every": eval_every,
        "eval_episodes": eval_episodes,
        "episode_steps": episode_steps,
    }
    chosen = {"model": model, "propagation": propagation}
    setup = Setup(
        source,
        methods_for(agents, settings or {}, chosen, spaces, record),
        setups.seeds_for(seed, seeds, record),
        setups.schedule_for(given | {"steps": steps}, limit, record),
        None if data is None else read_transitions(data, spaces),
        folder,
    )
    if record and data is not None and len(setup.logged) != record["logged"]:  # type: ignore[arg-type]
        raise InputError(f"The training to resume began with {record['logged']:,} logged rows.")
    team = [
        _agent(setup, *run, spaces, known, record) for run in product(setup.methods, setup.seeds)
    ]
    total = len(team) * setup.schedule.steps
    with (
        working(1 if source.is_single else jobs, cluster, total, progress) as workers,
        folders.claimed(folder) if folder else nullcontext(),
    ):
        if folder:
            folders.read_record(folder, resume=resume)  # Another may have begun meanwhile.
            folders.write_record(folder, setup.record(team))
        _announce(setup, team)
        result = Training(source.name, setup.schedule, train_all(setup, team, workers), folder)
        if folder:
            write_csv(result.metrics(), folder / folders.METRICS)
    return result


def _agent(
    setup: Setup, label: str, seed: int, spaces: Spaces, known: Functions, record: dict[str, Any]
) -> Agent:
    """The run's agent, new or from its checkpoint. Nothing is written yet."""
    method, folder = setup.methods[label], setup.folder_of(label, seed)
    if folder and (path := folder / folders.CHECKPOINT).exists():
        agent = Agent.load(path, known, given_values(method))
        if agent.spaces != spaces:
            raise InputError(f"The environment's spaces are no longer those of {path}.")
        return agent
    if record:  # Its checkpoint is gone, so it learns all of its journal again.
        saved = {key: value for key, value in record["agents"][label].items() if key != "name"}
        method = changed(as_saved(method, saved), given_values(method))
    rows = np.empty((0, spaces.columns)) if setup.logged is None else setup.logged
    agent = Agent.of(
        method.sized(spaces, setup.schedule.steps + len(rows)), Task(spaces, seed, known)
    )
    agent.check(rows)
    logged = record.get("logged", len(rows))
    agent.notes = {"label": label, "logged": logged, "seconds": 0.0, "metrics": [], "cuts": []}
    return agent


def _announce(setup: Setup, team: list[Agent]) -> None:
    schedule = setup.schedule
    done = [max(len(agent) - agent.notes["logged"], 0) for agent in team]
    training = sum(max(schedule.steps - steps, 0) for steps in done)
    episodes = sum(map(schedule.points, done)) * schedule.eval_episodes
    if episodes:
        logging.getLogger(__name__).warning(
            f"Training takes {training:,} real steps. Evaluation takes up to "
            f"{episodes * (schedule.episode_steps or PROBE):,} more, in {episodes:,} episodes; "
            "--eval-episodes 0 saves them."
        )
