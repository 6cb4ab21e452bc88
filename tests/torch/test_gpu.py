"""The GPU's code, as far as it can be tested without one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import pcfgkit as pk
from pcfgkit.torch import training

SENTENCES = ["a b a c b", "b a", "c", "", "a z", "b a", "c c b", "a"]


def test_kernels_match_the_cpu_in_the_interpreter():
    """In its own process, since Triton chooses to interpret when it is imported."""
    pytest.importorskip("triton")
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("interpreted.py")]
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("dtype", ["fp32", "fp64"])
@pytest.mark.parametrize(
    ("name", "is_dense"),
    [
        *((name, is_dense) for name in ("sum_splits", "sum_parents") for is_dense in (False, True)),
        ("normalize", None),
        ("normalize_back", None),
    ],
)
def test_kernels_compile_for_sm_90(name, is_dense, dtype, tmp_path, monkeypatch):
    triton = pytest.importorskip("triton")
    from pcfgkit.torch.scaled import triton_kernels, triton_steps

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel = getattr(triton_kernels, name)
    constants = {"BLOCK": triton_steps.DENSE_BLOCK if is_dense else triton_steps.ROW_BLOCK}
    constants |= {} if is_dense is None else {"DENSE": is_dense}
    types = dict.fromkeys(["scales", "tops", "totals", "reach"], "*fp64")
    types |= dict.fromkeys(["first", "lengths"], "*i64") | dict.fromkeys(constants, "constexpr")
    types |= dict.fromkeys(["batch", "width", "size", "begin"], "i32")
    signature = {argument: types.get(argument, f"*{dtype}") for argument in kernel.arg_names}
    source = triton.compiler.ASTSource(kernel, signature, constants)
    compiled = triton.compile(source, triton.backends.compiler.GPUTarget("cuda", 90, 32))
    assert ".target sm_90" in compiled.asm["ptx"]
    assert compiled.asm["cubin"]


@pytest.fixture
def cpu_as_gpu(monkeypatch):
    monkeypatch.setattr(training, "gpu_named", lambda _: torch.device("cpu"))
    monkeypatch.setattr(training, "_CHART_VALUES", 700)


@pytest.mark.parametrize(
    "grammar",
    [
        pk.random_grammar(["a b c"], 2, 3, seed=1),
        pk.random_grammar(["a b c"], 3, 0, seed=2),
        pk.Grammar.from_string("S -> A B | S S | 'c'\nA -> 'a' | 'b' | B B\nB -> 'a' | 'b'"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"prior": 0.5}, {"heldout": ["b a"], "restarts": 2}])
def test_training_matches_the_cpu(grammar, options, cpu_as_gpu):
    found, expected = (
        pk.train(grammar, SENTENCES, iterations=3, tol=0, device=device, **options)
        for device in ("cuda", "cpu")
    )
    assert found.log_probs == pytest.approx(expected.log_probs, rel=1e-10)
    assert found.grammar.weights == pytest.approx(expected.grammar.weights, rel=1e-9)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("S -> S S S | 'a'", {}, "only dense grammars.*S -> S S S"),
        ("S -> 'a'", {}, "no binary rules"),
        ("S -> S S | 'a'", {"method": "viterbi"}, "no Viterbi training"),
        ("S -> S S | 'a'", {"threads": 2}, "drop"),
    ],
)
def test_training_refuses_what_a_gpu_cannot_do(text, options, cause, cpu_as_gpu):
    with pytest.raises(pk.PcfgError, match=cause):
        pk.train(pk.Grammar.from_string(text), ["a"], device="cuda", **options)


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", ""])
def test_training_refuses_an_unknown_device(device):
    with pytest.raises(pk.PcfgError, match="unknown device"):
        pk.train(pk.Grammar.from_string("S -> S S | 'a'"), ["a"], device=device)


def test_the_command_names_a_missing_gpu(tmp_path):
    device, cause = "cuda:99", "no GPU 'cuda:99'"
    command = [sys.executable, "-m", "pcfgkit", "train", "--nonterminals", "2", "--device", device]
    command += ["-o", tmp_path / "out.pcfg"]
    run = subprocess.run(command, input="a b\n", capture_output=True, text=True, check=False)
    assert run.returncode == 2
    assert cause in run.stderr
