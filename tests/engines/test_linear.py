import math
from unittest import mock

import numpy as np
import oracles
import pytest
from cases import CASES, close_to, grammar_of, layouts_for
from hypothesis import assume, given, settings
from strategies import seeds, sentence_for
from tree_oracles import log_weight_of

import pcfgkit as pk
from pcfgkit.engines.base import Query, Want
from pcfgkit.engines.choose import choose
from pcfgkit.engines.executor import for_each
from pcfgkit.engines.linear import best as linear_best
from pcfgkit.engines.linear import plan as linear_plan
from pcfgkit.engines.linear.engine import LinearEngine
from pcfgkit.engines.linear.hmm import hmm_of
from pcfgkit.engines.precision import Precision
from pcfgkit.model.encoding import encode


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
    for _ in range(rng.choice([0, 0, 8])):
        rules.append((rng.choice("SAPPT"), rng.choices(words[:2], k=rng.randint(2, 4))))
    way = rng.choice([1, -1])
    return pk.Grammar.from_rules(
        pk.Rule(parent, tuple(children[::way]), weight() * (rng.random() > 0.05))
        for parent, children in rules
    )


@pytest.fixture(params=[1, 1000], ids=["matched", "unfolded"])
def strings(request, monkeypatch):
    monkeypatch.setattr(linear_plan, "FEWEST_MATCHED", request.param)


both_ways = pytest.mark.usefixtures("strings")


def engine_for(grammar, sentence, want):
    return choose(grammar, *encode(grammar.table, [sentence], True).batches, Query(want)).name


def is_hmm(grammar):
    return hmm_of(grammar, linear_plan.plan_of(grammar.table, grammar.start_index, True))


def answers(grammar, sentences, want, field, layout):
    encoded = encode(grammar.table, sentences, keep_all=True)
    return for_each(grammar, encoded, Query(want), lambda r, *_: getattr(r, field), 1, None, layout)


def convergent(rng):
    grammar = linear_grammar(rng, lambda: rng.uniform(0.1, 1)).normalized()
    return grammar.with_weights(grammar.weights * 0.9)


def extreme(rng):
    low, high = rng.choice([(-300, 0), (-300, 300), (-120, 0), (0, 300), (-320, -100)])
    return linear_grammar(rng, lambda: 10 ** rng.uniform(low, high))


@both_ways
@given(seeds)
@settings(max_examples=100)
def test_weights_of_any_size_agree_with_enumeration(rng):
    grammar = extreme(rng)
    words = sentence_for(rng, grammar, longest=4)
    try:
        trees = oracles.all_trees(grammar, words)
        counts, log_probs = pk.expected_counts(grammar, [words], layout="linear")
    except oracles.InfinitelyAmbiguousError:
        assume(False)
    except pk.DivergenceError:
        assert oracles.diverges(grammar)
        return
    assert log_probs.tolist() == close_to([oracles.log(sum(w for _, w, _ in trees))], 1e-11)
    assert counts.tolist() == close_to(list(oracles.counts_by_enumeration(grammar, trees)), 1e-10)


@both_ways
@given(seeds)
@settings(max_examples=100)
def test_batches_agree_with_the_sparse_layout(rng):
    grammar = rng.choice([convergent, extreme])(rng)
    sentences = [sentence_for(rng, grammar, 12) for _ in range(rng.choice([1, 5, 40]))]
    try:
        expected = pk.expected_counts(grammar, sentences, layout="sparse")
    except pk.DivergenceError:
        assert oracles.diverges(grammar)
        with pytest.raises(pk.DivergenceError):
            pk.log_prob(grammar, sentences, layout="linear")
        return
    found = pk.expected_counts(grammar, sentences, layout="linear")
    assert found.counts.tolist() == close_to(expected.counts.tolist(), 1e-10)
    for log_probs in (found.log_probs, pk.log_prob(grammar, sentences, layout="linear")):
        assert log_probs.tolist() == close_to(expected.log_probs.tolist(), 1e-11)
    assert_same_entropies(grammar, sentences[:3], expected.log_probs)


def assert_same_entropies(grammar, sentences, log_probs):
    found, expected = (
        answers(grammar, sentences, Want.ENTROPY, "entropies", each)
        for each in ("linear", "sparse")
    )
    size = max(1, *abs(np.nan_to_num(log_probs, neginf=0)))
    assert found == close_to(expected, 1e-11 * size)


