from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy as sa
from polars.testing import assert_frame_equal

import regretless as rl
from regretless.live.store.schema import metadata
from tests.live.visitors import assert_agrees_with_log, visit

RATES = {"a": 0.1, "b": 0.3, "c": 0.1}


def rows_in_tables(shop):
    with shop.keeper.store.begin(write=False) as connection:
        return {
            name.removeprefix("regretless_"): connection.execute(sa.select(table)).all()
            for name, table in metadata.tables.items()
        }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reward_mode": None}, "Say how rewards are reported"),
        ({"reward_mode": "conversions"}, "Conversions need wait_seconds"),
        ({"reward_mode": "clicks"}, "'conversions' or 'outcomes'"),
        ({"keep": "sum"}, "give wait_seconds"),
        ({"wait_seconds": 0}, "greater than 0"),
        ({"min_share": 0.6}, "impossible with 2 arms"),
        ({"policy": "tompson"}, "Did you mean 'thompson'"),
        ({"policy": "fixed:arm=z"}, "no arm 'z'"),
        ({"policy": type("Own", (rl.Uniform,), {"__module__": ""})()}, "built-in"),
        ({"policy": "linucb:window=500000"}, "window of at most"),
        ({"policy": "kernel-ucb:landmarks=2000", "arms": range(20)}, "too many landmarks"),
        ({"control": "z"}, "no arm 'z'"),
        ({"holdout": 1}, "less than 1"),
        ({"arms": ["a", "a"]}, "twice"),
        ({"arms": ["a", "A"]}, "told apart"),
        ({"arms": ["é", "e\u0301"]}, "told apart"),
        ({"arms": ["a", " "]}, "an arm is"),
        ({"arms": [("a", 1)]}, "an arm is"),
        ({"arms": range(10_001)}, "at most 10000"),
        ({"name": "a/b"}, "without a slash"),
        ({"wait_second": 5}, "no setting 'wait_second'"),
    ],
)
def test_bad_settings_create_nothing(experiment, settings, message):
    with pytest.raises(rl.InputError, match=message):
        experiment(**settings)
    assert experiment("other").keeper.store.names() == ["other"]


def test_opening_changes_nothing_and_refuses_what_it_never_had(experiment):
    shop = experiment(wait_seconds=60, policy="thompson")
    shop.change(add=["c"], retire=["a"], policy="ucb")
    for arms, policy in [(["a", "b"], "thompson"), (["c", "b"], rl.UCB())]:
        again = experiment(arms=arms, wait_seconds=60, policy=policy)
        assert again.status().to_dict() == shop.status().to_dict()
    for settings in ({"arms": ["a", "d"]}, {"policy": "exp3"}, {"goal": "minimize"}):
        with pytest.raises(rl.ConflictError, match=f"exists, with {next(iter(settings))}"):
            experiment(wait_seconds=60, **settings)
    with pytest.raises(rl.ConflictError, match="new name"):
        experiment(reward_mode="outcomes")
    with pytest.raises(rl.NotFoundError, match="The store has 'shop'"):
        experiment("shoe", None)


@pytest.mark.parametrize("arms", [[1, 2], [True, False], ["001", "1.5", 7, 2.5]])
def test_labels_come_back_as_given(experiment, arms):
    experiment(arms=arms)
    shop = experiment(arms=None)
    given = [shop.decide(among=[arm]).arm for arm in arms]
    assert [*map(repr, given)] == [*map(repr, shop.summary()["arm"])] == [*map(repr, arms)]


