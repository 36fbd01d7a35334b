import threading
import uuid
from collections import Counter
from itertools import cycle

import numpy as np
import polars as pl
import pytest
from scipy import stats

import regretless as rl
from regretless.analysis.players import Player
from regretless.bandits.policies.registry import POLICIES
from regretless.live.messages import ASK
from tests.live.visitors import assert_agrees_with_log, visit


def test_an_id_gives_the_same_decision_in_any_process(experiment):
    first = experiment(arms=range(50)).decide(id="order-1")
    made_up = experiment(arms=None).decide()
    other = experiment(arms=None)
    assert other.decide(id="order-1", among=[49 - first.arm]) == first
    assert other.decide(id=made_up.id) == made_up
    assert other.decide_many([{"id": 7}, {"id": "7"}]) == [other.decide(id=7)] * 2
    assert other.status().decisions == 3


def test_a_unit_keeps_its_arm_counts_once_and_answers_to_each_id(experiment):
    shop = experiment(arms=range(50))
    first = shop.decide(unit="v")
    again = experiment(arms=None).decide(unit="v", id="page-2")
    assert shop.decide(unit="v") == first
    assert again == ("page-2", first.arm, first.probability)
    assert not shop.reward("page-2", 1).repeated
    assert shop.reward(first.id, 1).repeated
    assert (shop.status().decisions, shop.summary()["count"].sum()) == (1, 1)
    with pytest.raises(rl.ConflictError, match="another unit"):
        shop.decide(unit="w", id="page-2")


def test_a_visitor_keeps_an_arm_in_each_of_two_experiments_independently(experiment):
    asks = [{"unit": at} for at in range(2_000)]
    shops = experiment("one"), experiment("two")  # with the same seed
    arms = [[each.arm for each in shop.decide_many(asks)] for shop in shops]
    assert arms == [[each.arm for each in shop.decide_many(asks)] for shop in shops]
    assert stats.binomtest(sum(map(str.__eq__, *arms)), 2_000).pvalue > 0.001
    with pytest.raises(rl.NotFoundError):
        shops[1].reward(shops[0].decide(unit=1).id, 1)


@pytest.mark.parametrize("policy", ["fixed:arm=c", "epsilon-greedy:epsilon=0", "ucb:c=0.01"])
def test_a_deterministic_policy_logs_the_probability_that_was_used(experiment, policy):
    history = {"arm": list("abcde"), "reward": [0, 0, 1, 0, 0]}
    shop = experiment("shop", ["a", "b", "c", "d", "e"], policy, min_share=0.01, history=history)
    made = shop.decide_many([{}] * 10_000)
    shares = dict.fromkeys("abcde", 0.01) | {"c": 0.96}
    assert shop.probabilities() == pytest.approx(shares)
    assert {each.arm: each.probability for each in made} == pytest.approx(shares)
    counts = Counter(each.arm for each in made)
    expected = [10_000 * share for share in shares.values()]
    assert stats.chisquare([counts[arm] for arm in shares], expected).pvalue > 0.001
    logged = shop.log().select(pl.col("^probability_.*$")).unique()
    assert logged.rows() == [pytest.approx(tuple(shares.values()))]


def test_the_default_floor_is_a_total_spread_over_the_arms_on_offer(experiment):
    shop = experiment("shop", list("abcde"), "fixed:arm=a")
    assert shop.probabilities()["b"] == pytest.approx(0.01)
    assert shop.probabilities(among=["a", "b"]) == pytest.approx({"a": 0.975, "b": 0.025})
    assert shop.decide(among=["e"])[1:] == ("e", 1)
    assert shop.log()["among"].to_list() == [["e"]]


def test_no_floor_never_draws_an_arm_without_probability(experiment):
    shop = experiment("shop", list("abc"), "fixed:arm=b", min_share=0)
    assert {each[1:] for each in shop.decide_many([{}] * 500)} == {("b", 1)}


def test_probabilities_are_the_bandits_own_above_the_floor(experiment):
    shop, twin = experiment(arms=list("abc"), min_share=0), rl.Bandit(["a", "b", "c"])
    visit(shop, {"a": 0.3, "b": 0.35, "c": 0.2}, 10, 20)
    twin.learn_many(*shop.log().select("arm", "reward"))
    assert shop.probabilities() == pytest.approx(twin.probabilities())