@both_ways
@given(seeds)
@settings(max_examples=26)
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
    assert engine_for(grammar, "a", Want.TOTAL) != "linear"


@pytest.fixture
def ranges_used(monkeypatch):
    used, run = set(), LinearEngine.run

    def spy(engine, batch, query, precision, stop):
        used.add(precision)
        return run(engine, batch, query, precision, stop)

    monkeypatch.setattr(LinearEngine, "run", spy)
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


@both_ways
@given(seeds)
@settings(max_examples=100)
def test_best_trees_agree_with_the_chart(rng):
    grammar = rng.choice([convergent, extreme, lambda rng: linear_grammar(rng, lambda: 1)])(rng)
    sentences = [sentence_for(rng, grammar, 12) for _ in range(3)]
    try:
        expected = [list(pk.k_best(grammar, words, 1)) for words in sentences]
    except pk.DivergenceError:
        assert oracles.best_diverges(grammar)
        return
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
    """They take the HMM kernel, whose rows are padded to groups and tiles of states."""
    size = rng.choice([1, 2, 3, 4, 5, 17])
    grammar = pk.Hmm(np.ones(size), np.ones((size, size)), np.ones((size, 3))).to_grammar()
    if rng.random() < 0.5:
        mirrored = (pk.Rule(rule.parent, rule.children[::-1]) for rule in grammar.rules)
        grammar = pk.Grammar.from_rules(mirrored)
    assert is_hmm(grammar)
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
def test_an_hmm_written_with_preterminals_takes_the_hmm_kernel(rng):
    way = rng.choice([1, -1])
    pairs = [(f"T{j}", f"S{j}")[::way] for j in range(3)]
    rules = [f"S{i} -> {' '.join(pair)}" for i in range(3) for pair in pairs]
    rules += ["S0 ->", "S2 ->", *(f"T{j} -> '{word}'" for j in range(3) for word in "ab")]
    grammar = pk.Grammar.from_string("\n".join(f"{rule} [{rng.random()}]" for rule in rules))
    assert is_hmm(grammar)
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
        assert oracles.mass_diverges(grammar)
        with pytest.raises(pk.DivergenceError):
            pk.prefix_log_probs(grammar, words)
        return
    expected = []
    for word in words:
        prefix.push(word)
        expected.append(prefix.log_prob)
    assert engine_for(grammar, words, Want.PREFIXES) == "linear"
    assert pk.prefix_log_probs(grammar, words).tolist() == close_to(expected, 1e-10)


@pytest.mark.parametrize("rule", ["S 'a'", "'a' S"])
def test_a_long_sentence_has_prefixes(rule):
    grammar = pk.Grammar.from_string(f"S -> {rule} [0.25] | [0.75]")
    *words, end = (row.surprisal for row in pk.surprisal(grammar, [["a"] * 50_000]))
    assert [min(words), max(words), end] == close_to([2, 2, -math.log2(0.75)], 1e-9)


def lattice_for(rng, grammar):
    """A sentence's words at random widths, among other edges."""
    words, edges, end = sentence_for(rng, grammar, rng.choice([3, 8])) or ["a"], [], 0
    widths, power = rng.choice([[1], [1, 1, 2, 7]]), rng.choice([1, 1, 200])
    for word in words:
        edges.append((end, end := end + rng.choice(widths), word, 1.0, None))
    borders = [0, *(edge[1] for edge in edges)]
    for _ in range(rng.randint(0, 8)):
        start = rng.randrange(end)
        span = start, min(start + rng.choice(widths), end)
        if len(widths) > 1 and rng.random() < 0.6:
            span = sorted(rng.sample(borders, 2))
        weight = 10 ** rng.uniform(-power, power) * (rng.random() > 0.1)
        edges.append((*span, rng.choice("aabA?"), weight, rng.choice([None, None, "T", "S"])))
    return pk.Lattice(edges)


