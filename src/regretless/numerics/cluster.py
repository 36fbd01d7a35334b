"""Running tasks on a Dask cluster.

Tasks, results and news travel as bytes, so the scheduler needs no regretless.
"""

import logging
import math
import pickle
import queue
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from distributed import Client, KilledWorker, Queue, Security, rpc
from distributed.utils import LoopRunner, silence_logging_cmgr

from regretless.errors import InputError
from regretless.numerics import parcels

SECONDS_TO_CONNECT, SECONDS_FOR_WORKERS = 5.0, 10.0
_SECONDS_PER_POLL = 0.25
_MOST_BUNDLED = 32  # tasks
_MOST_AHEAD = 8  # bundles for each slot, whose results wait for an earlier one's
_MOST_REPEATED = 1 << 20  # bytes. A larger function goes to each worker once.


@contextmanager
def connected(given: Any) -> Iterator["Cluster"]:
    """The cluster of a client or an address, once its workers are found fit."""
    with ExitStack() as stack:
        if not isinstance(client := given, Client):
            client = _client_of(given)
            stack.callback(_hang_up, client)
        if client.status != "running" or client.asynchronous:
            raise InputError("The Dask client must be running, and not be asynchronous.")
        cluster = stack.enter_context(closing(Cluster(client)))
        cluster.check()
        yield cluster


def _client_of(address: Any) -> Any:
    if not (isinstance(address, str) and address.strip()):
        raise InputError(f"A cluster is a Dask client or its address, not {address!r:.80}.")
    try:
        # A client would wait forever on a port that is open and silent, such as the dashboard's.
        kind = LoopRunner().run_sync(_kind_at, address, callback_timeout=SECONDS_TO_CONNECT)
    except (OSError, ValueError, TypeError, MemoryError):
        kind = None
    if kind != "Scheduler":
        raise InputError(
            f"No Dask scheduler answers at {address}. Give the address that it printed when it "
            "started, such as tcp://HOST:8786."
        )
    return Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)


def _hang_up(client: Any) -> None:
    with silence_logging_cmgr(logging.CRITICAL):  # It logs a traceback if its scheduler has gone.
        client.close()


async def _kind_at(address: str) -> Any:
    async with rpc(address, connection_args=Security().get_connection_args("client")) as server:
        return (await server.identity())["type"]


def _envoy() -> Callable[..., Any]:
    """The function that workers run. A worker that is unfit answers with what it has, as text.

    It is nested so that it is sent as code, which a worker can run with no regretless at all.
    """
    release = parcels.RELEASE

    def envoy(*errand: Any) -> bytes | str:
        try:
            from regretless.numerics import errands, parcels
        except ImportError:
            return "no regretless, or one from before clusters"
        if release != parcels.RELEASE:
            return f"regretless {parcels.RELEASE}"
        return errands.run(*errand) if errand else b""

    return envoy


class Cluster:
    """Closing it cancels its tasks, and leaves the client open."""

    def __init__(self, client: Any) -> None:
        self._client, self._address = client, client.scheduler.address
        self._envoy, self._news = _envoy(), Queue(client=client)
        self._running: dict[Any, range] = {}  # the tasks of each future
        self._threads = 0

    def check(self) -> None:
        deadline = time.monotonic() + SECONDS_FOR_WORKERS
        while not (threads := sum(self._client.nthreads().values())):
            if time.monotonic() > deadline:
                raise InputError(
                    f"The cluster at {self._address} has no workers. Start some with: "
                    f"dask worker {self._address}"
                )
            time.sleep(_SECONDS_PER_POLL)
        self._threads = threads
        for worker, reply in self._client.run(self._envoy, on_error="ignore").items():
            _refuse_if_unfit(f"The worker at {worker}", reply)

    def in_order(
        self,
        function: Callable[..., Any],
        tasks: Sequence[tuple[Any, ...]],
        jobs: int | None,
        advance: Callable[[int, float], None],
        hear: Callable[[Any], object] | None,
    ) -> Iterator[Any]:
        """As `Workers.in_order`. Tasks that have news are long, and the others go in bundles."""
        modules, ended = parcels.own_modules(), queue.SimpleQueue[Any]()
        shared = self._shared(parcels.packed(function, modules))
        results: dict[int, list[Any]] = {}  # of each bundle, by its first task
        sent = given = 0
        due = time.monotonic() + _SECONDS_PER_POLL
        while given < len(tasks):
            slots = jobs if jobs and jobs > 0 else 2 * max(self._threads, 1)
            has_room = len(results) < _MOST_AHEAD * slots or hear
            while sent < len(tasks) and len(self._running) < slots and has_room:
                # Bundles shrink toward the end, so that all workers finish together.
                size = 1 if hear else min(math.ceil((len(tasks) - sent) / 2 / slots), _MOST_BUNDLED)
                numbers, sent = range(sent, sent + size), sent + size
                bundle = parcels.packed([(number, tasks[number]) for number in numbers], modules)
                future = self._submit(self._envoy, self._news.name, shared, bundle)
                self._running[future] = numbers
                future.add_done_callback(ended.put)
            future = None
            with suppress(queue.Empty):
                future = ended.get(timeout=_SECONDS_PER_POLL)
            if hear or time.monotonic() >= due:
                self._listen(advance, hear)
                due = time.monotonic() + _SECONDS_PER_POLL
            if future:
                results[self._running.pop(future).start] = self._results(future)
            while ready := results.pop(given, None):
                given += len(ready)
                yield from ready

    def close(self) -> None:
        if self._client.status == "running":
            self._client.cancel(list(self._running))
            self._news.close()

    def _shared(self, parcel: bytes) -> Any:
        return parcel if len(parcel) <= _MOST_REPEATED else self._submit(bytes, parcel)

    def _submit(self, *call: Any) -> Any:
        with warnings.catch_warnings():
            # Its advice is to scatter, but what is scattered is lost with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(*call, pure=False)

    def _listen(
        self, advance: Callable[[int, float], None], hear: Callable[[Any], object] | None
    ) -> None:
        try:
            if self._client.status != "running":
                raise ConnectionError
            messages, threads = self._news.get(batch=True), self._client.nthreads()
        except OSError as error:
            raise self._lost() from error
        for done, news in map(pickle.loads, messages):
            for number, work in done.items():
                advance(number, work)
            if hear and news is not None:
                hear(news)
        before, self._threads = self._threads, sum(threads.values())
        if before and not self._threads:
            logging.getLogger(__name__).warning(
                f"The cluster at {self._address} has lost its workers. Waiting for new ones."
            )

    def _results(self, future: Any) -> list[Any]:
        try:
            reply = future.result()
        except KilledWorker as error:
            raise InputError(
                f"{error.allowed_failures + 1} workers have died on the same task, the last at "
                f"{error.last_worker.address}. They may lack memory; their logs will say."
            ) from error
        except CancelledError as error:
            raise self._lost() from error
        _refuse_if_unfit("A worker that has just joined", reply)
        return list(pickle.loads(reply))

    def _lost(self) -> InputError:
        return InputError(f"The cluster at {self._address} has gone, or has dropped the work.")


def _refuse_if_unfit(worker: str, reply: bytes | str) -> None:
    if isinstance(reply, str):
        raise InputError(
            f"{worker} has {reply}, and this machine has {parcels.RELEASE}. Install the same on "
            "every worker, and restart them."
        )
