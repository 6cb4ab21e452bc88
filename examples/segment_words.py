"""Finds the words of unspaced text, by EM on a lexicon grammar, and scores them.

    python examples/segment_words.py FILE

FILE has an utterance per line and a character per phoneme, as Brent's corpus does. Its spaces are
removed before learning, and serve only to score the result.
"""

import argparse
import time
from collections import Counter
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

import pcfgkit as pk

BRENT_VOWELS = "#%&()*3679AEILMOQRUaeiou~"  # With the syllabic consonants.
TUNING_LINES = 2000
LONGEST, STEPS, LENGTH_POWER, NO_VOWEL, DISCOUNT = 10, 20, 1.6, 1e-6, 3.0


def candidates(lines: list[str]) -> list[str]:
    """Every character, and every longer substring that occurs twice."""
    counts = Counter(
        line[start:end]
        for line in lines
        for start in range(len(line))
        for end in range(start + 1, min(start + LONGEST, len(line)) + 1)
    )
    return [word for word, count in counts.items() if count > 1 or len(word) == 1]


def plausibility(word: str, vowels: str) -> float:
    """Likelihood alone would make each utterance one word (Liang and Klein 2009)."""
    lacks_vowel = vowels and set(word).isdisjoint(vowels)
    return np.exp(-(len(word) ** LENGTH_POWER)) * (NO_VOWEL if lacks_vowel else 1)


def segment(lines: list[str], vowels: str) -> list[list[str]]:
    lexicon, corpus = candidates(lines), pk.Corpus.of(map(tuple, lines))
    rules = [pk.Rule("Word", tuple(word)) for word in lexicon]
    rules += [pk.Rule("Words", ("Word",)), pk.Rule("Words", ("Word", "Words"))]
    grammar = pk.Grammar.from_rules(rules, start="Words")
    prior = np.array([plausibility(word, vowels) for word in lexicon])

    def weighted(counts: np.ndarray) -> pk.Grammar:
        return grammar.with_weights([*(prior * counts / counts.sum()), 1, 1])

    counts = np.ones(len(lexicon))
    for _ in range(STEPS):
        counts = pk.expected_counts(weighted(counts), corpus).counts[: len(lexicon)]
        # Words that are seldom used lose more, and the floor keeps every line a parse.
        counts = counts**2 / (counts + DISCOUNT) + 1e-9
    return [
        ["".join(node.leaves()) for node in parse.tree.subtrees() if node.label == "Word"]
        for parse in pk.parse(weighted(counts), corpus)
    ]


def token_scores(gold: list[list[str]], found: list[list[str]]) -> tuple[float, float, float]:
    """Precision, recall and F, in percent. A word is right if both of its ends are."""

    def spans(words: list[str]) -> set[tuple[int, int]]:
        return set(pairwise(accumulate(map(len, words), initial=0)))

    right = 100 * sum(len(spans(a) & spans(b)) for a, b in zip(gold, found, strict=True))
    wanted, given = sum(map(len, gold)), sum(map(len, found))
    return right / given, right / wanted, 2 * right / (given + wanted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--vowels", default=BRENT_VOWELS, help="a word should have one, if any")
    options = parser.parse_args()
    gold = [[*words] for words in pk.read_corpus(options.file, format="words")]
    found = segment(["".join(words) for words in gold], options.vowels)
    print("| Lines | Precision | Recall | Token F |\n" + "| --- " * 4 + "|")
    for name, part in (
        (f"First {TUNING_LINES:,}", slice(TUNING_LINES)),
        ("The rest", slice(TUNING_LINES, None)),
        ("All", slice(None)),
    ):
        if gold[part]:
            print(f"| {name} |", *(f"{x:.1f} |" for x in token_scores(gold[part], found[part])))
    print(f"\n{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
