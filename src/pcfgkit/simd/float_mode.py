"""Control of the calling thread's floating-point mode, for use inside kernels.

A kernel normally flushes subnormal numbers to zero, since they are slow, and then asks whether it
did. To bound what was lost, it can instead round every result up.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from pcfgkit.simd.host import IS_X86
from pcfgkit.simd.jit import primitive, step

_WORD = ir.IntType(32)

# Fields of x86's MXCSR register.
_NO_TRAPS = 0x1F80
_FLUSH_TO_ZERO = 0x8040
_ROUND_UP = 0x4000
_UNDERFLOW_FLAG = 0x10

# Arguments of llvm.set.rounding.
_TO_NEAREST, _UPWARD = 1, 2


def _call(builder: Any, name: str, argument: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [argument.type])
    builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [argument])


@primitive
def _swap_mxcsr(_: Any, value: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        old = cgutils.alloca_once(builder, _WORD)
        new = cgutils.alloca_once_value(builder, builder.trunc(args[0], _WORD))
        _call(builder, "llvm.x86.sse.stmxcsr", builder.bitcast(old, cgutils.voidptr_t))
        _call(builder, "llvm.x86.sse.ldmxcsr", builder.bitcast(new, cgutils.voidptr_t))
        return builder.zext(builder.load(old), ir.IntType(64))

    return types.int64(types.int64), emit


@primitive
def _set_rounding(_: Any, mode: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> None:
        _call(builder, "llvm.set.rounding", builder.trunc(args[0], _WORD))

    return types.void(types.int64), emit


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
