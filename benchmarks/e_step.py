"""The rows that time `expected_counts`: treebank, dense-20, dense-64 and rna."""

from argparse import Namespace
from functools import partial

import peers
import workloads
from measure import Ours, check_close
from table import Result
from workloads import Workload

import pcfgkit as pk


def e_step(grammar: pk.Grammar, corpus: pk.Corpus, threads: int) -> pk.ExpectedCounts:
    """With a new `Grammar`, so that refreshing the weights is timed too, as in EM."""
    return pk.expected_counts(grammar.with_weights(grammar.weights), corpus, threads=threads)


def _raced(
    workload: Workload, budget: float, unit: str = "sentences", every: int = 1
) -> tuple[Ours, list[str]]:
    """Beside the weights of iteration 200, since subnormal numbers slow some programs down.

    Iterations 1 and 200 are compared on `sentences[::every]`, which alone train those weights.
    """
    grammar, corpus = workload.grammar, pk.Corpus.of(workload.sentences)
    ours = Ours(partial(e_step, grammar, corpus), len(corpus), unit)
    trained_on = pk.Corpus.of(workload.sentences[::every])
    late = pk.train(grammar, trained_on, iterations=199, tol=0).grammar
    first, last = ours.race(
        budget, *(partial(e_step, each, trained_on, 1) for each in (grammar, late))
    )
    return ours, [f"iteration 200 runs at {first / last:.2f}× the speed of iteration 1"]


def _beside_io(workload: Workload, options: Namespace) -> Result:
    ours, notes = _raced(workload, options.seconds)
    if options.io is None:
        return ours.beside("`io`", None, notes)
    run = peers.run_io(options.io, workload)
    check_close("io", pk.log_prob(*workload).sum(), run.log_likelihood, 1e-5)  # It has six digits.
    return ours.beside("`io`", run.seconds, notes)


def treebank(options: Namespace) -> Result:
    return _beside_io(workloads.treebank(options.data), options)


def dense_20(options: Namespace) -> Result:
    return _beside_io(workloads.dense_20(options.data), options)


def dense_64(options: Namespace) -> Result:
    workload = workloads.dense_64(options.data)
    ours, notes = _raced(workload, options.seconds, every=8)
    operations = workloads.dense_operations(workload)
    return ours.share_of("`dgemm`", peers.dgemm_rate(options.seconds), operations, notes)


def rna(options: Namespace) -> Result:
    workload = workloads.rna()
    ours, notes = _raced(workload, options.seconds, "sequences")
    operations = len(workload.sentences[0]) ** 3
    return ours.share_of("`dgemm`", peers.dgemm_rate(options.seconds), operations, notes)
