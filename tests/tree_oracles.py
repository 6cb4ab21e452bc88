"""Plain ways to the right answers about single trees."""

import math

from oracles import _divisions
from strategies import mixed_rules

import pcfgkit as pk


def log_weight_of(grammar, tree):
    weights = {(rule.parent, rule.children): rule.weight for rule in grammar.rules}
    return math.fsum(
        math.log(weights[node.label, tuple(map(_symbol, node.children))])
        for node in tree.subtrees()
    )


def _symbol(node):
    return pk.Symbol(node, is_word=True) if isinstance(node, str) else pk.Symbol(node.label)


def best_log_weight(grammar, words):
    """The textbook's recurrence, repeated on each span often enough for any chain."""
    best, rules = {}, [rule for rule in grammar.rules if rule.weight]
    for width in range(len(words) + 1):
        for start in range(len(words) - width + 1):
            for rule in rules * (len(grammar.nonterminals) + 1):
                item = rule.parent, start, start + width
                for spans in list(_divisions(rule.children, words, *item[1:], best)):
                    log = math.log(rule.weight) + sum(
                        best[child.name, *span]
                        for child, span in zip(rule.children, spans, strict=True)
                        if not child.is_word
                    )
                    best[item] = max(log, best.get(item, log))
    return best.get((grammar.start, 0, len(words)), -math.inf)


def unweighted_grammar(rng):
    """Every tree ties, and every cycle is free."""
    grammar = pk.Grammar.from_rules(mixed_rules(rng, lambda: 1.0))
    return grammar.with_weights(grammar.weights > 0)


def brackets_of(tree):
    """(label, start, end) of each node over some words, apart from the root and the tags."""
    found = []

    def visit(node, start):
        end = start
        for child in node.children:
            end = end + 1 if isinstance(child, str) else visit(child, end)
        is_tag = len(node.children) == 1 and isinstance(node.children[0], str)
        if end > start and not is_tag and node is not tree:
            found.append((node.label, start, end))
        return end

    visit(tree, 0)
    return found
