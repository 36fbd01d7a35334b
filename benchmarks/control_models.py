"""What uncertainty buys: models, lengths of rollouts, gradients and calibration on Pendulum.

Runs share one process and what it has compiled, so this states no seconds. It draws the figures of
`docs/models.md` into the folder that it is given.
"""

import argparse
from functools import cache
from pathlib import Path

import gymnasium
import numpy as np
import polars as pl

import regretless as rl
from regretless.reports import canvas

STEPS, EVERY, EPISODES, GOAL = 600, 100, 20, -200
SEEDS = range(11, 16)


class Windy(gymnasium.Wrapper):
    """Pendulum, whose speed is jolted at each step by a normal draw."""

    def __init__(self):
        super().__init__(gymnasium.make("Pendulum-v1"))

    def step(self, action):
        self.unwrapped.state[1] += self.np_random.normal(0, 0.3)
        return super().step(action)


@cache
def trained(agent):
    schedule = {"steps": STEPS, "eval_every": EVERY, "eval_episodes": EPISODES}
    return rl.train("Pendulum-v1", agent, **schedule, seed=SEEDS[0], seeds=len(SEEDS), jobs=1)


def compare(agents, axes):
    """A table's row and a curve for each agent. The band is a standard error over the seeds."""
    print("| Agent | Steps to -200 | Mean return from step 200 on | Last return |")
    print("|" + " --- |" * 4)
    for number, (label, agent) in enumerate(agents.items()):
        metrics = trained(agent).metrics()
        returns = metrics["return"].to_numpy().reshape(len(SEEDS), -1)
        steps = metrics["step"].unique(maintain_order=True).to_numpy()
        firsts = [str(steps[each.argmax()]) if each.any() else "never" for each in returns >= GOAL]
        means = [with_error(each) for each in (returns[:, 1:].mean(axis=1), returns[:, -1])]
        print(f"| `{agent}` | {', '.join(firsts)} | {' | '.join(means)} |", flush=True)
        mean, error = returns.mean(axis=0), returns.std(axis=0, ddof=1) / len(SEEDS) ** 0.5
        axes.plot(steps, mean, marker="o", ms=3, label=label, **canvas.pen(number))
        axes.fill_between(steps, mean - error, mean + error, alpha=0.15, lw=0, **canvas.pen(number))
    axes.set(xlabel="Real steps", ylabel="Return on Pendulum")
    axes.legend(frameon=False)


def with_error(values):
    return f"{np.mean(values):,.0f} ± {np.std(values, ddof=1) / len(values) ** 0.5:,.0f}"


def models(axes):
    kinds = "ensemble", "deterministic", "bootstrap", "bnn"
    compare({kind: f"mbpo:model={kind}" for kind in kinds}, axes)


def horizons(axes):
    agents = {f"{n} step{'s' * (n > 1)}": f"mbpo:horizon={n},first_horizon={n}" for n in (1, 5, 50)}
    compare(agents | {"auto": "mbpo:horizon=auto"}, axes)


def gradients(axes):
    """Those of the policies that `models` trains with the ensemble."""
    frames = [rl.diagnose(agent).gradients for agent in trained("mbpo:model=ensemble").agents]
    print("| Horizon | Median length | 90th percentile | Agreement |\n" + "| --- " * 4 + "|")
    for (horizon,), rows in pl.concat(frames).group_by("horizon", maintain_order=True):
        cells = (
            f"{rows[key].median():.3g} ({rows[key].min():.3g} to {rows[key].max():.3g})"
            for key in ("median", "high", "agreement")
        )
        print(f"| {horizon} | {' | '.join(cells)} |", flush=True)
    for frame in frames:
        for number, key in enumerate(("median", "high")):
            axes.plot(frame["horizon"], frame[key], marker="o", ms=3, **canvas.pen(number))
    axes.set(xlabel="Horizon", ylabel="Length of the gradient", xscale="log", yscale="log")
    axes.legend(axes.lines[:2], ["Median start", "90th percentile"], frameon=False)


def calibration(axes):
    """Fitted as in a run, to 1,000 random steps in the wind, and tried on 1,000 others."""
    print("| Model | Within 90%, one step | Ten steps | Uncertainty at 4 sd over that at 0 |")
    print("|" + " --- |" * 4)
    env = Windy()
    for number, kind in enumerate(("ensemble", "bnn", "gp", "bootstrap")):
        found = []
        for seed in SEEDS:
            agent = rl.Agent(
                env.observation_space, env.action_space, f"pets:model={kind}", seed=seed
            )
            agent.observe_table(random_steps(seed))
            found.append(rl.diagnose(agent, data=random_steps(seed + 100)))
        shares = np.array([each.calibration.filter(level=0.9)["coverage"] for each in found])
        growth = [each.uncertainty["uncertainty"] for each in found]
        cells = [f"{x.mean():.1%} ({x.min():.1%} to {x.max():.1%})" for x in shares.T[[0, 9]]]
        ratios = [each[-2] / each[0] for each in growth]
        cells += [f"{np.median(ratios):.0f} ({min(ratios):.0f} to {max(ratios):.0f})"]
        print(f"| `{kind}` | {' | '.join(cells)} |", flush=True)
        axes.plot(np.arange(1, 51), 100 * shares.mean(axis=0), label=kind, **canvas.pen(number))
    axes.axhline(90, color=canvas.COLORS[-1], ls=":")
    axes.set(xlabel="Steps ahead", ylabel="Percent within the 90% interval", ylim=(0, 100))
    axes.legend(frameon=False)


@cache
def random_steps(seed):
    result = rl.train(Windy, "sac:random_steps=9999", steps=1_000, eval_episodes=0, seed=seed)
    return result.agent.transitions()


def main():
    parts = {each.__name__: each for each in (models, horizons, gradients, calibration)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    given = parser.parse_args()
    for name in given.parts:
        figure, (axes,) = canvas.new_figure(1, 1, 3.2)
        parts[name](axes)
        figure.savefig(given.folder / f"{name}.png", dpi=80)
        print()


if __name__ == "__main__":
    main()
