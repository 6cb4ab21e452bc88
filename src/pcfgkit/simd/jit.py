"""How kernels are compiled, and cached on disk."""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import intrinsic, register_jitable

from pcfgkit.simd.host import IS_X86

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_steps: list[Callable[..., Any]] = []
_kernel_names: set[str] = set()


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


def primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    """An operation given as LLVM instructions; see `numba.extending.intrinsic`."""
    return cast(Callable[..., Any], intrinsic(definition))


@cache
def kernel(function: _Function, variant: str) -> _Function:
    """Compile a function for Python to call, always with the same argument types.

    Numba's cache notices edits only in a function's own file, and two processes that add different
    signatures to one entry can mix them up. So the entry's name holds a digest of the kernel's
    source, and each set of argument types is a `variant` with its own entry.
    """
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = f"{variant}_{function.__name__}_{_source_digest(function.__module__)}"
    _kernel_names.add(copy.__qualname__)
    try:
        return cast(_Function, numba.njit(copy, cache=True, **_OPTIONS))
    except RuntimeError:  # Neither the package nor the user's cache folder can be written.
        return cast(_Function, numba.njit(copy, **_OPTIONS))


_IMPORT = re.compile(r"^from pcfgkit\.([\w.]+) import (\w+)?", re.MULTILINE)


@cache
def _source_digest(module: str) -> str:
    """Of a module, and of all that it imports from this package."""
    sources: dict[Path, str] = {}
    pending = [module.removeprefix("pcfgkit.")]
    while pending:
        path = Path(__file__).parents[1].joinpath(*pending.pop().split(".")).with_suffix(".py")
        if path not in sources and path.is_file():
            sources[path] = path.read_text("utf-8")
            for imported, name in _IMPORT.findall(sources[path]):
                pending += [imported, f"{imported}.{name}"]
    return hashlib.sha256(f"{[*sources.values()]}{IS_X86}".encode()).hexdigest()[:12]


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        name = started.data["dispatcher"].py_func.__qualname__
        if name in _kernel_names:
            what = name.rpartition("_")[0].replace("_", " ")
            logging.getLogger("pcfgkit").info("compiling %s; later runs will skip this", what)

    def on_end(self, ended: Any) -> None:
        """Nothing to add when a compilation ends."""


event.register("numba:compile", _Announcer())
