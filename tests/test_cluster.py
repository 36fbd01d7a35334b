"""A real scheduler with two worker processes gives the numbers of a local run."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from distributed import Client, LocalCluster

import regretless as rl
from regretless.cli.app import main
from regretless.numerics import cluster, parcels
from regretless.numerics.workers import Task, working

EXAMPLES = Path(__file__).parents[1] / "examples"
LAKE = {"steps": 900, "eval_every": 300, "eval_episodes": 2, "seed": 1, "seeds": 3}
LOOPBACK = {
    "host": "127.0.0.1",
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    "silence_logs": 50,
}


@pytest.fixture(scope="module")
def client():
    """Workers that die are started again."""
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as machines,
        Client(machines, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def _whole(client):
    """On a slow machine, the successor of a worker that an earlier test killed may be late."""
    client.wait_for_workers(2, timeout=120)


def killer(mark):
    """A function that kills the first worker to call it. Workers get it as code."""
    home = os.getpid()

    def kill():
        if os.getpid() != home and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    return kill


def is_idle(client):
    return not any(client.run(lambda dask_worker: len(dask_worker.active_threads)).values())


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def numbers_of(training):
    return training.metrics().drop("seconds").to_dicts(), [a.rows.tolist() for a in training.agents]


@pytest.mark.parametrize(
    ("problem", "policies", "runs"),
    [("testbed", ["ucb", "uniform"], 5_000), ("linear:arms=3,features=2", "uniform", 5)],
)
def test_a_simulation_equals_a_local_one(client, problem, policies, runs):
    options, seen = {"steps": 60, "runs": runs, "seed": 1}, []
    away = rl.simulate(problem, policies, cluster=client, progress=seen.append, **options)
    here = rl.simulate(problem, policies, jobs=1, **options)
    assert away.to_dict() == here.to_dict()
    assert away.runs().equals(here.runs())
    assert away.curves().equals(here.curves())
    assert (seen == sorted(seen), seen[-1]) == (True, 1)


def test_a_calibrated_trial_equals_a_local_one_by_address(client):
    design = rl.Design.load(EXAMPLES / "ecmo.toml")
    options = {"runs": 5_000, "calibrate": 0.1, "seed": 1}
    away = rl.trial(design, cluster=client.scheduler.address, **options)
    assert away.to_dict() == rl.trial(design, jobs=1, **options).to_dict()
    assert away.to_dict()["ceiling"]
    wait_until(
        lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    )


def test_a_killed_worker_changes_no_number(client, tmp_path):
    kill = killer(tmp_path / "killed")

    class Greedy(rl.Policy):
        def probabilities(self, state):
            if state.tries[0] == 20 and state.runs < 2_048:  # in the last task
                kill()
            return (weights := np.exp(state.mean)) / weights.sum(axis=0)

    options, seen = {"steps": 40, "runs": 9_000, "seed": 1}, []
    away = rl.simulate("testbed", Greedy(), cluster=client, progress=seen.append, **options)
    assert (tmp_path / "killed").exists()
    assert away.to_dict() == rl.simulate("testbed", Greedy(), jobs=1, **options).to_dict()
    assert (seen == sorted(seen), seen[-1]) == (True, 1)


@pytest.mark.parametrize("obeys_seed", [True, False])
def test_a_training_outlives_a_worker_and_fills_the_clients_folder(
    client, tmp_path, monkeypatch, obeys_seed
):
    kill = killer(tmp_path / "killed")

    class Lake(gymnasium.Wrapper):
        def __init__(self):
            super().__init__(gymnasium.make("FrozenLake-v1"))
            self.steps = 0

        def reset(self, *, seed=None, options=None):
            return super().reset(seed=seed if obeys_seed else None)

        def step(self, action):
            self.steps += 1
            if self.steps == 700:  # after two checkpoints
                kill()
            return super().step(action)

    monkeypatch.chdir(tmp_path)  # The workers are elsewhere, so they could not write to "away".
    away = rl.train(Lake, out="away", cluster=client, **LAKE)
    assert (tmp_path / "killed").exists()
    for agent in away.agents:
        folder = tmp_path / "away" / f"dyna-q-seed-{agent.seed}"
        journal = (folder / "transitions.journal").read_bytes()
        assert journal.partition(b"\n")[2] == rl.load_agent(folder).rows.tobytes()
        assert rl.load_agent(folder).transitions().equals(agent.transitions())
    if obeys_seed:
        assert numbers_of(away) == numbers_of(rl.train(Lake, out="here", **LAKE))
        files = [sorted(p.relative_to(at) for p in Path(at).rglob("*")) for at in ("away", "here")]
        assert files[0] == files[1]
        resumed = rl.train(Lake, out="away", resume=True, steps=950, cluster=client)
        assert numbers_of(resumed) == numbers_of(rl.train(Lake, out="here", resume=True, steps=950))


def test_a_neural_agent_comes_back_as_if_it_had_trained_here(client):
    def cost(observation, action, following):
        return 1.0

    method = rl.PETS(random_steps=20, model={"width": 8, "updates": 5}, planner={"horizon": 2})
    options = {"steps": 23, "eval_episodes": 0, "seed": 1, "reward": cost}
    away, here = (rl.train("CartPole-v1", method, cluster=at, **options) for at in (client, None))
    assert numbers_of(away) == numbers_of(here)
    assert away.agent.player(1)([0, 0, 0.1, 0]) == here.agent.player(1)([0, 0, 0.1, 0])
    assert away.agent.predict([0, 0, 0.1, 0], 1).equals(here.agent.predict([0, 0, 0.1, 0], 1))


def test_a_run_that_fails_on_a_worker_keeps_its_checkpoint_here(client, tmp_path):
    class Broken(gymnasium.Wrapper):
        def __init__(self):
            super().__init__(gymnasium.make("FrozenLake-v1"))
            self.rewards = iter([0] * 41)

        def step(self, action):
            seen, _, *rest = super().step(action)
            return seen, next(self.rewards, np.nan), *rest

    with pytest.raises(rl.InputError, match=r"At step 42: The reward is nan.*checkpoint"):
        rl.train(Broken, out=tmp_path, eval_episodes=0, cluster=client)
    assert len(rl.load_agent(tmp_path)) == 41


def test_a_scripts_classes_and_the_modules_beside_it_reach_the_workers(client, tmp_path):
    (tmp_path / "plant.py").write_text(
        "import gymnasium\n"
        "class Oven(gymnasium.Env):\n"
        "    observation_space = action_space = gymnasium.spaces.Discrete(2)\n"
        "    def reset(self, *, seed=None, options=None): return 0, {}\n"
        "    def step(self, action): return action, 3.0 * action, False, False, {}\n"
        "gymnasium.register('Oven-v0', 'plant:Oven', max_episode_steps=4)\n"
    )
    (tmp_path / "script.py").write_text(
        "import sys, regretless as rl\n"
        "class Even(rl.Policy):\n"
        "    def probabilities(self, state): return state.available / state.offered\n"
        "for at in (sys.argv[1], None):\n"
        "    result = rl.simulate('testbed', Even(), steps=5, runs=3000, seed=1, cluster=at)\n"
        "    print(result.to_dict()['policies'][0]['regret'])\n"
        "for env in ('plant:Oven', 'plant:Oven-v0'):\n"
        "    result = rl.train(env, steps=200, episode_steps=4, seed=1, cluster=sys.argv[1])\n"
        "    print(result.summary()['return'].item())\n"
    )
    line = [sys.executable, "script.py", client.scheduler.address]
    done = subprocess.run(line, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    away, here, *returns = map(float, done.stdout.split())
    assert (away, returns) == (here, [12, 12])


@pytest.mark.parametrize(
    "arguments",
    [
        ["simulate", "--policy", "ucb", "--steps", "1000000000", "--runs", "1"],
        ["train", "FrozenLake-v1", "--steps", "90000000", "--eval-every", "900", "--out", "run"],
    ],
    ids=["simulate", "train"],
)
def test_an_interrupt_stops_the_workers_too(client, tmp_path, arguments):
    line = [sys.executable, "-m", "regretless", *arguments, "--cluster", client.scheduler.address]
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as child:
        next(each for each in child.stderr if each.endswith("%\n"))  # progress from within a task
        wait_until(lambda: "train" not in arguments or len(rl.load_agent(tmp_path / "run")))
        child.send_signal(signal.SIGINT)
        assert "Traceback" not in child.stderr.read()
    assert child.returncode == 130
    wait_until(lambda: is_idle(client))
    if "train" in arguments:
        assert len(rl.load_agent(tmp_path / "run")) >= 900
        assert not list(tmp_path.rglob("*.tmp"))


@pytest.mark.parametrize(
    "arguments", [["trial", EXAMPLES / "ecmo.toml"], ["simulate", "--policy", "ucb"]]
)
def test_the_flag_gives_the_same_json(client, arguments, capsys):
    def printed(*more):
        with pytest.raises(SystemExit):
            main([*map(str, arguments), "--runs", "50", "--seed", "1", "--json", *more])
        return json.loads(capsys.readouterr().out)

    def finished():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = finished()
    assert printed("--cluster", client.scheduler.address) == printed()
    assert finished() > before


def test_many_tasks_come_in_order_and_few_are_out_at_a_time(client):
    table, most = np.arange(300_000), 0  # So large a function is sent apart from its tasks.
    earlier = set(client.futures)  # which tracebacks of other tests may still hold
    tasks = [Task((number,), 1) for number in range(2_000)]
    with working(None, client, len(tasks), None) as workers:
        for number, result in enumerate(workers.in_order(lambda at, _: table[at], tasks)):
            assert result == number
            most = max(most, len(client.futures.copy().keys() - earlier))
    assert 1 < most < 20  # of over 60 bundles. Dask forgets those that are done a little later.


def test_another_version_on_the_workers_is_refused_before_any_file(client, monkeypatch, tmp_path):
    theirs = parcels.RELEASE
    monkeypatch.setattr(parcels, "RELEASE", "9.9+other")
    with pytest.raises(rl.InputError, match=r"this machine has 9\.9") as refusal:
        rl.train("FrozenLake-v1", out=tmp_path / "run", cluster=client)
    assert f"has regretless {theirs}" in str(refusal.value)
    assert not list(tmp_path.iterdir())


def test_a_worker_without_regretless_is_named(client):
    name = "regretless.numerics"
    client.run(exec, f"import sys, {name} as m; sys.kept = m; sys.modules['{name}'] = None")
    try:
        with pytest.raises(rl.InputError, match="has no regretless"):
            rl.simulate("testbed", cluster=client)
    finally:
        client.run(exec, f"import sys; sys.modules['{name}'] = sys.kept")


def test_what_cannot_travel_is_refused(client):
    with pytest.raises(rl.InputError, match="makes its own environments"):
        rl.train(gymnasium.make("FrozenLake-v1"), cluster=client)
    with pytest.raises(rl.InputError, match=r"cannot be sent to a cluster.*lock"):
        rl.train(
            lambda lock: gymnasium.make("FrozenLake-v1"),
            env_args={"lock": threading.Lock()},
            cluster=client,
        )


def test_a_wrong_address_or_an_empty_cluster_is_one_message(client, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 0.3)
    monkeypatch.setattr(cluster, "SECONDS_FOR_WORKERS", 0)
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        addresses = [f"127.0.0.1:{each.getsockname()[1]}" for each in (closed, silent)]
        for address in (*addresses, f"odd://{addresses[0]}", "127.0.0.1:port", *client.nthreads()):
            with pytest.raises(rl.InputError, match="No Dask scheduler answers at"):
                rl.simulate("testbed", cluster=address)
    for wrong in ("", 4):
        with pytest.raises(rl.InputError, match="a Dask client or its address"):
            rl.simulate("testbed", cluster=wrong)
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as empty,
        Client(empty) as idle,
        pytest.raises(rl.InputError, match="has no workers"),
    ):
        rl.simulate("testbed", cluster=idle)