def test_a_seed_repeats_the_draws_however_they_are_batched(experiment, tmp_path):
    batch = [each.arm for each in experiment(arms=range(9)).decide_many([{}] * 20)]
    settings = {"reward_mode": "outcomes", "seed": 1, "store": tmp_path / "other.db"}
    with (
        rl.Experiment("shop", range(9), **settings) as one,
        rl.Experiment("shop", **settings) as two,
    ):
        assert [shop.decide().arm for shop in [one, two] * 10] == batch


@pytest.mark.parametrize("policy", [name for name in POLICIES if name not in ("fixed", "uniform")])
def test_every_policy_learns_under_a_wait(experiment, wait, policy):
    shop = experiment("shop", ["a", "b", "c"], policy, wait_seconds=100, goal="minimize")
    visit(shop, {"a": 0.7, "b": 0.2, "c": 0.7}, 40, 25, wait=lambda: wait(40))
    assert (shop.log().tail(300)["arm"] == "b").mean() > (0.42 if policy == "top-two" else 0.55)
    assert_agrees_with_log(shop)


@pytest.mark.parametrize("policy", ["auto", "lints", "inverse-gap", "linucb:ridge=1,alpha=1"])
def test_contexts_are_learned(experiment, policy):
    def context(random):
        return {"visitor": {"device": random.choice(["phone", "desk"])}, "age": random.random()}

    def rate(arm, context):
        return 0.8 if (arm == "a") == (context["visitor"]["device"] == "phone") else 0.2

    visit(experiment("shop", ["a", "b"], policy), rate, 30, 20, context=context)
    shop = experiment(arms=None)
    assert shop.probabilities({"visitor": {"device": "phone"}, "age": 0.5})["a"] > 0.8
    assert shop.probabilities({"visitor": {"device": "desk"}, "age": 0.5, "new": 1})["b"] > 0.8
    assert sum(shop.probabilities({"unheard": "of"}).values()) == pytest.approx(1)
    assert set(shop.log()["context.visitor.device"]) == {"phone", "desk"}


def test_a_policy_without_use_for_contexts_still_logs_them(experiment):
    shop = experiment("shop", ["a", "b"], "thompson")
    shop.reward(shop.decide(np.array([1.5, 2])).id, 1)
    assert shop.log().select("^context.*$").to_dicts() == [{"context.0": 1.5, "context.1": 2.0}]
    assert shop.summary()["count"].sum() == 1
    with pytest.raises(rl.InputError, match="vectors of 2, not vectors of 3"):
        shop.decide([1, 2, 3])
    with pytest.raises(rl.InputError, match="vectors of 2, not named"):
        shop.decide({"age": 3})


def test_no_accepted_context_can_stall_learning(experiment):
    shop = experiment(arms=range(2_000))
    wide = {f"f{at}": at for at in range(2_048)}
    odd = [wide, None, {"0": {"1": [1, 2]}, "tags": ["x", "y"]}, {"f1": "text"}, {"f2": 10**40}]
    for context in odd:
        shop.reward(shop.decide(context).id, 1)
    assert shop.summary()["count"].sum() == len(odd)
    assert shop.log().height == len(odd)


def test_a_new_arm_gets_an_even_share_until_its_first_wait_is_over(experiment, wait):
    shop = experiment(wait_seconds=60)
    visit(shop, {"a": 0.02, "b": 0.06}, 20, wait=lambda: wait(61))
    shop.add_arm("c")
    made = shop.decide_many([{}] * 300)
    (share,) = {each.probability for each in made if each.arm == "c"}
    assert 0.32 < share <= 1 / 3  # less what the floor takes for "a"
    assert shop.probabilities()["b"] > 0.6


