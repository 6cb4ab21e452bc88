"""The lexicon row: word segmentation's E-step beside a forward–backward in plain Python."""

from argparse import Namespace
from collections import Counter
from functools import partial

from measure import Ours, check_close
from table import Result

import pcfgkit as pk

LONGEST = 10


def lexicon_of(lines: list[str]) -> dict[str, float]:
    """The relative frequency of each substring that occurs twice."""
    counts = Counter(
        line[start:end]
        for line in lines
        for start in range(len(line))
        for end in range(start + 1, min(start + LONGEST, len(line)) + 1)
    )
    total = sum(count for count in counts.values() if count > 1)
    return {word: count / total for word, count in counts.items() if count > 1}


def grammar_of(lexicon: dict[str, float]) -> pk.Grammar:
    word, words = pk.Symbol("Word"), pk.Symbol("Words")
    rules = [pk.Rule("Words", (word,), 0.5), pk.Rule("Words", (word, words), 0.5)]
    for text, weight in lexicon.items():
        rules.append(pk.Rule("Word", tuple(pk.Symbol(each, True) for each in text), weight))
    return pk.Grammar.from_rules(rules)


def plain_counts(lexicon: dict[str, float], lines: list[str]) -> dict[str, float]:
    counts = dict.fromkeys(lexicon, 0.0)
    for line in lines:
        forward, backward, found = [1.0] + [0.0] * len(line), [0.0] * len(line) + [1.0], []
        for end in range(1, len(line) + 1):
            for start in range(max(end - LONGEST, 0), end):
                if weight := lexicon.get(word := line[start:end]):
                    forward[end] += forward[start] * weight / 2
                    found.append((start, end, word, weight / 2))
        for start, end, word, weight in reversed(found if forward[-1] else []):
            backward[start] += (onward := weight * backward[end])
            counts[word] += forward[start] * onward / forward[-1]
    return counts


def row(options: Namespace) -> Result:
    """Each step has new weights for the same rules, as in training, and matches the text anew."""
    text = (options.data / "brent" / "br-phono.txt").read_text("ascii")
    lines = text.replace(" ", "").split()
    lexicon, corpus = lexicon_of(lines), pk.Corpus.of(map(tuple, lines))
    grammar = grammar_of(lexicon)

    def step(threads: int) -> object:
        fresh = grammar.with_weights(grammar.weights)
        return pk.expected_counts(fresh, corpus, threads=threads).counts[2:]

    ours, peer = Ours(step, len(lines)), partial(plain_counts, lexicon, lines)
    check_close("plain Python", step(1), [*peer().values()], 1e-9)
    [seconds] = ours.race(options.seconds, peer)
    return ours.beside("plain Python", seconds)
