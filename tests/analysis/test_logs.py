"""Reading logs of decisions. The DSJSON here is made up."""

import gzip
import json

import polars as pl
import pytest

import regretless as rl

ROWS = [("Red", 1, 0.25, 31.5), ("blue", 0, 0.75, 40.0), ("blue", 1, 0.75, 1200.0)] * 20
CLEAN = "arm,reward,probability,age\n" + "".join("{},{},{},{}\n".format(*row) for row in ROWS)


def numbers(source, policy="linucb", **options):
    return rl.evaluate(source, policy, **options).to_dict()["policies"]


def test_a_log_as_people_save_it_gives_the_clean_ones_result(write):
    lines = [
        f" {arm.upper() if at == 3 else arm};{'yes' if paid else 'no'};{chance:.0%};{age}".replace(
            ".", ","
        )
        for at, (arm, paid, chance, age) in enumerate(ROWS)
    ]
    header = "Action;Clicked;Propensity Score;Age"
    messy = "\r\n".join(["\ufeffExport", "", header, *lines[:9], ";;;", header, *lines[9:]])
    expected = numbers(write(CLEAN), context="age")
    assert numbers(write(gzip.compress(messy.encode()), "m.gz"), context="age") == expected
    frame = pl.read_csv(write(CLEAN))
    assert numbers([frame[:25], frame[25:].to_pandas()], context="a?e") == expected


@pytest.mark.parametrize("stray", ["blue.", "\uff42lue"])
def test_a_stray_spelling_of_an_arm_is_pointed_out(write, stray):
    notes = rl.evaluate(write(CLEAN + f"{stray},1,0.75,20\n"), "uniform").notes
    assert f"{stray!r} was taken for an arm of its own. If it is 'blue', correct it." in notes


@pytest.mark.parametrize("cell", ["0", "1.5", "-0.1", "", "NaN", "often"])
def test_a_bad_probability_is_an_error_that_names_its_row(write, cell):
    with pytest.raises(rl.InputError, match=r"row 62, column 'probability': .*probability"):
        numbers(write(CLEAN + f"Red,1,{cell},20\n"))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("arm,reward\na,1\n", {}, "cannot be told from .* --estimate-probabilities"),
        ("arm,reward,prob,propensity\na,1,1,1\n", {}, "could be 'prob', 'propensity'"),
        ("arm,reward,prob\n", {}, "no results"),
        (CLEAN, {"context": "reward"}, "two parts"),
        (CLEAN, {"count": "age"}, "does not apply"),
        (CLEAN, {"policy": "column:age"}, "row 2, column 'age'"),
        (CLEAN, {"policy": "gone.bandit"}, "Cannot read gone.bandit"),
        (CLEAN, {"policy": "lincub"}, "Did you mean 'linucb'"),
    ],
)
def test_mistakes_are_named(write, text, options, message):
    with pytest.raises(rl.InputError, match=message):
        numbers(write(text), **options)


def test_only_columns_that_are_named_as_context_become_one(write):
    def taken(text, **options):
        return rl.evaluate(write(text), "uniform", **options).columns["context"]

    assert taken(CLEAN) == []
    assert taken(CLEAN, context="*") == ["age"]
    assert taken(CLEAN.replace("age", "context.age")) == ["context.age"]


def event(tags, played, cost, probability, **more):
    actions = [{"_tag": tag, "size": {"liters": len(tag)}} for tag in tags]
    order = [played + 1, *(at + 1 for at in range(len(tags)) if at != played)]
    fields = {
        "_label_cost": cost,
        "_label_probability": probability,
        "_labelIndex": played,
        "a": order,
    }
    return json.dumps(
        fields | {"c": {"user": [{"mood": "calm", "_id": 7}], "_multi": actions}} | more
    )


def test_dsjson_has_costs_changing_offers_and_dropped_rows(write):
    lines = [
        event(["tea", "juice"], 0, -2, 0.8),
        event(["juice", "milk", "tea"], 2, -1, 0.5, pdrop=0.75),
        json.dumps({"RewardValue": 1, "EventId": "late"}),
        "",
        event(["tea", "juice"], 1, -9, 0.2, _skipLearn=True),
        event(["tea", "juice"], 1, 0, 0.2),
    ]
    result = rl.evaluate(write("\n".join(lines), "log.json"), ["uniform", "fixed:arm=tea", "auto"])
    told = result.to_dict()
    assert told["logged"]["value"] == pytest.approx((2 + 4 * 1 + 0) / 6)
    uniform, tea, _ = told["policies"]
    assert uniform["estimates"]["ips"]["value"] == pytest.approx((2 / 2 / 0.8 + 4 / 3 / 0.5) / 6)
    assert tea["estimates"]["ips"]["value"] == pytest.approx((2 / 0.8 + 4 / 0.5) / 6)
    assert uniform["untried"] > 0
    assert told["columns"]["context"] == ["context.user.mood"]
    assert any("to learn from: 2." in note for note in result.notes)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (event(["tea"], 0, 0, 0.5)[:-9], "one whole JSON object"),
        (event(["tea"], 0, None, 0.5), "_label_cost is null, not a number"),
        (event(["tea"], 3, 0, 0.5), "not among its 1 actions"),
        (event(["tea"], 0, 0, 0), "not a probability"),
        (event(["tea"], 0, 0, None), "probability is missing"),
        (event(["tea"], 0, 0, 0.5, _outcomes=[]), "several slots"),
    ],
)
def test_bad_dsjson_names_its_row(write, line, message):
    with pytest.raises(rl.InputError, match=f"row 3.*{message}"):
        numbers(write(f"{event(['tea'], 0, 0, 1)}\n\n{line}\n"))


