import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import regretless as rl
from regretless.cli.app import app

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "headlines.csv")
SMALL = ["--steps", "60", "--runs", "20", "--seed", "1"]


@pytest.mark.parametrize("command", [[], ["simulate"], ["allocate"], ["evaluate"], ["train"]])
def test_help_loads_no_heavy_library(command):
    line = [sys.executable, "-X", "importtime", "-m", "regretless", *command, "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    loaded = {row.split("|")[-1].strip() for row in done.stderr.splitlines()}
    assert "Usage: regretless" in done.stdout
    assert "typer" in loaded
    assert not loaded & {"numba", "polars", "numpy", "scipy", "matplotlib"}


def test_simulate_prints_the_librarys_numbers_and_echoes_the_specs(run):
    specs = ["auto", "UCB:c=2.0", "epsilon-greedy:epsilon=0.1,step_size=0.1,initial=5"]
    flags = [word for spec in specs for word in ("--policy", spec)]
    code, out, _ = run("simulate", "--rates", "0.2,0.6", *flags, *SMALL, "--delay", 3, "--json")
    problem = rl.problems.Bernoulli([0.2, 0.6])
    expected = rl.simulate(problem, specs, steps=60, runs=20, delay=3, seed=1)
    assert (code, json.loads(out)) == (0, expected.to_dict())
    assert [row["policy"] for row in json.loads(out)["policies"]] == specs


@pytest.mark.parametrize(
    ("words", "title"),
    [
        ([], "the 10-armed testbed"),
        (["testbed:arms=3"], "the 3-armed testbed"),
        (["--means", "-1,2", "--sd", "3"], "means -1, 2 (sd 3)"),
        (["revenue:sigma=0.5", "--rates", "0.1,0.2"], "revenue at"),
        (["drift:arms=4,step_sd=0.5"], "4-armed testbed, drifting by 0.5"),
        (["abrupt:every=20", "--rates", "0.1,0.9"], "0.9, reversed every 20 steps"),
        ([EXAMPLE], "the 5 arms of"),
    ],
)
def test_simulate_takes_each_kind_of_problem(run, words, title):
    code, out, _ = run("simulate", *words, *SMALL)
    assert code == 0
    assert title in out
    assert "uniform" in out


def test_allocate_takes_the_reading_flags_and_writes_its_files(run, write, tmp_path):
    path = write("site;g;dose;y\n1;a;x;ok\n1;a;x;bad\n1;b;x;great\n1;b;x;?\n2;c;x;ok\n")
    flags = "--arm g,dose --reward y --where site=1 --success ok,great --missing ? --min-share 0.4"
    outputs = ["--out", tmp_path / "o.csv", "--report", tmp_path / "r.html"]
    code, out, err = run("allocate", path, *flags.split(), *outputs, "--json")
    arms = [
        [row[key] for key in ("arm", "count", "mean", "share")] for row in json.loads(out)["arms"]
    ]
    assert (code, arms) == (0, [["a / x", 2, 0.5, 0.4], ["b / x", 1, 1, pytest.approx(0.6)]])
    assert err.count("Wrote") == 2
    assert "b / x" in (tmp_path / "o.csv").read_text()
    assert "b / x" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["allocate", "nowhere.csv"], "Cannot read nowhere.csv: No such file"),
        (["allocate", EXAMPLE, "--min-share", "0.5"], "--min-share a fraction from 0 to 0.2"),
        (["allocate", EXAMPLE, "--where", "test"], "COLUMN=VALUE"),
        (["allocate", EXAMPLE, "--out", EXAMPLE], "would replace"),
        (["allocate", EXAMPLE, "--totals", "maybe"], "totals cannot be 'maybe'"),
        (["simulate", "--report", "no/where.html"], "folder does not exist"),
        (["simulate", "testbad"], "Did you mean 'testbed'"),
        (["simulate", "--rates", "0.1,x"], "rates cannot be 'x'"),
        (["simulate", "--rates", "0.1", "--arm", "a"], "--arm needs a file"),
        (["simulate", EXAMPLE, "--rates", "0.1"], "not both"),
        (["simulate", "--policy", "ucb:c=-1"], "c cannot be '-1'"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(run, words, message):
    code, out, err = run(*words)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize("command", [each.callback.__name__ for each in app.registered_commands])
def test_help_names_the_value_of_every_flag(run, command):
    assert not re.findall(r"--\S+ <(?:int|float|str|path|list)\b", run(command, "--help")[1])
