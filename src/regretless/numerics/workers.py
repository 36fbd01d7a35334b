"""Splitting independent tasks over cores, or over the machines of a cluster."""

import numbers
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from regretless.errors import InputError, need_extra

if TYPE_CHECKING:
    from regretless.numerics.cluster import Cluster

Result = TypeVar("Result")
Progress = Callable[[float], None]
_MOST_SHARES = 256
_MOST_UPDATES = 10_000  # of the progress


class Report(Protocol):
    """A task's way to say that it has done more of its work. It raises if the task is to stop."""

    def __call__(self, work: float, news: Any = None, /) -> None: ...


class Task(NamedTuple):
    arguments: tuple[Any, ...]
    work: float  # in any unit, for the progress


def check_jobs(jobs: int | None) -> None:
    """Refuse a number of workers that is not positive, -1 (all cores) or None (decide)."""
    if jobs is not None and not (isinstance(jobs, numbers.Integral) and (jobs >= 1 or jobs == -1)):
        raise InputError(f"jobs must be 1 or more, or -1 for all cores, not {jobs!r}.")


def shares_of(runs: int, width: int) -> list[range]:
    """The runs of each task, in whole blocks of this width.

    They never depend on the workers, so neither does the order in which results are summed.

    >>> shares_of(10, 4)
    [range(0, 4), range(4, 8), range(8, 10)]
    """
    return pieces(range(runs), width * -(-runs // (width * _MOST_SHARES)))


def pieces(runs: range, size: int) -> list[range]:
    return [runs[at : at + size] for at in range(0, len(runs), size)]


@contextmanager
def working(
    jobs: int | None, cluster: Any, total: float, progress: Progress | None
) -> Iterator["Workers"]:
    """Workers for about `total` work. However the block ends, their tasks stop with it.

    `cluster` is None, a Dask client, or the address of its scheduler.
    """
    with ExitStack() as stack:
        if cluster is not None:
            need_extra("cluster", "A cluster", "distributed")
            from regretless.numerics.cluster import connected

            cluster = stack.enter_context(connected(cluster))
        workers = Workers(jobs, cluster, total, progress)
        stack.callback(workers.stop)
        yield workers


class Workers:
    """Up to `jobs` tasks at a time, here or on the `cluster`."""

    def __init__(
        self,
        jobs: int | None = 1,
        cluster: "Cluster | None" = None,
        total: float = 1,
        progress: Progress | None = None,
    ) -> None:
        self._jobs, self._cluster = jobs, cluster
        self._total, self._progress, self._done, self._due = total, progress, 0.0, 0.0
        self._turn, self._busy, self._stopped = threading.Condition(), 0, False

    @property
    def are_remote(self) -> bool:
        return self._cluster is not None

    def in_order(
        self,
        function: Callable[..., Result],
        tasks: Sequence[Task],
        *,
        long: bool = True,
        threads: bool = True,
        hear: Callable[[Any], object] | None = None,
    ) -> Iterator[Result]:
        """Yield `function(*task.arguments, report)` for each task, in the order given.

        A cluster repeats a task whose worker was lost, so it must depend on its arguments alone.

        Args:
            long: whether the work is worth several cores, where `jobs` leaves that open.
            threads: whether it releases the interpreter lock, which saves starting processes.
            hear: takes the news that tasks report from a cluster, as it was at the time.
        """
        heard = [0.0] * len(tasks)

        def advance(number: int, work: float) -> None:
            """To so much of a task's work in all. One that starts again counts only once."""
            work = min(max(work, heard[number]), tasks[number].work)
            gained, heard[number] = work - heard[number], work
            self._add(gained)

        def here(number: int) -> Result:
            advance(number, 0)
            return function(
                *tasks[number].arguments, lambda work: advance(number, heard[number] + work)
            )

        jobs = 1 if len(tasks) == 1 else self._jobs or (-1 if long else 1)
        if self._cluster:
            arguments = [task.arguments for task in tasks]
            results = self._cluster.in_order(function, arguments, self._jobs, advance, hear)
        elif jobs == 1:
            results = map(here, range(len(tasks)))
        elif threads:
            calls = (partial(self._counted, here, number) for number in range(len(tasks)))
            results = _on_cores(calls, jobs, "threads")
        else:
            calls = (partial(function, *task.arguments, unheard) for task in tasks)
            results = _on_cores(calls, jobs, "processes")
        for number, result in enumerate(results):
            advance(number, tasks[number].work)
            yield result

    def stop(self) -> None:
        """Have the tasks in threads stop at their next report."""
        self._stopped = True

    def finish(self) -> None:
        """Stop them, and wait until they have."""
        self.stop()
        with self._turn:
            self._turn.wait_for(lambda: not self._busy)

    def _add(self, work: float) -> None:
        if self._stopped:
            raise CancelledError
        if self._progress:
            with self._turn:
                self._done += work
                if self._done >= min(self._due, self._total):
                    self._due = self._done + self._total / _MOST_UPDATES
                    self._progress(min(self._done / self._total, 1.0))

    def _counted(self, run: Callable[[int], Result], number: int) -> Result:
        with self._turn:
            self._busy += 1
        try:
            return run(number)
        finally:
            with self._turn:
                self._busy -= 1
                self._turn.notify()


def unheard(work: float, news: Any = None, /) -> None:
    """The report of a task that nobody follows."""


def _on_cores(calls: Iterator[Callable[[], Result]], jobs: int, prefer: str) -> Iterator[Result]:
    import joblib

    parallel = joblib.Parallel(
        n_jobs=min(jobs, joblib.cpu_count()), prefer=prefer, return_as="generator", batch_size=1
    )
    return parallel(joblib.delayed(call)() for call in calls)  # type: ignore[no-any-return]
