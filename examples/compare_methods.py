"""Compares training methods on tag sequences: python examples/compare_methods.py TRAIN DEV

Both files are treebanks. Each method gets the same random starts and the same number of steps.
"""

import statistics
import sys
import time

import pcfgkit as pk

STEPS, SEEDS, NONTERMINALS, LONGEST = 120, range(3), 10, 10
METHODS = {
    "EM": {},
    "accelerated": {"accelerate": True},
    "online, batches of 200": {"batch_size": 200},
    "annealed from 1.5": {"temperature": 1.5},
    "curriculum of 20": {"curriculum": 20},
    "variational Bayes": {"method": "vb"},
    "Viterbi": {"method": "viterbi"},
}


def tag_sequences(path):
    tagged = (pk.tagged_words(pk.clean_tree(tree)) for tree in pk.read_trees(path))
    return [[tag for _, tag in pairs] for pairs in tagged if len(pairs) <= LONGEST]


def run(start, train, dev, options):
    """The perplexities at the end, and the training likelihood after each number of E-steps."""
    began = time.process_time()
    steps = pk.train_steps(
        start, train, iterations=STEPS, tol=1e-9, prior=0.01, threads=1, **options
    )
    curve = {}
    for fit in steps:
        curve[fit.e_steps] = fit.log_likelihoods[-1]
    seconds, grammar = time.process_time() - began, fit.grammar.normalized()
    scores = [pk.perplexity(part, pk.log_prob(grammar, part)).value for part in (train, dev)]
    return [*scores, seconds], curve


def main(train_path, dev_path):
    train, dev = tag_sequences(train_path), tag_sequences(dev_path)
    starts = [pk.random_grammar(train + dev, NONTERMINALS, seed=seed) for seed in SEEDS]
    print(f"{len(train):,} training and {len(dev):,} held-out sequences\n")
    print("| Method | Training | Held out | CPU seconds | Passes to reach EM's end |")
    print("| --- " * 5 + "|")
    goals = None
    for name, options in METHODS.items():
        figures, curves = zip(*(run(start, train, dev, options) for start in starts), strict=True)
        goals = goals or [max(curve.values()) for curve in curves]
        passes = [
            next((str(steps) for steps, value in curve.items() if value >= goal), "never")
            for curve, goal in zip(curves, goals, strict=True)
        ]
        medians = [f"{statistics.median(column):.2f}" for column in zip(*figures, strict=True)]
        print(f"| {name} | {' | '.join(medians)} | {', '.join(passes)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
