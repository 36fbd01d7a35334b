"""`allocate --design`: where a real trial stands, and what comes next."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from regretless.errors import InputError
from regretless.reports.formatting import (
    Display,
    Displayed,
    as_control,
    chance,
    from_rows,
    percent,
    quoted,
    rounded,
)
from regretless.storage.atomic import PathLike
from regretless.tables.export import write_csv
from regretless.trials import words
from regretless.trials.design import Design

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SHOWN = 50
_LEGEND = (
    "Decisions are taken only at the design's looks. The chances use every outcome so far, are "
    "among the active arms, and decide nothing between looks."
)


@dataclass(frozen=True, repr=False)
class Interim(Displayed):
    """Which arms stay, whether to stop, the next shares, and any `assignments` asked for."""

    design: Design
    assignments: pl.DataFrame | None
    _facts: dict[str, Any]

    @property
    def stop(self) -> bool:
        return bool(self._facts["stop"])

    @property
    def shares(self) -> dict[str, float]:
        """The next patient's probabilities. All are 0 once the trial is full or has stopped."""
        return {row["arm"]: row["share"] for row in self._facts["arms"]}

    def summary(self) -> pl.DataFrame:
        """One row for each arm, with the keys of `arms[]`."""
        numbers = dict.fromkeys(("mean", "low", "high", "prob_best", "prob_better"), pl.Float64)
        return pl.DataFrame(self._facts["arms"], schema_overrides=numbers)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        listed = None if self.assignments is None else self.assignments.to_dicts()
        return {"verdict": self._verdict(), **self._facts, "assignments": listed}

    def write_csv(self, path: PathLike) -> None:
        """Write the assignments, with blank columns for their outcomes, or else the summary."""
        if self.assignments is None:
            write_csv(self.summary(), path)
        elif self.assignments.is_empty():
            raise InputError(f"Nobody is to be assigned, so {path} was not written.")
        else:
            blanks = {"reward": None, "outcome_time": None}
            write_csv(
                self.assignments.select("order", "arm", **blanks).hstack(
                    self.assignments.drop("order", "arm")
                ),
                path,
            )

    def plot(self) -> "Figure":
        """A Matplotlib figure of the posterior intervals and the shares."""
        from regretless.reports import plots

        return plots.standings(self.summary(), self.design.goal)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page."""
        from regretless.reports.pages import write_page

        figures = {"Results so far, and the next shares": self.plot()}
        write_page(path, self.display(), figures, words.in_words(self.design))

    def display(self) -> Display:
        """The words and the tables that the terminal, the notebook and the report all show."""
        facts, further, notes = self._facts, {}, [_LEGEND, *self._facts["notes"]]
        if facts["decisions"]:
            further["Decisions so far"] = from_rows(
                [
                    {
                        "Arm": each["arm"],
                        "Look": str(each["look"]),
                        "Outcomes": f"{self.design.looks[each['look'] - 1]:,}",
                        "Decision": each["decision"],
                    }
                    for each in facts["decisions"]
                ]
            )
        if self.assignments is not None and self.assignments.height:
            listed = self.assignments.select("order", "arm", "probability").head(_MOST_SHOWN)
            further[f"The next assignments, by seed {facts['seed']}"] = from_rows(
                [
                    {"Patient": str(order), "Arm": arm, "Probability": f"{probability:.4f}"}
                    for order, arm, probability in listed.iter_rows()
                ]
            )
            more = self.assignments.height > _MOST_SHOWN
            notes += ["The rest of the list is in --json and --out."] * more
        return Display(
            f"{facts['source']} under {self.design.name}",
            f"patients: {facts['patients']:,} of {self.design.size:,}, looks taken: "
            f"{facts['looks']} of {len(self.design.looks)}, {self.design.direction}",
            from_rows([self._cells(row) for row in facts["arms"]]),
            self._verdict(),
            notes,
            further=further,
        )

    def _cells(self, row: dict[str, Any]) -> dict[str, str]:
        def of(key: str, spell: Any) -> str:
            return "" if row[key] is None else str(spell(row[key]))

        return {
            "Arm": as_control(row["arm"]) if row["arm"] == self._facts["control"] else row["arm"],
            "Status": row["status"],
            "Outcomes": f"{row['count']:,}",
            "Pending": f"{row['pending']:,}",
            "Lost": f"{row['lost']:,}" * bool(row["lost"]),
            "Mean": of("mean", rounded),
            "Chance best": of("prob_best", chance),
            "Chance beats control": of("prob_better", chance),
            "Next share": percent(row["share"]),
        }

    def _verdict(self) -> str:
        facts = self._facts
        active = ", ".join(quoted(row["arm"]) for row in facts["arms"] if row["status"] == "active")
        if not self.stop:
            full = facts["patients"] == self.design.size
            now = "Enrollment is complete" if full else f"Continue with {active}"
            waiting = facts["next_look"] - facts["outcomes"]
            return (
                f"{now}. The next look is at {facts['next_look']:,} outcomes, {waiting:,} from now."
            )
        winner, look = facts["winner"], f"look {facts['looks']}"
        if facts["ending"] == "undecided":
            claim = f" {quoted(winner)} was declared better than the first control." * bool(winner)
            return f"Stop: the last look leaves {active} undecided.{claim}"
        if winner:
            return f"Stop: at {look}, {quoted(winner)} was declared better."
        if facts["ending"] == "superiority":
            return (
                f"Stop: after {look} only the control is left, as the last other arm was inferior."
            )
        return f"Stop: at {look} the trial ended for {facts['ending']}."
