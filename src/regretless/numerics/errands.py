"""What a worker of a cluster does with the tasks that it is sent."""

import pickle
import time
from concurrent.futures import CancelledError
from contextlib import closing
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
from distributed import Queue, get_worker

from regretless.errors import InputError

_SECONDS_PER_REPORT = 0.5


def run(channel: str, shared: bytes, bundle: bytes) -> bytes:
    """The results of a bundle of numbered tasks, whose function is `shared`."""
    with closing(_Reporter(channel)) as reporter:
        try:
            function, tasks = pickle.loads(shared), pickle.loads(bundle)
        except (ImportError, AttributeError, InputError) as error:
            raise InputError(
                f"The worker at {get_worker().address} lacks code that the work needs. Install "
                f"it there. {error}"
            ) from error
        results = []
        for number, arguments in tasks:
            reporter.begin(number)
            results.append(function(*arguments, reporter))
        return bytes(cloudpickle.dumps(results))


class _Reporter:
    """Sends each task's work so far to the client now and then, and its news at once."""

    def __init__(self, channel: str) -> None:
        self._channel, self._queue, self._worker = channel, None, get_worker()
        self._task = self._worker.state.tasks[self._worker.get_current_task()]
        self._due = time.monotonic() + _SECONDS_PER_REPORT
        self._number, self._done = 0, dict[int, float]()

    def begin(self, number: int) -> None:
        self._number, self._done[number] = number, 0
        self(0)

    def __call__(self, work: float, news: Any = None, /) -> None:
        # Dask cannot stop a thread. It only marks a task whose client has given up or is gone.
        if self._task.state == "cancelled":
            raise CancelledError
        self._done[self._number] += work
        if news is not None or time.monotonic() >= self._due:
            queue = self._queue = self._queue or Queue(self._channel)
            queue.put(cloudpickle.dumps((self._done, news)))
            self._due = time.monotonic() + _SECONDS_PER_REPORT

    def close(self) -> None:
        if self._queue:
            self._queue.close()
