from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "line",
    [
        *(f"{name} -g g.lt in.txt" for name in ("score", "counts", "posteriors", "surprisal")),
        *(f"parse -g g.lt in.txt {how}" for how in ("", "--k-best 2", "--samples 2", "--entropy")),
        "train -g g.lt in.txt --iterations 1 -o out.pcfg",
        "io -g g.lt -n 1 in.txt",
    ],
)
def test_one_thread_means_one(cli, monkeypatch, line):
    Path("g.lt").write_text("0.25 S --> S S\n0.75 S --> a\n")
    Path("in.txt").write_text("a a a\na a\n")
    asked = []
    monkeypatch.setattr(
        "pcfgkit.engines.executor.thread_count", lambda given: asked.append(given) or 1
    )
    assert cli(f"{line} --threads 1").status == 0
    assert set(asked) == {1}
