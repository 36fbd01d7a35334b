"""A feature whose extra is missing says which one to install, and the rest works without it."""

import subprocess
import sys

import pytest

_HIDDEN = [
    "alembic",
    "distributed",
    "equinox",
    "fastapi",
    "gymnasium",
    "jax",
    "psycopg",
    "sqlalchemy",
]


def without(modules, code, folder):
    hide = f"import sys; sys.modules.update(dict.fromkeys({modules}))\nimport regretless as rl\n"
    command = [sys.executable, "-c", hide + code]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder)


@pytest.mark.parametrize(
    ("modules", "arguments", "extra"),
    [
        (_HIDDEN, "serve", "serve"),
        (["psycopg"], "serve --port 0 --store postgresql:///name", "postgres"),
        (_HIDDEN, "train CartPole-v1 --steps 10", "control"),
        (_HIDDEN, "simulate --rates 0.1,0.2 --cluster tcp://127.0.0.1:8786", "cluster"),
    ],
)
def test_a_command_names_its_extra(tmp_path, modules, arguments, extra):
    done = without(
        modules, f"from regretless.cli.app import main; main({arguments.split()})", tmp_path
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert f'pip install ".[{extra}]"' in done.stderr


def test_help_lists_what_is_installed(tmp_path):
    done = without(_HIDDEN, "from regretless import *; help(rl); rl.Experiment", tmp_path)
    assert ("class Bandit" in done.stdout, "class Experiment" in done.stdout) == (True, False)
    assert 'pip install ".[serve]"' in done.stderr
