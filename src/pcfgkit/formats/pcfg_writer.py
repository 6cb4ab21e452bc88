"""Writes NLTK's grammar syntax, going beyond it only where NLTK cannot say the grammar."""

from collections.abc import Iterator

import numpy as np

from pcfgkit.formats.numbers import fixed_point
from pcfgkit.formats.pcfg_symbols import spell_nonterminal
from pcfgkit.formats.spelling import parent_names, rule_texts
from pcfgkit.model.grammar import Grammar

# NLTK rejects exponents, but writing 1e-300 out in a million rules would take 300 MB.
_MOST_LEADING_ZEROS = 20_000_000


def obstacle(grammar: Grammar) -> str | None:
    return "a nonterminal has an empty name" if "" in grammar.nonterminals else None


def write(grammar: Grammar) -> Iterator[str]:
    """Every rule with its weight, as `nltk.PCFG` expects."""
    weights = grammar.weights
    leading_zeros = -np.log10(weights[(weights > 0) & (weights < 1)]).sum()
    spell = fixed_point if leading_zeros <= _MOST_LEADING_ZEROS else repr
    yield from _directives(grammar)
    rows = zip(_rules(grammar), weights.tolist(), grammar.pseudocounts.tolist(), strict=True)
    constrained = grammar.constraints.by_rule()
    for index, (rule, weight, pseudocount) in enumerate(rows):
        extra = f" pseudocount={pseudocount!r}" if pseudocount else ""
        if index in constrained:
            frozen, tie = constrained[index]
            extra += " frozen" * frozen + (f" tie={tie}" if tie else "")
        yield f"{rule} [{spell(weight)}{extra}]"


def write_cfg(grammar: Grammar) -> Iterator[str]:
    """The same, but without weights if all are 1, as `nltk.CFG` expects."""
    if np.all(grammar.weights == 1) and not (
        grammar.pseudocounts.any() or grammar.constraints.exist
    ):
        yield from _directives(grammar)
        yield from _rules(grammar)
    else:
        yield from write(grammar)


def _directives(grammar: Grammar) -> Iterator[str]:
    if grammar.table.parents[0] != grammar.start_index:
        yield f"%start {spell_nonterminal(grammar.start, has_rules=True)}"


def _rules(grammar: Grammar) -> Iterator[str]:
    parents = parent_names(grammar.table)
    nonterminals = [
        spell_nonterminal(name, name in parents, bool(grammar.words))
        for name in grammar.nonterminals
    ]
    return rule_texts(grammar.table, nonterminals)
