"""What the processor that Numba compiles for can do."""

import platform

from numba import config
from numba.core.codegen import get_host_cpu_features

# NUMBA_CPU_NAME and NUMBA_CPU_FEATURES let tests compile for a narrower processor.
_LISTED = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_FEATURES = _LISTED.split(",")

IS_X86 = platform.machine().lower() in {"x86_64", "amd64"}

LANES = 8 if "+avx512f" in _FEATURES else 4 if "+avx" in _FEATURES else 2
"""The float64 values in one vector register."""

REGISTERS = 16 if IS_X86 and "+avx512f" not in _FEATURES else 32


def lanes_in(element_bits: int) -> int:
    return LANES * 64 // element_bits
