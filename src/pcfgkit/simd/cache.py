"""Compiled kernels on disk. Whatever goes wrong here costs only a compilation.

An entry is one file, named by a digest of all that its code depends on. So installed versions and
processors can share a folder, and no process has to lock it.
"""

import hashlib
import logging
import os
import pickle
import re
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from pcfgkit.simd.host import IS_X86

_UNUSED_SECONDS = 30 * 24 * 3600
_CHECKSUM_BYTES = 32
_TOOLS = sys.version, np.__version__, numba.__version__, llvmlite.__version__
_ROOT, _IMPORTED_AT = Path(__file__).parents[2], time.time()
_IMPORT = re.compile(r"\n(?:from (\.*)([\w.]*) )?import (\([^)]*\)|.*)")


class KernelCache(NullCache):  # type: ignore[misc]
    """Stands in for Numba's, which sees edits only in a kernel's own file, and trusts the disk."""

    def __init__(self, name: str, source: Path) -> None:
        self._name, self._source = name, source

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        processor = codegen.magic_tuple(), IS_X86  # The triple, the name and the features.
        key = repr((_source_digest(self._source), str(signature), processor, _TOOLS))
        name = f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"
        if numba.config.CACHE_DIR:
            return [Path(numba.config.CACHE_DIR, "pcfgkit", name)]
        folders = Path(__file__).with_name("__pycache__"), user_cache_dir("pcfgkit", False)
        return [Path(folder, name) for folder in folders]

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for path in self._paths(signature, context.codegen()):
            with suppress(Exception):  # Unpickling can raise anything.
                entry = path.read_bytes()
                checksum, content = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
                if hashlib.sha256(content).digest() == checksum:
                    with suppress(OSError):
                        os.utime(path)  # Marks it as in use.
                    return CompileResult._rebuild(context, *pickle.loads(content))
        what = self._name.replace("_", " ")
        logging.getLogger("pcfgkit").info("compiling %s; later runs will skip this", what)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # It holds addresses in this process.
            return
        content = dumps(compiled._reduce())
        for path in self._paths(signature, compiled.codegen):
            with suppress(OSError):
                _write(path, hashlib.sha256(content).digest() + content)
                return


def _write(path: Path, entry: bytes) -> None:
    """Also removes the entries that have long gone unused, and the drafts of killed processes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for other in path.parent.glob("*.kernel"):
        with suppress(OSError):
            if other.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                other.unlink()
    draft = path.with_stem(f"draft-{os.urandom(8).hex()}")
    try:
        draft.write_bytes(entry)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@cache
def _source_digest(path: Path) -> str:
    """Of a module and of all that it imports from this package, however indirectly.

    If the files may not be what this process imported, it is one that no other process has.
    """
    sources: dict[Path, str] = {}
    pending = [path]
    with suppress(OSError):
        while pending:
            if (path := pending.pop()) not in sources:
                sources[path], imported = _read_module(path)
                pending += imported
        if not any(_IMPORTED_AT < each.stat().st_mtime <= time.time() for each in sources):
            return hashlib.sha256(repr([*sources.values()]).encode()).hexdigest()
    return os.urandom(16).hex()


@cache
def _read_module(path: Path) -> tuple[str, list[Path]]:
    """Its source, and the files of its imports that are not indented. Parsing would be slow."""
    source, files = path.read_text("utf-8"), list[Path]()
    for dots, parent, names in _IMPORT.findall(f"\n{source}"):
        for name in *re.findall(r"[\w.]+", names), "":
            parts = f"{parent} {name}".replace(".", " ").split()
            if dots or parts[:1] == ["pcfgkit"]:
                files += _files_of(path.parents[len(dots) - 1] if dots else _ROOT, *parts)
    return source, files


@cache
def _files_of(folder: Path, *parts: str) -> list[Path]:
    module = folder.joinpath(*parts)
    return [each for each in (module.with_suffix(".py"), module / "__init__.py") if each.is_file()]
