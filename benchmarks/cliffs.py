"""The cliffs rows: dense-20 with one thing changed, beside the plain E-step or `parse`."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

import workloads
from e_step import e_step
from measure import Ours
from table import Result

import pcfgkit as pk
from pcfgkit.inference.k_best import k_best_lists


def _fresh(ask: Callable[..., object], grammar: pk.Grammar, *arguments: object) -> Callable:
    """With a new `Grammar` each time, as `e_step` has."""
    return lambda threads: ask(grammar.with_weights(grammar.weights), *arguments, threads=threads)


def jobs(name: str, workload: workloads.Workload) -> tuple[Callable, Callable, str]:
    """The changed job, the plain one, and that one's name. Each job takes a number of threads."""
    grammar, corpus = workload.grammar, pk.Corpus.of(workload.sentences)
    bracketed = pk.bracketed((s, [(len(s) // 3, 2 * len(s) // 3 + 1)]) for s in workload.sentences)
    if name == "bracket-parse":
        return _fresh(pk.parse, grammar, bracketed), _fresh(pk.parse, grammar, corpus), "`parse`"
    if name == "k-best":
        return (
            _fresh(k_best_lists, grammar, corpus, 1),
            _fresh(pk.parse, grammar, corpus),
            "`parse`",
        )
    if name == "unary":
        parent, child = grammar.nonterminals[1:3]
        rules = [*grammar.rules, pk.Rule(parent, (pk.Symbol(child),), 0.01)]
        changed = partial(e_step, pk.Grammar.from_rules(rules).normalized(), corpus)
    elif name == "overfitted":
        late = pk.train(grammar, workload.sentences[::8], iterations=199, tol=0).grammar
        changed = partial(e_step, late, corpus)
    elif name == "entropy":
        changed = _fresh(pk.entropy, grammar, corpus)
    else:
        changed = partial(e_step, grammar, bracketed)
    return changed, partial(e_step, grammar, corpus), "our E-step"


def row(options: Namespace, name: str) -> Result:
    workload = workloads.dense_20(options.data)
    changed, plain, peer = jobs(name, workload)
    ours = Ours(changed, len(workload.sentences))
    [seconds] = ours.race(options.seconds, partial(plain, 1))
    return ours.beside(peer, seconds)._replace(ratio=ours.seconds / seconds)
