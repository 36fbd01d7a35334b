"""`evaluate`: what other policies would have earned on a log of decisions."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from regretless.analysis.estimators import Findings, findings_of, logged_value
from regretless.analysis.evaluation import Evaluation
from regretless.analysis.reward_model import RewardModel
from regretless.analysis.scoring import Scorer
from regretless.analysis.targets import Setting, as_target, names_a_bandit, plan_for
from regretless.bandits.bandit import Bandit
from regretless.bandits.policies.registry import by_name
from regretless.bandits.specs import expand_spec
from regretless.bandits.state import Goal, sign_of
from regretless.numerics.streams import resolve_seed
from regretless.tables.columns import in_words, plain
from regretless.tables.decisions import goal_of
from regretless.tables.features import read_arm_features
from regretless.tables.logs import Log, read_log
from regretless.tables.options import LogReading
from regretless.tables.sources import Source

DEFAULT_POLICIES = ("uniform", "auto")
_LEARNING = (
    "A policy that learns is scored on each row before it learns from it. It learns from all rows, "
    "as if it had watched the log; replay shows it starting from nothing, on its own choices."
)
_MISLEADS = (
    "dr and snips differ beyond chance. Either the context has a column that was filled in after "
    "the decision, which biases dr and flatters contextual policies, or a probability is wrong."
)
_COST = "A higher cost was taken to be better. If it is not, pass --goal minimize."
_ESTIMATED = (
    "The probabilities are estimates. If anything beside the context swayed the logged choices, "
    "time included, every figure may be biased in a way that no interval shows."
)


def evaluate(
    log: Source,
    policies: Any = None,
    *,
    goal: Goal | None = None,
    arm_features: Any = None,
    seed: int | None = None,
    progress: Callable[[float], None] | None = None,
    **options: Any,
) -> Evaluation:
    """Estimate each policy's mean reward from the decisions of another.

    Args:
        log: a path or a frame, or several in the order of time, with a row for each decision.
        policies: one or several, or a dict of them by name. Each is a policy or its spec, a
            `Bandit` or its file, or `column:NAME` for its probabilities of the logged arms.
        goal: whether larger or smaller rewards are better. By default larger, unless a column
            `goal` says "minimize".
        arm_features: a table or a dict that describes each arm, for contextual policies.
        seed: for folds, replay and draws. By default 0, so that a log always gives one answer.
        progress: called now and then with the fraction done.
        options: how to read the log, as the command's flags.

    >>> log = {"arm": ["a", "b"] * 200, "reward": [1, 0] * 200, "probability": [0.5] * 400}
    >>> evaluate(log, "fixed:arm=a").winner
    'fixed:arm=a'
    """
    seed = resolve_seed(0 if seed is None else seed)
    named = by_name(DEFAULT_POLICIES if policies is None else policies, _alternatives, _name)
    targets = [(name, as_target(each)) for name, each in named]
    read = read_log(log, LogReading(**options))
    sign = sign_of(goal := goal or goal_of(read.tables))
    described = read.arm_features if arm_features is None else arm_features
    features = None if described is None else read_arm_features(described, read.arms)
    plans = [plan_for(name, target, Setting(read, sign, features)) for name, target in targets]

    random, probabilities = np.random.default_rng([seed, 2]), read.probabilities
    if probabilities is None:
        from regretless.analysis.propensities import estimated_probabilities

        probabilities = estimated_probabilities(read, random)
    model = RewardModel(read, random)
    findings: list[Findings] = []

    def report(fraction: float) -> None:
        if progress:
            progress((len(findings) + fraction) / len(plans))

    for plan in plans:
        scores = plan.score(Scorer(read, probabilities, model, seed, report))
        findings.append(findings_of(scores, estimated=read.probabilities is None))

    notes = [_taken(read), *read.notes, *(plan.note for plan in plans if plan.note)]
    notes += [_LEARNING] * any(plan.kind == "learns" for plan in plans)
    notes += [_MISLEADS] * any(found.model_misleads for found in findings)
    notes += [_COST] * (plain(read.columns["reward"]) == "cost" and goal == "maximize")
    notes += [_ESTIMATED] * (read.probabilities is None)
    return Evaluation(
        read.name,
        {"goal": goal, "seed": seed, "rows": len(read), "arms": len(read.arms)},
        read.columns,
        logged_value(read.rewards, read.stands_for),
        bool(read.rewards.min() < read.rewards.max()),
        [(name, found) for (name, _), found in zip(named, findings, strict=True)],
        {name: plan.kind for (name, _), plan in zip(named, plans, strict=True)},
        notes,
    )


def _alternatives(text: str) -> list[str]:
    is_spec = not (names_a_bandit(text) or "column" in text.lower()[:8])
    return expand_spec(text) if is_spec else [text]


def _name(given: Any) -> str:
    if isinstance(given, Bandit):
        return f"Bandit({given.policy})"
    return os.fspath(given) if isinstance(given, os.PathLike) else str(given)


def _taken(log: Log) -> str:
    hint = "" if log.columns["context"] else " There is no context; --context names its columns."
    return in_words(log.columns) + hint
