"""Random grammars to start training from."""

from collections.abc import Iterable

import numpy as np

from pcfgkit.errors import LimitError, UsageError
from pcfgkit.model.arrays import offsets_of
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.lattice import every_word
from pcfgkit.model.table import MOST_RULES, RuleTable
from pcfgkit.model.unknown import composed


def random_grammar(
    sentences: Iterable[Sentence],
    nonterminals: int,
    preterminals: int | None = None,
    *,
    seed: int = 0,
) -> Grammar:
    """A normalised grammar with every rule of its shape, over the words of these sentences.

    ROOT rewrites as any one symbol, each of N1, N2, … as any two, and each of T1, T2, … as any
    word. `preterminals` defaults to twice `nonterminals`; with 0, the nonterminals emit the words.
    """
    tags = 2 * nonterminals if preterminals is None else preterminals
    if nonterminals < 1 or tags < 0 or seed < 0:
        raise UsageError(
            f"got {nonterminals} nonterminals, {tags} preterminals and seed {seed}; "
            "use at least 1 nonterminal, and nothing negative"
        )
    words = list(dict.fromkeys(map(composed, dict.fromkeys(every_word(Corpus.of(sentences))))))
    if not words:
        raise UsageError("the sentences have no words to build a grammar over; give some that do")
    size = nonterminals + tags
    count = size + nonterminals * size**2 + (tags or nonterminals) * len(words)
    if count > MOST_RULES:
        raise LimitError(
            f"that random start would have {count:,} rules, and the limit is {MOST_RULES:,}; "
            "use fewer nonterminals or preterminals"
        )
    names = [
        "ROOT",
        *(f"N{i + 1}" for i in range(nonterminals)),
        *(f"T{i + 1}" for i in range(tags)),
    ]
    symbols = np.arange(1, size + 1)
    emitters = symbols[nonterminals:] if tags else symbols
    pairs = np.stack([np.repeat(symbols, size), np.tile(symbols, size)], axis=1).ravel()
    parents = [
        np.zeros(size, np.int64),
        np.repeat(symbols[:nonterminals], size**2),
        np.repeat(emitters, len(words)),
    ]
    children = [
        symbols,
        np.tile(pairs, nonterminals),
        np.tile(~np.arange(len(words)), len(emitters)),
    ]
    offsets = offsets_of(np.repeat([1, 2, 1], [len(each) for each in parents]))
    table = RuleTable(names, words, np.concatenate(parents), offsets, np.concatenate(children))
    # Exponential weights make each parent's distribution uniform over all distributions.
    weights = np.random.default_rng(seed).exponential(size=count)
    if not tags:
        # Half of each symbol's weight goes to words, or nearly all its trees would be infinite.
        weights[-len(parents[2]) :] *= size**2 / len(words)
    return Grammar(table, weights).normalized()
