"""Which sentences need the wide range, and what happens at the edges of convergence."""

import math

import numpy as np
import oracles
import pytest
from cases import close_to, layouts_for

import pcfgkit as pk
from pcfgkit.engines import exact

# Most of these grammars are linear, so the default layout is not the sparse one.
with_and_without_a_chart = pytest.mark.parametrize("layout", ["sparse", None])


@pytest.fixture
def widened(monkeypatch):
    """The lengths of the sentences that were redone in wide range."""
    lengths, original = [], exact._wide

    def spy(grammar, engine, batch, *rest):
        lengths.extend(batch.lengths.tolist())
        return original(grammar, engine, batch, *rest)

    monkeypatch.setattr(exact, "_wide", spy)
    return lengths


def log_catalan(count):
    return math.lgamma(2 * count + 1) - math.lgamma(count + 1) - math.lgamma(count + 2)


@pytest.mark.parametrize("layout", ["sparse", "dense"])
@pytest.mark.parametrize(("branch", "length"), [(1e-3, 400), (500.0, 400), (0.4, 700)])
def test_long_sentences_stay_in_float64(widened, layout, branch, length):
    grammar = pk.Grammar.from_string(f"S -> S S [{branch}] | 'a' [1e-9]")
    counts, [found] = pk.expected_counts(grammar, [["a"] * length], layout=layout)
    expected = log_catalan(length - 1) + (length - 1) * math.log(branch) + length * math.log(1e-9)
    assert [found, *counts] == close_to([expected, length - 1, length], 1e-11)
    assert widened == []


@pytest.mark.parametrize("layout", ["sparse", "dense"])
@pytest.mark.parametrize("length", [10, 300])
def test_harmless_underflow_stays_in_float64(widened, layout, length):
    grammar = pk.Grammar.from_string(
        "S -> S S [0.01] | T T [1e-320] | 'a' [0.001]\nT -> T T [1e-250] | 'a' [1e-200]"
    )
    [found] = pk.expected_counts(grammar, [["a"] * length], layout=layout).log_probs
    expected = log_catalan(length - 1) + (length - 1) * math.log(0.01) + length * math.log(0.001)
    assert found == close_to(expected, 1e-11)
    assert widened == []


@pytest.mark.parametrize("layout", ["sparse", "dense"])
def test_only_the_sentence_in_trouble_is_redone(widened, layout):
    grammar = pk.Grammar.from_string("S -> 'a' S [1e-200] | 'b' S [0.5] | 'c' [0.5]")
    counts, log_probs = pk.expected_counts(grammar, ["a a a c", "b b b c", "b c"], layout=layout)
    assert widened == [4]
    assert counts.tolist() == close_to([3, 4, 3])
    assert log_probs[0] == close_to(3 * math.log(1e-200) + math.log(0.5))


@pytest.mark.parametrize("layout", ["sparse", "dense"])
def test_an_outside_pass_that_underflows_alone_is_redone(layout):
    grammar = pk.Grammar.from_string("S -> A A [1e200]\nA -> 'a' [1]")
    faint = pk.Corpus([("a", "a")], [1], counts=[1e-130])
    counts = pk.expected_counts(grammar, faint, layout=layout).counts
    np.testing.assert_allclose(counts, [1e-130, 2e-130], rtol=1e-12)


def test_underflow_that_the_scales_cause_is_not_harmless():
    """Each word is halved, so the second rule is flushed though the sentence is well in range."""
    loud, faint, most = 2.0**-821, 2.0**-826, "U " * 199
    rules = f"S -> {most} U [{loud}] | {most} V [{faint}]\nU -> 'a' [1]\nV -> 'a' [1]"
    found = pk.log_prob(pk.Grammar.from_string(rules), [["a"] * 200], layout="sparse")
    assert found.tolist() == close_to([math.log(loud + faint)])


@with_and_without_a_chart
def test_a_subnormal_weight_is_not_zero(layout):
    grammar = pk.Grammar.from_string("S -> 'a' 'b' [5e-324] | 'c' [1e-310]")
    counts, log_probs = pk.expected_counts(grammar, ["a b", "c"], layout=layout)
    assert log_probs.tolist() == close_to([math.log(5e-324), math.log(1e-310)])
    assert counts.tolist() == close_to([1, 1])


@with_and_without_a_chart
def test_the_callers_floating_point_mode_is_restored(layout):
    pk.log_prob(pk.Grammar.from_string("S -> 'a' S [1e-200] | 'a' [1]"), ["a a a a"], layout=layout)
    assert np.float64(1e-300) * 1e-20 > 0
    assert np.float64(1) + 1e-30 == 1


@pytest.mark.parametrize(
    "empty_rules",
    [
        "E E [0.5] | [0.5]",
        "E E [0.5] | [0.1] | F [0.4]\nF -> [1]",
        "E E E [0.25] | [0.5] | E [0.25]",
    ],
)
def test_a_critical_empty_weight_is_exact_and_has_no_counts(empty_rules):
    grammar = pk.Grammar.from_string(f"S -> 'a' E [1]\nE -> {empty_rules}")
    assert pk.log_prob(grammar, ["a"]) == pytest.approx([0], abs=1e-12)
    with pytest.raises(pk.DivergenceError, match="E"):
        pk.expected_counts(grammar, ["a"])


