"""What an experiment has learned: a bandit that has had the log's lessons up to a position."""

import io
import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from regretless.analysis.players import Player
from regretless.bandits.bandit import Bandit
from regretless.bandits.policies.base import Policy
from regretless.bandits.policies.exp3 import Exp3
from regretless.bandits.policies.fixed import Fixed
from regretless.bandits.policies.thompson import Thompson
from regretless.limits import LARGEST_REWARD
from regretless.live.lessons import Lessons
from regretless.live.plan import for_contexts
from regretless.numerics.arrays import Floats
from regretless.tables.contexts import Contexts, read_contexts

_PRIORS = frozenset(["alpha", "beta", "prior_mean", "prior_sd"])
_MOST_CELLS = 100_000  # rows times arms, scored at once
LEAST_REWARD = 1 / LARGEST_REWARD  # Smaller ones count as 0, since their powers would.
_log = logging.getLogger("regretless.live")


@dataclass
class Model:
    bandit: Bandit[Any]
    position: int = 0

    def packed(self) -> bytes:
        self.bandit.save(file := io.BytesIO())
        return file.getvalue()

    @classmethod
    def unpacked(cls, data: bytes, position: int) -> Self:
        return cls(Bandit.load(io.BytesIO(data)), position)

    @property
    def learned(self) -> Floats:
        """How many rewards each arm has had."""
        return self.bandit.parts()[1].learned[:, 0]

    @property
    def is_contextual(self) -> bool:
        return self.bandit.parts()[2] is not None

    def stride(self) -> int:
        """How many lessons may gather before it pays to learn them: 0.5% of those remembered."""
        policy, state, _ = self.bandit.parts()
        remembered = state.tries[0]
        if getattr(policy, "step_size", None):
            remembered = min(remembered, 1 / policy.step_size)  # type: ignore[attr-defined]
        return int(min(1 + remembered // 200, 1_000))

    def learn(self, lessons: Lessons) -> None:
        """No lesson may be refused here, since the log would then be stuck at it."""
        arms, rewards, probabilities, contexts = lessons
        if not len(arms):
            return
        policy, state, learner = self.bandit.parts()
        if isinstance(policy, Exp3) and probabilities is not None:
            np.add.at(state.pending[:, 0], arms, 1)
            np.add.at(state.pending_weight[:, 0], arms, 1 / probabilities)
        if learner is not None:
            contexts = contexts or Contexts.empty(len(arms))
        elif contexts is not None and contexts.names and for_contexts(policy):
            # A bandit refuses a first context that is too wide, but makes room for later names.
            self.bandit.learn_many([], [], read_contexts([{contexts.names[0]: 0}], ())[:0])
        else:
            contexts = None
        labels, rewards = self.bandit.arms, np.where(np.abs(rewards) < LEAST_REWARD, 0, rewards)
        self.bandit.learn_many([labels[arm] for arm in arms.tolist()], rewards, contexts)

    def shares(
        self, features: list[dict[str, Any]], offered: Floats, *, delayed: bool, seed: int
    ) -> Floats:
        """The policy's probabilities, with a row for each of the contexts and their offers.

        While rewards are `delayed`, an arm that has had none gets at most an even share. Otherwise
        a new arm would take nearly all traffic until its first wait was over.
        """
        player, untried = Player(*self.bandit.parts()), self.learned == 0
        contexts = Contexts.empty(len(features))
        if player.learner:
            names = player.learner.memory.names  # Others mean nothing until they have had rewards.
            contexts = Contexts(names, read_contexts(features, ()).under(names), [{}] * len(names))
        random, step = np.random.default_rng(seed), _MOST_CELLS // len(untried)

        def of(offered: Floats) -> Floats:
            parts = [slice(start, start + step) for start in range(0, len(offered), step)]
            return np.vstack([_or_even(player, contexts[at], offered[at], random) for at in parts])

        shares = of(offered)
        if not (delayed and untried.any()) or _is_told(player.policy):
            return shares
        capped = np.minimum(shares, 1 / offered.sum(axis=1, keepdims=True)) * untried
        tried = offered * ~untried
        too_much = ((shares * untried > capped + 1e-9).any(axis=1) & tried.any(axis=1))[:, None]
        if not too_much.any():
            return shares
        rest = of(np.where(too_much, tried, offered)) * (1 - capped.sum(axis=1, keepdims=True))
        return np.where(too_much, capped + rest, shares)


def _or_even(
    player: Player, contexts: Contexts, offered: Floats, random: np.random.Generator
) -> Floats:
    """The policy's shares or, where extreme numbers defeat it, even ones, so deciding goes on."""
    with suppress(ArithmeticError):
        shares = player.shares(contexts, offered, random)
        if np.isfinite(shares).all() and (shares * offered).any(axis=1).all():
            return shares
    _log.warning("%s gave no probabilities, so the split is even.", player.policy)
    return offered / offered.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def _is_told(policy: Policy) -> bool:
    """Whether the user has said what to think of an arm without rewards."""
    has_prior = isinstance(policy, Thompson) and bool(policy.model_fields_set & _PRIORS)
    return has_prior or isinstance(policy, Fixed)
