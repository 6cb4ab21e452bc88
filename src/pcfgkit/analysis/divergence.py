"""Refuses grammars whose cycles leave some sentence with no total weight, or with no best tree."""

from pcfgkit.analysis.empties import name_some
from pcfgkit.analysis.usage import usage
from pcfgkit.errors import DivergenceError
from pcfgkit.model.arrays import Bools
from pcfgkit.model.grammar import Grammar

_REMEDY = "lower those rules' weights, or normalise the grammar (--normalize)"


def refuse_infinite_sums(grammar: Grammar, empty_diverges: Bools, on_cycle: Bools) -> None:
    """Given each nonterminal's flags. Only those that a tree can use matter."""
    if not (empty_diverges.any() or on_cycle.any()):
        return
    table, use = grammar.table, usage(grammar)
    if (infinite := empty_diverges & use.used).any():
        raise DivergenceError(
            f"{name_some(table, infinite)} can derive the empty string with infinite "
            f"total weight; {_REMEDY}"
        )
    if (infinite := on_cycle & use.used & use.emits).any():
        raise DivergenceError(
            f"the unary cycles through {name_some(table, infinite)} weigh 1 or more, "
            f"so their sum diverges; {_REMEDY}"
        )


def refuse_gains(grammar: Grammar, rising: Bools) -> None:
    if rising.any():
        raise DivergenceError(
            f"{name_some(grammar.table, rising)} can gain weight without end through unary "
            f"or empty rules, so no tree is the best; {_REMEDY}"
        )
