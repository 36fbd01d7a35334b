import os
import subprocess
import sys

SCRIPT = """
import sys
import numpy as np
from regretless.numerics.draws import Random
Random(np.zeros(1)).uniform()
print("The compiler was imported.\\n" * ("numba.np.linalg" in sys.modules), end="", file=sys.stderr)
"""


def test_kernels_compile_once_and_say_so_and_then_load_without_the_compiler(tmp_path):
    def remarks():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", SCRIPT]
        return subprocess.run(command, env=environment, capture_output=True, check=True).stderr

    assert remarks().count(b"Compiling kernels") == 1
    assert remarks() == b""
