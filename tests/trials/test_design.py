import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regretless as rl
from regretless.trials.words import in_words

THREE = {"arms": ["a", "b", "c"]}
MARGIN = {"margin": 0.05, "probability": 0.9}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loooks": [1]}, "no setting 'loooks'"),
        ({"allocation": {"powr": 1}}, "In allocation: Thompson has no setting 'powr'"),
        ({"allocation": {"rule": "equal", "power": 1}}, "Equal has no setting 'power'"),
        ({"allocation": {"power": "grow"}}, "power cannot be 'grow'.*also be 'growing'"),
        ({"looks": 100}, "should be a list"),
        ({"allocation": {"rule": "ucb"}}, "no rule 'ucb'.*policy = 'ucb'"),
        ({"allocation": {"policy": "ubc"}}, "no policy 'ubc'"),
        ({"allocation": {"policy": "fixed:arm=x"}}, "no arm 'x'"),
        ({"allocation": {"policy": "ucb:window=1000000"}}, "window is far longer"),
        ({"stopping": {"futility": {"margin": 0.1}}}, "In stopping: In futility: .*'probability'"),
        ({"stopping": {"superiority": 99}}, "superiority cannot be 99"),
        ({"stopping": {"superiority": [0.99, 0.9]}}, "2 thresholds, for 3 looks"),
        ({"stopping": {"superiority": []}}, "0 thresholds, for 3 looks"),
        (THREE | {"stopping": {"inferiority": 0.4}}, "inferiority must be under 1 / 3"),
        ({"stopping": {"futility": MARGIN}}, "against a control"),
        ({"stopping": {"equivalence": MARGIN | {"margin": 5}}}, "0.05, not 5"),
        ({"arms": ["a"]}, "arms cannot be"),
        ({"arms": list("abcdefghijklmnopqrstu")}, "at most 20"),
        ({"arms": ["a", "A"]}, "a name of its own"),
        ({"control": "placebo"}, "control is 'placebo'"),
        ({"looks": [20, 20]}, "looks must rise"),
        ({"looks": [10**9]}, "looks cannot be"),
        ({"outcome": "normal"}, "sd, the planned"),
        ({"prior": {"mean": 0, "sd": 1}}, "prior.mean does not apply"),
        ({"outcome": "normal", "sd": 1, "prior": {"mean": 0}}, "both mean and sd"),
        ({"prior": {"alpha": {"olde": 2}}}, "alpha names 'olde'"),
        ({"lag": 5, "accrual": 2, "outcome_time": 1}, "not both"),
        ({"outcome_time": 1}, "go together"),
        ({"accrual": 1, "outcome_time": {"distribution": "gamma", "mean": 2}}, "needs an sd"),
        ({"dropout": 1}, "dropout cannot be 1"),
        ({"allocation": {"min_share": 0.6}}, "min_share adds up to 1.2"),
        ({"allocation": {"max_share": 0.4}}, "max_share adds up to 0.8"),
        ({"allocation": {"control_share": 0.5}}, "needs a control"),
        ({"control": "old", "allocation": {"control_share": 0.95}}, "from 0.1 to 0.9"),
        ({"allocation": {"burn_in": 60}}, "burn_in of 60"),
        ({"allocation": {"rule": "blocks", "block_size": 5}}, "multiple of 2"),
        ({"allocation": {"rule": "blocks", "min_share": 0.1}}, "min_share does not apply"),
        (THREE | {"allocation": {"rule": "optimal"}}, "two arms and up to 200"),
        ({"outcome": "normal", "sd": 1, "allocation": {"rule": "play-the-winner"}}, "binary"),
        ({"scenarios": {"s": [0.1]}}, "In scenarios.s: rates has 1 values"),
        ({"scenarios": {"s": [20, 30]}}, "In scenarios.s: .* from 0 to 1"),
        ({"scenarios": {"s": {"rates": [0.1, 0.1], "trend": 0.3}}}, "from -0.05"),
        ({"scenarios": {"s": {"rates": [0.1, 0.1], "trned": 0}}}, "scenarios.s: .*'trned'"),
        ({"scenarios": {"s": [[0.1, 0.1], [0.2, 0.2]]}}, "as many accrual rates"),
        ({"scenarios": {"s": [float("nan"), 0.1]}}, "scenarios.s"),
    ],
)
def test_an_impossible_setting_is_named(design, settings, message):
    with pytest.raises(rl.InputError, match=message):
        design(**settings)


def test_the_goal_is_required():
    with pytest.raises(rl.InputError, match="needs the setting 'goal'"):
        rl.Design(arms=["a", "b"], looks=[10])


