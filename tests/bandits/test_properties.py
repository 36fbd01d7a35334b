"""What holds for any spec, and for any bandit that is saved."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import regretless as rl
from regretless.bandits.policies.registry import POLICIES, as_policy
from regretless.bandits.specs import expand_spec
from regretless.storage.archive import read_archive, write_archive

SHAPES = st.floats(0.05, 1e12)
WORDS = st.text("ab.0 -", min_size=1, max_size=5).map(str.strip).filter(bool)
SPELLED = st.one_of(
    st.builds(rl.UCB, c=st.none() | st.floats(0, 1e300), window=st.none() | st.integers(1, 10**6)),
    st.builds(
        rl.Thompson,
        alpha=SHAPES | st.lists(SHAPES, min_size=1) | st.dictionaries(WORDS, SHAPES, min_size=1),
    ),
    st.builds(rl.LinUCB, model=st.sampled_from(["per-arm", "hybrid"]), ridge=SHAPES),
    st.builds(rl.Fixed, arm=WORDS | st.sampled_from(["v1.0", "a,b=c/d", "[x]"])),
)
PIECES = [*POLICIES, *":=,/[]. ", "c", "alpha", "window", "arm", "self", "1", "1e999", "nan", "-2"]
LABELS = st.recursive(
    st.none() | st.integers() | st.text() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.tuples(inner, inner),
    max_leaves=3,
)


@given(SPELLED)
def test_a_policy_is_what_its_spec_spells(policy):
    assert as_policy(str(policy)).model_dump() == policy.model_dump()


@settings(max_examples=500)
@given(st.sampled_from(list(POLICIES)), st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_text_is_a_policy_or_gets_a_message(name, pieces):
    try:
        kinds = {type(as_policy(each)) for each in expand_spec(f"{name}:{''.join(pieces)}")}
    except rl.InputError:
        return
    assert kinds == {POLICIES[name]}


@given(st.lists(st.lists(st.integers(1, 9), min_size=1, max_size=6), min_size=3, max_size=3))
def test_a_study_has_every_combination_up_to_the_limit(values):
    keys = ("epsilon", "decay", "initial")
    parts = [f"{k}={'/'.join(f'0.{v}' for v in vs)}" for k, vs in zip(keys, values, strict=True)]
    spec = f"epsilon-greedy:{','.join(parts)}"
    if math.prod(map(len, values)) > 100:
        with pytest.raises(rl.InputError, match="the limit is 100"):
            expand_spec(spec)
    else:
        found = [[getattr(as_policy(each), key) for key in keys] for each in expand_spec(spec)]
        first, second, third = values
        assert found == [[a / 10, b / 10, c / 10] for a in first for b in second for c in third]


@given(
    st.lists(LABELS, min_size=1, max_size=4, unique=True),
    st.sampled_from(["thompson", "ucb:window=3", "thompson:discount=0.9", "epsilon-greedy"]),
    st.sampled_from(["maximize", "minimize"]),
    st.lists(st.none() | st.sampled_from([0, 1]) | st.floats(-1e9, 1e9), max_size=10),
)
def test_any_saved_bandit_goes_on_as_the_original(tmp_path_factory, arms, spec, goal, rewards):
    bandit, path = rl.Bandit(arms, spec, goal=goal, seed=1), tmp_path_factory.getbasetemp() / "b"
    for reward in rewards:
        arm = bandit.choose()
        if reward is not None:
            bandit.learn(arm, reward)
    bandit.save(path)
    loaded = rl.Bandit.load(path)
    assert repr(loaded.arms) == repr(arms)
    assert loaded.probabilities() == bandit.probabilities()
    assert loaded.choose_many(20) == bandit.choose_many(20)


@given(
    st.dictionaries(st.text(), st.none() | st.integers() | st.text() | st.lists(st.booleans())),
    st.dictionaries(
        st.from_regex(r"state\.[a-z_]{1,8}", fullmatch=True),
        arrays.arrays(
            st.sampled_from([np.float64, np.float32, np.int64, np.bool_]),
            arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
        ),
        max_size=3,
    ),
)
def test_an_archive_gives_back_every_bit(tmp_path_factory, values, named):
    def bits(found):
        return {name: (each.dtype, each.shape, each.tobytes()) for name, each in found.items()}

    write_archive(path := tmp_path_factory.getbasetemp() / "archive", "thing", 1, values, named)
    found_values, found = read_archive(path, "thing", 1)
    assert (found_values, bits(found)) == (values, bits(named))
