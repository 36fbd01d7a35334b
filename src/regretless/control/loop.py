"""The training loop of every agent: collect a real step, learn, and now and then evaluate."""

import statistics
import time
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from regretless.control.agent import Agent, checked_reward
from regretless.control.envs import Env
from regretless.control.episodes import Episodes
from regretless.control.transitions import Transitions
from regretless.errors import DivergenceError, InputError
from regretless.numerics.arrays import Floats
from regretless.numerics.workers import Report

_SECONDS_PER_CHECKPOINT = 30.0


@dataclass(frozen=True)
class Schedule:
    steps: int
    eval_every: int
    eval_episodes: int
    episode_steps: int | None

    def points(self, after: int = 0) -> int:
        """How many evaluations come after this step."""
        every = self.eval_every
        return -(-self.steps // every) - after // every if after < self.steps else 0


class Keeper(Protocol):
    """Where a run's transitions and checkpoints go."""

    #: What an error says of it.
    whereabouts: str

    def append(self, rows: Floats) -> None: ...
    def save(self, agent: Agent) -> None: ...


class Run:
    """One agent's training. `trial_env` is where it is evaluated, and may be `env` itself.

    The agent's notes keep what a resumed run needs: its `metrics`, its `seconds` of training, how
    many transitions were `logged` and not collected, and the `cuts` at which episodes were left.
    Each real step is 1 of work to `report`.
    """

    def __init__(
        self,
        agent: Agent,
        env: Env,
        trial_env: Env,
        schedule: Schedule,
        keeper: Keeper | None,
        report: Report,
    ) -> None:
        self.agent = agent
        self._training, self._trials = (
            Episodes(each, schedule.episode_steps, agent.notes.setdefault(name, {}))
            for name, each in (("training", env), ("trials", trial_env))
        )
        self._schedule, self._keeper, self._notes = schedule, keeper, agent.notes
        self._report = report
        self._clock = self._saved = time.monotonic()

    @property
    def step(self) -> int:
        return len(self.agent) - int(self._notes["logged"])

    def train(self, kept: Floats | None) -> None:
        """Learn what the agent lacks of the transitions that were `kept`, and then collect more."""
        try:
            self._report(max(self.step, 0))
            if kept is not None:
                logged = kept[len(self.agent) : self._notes["logged"]]
                self.agent.take(logged, lambda: self._report(0))
                for at in range(len(self.agent), len(kept)):
                    self.agent.take(kept[at : at + 1])
                    self._report(1)
            self._collect()
        except DivergenceError as error:  # Its last updates may be astray, so they are not saved.
            raise DivergenceError(f"{error}{self._whereabouts()}") from None
        except InputError as error:
            self._checkpoint()
            raise InputError(f"At step {self.step + 1:,}: {error}{self._whereabouts()}") from error
        except BaseException:
            self._checkpoint()
            raise

    def _collect(self) -> None:
        agent, env, schedule = self.agent, self._training, self._schedule
        observation: Any = None
        self._abandon_episode()
        seed: int | None = self._seed(0, self.step)
        while True:
            is_last = self.step >= schedule.steps
            if (is_last or self.step % schedule.eval_every == 0) and self.step > self._measured:
                self._measure()
                if self._trials.env is env.env and schedule.eval_episodes:
                    observation = None
                    self._abandon_episode()
            if is_last:
                return self._checkpoint()
            if observation is None:
                observation, seed = env.reset(seed), None
            action = agent.act(observation, explore=True)
            following, reward, terminated, truncated = env.step(action)
            rows = agent.rows_of(observation, action, reward, following, terminated, truncated)
            if self._keeper:
                self._keeper.append(rows)
            agent.check(rows)
            agent.take(rows)
            observation = None if terminated or truncated else following
            self._report(1)
            if time.monotonic() > self._saved + _SECONDS_PER_CHECKPOINT:
                self._checkpoint()

    def _abandon_episode(self) -> None:
        self._notes["cuts"].append(self.step)

    @property
    def _measured(self) -> int:
        return int(self._notes["metrics"][-1]["step"]) if self._notes["metrics"] else 0

    def _measure(self) -> None:
        self._tick()
        returns = [self._episode(number) for number in range(self._schedule.eval_episodes)]
        self._clock, own = time.monotonic(), self._training_returns()
        row = {
            "step": self.step,
            "seconds": self._notes["seconds"],
            "return": statistics.fmean(returns) if returns else None,
            "return_sd": statistics.stdev(returns) if len(returns) > 1 else None,
            "training_return": statistics.fmean(own) if own else None,
            "training_episodes": len(own),
        }
        self._notes["metrics"].append(row | self.agent.figures)
        self._checkpoint()

    def _episode(self, number: int) -> float:
        """Every evaluation, of every agent with this seed, starts from the same states."""
        seed, played, ends = self._seed(1, number), [], [False]
        play, observation = self.agent.player(seed), self._trials.reset(seed)
        while not any(ends):
            following, reward, *ends = self._trials.step(action := play(observation))
            played.append((observation, action, checked_reward(reward), following, *ends))
            observation = following
            self._report(0)
        self.agent.hold_out(played)
        return sum(each[2] for each in played[: self._trials.counted])

    def _training_returns(self) -> list[float]:
        """Those of the episodes that have ended since the last measurement."""
        data = Transitions.of(self.agent.rows[self._notes["logged"] :], self.agent.spaces)
        ends = np.flatnonzero(data.terminated + data.truncated) + 1
        breaks, ends = np.union1d(ends, self._notes["cuts"]), ends[ends > self._measured]
        earned = np.append(0, np.cumsum(data.reward))
        return list(map(float, earned[ends] - earned[breaks[np.searchsorted(breaks, ends) - 1]]))

    def _seed(self, purpose: int, number: int) -> int:
        return int(np.random.default_rng([self.agent.seed, 2, purpose, number]).integers(2**31))

    def _tick(self) -> None:
        last, self._clock = self._clock, time.monotonic()
        self._notes["seconds"] += self._clock - last

    def _checkpoint(self) -> None:
        self._tick()
        if self._keeper:
            self._keeper.save(self.agent)
        self._saved = time.monotonic()

    def _whereabouts(self) -> str:
        return f" {self._keeper.whereabouts}" if self._keeper else ""
