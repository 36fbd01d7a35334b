"""What `analyze` found."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from regretless.analysis import sequences
from regretless.analysis.checks import Check
from regretless.analysis.pairs import Interval, Pair
from regretless.bandits.state import Goal, sign_of
from regretless.reports.formatting import (
    Display,
    Displayed,
    as_control,
    counted,
    from_rows,
    quoted,
    rounded,
    which_is_better,
)
from regretless.storage.atomic import PathLike
from regretless.tables.assignments import Assignments

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ALPHA = 0.05
_MOST_SHOWN = 50
_MOST_PATHS = 6
_METHODS = {
    "confidence-sequence": (
        "A confidence sequence holds under adaptive assignment and drift, however often you look."
    ),
    "batch-stratified": (
        "The batch-stratified interval holds under adaptive assignment and drift, if the size was "
        "set in advance and this is the only look."
    ),
    "classical": (
        "The classical interval rests on your word that assignment never adapted and the size was "
        "set in advance."
    ),
}


class Effect(NamedTuple):
    """One arm against the control."""

    arm: int
    method: str  # of the interval
    pair: Pair
    left_early: bool
    found: Interval | None = None
    one_sided: float | None = None  # the randomization test's p-value
    is_over: bool = False  # by the design, so that this p-value is final
    cannot_tell: str | None = None
    misfit: str | None = None  # the check that it failed
    frailty: str | None = None


@dataclass(frozen=True, repr=False)
class Analysis(Displayed):
    """Each arm's effect against the control, and the checks of the log."""

    _log: Assignments
    _control: int
    goal: Goal
    _effects: list[Effect]
    _checks: list[Check]
    notes: list[str]

    @property
    def control(self) -> Hashable:
        return self._log.arms[self._control]

    @property
    def winner(self) -> Hashable | None:
        """The arm with the largest effect of those that beat the control, or the control if it
        beats them all."""
        if better := self._called("better"):
            return better[0]["arm"]  # type: ignore[no-any-return]
        return self.control if len(self._called("worse")) == len(self._effects) else None

    @property
    def verdict(self) -> str:
        """The answer in words, with any doubt that the checks raise."""
        doubts = [check["finding"] for check in self.checks if check["finding"]]
        return " ".join([self._answer(), *doubts]).strip()

    @cached_property
    def checks(self) -> list[dict[str, Any]]:
        """The checks that the log's columns allowed."""
        frail = [
            f"The effect of {quoted(self._log.arms[each.arm])} {each.frailty}."
            for each in self._effects
            if each.frailty
        ]
        found = [*self._checks, Check("one_row", " ".join(frail[:3]) or None)]
        if self._log.probabilities is not None:
            names = ["counts", "outcomes"] if np.isnan(self._log.rewards).any() else ["counts"]
            misfits = {
                e.misfit: f"The log cannot tell: {e.cannot_tell}." for e in self._effects[::-1]
            }
            found = [*(Check(name, misfits.get(name)) for name in names), *found]
        return [{"check": name, "passed": not text, "finding": text} for name, text in found]

    def summary(self) -> pl.DataFrame:
        """One row for each arm but the control, with the keys of `comparisons[]`."""
        numbers = ("effect", "low", "high", "p_value", "unadjusted_p_value", "plain_difference")
        kinds = dict.fromkeys(numbers, pl.Float64) | {"cannot_tell": pl.String}
        return pl.DataFrame(self._comparisons, schema_overrides=kinds, infer_schema_length=None)

    def history(self, points: int = 100) -> pl.DataFrame:
        """The confidence sequences as the log grew: arm, rows, effect, low and high."""
        parts = []
        for each in self._effects:
            if each.found and each.method == "confidence-sequence":
                ends = np.unique(np.linspace(0, len(each.pair.rows), points + 1).astype(int))[1:]
                path = sequences.path(each.pair, ALPHA / len(self._effects), ends)
                columns = {"arm": [self._log.arms[each.arm]] * len(ends)}
                columns |= {"rows": each.pair.rows[ends - 1] + 1}
                parts.append(
                    pl.DataFrame(columns | dict(zip(("effect", "low", "high"), path, strict=True)))
                )
        return (
            pl.concat(parts)
            if parts
            else pl.DataFrame(schema=["arm", "rows", "effect", "low", "high"])
        )

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "verdict": self.verdict,
            "winner": self.winner,
            "log": self._log.name,
            "rows": len(self._log),
            "control": self.control,
            "goal": self.goal,
            "comparisons": self._comparisons,
            "arms": self._arms,
            "checks": self.checks,
            "columns": self._log.columns,
            "notes": self.notes,
        }

    def plot(self) -> "Figure":
        """Each effect with its interval and, for confidence sequences, how they got there."""
        from regretless.reports import trial_plots

        shown = self.summary().head(_MOST_SHOWN)
        history = self.history() if len(self._effects) <= _MOST_PATHS else None
        return trial_plots.effects(shown, history, self.control, self.goal)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page."""
        from regretless.reports.pages import write_page

        write_page(path, self.display(), {"Effects against the control": self.plot()})

    def display(self) -> Display:
        """The words and the table that the terminal, the notebook and the report all show."""
        effects = {row["arm"]: row for row in self._comparisons}
        arms = sorted(self._arms, key=lambda row: row["arm"] != self.control)
        rows = [self._cells(row, effects.get(row["arm"])) for row in arms[:_MOST_SHOWN]]
        notes = [_METHODS[name] for name in dict.fromkeys(each.method for each in self._effects)]
        if early := [quoted(self._log.arms[each.arm]) for each in self._effects if each.left_early]:
            notes.append(
                f"The comparison of {', '.join(early[:5])} ended before the log did, so its size "
                "was not fixed, and it has a confidence sequence."
            )
        if (count := len(self._effects)) > 1:
            tests = " and p-values" * any(row["p_value"] is not None for row in self._comparisons)
            notes.append(f"Intervals{tests} allow for {count} comparisons, by Bonferroni's rule.")
        if self._effects[0].method != "classical":
            notes.append(
                "An effect is arm minus control where both could have been chosen. The plain means "
                "only describe the log: adaptive assignment biases their difference."
            )
        if passed := [check["check"].replace("_", " ") for check in self.checks if check["passed"]]:
            notes.append(f"Checks passed: {', '.join(passed)}.")
        notes += ["The other arms are in --json."] * (len(arms) > _MOST_SHOWN)
        return Display(
            f"Effects in {self._log.name}",
            f"{counted(len(self._log), 'row')}, {len(arms):,} arms, {which_is_better(self.goal)}",
            from_rows(rows),
            self.verdict,
            [*notes, *self.notes],
        )

    @cached_property
    def _arms(self) -> list[dict[str, Any]]:
        log = self._log
        known = ~np.isnan(log.rewards)
        counts, totals, pending, lost = (
            np.bincount(log.chosen, each, len(log.arms)).tolist()
            for each in (known, np.nan_to_num(log.rewards), log.pending, ~known & ~log.pending)
        )
        return [
            {
                "arm": arm,
                "count": int(counts[at]),
                "mean": totals[at] / counts[at] if counts[at] else None,
                "pending": int(pending[at]),
                "lost": int(lost[at]),
            }
            for at, arm in enumerate(log.arms)
        ]

    @cached_property
    def _comparisons(self) -> list[dict[str, Any]]:
        rows, count, sign = [], len(self._effects), sign_of(self.goal)
        for each in self._effects:
            effect, low, high, p_value = each.found or (None,) * 4
            tested = each.one_sided is not None and not each.misfit
            p_value = each.one_sided if tested else p_value
            result, final = "undecided", tested and each.is_over
            if each.found:
                worst, best = sorted((sign * each.found.low, sign * each.found.high))
                result = "worse" if best < 0 else "better" if worst > 0 and not final else result
            if final and (p_value or 0) * count <= ALPHA / 2:
                result = "better"
            own, other = (self._arms[arm]["mean"] for arm in (each.arm, self._control))
            rows.append(
                {
                    "arm": self._log.arms[each.arm],
                    "effect": effect,
                    "low": low,
                    "high": high,
                    "method": "randomization" if tested else each.method,
                    "interval_method": each.method,
                    "p_value": None if p_value is None else min(p_value * count, 1.0),
                    "unadjusted_p_value": p_value,
                    "result": result,
                    "decided_by": "p_value" if final and result != "worse" else "interval",
                    "rows": int(np.count_nonzero(each.pair.side)),
                    "plain_difference": None if own is None or other is None else own - other,
                    "cannot_tell": each.cannot_tell,
                }
            )
        return rows

    def _called(self, result: str) -> list[dict[str, Any]]:
        rows = [row for row in self._comparisons if row["result"] == result]
        return sorted(rows, key=lambda row: -sign_of(self.goal) * (row["effect"] or 0))

    def _answer(self) -> str:
        control, better, worse = quoted(self.control), self._called("better"), self._called("worse")
        said = [
            f"{quoted(row['arm'])} is {row['result']} than {control}{_evidence(row)}."
            for row in (better[:3] + worse)[:3]
        ]
        said += ["That does not rank the arms that beat it."] * (len(better) > 1)
        if not said and any(each.found for each in self._effects):
            rows = self._comparisons
            only = _evidence(rows[0]) if len(rows) == 1 else ""
            said = [f"No arm is shown to differ from {control}{only}."]
        unknown = [each for each in self._effects if each.cannot_tell and not each.misfit]
        return " ".join(
            said
            + [
                f"The log cannot tell the effect of {quoted(self._log.arms[each.arm])}: "
                f"{each.cannot_tell}."
                for each in unknown[:2]
            ]
        )

    def _cells(self, arm: dict[str, Any], row: dict[str, Any] | None) -> dict[str, str]:
        scale = max(abs(each["mean"] or 0) for each in self._arms)
        cells = {
            "Arm": as_control(arm["arm"]) if row is None else str(arm["arm"]),
            "Rewards": f"{arm['count']:,}",
            "Pending": f"{arm['pending']:,}" * bool(arm["pending"]),
            "Lost": f"{arm['lost']:,}" * bool(arm["lost"]),
            "Plain mean": "" if arm["mean"] is None else rounded(arm["mean"], scale),
        }
        if row:
            cells["Effect"], cells["95% interval"] = _numbers(row)
            cells["Rows compared"] = f"{row['rows']:,}"
            sides = "One" if row["method"] == "randomization" else "Two"
            cells[f"{sides}-sided p"] = "" if row["p_value"] is None else _p(row["p_value"])
        return cells


def _numbers(row: dict[str, Any]) -> tuple[str, str]:
    if row["effect"] is None:
        return "cannot tell", ""
    scale = (row["high"] - row["low"]) / 2
    effect, low, high = (rounded(row[key], scale, 2) for key in ("effect", "low", "high"))
    return effect, f"{low} to {high}"


def _p(value: float) -> str:
    return rounded(value, digits=2) if value >= 1e-6 else "<0.000001"


def _evidence(row: dict[str, Any]) -> str:
    effect, interval = _numbers(row)
    if row["decided_by"] == "p_value":
        return f" by the randomization test (one-sided p: {_p(row['p_value'])})"
    return f": the effect is {effect} ({interval})"
