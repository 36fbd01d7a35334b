"""Properties of the saved agent and of the journal, for any spaces, cuts and damage."""

import pickle
from contextlib import closing, suppress

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import regretless as rl
from regretless.storage.journal import Journal

SHAPES = st.sampled_from([(), (1,), (2, 2)])
DISCRETE = st.builds(spaces.Discrete, st.integers(1, 3), start=st.integers(-2, 2))
WHOLE = (
    DISCRETE
    | st.builds(spaces.MultiBinary, st.integers(1, 2))
    | st.builds(spaces.Box, st.just(-1), st.integers(0, 1), st.just((1,)), st.just(np.int32))
)
REAL = st.builds(spaces.Box, st.sampled_from([-np.inf, -3.5]), st.just(np.inf), SHAPES)


def nested(leaves):
    def containers(inner):
        keys = st.text("aé_0", min_size=1, max_size=2)
        named = st.dictionaries(keys, inner, min_size=1, max_size=2).map(spaces.Dict)
        return named | st.lists(inner, min_size=1, max_size=2).map(spaces.Tuple)

    return st.recursive(leaves, containers, max_leaves=3)


def practiced(seen, actions, method, steps):
    agent, random = rl.Agent(seen, actions, method, seed=steps), np.random.default_rng(steps)
    seen.seed(steps)
    for _ in range(steps):
        action = agent.act(observation := seen.sample())
        agent.observe(observation, action, random.normal(), seen.sample(), *random.random(2) < 0.2)
    return agent


def assert_alike(agent, copy, seen):
    """In what they hold, and in what they go on to do and to learn."""
    assert (copy.method, copy.spaces, copy.notes) == (agent.method, agent.spaces, agent.notes)
    for reward in range(5):
        observation, following = seen.sample(), seen.sample()
        for each in (agent, copy):
            each.observe(observation, each.act(observation, explore=True), reward, following)
    assert copy.transitions().equals(agent.transitions())
    np.testing.assert_equal(copy._learner.arrays(), agent._learner.arrays())


@given(
    nested(WHOLE),
    DISCRETE,
    st.sampled_from(["q-learning", "dyna-q:planning=sampled", "dyna-q-plus:bonus=0.1"]),
    st.integers(0, 80),
    st.dictionaries(st.text(), st.none() | st.text() | st.floats(allow_nan=False), max_size=2),
)
def test_a_tabular_agent_goes_on_as_if_it_had_not_been_saved(
    tmp_path_factory, seen, actions, method, steps, notes
):
    agent, path = practiced(seen, actions, method, steps), tmp_path_factory.getbasetemp() / "agent"
    agent.notes = notes
    agent.save(path)
    assert_alike(agent, rl.load_agent(path), seen)
    assert_alike(agent, pickle.loads(pickle.dumps(agent)), seen)


@settings(max_examples=8)  # Each shape of network takes a moment to compile.
@given(nested(WHOLE | REAL), DISCRETE | st.builds(spaces.Box, st.just(-2), st.just(5), SHAPES))
def test_a_neural_agent_keeps_any_spaces(tmp_path_factory, seen, actions):
    agent, path = practiced(seen, actions, "sac:width=2", 9), tmp_path_factory.getbasetemp() / "sac"
    agent.save(path)
    assert_alike(agent, rl.load_agent(path), seen)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    agent = practiced(spaces.Discrete(2), spaces.Discrete(2), "q-learning", 9)
    agent.save(path := tmp_path_factory.mktemp("saved") / "agent.npz")
    return path


@settings(max_examples=400)
@given(st.data())
def test_a_damaged_agent_is_refused_unless_nothing_of_it_was_hit(saved, data):
    contents, path = bytearray(saved.read_bytes()), saved.with_name("damaged.npz")
    at = data.draw(st.randoms(use_true_random=True)).randrange(len(contents))
    path.write_bytes(contents[:at])
    with pytest.raises(rl.InputError, match="damaged"):
        rl.load_agent(path)
    contents[at] ^= data.draw(st.integers(1, 255))
    path.write_bytes(contents)
    with suppress(rl.InputError):
        assert_alike(rl.load_agent(saved), rl.load_agent(path), spaces.Discrete(2, seed=1))


@given(st.lists(st.text(), min_size=1, max_size=4), st.data())
def test_a_journal_cut_anywhere_keeps_its_whole_rows_and_goes_on(tmp_path_factory, columns, data):
    path, rows = tmp_path_factory.mktemp("journal") / "rows", st.integers(0, 5)
    first, second = (data.draw(arrays(float, (data.draw(rows), len(columns)))) for _ in range(2))
    lost = data.draw(st.integers(0, first.nbytes))
    with closing(Journal(path, columns)) as journal:
        journal.append(first)
    path.write_bytes(path.read_bytes()[: -lost or None])
    with closing(Journal(path, columns)) as journal:
        journal.append(second)
    whole = (first.nbytes - lost) // (8 * len(columns))
    with closing(Journal(path, columns)) as journal:
        assert journal.found.tobytes() == first[:whole].tobytes() + second.tobytes()
    with pytest.raises(rl.InputError, match="another environment"):
        Journal(path, [*columns, "more"])
