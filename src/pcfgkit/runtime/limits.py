"""Refuses a chart that cannot fit, before it is allocated."""

import os
from functools import cache

from pcfgkit.errors import LimitError


@cache
def _physical_memory() -> float:
    if not hasattr(os, "sysconf"):
        return float("inf")
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def require_memory(size: int, length: int) -> None:
    if size > _physical_memory():
        raise LimitError(
            f"a sentence of {length:,} words needs up to {size / 1e9:,.1f} GB with this grammar, "
            f"and the machine has {_physical_memory() / 1e9:,.1f} GB; split it into shorter ones"
        )
