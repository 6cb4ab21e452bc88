"""Gives a grammar that was trained on sentences the unknown-word classes of a treebank's."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from pcfgkit.errors import UsageError
from pcfgkit.model.arrays import Floats, sum_by
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.lattice import every_word
from pcfgkit.model.rule import Rule, Symbol
from pcfgkit.model.table import RuleTable
from pcfgkit.model.unknown import is_class
from pcfgkit.model.uses import expected_uses
from pcfgkit.model.vocabulary import word_numbers
from pcfgkit.treebank.lexicon import class_counts


@takes_grammar
def with_unknown_words(grammar: Grammar, sentences: Iterable[Sentence]) -> Grammar:
    """The grammar with classes for unseen words, learnt from its training sentences' rarest ones.

    Each symbol's rules of one word make room for the classes and keep their total, so no other
    rule changes, and nor does a frozen or tied one. A word with no weight left becomes unknown.
    A grammar that already gives weight to a class is returned as it is.
    """
    table, weights, fixed = grammar.table, grammar.weights.copy(), grammar.constraints
    lexical = table.rule_of_child[table.children < 0]
    lexical = lexical[(table.lengths == 1)[lexical] & ~(fixed.frozen | (fixed.ties >= 0))[lexical]]
    tags, words = table.parents[lexical], ~table.children[table.offsets[lexical]]
    # After a step of EM, a rule's uses in the grammar's own trees are its counts in the corpus,
    # so each word's tags are known without another pass.
    joint = expected_uses(grammar)[tags] * grammar.normalized().weights[lexical]
    of_word = sum_by(words, joint, len(table.words))
    if any(is_class(table.words[word]) for word in np.flatnonzero(of_word).tolist()):
        return grammar
    uses = _word_counts(table, Corpus.of(sentences)) * (of_word > 0)
    if not uses.any():
        raise UsageError(
            "no word of these sentences has a rule like T -> 'word' that is free to change, so "
            "unknown words have nothing to follow; give the training sentences of such a grammar"
        )
    uses /= min(fewest := uses[uses > 0].min(), 1)
    counts = uses[words] * joint / np.where(of_word > 0, of_word, 1)[words]
    is_rare = (counts > 0) & (uses[words] < max(fewest, 1) + 0.5)
    rarest = defaultdict[str, dict[int, float]](dict)
    for word, tag, count in zip(*(c[is_rare].tolist() for c in (words, tags, counts)), strict=True):
        rarest[table.words[word]][tag] = count

    classes = [
        (tag, name, n) for name, own in class_counts(rarest).items() for tag, n in own.items()
    ]
    seen = sum_by(tags, counts, len(table.nonterminals))
    unseen = np.zeros(len(seen))
    for tag, _, count in classes:
        unseen[tag] += count
    totals = np.where(unseen > 0, seen + unseen, 1)
    per_count = sum_by(tags, weights[lexical], len(seen)) / totals
    weights[lexical] *= np.where(unseen > 0, seen / totals, 1)[tags]
    added = Grammar.from_rules(
        Rule(table.nonterminals[tag], (Symbol(name, True),), count * per_count[tag])
        for tag, name, count in classes
    )
    kept = np.delete(np.arange(len(table)), lexical[of_word[words] == 0])
    # A dense grammar's table is large, so it is copied only if rules go.
    remaining = table if len(kept) == len(table) else table.only(kept).trimmed()
    return Grammar(
        remaining.plus(added.table),
        np.append(weights[kept], added.weights),
        np.append(grammar.pseudocounts[kept], added.pseudocounts),
        grammar.start,
        fixed.only(kept).plus(added.constraints),
    )


def _word_counts(table: RuleTable, corpus: Corpus) -> Floats:
    by_weight = defaultdict[float, Counter[str]](Counter)
    for sentence, weight in zip(corpus, corpus.weights.tolist(), strict=True):
        by_weight[weight].update(every_word([sentence]))
    counts = np.zeros(len(table.words) + 1)  # The last is for words that the grammar lacks.
    for weight, own in by_weight.items():
        np.add.at(counts, word_numbers(table, own), weight * np.array([*own.values()]))
    return counts[:-1]
