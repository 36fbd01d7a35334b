"""What `evaluate` can be asked about, each as a way to score a log."""

import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regretless.analysis import doubts
from regretless.analysis.estimators import Scores
from regretless.analysis.evaluation import Kind
from regretless.analysis.players import Player
from regretless.analysis.scoring import Scorer
from regretless.bandits.bandit import Bandit
from regretless.bandits.policies.base import Policy
from regretless.bandits.policies.contextual import ContextualPolicy
from regretless.bandits.policies.fixed import Fixed
from regretless.bandits.policies.registry import POLICIES, as_policy
from regretless.bandits.policies.uniform import Uniform
from regretless.errors import InputError, listing
from regretless.numerics.arrays import Floats
from regretless.tables.contexts import Contexts
from regretless.tables.logs import Log
from regretless.tables.naming import position_of

_COLUMN = re.compile(r"\s*column\s*:\s*(?:name\s*=)?\s*(.+?)\s*", re.IGNORECASE)


class Column(NamedTuple):
    name: str


Target = Policy | Bandit[Any] | Column


class Setting(NamedTuple):
    log: Log
    sign: float
    arm_features: Contexts | None


class Plan(NamedTuple):
    """How a target is to be scored, and what the reader should know of that."""

    score: Callable[[Scorer], Scores]
    note: str | None = None
    kind: Kind = "fixed"


def as_target(given: Any) -> Target:
    if isinstance(given, Bandit):
        return given
    if isinstance(given, str) and (match := _COLUMN.fullmatch(given)):
        return Column(match[1])
    return Bandit.load(given) if names_a_bandit(given) else as_policy(given)


def names_a_bandit(given: Any) -> bool:
    if not isinstance(given, str):
        return isinstance(given, os.PathLike)
    name = given.partition(":")[0].strip().lower()
    return name not in POLICIES and (bool(set(name) & set("./\\")) or Path(given).is_file())


def plan_for(name: str, target: Target, setting: Setting) -> Plan:
    """Whatever is wrong with a target is refused here, before any is scored."""
    if isinstance(target, Column):
        return _column(target.name, setting.log)
    if isinstance(target, Bandit):
        return _saved(name, Player.of(target), setting)
    if type(target) in (Fixed, Uniform):
        return _fixed(name, target, setting.log)
    return _learning(name, target, setting)


def _column(name: str, log: Log) -> Plan:
    if "*" not in name:
        if log.probabilities is None:
            raise InputError(
                "With estimated probabilities, give the target's for every arm, as column:p_*."
            )
        target = log.fractions(name, "--policy column:")
        return Plan(lambda scorer: scorer.column(target))
    shares = np.column_stack(
        [log.fractions(name.replace("*", str(arm)), "--policy column:") for arm in log.arms]
    )
    total = shares.sum(axis=1)
    if total.max() > 1.01:
        row = int(np.argmax(total > 1.01))
        raise log.fault(f"the probabilities in {name!r} sum to {total[row]:g}, not 1.", row)
    shares = np.column_stack([shares, np.where(total < 0.99, 1 - total, 0)])
    return Plan(lambda scorer: scorer.frozen(shares.__getitem__, by_row=True))


def _fixed(name: str, policy: Policy, log: Log) -> Plan:
    wanted, note = np.append(np.ones(len(log.arms)), 0), None
    if isinstance(policy, Fixed):
        position = position_of(policy.arm, log.arms)
        wanted = 1.0 * (np.arange(len(wanted)) == (len(log.arms) if position is None else position))
        if position is None:
            note = f"The log has no arm {policy.arm!r}. Its arms are {listing(log.arms)}."
        elif log.offers and np.count_nonzero(log.offers.arms == position) < len(log):
            note = f"Where its arm was not on offer, {name} chooses any that was."

    def shares(rows: slice) -> Floats:
        offered = log.offered(rows)
        among = np.column_stack([offered, np.full(len(offered), wanted[-1])])
        among = np.where((among @ wanted > 0)[:, None], among * wanted, among)
        return among / among.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    return Plan(lambda scorer: scorer.frozen(shares, by_row=bool(log.offers)), note)


