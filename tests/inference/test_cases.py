import pytest
from cases import CASES, cases_with, close_to, grammar_of, layouts_for, sentences_of

import pcfgkit as pk


@cases_with("log_prob")
def test_log_prob(case):
    grammar = grammar_of(case)
    for layout in layouts_for(grammar):
        found = pk.log_prob(grammar, sentences_of(case), layout=layout)
        assert found.tolist() == close_to(case["log_prob"]), layout


@cases_with("expected_counts")
def test_expected_counts(case):
    grammar = grammar_of(case)
    for layout in layouts_for(grammar):
        counts, log_probs = pk.expected_counts(grammar, sentences_of(case), layout=layout)
        found = dict(zip(map(str, grammar.rules), counts, strict=True))
        assert found == close_to(case["expected_counts"]), layout
        assert log_probs.tolist() == close_to(case["log_prob"]), layout


@cases_with("em_log_likelihood")
def test_em(case):
    grammar, expected = grammar_of(case), case["em_log_likelihood"]
    for layout in layouts_for(grammar):
        fit = pk.train(
            grammar, sentences_of(case), iterations=len(expected) - 1, tol=0, layout=layout
        )
        assert fit.log_likelihoods == close_to(expected), layout


@cases_with("inside")
def test_chart(case):
    grammar = grammar_of(case)
    chart = pk.chart(grammar, sentences_of(case)[0])
    for kind in ("inside", "outside"):
        found = {
            f"{symbol} {start + 1} {end}": value
            for symbol in grammar.nonterminals
            for end in range(len(chart.words) + 1)
            for start in range(end)
            if (value := getattr(chart, kind)(symbol, start, end))
        }
        assert found == pytest.approx(case[kind], rel=1e-9)


@cases_with("error")
def test_error(case):
    with pytest.raises(pk.PcfgError) as error:
        pk.log_prob(grammar_of(case), sentences_of(case))
    assert case["error"] in str(error.value)


def test_the_hard_cases_reach_the_dense_layout():
    dense = {c["name"] for c in CASES if "error" not in c and "dense" in layouts_for(grammar_of(c))}
    assert {"catalan-1500", "deep-tree-1500", "tiny-beside-huge-short"} <= dense
