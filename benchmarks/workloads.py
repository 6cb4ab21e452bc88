"""The grammars and sentences that are timed."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

import pcfgkit as pk


class Workload(NamedTuple):
    grammar: pk.Grammar
    sentences: list[tuple[str, ...]]


def treebank(data: Path) -> Workload:
    """GUM's relative-frequency grammar, and every 90th training sentence of up to 40 words."""
    trees = list(pk.read_trees(data / "gum" / "train.ptb"))
    sentences = [tuple(tree.leaves()) for tree in trees]
    return Workload(
        pk.extract(trees, plain=True), [words for words in sentences if len(words) <= 40][::90]
    )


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


def _full_grammar(sequences: list[tuple[str, ...]], size: int) -> pk.Grammar:
    """All binary rules over `size` nonterminals, each of which also emits every tag."""
    rules = pk.random_grammar(sequences, size, 0).rules
    return pk.Grammar.from_rules(rule for rule in rules if rule.parent != "ROOT")


def dense_operations(workload: Workload) -> float:
    size = len(workload.grammar.nonterminals)
    words = np.array([len(words) for words in workload.sentences], float)
    spans, splits = words * (words - 1) / 2, (words**3 - words) / 6
    return float(6 * (size**3 * spans + size**2 * splits).sum())