def _learning(name: str, policy: Policy, setting: Setting) -> Plan:
    log, features = setting.log, setting.arm_features
    if log.contexts.names and features is None:
        features = Contexts.empty(len(log.arms))
    note = None
    if features is None and isinstance(policy, ContextualPolicy):
        note = f"{name} was given no context. Name its columns with --context."
    player = Player.fresh(policy, log.arms, setting.sign, features)
    if player.learner:
        player.learner.check(log.contexts)
    discount = getattr(policy, "discount", None) or 1
    memory = getattr(policy, "window", None) or (1 / (1 - discount) if discount < 1 else math.inf)

    def score(scorer: Scorer) -> Scores:
        doubt = doubts.sorted_by_outcome(log, scorer.probabilities)
        return scorer.learning(player, memory)._replace(doubt=doubt)

    return Plan(score, note, "learns")


def _saved(name: str, player: Player, setting: Setting) -> Plan:
    log, arms = setting.log, player.state.arms
    exact = {str(arm): at for at, arm in enumerate(log.arms)}
    found = [exact[str(arm)] if str(arm) in exact else position_of(arm, log.arms) for arm in arms]
    places = np.array([len(log.arms) if at is None else at for at in found])
    contexts, first = _contexts_for(name, player, log), _rows_learned(player, places, log)
    if first == len(log):
        raise InputError(
            f"{name} has learned from every row of {log.name}, which would flatter it. Evaluate it "
            "on later rows, or give its policy's spec to have it learn as the log goes."
        )

    def shares(rows: slice, random: np.random.Generator) -> Floats:
        offered = np.pad(log.offered(rows), ((0, 0), (0, 1)), constant_values=log.offers is None)
        own = offered[:, places]
        own = player.shares(contexts[rows], own + ~own.any(axis=1, keepdims=True), random)
        result = np.zeros((len(own), len(log.arms) + 1))
        np.add.at(result.T, places, own.T)
        return result

    def score(scorer: Scorer) -> Scores:
        random, by_row = np.random.default_rng(scorer.seed), bool(player.learner or log.offers)
        scores = scorer.frozen(lambda rows: shares(rows, random), first, by_row=by_row)
        if not (player.learner and player.learner.memory.names):
            return scores
        own = np.full(len(log.arms) + 1, -2)
        own[places] = np.arange(len(places))
        later = own[log.chosen[first:]], player.state.sign[0] * log.rewards[first:]
        return scores._replace(doubt=doubts.remembered(player.learner, contexts[first:], *later))

    note = f"{name} is scored as it was saved. If it learned from these rows, it looks too good."
    if first:
        note = f"{name} has learned from the first {first:,} rows, and is scored on the others."
    if player.state.sign[0] != setting.sign:
        note += " Its goal is the opposite of --goal."
    return Plan(score, note, "saved")


def _contexts_for(name: str, player: Player, log: Log) -> Contexts:
    if player.learner is None:
        return log.contexts
    memory = player.learner.memory
    if memory.by_position:
        if len(log.contexts.names) != len(memory.names):
            raise InputError(
                f"{name} takes vectors of {len(memory.names)} numbers. Name that many columns, in "
                "order, with --context."
            )
        return Contexts.of_vectors(log.contexts.cells)
    contexts = log.named_contexts(memory.names)
    encoding = player.learner.model.features.encoding
    # A name whose only feature is its absence, as with tags, may well be absent from a log.
    used = np.unique(encoding.column[1:][~np.isnan(encoding.code[1:])])
    if absent := [memory.names[at] for at in used if memory.names[at] not in contexts.names]:
        raise InputError(f"{name} uses {listing(absent)}, for which {log.name} has no column.")
    return contexts


def _rows_learned(player: Player, places: np.ndarray, log: Log) -> int:
    """How many of the log's first rows make up all that the bandit has learned, if they do."""
    state = player.state
    rows = int(state.learned.sum())
    if not 0 < rows <= len(log):
        return 0
    size = len(log.arms) + 1
    counts, totals = (
        np.bincount(places, each[:, 0], size) for each in (state.learned, state.sign * state.total)
    )
    if not np.array_equal(counts, np.bincount(log.chosen[:rows], minlength=size)):
        return 0
    forgets = state.discount[0] < 1 or state.window[0]
    logged = np.bincount(log.chosen[:rows], log.rewards[:rows], size)
    return rows if forgets or np.allclose(totals, logged, rtol=1e-6, atol=0) else 0
