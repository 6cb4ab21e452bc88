import os
import subprocess
import sys

SCRIPT = """
import sys
import numpy as np
from pcfgkit.analysis.unary import UnarySteps
from pcfgkit.simd.wide import wide

steps, weights = UnarySteps(np.array([0, 1]), np.array([1, 0]), 2), np.array([0.2, 0.3])
for arithmetic in sys.argv[1:]:
    is_wide = arithmetic == "wide"
    closed = steps.close(wide(weights)) if is_wide else steps.close_best(np.log(weights))
    print(closed[0].factor.tolist(), closed[1].tolist())
"""


def test_kernels_that_different_processes_compiled_work_together(tmp_path):
    def run(*arithmetics):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", SCRIPT, *arithmetics]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout

    best, wide = run("best"), run("wide")
    assert len(list(tmp_path.rglob("*.nbc"))) == 2
    assert run("best", "wide") == best + wide
