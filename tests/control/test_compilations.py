"""JAX's cache on disk, which only a neural agent turns on."""

import os
import subprocess
import sys

import pytest

TABULAR = "dir(rl); rl.Agent(spaces.Discrete(2), spaces.Discrete(2), 'dyna-q')"
NEURAL = (
    "rl.Agent(spaces.Box(0, 1), spaces.Box(0, 1), 'sac:width=2'); import jax; jax.numpy.ones(7)"
)


@pytest.mark.parametrize(
    ("code", "variables", "is_kept"),
    [
        (TABULAR, {}, False),
        (NEURAL, {}, True),
        (NEURAL, {"JAX_COMPILATION_CACHE_DIR": ""}, False),
        (f"import jax; {NEURAL}", {}, False),
    ],
    ids=["tabular", "neural", "off", "shared"],
)
def test_compilations_are_kept_unless_the_program_decides(tmp_path, code, variables, is_kept):
    script = (
        "import os, regretless as rl; from gymnasium import spaces\n"
        f"{code}\nprint(os.environ.get('JAX_COMPILATION_CACHE_DIR', ''), end='')"
    )
    others = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    environment = others | variables | {"XDG_CACHE_HOME": str(tmp_path)}
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert any(tmp_path.glob("regretless/jax/*")) == any(tmp_path.iterdir()) == is_kept
