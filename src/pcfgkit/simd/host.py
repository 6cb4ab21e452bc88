"""What the processor that Numba compiles for can do."""

import platform

from llvmlite import binding
from numba import config


def _features() -> set[str]:
    # NUMBA_CPU_NAME and NUMBA_CPU_FEATURES let tests compile for a narrower processor.
    listed = config.CPU_FEATURES
    if listed is None:
        listed = binding.get_host_cpu_features().flatten()
    return {feature[1:] for feature in listed.split(",") if feature.startswith("+")}


_FEATURES = _features()

IS_X86 = platform.machine().lower() in {"x86_64", "amd64"}

LANES = 8 if "avx512f" in _FEATURES else 4 if "avx" in _FEATURES else 2
"""The float64 values in one vector register."""

REGISTERS = 16 if IS_X86 and "avx512f" not in _FEATURES else 32