def test_a_paused_arm_keeps_its_units_and_a_retired_one_does_not(experiment):
    shop, other = experiment(), experiment()
    first = shop.decide(unit="v", among=["a"])
    other.pause_arm("a")
    assert (shop.decide(unit="v"), shop.probabilities()) == (first, {"b": 1})
    with pytest.raises(rl.ConflictError, match="paused or retired"):
        shop.decide(among=["a"])
    other.retire_arm("a")
    second = shop.decide(unit="v")
    assert (second.arm, shop.decide(unit="v"), shop.decide(id=first.id)) == ("b", second, first)
    assert shop.log().select("arm", "reassigned").rows() == [("a", False), ("b", True)]
    shop.reward(first.id, 1)
    assert shop.summary().select("count", "status").rows() == [(1, "retired"), (0, "active")]
    for change in ({"pause": ["b"]}, {"add": ["a"]}, {"winner": "a"}):
        with pytest.raises(rl.ConflictError):
            other.change(**change)
    other.resume_arm("a")
    assert shop.decide(unit="v") == first


def test_a_unit_gets_a_stand_in_while_its_arm_is_not_among_those_possible(experiment):
    shop = experiment()
    first, stand_in = (shop.decide(unit="v", among=[arm]) for arm in "ab")
    assert [shop.decide(unit="v", among=among) for among in (None, ["b"])] == [first, stand_in]


@pytest.mark.parametrize("seconds", [None, 10])
def test_a_new_policy_and_a_rebuild_learn_the_whole_log(experiment, wait, seconds):
    shop = experiment(reward_mode="outcomes", wait_seconds=seconds)
    visit(shop, RATES, 5, wait=lambda: wait(11))
    shop.add_arm("c")
    visit(shop, RATES, 5, seed=1, wait=lambda: wait(11))
    before = shop.summary()
    shop.rebuild()
    assert_frame_equal(shop.summary(), before)
    experiment(arms=None).change(policy="epsilon-greedy:epsilon=0.3")
    assert shop.probabilities() == pytest.approx({"a": 0.1, "b": 0.8, "c": 0.1})
    assert_agrees_with_log(shop)


def test_an_old_log_is_learned_but_not_exported_or_analyzed(experiment, tmp_path):
    def rate(arm, context):
        return float((arm == "a") == (context["country"] == "DE"))

    old = experiment("old", policy="uniform")
    visit(old, rate, 1, 200, context=lambda random: {"country": random.choice(["DE", "US"])})
    old.decide()
    old.export(tmp_path / "old.csv")
    for _ in range(2):  # A restart does not learn it again.
        shop = experiment(history=tmp_path / "old.csv")
    shop.rebuild()
    assert shop.summary()["count"].sum() == 200
    assert shop.probabilities({"country": "US"})["b"] > 0.9
    assert (shop.log().height, shop.status().pending) == (0, 0)
    with pytest.raises(rl.InputError, match="has the arm 'b'"):
        experiment("third", ["a", "c"], history=tmp_path / "old.csv")


def test_the_holdout_is_an_even_split_that_measures_the_gain(experiment):
    shop = experiment("shop", ["a", "b"], "fixed:arm=b", holdout=0.25, min_share=0)
    with pytest.raises(rl.InputError, match="final reward"):
        shop.gain()
    visit(shop, RATES, 2, 3_000)
    shop.change(holdout=0.5)
    visit(shop, RATES, 1, 3_000, seed=1)
    held = shop.log().filter("holdout")
    assert held.height == pytest.approx(3_000, abs=170)
    assert (set(held["probability"]), set(held["arm"])) == ({0.5}, {"a", "b"})
    (gain,) = shop.gain().summary().to_dicts()
    assert 0 < gain["low"] < 0.3 - 0.2 < gain["high"]


def test_stopping_gives_everyone_the_winner(experiment):
    shop = experiment(arms=list("abc"), holdout=0.1, min_share=0.1)
    visit(shop, RATES, 1, 20)
    with pytest.raises(rl.ConflictError, match="no winner yet"):
        shop.stop()
    visit(shop, RATES, 20, seed=1)
    units = shop.log()["unit"].head(20)
    before, earlier = shop.analyze().summary(), shop.decide_many({"unit": x} for x in units)
    assert shop.stop() == "b"
    after = shop.decide_many([*({"unit": unit} for unit in units), *[{}] * 100])
    assert ({each.arm for each in after}, {each.probability for each in after[20:]}) == ({"b"}, {1})
    shop.reward_many({"id": each.id, "reward": 1} for each in after[20:])
    effects = [each.select("effect", "low", "high") for each in (shop.analyze().summary(), before)]
    assert_frame_equal(*effects)
    shop.change(winner=None)
    assert shop.decide_many({"unit": unit} for unit in units) == earlier


