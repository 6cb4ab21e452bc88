"""Joint segmentation and parsing, beside longest-match segmentation followed by parsing.

    python benchmarks/unspaced.py TREEBANK... [--part test] [--sentences N] [--refine CYCLES]

Of the distinct sentences, every tenth is for development, the one after it is for testing, and the
rest make the grammar. Words and labelled brackets are compared by the characters that they cover.
"""

import argparse
import re
import time
from collections import Counter
from itertools import accumulate, pairwise

import regex

import pcfgkit as pk
from pcfgkit.model.brackets import brackets_of

_NAMED_MARK = re.compile(r"<\w+>")
_LONGEST_WORD = 40


def read(paths: list[str]) -> list[pk.Tree]:
    """Clean trees with distinct texts. A mark that is spelt out, as <minus>, becomes one sign."""
    signs: dict[str, str] = {}

    def sign(match: re.Match[str]) -> str:
        return signs.setdefault(match[0], chr(0x25A0 + len(signs)))

    def respelt(node: pk.Tree | str) -> pk.Tree | str:
        if isinstance(node, str):
            return _NAMED_MARK.sub(sign, "".join(node.split())) or "_"
        return pk.Tree(node.label, map(respelt, node.children))

    cleaned = (pk.clean_tree(tree) for path in paths for tree in pk.read_trees(path))
    trees = [respelt(tree) for tree in cleaned if tree]
    return list({"".join(tree.leaves()): tree for tree in trees}.values())


def longest_match(text: str, known: set[str]) -> list[str]:
    """From the left, the longest known word, or else one grapheme cluster."""
    clusters, words = regex.findall(r"\X", text), []
    while clusters:
        starts = [*accumulate(clusters[:_LONGEST_WORD])]
        size = max((n for n, word in enumerate(starts, 1) if word in known), default=1)
        words.append(starts[size - 1])
        del clusters[:size]
    return words


def word_spans(words: list[str]) -> Counter:
    return Counter(pairwise(accumulate(map(len, words), initial=0)))


def phrases(tree: pk.Tree | None) -> Counter:
    """Without the root and the tags."""
    if tree is None:
        return Counter()
    words, brackets = brackets_of(tree, labelled=True)
    at = [*accumulate(map(len, words), initial=0)]
    # In this order, a phrase is followed by a node that it holds.
    nodes = (own for own, after in pairwise(brackets[1:]) if after.start < own.end)
    return Counter((at[start], at[end], label) for start, end, label in nodes)


def f1(gold: list[Counter], found: list[Counter]) -> float:
    matched = sum((a & b).total() for a, b in zip(gold, found, strict=True))
    return 200 * matched / sum(each.total() for each in gold + found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebanks", nargs="+")
    parser.add_argument("--part", choices=["dev", "test"], default="dev")
    parser.add_argument("--sentences", type=int, help="score only the first N")
    parser.add_argument("--longest", type=int, default=120, help="in characters")
    parser.add_argument("--refine", type=int, metavar="CYCLES", help="in place of extract")
    given = parser.parse_args()

    trees = read(given.treebanks)
    training = [tree for number, tree in enumerate(trees) if number % 10 > 1]
    part = trees[int(given.part == "test") :: 10]
    gold = [tree for tree in part if len("".join(tree.leaves())) <= given.longest]
    gold = gold[: given.sentences]
    grammar = pk.refine(training, cycles=given.refine) if given.refine else pk.extract(training)
    known, words = set(grammar.words), [tree.leaves() for tree in gold]
    texts = [*map("".join, words)]
    unknown = sum(word not in known for each in words for word in each) / sum(map(len, words))
    print(f"{len(training)} training trees; {len(gold)} of {len(part)} {given.part} sentences")
    print(f"{unknown:.1%} of their words are unknown")

    def lattices() -> list[pk.Lattice]:
        return pk.tokenize(grammar, "\n".join(texts), split_sentences=False, unspaced=True)

    methods = {
        "gold words": lambda: words,
        "longest match": lambda: [longest_match(text, known) for text in texts],
        "word frequencies": lambda: [each.path for each in lattices()],
        "joint (--unspaced)": lattices,
    }
    pk.parse(grammar, [words[0], lattices()[0]], threads=1)  # Compiles the kernels.
    print(f"{'':20}{'word F1':>9}{'bracket F1':>12}{'no parse':>10}{'CPU s':>8}")
    for name, cut in methods.items():
        began, sentences = time.process_time(), cut()
        found = [best and best.tree for best in pk.parse(grammar, sentences, threads=1)]
        seconds = time.process_time() - began
        cuts = [
            tree.leaves() if tree else getattr(own, "path", own)
            for tree, own in zip(found, sentences, strict=True)
        ]
        by_word = f1([*map(word_spans, words)], [*map(word_spans, cuts)])
        by_phrase = f1([*map(phrases, gold)], [*map(phrases, found)])
        print(f"{name:20}{by_word:9.1f}{by_phrase:12.1f}{found.count(None):10}{seconds:8.1f}")


if __name__ == "__main__":
    main()
