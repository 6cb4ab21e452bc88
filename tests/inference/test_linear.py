import math
from unittest import mock

import numpy as np
import oracles
import pytest
from cases import CASES, close_to, grammar_of, layouts_for
from hypothesis import assume, given, settings
from strategies import seeds, sentence_for

import pcfgkit as pk
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.linear import best as linear_best
from pcfgkit.engines.linear.hmm import ChainLayout
from pcfgkit.engines.linear.plan import LinearLayout
from pcfgkit.engines.linear.prefixes import LinearForwardLayout
from pcfgkit.engines.precision import Precision
from pcfgkit.inference import prefixes


def linear_grammar(rng, weight):
    """Words, tags and optional phrases before a state; or the mirror of that."""
    states, words = [*map(pk.Symbol, "SAB")], [pk.Symbol(word, True) for word in "abA"]
    tag, other, phrase, stuck = map(pk.Symbol, ["T", "U", "P", "Stuck"])
    rules = [("S", [words[0], rng.choice(states)])]
    for _ in range(rng.randint(5, 12)):
        before = rng.choices([*words, tag, tag, other, phrase], k=rng.choice([0, 1, 1, 1, 2, 3]))
        rules.append((rng.choice("SAB"), before + rng.sample(states, rng.random() < 0.7)))
    rules += [(parent, [rng.choice(words)]) for parent in "TTUUS"]
    rules += [("P", rng.choices([*words, tag], k=size)) for size in rng.sample(range(3), 2)]
    rules += [("A", [stuck, states[0], stuck]), ("Stuck", [stuck] * 2), ("Far", states[:1] * 2)]
    way = rng.choice([1, -1])
    return pk.Grammar.from_rules(
        pk.Rule(parent, tuple(children[::way]), weight() * (rng.random() > 0.05))
        for parent, children in rules
    )


def convergent(rng):
    grammar = linear_grammar(rng, lambda: rng.uniform(0.1, 1)).normalized()
    return grammar.with_weights(grammar.weights * 0.9)


def extreme(rng):
    low, high = rng.choice([(-300, 0), (-300, 300), (-120, 0), (0, 300), (-320, -100)])
    return linear_grammar(rng, lambda: 10 ** rng.uniform(low, high))


@given(seeds)
@settings(max_examples=150)
def test_weights_of_any_size_agree_with_enumeration(rng):
    grammar = extreme(rng)
    words = sentence_for(rng, grammar, longest=4)
    try:
        trees = oracles.all_trees(grammar, words)
        counts, log_probs = pk.expected_counts(grammar, [words], layout="linear")
    except (oracles.InfinitelyAmbiguousError, pk.DivergenceError):
        assume(False)
    assert log_probs.tolist() == close_to([oracles.log(sum(w for _, w, _ in trees))], 1e-11)
    assert counts.tolist() == close_to(list(oracles.counts_by_enumeration(grammar, trees)), 1e-10)


@given(seeds)
@settings(max_examples=150)
def test_batches_agree_with_the_sparse_layout(rng):
    grammar = rng.choice([convergent, extreme])(rng)
    sentences = [sentence_for(rng, grammar, 12) for _ in range(rng.choice([1, 5, 40]))]
    try:
        expected = pk.expected_counts(grammar, sentences, layout="sparse")
    except pk.DivergenceError:
        with pytest.raises(pk.DivergenceError):
            pk.log_prob(grammar, sentences, layout="linear")
        return
    found = pk.expected_counts(grammar, sentences, layout="linear")
    assert found.counts.tolist() == close_to(expected.counts.tolist(), 1e-10)
    for log_probs in (found.log_probs, pk.log_prob(grammar, sentences, layout="linear")):
        assert log_probs.tolist() == close_to(expected.log_probs.tolist(), 1e-11)


@given(seeds)
@settings(max_examples=40)
def test_posteriors_add_up_to_the_counts_of_the_rules_that_hold_each_word(rng):
    grammar = convergent(rng)
    words = sentence_for(rng, grammar, 8)
    states, [posteriors] = pk.state_posteriors(grammar, [words])
    counts = pk.expected_counts(grammar, [words], layout="sparse").counts
    for word in "abA":
        expected = dict.fromkeys(states, 0.0)
        for rule, count in zip(grammar.rules, counts, strict=True):
            if uses := rule.children.count((word, True)):
                expected[rule.parent] += uses * count
        found = posteriors[[each == word for each in words]].sum(axis=0)
        assert found.tolist() == close_to(list(expected.values()))


