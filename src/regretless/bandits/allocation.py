"""`allocate`: how to split the next batch, given the results so far."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from regretless.bandits.beliefs.learning import repool
from regretless.bandits.policies.base import Policy
from regretless.bandits.policies.registry import as_policy
from regretless.bandits.policies.thompson import Thompson, beliefs_of
from regretless.bandits.state import Goal, State, sign_of
from regretless.bandits.summaries import summary_of
from regretless.errors import InputError, listing
from regretless.numerics.shares import with_floor
from regretless.reports.formatting import (
    Display,
    Displayed,
    chance,
    counted,
    in_common_digits,
    percent,
    quoted,
    which_is_better,
)
from regretless.storage.atomic import PathLike
from regretless.tables.export import write_csv
from regretless.tables.options import Reading
from regretless.tables.results import Results, read_results
from regretless.tables.sources import Source

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RESERVED_SHARE = 0.02
_SURE = 0.95
_MOST_SHOWN = 50
_BELIEFS = {
    "rate": "Beliefs are Beta posteriors of each arm's rate.",
    "revenue": "Rewards are 0 or an amount, so beliefs are conversion times amount.",
    "normal": "Beliefs are normal with unknown variance.",
}


@dataclass(frozen=True, repr=False)
class Allocation(Displayed):
    """Each arm's standing, and its share of the next batch."""

    _frame: pl.DataFrame
    source: str
    columns: dict[str, str]
    goal: Goal
    min_share: float
    belief: str
    notes: list[str]

    @property
    def shares(self) -> dict[Any, float]:
        return dict(self._frame.select("arm", "share").iter_rows())

    def summary(self) -> pl.DataFrame:
        """The columns arm, count, mean, low, high, prob_best, expected_loss and share."""
        return self._frame.clone()

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        keys = ("goal", "min_share", "belief", "columns", "notes")
        about = {key: getattr(self, key) for key in keys}
        return {"arms": self._frame.to_dicts(), "verdict": self._verdict(), **about}

    def write_csv(self, path: PathLike) -> None:
        """Write the summary so that a spreadsheet runs no arm's name as a formula."""
        write_csv(self._frame, path)

    def plot(self) -> "Figure":
        """A Matplotlib figure of the intervals and the shares."""
        from regretless.reports import plots

        return plots.standings(self._shown(), self.goal)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page."""
        from regretless.reports.pages import write_page

        write_page(path, self.display(), {"Results so far, and the next batch": self.plot()})

    def display(self) -> Display:
        """The words and the table that the terminal, the notebook and the report all show."""
        arms = self._shown()
        mean, low, high, loss = in_common_digits(
            *(arms[key].to_list() for key in ("mean", "low", "high", "expected_loss")),
            scale=(arms["high"] - arms["low"]).min(),
        )
        columns = {
            "Arm": [str(arm) for arm in arms["arm"]],
            "Tries": [f"{count:,}" for count in arms["count"]],
            "Mean": mean,
            "95% interval": [f"{a} to {b}" if a else "" for a, b in zip(low, high, strict=True)],
            "Chance best": [chance(value) for value in arms["prob_best"]],
            "Expected loss": loss,
            "Next share": [percent(value) for value in arms["share"]],
        }
        tries, count = int(self._frame["count"].sum()), self._frame.height
        facts = f"{counted(tries, 'try', 'tries')}, {counted(count, 'arm')}, "
        facts += f"no share under {self.min_share * 100:.3g}%, {which_is_better(self.goal)}"
        legend = "Expected loss is the reward per try that choosing that arm now would give up."
        notes = [f"{legend} {_BELIEFS[self.belief]}", *self.notes]
        if hidden := self._frame.height - arms.height:
            notes.append(f"The other {hidden:,} arms are in --json and --out.")
        return Display(f"Next batch for {self.source}", facts, columns, self._verdict(), notes)

    def _shown(self) -> pl.DataFrame:
        if self._frame.height <= _MOST_SHOWN:
            return self._frame
        return self._frame.sort("share", descending=True, maintain_order=True).head(_MOST_SHOWN)

    def _verdict(self) -> str:
        best = self._frame.row(self._frame["prob_best"].arg_max() or 0, named=True)
        better = f"A {'higher' if self.goal == 'maximize' else 'lower'} mean is better"
        arm, share = quoted(best["arm"]), percent(best["share"])
        if self._frame.height == 1:
            return f"{better}, but {arm} is the only arm, so it gets every try."
        if not best["count"]:
            return f"{better}, but {arm} has not been tried yet; give it {share} of the next batch."
        sure = ";" if best["prob_best"] >= _SURE else ", which is not yet sure;"
        return (
            f"{better}: the chance that {arm} is the best arm is {chance(best['prob_best'])}"
            f"{sure} give it {share} of the next batch."
        )


def allocate(
    source: Source,
    /,
    *,
    goal: Goal = "maximize",
    min_share: float | None = None,
    policy: Policy | str = "thompson",
    **reading: Any,
) -> Allocation:
    """Split the next batch by each arm's probability of being the best.

    Args:
        source: totals per arm or one row per try, as a path, a frame, or a list of them.
        goal: whether larger or smaller rewards are better.
        min_share: no arm gets less. By default 2% of the batch, spread over the arms.
        policy: `Thompson`, with priors if you have them, or `TopTwo` to find the best arm sooner.
        reading: which columns to take and how, such as `reward="clicks"`; see `docs/files.md`.

    >>> results = {"arm": ["a", "b"], "clicks": [40, 90], "impressions": [1000, 1000]}
    >>> allocate(results, min_share=0.1).shares
    {'a': 0.1, 'b': 0.9}
    """
    sign, policy = sign_of(goal), as_policy(policy)
    if not isinstance(policy, Thompson) or policy.discount or policy.window:
        raise InputError(
            f"allocate splits by thompson or top-two, without forgetting; not {policy}."
        )
    results = read_results(source, Reading(**reading))
    floor = _RESERVED_SHARE / len(results.arms) if min_share is None else min_share
    state = _state_of(results, policy, sign)
    beliefs = beliefs_of(policy, state)
    shares, notes = policy.probabilities(state)[:, 0], [results.describe(), *results.notes]
    untried = results.moments.size == 0
    if untried.any() and not untried.all() and not policy.model_fields_set - {"leader_share"}:
        # A flat prior would hand a new arm the whole batch wherever rates are low.
        shares = np.full(len(untried), untried.size**-1.0)
        state.available[untried], state.offered = 0, np.sum(~untried)
        shares[~untried] = policy.probabilities(state)[~untried, 0] * np.mean(~untried)
        names = listing(arm for arm, new in zip(results.arms, untried, strict=True) if new)
        notes.append(
            f"Nothing but the prior is known of {names}: an untried arm gets an even share."
        )
    frame = summary_of(state, beliefs).with_columns(
        expected_loss=beliefs.expected_loss(), share=with_floor(shares, floor)
    )
    return Allocation(frame, results.name, results.columns, goal, floor, beliefs.family, notes)


def _state_of(results: Results, policy: Policy, sign: float) -> State:
    """The state that the policy would be in after learning these results."""
    state, moments = policy.new_state(results.arms, 1, sign), results.effective
    state.learned[:, 0], state.count[:, 0] = results.moments.size, moments.size
    state.total[:, 0], state.nonzero[:, 0] = sign * moments.total, moments.nonzero
    state.squares[:, 0], state.cubes[:, 0] = moments.squares, sign * moments.cubes
    extremes = (moments.low, moments.high) if sign > 0 else (-moments.high, -moments.low)
    state.least[:, 0], state.greatest[:, 0] = extremes
    repool(state)
    return state
