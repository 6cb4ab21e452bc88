"""A hint to the processor's caches."""

from typing import Any

from numba.core.cgutils import int32_t, voidptr_t

from pcfgkit.simd.instructions import Code, Int, primitive


def prefetch_address(code: Code, address: Any) -> None:
    code.call_llvm("llvm.prefetch.p0", code.bitcast(address, voidptr_t), *map(int32_t, (0, 3, 1)))


@primitive()
def prefetch(code: Code, array: Any, at: Int) -> None:
    """Start to load `array[at]`, which may be out of bounds."""
    prefetch_address(code, code.gep(array, [at]))
