"""The open experiments, and group commit: requests that come during a commit share the next."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import anyio.to_thread

from regretless.errors import NotFoundError, StoreError
from regretless.limits import MOST_IN_A_BATCH
from regretless.live.experiment import Experiment
from regretless.live.keeper import Call
from regretless.live.server.metrics import Metrics
from regretless.live.server.replies import RefusalError
from regretless.live.store.store import Store
from regretless.live.warming import WARMING

Result = TypeVar("Result")
DEADLINE = 10.0  # seconds that a commit may take before its callers are told to try again
_MOST_QUEUED = 5 * MOST_IN_A_BATCH  # messages for one experiment
_UNAVAILABLE = "The store is unavailable. Try again with the same id."
_log = logging.getLogger("regretless.serve")


class _Line:
    """One experiment's calls that wait for a commit."""

    def __init__(self) -> None:
        self.calls: list[tuple[Call, asyncio.Future[Any]]] = []
        self.queued, self.is_stuck = 0, False
        self.task: asyncio.Task[None] | None = None

    def take(self) -> list[tuple[Call, asyncio.Future[Any]]]:
        count = size = 0
        while count < len(self.calls) and size < MOST_IN_A_BATCH // 4:
            count, size = count + 1, size + len(self.calls[count][0][1])
        group, self.calls, self.queued = self.calls[:count], self.calls[count:], self.queued - size
        return group


class Service:
    """Call it from the event loop. All that touches the store runs in threads."""

    def __init__(self, store: Store) -> None:
        self.store, self.metrics = store, Metrics(store)
        self._experiments: dict[str, Experiment] = {}
        self._lines: dict[str, _Line] = {}
        self._committers = ThreadPoolExecutor(16, "commit")
        self._limiter = anyio.CapacityLimiter(8)
        self._last_fault = ""

    def experiment(self, name: str) -> Experiment:
        """This one blocks."""
        if (opened := self._experiments.get(name)) is None:
            opened = Experiment(name, store=self.store)
            opened.keeper.is_hurried = True
        return self._experiments.setdefault(name, opened)

    def forget(self, name: str) -> None:
        """Let go of what a deleted experiment had learned."""
        self._experiments.pop(name, None)

    async def run(self, job: Callable[[], Result]) -> Result:
        """For all but decisions and rewards. A shutdown may cut it off, which a commit survives."""
        return await anyio.to_thread.run_sync(job, abandon_on_cancel=True, limiter=self._limiter)

    async def names(self) -> list[str]:
        return await self.promptly(self.store.names)

    async def promptly(self, job: Callable[[], Result]) -> Result:
        """For a short read, which must not wait behind long jobs."""
        reading = asyncio.get_running_loop().run_in_executor(self._committers, job)
        try:
            return await asyncio.wait_for(reading, DEADLINE)
        except (StoreError, TimeoutError):
            raise StoreError(_UNAVAILABLE) from None

    def submit(
        self, name: str, task: Callable[..., Sequence[Any]], messages: list[Any]
    ) -> asyncio.Future[list[Any]]:
        """The answers, once they are on disk."""
        loop = asyncio.get_running_loop()
        if (line := self._lines.get(name)) is None:
            line = self._lines[name] = _Line()
            line.task = loop.create_task(self._serve(name, line))
        if line.is_stuck:
            raise StoreError(_UNAVAILABLE)
        if line.queued + len(messages) > _MOST_QUEUED:
            raise RefusalError(503, "The experiment is overloaded. Try again shortly.")
        line.calls.append(((task, messages), answer := loop.create_future()))
        line.queued += len(messages)
        return answer

    def close(self) -> None:
        self._committers.shutdown(wait=False)
        self.store.close()

    async def _serve(self, name: str, line: _Line) -> None:
        loop = asyncio.get_running_loop()
        while line.calls:
            group = line.take()
            calls = [call for call, _ in group]
            commit = loop.run_in_executor(self._committers, self._commit, name, calls)
            while not (await asyncio.wait([commit], timeout=DEADLINE))[0]:
                if not WARMING.locked():
                    _settle([*group, *line.calls], StoreError(_UNAVAILABLE))
                    line.calls, line.queued, line.is_stuck = [], 0, True
                    self.store.failing = True  # A frozen database raises no error of its own.
            line.is_stuck = False
            _settle(group, commit.exception() or commit.result())
        del self._lines[name]

    def _commit(self, name: str, calls: list[Call]) -> list[Any]:
        try:
            answers = self.experiment(name).keeper.work(calls)
        except NotFoundError:
            self.forget(name)
            # What these errors go on to say is for admins: other names, the database's address.
            raise NotFoundError(f"There is no experiment {name!r}.") from None
        except StoreError as error:
            if str(error) != self._last_fault:
                self._last_fault = str(error)
                _log.error("%s", error)
            raise StoreError(_UNAVAILABLE) from None
        self._last_fault = ""
        self.metrics.group_size.observe(sum(len(messages) for _, messages in calls))
        return answers


def _settle(group: list[tuple[Call, asyncio.Future[Any]]], outcome: Any) -> None:
    for at, (_, future) in enumerate(group):
        if not future.done():
            answer = outcome if isinstance(outcome, BaseException) else outcome[at]
            (future.set_exception if isinstance(answer, BaseException) else future.set_result)(
                answer
            )
