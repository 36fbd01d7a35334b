import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import regretless as rl
from tests.live.visitors import assert_agrees_with_log, visit


def learned(shop):
    summary = shop.summary()
    return summary["count"].sum(), (summary["count"] * summary["mean"]).sum()


def test_the_same_reward_twice_counts_once(experiment):
    shop = experiment()
    decision = shop.decide()
    assert shop.reward(decision.id, 2.5) == ("counted", False)
    assert experiment(arms=None).reward(decision.id, 2.5) == ("counted", True)
    assert (shop.status().rewards, learned(shop)) == (1, (1, 2.5))


def test_quick_successes_are_not_learned_ahead_of_pending_failures(experiment, wait):
    shop = experiment(wait_seconds=3_600)
    made = shop.decide_many([{}] * 100)
    shop.reward_many({"id": each.id, "reward": 1} for each in made[:10])
    wait(3_500)
    assert (learned(shop), shop.status().pending) == ((0, 0), 100)
    assert shop.probabilities() == pytest.approx({"a": 0.5, "b": 0.5})
    assert shop.log().select("pending", "reward").unique().rows() == [(True, None)]
    shop.decide()
    wait(101)
    assert (learned(shop), shop.status().pending) == ((100, pytest.approx(10)), 1)
    assert shop.log()["reward"].to_list() == [1] * 10 + [0] * 90 + [None]


@pytest.mark.parametrize("seconds", [None, 60])
def test_silence_among_outcomes_stays_pending(experiment, wait, seconds):
    shop = experiment(reward_mode="outcomes", wait_seconds=seconds)
    made = shop.decide_many([{}] * 3)
    shop.reward(made[1].id, 0)
    assert learned(shop) == (seconds is None, 0)
    wait(1e6)
    assert (learned(shop), shop.status().pending) == ((1, 0), 2)
    assert shop.reward(made[0].id, 1).status == ("late" if seconds else "counted")
    assert shop.log()["pending"].to_list() == [bool(seconds), False, True]


def test_a_late_reward_is_stored_and_shown_apart(experiment, wait):
    shop = experiment(wait_seconds=60)
    decision = shop.decide()
    wait(61)
    assert shop.reward(decision.id, 9) == ("late", False)
    assert shop.reward(decision.id, 9) == ("late", True)
    assert (learned(shop), shop.status().late) == ((1, 0), 1)
    assert shop.log().select("reward", "late_reward").rows() == [(0, 9)]
    assert shop.log(rewards=True).drop("timestamp").rows() == [(decision.id, None, 9, "late")]


def test_a_wait_that_was_over_stays_over_when_the_clock_goes_back(experiment, wait):
    shop = experiment(wait_seconds=60)
    decision = shop.decide()
    wait(100)
    assert learned(shop) == (1, 0)
    wait(-100)
    assert experiment(arms=None).reward(decision.id, 1).status == "late"


@pytest.mark.parametrize(("keep", "kept", "extra"), [("first", 20, 12), ("sum", 32, None)])
def test_a_second_purchase_has_its_own_event(experiment, wait, keep, kept, extra):
    shop = experiment(wait_seconds=60, keep=keep)
    key = shop.decide().id
    for event, amount in [("view", 0), ("order-1", 20), ("order-2", 12), ("order-2", 12)]:
        shop.reward(key, amount, event)
    with pytest.raises(rl.ConflictError, match="reward 12 for the event 'order-2', not 13"):
        shop.reward(key, 13, "order-2")
    wait(61)
    assert (learned(shop), shop.status().rewards) == ((1, kept), 3)
    assert shop.log().select("reward", "extra_reward").rows() == [(kept, extra)]


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        ({"id": "nobody", "reward": 1}, rl.NotFoundError),
        ({"id": "1-0123456789abcdef", "reward": 1}, rl.NotFoundError),
        ({"id": "x", "reward": 2}, rl.ConflictError),
        ({"id": "x", "reward": float("nan")}, rl.InputError),
        ({"id": "x", "reward": "1"}, rl.InputError),
        ({"id": "x"}, rl.InputError),
        ({"id": "x", "reward": 9e89, "event": "more"}, rl.InputError),
    ],
)
def test_a_bad_reward_refuses_its_whole_batch(experiment, bad, error):
    shop = experiment(wait_seconds=60, keep="sum")
    shop.decide(id="x")
    with pytest.raises(error, match="At index 1"):
        shop.reward_many([{"id": "x", "reward": 9e89}, bad])
    assert shop.status().rewards == 0
    assert shop.reward("x", 5) == ("counted", False)


def test_learning_is_resumed_from_a_snapshot(experiment, wait):
    visit(experiment(wait_seconds=10), {"a": 0.1, "b": 0.12}, 6, 2_000, wait=lambda: wait(11))
    shop = experiment(arms=None)
    with shop.keeper.turn() as ledger:
        assert shop.keeper.model.position == ledger.head.saved >= 5_000
    assert_agrees_with_log(shop)


_STEPS = st.lists(
    st.tuples(st.just("decide"), st.integers(0, 5))
    | st.tuples(st.just("reward"), st.integers(0, 5), st.sampled_from("xy"), st.integers(1, 2))
    | st.tuples(st.just("wait"), st.sampled_from([400, 700]))
    | st.tuples(st.sampled_from(["rebuild", "look"])),
    min_size=8,
    max_size=30,
)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.uuids(), st.sampled_from(["conversions", "outcomes"]), st.booleans(), _STEPS)
def test_two_openers_match_a_plain_account(experiment, wait, name, mode, sums, steps):
    terms = {"reward_mode": mode, "wait_seconds": 1_000, "keep": "sum" if sums else "first"}
    shops = [experiment(str(name), **terms) for _ in range(2)]
    now, made, events, on_time = 0, {}, {}, {}
    for turn, (kind, *told) in enumerate(steps):
        shop = shops[turn % 2]
        if kind == "decide":
            shop.decide(id=told[0])
            made.setdefault(told[0], now)
        elif kind == "wait":
            wait(told[0])
            now += told[0]
        elif kind == "reward":
            key, event, amount = told
            if key not in made or events.get((key, event), amount) != amount:
                with pytest.raises(rl.ConflictError if key in made else rl.NotFoundError):
                    shop.reward(key, amount, event)
                continue
            assert shop.reward(key, amount, event).repeated == ((key, event) in events)
            if (key, event) not in events and now - made[key] < 1_000:
                on_time.setdefault(key, []).append(amount)
            events[key, event] = amount
        else:
            shop.rebuild() if kind == "rebuild" else shop.status()
    final = {
        str(key): sum(on_time.get(key, [])[: None if sums else 1])
        for key, time in made.items()
        if now - time > 1_000 and (mode == "conversions" or key in on_time)
    }
    for shop in shops:
        assert learned(shop) == (len(final), pytest.approx(sum(final.values())))
        assert dict(shop.log().filter(~pl.col("pending")).select("id", "reward").rows()) == final
        status = shop.status()
        assert (status.pending, status.rewards) == (len(made) - len(final), len(events))
        shop.delete() if shop is shops[1] else None
        shop.close()
