"""Lets a function that passes its options on show them to editors, type checkers and `help`."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from pcfgkit.errors import UsageError

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def options_of(
    function: Callable[_Parameters, Any], *fields_of: type
) -> Callable[[Callable[..., _Result]], Callable[_Parameters, _Result]]:
    """The decorated function's `**options` are this one's keywords, and these classes' fields."""
    keywords = [each for each in _parameters(function) if each.kind is each.KEYWORD_ONLY]
    keywords += [p.replace(kind=p.KEYWORD_ONLY) for each in fields_of for p in _parameters(each)]

    def decorate(forwarder: Callable[..., _Result]) -> Callable[_Parameters, _Result]:
        signature = inspect.signature(forwarder)
        signature = signature.replace(parameters=[*_parameters(forwarder)[:-1], *keywords])

        @wraps(forwarder)
        def checked(*args: Any, **options: Any) -> _Result:
            refuse_unknown(forwarder.__name__, options, signature.parameters)
            return forwarder(*args, **options)

        checked.__signature__ = signature  # type: ignore[attr-defined]
        return checked

    return decorate


def refuse_unknown(owner: str, given: Iterable[str], names: Iterable[str]) -> None:
    for name in set(given).difference(names):
        raise UsageError(f"{owner} has no option {name!r}; it takes {', '.join(names)}")


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return [*inspect.signature(function).parameters.values()]
