"""Where an experiment stands, in figures that cost the same however long its log is."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from regretless.live.keeper import Keeper
from regretless.live.messages import Ask
from regretless.live.plan import Plan
from regretless.reports.formatting import (
    Display,
    Displayed,
    chance,
    percent,
    quoted,
    rounded,
    which_is_better,
)

MOST_SHOWN = 50


@dataclass(frozen=True, repr=False)
class Status(Displayed):
    """`decisions` and `rewards` count all that were received, and `late` those after the wait.

    `pending` counts the decisions that have not been learned.
    """

    name: str
    plan: Plan
    decisions: int
    rewards: int
    late: int
    pending: int
    _summary: pl.DataFrame

    @classmethod
    def of(cls, keeper: Keeper) -> Self:
        with keeper.settled() as ledger:
            head, plan, model = ledger.head, keeper.plan, keeper.model
            shares: list[float | None] = [None] * len(plan.arms)
            if not model.is_contextual:
                split = keeper.probabilities(ledger, Ask())
                shares = [split.get(arm, 0.0) for arm in plan.arms]
            summary = model.bandit.summary().with_columns(
                share=pl.Series(shares, dtype=pl.Float64),
                status=pl.Series(map(plan.status_of, range(len(plan.arms)))),
            )
            counts = head.decisions, head.rewards, head.late, keeper.pending(head)
        return cls(head.name, plan, *counts, summary)

    def summary(self) -> pl.DataFrame:
        """A `Bandit`'s summary, with each arm's status and, without contexts, its next share."""
        return self._summary

    def to_dict(self) -> dict[str, Any]:
        """What `GET /experiments/{name}` answers."""
        settings = self.plan.model_dump(exclude={"arms", "paused", "retired", "seed"})
        counts = {key: getattr(self, key) for key in ("decisions", "rewards", "pending", "late")}
        arms = self._summary.to_dicts()
        return {
            "name": self.name,
            **settings,
            "control": self.plan.baseline,
            **counts,
            "arms": arms,
        }

    def shown(self) -> list[int]:
        """The positions of the arms that a table has room for."""
        if self._summary.height <= MOST_SHOWN:
            return list(range(self._summary.height))
        chances = self._summary["prob_best"]
        return chances.arg_sort(descending=True, nulls_last=True).head(MOST_SHOWN).to_list()

    def display(self) -> Display:
        plan, arms = self.plan, self._summary.to_dicts()
        shown = [arms[at] for at in self.shown()]
        scale = max(abs(arm["mean"] or 0) for arm in arms)

        def number(value: float | None) -> str:
            return "" if value is None else rounded(value, scale, 3)

        columns = {
            "Arm": [str(arm["arm"]) for arm in shown],
            "Status": [arm["status"] for arm in shown],
            "Learned from": [f"{arm['count']:,}" for arm in shown],
            "Mean": [number(arm["mean"]) for arm in shown],
            "Chance of being best": [
                "" if arm["prob_best"] is None else chance(arm["prob_best"]) for arm in shown
            ],
        }
        if shown[0]["share"] is not None:
            columns["Share now"] = [percent(arm["share"]) for arm in shown]
        wait = "" if plan.wait_seconds is None else f" within {_duration(plan.wait_seconds)}"
        verdict = (
            f"Decisions: {self.decisions:,}, of which {self.pending:,} are pending. "
            f"Rewards: {self.rewards:,}, of which {self.late:,} came late."
        )
        notes = ["Means and chances are the bandit's beliefs, and no test of a difference."]
        notes += [f"The {MOST_SHOWN} likeliest arms are shown."] * (len(arms) > MOST_SHOWN)
        return Display(
            self.name,
            f"{plan.reward_mode}{wait}, policy {plan.policy}, {which_is_better(plan.goal)}"
            + f", holdout {percent(plan.holdout)}" * bool(plan.holdout)
            + ("" if plan.winner is None else f", stopped on {quoted(plan.winner)}"),
            columns,
            verdict,
            notes,
        )


def _duration(seconds: float) -> str:
    """
    >>> _duration(5400), _duration(86_400)
    ('90 minutes', '1 day')
    """
    units = {"day": 86_400, "hour": 3_600, "minute": 60}
    unit = next((unit for unit, length in units.items() if seconds % length == 0), "second")
    count = seconds / units.get(unit, 1)
    return f"{count:,.10g} {unit}{'s' * (count != 1)}"
