"""Shows how to train a network through the PCFG layer: Kim, Dyer and Rush's (2019) neural PCFG.

    OMP_NUM_THREADS=1 python examples/neural_pcfg.py FOLDER

FOLDER holds train.ptb and test.ptb. The sizes and the optimiser are the paper's, but training stops
after a few CPU minutes. The trees serve only to remove punctuation and to score the result.
"""

import argparse
import itertools
import random
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

import pcfgkit as pk
from pcfgkit.torch import PCFG

NONTERMINALS, PRETERMINALS, HIDDEN, VOCABULARY, BATCH = 30, 60, 256, 10_000, 4
LONGEST_AT_FIRST, LONGEST = 30, 40
PUNCTUATION = {",", ":", ".", "``", "''", "-LRB-", "-RRB-", "$", "#", "HYPH", "NFP"}


def read(path: Path) -> list[pk.Tree]:
    """Trees of 2 to `LONGEST` lower-case words, without punctuation."""

    def keep(label: str, children: list) -> pk.Tree | None:
        kept = [each.lower() if isinstance(each, str) else each for each in filter(None, children)]
        return pk.Tree(label, kept) if kept and label not in PUNCTUATION else None

    trees = (tree.fold(keep) for tree in filter(None, map(pk.clean_tree, pk.read_trees(path))))
    return [tree for tree in trees if tree and 2 <= len(tree.leaves()) <= LONGEST]


class Residual(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU())

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs + super().forward(inputs)


class NeuralPCFG(nn.Module):
    """Rule probabilities from symbols' embeddings."""

    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.root, self.parents, self.tags = (
            nn.Parameter(torch.empty(count, HIDDEN)) for count in (1, NONTERMINALS, PRETERMINALS)
        )
        self.rules = nn.Linear(HIDDEN, (NONTERMINALS + PRETERMINALS) ** 2)
        self.roots, self.emissions = (
            nn.Sequential(
                nn.Linear(HIDDEN, HIDDEN), Residual(), Residual(), nn.Linear(HIDDEN, size)
            )
            for size in (NONTERMINALS, vocabulary)
        )
        for parameter in self.parameters():
            if parameter.dim() > 1:
                nn.init.xavier_uniform_(parameter)

    def forward(self, words: Tensor) -> PCFG:
        """The distribution over the trees of sentences of one length."""
        terms = self.emissions(self.tags).log_softmax(-1).T[words]
        rules = self.rules(self.parents).log_softmax(-1)
        rules = rules.view(1, NONTERMINALS, NONTERMINALS + PRETERMINALS, -1)
        return PCFG(terms, rules, self.roots(self.root).log_softmax(-1))


def batches(sentences: list[Tensor], size: int) -> Iterator[tuple[list[int], Tensor]]:
    """Sentences of one length, with their places, in random order."""
    by_length: dict[int, list[int]] = {}
    for place in random.sample(range(len(sentences)), len(sentences)):
        by_length.setdefault(len(sentences[place]), []).append(place)
    groups = [own[at : at + size] for own in by_length.values() for at in range(0, len(own), size)]
    for group in random.sample(groups, len(groups)):
        yield group, torch.stack([sentences[place] for place in group])


def train(model: NeuralPCFG, sentences: list[Tensor], seconds: float) -> int:
    """Returns the number of steps. Each epoch admits sentences that are one word longer."""
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, betas=(0.75, 0.999), fused=True)
    epochs = ([s for s in sentences if len(s) <= n] for n in itertools.count(LONGEST_AT_FIRST))
    every = (words for epoch in epochs for _, words in batches(epoch, BATCH))
    steps, end = 0, time.process_time() + seconds
    while time.process_time() < end:
        optimizer.zero_grad()
        model(next(every)).log_partition.mean().neg().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 3)
        optimizer.step()
        steps += 1
    return steps


@torch.no_grad()
def parse(model: NeuralPCFG, sentences: list[Tensor], gold: list[pk.Tree]) -> list:
    found = {}
    for places, words in batches(sentences, 64):
        leaves = [gold[place].leaves() for place in places]
        found |= zip(places, model(words).min_risk_trees(leaves), strict=True)
    return [found[place] for place in range(len(sentences))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=240, help="CPU time to train for")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random.seed(options.seed)
    torch.manual_seed(options.seed)
    torch.set_flush_denormal(True)  # Adam's averages for rare words would slow every step.
    training, gold = (read(options.folder / f"{part}.ptb") for part in ("train", "test"))
    counts = Counter(word for tree in training for word in tree.leaves())
    index = {word: number for number, (word, _) in enumerate(counts.most_common(VOCABULARY), 1)}

    def numbered(trees: list[pk.Tree]) -> list[Tensor]:
        return [torch.tensor([index.get(word, 0) for word in tree.leaves()]) for tree in trees]

    model = NeuralPCFG(len(index) + 1)
    steps = train(model, numbered(training), options.seconds)
    print(f"{steps:,} steps on {len(training):,} sentences; testing on {len(gold):,}")
    for name, trees in (
        ("Right-branching", pk.baseline_trees(gold, "right", punctuation=[])),
        ("Neural PCFG", parse(model, numbered(gold), gold)),
    ):
        print(f"{name}: sentence F1 {pk.evaluate(gold, trees, punctuation=[]).sentence_f1:.1f}")


if __name__ == "__main__":
    main()
