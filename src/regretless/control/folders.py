"""What a training keeps on disk, and loading an agent from it."""

import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import polars as pl

from regretless._version import __version__
from regretless.control.agent import Agent, Function, supplied
from regretless.control.transitions import column_names
from regretless.errors import InputError, listing
from regretless.numerics.arrays import Floats
from regretless.storage.atomic import PathLike, replacing
from regretless.storage.journal import Journal
from regretless.tables.export import write_csv

VERSION = 1
CHECKPOINT, METRICS, RECORD = "agent.npz", "metrics.csv", "run.json"
_JOURNAL = "transitions.journal"
_RECORDED = {"env", "env_args", "agents", "seeds", "schedule", "logged"}
_LIBRARIES = ("gymnasium", "mujoco", "jax", "equinox", "optax", "numpy", "numba")


def load_agent(
    path: PathLike, *, explore: bool = False, reward: Function = None, terminated: Function = None
) -> Agent:
    """The agent in a training's folder, or in a file that `Agent.save` wrote.

    No file holds code, so an agent that was given `reward` or `terminated` needs them again to plan
    or to learn.
    """
    file = Path(path)
    if file.is_dir():
        inner = sorted(str(each.parent) for each in file.glob(f"*/{CHECKPOINT}"))
        if inner and not (file / CHECKPOINT).exists():
            raise InputError(f"{path} holds several agents. Load one of {listing(inner)}.")
        file /= CHECKPOINT
    agent = Agent.load(file, supplied(reward, terminated), {})
    agent.explores = explore
    return agent


class RunFolder:
    """One agent's checkpoint, metrics, and journal of every real transition."""

    def __init__(self, path: Path, agent: Agent) -> None:
        path.mkdir(exist_ok=True)
        self.whereabouts = f"{path} keeps the transitions and the last good checkpoint."
        self._path, self._journal = path, Journal(path / _JOURNAL, column_names(agent.spaces))
        #: The transitions that the journal held.
        self.found = self._journal.found
        # A crash of the machine may have left the checkpoint ahead of the journal.
        self.append(agent.rows[len(self.found) :])

    def append(self, rows: Floats) -> None:
        self._journal.append(rows)

    def save(self, agent: Agent) -> None:
        _write_checkpoint(self._path, agent)

    def close(self) -> None:
        self._journal.close()


def keep_copy(path: Path, agent: Agent) -> None:
    """Make this the folder of an agent that is training elsewhere. Any moment leaves it whole."""
    with closing(Journal(path / _JOURNAL, column_names(agent.spaces))) as journal:
        both = min(len(journal.found), len(agent))
    # A run that started again has other transitions if its environment ignores the seed.
    if not np.array_equal(journal.found[:both], agent.rows[:both]):
        (path / _JOURNAL).unlink()
    _write_checkpoint(path, agent)
    RunFolder(path, agent).close()


def _write_checkpoint(path: Path, agent: Agent) -> None:
    agent.save(path / CHECKPOINT)
    write_csv(metrics_of(agent), path / METRICS)


def metrics_of(agent: Agent) -> pl.DataFrame:
    notes = agent.notes
    rows = [{"agent": notes["label"], "seed": agent.seed} | row for row in notes["metrics"]]
    floats = dict.fromkeys(("seconds", "return", "return_sd", "training_return"), pl.Float64())
    blank = pl.DataFrame(schema={"agent": pl.String, "seed": pl.Int64, "step": pl.Int64} | floats)
    return pl.concat([blank, pl.DataFrame(rows, infer_schema_length=None)], how="diagonal_relaxed")


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Hold the folder, which two trainings at once would spoil."""
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(out / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another training is running in {out}.") from None
    with lock:
        yield


def read_record(out: Path, *, resume: bool) -> dict[str, Any]:
    """What an earlier training here was given, if this one may go on from it."""
    if not (out / RECORD).exists():
        if resume:
            raise InputError(f"There is no training to resume in {out}.")
        if taken := [name for name in (CHECKPOINT, METRICS) if (out / name).exists()]:
            raise InputError(f"Training would replace {out / taken[0]}. Give another --out.")
        return {}
    if not resume:
        raise InputError(f"{out} holds a training. Pass --resume to go on, or give another --out.")
    try:
        record: dict[str, Any] = json.loads((out / RECORD).read_bytes())
        is_newer = record["version"] > VERSION
        if not is_newer and (absent := _RECORDED - record.keys()):
            raise ValueError(f"it lacks {listing(sorted(absent))}")
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{out / RECORD} is damaged: {error}.") from error
    if is_newer:
        raise InputError(f"{out} has format version {record['version']}. Upgrade regretless.")
    return record


def write_record(out: Path, record: Mapping[str, Any]) -> None:
    versions = {"regretless": __version__, "python": platform.python_version()}
    versions |= {
        name: each.version for name in _LIBRARIES for each in metadata.distributions(name=name)
    }
    with replacing(out / RECORD) as file:
        file.write(
            json.dumps({"version": VERSION, **record, "versions": versions}, indent=2).encode()
        )
