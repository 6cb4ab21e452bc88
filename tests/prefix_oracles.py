"""Prefix weights by plain iteration in `Decimal`, for grammars whose sums converge quickly."""

import math
from collections import Counter
from decimal import Decimal

from oracles import inside_weights, log


def _fixed_point(update):
    values = Counter()
    for _ in range(2000):
        values, before = +update(values), values
        if all(value - before[key] <= value * Decimal("1e-18") for key, value in values.items()):
            return values
    raise AssertionError("the sums have not converged")


def masses(grammar):
    rules = list(grammar.rules)

    def update(mass):
        result = Counter()
        for rule in rules:
            result[rule.parent] += Decimal(rule.weight) * _mass_of(rule.children, mass)
        return result

    return _fixed_point(update)


def _mass_of(children, mass):
    return math.prod(mass[name] for name, is_word in children if not is_word)


def prefix_log_prob(grammar, words):
    """Sums over which child of each rule holds the prefix's last word."""
    rules, mass, size = list(grammar.rules), masses(grammar), len(words)
    inside = inside_weights(grammar, words)

    def weight(child, start, end, of_nonterminal):
        return int(list(words[start:end]) == [child.name]) if child.is_word else of_nonterminal

    def update(begins):
        result = Counter()
        for rule in rules:
            for start in range(size):
                reached = {start: Decimal(rule.weight)}
                for place, child in enumerate(rule.children):
                    rest, onward = _mass_of(rule.children[place + 1 :], mass), Counter()
                    for at, value in reached.items():
                        last = weight(child, at, size, begins[child.name, at])
                        result[rule.parent, start] += value * last * rest
                        for end in range(at, size):
                            whole = inside.get((child.name, at, end), 0)
                            onward[end] += value * weight(child, at, end, whole)
                    reached = +onward
        return result

    return log(_fixed_point(update)[grammar.start, 0])
