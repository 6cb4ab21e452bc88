"""Pereira and Schabes (1992), first experiment: learn palindromes with and without brackets.

Usage: python examples/palindromes.py
"""

import math
import random

import pcfgkit as pk

SOURCE = pk.Grammar.from_string(
    "S -> 'a' S 'a' [0.4] | 'b' S 'b' [0.4] | 'a' 'a' [0.1] | 'b' 'b' [0.1]"
)


def palindrome(rng: random.Random) -> str:
    """A sentence of SOURCE, bracketed as by the binary rules S -> A C, C -> S A and their like."""
    first, *rest = rng.choices("ab", k=1 + int(math.log(1 - rng.random(), 0.8)))
    text = f"({first} {first})"
    for word in rest:
        text = f"({word} ({text} {word}))"
    return text


def bits_per_word(grammar: pk.Grammar, sentences: list[tuple[str, ...]]) -> float:
    return -pk.log_prob(grammar, sentences).sum() / sum(map(len, sentences)) / math.log(2)


def main(starts: int = 10, iterations: int = 100) -> None:
    rng = random.Random(0)
    training, test = (pk.bracketed([palindrome(rng) for _ in range(100)]) for _ in range(2))
    print(f"source grammar: {bits_per_word(SOURCE, list(test)):.3f} bits per held-out word")
    for name, corpus in ("raw", list(training)), ("bracketed", training):
        found = []
        for seed in range(starts):
            start = pk.random_grammar(training, 5, 0, seed=seed)
            fit = pk.train(start, corpus, iterations=iterations)
            found.append(bits_per_word(fit.grammar, list(test)))
        print(f"{name}:", *(f"{bits:.3f}" for bits in sorted(found)))


if __name__ == "__main__":
    main()