def test_a_file_is_named_in_its_faults_and_may_come_from_windows(examples, write):
    text = (examples / "two_doses.toml").read_text()
    saved = write(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(), "two_doses.toml")
    assert rl.Design.load(saved) == rl.Design.load(examples / "two_doses.toml")
    with pytest.raises(rl.InputError, match=r"d\.toml is not a TOML file.*line 1"):
        rl.Design.load(write("arms = [a]", "d.toml"))
    with pytest.raises(rl.InputError, match=r"d\.toml: Design has no setting 'lagg'"):
        rl.Design.load(write(text.replace("lag =", "lagg ="), "d.toml"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("looks = " + "[" * 9_000, "nested far deeper"),
        ("name" + ".a" * 400_000 + " = 1", "nested far deeper"),
        ("looks = [" + "9" * 5_000 + "]", "not a TOML file"),
        ("#" * 2_000_000, "1 MiB at most"),
    ],
    ids=["lists", "keys", "digits", "bytes"],
)
def test_an_outsize_file_is_refused(write, text, message):
    with pytest.raises(rl.InputError, match=message):
        rl.Design.load(write(text, "d.toml"))


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(map(as_entry, value.items())) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def as_entry(pair):
    return f"{as_toml(pair[0])} = {as_toml(pair[1])}"


NAMES = st.text(st.characters(categories=["L", "N", "P"]), min_size=1, max_size=6)
KEYS = "rule policy power min_share balls ratio alpha sd mean margin probability superiority trend"
WORDS = st.sampled_from([*KEYS.split(), "a", "rates", "normal", "blocks", "ucb", "sqrt", ""])
VALUES = st.recursive(
    st.booleans() | st.integers(-2, 10**20) | st.floats() | st.sampled_from([0.1, 0.9, 2]) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


@st.composite
def designs(draw):
    arms = draw(st.lists(NAMES, min_size=2, max_size=5, unique_by=str.casefold))
    rates = st.fixed_dictionaries(dict.fromkeys(arms, st.floats(0, 1)))
    return {
        "name": draw(NAMES),
        "arms": arms,
        "control": draw(st.sampled_from(arms)),
        "goal": draw(st.sampled_from(["maximize", "Minimize"])),
        "looks": sorted(draw(st.sets(st.integers(1, 500), min_size=1, max_size=4))),
        "allocation": {"rule": draw(st.sampled_from(["thompson", "blocks", "play-the-winner"]))},
        "stopping": {"superiority": draw(st.floats(0.5, 1))},
        "scenarios": draw(st.dictionaries(NAMES, rates.map(lambda x: {"rates": x}), max_size=2)),
    }


def loaded(folder, settings):
    (folder / "d.toml").write_text("\n".join(map(as_entry, settings.items())), encoding="utf-8")
    return rl.Design.load(folder / "d.toml")


@given(designs())
def test_a_file_gives_the_design_that_its_settings_give(tmp_path_factory, settings):
    design = loaded(tmp_path_factory.getbasetemp(), settings)
    assert design == rl.Design(**settings) == design.but()
    for name, scenario in settings["scenarios"].items():
        truth = design.truth(design.scenarios[name])
        assert truth.tolist() == [[scenario["rates"][arm] for arm in settings["arms"]]]


@pytest.mark.parametrize("key", rl.Design.model_fields)
@given(VALUES)
def test_any_value_gives_a_design_in_words_or_a_short_refusal(tmp_path_factory, key, value):
    settings = {"arms": ["a", "b"], "goal": "maximize", "looks": [10, 20], key: value}
    try:
        words = in_words(loaded(tmp_path_factory.getbasetemp(), settings)).values()
    except rl.InputError as error:
        words = [str(error).partition("d.toml: ")[2]]
    assert all(0 < len(each) < 600 for each in words)


def test_trends_and_periods_give_each_patient_a_truth(design):
    scenarios = {
        "linear": {"rates": [0.3, 0.4], "trend": 0.2},
        "bent": {"rates": {"new": 0.4, "old": 0.3}, "trend": [0, 0, 0.2]},
        "periods": [[0.1, 0.2], [0.5, 0.6]],
    }
    made = design(looks=[5], accrual=[2, 3], outcome_time=0, scenarios=scenarios)
    truths = [made.truth(each)[:, 0] for each in made.scenarios.values()]
    expected = [[0.2, 0.25, 0.3, 0.35, 0.4], [0.3, 0.3, 0.3, 0.4, 0.5], [0.1, 0.1, 0.5, 0.5, 0.5]]
    assert np.allclose(truths, expected)


def test_the_words_state_every_number_of_the_design(examples):
    text = " ".join(in_words(rl.Design.load(examples / "two_doses.toml")).values())
    for part in ("lower is better", "150 more", "power 0.5", "15%", "0.99", "0.01", "0.85", "0.9."):
        assert part in text
