"""The viterbi row: the best trees beside our E-step, and one beside NLTK's `ViterbiParser`."""

import math
from argparse import Namespace
from functools import partial

import peers
import workloads
from e_step import e_step
from measure import Ours, check_close, median_seconds, timed
from table import NOT_RUN, Result

import pcfgkit as pk


def _beside_nltk(grammar: pk.Grammar, words: tuple[str, ...], budget: float) -> str:
    if not (nltk := peers.installed("nltk")):
        return f"NLTK {NOT_RUN}"
    productions = [
        nltk.ProbabilisticProduction(
            nltk.Nonterminal(rule.parent),
            [name if is_word else nltk.Nonterminal(name) for name, is_word in rule.children],
            prob=rule.weight,
        )
        for rule in grammar.rules
    ]
    parser = nltk.ViterbiParser(nltk.PCFG(nltk.Nonterminal(grammar.start), productions))
    theirs, [tree] = timed(lambda: list(parser.parse(words)))
    parse = partial(pk.parse, grammar, [words], threads=1)
    check_close("NLTK", parse()[0].log_prob, math.log(tree.prob()), 1e-9)
    [ours] = median_seconds([parse], budget)
    return f"{len(words)} words take {ours * 1e3:.2f} ms, and NLTK {theirs:.2f} s"


def row(options: Namespace) -> Result:
    """Each run refreshes the grammar's weights, as the E-step's does."""
    grammar, sentences = workloads.treebank(options.data)
    corpus = pk.Corpus.of(sentences)
    ours = Ours(
        lambda threads: pk.parse(grammar.with_weights(grammar.weights), corpus, threads=threads),
        len(corpus),
    )
    [seconds] = ours.race(options.seconds, partial(e_step, grammar, corpus, 1))
    five = next(words for words in sentences if len(words) == 5)
    return ours.beside("our E-step", seconds, [_beside_nltk(grammar, five, options.seconds / 8)])
