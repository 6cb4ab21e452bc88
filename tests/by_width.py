"""Results from each kernel whose code depends on the processor's vectors and registers.

The others use tiles of a fixed size, which LLVM cuts to fit. Nothing here compiles one of those.
"""

import random

import pcfgkit as pk
from pcfgkit.engines.tiled.plan import plan_of


def _dense():
    rng = random.Random(0)
    sentences = [rng.choices("abc", k=rng.randint(0, 20)) for _ in range(40)]
    for size, tags in (1, 0), (3, 1), (7, 13), (23, 0), (37, 41):
        grammar = pk.random_grammar(sentences, size, tags, seed=0)
        # Weights that are not probabilities take the pass that rounds up, if underflow is assumed.
        doubled = grammar.with_weights(2 * grammar.weights)
        yield from pk.expected_counts(doubled, sentences, layout="dense")


def _tiled():
    """Its own grammars, since it changes their tile sizes."""
    rng = random.Random(0)
    sequences = [rng.choices("ACGU", k=length) for length in (1, 7, 8, 29, 63, 64, 150, 810)]
    ambiguous = pk.Grammar.from_string("""
        S -> S S [0.3] | 'A' S 'U' S [0.1] | [0.1] | T [0.5]
        T -> 'A' [0.1] | 'C' [0.2] | 'G' [0.3] | 'U' [0.4]
    """)
    for grammar in pk.Grammar.from_rules(pk.g6().rules), ambiguous:
        plan = plan_of(grammar.table, grammar.start_index)
        plan.shortest, plan.program = 1, plan.program._replace(doublings=(30, 90))
        yield from pk.expected_counts(grammar, sequences)


def _layers():
    import torch

    from pcfgkit.torch import PCFG, LowRankPCFG

    torch.manual_seed(0)
    for size, tags in (3, 5), (21, 38):
        symbols = size + tags
        for layer, rules in (
            (PCFG, [(size, symbols, symbols)]),
            (LowRankPCFG, [(size, 35), (symbols, 35), (symbols, 35)]),
        ):
            shapes = (3, 11, tags), *rules, (size,)
            scores = [torch.randn(shape, requires_grad=True) for shape in shapes]
            totals = layer(*scores, [11, 2, 6]).log_partition
            yield totals.detach().numpy()
            yield from (each.numpy() for each in torch.autograd.grad(totals.sum(), scores))


def results(with_layers):
    return [*_dense(), *_tiled(), *(_layers() if with_layers else ())]
