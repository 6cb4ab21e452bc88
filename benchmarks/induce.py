"""The accuracy of `induce` over several seeds, beside trees that only branch one way.

Each treebank's training sentences go in as words and punctuation, and `parse` gives the trees.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from statistics import fmean, pstdev

import pcfgkit as pk
from pcfgkit.treebank.scoring import NOT_WORDS

MOST_WORDS, LABELS = 40, 6
TREEBANKS = "craft", "gum", "thai-thtb", "keyaki"


def read(*paths: Path) -> list[pk.Tree]:
    return [own for path in paths for tree in pk.read_trees(path) if (own := pk.clean_tree(tree))]


def parts_of(folder: Path, part: str) -> tuple[list[pk.Tree], list[pk.Tree]]:
    """The training trees and the gold trees. The last two treebanks have no split of their own."""
    if folder.name == "thai-thtb":
        trees = read(folder / "thtb_orchidpp.txt")
        return trees[:4000], trees[4000:4500] if part == "dev" else trees[4500:]
    if folder.name == "keyaki":  # It is so small that the learner reads the dev sentences too.
        *first, last = sorted(folder.glob("*.psd"))
        return read(*first), read(*first) if part == "dev" else read(last)
    return read(folder / "train.ptb"), read(folder / f"{part}.ptb")


def nested(parts: list[pk.Tree], step: int) -> pk.Tree:
    """Right-branching if `step` is 1, and left-branching if it is -1."""
    *rest, tree = parts[::step]
    for part in reversed(rest):
        tree = pk.Tree("X", [part, tree][::step])
    return tree


def within_punctuation(gold: pk.Tree, step: int) -> pk.Tree:
    """Each run of words branches one way, and so do the runs. Gold tags tell the punctuation."""
    leaves = [pk.Tree(tag, [word]) for word, tag in pk.tagged_words(gold)]
    runs = groupby(leaves, lambda leaf: leaf.label in NOT_WORDS - {"HYPH", "$", "#"})
    return pk.Tree("ROOT", [nested([nested([*run], step) for _, run in runs], step)])


def rows_of(folder: Path, part: str, seeds: int, threads: int) -> Iterator[str]:
    training, gold = parts_of(folder, part)
    sentences = [tree.leaves() for tree in training]
    gold = [
        t for t in gold if sum(tag not in NOT_WORDS for _, tag in pk.tagged_words(t)) <= MOST_WORDS
    ]
    del training

    def row(name: str, runs: list[list[pk.Tree | None]], cost: str = "") -> str:
        results = [pk.evaluate_by_label(gold, trees) for trees in runs]
        f1s = [scores.sentence_f1 for scores, _ in results]
        spread = f" ± {pstdev(f1s):.1f} ({min(f1s):.1f}–{max(f1s):.1f})" * (len(runs) > 1)
        labels = zip(*(recalls[:LABELS] for _, recalls in results), strict=True)
        recall = ", ".join(f"{own[0].label} {fmean(r.recall for r in own):.0f}" for own in labels)
        return f"| {folder.name} | {name} | {fmean(f1s):.1f}{spread} | {recall} | {cost} |"

    for side, step in ("right", 1), ("left", -1):
        yield row(side, [pk.baseline_trees(gold, side)])
        yield row(f"{side} within punctuation", [[within_punctuation(t, step) for t in gold]])
    runs, seconds = [], []
    for seed in range(seeds):
        started = time.process_time()
        grammar = pk.induce(sentences, seed=seed, threads=threads)
        seconds.append(time.process_time() - started)
        parses = pk.parse(grammar, map(pk.Tree.leaves, gold), threads=threads)
        runs.append([best and best.tree for best in parses])
    yield row("`induce`", runs, f"{fmean(seconds):.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds the treebanks' folders")
    parser.add_argument("--only", nargs="+", choices=TREEBANKS, default=TREEBANKS)
    parser.add_argument("--part", choices=["dev", "test"], default="dev")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    print("| Treebank | Trees | Sentence F1 | Recall by gold label | CPU seconds |")
    print("| --- " * 5 + "|")
    for name in given.only:
        for line in rows_of(given.data / name, given.part, given.seeds, given.threads):
            print(line, flush=True)


if __name__ == "__main__":
    main()
