"""Every feature through Python and the command line: `python -m benchmarks.doors [NAME ...]`.

Each door gets a small input and one ten times the usual size, made up from the seed, on one core.

- Python: the call and its JSON, in a process that has made it before.
- Beneath: the part of that in compiled kernels and in the library calls that the door names, as
  cProfile sees it, plus the time that Polars alone takes to read the file.
- Command: a whole process. Its floor is Beneath plus a process that only loads the door's libraries
  and, from Numba's cache, a kernel that does nothing.
- Report: what the page adds, Matplotlib's import included. Memory: the command's peak.
- First use, with `--compile`: the command with empty caches.
"""

from benchmarks import timing  # noqa: F401 (pins the process before NumPy loads)

# isort: split
import argparse
import cProfile
import multiprocessing
import os
import pstats
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple

import regretless as rl

# A child starts with its parent's peak memory, so only children import NumPy and Polars.

DESIGN = """
arms = ["control", "new"]
control = "control"
goal = "maximize"
looks = [100, 200, 300]
allocation = { rule = "thompson", min_share = 0.2 }
stopping = { superiority = 0.99, inferiority = 0.01 }
scenarios = { no_effect = [0.3, 0.3], it_works = [0.3, 0.42] }
"""
KERNELS = r"<built-in method regretless\."  # as `entry` calls them; the others are found by file
REFITS = r"learner\.py:upkeep"
FRAMES = (
    r"verdicts\.py:interval|polars/.*:(__init__|insert_column)"  # SciPy's quantiles, and Polars
)
JAX = r"doors\.py:jitted|gymnasium/envs/.*:step"


class Case(NamedTuple):
    """`rl.COMMAND(subject, *policies, **flags)`, which is also a command line."""

    work: str
    command: str
    subject: str
    flags: dict
    policies: tuple = ()
    beneath: str = KERNELS
    libraries: str = "polars"

    def call(self):
        policies = [list(self.policies)] * bool(self.policies)
        flags = self.flags | {"out": None} if "out" in self.flags else self.flags
        subject = self.subject
        if "label" in flags:
            flags = dict(flags)
            subject = rl.problems.Labeled(subject, flags.pop("label"))
        result = getattr(rl, self.command)(subject, *policies, **flags)
        result.to_dict()
        return result

    def words(self):
        flags = [(f"--{key.replace('_', '-')}", str(value)) for key, value in self.flags.items()]
        flags += [("--agent" if self.command == "train" else "--policy", p) for p in self.policies]
        return ["-m", "regretless", self.command, self.subject, *(w for f in flags for w in f)]


