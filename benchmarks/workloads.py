"""The grammars and sentences that are timed."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

import pcfgkit as pk


class Workload(NamedTuple):
    grammar: pk.Grammar
    sentences: list[tuple[str, ...]]


def gum(data: Path) -> Workload:
    """GUM's relative-frequency grammar, and all its training sentences."""
    trees = list(pk.read_trees(data / "gum" / "train.ptb"))
    return Workload(pk.extract(trees, plain=True), [tuple(tree.leaves()) for tree in trees])


def treebank(data: Path) -> Workload:
    """That grammar, and every 90th sentence of up to 40 words."""
    grammar, sentences = gum(data)
    return Workload(grammar, [words for words in sentences if len(words) <= 40][::90])


def tag_sequences(data: Path) -> list[tuple[str, ...]]:
    return [
        tuple(node.label for node in tree.subtrees() if isinstance(node.children[0], str))
        for tree in pk.read_trees(data / "gum" / "train.ptb")
    ]


def dense_20(data: Path) -> Workload:
    """Every 25th of GUM's sequences of 2 to 20 tags."""
    sequences = tag_sequences(data)
    chosen = [tags for tags in sequences if 2 <= len(tags) <= 20][::25]
    return Workload(_full_grammar(sequences, 20), chosen)


def dense_64(data: Path) -> Workload:
    """The first 64 of GUM's sequences of 30 tags."""
    sequences = tag_sequences(data)
    return Workload(_full_grammar(sequences, 64), [t for t in sequences if len(t) == 30][:64])


def rna() -> Workload:
    """G6, and one random sequence of 500 bases."""
    return Workload(pk.g6(), [tuple(np.random.default_rng(0).choice([*"ACGU"], 500).tolist())])


def _full_grammar(sequences: list[tuple[str, ...]], size: int) -> pk.Grammar:
    """All binary rules over `size` nonterminals, each of which also emits every tag."""
    rules = pk.random_grammar(sequences, size, 0).rules
    return pk.Grammar.from_rules(rule for rule in rules if rule.parent != "ROOT")


def dense_operations(workload: Workload) -> float:
    size = len(workload.grammar.nonterminals)
    charts = (spans_and_splits(len(words)) for words in workload.sentences)
    return sum(6 * (size**3 * spans + size**2 * splits) for spans, splits in charts)


def spans_and_splits(words: int) -> tuple[int, int]:
    """Of a sentence's spans of two words or more."""
    return words * (words - 1) // 2, (words**3 - words) // 6
