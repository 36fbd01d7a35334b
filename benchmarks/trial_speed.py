"""Simulated trials a second on one core: `python -m benchmarks.trial_speed`.

Each turn simulates one scenario with every measure that `trial` reports, in CPU time. adaptr runs
only in R, so its rates are quoted from runs of version 1.4.0 on the same kind of machine.
"""

from benchmarks import timing  # noqa: F401 (pins the process before NumPy loads)

# isort: split
import statistics
import time
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl

import regretless as rl
from regretless.trials.measures import everything
from regretless.trials.running import InScenario, Runner

EXAMPLES = Path(__file__).parents[1] / "examples"
ADAPTR = {"four_arms.toml": 16, "two_doses.toml": 42}  # trials a second, at its fastest
RULES = {
    "blocks": {"rule": "blocks"},
    "thompson, every outcome": {"rule": "thompson"},
    "play-the-winner": {"rule": "play-the-winner"},
    "gittins": {"rule": "gittins"},
    "optimal": {"rule": "optimal"},
    "policy ucb": {"policy": "ucb"},
    "policy top-two": {"policy": "top-two"},
}


def rates(design, scenario, runs, turns=5):
    study, found = InScenario(design, design.scenarios[scenario], everything), []
    for seed in range(turns + 1):
        start = time.process_time()
        Runner(runs if seed else 1, seed, design.size).averages([study])
        found.append(runs / (time.process_time() - start))
    return [pick(found[1:]) for pick in (statistics.median, min, max)]


def spelled(median, low, high):
    return f"{median:,.0f} ({low:,.0f} to {high:,.0f})"


def examples():
    print("| Design | Scenario | Trials a second | Times adaptr |\n| --- | --- | --- | --- |")
    for path in sorted(EXAMPLES.glob("*.toml")):
        design = rl.Design.load(path)
        for scenario in design.scenarios:
            found = rates(design, scenario, 10_000)
            ratio = f"{found[0] / ADAPTR[path.name]:,.0f}" if path.name in ADAPTR else ""
            print(f"| `{path.stem}` | `{scenario}` | {spelled(*found)} | {ratio} |", flush=True)


def rules():
    print("\n| Rule, two arms and 100 patients | Trials a second |\n| --- | --- |")
    for name, allocation in RULES.items():
        settings = {"arms": ["a", "b"], "goal": "maximize", "scenarios": {"s": [0.3, 0.5]}}
        design = rl.Design(**settings, looks=[100], allocation=allocation)
        found = rates(design, "s", 4_000, turns=3)
        print(f"| {name} | {spelled(*found)} |", flush=True)


def memory():
    design = rl.Design.load(EXAMPLES / "two_doses.toml")
    study = InScenario(design, design.scenarios["no_effect"], everything)
    for runs in (10_000, 100_000):
        tracemalloc.start()
        Runner(runs, 1, design.size).averages([study])
        print(f"\nPeak memory at {runs:,} runs: {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB")
        tracemalloc.stop()


def analysis():
    rng, rows = np.random.default_rng(1), 1_000_000
    arms = pl.Series(["control", "a", "b"]).gather(rng.integers(3, size=rows))
    log = pl.DataFrame({"arm": arms, "reward": rng.random(rows) < 0.05, "probability": 1 / 3})
    rl.analyze(log.head(100))
    start = time.process_time()
    rl.analyze(log).to_dict()
    print(f"\n`analyze`, three arms and {rows:,} rows: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    for part in (examples, rules, memory, analysis):
        part()
