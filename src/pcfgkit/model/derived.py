"""Keeps what is worked out from a rule table, or from a grammar, for as long as that lives."""

import copy
import weakref
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import RuleTable

_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")

# By the id of a grammar, and of its twin: that twin, and the values.
_KEPT: dict[int, tuple[Grammar, dict[Hashable, Any]]] = {}


def per_table(
    make: Callable[Concatenate[RuleTable, _Arguments], _Value],
) -> Callable[Concatenate[RuleTable, _Arguments], _Value]:
    """For what does not depend on the weights, and so lasts through training."""

    @wraps(make)
    def kept(table: RuleTable, /, *args: _Arguments.args, **_: _Arguments.kwargs) -> _Value:
        values: dict[Hashable, _Value] = table.derived
        key = make, *args
        # If threads race, they all get the first one's value.
        return values[key] if key in values else values.setdefault(key, make(table, *args, **_))

    return kept


def per_grammar(
    make: Callable[Concatenate[Grammar, _Arguments], _Value],
) -> Callable[Concatenate[Grammar, _Arguments], _Value]:
    """`make` is given a twin of the grammar, which its value may hold without keeping it alive."""

    @wraps(make)
    def kept(grammar: Grammar, /, *args: _Arguments.args, **_: _Arguments.kwargs) -> _Value:
        values: dict[Hashable, _Value]
        twin, values = _KEPT.get(id(grammar)) or _start_keeping(grammar)
        key = make, *args
        return values[key] if key in values else values.setdefault(key, make(twin, *args, **_))

    return kept


def _start_keeping(grammar: Grammar) -> tuple[Grammar, dict[Hashable, Any]]:
    entry = _KEPT.setdefault(id(grammar), (copy.copy(grammar), {}))
    _KEPT[id(entry[0])] = entry
    for key in id(grammar), id(entry[0]):
        weakref.finalize(grammar, _KEPT.pop, key, None)
    return entry
