import math
import pickle

import pytest

import pcfgkit as pk

COIN = pk.Grammar.from_string("S -> 'h' S [0.25] | 't' S [0.25] | [0.5]")


def test_results_keep_the_order_of_the_sentences():
    sentences = ["h", ("t", "h", "h"), "x", "", "h"]
    counts, log_probs = pk.expected_counts(COIN, iter(sentences))
    assert (log_probs / math.log(2)).tolist() == pytest.approx([-3, -7, -math.inf, -1, -3])
    assert counts.tolist() == pytest.approx([4, 1, 4])


def test_no_sentences():
    assert pk.log_prob(COIN, []).shape == (0,)
    assert pk.expected_counts(COIN, []).counts.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pk.log_prob(COIN, "h t"), "in a list"),
        (lambda: pk.log_prob(COIN, [[1, 2]]), "not a sentence"),
        (lambda: pk.log_prob(COIN, ["h"], threads=0), "1 or more"),
        (lambda: pk.log_prob(COIN, ["h"], layout="dense"), "binary"),
        (lambda: pk.chart(COIN, "h").inside("X", 0, 1), "'X'"),
        (lambda: pk.chart(COIN, "h").inside("S", 1, 2), "not a span"),
    ],
)
def test_misuse_is_explained(call, message):
    with pytest.raises(pk.UsageError, match=message):
        call()


def test_a_chart_has_the_pieces_around_an_unknown_word():
    chart = pk.chart(COIN, "h x t")
    assert chart.log_prob == -math.inf
    assert chart.inside("S", 2, 3) == 0.125
    assert chart.outside("S", 1, 3) == 0.25
    assert chart.posterior("S", 2, 3) == 0


def test_perplexity_covers_the_sentences_that_parse():
    sentences = ["h t", "x"]
    log_probs = pk.log_prob(COIN, sentences)
    assert pk.perplexity(sentences, log_probs) == pytest.approx((2**2.5, -5 * math.log(2), 1, 2, 2))
    assert pk.perplexity(sentences, log_probs, end_token=True).value == pytest.approx(2 ** (5 / 3))


def test_progress_rises_to_one():
    seen = []
    pk.log_prob(
        COIN, [["h"] * length for length in range(200)], layout="sparse", progress=seen.append
    )
    assert len(seen) > 1
    assert seen == sorted(seen)
    assert seen[-1] == pytest.approx(1)


def test_a_used_grammar_can_go_to_another_process():
    expected = pk.log_prob(COIN, ["h"])
    assert pk.log_prob(pickle.loads(pickle.dumps(COIN)), ["h"]) == expected


@pytest.mark.parametrize(("name", "count"), [("atis", 98), ("commandtalk", 162)])
def test_published_numbers_of_parses(data, name, count):
    folder = data / "nltk-grammars" / "large_grammars"
    lines = (folder / f"{name}_sentences.txt").read_text(encoding="latin-1").splitlines()
    rows = [line.split(":", 1) for line in lines if line[:1].isdigit()]
    found = pk.log_prob(pk.Grammar.load(folder / f"{name}.cfg"), [words for _, words in rows])
    assert len(rows) == count
    assert [round(math.exp(each)) for each in found] == [int(number) for number, _ in rows]
