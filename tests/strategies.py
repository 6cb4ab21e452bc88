"""Random small grammars, with sentences that they can often parse."""

import random

from hypothesis import strategies as st

import pcfgkit as pk

# "A" is both a nonterminal and a word.
NONTERMINALS, WORDS = "SABC", "abA"
SYMBOLS = [*map(pk.Symbol, NONTERMINALS), *(pk.Symbol(word, is_word=True) for word in WORDS)]

# Hypothesis favours the simplest grammars, which parse nothing, so it only picks the seed.
seeds = st.integers(0, 2**32).map(random.Random)


def mixed_rules(rng, weight):
    """Long, unary, empty, repeated and weightless rules, some of them useless."""
    rules = []
    for index in range(rng.randint(5, 13)):
        children = tuple(rng.choices(SYMBOLS, k=rng.choice([0, 1, 1, 1, 2, 2, 2, 3, 4])))
        parent = rng.choice(NONTERMINALS) if index > 1 else "S"
        rules.append(pk.Rule(parent, children, weight() if rng.random() > 0.05 else 0.0))
    for parent in rng.sample(NONTERMINALS, 3):
        rules.append(pk.Rule(parent, (rng.choice(SYMBOLS[4:]),), weight()))
    return [*rules, rng.choice(rules)]


def convergent_grammar(rng):
    """Each parent's weights sum to 0.7 or less, so every sum converges quickly."""
    grammar = pk.Grammar.from_rules(mixed_rules(rng, lambda: rng.uniform(0.1, 1))).normalized()
    return grammar.with_weights(grammar.weights * rng.uniform(0.3, 0.7))


def extreme_grammar(rng):
    """Weights from 1e-300 to 1e300, whose products leave the range of a float."""
    low, high = rng.choice([(-300, 0), (-300, 300), (-120, 0), (0, 300), (-2, 2)])
    return pk.Grammar.from_rules(mixed_rules(rng, lambda: 10 ** rng.uniform(low, high)))


def sentence_for(rng, grammar, longest=5):
    """The yield of a random tree if a short one turns up, or else any words."""
    rules = [rule for rule in grammar.rules if rule.weight]
    found = [rng.choices(WORDS, k=rng.randint(0, 3))]
    for _ in range(12):
        words, pending = [], [pk.Symbol(grammar.start)]
        for _ in range(40):
            if not pending:
                found += [words] * (1 + 3 * len(words)) * (len(words) <= longest)
                break
            name, is_word = pending.pop()
            if is_word:
                words.append(name)
            elif options := [rule for rule in rules if rule.parent == name]:
                pending += reversed(rng.choice(options).children)
            else:
                break
    return rng.choice(found)