@given(seeds)
@settings(max_examples=60)
def test_any_linear_grammar_is_an_hmm(rng):
    grammar = convergent(rng)
    sentences = [words for _ in range(6) if (words := sentence_for(rng, grammar, 8))]
    expected = pk.log_prob(grammar, sentences, layout="sparse").tolist()
    assert pk.log_prob(pk.to_hmm(grammar).to_grammar(), sentences).tolist() == close_to(expected)


def test_the_hard_cases_reach_the_linear_layout():
    linear = {
        c["name"] for c in CASES if "error" not in c and "linear" in layouts_for(grammar_of(c))
    }
    assert {"ice-cream-hmm", "deep-tree-1500", "tiny-beside-huge-short"} <= linear
    assert not {"catalan-300", "empty-sentence"} & linear


def test_a_grammar_that_unfolds_exponentially_is_left_to_a_chart():
    text = "\n".join(f"A{i} -> A{i + 1} A{i + 1} | 'a'" for i in range(60))
    grammar = pk.Grammar.from_string(text)
    assert not isinstance(Compiled.of(grammar).layout(None), LinearLayout)
    with pytest.raises(pk.UsageError, match="linear"):
        pk.state_posteriors(grammar, ["a"])


@pytest.fixture
def ranges_used(monkeypatch):
    used, run = set(), LinearLayout.run

    def spy(layout, task, precision, posteriors):
        used.add(precision)
        return run(layout, task, precision, posteriors)

    monkeypatch.setattr(LinearLayout, "run", spy)
    return used


@pytest.mark.parametrize("last", ["bang", "hush"])
def test_a_long_faint_path_beside_a_loud_one(last):
    grammar = pk.Grammar.from_string("""
        S -> 'bang' Loud [0.5] | 'hush' Faint [0.5]
        Loud -> 'w' Loud [0.5] | [0.5]
        Faint -> 'w' Faint [1e-100] | [1]
    """)
    counts, [found] = pk.expected_counts(grammar, [[last] + ["w"] * 50_000])
    if last == "bang":
        expected = [50_002 * math.log(0.5), 1, 0, 50_000, 1, 0, 0]
    else:
        expected = [math.log(0.5) + 50_000 * math.log(1e-100), 0, 1, 0, 0, 50_000, 1]
    assert [found, *counts] == close_to(expected)


def test_harmless_underflow_stays_in_float64(ranges_used):
    tiny = 1e-200
    hmm = pk.Hmm([1, tiny], [[1, tiny], [0.5, 0.5]], [[0.5, 0.5], [tiny, 1]])
    log_probs = pk.expected_counts(hmm.to_grammar(), [["0", "1"] * 50_000]).log_probs
    assert log_probs.tolist() == close_to([100_000 * math.log(0.5)])
    assert ranges_used == {Precision.FLUSH, Precision.ROUND_UP}


def log_weight_of(grammar, tree):
    weights = {(rule.parent, rule.children): rule.weight for rule in grammar.rules}
    total, pending = 0.0, [tree]
    while pending:
        node = pending.pop()
        children = [(c, True) if isinstance(c, str) else (c.label, False) for c in node.children]
        total += math.log(weights[node.label, tuple(children)])
        pending += (child for child in node.children if not isinstance(child, str))
    return total


@given(seeds)
@settings(max_examples=150)
def test_best_trees_agree_with_the_chart(rng):
    grammar = rng.choice([convergent, extreme, lambda rng: linear_grammar(rng, lambda: 1)])(rng)
    sentences = [sentence_for(rng, grammar, 12) for _ in range(3)]
    try:
        expected = [list(pk.k_best(grammar, words, 1)) for words in sentences]
    except pk.DivergenceError:
        assume(False)
    with mock.patch.object(linear_best, "LONGEST_CHARTED", rng.choice([-1, -1, 2])):
        parses = pk.parse(grammar, sentences)
    for found, best in zip(parses, expected, strict=True):
        assert bool(found) == bool(best)
        if found:
            logs = [found.log_prob, log_weight_of(grammar, found.tree)]
            assert logs == close_to([best[0].log_prob] * 2)


