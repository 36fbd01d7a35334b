"""`Experiment`: a bandit whose decisions and rewards live in a database."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Self

from regretless.bandits.checks import listed
from regretless.bandits.policies.base import Policy
from regretless.bandits.state import Goal
from regretless.errors import ConflictError, InputError
from regretless.limits import MOST_LIVE_ARMS
from regretless.live import deciding, rewarding, upkeep
from regretless.live.keeper import Keeper, plan_in
from regretless.live.messages import ASK, ASKS, REPORT, REPORTS, Decision, Prefetch, Receipt
from regretless.live.plan import Arm, Change, Keep, RewardMode, check_name
from regretless.live.store.store import DEFAULT, Store
from regretless.reports.formatting import Display, Displayed
from regretless.storage.atomic import PathLike, replacing

if TYPE_CHECKING:
    import polars as pl

    from regretless.analysis.effects import Analysis
    from regretless.live.status import Status
    from regretless.tables.sources import Source


class Experiment(Displayed):
    """Create an experiment, or open the one of that name. `docs/experiments.md` is the manual.

    What a call returns is on disk. Threads, processes and servers may share an experiment, and a
    call that is refused changes nothing. Opening one changes nothing either: settings that are
    given must be ones that it has had.

    Args:
        reward_mode: "conversions" if only successes are reported, "outcomes" if every result is.
        wait_seconds: how long a reward may take. Conversions need it.
        keep: whether a decision earns the "first" of its rewards, or their "sum".
        min_share: no arm on offer gets less. By default 5%, spread over them.
        holdout: the share of decisions that get an even split, to measure the `gain`.
        control: the arm that `analyze` compares with; by default "control", or else the first.
        history: an old log to learn from at creation, with the `reading` options of `evaluate`.
        store: "sqlite:///FILE" or "postgresql://USER@HOST/DATABASE".

    >>> store = getfixture("tmp_path") / "live.db"
    >>> with Experiment("shop", ["a", "b"], reward_mode="outcomes", store=store) as shop:
    ...     decision = shop.decide(unit="visitor-17")
    ...     print(decision.probability, shop.reward(decision.id, 1).status)
    0.5 counted
    """

    def __init__(
        self,
        name: str,
        arms: Iterable[Arm] | None = None,
        policy: Policy | str | None = None,
        *,
        reward_mode: RewardMode | None = None,
        wait_seconds: float | None = None,
        keep: Keep | None = None,
        goal: Goal | None = None,
        min_share: float | None = None,
        holdout: float | None = None,
        control: Arm | None = None,
        seed: int | None = None,
        history: "Source | None" = None,
        store: PathLike | Store = DEFAULT,
        **reading: Any,
    ) -> None:
        self.name = check_name(name)
        settings = {"policy": policy, "reward_mode": reward_mode, "wait_seconds": wait_seconds}
        settings |= {"keep": keep, "goal": goal, "min_share": min_share, "holdout": holdout}
        settings |= {"control": control, "seed": seed}
        given: dict[str, Any] = {key: each for key, each in settings.items() if each is not None}
        if arms is not None:
            given["arms"] = listed("arms", arms, MOST_LIVE_ARMS + 1)
        if reading and history is None:
            raise InputError(f"An experiment has no setting {next(iter(reading))!r}.")
        self._owns_store = not isinstance(store, Store)
        self._store = store if isinstance(store, Store) else Store(store, create=arms is not None)
        try:
            if not upkeep.exists(self._store, name, given) and arms is not None:
                upkeep.create(self._store, name, given, history, reading)
            self.keeper = Keeper(self._store, name)
        except BaseException:
            self.close()
            raise

    def decide(
        self,
        context: Any = None,
        *,
        id: str | int | None = None,
        unit: str | int | None = None,
        among: Iterable[Arm] | None = None,
    ) -> Decision:
        """Draw an arm, and log it. An `id` or a `unit` that was seen before keeps its answer."""
        ask = ASK.python({"id": id, "unit": unit, "context": context, "among": among})
        return self._one_call(deciding.decide, [ask])[0]  # type: ignore[no-any-return]

    def decide_many(self, requests: Iterable[Mapping[str, Any]]) -> list[Decision]:
        """A decision for each dict of `decide`'s arguments, in one commit."""
        return self._one_call(deciding.decide, ASKS.python(requests))

    def prefetch(self, unit: str | int, context: Any = None) -> Prefetch:
        """The arm that `decide` will give this unit within a day. It counts as no exposure."""
        if (ask := ASK.python({"unit": unit, "context": context})).unit is None:
            raise InputError("A prefetch needs a unit, to keep the arm for.")
        return self._one_call(deciding.prefetch, [ask])[0]  # type: ignore[no-any-return]

    def reward(self, id: str | int, reward: float, event: str | int | None = None) -> Receipt:
        """Report a decision's reward. A retry counts once; a further reward needs its `event`."""
        report = REPORT.python({"id": id, "reward": reward, "event": event})
        return self._one_call(rewarding.reward, [report])[0]  # type: ignore[no-any-return]

    def reward_many(self, rewards: Iterable[Mapping[str, Any]]) -> list[Receipt]:
        """Report each dict of `reward`'s arguments in one commit or, if any is bad, none."""
        return self._one_call(rewarding.reward, REPORTS.python(rewards))

    def probabilities(
        self, context: Any = None, *, among: Iterable[Arm] | None = None
    ) -> dict[Arm, float]:
        """What a new unit outside the holdout would now be drawn from, the floor included."""
        ask = ASK.python({"context": context, "among": among})
        with self.keeper.settled() as ledger:
            return self.keeper.probabilities(ledger, ask)

    def status(self) -> "Status":
        """The settings, the counts of decisions and rewards, and the `summary`."""
        from regretless.live.status import Status

        return Status.of(self.keeper)

    def summary(self) -> "pl.DataFrame":
        """What was learned of each arm, as for a `Bandit`, with its `share` and `status`."""
        return self.status().summary()

    def display(self) -> Display:
        return self.status().display()

    def analyze(self, control: Arm | None = None) -> "Analysis":
        """Each arm against the control, by a method that lets you look at any time."""
        from regretless.live import exporting, inference

        log = exporting.Log(self.keeper)
        rows = exporting.joined(log.decisions(bare=True))
        return inference.effects(self.name, log.plan, rows, control)

    def gain(self) -> "Analysis":
        """What the policy earns over the holdout's even split, per decision."""
        from regretless.live import exporting, inference

        log = exporting.Log(self.keeper)
        return inference.gain(self.name, log.plan, exporting.joined(log.decisions(bare=True)))

    def report(self, path: PathLike) -> None:
        """Write the dashboard's page, as one self-contained file."""
        from regretless.live.overview import Overview

        with replacing(path) as file:
            file.write(Overview.of(self.keeper).page().encode())

    def log(self, *, rewards: bool = False) -> "pl.DataFrame":
        """One row for each decision or, with `rewards`, for each reward as it was reported."""
        from regretless.live import exporting

        log = exporting.Log(self.keeper)
        return exporting.joined(log.rewards() if rewards else log.decisions())

    def export(self, path: PathLike, *, rewards: bool = False) -> None:
        """Write `log` to a .csv or .parquet file, which `evaluate` and `analyze` read as it is."""
        from regretless.live import exporting

        log = exporting.Log(self.keeper)
        exporting.write(log.rewards() if rewards else log.decisions(), path)

    def change(self, **changes: Any) -> None:
        """Set `policy`, `min_share`, `holdout`, `control` or `winner`, all at once.

        The lists `add`, `pause`, `retire` and `resume` do what the methods for one arm do.
        """
        upkeep.change(self.keeper, Change(**changes))

    def add_arm(self, arm: Arm) -> None:
        """Offer a new arm. The others keep what they learned."""
        self.change(add=[arm])

    def pause_arm(self, arm: Arm) -> None:
        """Give an arm to no new unit. Units that have it keep it."""
        self.change(pause=[arm])

    def retire_arm(self, arm: Arm) -> None:
        """Give an arm to nobody. Units that had it get a new decision, logged as reassigned."""
        self.change(retire=[arm])

    def resume_arm(self, arm: Arm) -> None:
        """Offer a paused or retired arm again."""
        self.change(resume=[arm])

    def stop(self, winner: Arm | None = None) -> Arm:
        """Give everyone one arm: this one, or else the winner of `analyze`. Returns it."""
        from regretless.live.exporting import as_read

        if winner is None:
            analysis = self.analyze()
            if analysis.winner is None:
                raise ConflictError(f"There is no winner yet, so name an arm. {analysis.verdict}")
            with self.keeper.reading() as ledger:
                arms = plan_in(ledger).arms
            winner = arms[as_read(arms).index(str(analysis.winner))]
        self.change(winner=winner)
        return self.keeper.plan.arms[self.keeper.plan.position(winner)]

    def rebuild(self) -> None:
        """Forget what was learned, and learn it again from the log."""
        upkeep.rebuild(self.keeper)

    def prune(self, before: datetime | timedelta) -> int:
        """Remove the decisions from before a time, or older than an age. Returns how many.

        Their arms and rewards stay learned, but their units count as new, and their ids as unknown.
        """
        if not isinstance(before, datetime | timedelta):
            raise InputError(f"prune takes a datetime or a timedelta, not {before!r:.80}.")
        moment = datetime.now().astimezone() - before if isinstance(before, timedelta) else before
        return upkeep.prune(self.keeper, moment.timestamp())

    def erase(self, *units: str | int) -> int:
        """Remove these units' decisions and rewards, and unlearn them. Returns the decisions."""
        keys = [ask.unit for ask in ASKS.python([{"unit": unit} for unit in units])]
        if not keys or None in keys:
            raise InputError("Name the units to erase.")
        count = upkeep.rebuild(self.keeper, erased=[*filter(None, keys)])
        self._store.scrub()
        return count

    def delete(self) -> None:
        """Remove the experiment with its whole log, for good."""
        upkeep.delete(self.keeper)
        self._store.scrub()

    def close(self) -> None:
        """Let go of the connections. Nothing is lost without it."""
        if self._owns_store:
            self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _one_call(self, work: Callable[..., Sequence[Any]], messages: list[Any]) -> list[Any]:
        (answer,) = self.keeper.work([(work, messages)])
        if isinstance(answer, InputError):
            raise answer
        return answer
