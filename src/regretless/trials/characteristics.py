"""What `trial` found: a design's operating characteristics."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from regretless._version import __version__
from regretless.bandits.checks import whole
from regretless.errors import InputError, listing
from regretless.limits import MOST_RUNS
from regretless.reports.formatting import Display, Displayed, from_rows, percent, quoted
from regretless.storage.atomic import PathLike
from regretless.trials import tabulation, words
from regretless.trials.conduct import Conduct
from regretless.trials.design import Design
from regretless.trials.measures import ENDINGS, IMBALANCE
from regretless.trials.running import simulated, truth_of
from regretless.trials.state import Ending

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Kind = Literal["comparison", "endings", "examples"]
_TITLES: dict[Kind, str] = {
    "comparison": "The design beside equal randomization",
    "endings": "When and how trials end",
    "examples": "Example trials: each patient's probabilities of assignment",
}
_MOST_DRAWN = 12  # scenarios
_STATUS = (
    "These are simulated results, under the stated scenarios only. The software has no regulatory "
    "validation."
)


@dataclass(frozen=True, repr=False)
class Characteristics(Displayed):
    """How a design behaves in each scenario. After a calibration, `design` has its threshold."""

    design: Design
    _facts: dict[str, Any]

    @property
    def seed(self) -> int:
        return int(self._facts["seed"])

    def summary(self, *, equal: bool = False) -> pl.DataFrame:
        """One row for each scenario, under the design or under equal randomization."""
        rows = self._facts["equal_randomization" if equal else "scenarios"]
        numbers = [key for key in rows[0] if key not in ("scenario", "arms", "looks")]
        return pl.DataFrame(rows, {"scenario": pl.String} | dict.fromkeys(numbers, pl.Float64))

    def example(self, scenario: str, run: int = 0) -> pl.DataFrame:
        """The log of one simulated trial, as `analyze` and `allocate` read it."""
        conduct = self._example(scenario, whole("run", run, 0, MOST_RUNS))
        log, exits = conduct.log(), conduct.timeline.exits
        rewards = self.design.oriented(conduct.trials.outcomes[0, : log.height])
        log = log.insert_column(2, pl.Series("reward", rewards).fill_nan(None))
        if exits is not None:
            log = log.with_columns(outcome_time=exits[0, : log.height])
        return log.with_columns(lost=np.isnan(rewards)) if self.design.dropout else log

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        about = {"verdict": self._verdict(), "design": words.in_words(self.design)}
        return about | deepcopy(self._facts) | {"notes": self._notes(), "version": __version__}

    def plot(self, kind: Kind = "comparison") -> "Figure":
        """A Matplotlib figure: "comparison", "endings" or "examples"."""
        from regretless.reports import trial_plots

        design, own = self.design, self._facts["scenarios"][:_MOST_DRAWN]
        if kind == "comparison":
            titles = {
                "power": "Power",
                "false_claim": "False claim",
                "mean_size": "Mean size",
                "best_arm_share": "On the best arm",
            }
            titles = {k: v for k, v in titles.items() if any(row[k] for row in own)}
            equal = self._facts["equal_randomization"][:_MOST_DRAWN]
            return trial_plots.beside_equal(own, equal, titles)
        if kind == "endings":
            ways = [way for way in ENDINGS if any(row[way] for row in own)]
            ended = {
                row["scenario"]: {way: [look[way] for look in row["looks"]] for way in ways}
                for row in own
            }
            return trial_plots.endings(ended, design.looks)
        if kind != "examples":
            raise InputError(f"The plots are {listing(_TITLES)}, not {kind!r}.")
        chances = {}
        for name, run in ((row["scenario"], run) for row in own[:6] for run in range(3)):
            trials = self._example(name, run).trials
            ending = Ending(trials.ending[0]).name.lower()
            title = f"{name}, trial {run + 1}\t{ending}, {trials.size[0]:,} patients"
            chances[title] = trials.chances[0, : trials.size[0]]
        return trial_plots.examples(chances, design.arms, design.size)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page, to attach to a protocol."""
        from regretless.reports.pages import write_page

        design, display = self.design, self.display()
        truths = [
            {"True values by scenario": name} | words.of_scenario(design, scenario)
            for name, scenario in design.scenarios.items()
        ]
        tables = {"How trials end": display.columns}
        tables |= tabulation.others(design, self._facts, with_arms=True)
        display = replace(display, columns=from_rows(truths), further=tables)
        figures = {title: self.plot(kind) for kind, title in _TITLES.items()}
        write_page(path, display, figures, words.in_words(design) | {"Status": _STATUS})

    def display(self) -> Display:
        """The words and the tables that the terminal, the notebook and the report all show."""
        design, facts = self.design, self._facts
        return Display(
            f"Operating characteristics of {design.name}",
            f"{facts['runs']:,} trials a scenario, up to {design.size:,} patients, "
            f"{design.direction}, seed {self.seed}",
            tabulation.endings(design, facts),
            self._verdict(),
            self._notes(),
            further=dict(tabulation.others(design, facts, with_arms=False)),
        )

    def _example(self, scenario: str, run: int) -> Conduct:
        if scenario not in self.design.scenarios:
            known = listing(self.design.scenarios)
            raise InputError(f"There is no scenario {scenario!r}. The scenarios are {known}.")
        truth, runs = truth_of(self.design, self.design.scenarios[scenario]), range(run, run + 1)
        conduct = simulated(
            self.design, truth.means[None], truth.sd, self.seed, runs, recording=True
        )
        return conduct.follow_up()

    def _verdict(self) -> str:
        facts, rules, said = self._facts, self.design.stopping, []
        if calibration := facts["calibration"]:
            also = ""
            if rules.inferiority and not self.design.control:
                also = f" and inferiority = {words.thresholds(rules.inferiority)}"
            said.append(
                f"With superiority = {words.thresholds(rules.superiority)}{also}, false claims "
                f"stay under {percent(calibration['target'])}: at most "
                f"{percent(calibration['false_claim'])} on fresh seeds."
            )
        elif rules.superiority or (rules.inferiority and not self.design.control):
            steady, drifting = (self._most_false_claims(trend=each) for each in (False, True))
            trend = "" if drifting is None else f", and {percent(drifting)} with a time trend"
            said.append(f"In null scenarios, false claims reach {percent(steady or 0)}{trend}.")
        else:
            said.append("The design has no threshold for superiority, so it makes no claims.")
        pairs = zip(facts["scenarios"], facts["equal_randomization"], strict=True)
        for own, equal in [pair for pair in pairs if pair[0]["best_arm_share"] is not None][:3]:
            power = ""
            if own["power"] or equal["power"]:
                power = f"power is {percent(own['power'])} ({percent(equal['power'])}) and "
            said.append(
                f"In {quoted(own['scenario'])}, {power}{percent(own['best_arm_share'])} "
                f"({percent(equal['best_arm_share'])}) of patients get a best arm."
            )
        return " ".join(said + ["Equal randomization is in brackets."] * (len(said) > 1))

    def _most_false_claims(self, *, trend: bool) -> float | None:
        cases = [
            case for case in self._facts["time_trends"] if (case["trend"] is not None) == trend
        ]
        return max((case["false_claim"] for case in cases), default=None)

    def _notes(self) -> list[str]:
        design, facts = self.design, self._facts
        claim = "better than the control at the time" if design.control else "the best"
        calibration, scenarios = facts["calibration"], facts["scenarios"]
        thresholds = "the same thresholds"
        if calibration:
            own = words.thresholds(calibration["equal_superiority"])
            thresholds = f"its own calibrated threshold, {own}"
        notes = [
            "± is the Monte Carlo standard error. Equal shares is equal randomization with the "
            f"same looks and {thresholds}.",
            f"Power is the chance that an arm is rightly declared {claim}, and a false claim that "
            "any is wrongly, however the trial ends.",
            f"A large imbalance gives a worse arm {IMBALANCE:.0%} of all patients more than the "
            "best. Sizes and outcomes count everyone randomized.",
            "Bias and coverage are those of the plain difference and its classical 95% interval, "
            f"for the best other arm against {quoted(design.control or design.arms[0])}. Adaptive "
            "shares and early stopping both distort them; analyze has intervals that hold.",
        ]
        if design.control and len(design.arms) > 2:
            notes.append("A trial ends undecided if two arms remain, even if one beat the control.")
        if kept := max(row["control_kept"] or 0 for row in scenarios):
            notes.append(
                f"Superiority includes trials, up to {percent(kept)}, that keep the control "
                "because the last other arm was inferior. That is no claim."
            )
        if relaxed := max(row["cap_relaxed"] for row in scenarios):
            notes.append(
                f"In up to {percent(relaxed)} of trials, dropped arms made max_share impossible, "
                "and it was raised as little as possible."
            )
        if calibration:
            notes.append(
                "The threshold takes effect in a real trial once it is copied into the design's "
                "[stopping]."
            )
        if calibration and not design.trend_check:
            notes.append("The design opts out of time trends, so the calibration ignores them.")
        if facts["ceiling"]:
            notes.append(
                "No design can beat the Bayes-optimal one on average over the priors. It has no "
                "delay or limits. Where a trial stops early, the remaining patients get its choice."
            )
        return notes
