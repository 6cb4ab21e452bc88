"""Inside–outside and EM for any probabilistic context-free grammar."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pcfgkit.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # The API loads on first use, so that `pcfgkit --help` does not wait for NumPy and Numba.
    if name == "api" or (name.startswith("_") and name != "__all__"):
        raise AttributeError(f"module 'pcfgkit' has no attribute {name!r}")
    return getattr(import_module("pcfgkit.api"), name)


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