def test_actions_without_an_id_that_change_places_are_known_by_content(write):
    def line(step):
        topics = ["tech", "food"][:: 1 - 2 * (step % 2)]
        actions, played = [{"Action": {"topic": topic}} for topic in topics], step // 2 % 2
        shared = {"visitor": 2**130 + step, "_multi": actions}
        return event("ab", played, -(topics[played] == "tech"), 0.5, c=shared)

    (row,) = numbers(write("\n".join(map(line, range(80)))), "fixed:arm=Action.topic=tech")
    assert row["estimates"]["ips"]["value"] == 1


@pytest.mark.parametrize("stamp", ["2024-03-01 10:{:02}", "17000000{:02}"])
def test_rows_are_put_in_the_order_of_their_times(write, stamp):
    log = pl.read_csv(write(CLEAN)).with_columns(
        timestamp=pl.Series(map(stamp.format, range(60))),
        new=pl.int_range(60) / 60,
        among=pl.Series([["Red", "blue"], ["blue", "Red", "gray"]] * 30),
    )
    expected = numbers(log, ["linucb", "column:new"], context="age")
    for other in (log.reverse(), log.sort("arm", "reward")):
        found = numbers(other, ["linucb", "column:new"], context="age")
        for row, same in zip(found, expected, strict=True):
            assert row["estimates"]["snips"] == pytest.approx(same["estimates"]["snips"])


def test_totals_are_not_taken_for_single_decisions(write):
    totals = write("arm,reward,probability,count\na,1,0.5,30\na,0,0.5,70\nb,0,0.5,100\n")
    with pytest.raises(rl.InputError, match="does each row stand for 'count' decisions"):
        numbers(totals)
    assert numbers(totals, count="")[0]["rows"] == numbers(totals, context="count")[0]["rows"] == 3
    assert numbers(write(CLEAN.replace("age", "visits")))[0]["rows"] == 60


def test_contexts_may_be_columns_a_struct_or_json_text(write, tmp_path):
    frame = pl.read_csv(write(CLEAN)).with_columns(old=pl.col("age") > 35, site=pl.lit("{a}"))
    expected = numbers(frame, context="age,old,site")
    nested = frame.select("arm", "reward", "probability", context=pl.struct("age", "old", "site"))
    assert numbers(nested) == expected
    text = nested.with_columns(pl.col("context").struct.json_encode()).write_csv()
    assert numbers(write(text)) == expected
    with pytest.raises(rl.InputError, match=r"row 3, column 'context': .* one JSON object"):
        numbers(write(text.replace("40.0,", "40.0", 1)))


@pytest.mark.parametrize("typed", ["-10%", "'-10%"])
def test_an_arm_that_was_guarded_from_spreadsheets_is_found_under_either_spelling(write, typed):
    log = pl.read_csv(write(CLEAN.replace("Red", "'-10%")))
    assert rl.allocate(log, where={"arm": typed}).shares == {"-10%": 1}
    features = pl.DataFrame({"size": [1, 2], "arm": [typed, "blue"]})
    assert numbers(log, arm_features=features)[0]["rows"] == 60
    offered = log.with_columns(among=pl.lit(json.dumps([typed, "blue"])))
    assert numbers(offered, "uniform") == numbers(log, "uniform")


@pytest.mark.parametrize("lists", [0, 30])
def test_a_column_among_with_blanks_is_left_out(write, lists):
    cells = pl.Series(['["Red", "blue"]'] * lists + [None] * (60 - lists), dtype=pl.String)
    path = write(pl.read_csv(write(CLEAN)).with_columns(among=cells).write_csv())
    assert any("'among' is no list" in note for note in rl.evaluate(path, "uniform").notes)


def test_json_text_may_be_indented(write):
    frame = pl.read_csv(write(CLEAN))
    texts = pl.Series([json.dumps({"age": age}, indent=2) for age in frame["age"]])
    assert numbers(frame.with_columns(context=texts)) == numbers(frame, context="age")
