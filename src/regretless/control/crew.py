"""Training several runs at once.

On this machine they are threads: JAX and MuJoCo release the interpreter lock, and so the runs share
what is compiled. On a cluster each has a copy of its agent and no folder, and sends its checkpoints
back. One whose worker is lost starts again, since an environment cannot be saved.
"""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from regretless.control.agent import Agent
from regretless.control.folders import RunFolder, keep_copy
from regretless.control.loop import Keeper, Run
from regretless.control.setups import Setup
from regretless.numerics.arrays import Floats
from regretless.numerics.workers import Report, Task, Workers


def train_all(setup: Setup, team: list[Agent], workers: Workers) -> list[Agent]:
    """If one run fails or the user interrupts, the others are left at a checkpoint."""
    tasks = [Task((agent, _begun(setup, agent)), setup.schedule.steps) for agent in team]
    if not workers.are_remote:
        long = any(agent.method.suits_threads for agent in team)
        try:
            return list(workers.in_order(partial(_train_here, setup), tasks, long=long))
        finally:
            workers.finish()  # while the folder is still ours
    lengths: dict[Path, int] = {}

    def keep(agent: Agent) -> Agent:
        """Unless it is from a run that started again, and has yet to catch up."""
        if (path := setup.folder_of_agent(agent)) and len(agent) >= lengths.get(path, 0):
            keep_copy(path, agent)
            lengths[path] = len(agent)
        return agent

    sent = replace(setup, source=setup.source.portable(), logged=None)
    return list(map(keep, workers.in_order(partial(_train_away, sent), tasks, hear=keep)))


def _begun(setup: Setup, agent: Agent) -> Floats | None:
    """Save the run, so that it can be resumed like any other, and return its transitions so far."""
    if not (path := setup.folder_of_agent(agent)):
        return setup.logged
    with closing(RunFolder(path, agent)) as folder:
        kept = folder.found
        if setup.logged is not None and not len(agent) and len(kept) < len(setup.logged):
            folder.append(setup.logged[len(kept) :])
            kept = setup.logged
        folder.save(agent)
    return kept if len(kept) > len(agent) else None


def _train_here(setup: Setup, agent: Agent, kept: Floats | None, report: Report) -> Agent:
    if not (path := setup.folder_of_agent(agent)):
        return _train(setup, agent, kept, None, report)
    with closing(RunFolder(path, agent)) as folder:
        return _train(setup, agent, kept, folder, report)


def _train_away(setup: Setup, agent: Agent, kept: Floats | None, report: Report) -> Agent:
    path = setup.folder_of_agent(agent)
    return _train(setup, agent, kept, _Courier(path, report) if path else None, report)


def _train(
    setup: Setup, agent: Agent, kept: Floats | None, keeper: Keeper | None, report: Report
) -> Agent:
    with ExitStack() as stack:
        env = stack.enter_context(setup.source.opened())
        apart = setup.schedule.eval_episodes and not setup.source.is_single
        trial_env = stack.enter_context(setup.source.opened()) if apart else env
        Run(agent, env, trial_env, setup.schedule, keeper, report).train(kept)
    return agent


class _Courier:
    """Sends checkpoints to the machine that has the folder. They hold the transitions."""

    def __init__(self, path: Path, report: Report) -> None:
        self.whereabouts, self._report = f"{path} keeps the last good checkpoint.", report

    def append(self, rows: Floats) -> None:
        pass

    def save(self, agent: Agent) -> None:
        self._report(0, agent)
