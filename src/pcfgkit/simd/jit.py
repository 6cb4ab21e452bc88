"""How kernels are compiled."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable
from numba.np.numpy_support import as_dtype

from pcfgkit.simd.cache import KernelCache

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_steps: list[Callable[..., Any]] = []


def step(function: _Function) -> _Function:
    """Compile a function that only kernels call.

    Cached kernels are linked by symbol name, and Numba tells a function's versions apart by
    counters that start afresh in each process. Without a tag, a kernel could call the step that
    another process compiled for another arithmetic.
    """
    _steps.append(function)
    _tag([function])
    return cast(_Function, register_jitable(**_OPTIONS)(function))


def _tag(functions: list[Callable[..., Any]]) -> None:
    for function in functions:
        function.__qualname__ += f"_{os.urandom(6).hex()}"


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _tag(_steps))


def step_by_dtype(choose: Callable[[Any], _Function]) -> Callable[..., Any]:
    """The step `choose(array.dtype)(array, at)`, with the choice made when it is compiled."""

    def chosen(array: Any, at: int) -> Any:
        return choose(array.dtype)(array, at)

    compile_as = overload(chosen, jit_options=_OPTIONS, strict=False)
    compile_as(lambda array, at: choose(as_dtype(array.dtype)))
    return chosen


@cache
def kernel(function: _Function, variant: str) -> _Function:
    """Compile a function for Python to call. A `variant` names one set of argument types."""
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = f"{variant}_{function.__name__}"
    compiled = numba.njit(copy, **_OPTIONS)
    compiled._cache = KernelCache(copy.__qualname__, Path(function.__code__.co_filename))
    _tag([copy])
    return cast(_Function, compiled)