def test_a_nearly_critical_empty_weight():
    grammar = pk.Grammar.from_string("S -> 'a' E [1]\nE -> E E [0.5000001] | [0.4999999]")
    assert pk.log_prob(grammar, ["a"]) == pytest.approx([math.log(0.4999999 / 0.5000001)], abs=1e-9)


@pytest.mark.parametrize(
    "loop",
    [
        "Loop -> Loop [1] | 'a' [1]",
        "Loop -> B [0.1] | C [0.2] | Loop [0.7] | 'a' [1]\nB -> Loop [1]\nC -> Loop [1]",
        "Loop -> Loop E [2] | 'a' [1]\nE -> [0.5]",
        "Loop -> Loop Loop [0.6] | [0.6]",
        "Loop -> Loop [1] | [1]",
        "Loop -> Loop Loop [1e200] | [1e200]",
    ],
)
@with_and_without_a_chart
def test_divergence_is_refused_only_if_a_tree_can_use_it(layout, loop):
    with pytest.raises(pk.DivergenceError, match="Loop"):
        pk.log_prob(
            pk.Grammar.from_string(f"S -> 'a' [0.5] | 'a' Loop [0.5]\n{loop}"), ["a"], layout=layout
        )
    for unusable in ("Loop [0]", "Loop Stuck [1]", "'b' [1]"):
        grammar = pk.Grammar.from_string(f"S -> 'a' [0.5] | {unusable}\n{loop}")
        counts, log_probs = pk.expected_counts(grammar, ["a", "a a"], layout=layout)
        assert log_probs.tolist() == [math.log(0.5), -math.inf]
        assert counts.tolist() == [1] + [0] * (len(counts) - 1)
        assert pk.chart(grammar, "a").posterior("Loop", 0, 1) == 0


@with_and_without_a_chart
def test_a_rule_with_many_optional_children_is_not_expanded(layout):
    grammar = pk.Grammar.from_string(f"S -> {'A ' * 60}[1]\nA -> 'a' [0.5] | [0.5]")
    counts, [found] = pk.expected_counts(grammar, [["a"] * 20], layout=layout)
    assert [found, *counts] == close_to([math.log(math.comb(60, 20) / 2**60), 1, 20, 40])


@with_and_without_a_chart
def test_a_unary_chain_of_thousands(layout):
    text = "\n".join(f"A{i} -> A{i + 1} [0.5]" for i in range(3000)) + "\nA3000 -> 'a' [1]"
    counts, [found] = pk.expected_counts(pk.Grammar.from_string(text), ["a"], layout=layout)
    assert [found, *counts] == close_to([3000 * math.log(0.5)] + [1] * 3001)


def test_a_sentence_too_long_for_memory_is_refused():
    with pytest.raises(pk.LimitError, match="2,000,000 words"):
        pk.log_prob(pk.Grammar.from_string("S -> S S | 'a'"), [["a"] * 2_000_000])
    with pytest.raises(pk.LimitError, match="2,000,000 words"):
        pk.prefix_log_probs(pk.random_grammar(["a"], 8), ["a"] * 2_000_000)


@pytest.mark.parametrize(
    ("rules", "words", "expected"),
    [
        ("S -> E E E E 'b' [1]; E -> [1e200]", "b", [1, 4]),
        ("S -> B E E A [1]; B -> [1e200]; E -> [1e-200]; A -> 'a' 'a' [1]", "a a", [1, 1, 2, 1]),
        ("S -> A A [1e308]; A -> C C [1e-154]; C -> 'a' [1]", "a a a a", [1, 2, 4]),
        ("S -> 'a' E E [1e-300]; E -> F F [1]; F -> [1e80]", "a", [1, 2, 4]),
    ],
)
def test_counts_survive_values_that_the_total_does_not_depend_on(rules, words, expected):
    grammar = pk.Grammar.from_string(rules.replace(";", "\n"))
    for layout in layouts_for(grammar):
        assert pk.expected_counts(grammar, [words], layout=layout).counts.tolist() == close_to(
            expected
        )


@with_and_without_a_chart
def test_counts_on_a_unary_cycle_at_the_edge_of_the_range(layout):
    grammar = pk.Grammar.from_string("""
        A -> B [0.096] | B D [1e-101]
        B -> C C 'b' [8e-162] | [0.11] | A [0.11]
        D -> 'b' [1e-101] | D D B B [0.12]
    """)
    expected = oracles.counts_by_differences(grammar, ["b", "b"], step=1e-4)
    assert pk.expected_counts(grammar, ["b b"], layout=layout).counts.tolist() == close_to(
        expected, 1e-7
    )


@with_and_without_a_chart
def test_an_empty_cycle_written_to_weigh_one_diverges_however_it_rounds(layout):
    for share in range(1, 100):
        text = (
            f"S -> E 'a' [1]\nE -> E [{share / 100}] | F [{(100 - share) / 100}] | [1]\nF -> E [1]"
        )
        with pytest.raises(pk.DivergenceError, match="E, F"):
            pk.log_prob(pk.Grammar.from_string(text), ["a"], layout=layout)


@pytest.mark.parametrize("root", [1, 2])
def test_nested_critical_empty_weights_are_exact(root):
    levels = [f"E{i} -> E{i} E{i} [{0.5 / root}] | E{i + 1} [0.5]" for i in range(4)]
    grammar = pk.Grammar.from_string("\n".join(["S -> E0 'a' [1]", *levels, f"E4 -> [{root}]"]))
    assert pk.log_prob(grammar, ["a"]) == pytest.approx([math.log(root)], abs=1e-12)
