"""Inside–outside and EM for any probabilistic context-free grammar."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pcfgkit.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # The API loads on first use, so that `pcfgkit --help` does not wait for NumPy and Numba.
    if name == "__all__":
        return __dir__()
    if name == "api" or name.startswith("_"):
        raise AttributeError(f"module 'pcfgkit' has no attribute {name!r}")
    return getattr(import_module("pcfgkit.api"), name)


def __dir__() -> list[str]:
    members = vars(import_module("pcfgkit.api")).items()
    return [name for name, value in members if callable(value)]
