"""Plain ways to the right answers about single trees."""

import math

from oracles import _divisions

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
