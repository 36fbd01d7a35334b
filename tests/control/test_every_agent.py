"""What every registered agent must do."""

import copy

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import regretless as rl
from regretless.control.agents.registry import AGENTS, as_method, changed
from tests.control.toys import SMALL, Ledge, Slide, Switched

TABULAR = [name for name in AGENTS if name not in SMALL]


def world(name):
    return gymnasium.make("FrozenLake-v1") if name in TABULAR else Slide()


def new(name, seed=1, **changes):
    env, method = world(name), changed(as_method(name), SMALL.get(name, {}) | changes)
    return rl.Agent(env.observation_space, env.action_space, method, seed=seed)


def drive(agent, env, steps, seed):
    """Returns the actions taken."""
    (seen, _), actions = env.reset(seed=seed), []
    for _ in range(steps):
        seen, action = copy.deepcopy(seen), agent.act(seen, explore=True)
        following, reward, terminated, truncated, _ = env.step(action)
        agent.observe(seen, action, reward, following, terminated, truncated)
        seen = env.reset()[0] if terminated or truncated else following
        actions.append(action)
    return np.array(actions)


def final_return(env, name, steps, **options):
    options |= {"steps": steps, "eval_every": steps, "eval_episodes": 8, "seed": 1}
    return rl.train(env, name, settings=SMALL[name], **options).summary()["return"].item()


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize(
    "units", [{}, {"unit": 1e4, "pay": 1e3}, {"unit": 1e-4, "pay": 1e-3}], ids=str
)
def test_it_learns_whatever_the_units_and_bounds(name, units):
    assert final_return(Slide, name, 300, env_args=units) / units.get("pay", 1) > -2


@pytest.mark.parametrize("name", ["mbpo", "pets"])
def test_it_learns_discrete_actions_from_a_dict_with_a_category(name):
    assert final_return(Switched, name, 400) > -3


@pytest.mark.parametrize("name", SMALL)
def test_it_learns_when_only_termination_tells(name):
    assert final_return(Ledge, name, 400) > 12


@pytest.mark.parametrize("name", TABULAR)
def test_it_finds_its_way_through_the_maze(name):
    agent = rl.train("regretless/Maze-v0", name, steps=12_000, eval_episodes=0, seed=1).agent
    env = gymnasium.make("regretless/Maze-v0")
    (seen, _), earned = env.reset(), 0
    for _ in range(20):  # The shortest way has 14 steps.
        if not earned:
            seen, earned, *_ = env.step(agent.act(seen, explore=False))
    assert earned == 1


@pytest.mark.parametrize("name", AGENTS)
def test_it_repeats_under_a_seed_and_resumes_exactly(name, tmp_path):
    agent, twin, other = new(name), new(name), new(name, seed=2)
    first, second, third = (drive(each, world(name), 90, 0) for each in (agent, twin, other))
    assert (first == second).all()
    assert (first != third).any()
    agent.save(tmp_path / "agent")
    loaded = rl.load_agent(tmp_path / "agent")
    np.testing.assert_array_equal(*(drive(each, world(name), 45, 1) for each in (agent, loaded)))
    assert (loaded.method, loaded.figures) == (agent.method, agent.figures)
    assert loaded.transitions().equals(agent.transitions())


@pytest.mark.parametrize("name", SMALL)
def test_nothing_is_compiled_again_as_the_buffer_grows(name, caplog):
    agent = new(
        name,
        **({} if name == "pets" else {"updates": 1}),
        **({} if name == "sac" else {"fit_every": 500}),
    )
    drive(agent, Slide(), 90, 0)
    with jax.log_compiles():
        drive(agent, Slide(), 1_000, 1)
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1.0)
    assert "Compiling" in caplog.text


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"reward": np.nan}, "reward is nan"),
        ({"reward": "much"}, "reward is much"),
        ({"action": [1, 2]}, "must hold 1 numbers"),
        ({"action": np.inf}, "action.* is inf"),
        ({"action": 50}, "action.* is 50. It must be a .*number from 0 to"),
        ({"next_observation": None}, "observation"),
        ({"observation": {"x": 1}}, "observation must hold"),
    ],
)
def test_a_bad_transition_is_refused_and_not_kept(name, fault, message):
    agent, seen = new(name), world(name).reset(seed=0)[0]
    transition = {"observation": seen, "action": 1, "reward": 0, "next_observation": seen}
    with pytest.raises(rl.InputError, match=message):
        agent.observe(**transition | fault)
    assert not len(agent)


def test_value_expansion_over_no_steps_is_exactly_sac():
    expanding, plain = new("mve", horizon=0), new("sac")
    np.testing.assert_array_equal(*(drive(each, Slide(), 120, 0) for each in (expanding, plain)))
    assert (drive(new("mve"), Slide(), 120, 0) != drive(new("sac"), Slide(), 120, 0)).any()


def test_a_time_limit_is_bootstrapped_and_a_termination_is_not():
    def value(**end):
        agent = rl.Agent(Discrete(1), Discrete(1), "q-learning:discount=0.5,step_size=0.5")
        for _ in range(60):
            agent.observe(0, 0, 1, 0, **end)
        return agent._learner.tables[0].values[0, 0]

    assert (value(truncated=True), value(terminated=True)) == pytest.approx((2, 1))


@pytest.mark.parametrize(
    ("observations", "actions", "name", "message"),
    [
        (Box(0, 255, (84, 84, 3), np.uint8), Discrete(2), None, "is an image"),
        (Box(0, 1, (64, 64)), Discrete(2), None, "is an image"),
        (Box(0, 1), Discrete(2), "mbpo:imagined=1e4,retain=1e5", "Lower imagined"),
        (Box(0, 1), Discrete(2), "sac:updates=200,update_every=1e3,batch=4e3", "Lower updates"),
        (Box(0, 1), Discrete(2), "mve:model.members=32,model.width=2e3", "Lower model.members"),
        (
            Box(0, 1),
            Discrete(2),
            "pets:planner.population=2e4,model=gp,propagation=moments,model.points=999",
            "Lower planner",
        ),
        (Box(0, 1), Discrete(2), "backprop:horizon=1e3,batch=4e3", "Lower horizon"),
        (Box(0, 1), Discrete(2), "backprop:longest=3", "no setting 'longest'"),
        (Box(0, 1, (5_000,)), Discrete(2), None, "not 1 to 2,000"),
        (Discrete(10**6), Discrete(2), "sac", "Try dyna-q"),
        (Discrete(10**8), Discrete(2), "dyna-q", "A table holds up to"),
        (Box(0, 1, (2,)), Discrete(2), "dyna-q", "needs discrete observations"),
        (Box(0, 1, (2,)), Box(-np.inf, np.inf, (1,)), None, "no bounds"),
        (Box(0, 1, (2,)), gymnasium.spaces.MultiBinary(2), None, "a Box or a Discrete"),
        (gymnasium.spaces.Text(5), Discrete(2), None, "no fixed row"),
        (Discrete(2), Discrete(2), "mpbo", "Did you mean 'mbpo'"),
        (Discrete(2), Discrete(2), "mbpo:model.wdith=3", "no setting 'wdith'"),
        (Discrete(2), Discrete(2), "sac:batch=0", "batch cannot be"),
    ],
)
def test_what_cannot_work_is_refused_by_name(observations, actions, name, message):
    with pytest.raises(rl.InputError, match=message):
        rl.Agent(observations, actions, name)
