import re
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from strategies import convergent_grammar, seeds, sentence_for

import pcfgkit as pk
from pcfgkit.learn import updates

COIN = pk.Grammar.from_string("S -> 'h' [2] | 't' [2]")


def test_the_published_run_of_io(data):
    folder = data / "johnson-io"
    grammar = pk.Grammar.load(folder / "testengger-readme.lt")
    fit = pk.train(grammar, pk.read_corpus(folder / "testeng.yld"), iterations=4, tol=0)
    assert [f"{-each:g}" for each in fit.log_likelihoods] == [
        "61.0128", "42.6594", "30.227", "27.8137", "27.8111"
    ]  # fmt: skip


@given(seeds)
def test_the_likelihood_never_falls(rng):
    grammar = convergent_grammar(rng)
    try:
        fit = pk.train(grammar, [sentence_for(rng, grammar) for _ in range(4)], iterations=6, tol=0)
    except pk.NoParseError:
        assume(False)
    assert fit.grammar.is_normalized
    assert all(after >= before - 1e-10 for before, after in pairwise(fit.log_likelihoods))
    assert fit.iterations == 6


def test_a_fit_reports_what_happened():
    fit = pk.train(COIN, pk.Corpus((("h",), ("x",), ("h",), ("t",)), [3, 5, 6, 9]))
    assert fit.grammar.weights.tolist() == pytest.approx([2 / 3, 1 / 3])
    assert (fit.normalized, fit.unparsed, fit.converged, fit.iterations) == (True, (5,), True, 2)
    assert not pk.train(fit.grammar, ["h"], iterations=0).normalized


def test_pseudocounts_are_added_and_may_lower_the_bare_likelihood():
    grammar = pk.Grammar.from_string("0.9 1 S --> h\n0.1 3 S --> t", format="lt")
    fit = pk.train(grammar, ["h", "h"], iterations=1)
    assert fit.grammar.weights.tolist() == pytest.approx([0.5, 0.5])
    assert fit.log_likelihoods[1] < fit.log_likelihoods[0]
    assert not fit.fell
    assert not fit.converged


def test_a_fall_is_not_convergence(monkeypatch):
    monkeypatch.setattr(updates, "most_likely", lambda g, _: g.weights * (1 - 1e-9))
    fit = pk.train(COIN, ["h"], iterations=3, tol=1e-3)
    assert (fit.fell, fit.converged, fit.iterations) == (True, False, 3)


def test_losing_a_sentence_is_a_fall():
    grammar = pk.Grammar.from_string("1 0 S --> h\n1 -2 S --> t", format="lt")
    fit = pk.train(grammar, ["h", "t"], iterations=1)
    assert (fit.fell, fit.converged, fit.unparsed) == (True, False, (2,))


@pytest.mark.parametrize(
    ("sentences", "message"), [([], "no sentences"), (["x"], "'x' of line 1"), (["h h"], "'S'")]
)
def test_nothing_to_learn_from_is_an_error(sentences, message):
    with pytest.raises(pk.NoParseError, match=message):
        pk.train(COIN, sentences)


@pytest.mark.parametrize(
    ("preterminals", "rules"), [(None, 9 + 3 * 81 + 6 * 2), (0, 3 + 27 + 3 * 2)]
)
def test_a_random_start_is_seeded_and_parses_every_length(preterminals, rules):
    first, again, other = (pk.random_grammar(["a b"], 3, preterminals, seed=s) for s in (1, 1, 2))
    assert len(first.rules) == rules
    assert first.is_normalized
    assert first.rules == again.rules != other.rules
    assert np.isfinite(pk.log_prob(first, ["a", "b a", "a a b"])).all()


def test_a_huge_random_start_is_refused():
    with pytest.raises(pk.LimitError, match="rules"):
        pk.random_grammar(["a"], 5000)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")
@pytest.mark.parametrize("is_random", [False, True], ids=["treebank", "random"])
def test_all_of_gum_trains_in_under_a_gigabyte_on_many_threads(data, tmp_path, is_random):
    trees = list(pk.read_trees(data / "gum" / "train.ptb"))
    corpus, grammar = tmp_path / "gum.txt", tmp_path / "gum.pcfg"
    corpus.write_text("".join(" ".join(tree.leaves()) + "\n" for tree in trees), encoding="utf-8")
    pk.extract(trees, plain=True).save(grammar)
    start = ["--nonterminals", "30"] if is_random else ["-g", grammar]
    # The child reads its own peak, because the one that wait4 gives starts from this process's.
    script = """
import pathlib, sys
from pcfgkit.cli.main import run
assert run(sys.argv[1:]) == 0
print(pathlib.Path("/proc/self/status").read_text())
"""
    command = [sys.executable, "-c", script, "train", corpus, *start, "-o", tmp_path / "out.pcfg"]
    command += ["--iterations", "1", "--threads", "64"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr.count("10,224 of 10,224 sentences parsed") == 2
    assert "fell" not in done.stderr
    assert int(re.search(r"VmHWM:\s+(\d+) kB", done.stdout)[1]) * 1024 < 1e9


def test_a_sentence_with_a_count_is_that_many_sentences():
    counted = pk.train(
        COIN, pk.Corpus((("h",), ("t",), ("h",)), [1, 2, 3], [3, 1, 0]), iterations=1
    )
    repeated = pk.train(COIN, ["h", "h", "h", "t"], iterations=1)
    assert counted.log_likelihoods == pytest.approx(repeated.log_likelihoods)
    assert counted.grammar.weights.tolist() == [0.75, 0.25]
