import json
import subprocess
import sys
from pathlib import Path

import pytest

import regretless as rl

LAKE = ["train", "FrozenLake-v1", "--steps", "2000", "--seed", "1"]


def test_several_agents_and_seeds_give_one_result_and_one_report(run, tmp_path):
    out, agents = tmp_path / "run", ["--agent", "q-learning", "--agent", "dyna-q:planning_steps=9"]
    status, printed, _ = run(
        *(*LAKE, *agents, "--seeds", "2", "--eval-every", "1500", "--env-arg", "is_slippery=false"),
        *("--set", "epsilon=0.5", "--set", "memory=50", "--out", out, "--json"),
        *("--report", out / "report.html"),
    )
    rows = json.loads(printed)["evaluations"]
    assert status == 0
    assert [(row["agent"][:1], row["seed"], row["step"]) for row in rows] == [
        (agent, seed, step) for agent in "qd" for seed in (1, 2) for step in (1500, 2000)
    ]
    assert rows[-1]["return"] == 1
    assert 0 < rows[0]["seconds"] < rows[1]["seconds"]
    method = rl.load_agent(out / "dyna-q-seed-2").method
    assert (method.epsilon, method.memory, method.planning_steps) == (0.5, 50, 9)
    assert "Learning curves" in (out / "report.html").read_text()
    with pytest.raises(rl.InputError, match="holds several agents"):
        rl.load_agent(out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "Pendlum-v1"], "Did you mean"),
        (["train", "nowhere:make"], "Cannot import"),
        (["train", "tank.py"], "as in tank.py:MyEnv"),
        (["train", "builtins:dict"], "no Gymnasium environment"),
        ([*LAKE, "--env-arg", "slippy=1"], "slippy"),
        ([*LAKE, "--set", "epsilom=1"], "no setting 'epsilom'"),
        ([*LAKE, "--set", "epsilon"], "KEY=VALUE"),
        ([*LAKE, "--steps", "0"], "steps must be"),
        ([*LAKE, "--resume"], "--out"),
        ([*LAKE, "--data", "gone.csv"], "gone.csv"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_no_folder(
    run, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    status, printed, error = run(*arguments)
    assert (status, printed) == (2, "")
    assert message in error
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", ["./envs/near.py", "../far.py"])
def test_an_environment_may_be_named_by_the_path_of_its_file(run, tmp_path, monkeypatch, path):
    (tmp_path / "here" / "envs").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path(path).write_text("import gymnasium\ndef lake(): return gymnasium.make('FrozenLake-v1')")
    status, printed, _ = run("train", f"{path}:lake", "--steps", 9, "--json")
    assert (status, json.loads(printed)["evaluations"][-1]["step"]) == (0, 9)


def test_a_run_with_a_chosen_model_is_diagnosed(run, tmp_path):
    out, model = tmp_path / "run", "bootstrap:width=8,depth=1,updates=20"
    line = ["train", "Pendulum-v1", "--agent", "pets", "--model", model, "--propagation", "mean"]
    assert run(*line, "--steps", "50", "--eval-episodes", "0", "--out", out)[0] == 0
    assert rl.load_agent(out).method.propagation == "mean"
    status, printed, _ = run("diagnose", out, "--json", "--report", out / "trust.html")
    found = json.loads(printed)
    assert (status, found["model"], found["source"]) == (0, "bootstrap", "twin")
    assert found["errors"][0]["steps"] == 1 <= found["recommended_horizon"]
    assert "Error against rollout length" in (out / "trust.html").read_text()
    for wrong in (["diagnose", tmp_path], ["diagnose", out, "--report", out / "agent.npz"]):
        assert run(*wrong)[:2] == (2, "")


def test_a_tabular_training_loads_no_jax_and_keeps_its_run(tmp_path):
    line = [sys.executable, "-X", "importtime", "-m", "regretless", *LAKE]
    done = subprocess.run(line, capture_output=True, text=True, check=True, cwd=tmp_path)
    assert " jax\n" not in done.stderr
    assert " gymnasium\n" in done.stderr
    assert len(rl.load_agent(tmp_path / "runs" / "FrozenLake-v1-1")) == 2000