@pytest.mark.parametrize("seconds", [None, 100])
def test_pruning_removes_rows_and_forgets_nothing(experiment, wait, seconds):
    shop = experiment(reward_mode="outcomes", wait_seconds=seconds)
    lagging = experiment(arms=None)
    lagging.status()
    visit(shop, RATES, 3, 7_000)
    silent = shop.decide(id="own")
    wait(200_000)
    visit(shop, RATES, 1, 50, seed=1)
    before, kept = shop.summary(), shop.log().tail(50)
    assert shop.prune(datetime.now(UTC) + timedelta(seconds=199_000)) == 21_001
    assert_frame_equal(shop.log(), kept)
    assert_frame_equal(lagging.summary(), before)
    shop.rebuild()
    assert_frame_equal(shop.summary(), before)
    assert shop.status().pending == (50 if seconds else 0)
    tables = rows_in_tables(shop)
    assert [len(tables[name]) for name in ("decisions", "rewards", "ids", "splits")] == [
        50,
        50,
        0,
        1,
    ]
    with pytest.raises(rl.NotFoundError):
        shop.reward(silent.id, 1)
    assert shop.prune(datetime.now(UTC) + timedelta(days=9)) == (0 if seconds else 50)


def test_erasing_a_unit_leaves_no_trace_of_it(experiment, store):
    shop, other = experiment(), experiment("other")
    visit(shop, RATES, 3, 30, context=lambda random: {"town": random.choice(["Bonn", "Graz"])})
    shop.reward(shop.decide({"town": "Oslo"}, unit="kim@example.org", id="kims-order").id, 1234)
    shop.prefetch("lee@example.org")
    kept = other.decide(unit="1:kim")
    shop.summary()
    shop.add_arm("c")  # which stores a model that has seen her context
    assert "Oslo" in str([row.data for row in rows_in_tables(shop)["snapshots"]])
    assert shop.erase("kim@example.org", "lee@example.org", "kim") == 1
    stored = str([[tuple(row) for row in rows] for rows in rows_in_tables(shop).values()])
    if store.startswith("sqlite"):
        path = Path(store.removeprefix("sqlite:///"))
        stored += "".join(str(each.read_bytes()) for each in path.parent.glob("live.db-wal"))
        shop.close(), other.close()
        stored += str(path.read_bytes())
    assert [word for word in ("example.org", "kims", "Oslo") if word in stored] == []
    assert_agrees_with_log(experiment(arms=None))
    assert (shop.status().pending, shop.erase("nobody")) == (0, 0)
    assert other.decide(unit="1:kim") == kept


def test_deleting_leaves_only_the_other_experiments(experiment):
    other = experiment("other")
    other.decide(id=1, unit=1)
    before, shop = rows_in_tables(other), experiment()
    visit(shop, RATES, 2)
    shop.prefetch("v"), shop.decide(id=1), shop.add_arm("c")
    experiment(arms=None).delete()
    assert rows_in_tables(other) == before
    with pytest.raises(rl.NotFoundError):
        shop.decide()
    assert experiment(arms=["x", "y"]).log().height == 0
    assert shop.decide().arm in "xy"
    assert shop.log().select(pl.col("order")).item() == 1


def test_pruning_breaks_no_promise_of_a_prefetch(experiment, wait):
    shop = experiment(arms=range(50))
    promised = [shop.prefetch(unit).arm for unit in range(5)]
    wait(7_200)
    shop.prune(datetime.now(UTC) + timedelta(hours=1))
    assert [shop.decide(unit=unit).arm for unit in range(5)] == promised
