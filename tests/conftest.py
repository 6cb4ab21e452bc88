import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# A shell starts background jobs with Ctrl-C ignored, which the tested commands would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Likewise under `nohup`.

# No deadline: the first example compiles the kernels.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public corpora and grammars."""
    default = Path(__file__).parents[2] / "shared" / "data"
    path = Path(os.environ.get("PCFGKIT_DATA", default))
    if not path.is_dir():
        pytest.skip("set PCFGKIT_DATA to the folder of public data")
    return path
