"""The live object: one run of a policy, over the user's own labels."""

import copy
import threading
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np

from regretless.bandits import batches, checks, saving
from regretless.bandits.beliefs.learning import without_arm
from regretless.bandits.beliefs.tally import CELL, LANE
from regretless.bandits.policies.base import CHOOSE, LEARN, Policy
from regretless.bandits.policies.registry import as_policy
from regretless.bandits.policies.thompson import beliefs_of
from regretless.bandits.state import Goal, State, sign_of
from regretless.errors import InputError, listing
from regretless.limits import LARGEST_REWARD
from regretless.numerics.arrays import Ints
from regretless.numerics.compiling import entry
from regretless.numerics.streams import Purpose, resolve_seed, run_keys
from regretless.storage.archive import Place
from regretless.tables.contexts import Contexts, read_context, read_contexts

if TYPE_CHECKING:
    import polars as pl

    from regretless.bandits.contextual.learner import Learner

Arm = TypeVar("Arm", bound=Hashable)
_PLAIN_NUMBERS = (int, float, bool)


class Bandit(Generic[Arm]):
    """Choose among arms and learn from their rewards, which may come back late and in any order.

    `arms` are any distinct labels. `policy` is a policy or its spec. A context is a dict, a frame's
    row or a vector, or one of those for each arm. `arm_features` describes the arms, as a dict by
    arm or a table. A call that is refused changes nothing, and threads may share one bandit.

    >>> bandit = Bandit(["red", "green"], seed=1)
    >>> for _ in range(100):
    ...     arm = bandit.choose()
    ...     bandit.learn(arm, arm == "green")
    >>> bandit.probabilities()["green"] > 0.99
    True
    """

    def __init__(
        self,
        arms: Iterable[Arm],
        policy: Policy | str | None = None,
        *,
        goal: Goal = "maximize",
        seed: int | None = None,
        arm_features: Any = None,
    ) -> None:
        policy = as_policy("auto" if policy is None else policy)
        state = policy.new_state(checks.distinct_arms(arms), 1, sign_of(goal))
        state.key = run_keys(resolve_seed(seed), Purpose.CHOICES, range(1))
        state.detailed = state.live = 1  # `summary` needs them, whether or not the policy does.
        self._open(policy, state, None)
        if arm_features is not None:
            from regretless.tables.features import read_arm_features

            self._start_learner(Contexts.empty(1), read_arm_features(arm_features, self._labels))

    @property
    def arms(self) -> list[Arm]:
        return list(self._labels)

    @property
    def policy(self) -> Policy:
        return self._policy

    @property
    def goal(self) -> Goal:
        return "maximize" if self._sign > 0 else "minimize"

    def choose(self, context: Any = None, *, among: Iterable[Arm] | None = None) -> Arm:
        """Choose one arm, of all or of those in `among`."""
        self._lock.acquire()  # Here and in `learn`, `with` would add an eighth to the time.
        try:
            if among is not None:
                return self.choose_top(1, context, among=among)[0]
            if context is not None and self._learner is None:
                self._meet(read_context(context, self._labels))
            if self._learner is not None:
                self._learner.foresee(context, self._cells, self._lanes)
            self._choose(self._cells, self._lanes, self._arm)
            return self._labels[self._arm_view[0]]
        finally:
            self._lock.release()

    def learn(self, arm: Arm, reward: float, context: Any = None) -> None:
        """Learn the reward of one try, in its context. A try that earned nothing has reward 0."""
        if type(reward) not in _PLAIN_NUMBERS or not abs(reward) < LARGEST_REWARD:
            reward = checks.reward(reward)
        self._lock.acquire()
        try:
            try:
                position = self._positions[arm]
            except (KeyError, TypeError):
                raise checks.unknown_arm(arm, self._labels) from None
            if context is not None and self._learner is None:
                self._meet(read_context(context, self._labels, late=True))
            if self._learner is not None:
                self._learner.learn(context, position, self._sign * reward)
            self._arm_view[0], self._reward_view[0] = position, self._sign * reward
            self._learn(self._cells, self._lanes, self._arm, self._reward)
        finally:
            self._lock.release()

    def choose_top(
        self, k: int, context: Any = None, *, among: Iterable[Arm] | None = None
    ) -> list[Arm]:
        """Fill `k` slots with different arms. Each slot is a choice among those that are left."""
        with self._lock:
            offered = self._offered(among)
            most = len(self._labels) if offered is None else len(set(offered.tolist()))
            k, chosen = checks.whole("k", k, 1, most), []
            if context is not None and self._learner is None:
                self._meet(read_context(context, self._labels))
            with self._offering(offered):
                for _ in range(k):
                    chosen.append(self.choose(context))
                    self._cells[CELL.available, self._arm_view[0], 0] = 0
                    self._lanes[LANE.offered, 0] -= 1
            return chosen

    def choose_many(
        self, n: int, contexts: Any = None, *, among: Iterable[Arm] | None = None
    ) -> list[Arm]:
        """Make `n` choices, the same as `n` calls of `choose`, each with its row of `contexts`."""
        chosen = np.zeros(checks.whole("n", n, 0, 100_000_000), dtype=np.int64)
        with self._lock:
            offered, given = self._offered(among), self._met(contexts, len(chosen), "choices")
            with self._offering(offered):
                batches.choose_many(self._policy, self._state, self._learner, given, chosen)
            return list(map(self._labels.__getitem__, chosen.tolist()))

    def learn_many(
        self, arms: Iterable[Arm], rewards: Iterable[float], contexts: Any = None
    ) -> None:
        """Learn each arm's reward in turn or, if any row is bad, none of them."""
        values = self._sign * checks.rewards(rewards)
        with self._lock:
            positions = checks.positions(arms, self._positions)
            if len(positions) != len(values):
                raise InputError(f"There are {len(positions):,} arms but {len(values):,} rewards.")
            given = self._met(contexts, len(values), "rewards")
            batches.learn_many(self._policy, self._state, self._learner, given, positions, values)

    def probabilities(
        self, context: Any = None, *, among: Iterable[Arm] | None = None
    ) -> dict[Arm, float]:
        """The probability with which `choose` would now give each arm. It changes nothing."""
        with self._lock:
            learner = self._learner if among is None else None
            if (
                learner
                and not learner.policy.draws_weights
                and learner.memory.write(context, False)
            ):
                state = self._state.copy()  # A plain context of known features is the quick case.
                learner.foresee(context, state.cells, state.lanes)
                values = learner.policy.checked_probabilities(state)[:, 0].tolist()
                return dict(zip(self._labels, values, strict=True))
            given = None if context is None else read_context(context, self._labels)
            # The first context shapes the model, which only a copy may undergo here.
            own = self if given is None or self._knows_features else copy.copy(self)._meet(given)
            with own._offering(own._offered(among)):
                state, labels = own._state.copy(), own._labels
            values = batches.probabilities(own._policy, state, own._learner, given).tolist()
        return {labels[at]: values[at] for at in np.flatnonzero(state.available).tolist()}

    def drivers(self) -> "pl.DataFrame":
        """For each arm, how much each feature moves its expected reward, and when it does best."""
        from regretless.bandits.contextual.drivers import drivers_of
        from regretless.bandits.summaries import drivers_frame

        with self._lock:
            return drivers_frame(drivers_of(self._learner) if self._learner else [])

    def summary(self) -> "pl.DataFrame":
        """Each arm's count, mean, 95% interval (`low`, `high`) and probability of being best.

        With a discount or a window, all but the count describe the rewards that are remembered.
        """
        from regretless.bandits.summaries import summary_of

        with self._lock:
            state = self._state.copy()
        return summary_of(state, beliefs_of(self._policy, state))

    def add_arm(self, arm: Arm, features: Any = None, **prior: float) -> None:
        """Add an arm: with `features` if arms have them, or a prior for Thompson: `alpha=2`."""
        with self._lock:
            labels = checks.distinct_arms([*self._labels, arm])
            fresh = self._policy.for_new_arm(prior).new_state(labels[-1:], 1, self._sign)
            described = read_context({} if features is None else features, ())
            if described.names and not (self._learner and self._learner.arm_features.names):
                raise InputError("The other arms have no features. Give Bandit its arm_features.")
            state = self._state.with_arms(labels, np.hstack([self._cells, fresh.cells]))
            state.offered = len(labels)
            self._policy.welcome(state)
            if self._learner:
                self._learner.add_arm(labels[-1], described)
            self._adopt(state)

    def remove_arm(self, arm: Arm) -> None:
        """Remove an arm and its rewards. To rest one and keep them, leave it out of `among`."""
        with self._lock:
            (position,) = checks.positions([arm], self._positions)
            if len(self._labels) == 1:
                raise InputError(f"{arm!r} is the only arm. Add another before removing it.")
            state = without_arm(self._state, position)
            self._policy.farewell(state)
            if self._learner:
                self._learner.remove_arm(position)
            self._adopt(state)

    def save(self, path: Place) -> None:
        """Write the bandit to a file, atomically. Loaded, it continues exactly as this one does."""
        # Writing under the lock keeps an older state from replacing a newer one.
        with self._lock:
            saving.save(path, self._policy, self._state, self._learner)

    @classmethod
    def load(cls, path: Place, policy: type[Policy] | None = None) -> Self:
        """Read a saved bandit. If its policy is your own, pass that class."""
        bandit = cls.__new__(cls)
        bandit._open(*saving.load(path, policy))
        return bandit

    def parts(self) -> tuple[Policy, State, "Learner | None"]:
        """What the bandit is made of, uncopied. It is for the package's own use."""
        return self._policy, self._state, self._learner

    def __getstate__(self) -> Any:
        with self._lock:
            return self._policy, self._labels, *saving.parts_of(self._state, self._learner)

    def __setstate__(self, saved: Any) -> None:
        self._open(*saving.from_parts(*saved))

    def __repr__(self) -> str:
        return f"Bandit([{listing(self._labels)}], {str(self._policy)!r}, goal={self.goal!r})"

    def _open(self, policy: Policy, state: State, learner: "Learner | None") -> None:
        self._learner = learner
        self._policy, self._sign, self._lock = policy, float(state.sign[0]), threading.RLock()
        self._arm, self._reward = np.zeros(1, dtype=np.int64), np.zeros(1)
        # A memoryview reads and writes one number several times as fast as NumPy does.
        self._arm_view = self._arm.data
        self._reward_view: Any = self._reward.data
        self._adopt(state)

    def _adopt(self, state: State) -> None:
        if kernels := self._policy.kernels():
            self._choose, self._learn = entry(kernels.choose, CHOOSE), entry(kernels.learn, LEARN)
        else:
            self._choose, self._learn = self._policy.numpy_steps(state)
        self._state, self._cells, self._lanes = state, state.cells, state.lanes
        self._labels: list[Arm] = list(state.arms)  # type: ignore[arg-type]
        self._positions = {arm: position for position, arm in enumerate(self._labels)}

    @property
    def _knows_features(self) -> bool:
        return self._learner is not None and bool(self._learner.memory.names)

    def _met(self, contexts: Any, rows: int, what: str) -> Contexts | None:
        if contexts is None:
            return None
        given = read_contexts(contexts, self._labels, late=what == "rewards")
        if len(given) != rows:
            raise InputError(f"There are {rows:,} {what} but {len(given):,} contexts.")
        self._meet(given)
        return given

    def _meet(self, contexts: Contexts) -> Self:
        """Be ready for contexts like these. Empty ones need nothing but the tally."""
        if self._learner is None and contexts.names:
            self._start_learner(contexts, None)
        return self

    def _start_learner(self, contexts: Contexts, arm_features: Contexts | None) -> None:
        from regretless.bandits.contextual.learner import Learner

        if (policy := self._policy.for_contexts()) is None:
            raise InputError(
                f"The policy {self._policy} uses no context or features; auto and linucb do. "
                "To limit the arms, pass among=."
            )
        state = policy.informed_state(self._state)
        learner = Learner(policy, state, arm_features)
        learner.cells_of(contexts[:1])  # Whatever is refused is refused before anything changes.
        learner.check(contexts)
        self._policy, self._learner = policy, learner
        self._adopt(state)

    def _offered(self, among: Iterable[Arm] | None) -> Ints | None:
        offered = None if among is None else checks.positions(among, self._positions, "among")
        if offered is not None and not len(offered):
            raise InputError("among is empty, so there is no arm to choose.")
        return offered

    @contextmanager
    def _offering(self, offered: Ints | None) -> Iterator[None]:
        available, count = self._cells[CELL.available, :, 0], self._lanes[LANE.offered]
        try:
            if offered is not None:
                available[:] = 0
                available[offered] = 1
                count[0] = np.count_nonzero(available)
            yield
        finally:
            available[:], count[0] = 1, len(available)
