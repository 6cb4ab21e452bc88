import subprocess
import sys
import threading

import pytest

from pcfgkit.errors import LimitError
from pcfgkit.runtime import limits, threads

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux's limits")


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_PROCESS", tmp_path)
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(threads, "_usable_cores", lambda: tuple(range(8)))

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        limits._cgroup_limits.cache_clear()

    yield write
    limits._cgroup_limits.cache_clear()


V1 = "4:memory:/job/step\n2:cpu,cpuacct:/job/step\n1:name=systemd:/"
PERIOD = {"cpu/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({}, 8),
        ({"cgroup": "0::/", "cpu.max": "max 100000"}, 8),
        ({"cgroup": "0::/", "cpu.max": "50000 100000"}, 1),
        ({"cgroup": "0::/", "cpu.max": "9900000 100000"}, 8),
        ({"cgroup": "0::/a/b", "a/cpu.max": "250000 100000", "a/b/cpu.max": "400000 100000"}, 3),
        ({"cgroup": V1, "cpu/cpu.cfs_quota_us": 200_000, **PERIOD}, 2),
        ({"cgroup": V1, "cpu/cpu.cfs_quota_us": -1, **PERIOD}, 8),
    ],
)
def test_the_default_thread_count_heeds_a_quota(cgroups, files, count):
    cgroups(files)
    assert threads.thread_count(None) == count
    assert threads.thread_count(5) == 5


@pytest.mark.parametrize(
    "files",
    [
        {"cgroup": "0::/a/b", "a/memory.max": 10**8, "a/b/memory.max": "max"},
        {"cgroup": V1, "memory/job/memory.limit_in_bytes": 10**8},
        {"cgroup": V1, "memory/memory.limit_in_bytes": 10**8},
    ],
)
def test_a_control_group_limits_memory(cgroups, files):
    cgroups(files)
    limits.require_memory(9 * 10**7, 1000)
    with pytest.raises(LimitError, match=r"1,000 words.*container or job has room for 0\.10 GB"):
        limits.require_memory(11 * 10**7, 1000)


SCRIPT = """
import resource
import pcfgkit as pk
from pcfgkit.errors import LimitError
from pcfgkit.runtime.scratch import aligned_zeros

grammar = pk.random_grammar([["a"]], 20, 20, seed=0)
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**29, mapped + 2**29))
for job in lambda: pk.expected_counts(grammar, [["a"] * 3000]), lambda: aligned_zeros(2**27):
    try:
        job()
    except LimitError as error:
        print(error)
"""


def test_a_limit_on_address_space_is_named():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    sentence, block = done.stdout.splitlines()
    assert "3,000 words" in sentence
    assert "ulimit -v" in sentence
    assert "refused 1,074 MB" in block


def test_a_thread_that_cannot_start(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    threads._pool.cache_clear()
    done = []
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        with pytest.raises(LimitError, match="start a thread"):
            threads.run_alone(lambda _: done.append("refused"), 1.0)
    threads.run_alone(lambda _: done.append("next"), 1.0)
    assert done == ["next"]
