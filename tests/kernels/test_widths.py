import os
import platform
import subprocess
import sys
from pathlib import Path

import by_width
import numpy as np
import pytest


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 features")
@pytest.mark.parametrize(
    ("features", "machine", "lanes"), [("+avx,+avx2,+fma", "x86_64", 4), ("+sse2", "arm64", 2)]
)
def test_narrower_processors(tmp_path, features, machine, lanes):
    """They match the host, which other tests hold to the oracles.

    The second also takes the portable route to the floating-point mode. The PyTorch layers compile
    slowly, so only the first runs them.
    """
    saved, with_layers = tmp_path / "results.npz", lanes == 4
    script = f"""
import platform, numba, numpy
platform.machine = lambda: {machine!r}
from pcfgkit.engines import exact
from pcfgkit.simd import host
import by_width
assert host.LANES == {lanes}
exact._wide = None  # It would hide a wrong outside pass.
numpy.savez({str(saved)!r}, *by_width.results({with_layers}))
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(by_width.__file__).parent,
        env=os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    with np.load(saved) as narrow:
        for found, expected in zip(narrow.values(), by_width.results(with_layers), strict=True):
            tolerance = 1e-4 if expected.dtype == np.float32 else 1e-10
            np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance / 10)
