"""The benchmark command, on its cheapest row, with a stand-in for the peer."""

import os
import subprocess
import sys
from pathlib import Path

RUN = Path(__file__).parents[1] / "benchmarks" / "run.py"
LEARNS_NOTHING = """
class CategoricalHMM:
    def __init__(self, *arguments, **options): ...
    def fit(self, *arguments): return self
"""


def run_with_peer(folder, source):
    (folder / "hmmlearn").mkdir()
    (folder / "hmmlearn" / "__init__.py").touch()
    (folder / "hmmlearn" / "hmm.py").write_text(source)
    path = os.pathsep.join([str(folder), *sys.path])
    done = subprocess.run(
        [sys.executable, RUN, folder, "--only", "hmm/4", "--seconds", "0"],
        env=os.environ | {"PYTHONPATH": path, "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    lines = [line[2:-2].split(" | ") for line in done.stdout.splitlines() if line.startswith("|")]
    assert len(lines) == 3, done.stderr
    columns, rule, cells = lines
    assert rule == ["---"] * 9
    return done, dict(zip(columns, cells, strict=True))


def test_a_row_runs_without_its_peer(tmp_path):
    done, row = run_with_peer(tmp_path, "raise ModuleNotFoundError")
    assert done.returncode == 0
    assert row.pop("pcfgkit").endswith(" tokens/s")
    assert row.pop("Two threads").endswith("×")
    assert 20 < int(row.pop("Peak memory").removesuffix(" MB")) < 1000
    assert row == {
        "Workload": "hmm/4",
        "Peer": "hmmlearn, not run",
        "Ratio": "not run",
        "First target": "3×",
        "Goal": "10×",
        "Goal met": "",
    }


def test_a_wrong_result_fails_the_row(tmp_path):
    done, row = run_with_peer(tmp_path, LEARNS_NOTHING)
    assert (done.returncode, row["Ratio"], row["Goal met"]) == (1, "failed", "")
    assert "the result of hmmlearn differs" in done.stdout
