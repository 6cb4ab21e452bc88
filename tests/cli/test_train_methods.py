import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import pcfgkit as pk


@pytest.mark.parametrize(
    "options",
    [
        {"method": "vb", "prior": 0.5, "batch_size": 1, "decay": 0.9, "seed": 4},
        {"temperature": 2.0, "anneal_steps": 2, "curriculum": 1, "restarts": 3},
    ],
)
def test_options_mean_what_they_do_in_python(cli, options):
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    result = cli(f"train corpus.txt -g g.pcfg -o out.pcfg --iterations 4 {flags}")
    fit = pk.train(pk.Grammar.load("g.pcfg"), pk.read_corpus("corpus.txt"), iterations=4, **options)
    assert result.status == 0
    assert pk.Grammar.load("out.pcfg").rules == fit.grammar.rules


def test_held_out_text_is_reported_and_never_overwritten(cli):
    Path("dev.txt").write_text("b b\n")
    rows = cli("train corpus.txt -g g.pcfg -o out.pcfg --heldout dev.txt --json").rows
    assert rows[0]["heldout_log_likelihood"] == pytest.approx(np.log(0.25**3))
    assert cli("train corpus.txt -g g.pcfg -o dev.txt --heldout dev.txt").status == 2


def test_a_run_that_is_killed_again_and_again_ends_with_the_same_bytes(cli):
    rng = np.random.default_rng(0)
    Path("many.txt").write_text(
        "".join(" ".join(rng.choice(list("abc"), 8)) + "\n" for _ in range(99))
    )
    line = "train many.txt --nonterminals 5 --iterations 150 --tol 0 --accelerate --json"
    cli(f"{line} -o unbroken.pcfg")
    command = [sys.executable, "-m", "pcfgkit", *f"{line} --checkpoint saved -o out.pcfg".split()]
    firsts = []
    for delay in rng.uniform(0, 0.004, 3):
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            rows = [json.loads(process.stdout.readline()) for _ in range(5)]
            firsts.append(rows[0]["iteration"])
            time.sleep(delay)
            process.send_signal(signal.SIGKILL)
    assert "resuming" in cli(" ".join(command[3:])).err
    assert firsts[0] == 0 < firsts[1] <= firsts[2]
    assert Path("out.pcfg").read_bytes() == Path("unbroken.pcfg").read_bytes()
    assert {path.name for path in Path("saved").iterdir()} - {".lock"} == {"checkpoint.npz"}
