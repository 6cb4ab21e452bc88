"""Pereira and Schabes (1992), second experiment: raw against bracketed training on tags.

Usage: python examples/tag_brackets.py TRAIN.ptb TEST.ptb
"""

import math
import sys
import time

import pcfgkit as pk


def short_sentences(path: str, most: int) -> pk.BracketedCorpus:
    """Tag sequences of up to 15 tags, evenly spread over the treebank."""
    corpus = pk.treebank_brackets(pk.read_trees(path), tags=True)
    short = [each for each in zip(corpus, corpus.brackets, strict=True) if 2 < len(each[0]) <= 15]
    return pk.bracketed(short[:: max(len(short) // most, 1)][:most])


def non_crossing(grammar: pk.Grammar, gold: pk.BracketedCorpus) -> float:
    """The share of the best trees' phrases, roots aside, that cross no bracket of the treebank."""
    agree = [
        not any(a < i < b < j or i < a < j < b for a, b, _ in known)
        for found, known in zip(pk.parse(grammar, gold), gold.brackets, strict=True)
        if found
        for i, j, _ in pk.bracketed([found.tree]).brackets[0]
    ]
    return sum(agree) / len(agree)


def main(train_path: str, test_path: str, starts: int = 3, iterations: int = 75) -> None:
    training, test = short_sentences(train_path, 700), short_sentences(test_path, 500)
    print(f"{len(training)} training sentences and {len(test)} test sentences")
    for name, corpus in ("raw", list(training)), ("bracketed", training):
        for seed in range(starts):
            start, began = pk.random_grammar(training, 15, 0, seed=seed), time.process_time()
            grammar = pk.train(start, corpus, iterations=iterations, tol=0).grammar
            seconds = time.process_time() - began
            perplexity = pk.perplexity(test, pk.log_prob(grammar, list(test)))
            print(
                f"{name}, seed {seed}: {non_crossing(grammar, test):.1%} non-crossing, "
                f"{math.log2(perplexity.value or math.inf):.2f} bits per tag on "
                f"{perplexity.parsed} parsed, {seconds:.1f} CPU seconds"
            )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
