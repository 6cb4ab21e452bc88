"""Scoring accepts whatever trees a grammar gives to the gold words."""

from hypothesis import given, settings
from hypothesis import strategies as st

import pcfgkit as pk

WORDS = st.sampled_from(
    ["*", "0", "*T*-1", "*pro*", "(", ":)", "\\", "\\(", "a b", "owl-owl", "owls", "owl", "1=a"]
) | st.text("a#;<>[]()\\* \u00a0\u0301\u2028", min_size=1, max_size=3)
LABELS = st.sampled_from(["S", "NP-SBJ", "-NONE-", "IP-MAT", "ID", "CODE", "C", "*T*", "$(", "e"])


@st.composite
def parse_of(draw, words):
    nodes = list(words)
    for _ in range(draw(st.integers(0, 5))):
        start = draw(st.integers(0, len(nodes)))
        end = draw(st.integers(start, len(nodes)))
        nodes[start:end] = [pk.Tree(draw(LABELS), nodes[start:end])]
    return pk.Tree(draw(LABELS), nodes)


@settings(max_examples=300)
@given(st.data(), st.lists(st.lists(WORDS, max_size=4), min_size=1, max_size=3), st.booleans())
def test_our_parses_are_accepted(tmp_path_factory, data, sentences, keep_labels):
    path = tmp_path_factory.getbasetemp() / "own-parses"
    gold = [pk.Tree("S", [pk.Tree("SYM", [word]) for word in words]) for words in sentences]
    pk.export_treebank(path, gold, "sentences")
    lines, parsed = [], 0
    for words in pk.read_corpus(path, format="words", empty_sentences=True):
        failure = st.just("(())" if words else "")
        found = data.draw(parse_of(words) | failure)
        lines.append(f"{found}\n")
        parsed += isinstance(found, pk.Tree) or not words
    path.write_text("".join(lines), "utf-8")
    scores = pk.evaluate(gold, pk.read_parses(path, len(gold)), keep_labels=keep_labels)
    assert (scores.sentences, scores.parsed) == (len(gold), parsed)
