"""`train`: its folder, resuming, logged data, supplied functions and the command."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import jax.numpy as jnp
import numpy as np
import polars as pl
import pytest
from gymnasium.spaces import Box, Discrete

import regretless as rl
from tests.control.toys import KEY, SMALL, Ledge, Slide, imagination

QUICK = {"steps": 90, "eval_every": 45, "eval_episodes": 2, "seed": 1}
LAKE = "FrozenLake-v1"


def quick(name="mbpo", env=Slide, **options):
    return rl.train(env, name, **QUICK | {"settings": SMALL[name]} | options)


def test_the_folder_holds_the_record_the_metrics_and_an_agent_that_acts(tmp_path, caplog):
    result = quick(out=tmp_path, env_args={"pay": 2})
    assert "Training takes 90 real steps. Evaluation takes up to 20,000 more" in caplog.text
    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["env"], record["env_args"], record["seeds"]) == ("Slide", {"pay": 2}, [1])
    assert record["agents"]["mbpo"]["model"]["members"] == 3
    assert record["versions"]["gymnasium"] == gymnasium.__version__
    metrics = pl.read_csv(tmp_path / "metrics.csv")
    assert metrics["step"].to_list() == [45, 90]
    rewards = result.agent.transitions()["reward"]
    assert metrics["training_return"].to_list() == pytest.approx(
        [rewards[:45].sum() / 3, rewards[45:].sum() / 3]
    )
    loaded = rl.load_agent(tmp_path)
    assert (
        loaded.act([0.5, 7])
        == result.agent.act([0.5, 7], explore=False)
        != result.agent.act([0.5, 7])
    )


def test_evaluation_and_other_runs_change_nothing_that_is_learned():
    alone = quick("pets", eval_episodes=0)
    beside = quick("pets", seeds=2, jobs=2)
    assert alone.agent.transitions().equals(beside.agents[0].transitions())
    assert alone.to_dict()["evaluations"][0]["return"] is None


def test_a_wrappers_class_makes_an_environment():
    class Lake(gymnasium.Wrapper):
        def __init__(self):
            super().__init__(gymnasium.make(LAKE))

    assert rl.train(Lake, **QUICK).env == "Lake"


def test_seeds_that_agree_by_luck_are_no_surer_than_their_episodes():
    result = rl.train(LAKE, seeds=2, **QUICK | {"eval_episodes": 8})
    for agent in result.agents:
        agent.notes["metrics"][-1] |= {"return": 0.5, "return_sd": 0.4}
    assert result.summary()["return_se"].item() == pytest.approx(0.1)


def test_evaluation_is_the_mean_of_episodes_and_ends_without_a_time_limit():
    class Endless(Slide):
        def step(self, action):
            return self.observe(), self.total, False, False, {}

        def reset(self, *, seed=None, options=None):
            self.total += 1
            return super().reset(seed=seed)

    assert quick("sac", Endless, steps=5).metrics()["return"].item() == 1_500
    limited = gymnasium.wrappers.TimeLimit(Endless(), 1_200)
    assert quick("sac", limited, steps=5).metrics()["return"].item() == 1_200 * 2.5


def test_what_came_after_the_checkpoint_is_learned_again_from_the_journal(tmp_path):
    quick(out=tmp_path, steps=75)
    early = (tmp_path / "agent.npz").read_bytes()
    whole = rl.train(Slide, out=tmp_path, resume=True, steps=120).agent
    (tmp_path / "agent.npz").write_bytes(early)
    with (tmp_path / "transitions.journal").open("ab") as journal:
        journal.write(b"half a row")
    again = rl.train(Slide, out=tmp_path, resume=True).agent
    assert again.transitions().equals(whole.transitions())
    assert again.act([0.5, 7], explore=False) == whole.act([0.5, 7], explore=False)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_training_loses_no_transition_and_goes_on(tmp_path, how):
    (tmp_path / "counted.py").write_text(
        "import gymnasium, os\n"
        "class Lake(gymnasium.Wrapper):\n"
        "    def __init__(self):\n"
        f"        super().__init__(gymnasium.make({LAKE!r}))\n"
        "        self.file = open('steps', 'ab', buffering=0)\n"
        "    def step(self, action):\n"
        "        self.file.write(b'.')\n"
        "        return super().step(action)\n"
    )
    steps, line = (
        tmp_path / "steps",
        [sys.executable, "-m", "regretless", "train", "counted:Lake", "--out", "run"],
    )
    first = [*line, "--steps", "9000000", "--eval-episodes", "0"]
    with subprocess.Popen(first, cwd=tmp_path, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None and not (steps.exists() and steps.stat().st_size > 500):
            time.sleep(0.02)
        child.send_signal(how)
    goal = steps.stat().st_size + 100
    subprocess.run(
        [*line, "--resume", "--steps", str(goal)], cwd=tmp_path, check=True, capture_output=True
    )
    assert len(rl.load_agent(tmp_path / "run")) == goal
    assert steps.stat().st_size - goal in (0, 1)


def test_nan_from_the_environment_stops_the_run_and_keeps_what_came_before(tmp_path):
    with pytest.raises(rl.InputError, match=r"At step 80: .* is nan.*last good checkpoint"):
        quick(out=tmp_path, env_args={"breaks_at": 80}, eval_episodes=0)
    assert len(rl.load_agent(tmp_path)) == 79


def test_divergence_stops_the_run_which_can_resume_at_a_lower_rate(tmp_path):
    with pytest.raises(rl.DivergenceError, match=r"step 60: critic_loss is .* lower learning_rate"):
        quick("sac", out=tmp_path, settings=SMALL["sac"] | {"learning_rate": 1e12})
    assert len(rl.load_agent(tmp_path)) == 45
    resumed = rl.train(Slide, out=tmp_path, resume=True, settings={"learning_rate": 1e-3})
    assert len(resumed.agent) == 90


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Pass --resume"),
        ({"resume": True, "env": "CliffWalking-v1"}, "was on FrozenLake-v1"),
        ({"resume": True, "env_args": {"is_slippery": False}}, "was on FrozenLake-v1"),
        ({"resume": True, "agents": "q-learning"}, "has the agents 'dyna-q'"),
        ({"resume": True, "seed": 2}, "has the seeds 1"),
    ],
)
def test_a_training_is_never_written_over(tmp_path, options, message):
    rl.train(LAKE, out=tmp_path, **QUICK)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(rl.InputError, match=message):
        rl.train(**{"env": LAKE, "out": tmp_path} | options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_record_that_lacks_a_part_is_called_damaged(tmp_path):
    rl.train(LAKE, out=tmp_path, **QUICK)
    path = tmp_path / "run.json"
    path.write_text(path.read_text().replace('"env"', '"enf"'))
    with pytest.raises(rl.InputError, match="damaged: it lacks 'env'"):
        rl.train(LAKE, out=tmp_path, resume=True)


def test_two_trainings_cannot_share_a_folder(tmp_path):
    def intrude(_):
        rl.train(LAKE, out=tmp_path, resume=True)

    with pytest.raises(rl.InputError, match="Another training is running"):
        rl.train(LAKE, out=tmp_path, progress=intrude, **QUICK)


@pytest.fixture(scope="module")
def logged():
    return quick(
        "sac", steps=300, eval_episodes=0, settings={"random_steps": 999}
    ).agent.transitions()


def test_an_agent_starts_from_logged_transitions(logged, tmp_path):
    logged.write_csv(tmp_path / "log.csv")
    result = quick("pets", data=tmp_path / "log.csv", steps=1, eval_episodes=5)
    assert result.summary()["return"].item() > -2
    np.testing.assert_allclose(result.agent.transitions()[:300], logged)


def read(table):
    agent = rl.Agent(Slide.observation_space, Slide.action_space, "sac:random_steps=999")
    agent.observe_table(table)
    return agent.transitions()


def test_a_table_as_people_save_it_gives_the_same_transitions(logged, write):
    names = [
        "Obs 0",
        "Obs 1",
        "Action",
        "REWARD",
        "Next obs 0",
        "Next obs 1",
        "Terminated",
        "Truncated",
    ]
    renamed = logged.cast({"terminated": bool}).rename(
        dict(zip(logged.columns, names, strict=True))
    )
    text = renamed.select(reversed(names)).write_csv(separator=";", decimal_comma=True)
    lists = logged.select(
        *("reward", "terminated", "truncated"),
        state=pl.concat_list("^observation.*$"),
        action=pl.concat_list("action_0"),
        next_state=pl.concat_list("^next_.*$"),
    )
    for table in (write(f"Rig 4\n\n{text};;;;;;;\n"), lists):
        np.testing.assert_allclose(read(table), logged)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.rename({"terminated": "done"}), "no column 'terminated'.*time limit"),
        (lambda log: log.with_columns(action_0=6), "row 0, column 'action_0'.* from 0 to 5"),
        (
            lambda log: log.with_columns(reward=pl.col("reward").shift(-1)),
            "row 299, column 'reward'",
        ),
        (lambda log: log.with_columns(observation_2=0), "more than the environment's 2 columns"),
        (lambda log: log.with_columns(obs_0=0), "observation_0 could be"),
        (lambda log: log.clear(), "no transitions"),
    ],
)
def test_a_bad_table_names_its_fault(logged, change, message):
    with pytest.raises(rl.InputError, match=message):
        read(change(logged))


@pytest.mark.parametrize("absolute", [jnp.abs, np.fabs], ids=["jax", "numpy"])
def test_supplied_functions_take_the_place_of_learned_ones(absolute, tmp_path):
    def ends(observation, action, following):
        return (absolute(following[0]) > 1.1) | (action[0] < 0)  # Actions run from 0 to 5.

    agent = quick("pets", Ledge, terminated=ends, eval_episodes=0, steps=62, out=tmp_path).agent
    origin = agent.rows[0, :2]
    seen = jnp.array([[x, 7] for x in np.linspace(0, 1.2, 30)]) - origin
    outcome = imagination(agent).step_rows(seen, -jnp.ones((30, 1)), KEY)
    np.testing.assert_array_equal(
        outcome.terminated, abs(outcome.next_observation[:, 0] + origin[0]) > 1.1
    )
    assert outcome.terminated.any()
    with pytest.raises(rl.InputError, match="terminated function, which no file can hold"):
        rl.load_agent(tmp_path).act([0.5, 7])


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (
            {"terminated": lambda s, a, n: n[0] > 0},
            r"gives 1 where .* gave 0, for the observation \[",
        ),
        ({"reward": lambda s, a, n: abs(n[0])}, "The reward function gives"),
        ({"reward": lambda s, a, n: -abs(n[:, 0])}, "must take one observation"),
        ({"reward": "nowhere:reward"}, "Cannot import 'nowhere:reward'"),
    ],
)
def test_a_supplied_function_that_disagrees_with_real_data_is_shown_up(functions, message):
    with pytest.raises(rl.InputError, match=message):
        quick(**functions)


@pytest.mark.parametrize("name", ["dyna-q-plus", "mbpo", "pets", "pilco", "backprop"])
def test_a_stored_training_opens_whole_and_goes_on(name, tmp_path):
    """Never rewrite a fixture. Each is 70 steps, with what the agent then did in `action.json`."""
    folder = shutil.copytree(Path(__file__).parent / "fixtures" / "v1" / name, tmp_path / "run")
    env, (seen, action) = (
        LAKE if "dyna" in name else Slide,
        json.loads((folder / "action.json").read_text()),
    )
    stored = rl.load_agent(folder)
    assert stored.player(0)(seen) == pytest.approx(action, abs=0.01)
    resumed = rl.train(env, out=folder, resume=True, steps=85, eval_episodes=0)
    assert resumed.agent.transitions()[:70].equals(stored.transitions())
    assert resumed.metrics()["step"].to_list() == [70, 85]


class Wear(gymnasium.Env):
    """Each step pays 1, until action 1 breaks the machine for good. It may keep its own time."""

    observation_space, action_space = Box(0, 1, (1,), int), Discrete(2)

    def __init__(self, lasts=None):
        self.lasts = lasts

    def reset(self, *, seed=None, options=None):
        self.broken = self.steps = 0
        return [0], {}

    def step(self, action):
        self.broken, self.steps = self.broken | action, self.steps + 1
        return [self.broken], 1 - self.broken, False, self.steps == self.lasts, {}


@pytest.mark.parametrize(("lasts", "best"), [(None, 1_000), (1_440, 1_440)])
def test_episodes_keep_the_environments_own_time_or_are_cut(lasts, best):
    result = rl.train(
        Wear, env_args={"lasts": lasts}, steps=15_000, eval_every=15_000, eval_episodes=2, seed=1
    )
    assert result.agent.method.name == "dyna-q"
    assert result.summary()["return"].item() == best
    assert ("cut short" in repr(result)) == (lasts is None)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"step": lambda self, action: ([0], 1, False, {})}, "step must return .*truncated"),
        ({"reset": lambda self: ([0], {})}, "reset must take the argument seed"),
        ({"reset": lambda self, seed: [0]}, r"reset must return \(observation, info\)"),
    ],
)
def test_an_environment_of_the_old_interface_is_told_so(methods, message):
    with pytest.raises(rl.InputError, match=message):
        rl.train(type("Old", (Wear,), methods))


def test_logged_rows_survive_an_interrupt_and_a_lost_checkpoint(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    data = rl.train(LAKE, steps=300, eval_episodes=0, seed=0).agent.transitions()
    options = QUICK | {"data": data, "settings": {"discount": 0.5}}
    with pytest.raises(KeyboardInterrupt):
        rl.train(LAKE, out=tmp_path, progress=interrupt, **options)
    resumed = rl.train(LAKE, out=tmp_path, resume=True).agent
    (tmp_path / "agent.npz").unlink()
    rebuilt = rl.train(LAKE, out=tmp_path, resume=True).agent
    for agent in (resumed, rebuilt):
        assert (len(agent), agent.method.discount) == (390, 0.5)
        assert agent._learner.tables[0].pairs[:, 0].sum() == 390


def test_a_wrong_function_can_be_dropped_and_loses_no_step(tmp_path):
    with pytest.raises(rl.InputError, match="At step 1"):
        quick(out=tmp_path, reward=lambda *_: 5.0, steps=1)
    resumed = rl.train(Slide, out=tmp_path, resume=True, reward="none", env_args=None)
    assert len(resumed.agent) == 1
    assert (tmp_path / "transitions.journal").read_bytes().endswith(resumed.agent.rows.tobytes())
