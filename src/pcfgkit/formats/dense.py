"""Grammars in Chomsky normal form as dense arrays, in the shapes that torch-struct uses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pcfgkit.errors import FormatError, GrammarError, LimitError
from pcfgkit.formats.rows import NO_PSEUDOCOUNTS, ROOT
from pcfgkit.model.arrays import Bools, Floats, offsets_of
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import RuleTable, check_rule_count

MOST_ENTRIES = 250_000_000


class DenseArrays(NamedTuple):
    """Weights, not logs, over S symbols: the first P have binary rules and the last T have words.

    `Grammar.from_arrays(*arrays)` is the grammar again.
    """

    terms: Floats
    """Shape (T, V): `terms[t, v]` weighs `symbols[S - T + t] -> words[v]`."""
    rules: Floats
    """Shape (P, S, S): `rules[a, b, c]` weighs `symbols[a] -> symbols[b] symbols[c]`."""
    roots: Floats
    """Shape (P,) or (S,): `roots[a]` weighs `start -> symbols[a]`, or is 1 at the start symbol."""
    words: tuple[str, ...]
    symbols: tuple[str, ...]
    start: str


def from_arrays(
    terms: ArrayLike,
    rules: ArrayLike,
    roots: ArrayLike,
    words: Sequence[str] | None = None,
    symbols: Sequence[str] | None = None,
    start: str = ROOT,
) -> Grammar:
    """A rule for each entry that is not 0, in arrays laid out as `DenseArrays` says."""
    terms, rules, roots = _checked(terms, rules, roots)
    phrasal, size = rules.shape[:2]
    if symbols is None:
        symbols = [f"N{i + 1}" if i < phrasal else f"T{i + 1 - phrasal}" for i in range(size)]
    names = _names(symbols, size, "symbols")
    spellings = map(str, range(terms.shape[1])) if words is None else words
    vocabulary = _names(list(spellings), terms.shape[1], "words")
    if start in names:
        if np.flatnonzero(roots).tolist() != [names.index(start)] or roots.sum() != 1:
            raise GrammarError(
                f"the start symbol {start!r} is one of the symbols, but roots is not 1 for it "
                "alone; give start= a new name"
            )
        roots = roots[:0]
    else:
        names.append(start)
    check_rule_count(sum(int(np.count_nonzero(array)) for array in (terms, rules, roots)))
    (top,), (parent, *pair), (tag, word) = np.nonzero(roots), np.nonzero(rules), np.nonzero(terms)
    table = RuleTable(
        names,
        vocabulary,
        np.concatenate([np.full(len(top), size), parent, tag + size - len(terms)]),
        offsets_of(np.repeat([1, 2, 1], [len(top), len(parent), len(tag)])),
        np.concatenate([top, np.stack(pair, axis=1).ravel(), ~word]),
    )
    weights = np.concatenate([array[array != 0] for array in (roots, rules, terms)])
    return Grammar(table, weights, start=start)


def _checked(*given: ArrayLike) -> tuple[Floats, Floats, Floats]:
    try:
        terms, rules, roots = (np.asarray(a).astype(float, casting="same_kind") for a in given)
    except (TypeError, ValueError) as error:
        raise GrammarError(f"terms, rules and roots must be arrays of reals ({error})") from None
    if (terms.ndim, rules.ndim, roots.ndim) != (2, 3, 1) or not (
        max(len(terms), len(rules), len(roots)) <= rules.shape[1] == rules.shape[2]
        and rules.shape[1] <= MOST_ENTRIES**0.5
        and terms.size
    ):
        raise GrammarError(
            f"terms, rules and roots have the shapes {terms.shape}, {rules.shape} and "
            f"{roots.shape}; give (T, V), (P, S, S) and (P,) for S symbols and V words"
        )
    if any((array < 0).any() for array in (terms, rules, roots)):
        raise GrammarError("an array has a negative entry; if it holds logs, pass np.exp of it")
    return terms, rules, roots


def _names(names: Sequence[str], count: int, what: str) -> list[str]:
    if not all(isinstance(name, str) for name in names) or not (
        len(names) == len(set(names)) == count
    ):
        raise GrammarError(f"the arrays are over {count} {what}; name them by distinct strings")
    return list(map(str, names))


def _kinds(grammar: Grammar) -> tuple[Bools, Bools, Bools]:
    """Which rules belong in `terms`, in `rules` and in `roots`."""
    table = grammar.table
    word_counts = np.bincount(table.rule_of_child[table.children < 0], minlength=len(table))
    is_unary = (table.lengths == 1) & (word_counts == 0)
    is_start = table.parents == grammar.start_index
    only_chooses = is_unary[is_start].all() and grammar.start_index not in table.children
    return (
        (table.lengths == 1) & (word_counts == 1),
        (table.lengths == 2) & (word_counts == 0),
        is_start & only_chooses,
    )


def obstacle(grammar: Grammar) -> str | None:
    if grammar.pseudocounts.any():
        return NO_PSEUDOCOUNTS
    lexical, binary, top = _kinds(grammar)
    for rule in np.flatnonzero(~(lexical | binary | top)):
        return f"{grammar.rules[int(rule)]} is not in Chomsky normal form"
    return None if lexical.any() else "it has no words"


def to_arrays(grammar: Grammar) -> DenseArrays:
    """The weights of a grammar in Chomsky normal form as dense arrays."""
    if problem := obstacle(grammar):
        raise FormatError(f"dense arrays cannot hold this grammar: {problem}; use its .table")
    table, weights = grammar.table, grammar.weights
    lexical, binary, top = _kinds(grammar)
    codes = np.arange(len(table.nonterminals))
    branches, emits = (np.isin(codes, table.parents[kind]) for kind in (binary, lexical))
    order = np.lexsort((emits, ~branches))
    order = order[order != grammar.start_index] if top.any() else order
    place = np.zeros_like(codes)
    place[order] = np.arange(len(order))
    size, phrasal, first_tag = len(order), int(branches.sum()), int(place[emits].min())
    entries = phrasal * size**2 + (size - first_tag) * len(table.words)
    if max(entries, size**2) > MOST_ENTRIES:
        raise LimitError(
            f"dense arrays over {size:,} symbols would pass the limit of {MOST_ENTRIES:,} "
            "entries; keep this grammar as rules"
        )
    terms = np.zeros((size - first_tag, len(table.words)))
    rules, roots = np.zeros((phrasal, size, size)), np.zeros(size)
    parents, firsts, children = place[table.parents], table.offsets[:-1], table.children
    terms[parents[lexical] - first_tag, ~children[firsts[lexical]]] = weights[lexical]
    left, right = (place[children[firsts[binary] + side]] for side in (0, 1))
    rules[parents[binary], left, right] = weights[binary]
    if top.any():
        roots[place[children[firsts[top]]]] = weights[top]
    else:
        roots[place[grammar.start_index]] = 1
    roots = roots if roots[phrasal:].any() else roots[:phrasal]
    symbols = tuple(table.nonterminals[code] for code in order)
    return DenseArrays(terms, rules, roots, table.words, symbols, grammar.start)
