"""Trains a neural and a compound PCFG (Kim, Dyer and Rush 2019) on a treebank's words.

    python examples/neural_pcfg.py FOLDER

FOLDER holds train.ptb, dev.ptb and test.ptb. Trees are used only for the final scores, which are
printed beside those of plain EM and of right-branching trees.
"""

import argparse
import copy
import math
import random
import time
from collections import Counter
from pathlib import Path

import torch
from torch import Tensor, nn

import pcfgkit as pk
from pcfgkit.torch import PCFG

NONTERMINALS, PRETERMINALS, HIDDEN, LATENT, BATCH = 30, 60, 128, 16, 8
UNKNOWN = "<unk>"


def read(path: Path, longest: int) -> list[pk.Tree]:
    """Trees of 2 to `longest` lower-case words, without punctuation."""

    def keep(label: str, children: list) -> pk.Tree | None:
        if children and isinstance(children[0], str):
            is_word = any(map(str.isalnum, children[0]))
            return pk.Tree(label, [children[0].lower()]) if is_word else None
        children = [child for child in children if child is not None]
        return pk.Tree(label, children) if children else None

    trees = (pk.clean_tree(tree) for tree in pk.read_trees(path))
    trees = (tree.fold(keep) for tree in trees if tree is not None)
    return [tree for tree in trees if tree is not None and 2 <= len(tree.leaves()) <= longest]


class Residual(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU())

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs + super().forward(inputs)


class NeuralPCFG(nn.Module):
    """Rule probabilities from symbols' embeddings; with `latent` > 0, from a sentence's too."""

    def __init__(self, vocabulary: int, latent: int) -> None:
        super().__init__()
        self.latent, self.counts = latent, [1, NONTERMINALS, PRETERMINALS]
        self.symbols = nn.Parameter(torch.empty(sum(self.counts), HIDDEN))
        self.rules = nn.Linear(HIDDEN + latent, (NONTERMINALS + PRETERMINALS) ** 2)
        self.roots, self.emissions = (
            nn.Sequential(
                nn.Linear(HIDDEN + latent, HIDDEN), Residual(), Residual(), nn.Linear(HIDDEN, size)
            )
            for size in (NONTERMINALS, vocabulary)
        )
        if latent:
            self.words = nn.Embedding(vocabulary, HIDDEN)
            self.encoder = nn.LSTM(HIDDEN, HIDDEN // 2, batch_first=True, bidirectional=True)
            self.posterior = nn.Linear(HIDDEN, 2 * latent)
        for parameter in self.parameters():
            if parameter.dim() > 1:
                nn.init.xavier_uniform_(parameter)

    def forward(self, words: Tensor, draw: bool = True) -> tuple[PCFG, Tensor]:
        """The trees of sentences of one length, and the KL term of each."""
        symbols, divergence = self.symbols[None], torch.zeros(len(words))
        if self.latent:
            states = self.encoder(self.words(words))[0].amax(1)
            mean, log_variance = self.posterior(states).chunk(2, -1)
            divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum(-1) / 2
            z = mean + draw * torch.randn_like(mean) * (log_variance / 2).exp()
            each = z[:, None].expand(-1, len(self.symbols), -1)
            symbols = torch.cat([symbols.expand(len(z), -1, -1), each], -1)
        root, parents, tags = symbols.split(self.counts, 1)
        emissions = self.emissions(tags).log_softmax(-1).expand(len(words), -1, -1)
        terms = emissions.gather(2, words[:, None].expand(-1, PRETERMINALS, -1)).transpose(1, 2)
        rules = self.rules(parents).log_softmax(-1).unflatten(-1, (NONTERMINALS + PRETERMINALS, -1))
        return PCFG(terms, rules, self.roots(root[:, 0]).log_softmax(-1)), divergence


def batches(sentences: list[list[int]]) -> list[tuple[list[int], Tensor]]:
    """Sentences of one length, with their places."""
    by_length: dict[int, list[int]] = {}
    for place in random.sample(range(len(sentences)), len(sentences)):
        by_length.setdefault(len(sentences[place]), []).append(place)
    groups = [
        own[at : at + BATCH] for own in by_length.values() for at in range(0, len(own), BATCH)
    ]
    random.shuffle(groups)
    return [(group, torch.tensor([sentences[place] for place in group])) for group in groups]


def evidence(model: NeuralPCFG, words: Tensor) -> Tensor:
    """ln p(words), or a lower bound on it for the compound model."""
    trees, divergence = model(words)
    return trees.log_partition - divergence


@torch.no_grad()
def log_likelihood(model: NeuralPCFG, sentences: list[list[int]]) -> float:
    return sum(evidence(model, words).sum().item() for _, words in batches(sentences))


def train(model: NeuralPCFG, sentences: list[list[int]], dev: list[list[int]], epochs: int) -> None:
    """Adam, keeping the epoch that is best on `dev`."""
    optimizer = torch.optim.Adam(model.parameters(), 2e-3, betas=(0.75, 0.999), fused=True)
    best, state = -math.inf, model.state_dict()
    for _ in range(epochs):
        for _, words in batches(sentences):
            optimizer.zero_grad()
            evidence(model, words).mean().neg().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 3)
            optimizer.step()
        if (score := log_likelihood(model, dev)) > best:
            best, state = score, copy.deepcopy(model.state_dict())
    model.load_state_dict(state)


