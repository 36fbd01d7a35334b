"""An experiment's page: whether there is a winner, its traffic over time, and what is still out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Self

import polars as pl

from regretless.analysis.effects import Analysis
from regretless.errors import InputError
from regretless.live import inference
from regretless.live.counting import Counts, counts_in
from regretless.live.exporting import MOST_PROBABILITY_COLUMNS, Log, joined
from regretless.live.keeper import Keeper
from regretless.live.status import Status
from regretless.reports import live_plots
from regretless.reports.formatting import Display, quoted
from regretless.reports.pages import page_of

MOST_ANALYZED = 1_000_000  # rows, or with over ten arms ten times as many probabilities
_TOO_MANY = f"This page tests up to {MOST_PROBABILITY_COLUMNS} arms. For more, call analyze."


@dataclass(frozen=True)
class Overview:
    """`effects` and `gain` are analyses, or why there is none."""

    status: Status
    counts: Counts
    effects: Analysis | str
    gain: Analysis | str
    notes: list[str]

    @classmethod
    def of(cls, keeper: Keeper) -> Self:
        status, log = Status.of(keeper), Log(keeper)
        counts, arms = counts_in(log), len(log.plan.arms)
        most = MOST_ANALYZED * 10 // min(max(arms, 10), MOST_PROBABILITY_COLUMNS)
        rows = joined(log.decisions(counts.closed - most, counts.closed, bare=True))
        notes = [f"As of {datetime.fromtimestamp(log.head.clock, UTC):%Y-%m-%d %H:%M:%S} UTC."]
        if counts.closed - log.start > most:
            notes.append(
                f"The intervals are from the latest {most:,} decisions whose wait is over. "
                "analyze uses them all."
            )

        def tried(analysis: Callable[..., Analysis]) -> Analysis | str:
            try:
                return analysis(status.name, log.plan, rows)
            except InputError as error:
                return str(error)

        effects = tried(inference.effects) if arms <= MOST_PROBABILITY_COLUMNS else _TOO_MANY
        return cls(status, counts, effects, tried(inference.gain), notes)

    @property
    def verdict(self) -> str:
        """A sentence on whether there is a winner, and the evidence."""
        chosen, effects = self.status.plan.winner, self.effects
        evidence = effects if isinstance(effects, str) else effects.verdict
        if chosen is not None:
            return f"Stopped on {quoted(chosen)}. {evidence}"
        if effects is _TOO_MANY:
            return evidence
        if isinstance(effects, str) or effects.winner is None:
            return f"No winner yet. {evidence}"
        # Each arm is tested against the control only, so it has beaten no other arm by that alone.
        rivals = effects.summary().filter(pl.col("result") != "worse").height > 1
        return f"{quoted(effects.winner)} {'leads' if rivals else 'wins'}. {evidence}"

    def display(self) -> Display:
        standing, counts = self.status.display(), self.counts
        shown = self.status.shown()
        late = [counts.late.get(at, (0, 0)) for at in shown]
        further = {
            "Decisions, and what is still out": {
                "Arm": standing.columns["Arm"],
                "Decisions": [f"{counts.decisions[at]:,}" for at in shown],
                "Pending": [f"{counts.pending[at]:,}" for at in shown],
                "Late rewards": [f"{count:,}" for count, _ in late],
                "Their sum": [f"{total:,.10g}" * bool(count) for count, total in late],
            }
        }
        notes = [standing.verdict, *standing.notes]
        if isinstance(self.effects, Analysis):
            further["Against the control"] = dict(self.effects.display().columns)
            notes += self.effects.display().notes
        if isinstance(self.gain, Analysis):
            further["Gain over the holdout"] = dict(self.gain.display().columns)
        return replace(standing, verdict=self.verdict, notes=[*notes, *self.notes], further=further)

    def page(self, links: dict[str, str] | None = None) -> str:
        """Self-contained HTML. `links` holds addresses by their texts."""
        plan, figures = self.status.plan, dict[str, Any]()
        tested = [*self.effects.summary()["arm"]] if isinstance(self.effects, Analysis) else []
        if self.counts.traffic.height:
            arms = [*dict.fromkeys(map(str, [*tested, *plan.arms]))]  # so that the colors agree
            figures["Traffic over time"] = live_plots.traffic(self.counts.traffic, arms)
        if isinstance(self.effects, Analysis):
            figures["Effects against the control"] = self.effects.plot()
        return page_of(self.display(), figures, links=links)
