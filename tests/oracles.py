"""Slow, plain ways to the right answers. They share no code with the kernels."""

import math
from collections import Counter
from decimal import Decimal
from functools import cache

import pcfgkit as pk


class InfinitelyAmbiguousError(Exception):
    pass


def all_trees(grammar, words):
    """Every tree of the words, as (tree, weight, uses of each rule). Weights are `Decimal`."""
    rules = [(number, rule) for number, rule in enumerate(grammar.rules) if rule.weight]
    live = {key for key, value in inside_weights(grammar, words, rounds=0).items() if value}
    open_items = set()

    @cache
    def of_symbol(name, start, end):
        if (name, start, end) in open_items:
            raise InfinitelyAmbiguousError
        open_items.add((name, start, end))
        found = []
        for number, rule in rules:
            if rule.parent == name:
                for spans in _divisions(rule.children, words, start, end, live):
                    found += expand(number, rule, spans)
        open_items.remove((name, start, end))
        return found

    def expand(number, rule, spans):
        partial = [((), Decimal(rule.weight), Counter([number]))]
        for child, span in zip(rule.children, spans, strict=True):
            options = (
                [(child.name, 1, Counter())] if child.is_word else of_symbol(child.name, *span)
            )
            if len(partial) * len(options) > 3000:
                raise InfinitelyAmbiguousError
            partial = [
                ((*children, tree), weight * more, uses + more_uses)
                for children, weight, uses in partial
                for tree, more, more_uses in options
            ]
        return [(pk.Tree(rule.parent, children), *rest) for children, *rest in partial]

    return of_symbol(grammar.start, 0, len(words))


def _divisions(children, words, start, end, live):
    """Each way to give the children consecutive spans on which they are live."""
    if not children:
        if start == end:
            yield ()
        return
    name, is_word = children[0]
    for middle in range(start, end + 1):
        if tuple(words[start:middle]) == (name,) if is_word else (name, start, middle) in live:
            for rest in _divisions(children[1:], words, middle, end, live):
                yield ((start, middle), *rest)


def inside_weights(grammar, words, rounds=2000):
    """β by the textbook's recurrence, repeated on each span until its cycles have converged.

    With `rounds=0` it stops as soon as it knows which values are zero.
    """
    rules = [(rule.parent, rule.children, Decimal(rule.weight)) for rule in grammar.rules]
    inside = {}
    for width in range(len(words) + 1):
        for start in range(len(words) - width + 1):
            end = start + width
            for _ in range(rounds or len(grammar.nonterminals) + 1):
                cell = Counter()
                for parent, children, weight in rules:
                    for spans in _divisions(children, words, start, end, inside):
                        cell[parent, start, end] += weight * math.prod(
                            inside[child.name, *span]
                            for child, span in zip(children, spans, strict=True)
                            if not child.is_word
                        )
                cell = +cell
                settled = all(v - inside.get(k, 0) <= v * Decimal("1e-20") for k, v in cell.items())
                inside.update(cell)
                if settled:
                    break
            else:
                assert not rounds, "the sums have not converged"
    return inside


def log(weight):
    return float(Decimal(weight).ln())


def log_prob(grammar, words):
    return log(inside_weights(grammar, words).get((grammar.start, 0, len(words)), 0))


def log_outside(grammar, words, symbol, start, end):
    """α is the probability of the sentence with the span replaced by a word only `symbol` emits."""
    marker = pk.Rule(symbol, (pk.Symbol("<hole>", is_word=True),))
    marked = pk.Grammar.from_rules([*grammar.rules, marker], grammar.start)
    return log_prob(marked, [*words[:start], "<hole>", *words[end:]])


def counts_by_enumeration(grammar, trees):
    total = sum(weight for _, weight, _ in trees)
    return [
        float(sum(weight * uses[rule] for _, weight, uses in trees) / total) if trees else 0.0
        for rule in range(len(grammar.rules))
    ]


def counts_by_differences(grammar, words, step=1e-6):
    """A rule's expected count is ∂ln Z/∂ln w."""
    counts = []
    for rule in range(len(grammar.rules)):
        sides = []
        for sign in 1, -1:
            weights = grammar.weights.copy()
            weights[rule] *= math.exp(sign * step)
            sides.append(log_prob(grammar.with_weights(weights), words))
        counts.append((sides[0] - sides[1]) / (2 * step))
    return counts
