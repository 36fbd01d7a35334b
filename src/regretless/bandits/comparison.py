"""The result of `simulate`: frames, words, plots and a report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from regretless.bandits.blocks import MOST_GROUPS, Outcome, Plan
from regretless.bandits.contextual.explaining import Driver, in_words, strongest
from regretless.bandits.policies.base import Policy
from regretless.bandits.policies.uniform import Uniform
from regretless.bandits.standings import Standings, measures, per_run
from regretless.errors import InputError, listing
from regretless.reports.formatting import (
    Display,
    Displayed,
    counted,
    percent,
    which_is_better,
    with_error,
)
from regretless.storage.atomic import PathLike

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

Plot = Literal["overview", "reward", "regret", "best_arm_share", "allocation", "study", "drivers"]
_CURVES = ("reward", "regret", "best_arm_share")
_BASELINE = "best fixed arm"


@dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    """How each policy fared. All met the same luck, so differences are paired run by run."""

    _plan: Plan
    _policies: Sequence[tuple[str, Policy]]
    _outcomes: Sequence[Outcome]
    _baseline: Outcome | None = None

    @property
    def seed(self) -> int:
        return self._plan.seed

    @property
    def leader(self) -> str:
        """The policy with the least regret."""
        return self._policies[self._standings.leader][0]

    def summary(self) -> "pl.DataFrame":
        """One row per policy, in the order given. `docs/reference.md` explains the columns."""
        import polars as pl

        kinds = {"policy": pl.String, "tied_with_leader": pl.Boolean}
        return pl.DataFrame(
            self._standings.rows,
            {key: kinds.get(key, pl.Float64) for key in self._standings.rows[0]},
        )

    def runs(self) -> "pl.DataFrame":
        """Each run's mean reward, regret and share on the best arm, to see the bad runs too."""
        import polars as pl

        frames = [
            pl.DataFrame(per_run(outcome.finals, self._plan.steps)).select(
                pl.lit(name).alias("policy"), pl.row_index("run"), pl.all()
            )
            for name, outcome in zip(self._unique_names, self._outcomes, strict=True)
        ]
        return pl.concat(frames)

    def curves(self) -> "pl.DataFrame":
        """Expected reward, regret and the share on the best arm, at up to 100 steps.

        Regret is cumulative; the others are averages since the step before. With contexts, the
        best fixed arm follows the policies.
        """
        import polars as pl

        steps, runs = self._plan.checkpoints, self._standings.runs
        spans = np.diff(steps, prepend=0)
        per = np.array([spans, np.ones(len(steps)), spans]).T
        frames = []
        baseline = [(_BASELINE, self._baseline)] if self._baseline else []
        for name, outcome in [*zip(self._unique_names, self._outcomes, strict=True), *baseline]:
            errors = np.sqrt(outcome.squares / (runs * (runs - 1) or math.nan))
            columns: dict[str, Any] = {"policy": [name] * len(steps), "step": steps}
            for curve, mean, error in zip(
                _CURVES, (outcome.mean / per).T, (errors / per).T, strict=True
            ):
                columns |= {curve: mean, f"{curve}_se": error}
            frames.append(pl.DataFrame(columns, nan_to_null=True))
        return pl.concat(frames)

    def allocation(self) -> "pl.DataFrame":
        """Each arm's share of the tries since the step before, at up to 100 steps.

        Arms that have no labels, or are more than ten, are told by their rank at the start.
        """
        import polars as pl

        steps, arms = self._plan.checkpoints, self._groups()
        frames = []
        for name, outcome in zip(self._unique_names, self._outcomes, strict=True):
            pulls = np.diff(outcome.pulls, axis=0, prepend=0)
            columns = {
                "policy": [name] * pulls.size,
                "step": np.repeat(steps, len(arms)),
                "arm": arms * len(steps),
                "share": (pulls / pulls.sum(axis=1, keepdims=True)).ravel(),
            }
            frames.append(pl.DataFrame(columns))
        return pl.concat(frames)

    def drivers(self) -> "pl.DataFrame":
        """`Bandit.drivers()` of the best contextual policy, at the end of the first run."""
        from regretless.bandits.summaries import drivers_frame

        return drivers_frame(self._explained[1])

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        plan = self._plan
        return {
            "problem": plan.problem.describe(),
            "goal": self._goal,
            **{key: getattr(plan, key) for key in ("steps", "delay", "batch", "seed")},
            "runs": self._standings.runs,
            "leader": self.leader,
            "policies": [dict(row) for row in self._standings.rows],
            "best_fixed_arm": self._baseline_row,
            "drivers": [driver._asdict() for driver in strongest(self._explained[1])],
            "verdict": self._standings.verdict(plan.sign),
            "notes": list(plan.problem.notes()),
        }

    def plot(self, kind: Plot = "overview") -> "Figure":
        """A Matplotlib figure; bands and bars are 95% intervals."""
        from regretless.reports import plots

        if kind == "overview" or kind in _CURVES:
            return plots.curves(self.curves(), _CURVES if kind == "overview" else [kind])
        if kind == "allocation":
            return plots.allocation(self.allocation())
        if kind == "drivers" and self._explained[1]:
            return plots.drivers(self.drivers())
        if kind == "drivers":
            raise InputError("Only a contextual policy on a problem with contexts has drivers.")
        if kind == "study" and (studies := self._studies()):
            return plots.study(studies)
        if kind == "study":
            raise InputError("A study needs one setting at several values, like 'ucb:c=0.5/1/2'.")
        raise InputError(f"There is no plot {kind!r}. Choose from {listing(get_args(Plot))}.")

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page."""
        from regretless.reports.pages import write_page

        kinds: dict[Plot, str] = {
            "regret": "Regret: reward lost against always choosing the best arm",
            "reward": "Reward per step",
            "best_arm_share": "Share of tries on the best arm",
            "allocation": "Where each policy sends its tries",
        }
        if self._explained[1]:
            kinds["drivers"] = f"What drives each arm, as {self._explained[0]} learned it"
        if self._studies():
            kinds["study"] = "Parameter study"
        write_page(path, self.display(), {title: self.plot(kind) for kind, title in kinds.items()})

    def display(self) -> Display:
        """The words and the table that the terminal, the notebook and the report all show."""
        plan, rows = self._plan, self._standings.rows
        facts = [
            f"{counted(self._standings.runs, 'run')} of {counted(plan.steps, 'step')}",
            f"seed {plan.seed}",
        ]
        facts += [f"rewards {plan.delay:,} steps late"] * (plan.delay > 0)
        facts += [f"in batches of {plan.batch:,}"] * (plan.batch > 1)
        facts.append(which_is_better(self._goal))

        def estimate(key: str) -> list[str]:
            return [with_error(row[key], row[f"{key}_se"]) for row in rows]

        behind = [
            "leader"
            if at == self._standings.leader
            else f"{text} tie"
            if row["tied_with_leader"]
            else text
            for at, (row, text) in enumerate(zip(rows, estimate("behind_leader"), strict=True))
        ]
        columns = {
            "Policy": [row["policy"] for row in rows],
            "Reward per step": estimate("mean_reward"),
            "Regret": estimate("regret"),
            "On best arm": [percent(row["best_arm_share"]) for row in rows],
            "Behind leader": behind,
        }
        if rows[0]["gain_over_uniform"] is not None:
            columns["Gain over uniform"] = [f"{row['gain_over_uniform']:+.1%}" for row in rows]
        if base := self._baseline_row:
            cells = [with_error(base[key], base[f"{key}_se"]) for key in ("mean_reward", "regret")]
            cells = [_BASELINE, *cells, percent(base["best_arm_share"])]
            for column, cell in zip_longest(columns.values(), cells, fillvalue=""):
                column.append(cell)  # type: ignore[union-attr]
        legend = (
            "± is one standard error. Regret is the expected reward lost in a run. "
            "A tie is a difference whose 95% interval includes 0."
        )
        title = f"Policies on {plan.problem.describe()}"
        return Display(
            title,
            ", ".join(facts),
            columns,
            self._standings.verdict(plan.sign),
            [*in_words(*self._explained), legend, *plan.problem.notes()],
        )

    @property
    def _goal(self) -> str:
        return "maximize" if self._plan.sign > 0 else "minimize"

    @cached_property
    def _standings(self) -> Standings:
        names, kinds = zip(*((name, type(each)) for name, each in self._policies), strict=True)
        uniform = kinds.index(Uniform) if Uniform in kinds else None
        return Standings(names, [each.finals for each in self._outcomes], self._plan.steps, uniform)

    @cached_property
    def _baseline_row(self) -> dict[str, Any] | None:
        return measures(self._baseline.finals, self._plan.steps) if self._baseline else None

    @cached_property
    def _explained(self) -> tuple[str, Sequence[Driver]]:
        rows = zip(self._standings.rows, self._outcomes, strict=True)
        found = [(row["regret"], row["policy"], each.drivers) for row, each in rows if each.drivers]
        return min(found, key=lambda each: each[0])[1:] if found else ("", ())

    @cached_property
    def _unique_names(self) -> list[str]:
        names = [name for name, _ in self._policies]
        return [
            f"{name} ({at + 1})" if name in names[:at] else name for at, name in enumerate(names)
        ]

    def _groups(self) -> list[str]:
        arms = self._plan.arms
        if not self._plan.by_rank:
            return [str(arm) for arm in arms]
        ranks = ["best", "2nd", "3rd", *(f"{rank}th" for rank in range(4, MOST_GROUPS + 1))]
        return ranks[: len(arms)] if len(arms) <= MOST_GROUPS else [*ranks[:-1], "the rest"]

    def _studies(self) -> dict[str, list[tuple[float, float, float]]]:
        """For each setting that varies while the others stay: its values, regrets and errors."""
        lines: dict[str, dict[float, tuple[float, float, float]]] = {}
        for (_, policy), row in zip(self._policies, self._standings.rows, strict=True):
            for key in sorted(policy.model_fields_set):
                if type(value := getattr(policy, key)) in (int, float):
                    name = policy.spelled(varying=key)
                    lines.setdefault(name, {})[value] = value, row["regret"], row["regret_se"] or 0
        return {name: sorted(line.values()) for name, line in lines.items() if len(line) > 1}
