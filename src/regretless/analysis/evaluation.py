"""The result of `evaluate`: a verdict, frames, a plot and a report."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from regretless.analysis.estimators import ESTIMATORS, Estimate, Findings
from regretless.bandits.state import sign_of
from regretless.reports.formatting import (
    Display,
    Displayed,
    counted,
    in_common_digits,
    percent,
    rounded,
    which_is_better,
)
from regretless.storage.atomic import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Kind = Literal["fixed", "learns", "saved"]
LEAST_EFFECTIVE_ROWS = 30
MOST_UNCOVERED = 0.05
_LEGEND = (
    "Believe the estimate on a policy's own line: dr (doubly robust) where a reward model makes it "
    "more precise, and otherwise snips (self-normalized). ips is unbiased but noisier, dm trusts "
    "the model alone, and replay keeps few rows. Untried is the share on arms never logged."
)


@dataclass(frozen=True, repr=False)
class Evaluation(Displayed):
    """What each policy would have earned for a decision, beside what the log did."""

    _name: str
    _facts: dict[str, Any]
    columns: dict[str, Any]
    _logged: Estimate
    _rewards_vary: bool
    _policies: Sequence[tuple[str, Findings]]
    _kinds: Mapping[str, Kind]
    notes: list[str]

    @property
    def winner(self) -> str | None:
        """The best of the policies that beat the logged one beyond chance, if any does."""
        return self._winners[0][0] if self._winners else None

    def summary(self) -> pl.DataFrame:
        """One row per policy, with the estimate to believe; null where the log cannot tell."""
        rows = [
            {
                "policy": row["policy"],
                "estimator": row["recommended"],
                **row["estimates"].get(row["recommended"], _numbers(None)),
                **{f"difference_{key}": value for key, value in row["difference"].items()},
                **{key: row[key] for key in ("effective_sample_size", "largest_weight", "untried")},
            }
            for row in self._rows
        ]
        kinds = {
            key: pl.String if key in ("policy", "estimator") else pl.Float64 for key in rows[0]
        }
        return pl.DataFrame(rows, kinds).rename({"difference_value": "difference"})

    def estimates(self) -> pl.DataFrame:
        """Every estimator's value and interval for every policy, believable or not."""
        rows = [
            (row["policy"], name, *numbers.values(), name == row["recommended"])
            for row in self._rows
            for name, numbers in row["estimates"].items()
        ]
        kinds = {"policy": str, "estimator": str, **dict.fromkeys(_numbers(None), float)}
        return pl.DataFrame(rows, kinds | {"recommended": bool}, orient="row")

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "verdict": self._verdict(),
            "winner": self.winner,
            "log": self._name,
            **self._facts,
            "columns": self.columns,
            "logged": _numbers(self._logged),
            "policies": self._rows,
            "notes": self.notes,
        }

    def plot(self) -> "Figure":
        """Each estimate with its 95% interval, against the logged policy's."""
        from regretless.reports import plots

        return plots.estimates(self.estimates(), _numbers(self._logged), self._facts["goal"])

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page."""
        from regretless.reports.pages import write_page

        write_page(path, self.display(), {"What each policy would have earned": self.plot()})

    def display(self) -> Display:
        """The words and the table that the terminal, the notebook and the report all show."""
        logged = _numbers(self._logged)
        scale = (logged["high"] or 0) - (logged["low"] or 0)
        lines = [["the logged policy", *_cells(logged, scale), "", "", ""]]
        for row in self._rows:
            best, untried, estimates = row["recommended"], row["untried"], row["estimates"]
            name, own, others = row["policy"], ["cannot tell", ""], {}
            if best:
                name, own = f"{name}, by {best}", _cells(estimates[best], scale)
                others["minus the log"] = row["difference"]
            if (untried or 0) <= MOST_UNCOVERED:
                others |= {f"by {key}": each for key, each in estimates.items() if key != best}
            sizes = [_size(row["effective_sample_size"]), rounded(row["largest_weight"], digits=3)]
            lines.append([name, *own, *sizes, "" if untried is None else percent(untried)])
            lines += [
                [f"  {label}", *_cells(numbers, scale), "", "", ""]
                for label, numbers in others.items()
                if numbers["value"] is not None
            ]
        headers = [
            "Policy",
            "Reward",
            "95% interval",
            "Effective rows",
            "Largest weight",
            "Untried",
        ]
        facts, better = self._facts, which_is_better(self._facts["goal"])
        return Display(
            f"Policies on the log {self._name}",
            f"{counted(facts['rows'], 'decision')}, {counted(facts['arms'], 'arm')}, {better}",
            dict(zip(headers, zip(*lines, strict=True), strict=True)),
            self._verdict(),
            [_LEGEND, *self.notes],
        )

    @cached_property
    def _rows(self) -> list[dict[str, Any]]:
        rows = []
        for name, found in self._policies:
            obstacle = self._obstacle(found)
            rows.append(
                {
                    "policy": name,
                    "effective_sample_size": found.effective_sample_size,
                    "largest_weight": found.largest_weight,
                    "mean_weight": found.mean_weight,
                    "untried": found.untried,
                    "rows": found.rows,
                    "replayed_rows": found.replayed,
                    "cannot_tell": obstacle,
                    "recommended": None if obstacle else found.recommended,
                    "difference": _numbers(None if obstacle else found.difference),
                    "estimates": {key: _numbers(found.estimates.get(key)) for key in ESTIMATORS},
                }
            )
        return rows

    def _obstacle(self, found: Findings) -> str | None:
        """Why the log cannot tell what this policy would earn."""
        if found.doubt:
            return found.doubt
        if (found.untried or 0) > MOST_UNCOVERED:
            return f"{percent(found.untried or 0)} of its choices are arms that the log never tried"
        if found.effective_sample_size < LEAST_EFFECTIVE_ROWS:
            size = _size(found.effective_sample_size)
            return f"the effective sample size is {size} of {found.rows:,} rows"
        if found.uncovered > MOST_UNCOVERED:
            return (
                f"its weights average {found.mean_weight:.2f} and not 1, so the logged policy "
                "never made some of its choices, or the probabilities are wrong"
            )
        if found.excess > MOST_UNCOVERED:
            return (
                f"its weights average {found.mean_weight:.2f} and not 1, so a probability is wrong"
            )
        return None if self._rewards_vary else "every reward is the same"

    @cached_property
    def _winners(self) -> list[tuple[str, Estimate]]:
        """From the best down. With several policies the test is stricter, by Bonferroni's rule."""
        sign = sign_of(self._facts["goal"])
        z = NormalDist().inv_cdf(1 - 0.025 / len(self._policies))
        better = [
            (name, found.difference)
            for name, found in self._policies
            if found.difference and not self._obstacle(found)
            if min(sign * end for end in found.difference.interval(z))
            > 1e-9 * abs(self._logged.value)
        ]
        return sorted(better, key=lambda pair: -sign * pair[1].value)

    def _verdict(self) -> str:
        unknown = [row for row in self._rows if row["cannot_tell"]]
        sentences = [
            f"The log cannot tell what {row['policy']} would earn: {row['cannot_tell']}."
            for row in unknown[:3]
        ]
        sentences += [f"Nor can it for {len(unknown) - 3:,} more."] * (len(unknown) > 3)
        if len(unknown) < len(self._rows):
            sentences.append(self._finding("Of the others, " if unknown else ""))
        return " ".join(sentences)

    def _finding(self, opening: str) -> str:
        if not self._winners:
            answered = [row for row in self._rows if row["recommended"]]
            sign = sign_of(self._facts["goal"])
            worse = "high" if sign > 0 else "low"
            if len(answered) == 1 and sign * answered[0]["difference"][worse] < 0:
                return f"{opening}{answered[0]['policy']} would have done worse than the log."
            return (
                f"{opening}{'no' if opening else 'No'} policy beats the logged one beyond chance."
            )
        (name, gain), *_ = self._winners
        low, high = gain.interval()
        size, ends = abs(gain.value), sorted((abs(low), abs(high)))
        (shown,), (first, last) = in_common_digits([size], ends, scale=high - low)
        finding = (
            f"{opening}{name} would have earned {shown} {'more' if gain.value > 0 else 'less'} per "
            f"decision than the logged policy ({first} to {last})."
        )
        close = [
            row["policy"]
            for row in self._rows
            if row["recommended"] and row["policy"] != name
            if row["difference"]["low"] <= high and row["difference"]["high"] >= low
        ]
        overlap = f" Its interval overlaps that of {', '.join(close)}." * bool(close)
        return finding + self._proviso(name) + overlap

    def _proviso(self, name: str) -> str:
        if self._kinds[name] != "learns":
            return " That holds if it never learned from these rows." * (
                self._kinds[name] == "saved"
            )
        row = next(row for row in self._rows if row["policy"] == name)
        believed, replay = (row["estimates"][key] for key in (row["recommended"], "replay"))
        proviso = " That is if it learns from all earlier rows of the log"
        if replay["low"] is None or replay["low"] <= believed["value"] <= replay["high"]:
            return f"{proviso}."
        value, interval = _cells(replay, replay["high"] - replay["low"])
        return f"{proviso}; from its own choices alone, replay gives it {value} ({interval})."


def _numbers(estimate: Estimate | None) -> dict[str, Any]:
    values = (estimate.value, *estimate.interval()) if estimate else (math.nan,) * 3
    finite = [value + 0.0 if math.isfinite(value) else None for value in values]
    return dict(zip(("value", "low", "high"), finite, strict=True))


def _cells(numbers: dict[str, Any], scale: float) -> list[str]:
    ((value, low, high),) = in_common_digits(list(numbers.values()), scale=scale)
    return [value, f"{low} to {high}" if low else ""]


def _size(rows: float) -> str:
    return f"{rows:,.0f}" if rows >= 10 or not rows else f"{rows:.1f}"
