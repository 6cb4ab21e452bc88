import math

import numpy as np
import oracles
import pytest
from cases import close_to
from hypothesis import assume, given, settings
from strategies import convergent_grammar, extreme_grammar, seeds, sentence_for

import pcfgkit as pk


@given(seeds)
@settings(max_examples=400)
def test_weights_of_any_size_agree_with_enumeration(rng):
    grammar = extreme_grammar(rng)
    sentences = [sentence_for(rng, grammar) for _ in range(3)]
    for should_be, call in (
        (oracles.diverges, pk.log_prob),
        (oracles.counts_diverge, pk.expected_counts),
    ):
        if oracles.is_refused(should_be(grammar), call, grammar, sentences, layout="sparse"):
            return
    try:
        forests = [oracles.all_trees(grammar, words) for words in sentences]
    except oracles.InfinitelyAmbiguousError:
        assume(False)
    counts, log_probs = pk.expected_counts(grammar, sentences, layout="sparse")
    expected = [oracles.log(sum(weight for _, weight, _ in trees)) for trees in forests]
    assert log_probs.tolist() == close_to(expected, 1e-11)
    assert pk.log_prob(grammar, sentences, layout="sparse").tolist() == close_to(expected, 1e-11)
    summed = np.sum([oracles.counts_by_enumeration(grammar, trees) for trees in forests], axis=0)
    assert counts.tolist() == close_to(summed.tolist(), 1e-10)


@given(seeds)
@settings(max_examples=60)
def test_counts_through_cycles_agree_with_finite_differences(rng):
    grammar = convergent_grammar(rng)
    words = sentence_for(rng, grammar, longest=3)
    counts, [log_prob] = pk.expected_counts(grammar, [words], layout="sparse")
    assert log_prob == close_to(oracles.log_prob(grammar, words), 1e-11)
    if log_prob == -math.inf:
        assert not counts.any()
    else:
        assert counts.tolist() == close_to(oracles.counts_by_differences(grammar, words), 1e-7)


@given(seeds)
@settings(max_examples=60)
def test_charts_agree_with_the_recurrences_even_where_inside_is_zero(rng):
    grammar = convergent_grammar(rng)
    words = sentence_for(rng, grammar, longest=3)
    chart, inside = pk.chart(grammar, words), oracles.inside_weights(grammar, words)
    assert chart.log_prob == close_to(oracles.log_prob(grammar, words), 1e-11)
    listed = {cell[:3]: cell[3:] for cell in chart.cells()}
    for symbol in grammar.nonterminals:
        for end in range(len(words) + 1):
            for start in range(end):
                item = symbol, start, end
                logs = [
                    oracles.log(inside.get(item, 0)),
                    oracles.log_outside(grammar, words, *item),
                ]
                posterior = math.exp(sum(logs) - chart.log_prob) if sum(logs) > -math.inf else 0
                found = [chart.log_inside(*item), chart.log_outside(*item), chart.posterior(*item)]
                assert found == close_to([*logs, posterior], 1e-11)
                assert list(listed.get(item, [-math.inf, -math.inf, 0])) == found


@given(seeds)
@settings(max_examples=25)
def test_long_sentences_agree_with_the_unpruned_chart(rng):
    """Past 16 words a row has several tiles, and past 64 the masks wrap around."""
    inner = convergent_grammar(rng)
    top = pk.Grammar.from_string("Top -> S [0.3] | Top S Top [0.2] | Top S [0.3] | 'b' Top [0.2]")
    grammar = pk.Grammar.from_rules([*top.rules, *inner.rules])
    words = [word for _ in range(rng.choice([6, 12, 40])) for word in sentence_for(rng, inner)]
    counts, [log_prob] = pk.expected_counts(grammar, [words], layout="sparse")
    assert log_prob == close_to(pk.chart(grammar, words).log_prob, 1e-11)
    if log_prob > -math.inf:
        direction = np.array([rng.uniform(-1, 1) for _ in counts])
        up, down = (
            pk.chart(grammar.with_weights(grammar.weights * np.exp(step * direction)), words)
            for step in (1e-5, -1e-5)
        )
        assert counts @ direction == pytest.approx((up.log_prob - down.log_prob) / 2e-5, abs=1e-5)