def write_log(rows, seed, *columns):
    """Decisions among four arms whose split and click rates depend on the day and the visitor."""
    import numpy as np
    import polars as pl

    rng, order = np.random.default_rng(seed), np.arange(rows)
    day, age, country = order * 14 // rows, rng.integers(18, 80, rows), rng.integers(5, size=rows)
    splits = 0.1 + 0.6 * rng.dirichlet(np.ones(4), 14)
    arm = (splits.cumsum(axis=1)[day, :3] < rng.random((rows, 1))).sum(axis=1)
    rate = 0.04 + 0.004 * arm + 0.05 * (arm == age // 20) + 0.02 * (arm == country)
    seconds = 1_900_108_800 + order * (14 * 86_400 / rows)
    log = pl.DataFrame(
        {
            "timestamp": pl.Series(seconds * 1e3).cast(pl.Int64).cast(pl.Datetime("ms")),
            "unit": "visitor-" + pl.Series(rng.permutation(rows)).cast(pl.String),
            "arm": pl.Series(["control", "short", "long with a video", "quiz"]).gather(arm),
            "probability": splits[day, arm],
            "click": (rng.random(rows) < rate).astype(int),
            "batch": day,
            "age": age,
            "basket": pl.Series(rng.lognormal(3, 1, rows).round(2)).scatter(order[::7], None),
            "country": pl.Series(["US", "DE", "FR", "BR", "JP"]).gather(country),
            "favorite": np.where(rng.random(rows) < 0.7, age // 20, country),
        }
    )
    log.select(columns).write_csv("log.csv")
    return "log.csv"


def write_totals(arms, seed):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(seed)
    views = rng.integers(2_000, 6_000, arms)
    clicks = rng.binomial(views, rng.uniform(0.03, 0.06, arms))
    names = [f"Headline {number}" for number in range(arms)]
    pl.DataFrame({"headline": names, "views": views, "clicks": clicks}).write_csv("totals.csv")
    return "totals.csv"


def simulate(large, seed):
    steps = 20_000 if large else 200
    flags = {"steps": steps, "runs": 1_000, "seed": seed, "jobs": 1}
    work, policies = f"3 policies, 1,000 runs of {steps:,}", ("epsilon-greedy", "ucb", "thompson")
    return Case(work, "simulate", write_totals(6, seed), flags, policies)


def contexts(large, seed):
    rows = 50_000 if large else 500
    table = write_log(rows, seed, "age", "basket", "country", "favorite")
    flags = {"label": "favorite", "steps": rows, "runs": 1, "seed": seed, "jobs": 1}
    work = f"`linucb` and `auto`, one run of {rows:,} rows"
    beneath, libraries = f"{KERNELS}|{REFITS}", "polars, scipy.linalg"
    return Case(work, "simulate", table, flags, ("linucb", "auto"), beneath, libraries)


def allocate(large, seed):
    libraries = "polars, scipy.special"
    if not large:
        return Case("totals of 6 arms", "allocate", write_totals(6, seed), {}, libraries=libraries)
    log = write_log(10_000_000, seed, "timestamp", "arm", "click")
    return Case("10,000,000 dated tries", "allocate", log, {}, libraries=libraries)


def evaluate(large, seed):
    rows = 1_000_000 if large else 3_000
    log = write_log(rows, seed, "timestamp", "arm", "probability", "click")
    work, beneath = f"2 policies, {rows:,} rows", f"{KERNELS}|:findings_of"
    return Case(work, "evaluate", log, {}, ("uniform", "thompson"), beneath)


def evaluate_contexts(large, seed):
    rows = 100_000 if large else 3_000
    log = write_log(rows, seed, "arm", "probability", "click", "age", "basket", "country")
    flags, beneath = {"context": "age,basket,country"}, f"{KERNELS}|{REFITS}|:findings_of"
    work, policies = f"`linucb` and `auto`, {rows:,} rows", ("linucb", "auto")
    return Case(work, "evaluate", log, flags, policies, beneath, "polars, scipy.linalg")


def analyze(large, seed):
    rows = 1_000_000 if large else 3_000
    log = write_log(rows, seed, "timestamp", "unit", "arm", "probability", "click", "batch")
    beneath = f"{KERNELS}|:confidence_sequence|:to_datetime"
    return Case(f"4 arms, {rows:,} rows", "analyze", log, {}, (), beneath)


def trial(large, seed, **flags):
    Path("design.toml").write_text(DESIGN)
    flags |= {"runs": 100_000 if large else 1_000, "seed": seed, "jobs": 1}
    return Case(f"2 arms, 3 looks, {flags['runs']:,} runs", "trial", "design.toml", flags)


def calibration(large, seed):
    return trial(large, seed, calibrate=0.05)


def train(large, seed):
    steps = 5_000 if large else 300
    flags = {"steps": steps, "eval_episodes": 1, "seed": seed, "out": "run"}
    work = f"`mbpo` on Pendulum, {steps:,} steps"
    return Case(work, "train", "Pendulum-v1", flags, ("mbpo",), JAX, "equinox, gymnasium, optax")


def diagnose(large, seed):
    episodes = 50 if large else 2
    rl.train("Pendulum-v1", steps=300, eval_every=300, eval_episodes=episodes, seed=seed, out="old")
    work = f"Pendulum, after {episodes} evaluation episodes"
    return Case(work, "diagnose", "old", {}, (), JAX, "equinox, gymnasium, optax")


DOORS = {
    door.__name__.replace("_", "-"): door
    for door in (
        *(simulate, contexts, allocate, evaluate, evaluate_contexts, analyze),
        *(trial, calibration, train, diagnose),
    )
}


def seconds_of(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def seconds_beneath(call, pattern):
    """The time in compiled kernels and in functions that match, each moment counted once."""
    import numba

    def jitted(function, *arguments, **options):  # cProfile cannot see JAX's own calls.
        return sys.modules["jax"].block_until_ready(function(*arguments, **options))

    kernels = set()
    for module in [each for name, each in sys.modules.items() if name.startswith("regretless.")]:
        for name, value in vars(module).items():
            if isinstance(value, numba.core.dispatcher.Dispatcher):
                kernels.add(cProfile.label(value.py_func.__code__))
            elif type(value).__name__ == "PjitFunction":
                setattr(module, name, partial(jitted, value))
    (profile := cProfile.Profile()).runcall(call)
    callers = {function: row[-1] for function, row in pstats.Stats(profile).stats.items()}
    named = {f for f in callers if f in kernels or re.search(pattern, f"{f[0]}:{f[2]}")}
    within = set(named)
    while more := {f for f, by in callers.items() if by and by.keys() <= within} - within:
        within |= more
    return sum(row[-1] for f in named for by, row in callers[f].items() if by not in within)


def in_python(case, turns):
    """Each turn's seconds, and those of reading, of all that is beneath, and of the report."""
    import polars as pl

    result, reading = case.call(), 0.0
    times = [seconds_of(case.call) for _ in range(turns)]
    if case.subject.endswith(".csv"):
        reading = min(seconds_of(pl.read_csv, case.subject) for _ in range(2))
    report = seconds_of(result.report, "report.html")
    return times, reading, reading + seconds_beneath(case.call, case.beneath), report


def in_a_child(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def cost_of(words, **variables):
    """The seconds and the peak gigabytes of a Python process."""
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile("w+") as output:
        words = [out if word == "run" else word for word in words]
        child = subprocess.Popen(
            [sys.executable, *words], stdout=output, stderr=output, env=os.environ | variables
        )
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            output.seek(0)
            raise RuntimeError(output.read())
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def start_up(libraries, turns):
    Path("bare.py").write_text(
        f"import typer, pydantic.main, rich.table, numba, {libraries}\n"
        "@numba.njit(cache=True)\ndef nothing(): pass\nnothing()"
    )
    return statistics.median([cost_of(["bare.py"])[0] for _ in range(turns + 1)][1:])


def shown(seconds):
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * factor:.3g} {unit}"


def with_spread(times):
    return f"{shown(statistics.median(times))} ±{(max(times) - min(times)) / 2 / min(times):.0%}"


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_head(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def time_door(name, large, options):
    case = in_a_child(DOORS[name], large, options.seed)
    python, reading, beneath, report = in_a_child(in_python, case, options.turns)
    command, memory = zip(*(cost_of(case.words()) for _ in range(options.turns)), strict=True)
    floor = start_up(case.libraries, options.turns) + beneath
    cells = [f"`{name}`, {case.work}", with_spread(python), shown(beneath)]
    cells += [shown(reading) if reading else "", f"{statistics.median(python) / beneath:.1f}"]
    cells += [with_spread(command), shown(floor), f"{statistics.median(command) / floor:.1f}"]
    cells += [shown(report), f"{max(memory):.2f} GB"]
    if options.compile and not large:
        with tempfile.TemporaryDirectory() as empty:
            caches = dict.fromkeys(["NUMBA_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR"], empty)
            cells.append(shown(cost_of(case.words(), **caches)[0]))
    print_row(*cells)


class Call(NamedTuple):
    """`function` does a live bandit's work so many times."""

    work: str
    times: int
    function: Callable[[], object]


def live_calls(seed):
    import numpy as np

    rng = np.random.default_rng(seed)

    def repeated(work, times, function, *arguments):
        return Call(work, times, lambda: [function(*arguments) for _ in range(times)])

    def play(bandit, rewards, context=None):
        for reward in rewards:
            bandit.learn(bandit.choose(context), reward, context)

    clicks = (1.0 * (rng.random(10_000) < 0.05)).tolist()
    for arms in (3, 10, 1_000):
        bandit, chosen = rl.Bandit(range(arms), seed=seed), rng.integers(arms, size=500 * arms)
        bandit.learn_many(chosen, rng.random(len(chosen)) < rng.uniform(0.03, 0.06, arms)[chosen])
        times = 50 if arms > 10 else 1_000
        yield repeated(f"`probabilities`, {arms:,} arms", times, bandit.probabilities)
        yield repeated(f"`summary`, {arms:,} arms", times // 5, bandit.summary)
        yield Call(f"`choose` and `learn`, {arms:,} arms", 10_000, partial(play, bandit, clicks))
    for arms, features in ((3, 6), (100, 100)):
        rows, size = 50_000, f"`linucb`, {arms} x {features}"
        x, chosen = rng.normal(size=(rows, features)), rng.integers(arms, size=rows)
        log = chosen, x[np.arange(rows), chosen % features] + rng.normal(size=rows), x
        fresh = partial(rl.Bandit, range(arms), "linucb", seed=seed)
        yield Call(f"`learn_many`, {size}", rows, lambda f=fresh, log=log: f().learn_many(*log))
        (bandit := fresh()).learn_many(*log)
        yield Call(f"`choose_many`, {size}", 5_000, partial(bandit.choose_many, 5_000, x[:5_000]))
        yield repeated(f"`probabilities`, {size}", 500, bandit.probabilities, x[0])
        yield Call(f"`choose` and `learn`, {size}", 500, partial(play, bandit, clicks[:500], x[0]))


def time_bandit(seed, turns):
    """A kernel's call is so short here that the profiler's own time is a part of Beneath."""
    print_head("`Bandit`, for each call or row", "Python", "Beneath", "Ratio")
    for work, times, function in live_calls(seed):
        python = [seconds_of(function) / times for _ in range(turns + 1)][1:]
        beneath = seconds_beneath(function, f"{KERNELS}|{REFITS}|{FRAMES}") / times
        ratio = f"{statistics.median(python) / beneath:.1f}"
        print_row(work, with_spread(python), shown(beneath), ratio)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "names", nargs="*", help=f"of {', '.join(DOORS)} and bandit; by default all"
    )
    parser.add_argument("--size", choices=["small", "large"], help="by default both")
    parser.add_argument("--turns", type=int, default=3, help="± is half their range")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--compile", action="store_true", help="also time first use, slowly")
    options = parser.parse_args()
    names = options.names or [*DOORS, "bandit"]
    if unknown := set(names) - {*DOORS, "bandit"}:
        parser.error(f"there is no door {unknown.pop()!r}")
    sizes = [options.size == "large"] if options.size else [False, True]
    if doors := [name for name in names if name in DOORS]:
        print_head(
            *("Work", "Python", "Beneath", "Of it reading", "Ratio", "Command", "Floor", "Ratio"),
            *("Report", "Memory", *["First use"] * options.compile),
        )
    for name in doors:
        for large in sizes:
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                time_door(name, large, options)
    if "bandit" in names:
        in_a_child(time_bandit, options.seed, options.turns)


if __name__ == "__main__":
    main()
