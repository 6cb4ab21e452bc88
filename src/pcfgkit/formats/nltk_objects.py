"""Conversion to and from `nltk.PCFG` and `nltk.CFG`."""

from importlib import import_module
from typing import Any

import numpy as np

from pcfgkit.errors import FormatError, UsageError
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.rule import Rule, Symbol


def from_nltk(grammar: Any) -> Grammar:
    """The grammar of an `nltk.PCFG`, or of an `nltk.CFG` with weight 1 on every rule."""
    if not hasattr(grammar, "productions") or not hasattr(grammar, "start"):
        raise UsageError(f"got a {type(grammar).__name__}; pass an nltk.PCFG or nltk.CFG")
    rules = (
        Rule(
            _symbol(production.lhs()).name,
            tuple(map(_symbol, production.rhs())),
            production.prob() if hasattr(production, "prob") else 1.0,
        )
        for production in grammar.productions()
    )
    return Grammar.from_rules(rules, _symbol(grammar.start()).name)


def _symbol(item: Any) -> Symbol:
    is_word = not hasattr(item, "symbol")
    name = item if is_word else item.symbol()
    if not isinstance(name, str):
        raise FormatError(
            f"the symbol {item!r} is not a string; use plain names and words, with no features"
        )
    return Symbol(name, is_word)


def to_nltk(grammar: Grammar) -> Any:
    """An `nltk.PCFG` if each parent's weights sum to 1, or else an `nltk.CFG` if all are 1."""
    try:
        nltk = import_module("nltk.grammar")
    except ImportError:
        raise UsageError("this needs NLTK; install it with `pip install nltk`") from None
    if grammar.pseudocounts.any() or grammar.constraints.exist:
        raise FormatError(
            "NLTK has no place for pseudo-counts, or frozen or tied rules; drop them with "
            "Grammar(g.table, g.weights, start=g.start)"
        )
    table = grammar.table
    items = {s: s.name if s.is_word else nltk.Nonterminal(s.name) for s in table.symbols}
    start = items[Symbol(grammar.start)]
    sides = [(items[Symbol(parent)], [items[c] for c in children]) for parent, children in table]
    totals = grammar.parent_totals[table.parents]
    is_off = ~((totals > 1 - nltk.PCFG.EPSILON) & (totals < 1 + nltk.PCFG.EPSILON))
    if not is_off.any():
        weighted = zip(sides, grammar.weights.tolist(), strict=True)
        return nltk.PCFG(start, [nltk.ProbabilisticProduction(*s, prob=p) for s, p in weighted])
    if np.all(grammar.weights == 1):
        return nltk.CFG(start, [nltk.Production(*each) for each in sides])
    rule = int(np.argmax(is_off))
    raise FormatError(
        f"the rules for {table[rule][0]!r} sum to {totals[rule]:.6g}, and nltk.PCFG needs 1; "
        "convert grammar.normalized()"
    )
