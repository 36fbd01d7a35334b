"""Speed with contexts, beside the peers."""

from benchmarks.timing import main, once, race  # isort: split

from functools import partial

import numpy as np
import pymab
from mabwiser.mab import MAB, LearningPolicy
from river.bandit import LinUCBDisjoint

import regretless as rl

SPECS = ("linucb:alpha=1,ridge=1", "linucb")


def world(arms, features, steps):
    """Contexts, and every arm's reward for each."""
    rng = np.random.default_rng(arms)
    contexts = rng.normal(size=(steps, features))
    means = contexts @ rng.normal(size=(features, arms)) / features**0.5
    return contexts, means + rng.normal(size=(steps, 1))


def live_ours(spec, contexts, rewards):
    bandit = rl.Bandit(range(len(rewards[0])), spec, seed=1)
    for context, paid in zip(contexts, rewards, strict=False):
        arm = bandit.choose(context)
        bandit.learn(arm, paid[arm], context)
    return len(contexts)


def live_pymab(contexts, rewards):
    arms, features = contexts[0].shape
    policy = pymab.policies.LinUCBPolicy(n_arms=arms, n_features=features)
    rng = np.random.default_rng(1)
    for context, paid in zip(contexts, rewards, strict=False):
        arm = policy.select_action(rng=rng, context=context)
        policy.update(action=arm, reward=paid[arm], context=context)
    return len(contexts)


def live_river(contexts, rewards):
    policy, arms = LinUCBDisjoint(seed=1), list(range(len(rewards[0])))
    for context, paid in zip(contexts, rewards, strict=False):
        arm = policy.pull(arms, context=context)
        policy.update(arm, context, paid[arm])
    return len(contexts)


def mabwiser(arms):
    return MAB(list(range(arms)), LearningPolicy.LinUCB(alpha=1.0, l2_lambda=1.0))


def live_mabwiser(contexts, rewards):
    policy = mabwiser(len(rewards[0]))
    policy.fit([0], [0.0], contexts[:1])
    for at, paid in zip(range(len(contexts)), rewards, strict=False):
        arm = policy.predict(contexts[at : at + 1])
        policy.partial_fit([arm], [paid[arm]], contexts[at : at + 1])
    return len(contexts)


def live():
    # Our time includes starting and all refits. The peers' is the same at every step.
    for arms, features, steps, theirs in [(10, 20, 20_000, 400), (100, 100, 10_000, 60)]:
        contexts, rewards = world(arms, features, steps)
        rewards, few = rewards.tolist(), contexts[:theirs]
        dicts = [{f"x{at}": x for at, x in enumerate(row)} for row in contexts.tolist()]
        peers = {
            "pymab": partial(live_pymab, [np.tile(row, (arms, 1)) for row in few], rewards),
            "river": partial(live_river, dicts[:theirs], rewards),
            "mabwiser": partial(live_mabwiser, few, rewards),
        }
        size = f"{arms} arms, {features} features"
        for spec in SPECS:
            race(
                f"`{spec}`, {size}", partial(live_ours, spec, list(contexts), rewards), peers, "µs"
            )
        race(
            f"`linucb`, {size} in a dict", partial(live_ours, "linucb", dicts, rewards), peers, "µs"
        )


def batches():
    for arms, features in [(10, 20), (3, 6), (100, 100)]:
        contexts, rewards = world(arms, features, 110_000)
        chosen = np.random.default_rng(1).integers(arms, size=100_000)
        log = chosen, rewards[np.arange(100_000), chosen], contexts[:100_000]
        later, size = contexts[100_000:], f"{arms} x {features}"

        def ours(spec, arms=arms, log=log):
            bandit = rl.Bandit(range(arms), spec, seed=1)
            bandit.learn_many(*log)
            return bandit

        def theirs(arms=arms, log=log):
            policy = mabwiser(arms)
            policy.fit(*log)
            return policy

        def per_row(rows, function, *arguments):
            return lambda: rows * once(function, *arguments)

        for spec in SPECS:
            peer = {"mabwiser": per_row(100_000, theirs)}
            race(f"`learn_many`, `{spec}`, {size}", per_row(100_000, ours, spec), peer)
            peer = {"mabwiser": per_row(10_000, theirs().predict, later)}
            choosing = per_row(10_000, ours(spec).choose_many, 10_000, later)
            race(f"`choose_many`, `{spec}`, {size}", choosing, peer)


if __name__ == "__main__":
    main(live, batches)
