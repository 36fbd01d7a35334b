"""`regretless serve` under wrk, beside an empty route; and restarts as the log grows.

The server has one core, and wrk and PostgreSQL share the other. Run it under `.ci/with-postgres`
to have both stores. All traffic is made up.
"""

import argparse
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np

import regretless as rl

KEYS = {"REGRETLESS_ADMIN_KEY": "admin", "REGRETLESS_CLIENT_KEY": "client"}
CORES = sorted(os.sched_getaffinity(0))
# Arms, and what a request holds.
WORK = {
    "3 arms": (3, "nothing"),
    "3 arms, units": (3, "unit"),
    "1,000 arms, units": (1_000, "unit"),
    "10 arms, units, 5 features": (10, "context"),
}


def stores(folder):
    yield "SQLite", f"sqlite:///{folder}/live.db"
    if url := os.environ.get("REGRETLESS_TEST_POSTGRES"):
        yield "PostgreSQL", url


@contextmanager
def running(*command):
    """A server on the first core, with its port as the last argument."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    pinned = ["taskset", "-c", str(CORES[0]), sys.executable, "-m", *command, str(port)]
    process = subprocess.Popen(pinned, env=os.environ | KEYS, stderr=subprocess.DEVNULL)
    address, headers = f"http://127.0.0.1:{port}", {"Authorization": "Bearer admin"}
    try:
        with httpx.Client(base_url=address, headers=headers, timeout=600, trust_env=False) as http:
            while process.poll() is None:
                with suppress(httpx.ConnectError):
                    http.get("/health")
                    break
                time.sleep(0.01)
            yield process, http
    finally:
        process.kill()
        process.wait()


def serving(store):
    return running("regretless", "serve", "--store", store, "--port")


def load(http, path, size, holds, seconds, seed):
    """Requests a second, their median and 99th percentile in ms, and the seconds taken."""
    script = Path(__file__).with_name("load.lua")
    command = [
        "wrk",
        "-t1",
        f"-c{4 if size else 64}",
        f"-d{seconds}s",
        "--timeout=20s",
        "-s",
        script,
    ]
    command += [f"{http.base_url}{path}", "--", str(size), holds, str(seed)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    micros, requests, median, tail, errors = map(int, printed.rpartition("result")[2].split())
    if errors:
        raise RuntimeError(printed)
    return requests / micros * 1e6, median / 1e3, tail / 1e3, micros / 1e6


def spread(values, digits=0):
    low, middle, high = (f"{pick(values):,.{digits}f}" for pick in (min, statistics.median, max))
    return f"{middle} ({low} to {high})"


def header(*names):
    print(f"| Store | {' | '.join(names)} |\n{'| --- ' * (1 + len(names))}|")


def rates(folder, turns, seconds):
    """Decisions a second. Rewards come on top, and a wait of one second keeps lessons coming."""
    times = "p50, p99 (ms)"
    header("Work", "Single", "Of empty", times, "Batch of 1,000", "Times single", times)
    idle = []
    with running("benchmarks.empty_route") as (_, empty):
        for kind, store in stores(folder):
            for work, (arms, holds) in WORK.items():
                with serving(store) as (_, http):
                    path, terms = "/experiments/timed", {"reward_mode": "conversions", "seed": 1}
                    http.put(path, json=terms | {"arms": [*range(arms)], "wait_seconds": 1})
                    load(http, path, 0, holds, 3, 0)
                    rows = []
                    for turn in range(1, turns + 1):
                        idle.append(load(empty, "/empty", 0, holds, seconds, turn)[0])
                        row = []
                        for size in (0, 1_000):
                            before = http.get(path).json()["decisions"]
                            *_, median, tail, took = load(
                                http, path, size, holds, seconds, turn + size
                            )
                            rate = (http.get(path).json()["decisions"] - before) / took
                            row += [rate, rate / (row[0] if size else idle[-1]), median, tail]
                        rows.append(row)
                    http.delete(path).raise_for_status()
                cells, columns = [], list(zip(*rows, strict=True))
                for rate, ratio, *times in (columns[:4], columns[4:]):
                    cells += [spread(rate), f"{statistics.median(ratio):.2f}"]
                    cells.append(", ".join(f"{statistics.median(each):.0f}" for each in times))
                print(f"| {kind} | {work} | {' | '.join(cells)} |", flush=True)
    print(f"\nThe empty route: {spread(idle)} requests a second.")


def restarts(folder, turns, seconds):
    """From starting the process to the first decision, after kill -9."""
    header("Decisions", "Restart (s)", "Memory (MB)", "Singles a second", "Page (s)", "Peak (MB)")
    random = np.random.default_rng(1)
    for kind, store in stores(folder):
        terms = {"reward_mode": "conversions", "wait_seconds": 1, "seed": 1, "store": store}
        with rl.Experiment("long", ["a", "b", "c"], **terms) as shop:
            for size in (1_000_000, 10_000_000):
                for start in range(shop.status().decisions, size, 10_000):
                    made = shop.decide_many([{"unit": f"{start + at:09}"} for at in range(10_000)])
                    lucky = np.flatnonzero(random.random(len(made)) < 0.05)
                    shop.reward_many({"id": made[at].id, "reward": 1} for at in lucky)
                times, memory, path = [], [], "/experiments/long"
                for _ in range(turns):
                    started = time.perf_counter()
                    with serving(store) as (process, http):
                        http.post(f"{path}/decisions").raise_for_status()
                        times.append(time.perf_counter() - started)
                        memory.append(megabytes(process, "VmRSS"))
                with serving(store) as (process, http):
                    rate = load(http, path, 0, "unit", seconds, size)[0] * 20 / 21
                    page = http.get("/dashboard/long").raise_for_status().elapsed.total_seconds()
                    peak = megabytes(process, "VmHWM")
                cells = f"{spread(times, 2)} | {spread(memory)} | {rate:,.0f} | {page:.0f}"
                print(f"| {kind} | {size:,} | {cells} | {peak:,.0f} |", flush=True)


def library(folder, turns, seconds):
    """`rl.Experiment` with no server, beside a bare commit of one row through SQLAlchemy."""
    header(
        "`decide` (µs)",
        "`reward`",
        "A bare commit",
        "`decide_many` of 1,000, each",
        "`export`, each",
    )
    for kind, store in stores(folder):
        with rl.Experiment("own", ["a", "b", "c"], reward_mode="outcomes", store=store) as shop:
            columns = zip(
                *(library_turn(shop, folder, turn) for turn in range(turns + 1)), strict=True
            )
            print(f"| {kind} | {' | '.join(spread(each[1:]) for each in columns)} |", flush=True)
            shop.delete()


def library_turn(shop, folder, turn):
    def micros(function, items, each=1):
        started, results = time.perf_counter(), [*map(function, items)]
        return (time.perf_counter() - started) / len(results) / each * 1e6, results

    def bare_commit(_):
        with shop.keeper.store.begin(write=True) as connection:
            connection.exec_driver_sql("UPDATE regretless_heads SET clock = clock + 1e-6")

    units = [f"{turn}-{at:06}" for at in range(20_500)]
    single, made = micros(lambda unit: shop.decide(unit=unit), units[20_000:])
    batches = [[{"unit": unit} for unit in units[at:20_000:20]] for at in range(20)]
    return (
        single,
        micros(lambda decision: shop.reward(decision.id, decision.arm == "a"), made)[0],
        micros(bare_commit, made)[0],
        micros(shop.decide_many, batches, 1_000)[0],
        micros(shop.export, [folder / "log.parquet"], shop.status().decisions)[0],
    )


def megabytes(process, field):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["rates", "library", "restarts"])
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=3)
    options = parser.parse_args()
    os.sched_setaffinity(0, {CORES[-1]})
    for part in (rates, library, restarts):
        if options.only in (None, part.__name__):
            with tempfile.TemporaryDirectory(dir=".") as scratch:
                part(Path(scratch).resolve(), options.turns, options.seconds)