@torch.no_grad()
def parse(model: NeuralPCFG, sentences: list[list[int]], gold: list[pk.Tree]) -> list:
    found = {}
    for places, words in batches(sentences):
        leaves = [gold[place].leaves() for place in places]
        found |= zip(places, model(words, draw=False)[0].min_risk_trees(leaves), strict=True)
    return [found[place] for place in range(len(sentences))]


def plain_em(sentences: list[list[str]], dev: list[list[str]], seed: int) -> pk.Grammar:
    """EM from a random grammar of the same shape, until `dev` gets less likely."""
    grammar, best = pk.random_grammar(sentences, NONTERMINALS, PRETERMINALS, seed=seed), -math.inf
    while True:
        later = pk.train(grammar, sentences, iterations=5, tol=0).grammar
        if (score := pk.log_prob(later, dev).sum()) <= best:
            return grammar
        grammar, best = later, score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--longest", type=int, default=15, help="the most words in a sentence")
    parser.add_argument("--vocabulary", type=int, default=1000)
    parser.add_argument("--neural-epochs", type=int, default=5)
    parser.add_argument("--compound-epochs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    parts = [read(options.folder / f"{n}.ptb", options.longest) for n in ("train", "dev", "test")]
    counts = Counter(word for tree in parts[0] for word in tree.leaves())
    known = [UNKNOWN, *(word for word, _ in counts.most_common(options.vocabulary - 1))]
    index, gold = {word: number for number, word in enumerate(known)}, parts[2]
    numbers = [[[index.get(w, 0) for w in tree.leaves()] for tree in part] for part in parts]
    words = [[[known[number] for number in each] for each in part] for part in numbers]
    print("Sentences for training, stopping and testing:", *map(len, parts))
    print("\n| Model | Perplexity | Sentence F1 | CPU seconds |\n" + "| --- " * 4 + "|")

    def report(name: str, total: float | None, trees: list, start: float) -> None:
        scores = pk.evaluate(gold, trees, punctuation=[])
        perplexity = f"{math.exp(-total / sum(map(len, words[2]))):.1f}" if total else ""
        f1 = f"{scores.sentence_f1:.1f}"
        print(f"| {name} | {perplexity} | {f1} | {time.process_time() - start:.0f} |", flush=True)

    start = time.process_time()
    report("Right-branching", None, pk.baseline_trees(gold, "right", punctuation=[]), start)
    grammar = plain_em(words[0], words[1], options.seed)
    trees = [each and each.tree for each in pk.min_risk_parse(grammar, words[2], bracket_cost=0)]
    report("Plain EM", pk.log_prob(grammar, words[2]).sum(), trees, start)
    for name, latent, epochs in (
        ("Neural PCFG", 0, options.neural_epochs),
        ("Compound PCFG", LATENT, options.compound_epochs),
    ):
        start = time.process_time()
        random.seed(options.seed)
        torch.manual_seed(options.seed)
        model = NeuralPCFG(len(known), latent)
        train(model, numbers[0], numbers[1], epochs)
        report(name, log_likelihood(model, numbers[2]), parse(model, numbers[2], gold), start)


if __name__ == "__main__":
    main()
