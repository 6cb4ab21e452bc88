import ast
import os
import runpy
import subprocess
import sys
import time
from pathlib import Path

import numba
import pytest

from pcfgkit.simd import cache
from pcfgkit.simd.jit import kernel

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
    assert len(list(tmp_path.rglob("*.kernel"))) == 2
    assert run("best", "wide") == best + wide


def write_earlier(path, text):
    path.write_text(text)
    os.utime(path, (1e9, 1e9))


@pytest.fixture
def entries(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    write_earlier(tmp_path / "toy.py", "def double(x):\n    return 2 * x\n")
    return lambda: sorted((tmp_path / "pcfgkit").iterdir())


@pytest.fixture
def compiles(tmp_path, entries):
    """Runs the toy kernel as a new process would, and says whether it had to be compiled."""

    def run(value=21):
        cache._source_digest.cache_clear()
        cache._read_module.cache_clear()
        double = kernel(runpy.run_path(str(tmp_path / "toy.py"), run_name="builtins")["double"], "")
        assert double(value) == 2 * value
        return not double.stats.cache_hits

    return run


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda old: old[:-9], lambda old: old[:999] + bytes(99) + old[1098:]],
    ids=["empty", "cut", "zeroed"],
)
def test_a_damaged_entry_is_replaced(compiles, entries, damage):
    assert [compiles(), compiles()] == [True, False]
    [entry] = entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


def test_a_write_that_fails_leaves_nothing(compiles, entries):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        compiles()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert entries() == []


def test_a_folder_that_cannot_be_made(compiles, tmp_path):
    (tmp_path / "pcfgkit").touch()
    assert [compiles(), compiles()] == [True, True]


def test_processors_and_argument_types_have_their_own_entries(compiles, entries, monkeypatch):
    codegen = numba.core.codegen.JITCPUCodegen
    triple, name, features = numba.core.registry.cpu_target.target_context.codegen().magic_tuple()
    for is_first_round in True, False:
        for processor in (name, features), ("other", features), (name, "+other"):
            monkeypatch.setattr(codegen, "magic_tuple", lambda _, own=processor: (triple, *own))
            assert compiles() == is_first_round
        assert compiles(0.5) == is_first_round
    assert len(entries()) == 4


def test_only_entries_that_went_unused_are_removed(compiles, entries, tmp_path):
    compiles()
    [used] = entries()
    unused, foreign = used.with_stem("unused"), used.with_name("notes.txt")
    for path in unused, foreign:
        write_earlier(path, "")
    os.utime(used, (1e9, 1e9))
    assert [compiles(), compiles(0.5)] == [False, True]
    assert [path.exists() for path in (used, unused, foreign)] == [True, False, True]


@pytest.mark.parametrize(
    "line",
    [
        "from pcfgkit.part.b import name",
        "from pcfgkit.part import a, b",
        "from pcfgkit.part import (\n    a,\n    b as c,\n)",
        "import os, pcfgkit.part.b as c",
        "from pcfgkit.whole import name",
        "from .part import b",
    ],
)
def test_the_digest_follows_imports(tmp_path, monkeypatch, line):
    monkeypatch.setattr(cache, "_ROOT", tmp_path)
    package, digests = tmp_path / "pcfgkit", []
    for name, text in {
        "toy": line,
        "whole/__init__": "from ..part.b import name",
        "part/a": "",
        "part/b": "",
        "part/other": "",
    }.items():
        (package / name).parent.mkdir(exist_ok=True)
        write_earlier(package / f"{name}.py", text)
    for edited in "other", "b", "other":
        write_earlier(package / "part" / f"{edited}.py", f"name = {len(digests)}")
        cache._read_module.cache_clear()
        digests.append(cache._source_digest.__wrapped__(package / "toy.py"))
    assert digests[0] != digests[1] == digests[2]


def test_source_that_changed_after_the_import_is_not_trusted(compiles, tmp_path):
    os.utime(tmp_path / "toy.py", (time.time(), time.time()))
    assert [compiles(), compiles()] == [True, True]


def test_the_package_imports_only_as_the_cache_expects():
    """Numba stays in the vector layer, and no kernel has an import that the digest skips."""
    package = Path(cache.__file__).parents[1]
    for path in package.rglob("*.py"):
        source = path.read_text("utf-8")
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                line = ast.unparse(node)
                if "numba" in line or "llvmlite" in line:
                    assert path.parent.name == "simd", path
                if "\n@step\n" in source:
                    assert node.col_offset == 0, (path, line)
