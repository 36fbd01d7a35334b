"""What a cluster costs, and from what size it pays: `python -m benchmarks.cluster [ADDRESS]`.

Without an address it starts a scheduler and two worker processes on loopback. Each figure is the
median of some turns, with their range, after one turn that is not timed.
"""

import argparse
import statistics
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from distributed import Client, LocalCluster

import regretless as rl
from regretless.numerics.workers import Task, working

DESIGN = Path(__file__).parents[1] / "examples" / "two_doses.toml"
LOOPBACK = {
    "host": "127.0.0.1",
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def spelled(values, scale=1):
    low, middle, high = (scale * pick(values) for pick in (min, statistics.median, max))
    return f"{middle:.3g} ({low:.3g} to {high:.3g})"


def idle(cluster, tasks, **options):
    with working(options.pop("jobs", None), cluster, tasks, None) as workers:
        list(workers.in_order(lambda report: None, [Task((), 1)] * tasks, **options))


def overhead(client):
    print("| Tasks that do nothing | Milliseconds |\n| --- | --- |")
    for name, cluster, tasks, options in (
        ("A call with one task, by address", client.scheduler.address, 1, {}),
        ("A call with one task, by client", client, 1, {}),
        ("Each of 100, alone and one at a time", client, 100, {"hear": print, "jobs": 1}),
        ("Each of 100, alone", client, 100, {"hear": print}),
        ("Each of 3,000, in bundles", client, 3_000, {}),
    ):
        turns = [seconds(partial(idle, cluster, tasks, **options)) for _ in range(6)][1:]
        print(f"| {name} | {spelled(turns, 1_000 / tasks)} |", flush=True)


def sizes(client):
    simulate = partial(rl.simulate, "testbed", "thompson", steps=1_000, seed=1)
    trial = partial(rl.trial, DESIGN, seed=1)
    print("\n| Work | Seconds on one core | On the cluster |\n| --- | --- | --- |")
    for name, work, counts in (
        ("`simulate`, 1,000 steps of `thompson`", simulate, (700, 3_000, 20_000)),
        ("`trial`, `two_doses`", trial, (300, 2_000, 10_000)),
    ):
        for runs in counts:
            ways = partial(work, runs=runs, jobs=1), partial(work, runs=runs, cluster=client)
            turns = [[*map(seconds, ways)] for _ in range(3 + (runs == counts[0]))][-3:]
            cells = " | ".join(map(spelled, zip(*turns, strict=True)))
            print(f"| {name}, {runs:,} runs | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", nargs="?")
    address = parser.parse_args().address
    with ExitStack() as stack:
        where = address or stack.enter_context(
            LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK)
        )
        client = stack.enter_context(Client(where))
        overhead(client)
        sizes(client)


if __name__ == "__main__":
    main()
