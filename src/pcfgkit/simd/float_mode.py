"""Control of the calling thread's floating-point mode, for use inside kernels.

A kernel normally flushes subnormal numbers to zero, since they are slow, and then asks whether it
did. To bound what was lost, it can instead round every result up.
"""

from typing import Any

from numba import types
from numba.core.cgutils import int32_t, voidptr_t

from pcfgkit.simd.host import IS_X86
from pcfgkit.simd.instructions import Code, Int, primitive
from pcfgkit.simd.jit import step

# Fields of x86's MXCSR register.
_NO_TRAPS = 0x1F80
_FLUSH_TO_ZERO = 0x8040
_ROUND_UP = 0x4000
_UNDERFLOW_FLAG = 0x10

# Arguments of llvm.set.rounding.
_TO_NEAREST, _UPWARD = 1, 2


@primitive(types.int64)
def _swap_mxcsr(code: Code, value: Int) -> Any:
    old, new = code.variable(int32_t(0)), code.variable(code.trunc(value, int32_t))
    code.call_llvm("llvm.x86.sse.stmxcsr", code.bitcast(old, voidptr_t))
    code.call_llvm("llvm.x86.sse.ldmxcsr", code.bitcast(new, voidptr_t))
    return code.zext(code.load(old), value.type)


@primitive()
def _set_rounding(code: Code, mode: Int) -> None:
    code.call_llvm("llvm.set.rounding", code.trunc(mode, int32_t))


if IS_X86:

    @step
    def enter(round_up: bool) -> int:
        """Set the kernel's mode. Returns what `leave` needs to restore the caller's."""
        saved: int = _swap_mxcsr(_NO_TRAPS | (_ROUND_UP if round_up else _FLUSH_TO_ZERO))
        return saved

    @step
    def leave(saved: int) -> bool:
        """Restore the caller's mode. Returns whether a result may have underflowed."""
        status: int = _swap_mxcsr(saved)
        return status & _UNDERFLOW_FLAG != 0

else:
    # LLVM has no portable way to flush or to read the flag, so underflow is assumed.

    @step
    def enter(round_up: bool) -> int:
        _set_rounding(_UPWARD if round_up else _TO_NEAREST)
        return _TO_NEAREST

    @step
    def leave(saved: int) -> bool:
        _set_rounding(saved)
        return True
