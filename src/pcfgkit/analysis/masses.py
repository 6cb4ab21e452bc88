"""The weight of all finite trees, for the symbols that the start symbol uses."""

from pcfgkit.analysis.empties import name_some
from pcfgkit.analysis.fixed_points import tree_weights
from pcfgkit.analysis.usage import usage
from pcfgkit.errors import DivergenceError
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import is_infinite, to_float


@per_grammar
def masses(grammar: Grammar) -> Values:
    """A wide value per nonterminal, which is 0 if no tree of the start symbol holds it."""
    return tree_weights(grammar.table, grammar.weights, usage(grammar).used[grammar.table.parents])


def finite_masses(grammar: Grammar, purpose: str) -> Values:
    """As `masses`, but refuses infinite ones, as they leave `purpose` undefined."""
    result = masses(grammar)
    if is_infinite(result).any():
        raise DivergenceError(
            f"the trees of {name_some(grammar.table, is_infinite(result))} have infinite total "
            f"weight, so {purpose} are undefined; normalise the grammar (--normalize)"
        )
    return result


@takes_grammar
def total_mass(grammar: Grammar) -> float:
    """The weight of all the start symbol's finite trees; `inf` if that sum diverges.

    It is below 1 for a normalised grammar that loses mass to trees that grow for ever.
    """
    return float(to_float(masses(grammar))[grammar.start_index])
