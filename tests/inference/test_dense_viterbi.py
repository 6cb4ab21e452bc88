import math

import numpy as np
from hypothesis import given, settings
from strategies import seeds

import pcfgkit as pk
from pcfgkit.compile.compiled import Compiled
from pcfgkit.compile.dense_best import DenseBestLayout


def full_grammar(rng):
    """With or without tags, a root, and a word inside binary rules; some weights are 0."""
    size, tags = rng.choice([(7, 0), (6, 3), (17, 0), (5, 14)])
    rules = list(pk.random_grammar(["a b c"], size, tags).rules)
    rules += [pk.Rule("N1", (pk.Symbol("a", True), pk.Symbol(f"N{i}"))) for i in (1, 2)]
    if rng.random() < 0.5:
        rules = [rule for rule in rules if rule.parent != "ROOT"]
    grammar, zeros = pk.Grammar.from_rules(rules), rng.choice([0, 0.3, 0.8])
    return grammar.with_weights([rng.uniform(0, 2) * (rng.random() > zeros) for _ in rules])


@given(seeds)
@settings(max_examples=40)
def test_best_trees_agree_with_the_chart(rng):
    grammar = full_grammar(rng)
    assert isinstance(Compiled.of(grammar).viterbi, DenseBestLayout)
    weights = {(rule.parent, rule.children): rule.weight for rule in grammar.rules}
    sentences = [rng.choices("abc", k=length) for length in (0, 1, 2, 3, rng.randint(4, 12))]
    for words, found in zip(sentences, pk.parse(grammar, sentences), strict=True):
        best = next(iter(pk.k_best(grammar, words, 1)), None)
        assert bool(found) == bool(best)
        if found:
            used = (
                (
                    node.label,
                    tuple((getattr(c, "label", c), isinstance(c, str)) for c in node.children),
                )
                for node in found.tree.subtrees()
            )
            own = sum(math.log(weights[rule]) for rule in used)
            assert np.allclose([found.log_prob, own], best.log_prob, rtol=0, atol=1e-11)
            assert (found.tree.label, found.tree.leaves()) == (grammar.start, words)
