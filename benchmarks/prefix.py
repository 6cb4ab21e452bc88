"""The prefix row: every prefix of the treebank workload, beside our inside pass."""

import math
from argparse import Namespace
from functools import partial

import workloads
from measure import Ours, check_close, timed
from table import Result

import pcfgkit as pk


def row(options: Namespace) -> Result:
    grammar, sentences = workloads.treebank(options.data)
    corpus = pk.Corpus.of(sentences)
    ours = Ours(lambda threads: pk.surprisal(grammar, corpus, threads=threads), len(corpus))
    inside = partial(pk.log_prob, grammar, corpus, threads=1)
    bits = sum(word.surprisal for word in pk.surprisal(grammar, corpus))
    check_close("the inside pass", -bits * math.log(2), inside().sum(), 1e-9)
    seconds, in_a_loop = ours.race(
        options.seconds, inside, lambda: [pk.prefix_log_probs(grammar, words) for words in corpus]
    )
    fresh = grammar.with_weights(grammar.weights)
    pk.log_prob(fresh, [])
    set_up, _ = timed(partial(pk.prefix_log_probs, fresh, []))
    notes = [
        f"`prefix_log_probs` on each sentence takes {in_a_loop / seconds:.2f}× the inside time",
        f"the set-up takes {set_up * 1e3:.0f} ms per grammar",
    ]
    return ours.beside("our inside pass", seconds, notes)._replace(ratio=ours.seconds / seconds)
