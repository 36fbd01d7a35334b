"""Made-up traffic, and what a log should have taught."""

import numpy as np
import polars as pl
import pytest


def visit(shop, rates, rounds, size=100, *, seed=0, wait=None, context=None):
    """`rates` gives each arm's chance of a 1, or is a function of the arm and the context."""
    random, reports_zeros = np.random.default_rng(seed), shop.keeper.plan.reward_mode == "outcomes"
    for turn in range(rounds):
        asks = [
            {"unit": f"{seed}-{turn}-{at}", "context": context and context(random)}
            for at in range(size)
        ]
        rewards = []
        for ask, decision in zip(asks, shop.decide_many(asks), strict=True):
            rate = rates(decision.arm, ask["context"]) if callable(rates) else rates[decision.arm]
            if (hit := random.random() < rate) or reports_zeros:
                rewards.append({"id": decision.id, "reward": hit})
        shop.reward_many(rewards)
        if wait:
            wait()


def assert_agrees_with_log(shop):
    log = shop.log().filter(~pl.col("pending"))
    assert log.height
    for arm, count, mean in shop.summary().select("arm", "count", "mean").iter_rows():
        rewards = log.filter(pl.col("arm") == arm)["reward"]
        assert (count, mean) == (len(rewards), pytest.approx(rewards.mean()))