@given(seeds)
@settings(max_examples=150)
def test_lattices_agree_with_the_sparse_layout(rng):
    grammar = rng.choice([convergent, convergent, extreme])(rng)
    assume(not oracles.diverges(grammar))
    lattices = [lattice_for(rng, grammar) for _ in range(rng.choice([1, 2, 20]))]
    found, expected = (
        pk.expected_counts(grammar, lattices, layout=n) for n in ("linear", "sparse")
    )
    assert np.concatenate(found).tolist() == close_to(np.concatenate(expected).tolist(), 1e-10)
    assert_same_entropies(grammar, lattices[:2], expected.log_probs)

    both = (
        answers(grammar, [*lattices, "a b"], Want.LEAF_POSTERIORS, "leaves", layout)
        for layout in ("linear", "sparse")
    )
    for own in zip(*both, strict=True):
        chances = np.zeros((2, 20, len(grammar.nonterminals) + 1, len(grammar.table) + 1))
        for sums, leaves in zip(chances, own, strict=True):
            np.add.at(sums, (leaves["edge"], leaves["symbol"], leaves["rule"]), leaves["chance"])
        np.testing.assert_allclose(*chances, atol=1e-10)

    logs = answers(grammar, lattices, Want.BEST_TREE, "log_probs", "sparse")
    with mock.patch.object(linear_best, "LONGEST_CHARTED", -1):
        trees = answers(grammar, lattices, Want.BEST_TREE, "trees", "linear")
        parses = pk.parse(grammar, lattices)
    assert [each and each.log_prob for each in parses] == [
        close_to(log) if log > -math.inf else None for log in logs
    ]
    for lattice, codes, best in zip(lattices, trees, parses, strict=True):
        if best:
            path = [lattice.edges[-2 - code] for code in codes[codes < 0]]
            assert [0, *(e.end for e in path)] == [*(e.start for e in path), len(lattice)]
            assert [*best.tree.leaves()] == [edge.word for edge in path]
            rules = codes[(codes >= 0) & (codes < len(grammar.table))]
            weights = [*grammar.weights[rules], *(edge.weight for edge in path)]
            assert np.log(weights).sum() == close_to(best.log_prob)


@pytest.mark.parametrize("rule", ["S T", "T S"])
def test_a_long_lattice_sums_its_paths_in_float64(rule, ranges_used):
    """Edges of two and of four positions tile it in a Fibonacci number of ways."""
    grammar = pk.Grammar.from_string(f"S -> {rule} [1] | [1]\nT -> 'a' [1]")
    steps = 10_000
    edges = [(2 * i, 2 * j, "a") for i in range(steps) for j in (i + 1, i + 2) if j <= steps]
    [log_prob] = pk.expected_counts(grammar, [pk.Lattice(edges)]).log_probs
    assert log_prob == close_to((steps + 1) * math.log((1 + 5**0.5) / 2) - math.log(5) / 2, 1e-12)
    assert ranges_used == {Precision.FLUSH}


@given(seeds)
@settings(max_examples=30)
def test_a_lexicon_agrees_with_enumerating_segmentations(rng):
    lexicon = {"".join(rng.choices("abc", k=rng.randint(1, 6))): rng.random() for _ in range(60)}
    rules = [f"Word -> {' '.join(map(repr, word))} [{weight}]" for word, weight in lexicon.items()]
    order = rng.choice(["Word Words", "Words Word"])
    grammar = pk.Grammar.from_string("\n".join([f"Words -> Word [1] | {order} [1]", *rules]))
    assert linear_plan.plan_of(grammar.table, grammar.start_index, True).strings

    def cuts(text):
        starts = [word for word in lexicon if text.startswith(word)]
        return (
            [(word, *rest) for word in starts for rest in cuts(text[len(word) :])] if text else [()]
        )

    text = "".join(rng.choices([*lexicon], k=6))[: rng.randint(1, 17)]
    weights = {cut: math.prod(map(lexicon.get, cut)) for cut in cuts(text)}
    total = sum(weights.values())
    counts, [log_prob] = pk.expected_counts(grammar, [[*text]])
    assert log_prob == close_to(oracles.log(total))
    assert counts[2:].tolist() == close_to(
        [sum(cut.count(word) * own / total for cut, own in weights.items()) for word in lexicon]
    )
    if total:
        entropy = -sum(own / total * math.log(own / total) for own in weights.values())
        assert pk.entropy(grammar, [[*text]]).tolist() == close_to([entropy])
        [best] = pk.parse(grammar, [[*text]])
        assert log_weight_of(grammar, best.tree) == close_to(math.log(max(weights.values())))
