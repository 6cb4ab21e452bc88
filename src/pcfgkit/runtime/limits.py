"""How much memory and processor time this process may have."""

import math
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from pcfgkit.errors import LimitError

_PROCESS, _CGROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")
_WORTH_A_CHECK = 64 << 20


def _words(path: Path) -> list[str]:
    try:
        return os.fsdecode(path.read_bytes()).split()
    except OSError:
        return []


@cache
def _cgroup_limits(controller: str, *files: str) -> list[list[int]]:
    """The numbers in these files, for each control group around this process that sets a limit.

    A container sees its own group at the root, so the folders below that may be missing.
    """
    limits = []
    for line in _words(_PROCESS / "cgroup"):
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers == "" or controller in controllers.split(","):  # Version 2, or 1.
            root, own = _CGROUPS / (controllers and controller), PurePosixPath(group.lstrip("/"))
            for folder in own, *own.parents:
                words = [word for name in files for word in _words(root / folder / name)]
                if words and all(map(str.isdigit, words)):  # No limit is "max" or -1.
                    limits.append([*map(int, words)])
    return limits


def cpu_quota() -> int:
    """How many cores' worth of time a container or a scheduler allows, rounded up."""
    limits = _cgroup_limits("cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min((math.ceil(quota / period) for quota, period in limits), default=sys.maxsize)


def _memory_left() -> Iterator[tuple[int, str]]:
    """The bytes that each limit leaves, and its name."""
    if sys.platform == "win32":
        return
    import resource

    page = resource.getpagesize()
    mapped, resident, shared, _, _, data, _ = (
        int(pages) * page for pages in _words(_PROCESS / "statm") or "0" * 7
    )
    yield os.sysconf("SC_PHYS_PAGES") * page - (resident - shared), "the machine"
    for [limit] in _cgroup_limits("memory", "memory.max", "memory.limit_in_bytes"):
        yield limit - (resident - shared), "the memory limit of this container or job"
    for kind, used, flag in (resource.RLIMIT_AS, mapped, "v"), (resource.RLIMIT_DATA, data, "d"):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield limit - used, f"the limit from `ulimit -{flag}`"


def require_memory(size: int, length: int) -> None:
    """Refuse a chart that cannot fit, before it is allocated."""
    if size < _WORTH_A_CHECK:
        return
    left, limit = min(_memory_left(), default=(size, ""))
    if size > left:
        raise LimitError(
            f"a sentence of {length:,} words needs up to {size / 1e9:,.2f} GB with this grammar, "
            f"and {limit} has room for {max(left, 0) / 1e9:,.2f} GB; split it into shorter ones, "
            "or run with more memory"
        )
