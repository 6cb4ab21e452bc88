"""Masked words, against putting each word of the vocabulary in their place."""

import math
from decimal import Decimal

import numpy as np
import oracles
import pytest
from hypothesis import given, settings
from strategies import WORDS, convergent_grammar, extreme_grammar, seeds, sentence_for

import pcfgkit as pk
from pcfgkit.inference import masked


def by_substitution(grammar, words, position):
    """Each word's log probability at the position."""
    weights = {}
    for word in grammar.words:
        other = [*words[:position], word, *words[position + 1 :]]
        inside = oracles.inside_weights(grammar, other)
        weights[word] = inside.get((grammar.start, 0, len(words)), Decimal(0))
    total = sum(weights.values()) or 1
    return {word: oracles.log(weight / total) for word, weight in weights.items()}


def check(grammar, words):
    [found] = pk.masked_words(grammar, [words])
    assert [each.word for each in found] == words
    for position, each in enumerate(found):
        expected = by_substitution(grammar, words, position)
        assert each.log_prob == pytest.approx(expected.get(each.word, -math.inf), abs=1e-9)
        for log, right in zip(each.alternatives().log_probs, expected.values(), strict=True):
            if right > math.log(1e-60) or right == -math.inf:
                assert log == pytest.approx(right, abs=1e-9)
            else:
                assert log < math.log(1e-59)


@given(seeds)
@settings(max_examples=60)
def test_any_grammar_and_any_sentence(rng):
    grammar = convergent_grammar(rng)
    words = list(sentence_for(rng, grammar, 4))
    if words and rng.random() < 0.4:
        words[rng.randrange(len(words))] = rng.choice([*WORDS, "unknown"])
    check(grammar, words)


@given(seeds)
@settings(max_examples=60)
def test_weights_of_any_size(rng):
    rules = extreme_grammar(rng).rules
    # With no empty or unary rules, no sum diverges.
    kept = [r for r in rules if len(r.children) > 1 or (r.children and r.children[0].is_word)]
    grammar = pk.Grammar.from_rules(kept)
    check(grammar, list(sentence_for(rng, grammar, 4)))


def test_a_sentence_that_is_far_likelier_with_two_other_words():
    grammar = pk.Grammar.from_string("S -> 'a' 'a' [1e-130] | 'c' 'a' [1e-130] | 'b' 'b' [1]")
    assert pk.masked_log_probs(grammar, "a a") == pytest.approx([math.log(0.5), 0])


def test_a_placeholder_has_alternatives_though_the_sentence_has_no_parse():
    grammar = pk.Grammar.from_string("S -> 'a' N 'c' [1]\nN -> 'x' [0.75] | 'y' [0.25]")
    [(first, gap, _)] = pk.masked_words(grammar, ["a [MASK] c"])
    assert gap.log_prob == first.log_prob == -math.inf
    assert dict(gap.alternatives().most_likely()) == pytest.approx({"x": 0.75, "y": 0.25})
    assert first.alternatives().most_likely() == []


def test_ordinary_sentences_of_any_length_take_the_quick_way(monkeypatch):
    monkeypatch.setattr(masked, "_log_weights", None)
    grammar = pk.Grammar.from_string("""
        S -> S S [0.001] | A [0.3] | 'b' [0.1] | '(' S ')' [0.2]
        A -> 'a' [1]""")
    logs = pk.masked_log_probs(grammar, ["(", *"ab" * 200, ")"])
    assert np.exp(logs) == pytest.approx([1, *[0.75, 0.25] * 200, 1])


def test_many_sentences_keep_their_order_on_any_threads():
    sentences = [list("abcab"[: n % 5 + 1]) * (n % 7) for n in range(40)]
    grammar = pk.random_grammar(sentences, 4, 5)
    one, two = (
        [[each.log_prob for each in own] for own in pk.masked_words(grammar, sentences, threads=n)]
        for n in (1, 2)
    )
    assert one == two
    for words, logs in zip(sentences[:9], one, strict=False):
        assert pk.masked_log_probs(grammar, words) == pytest.approx(logs)
    check(grammar, list("abc"))
    assert pk.masked_words(grammar, []) == []


def test_a_lattice_is_refused():
    with pytest.raises(pk.UsageError, match="plain words"):
        pk.masked_log_probs(pk.Grammar.from_string("S -> 'a'"), pk.Lattice([(0, 1, "a")]))