def test_a_prefetch_is_no_exposure_and_is_honored_later(experiment, wait):
    shop = experiment(arms=range(20))
    promised = [shop.prefetch(unit, {"n": unit}) for unit in range(30)]
    assert promised == [shop.prefetch(unit) for unit in range(30)]
    assert ({each.id for each in promised}, shop.status().decisions) == ({None}, 0)
    shop.change(policy="fixed:arm=0", min_share=0)
    shown = experiment(arms=None).decide_many([{"unit": unit} for unit in range(20)])
    assert [each[1:] for each in shown] == [each[1:] for each in promised[:20]]
    assert shop.prefetch(3) == shown[3]
    assert shop.log()["context.n"].to_list() == list(range(20))
    wait(86_401)
    assert {shop.prefetch(unit).arm for unit in range(20, 25)} == {0}
    assert {shop.decide(unit=unit).arm for unit in range(20, 30)} == {0}


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        ({"among": ["a", "z"]}, "At index 1: There is no arm 'z'"),
        ({"among": []}, "among.*1 to 10,000 arms"),
        ({"among": "a"}, "among.*must be a list"),
        ({"unit": ""}, "unit.*at least 1"),
        ({"unit": "a\0"}, "null character"),
        ({"id": "x" * 257}, "id.*at most 256"),
        ({"id": "\ud800"}, "id.*unicode"),
        ({"units": 1}, "'units': there is no such field"),
        ({"context": "US"}, "A context is a dict"),
        ({"context": {"x": float("inf")}}, "'x' is inf"),
        ({"context": {"x": "\ud800"}}, "Unicode"),
        ({"context": {"x": "y" * 70_000}}, "65,536"),
        ({"context": dict.fromkeys(map(str, range(2_049)), 1)}, "2,048"),
    ],
)
def test_a_bad_request_refuses_its_whole_batch(experiment, ask, message):
    shop = experiment()
    with pytest.raises(rl.InputError, match=message):
        shop.decide_many([{"unit": "fine"}, ask])
    assert (shop.status().decisions, shop.log().height) == (0, 0)


def test_threads_and_other_openers_race_to_one_answer(experiment):
    shops, answers = [experiment(arms=range(30)) for _ in range(2)] * 2, []

    def race(shop):
        made = [shop.decide(unit=unit) for unit in range(40)]
        answers.append((made, [shop.reward(each.id, 1).repeated for each in made]))

    threads = [threading.Thread(target=race, args=(shop,)) for shop in shops]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert [made for made, _ in answers] == [answers[0][0]] * 4
    assert np.sum([repeats for _, repeats in answers], axis=0).tolist() == [3] * 40
    assert shops[0].summary()["count"].sum() == 40


@pytest.mark.parametrize("way", ["among", "retire", "stop"])
def test_a_prefetched_arm_is_logged_with_its_chance_among_those_still_possible(experiment, way):
    shop, among = experiment("shop", list("abc"), "uniform", holdout=0.5), None
    promised = [shop.prefetch(unit).arm for unit in range(30)]
    shares = (0.5, 0.5, 0)
    if way == "among":
        among = ["a", "b"]
    elif way == "retire":
        shop.retire_arm("c")
    else:
        shares = (1, 0, 0)
        shop.stop("a")
    shown = shop.decide_many({"unit": unit, "among": among} for unit in range(30))
    assert {each.arm for each, arm in zip(shown, promised, strict=True) if arm == "a"} == {"a"}
    assert shop.log().select("^probability.*$").unique().rows() == [(shares[0], *shares)]


@pytest.mark.parametrize("policy", ["auto", "thompson", "top-two", "exp3", "ucb:c=1e308"])
@pytest.mark.parametrize("amounts", [[5e-324, 0], [1e-90, 2e-90, 0, 0, 0, 0, 9e89]])
def test_no_accepted_reward_can_stop_deciding(experiment, policy, amounts):
    shop, rewards = experiment("shop", list("abc"), policy), cycle(amounts)
    for size in [1] * 10 + [10, 100]:
        made = shop.decide_many([{}] * size)
        shop.reward_many({"id": each.id, "reward": next(rewards)} for each in made)
        assert shop.summary()["share"].sum() == pytest.approx(1)
    assert shop.log()["probability"].is_between(0, 1, closed="right").all()


def test_a_policy_that_fails_gives_way_to_an_even_split(experiment, monkeypatch, caplog):
    shop = experiment("shop", list("abc"), "fixed:arm=a")
    monkeypatch.setattr(Player, "shares", lambda *_: np.full((1, 3), np.nan))
    assert shop.decide(among=["a", "b"]).probability == 0.5
    assert "the split is even" in caplog.text


def test_a_batch_cannot_take_all_memory(experiment):
    shop = experiment("shop", range(10_000), "uniform")
    assert len(shop.decide_many([{}] * 501)) == 501
    for ask in ({"among": [1]}, {"context": [1]}):
        with pytest.raises(rl.InputError, match="up to 500 requests"):
            shop.decide_many([ask] * 501)
    assert ASK.python({"among": [1, 2] * 5_000}).among == (1, 2)


def test_a_key_may_be_a_uuid_or_any_integer(experiment):
    shop, key = experiment(), uuid.UUID(int=5)
    assert shop.decide(id=key, unit=np.int64(7)) == shop.decide(id=str(key), unit="7")
    assert shop.reward(key, 1).status == "counted"