@pytest.mark.parametrize("rule", ["S 'a'", "'a' S"])
def test_a_long_sentence_has_a_best_tree(rule):
    grammar = pk.Grammar.from_string(f"S -> {rule} [0.5] | T [1]\nT -> S [1] | [0.25]")
    [found] = pk.parse(grammar, [["a"] * 50_000])
    logs = [found.log_prob, log_weight_of(grammar, found.tree)]
    assert logs == close_to([50_002 * math.log(0.5)] * 2)


@given(seeds)
@settings(max_examples=40)
def test_hmms_with_weights_of_any_size_agree_with_the_sparse_layout(rng):
    """They take the chain kernel, whose rows are padded to groups and tiles of states."""
    size = rng.choice([1, 2, 3, 4, 5, 17])
    grammar = pk.Hmm(np.ones(size), np.ones((size, size)), np.ones((size, 3))).to_grammar()
    if rng.random() < 0.5:
        mirrored = (pk.Rule(rule.parent, rule.children[::-1]) for rule in grammar.rules)
        grammar = pk.Grammar.from_rules(mirrored)
    assert isinstance(Compiled.of(grammar).linear, ChainLayout)
    low, high = rng.choice([(-1, 0), (-200, 0), (-300, 300)])
    weights = [10 ** rng.uniform(low, high) * (rng.random() > 0.2) for _ in grammar.weights]
    sentences = [rng.choices("012", k=rng.randint(0, 9)) for _ in range(40)]
    found, expected = (
        np.concatenate(pk.expected_counts(grammar.with_weights(weights), sentences, layout=layout))
        for layout in ("linear", "sparse")
    )
    assert found.tolist() == close_to(expected.tolist(), 1e-10)


@given(seeds)
@settings(max_examples=40)
def test_an_hmm_written_with_preterminals_is_a_chain(rng):
    way = rng.choice([1, -1])
    pairs = [(f"T{j}", f"S{j}")[::way] for j in range(3)]
    rules = [f"S{i} -> {' '.join(pair)}" for i in range(3) for pair in pairs]
    rules += ["S0 ->", "S2 ->", *(f"T{j} -> '{word}'" for j in range(3) for word in "ab")]
    grammar = pk.Grammar.from_string("\n".join(f"{rule} [{rng.random()}]" for rule in rules))
    assert isinstance(Compiled.of(grammar).linear, ChainLayout)
    sentences = [rng.choices("ab", k=rng.randint(0, 70)) for _ in range(3)]
    found, expected = (
        np.concatenate(pk.expected_counts(grammar, sentences, layout=layout))
        for layout in ("linear", "sparse")
    )
    assert found.tolist() == close_to(expected.tolist(), 1e-10)


@given(seeds)
@settings(max_examples=100)
def test_prefixes_agree_with_the_chart(rng):
    grammar = rng.choice([convergent, extreme])(rng)
    words = [*sentence_for(rng, grammar, 10), *rng.choices("ab?", k=2)]
    try:
        prefix = pk.Prefix(grammar)
    except pk.DivergenceError:
        with pytest.raises(pk.DivergenceError):
            pk.prefix_log_probs(grammar, words)
        return
    expected = []
    for word in words:
        prefix.push(word)
        expected.append(prefix.log_prob)
    assert isinstance(prefixes._layout_of(grammar), LinearForwardLayout)
    assert pk.prefix_log_probs(grammar, words).tolist() == close_to(expected, 1e-10)


@pytest.mark.parametrize("rule", ["S 'a'", "'a' S"])
def test_a_long_sentence_has_prefixes(rule):
    grammar = pk.Grammar.from_string(f"S -> {rule} [0.25] | [0.75]")
    *words, end = (row.surprisal for row in pk.surprisal(grammar, [["a"] * 50_000]))
    assert [min(words), max(words), end] == close_to([2, 2, -math.log2(0.75)], 1e-9)
