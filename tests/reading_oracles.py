"""Reading measures from their definitions: by listing trees, and by plain iteration."""

import heapq
import math
from collections import Counter
from itertools import count

from prefix_oracles import masses, prefix_log_prob

import pcfgkit as pk

MORE = pk.Tree("…")


def entropy_of(weights):
    total = math.fsum(weights)
    return -math.fsum(w / total * math.log2(w / total) for w in weights if w)


def derivations(grammar, least):
    """Each leftmost derivation above this weight, as its weight and its (tag, word) leaves."""
    rules = {name: [r for r in grammar.rules if r.parent == name] for name in grammar.nonterminals}
    pending = [(1.0, (), ((pk.Symbol(grammar.start), None),))]
    while pending:
        weight, leaves, todo = pending.pop()
        if not todo:
            yield weight, leaves
            continue
        ((name, is_word), tag), rest = todo[0], todo[1:]
        if is_word:
            pending.append((weight, (*leaves, (tag or f"'{name}'", name)), rest))
            continue
        for rule in rules[name]:
            if weight * rule.weight > least:
                tag = name.partition("^")[0] if len(rule.children) == 1 else None
                below = tuple((child, tag) for child in rule.children)
                pending.append((weight * rule.weight, leaves, below + rest))


def entropy_by_differences(grammar, words, step=1e-4):
    """H = ln Z(1) − Z′(1)/Z(1), where Z(t) weighs the prefix with each weight to the power t."""
    low, at, high = (
        prefix_log_prob(grammar.with_weights(grammar.weights**power), words)
        for power in (1 - step, 1, 1 + step)
    )
    return (at - (high - low) / (2 * step)) / math.log(2)


def partial_trees(grammar, words):
    """Each derivation as far as the last word, heaviest first, as (weight, tree).

    No parent's weights may sum to more than 1. A node is grown a child at a time, and weighs as all
    of its rules that begin so until it is closed, so that no step makes a tree heavier.
    """
    mass = {name: float(value) for name, value in masses(grammar).items()}

    def rest(children):
        return math.prod(mass.get(name, 0) for name, is_word in children if not is_word)

    whole, begun, can_go_on = Counter(), Counter(), set()
    for rule in grammar.rules:
        if rule.weight * rest(rule.children):
            whole[rule.parent, rule.children] = rule.weight
            for size in range(len(rule.children) + 1):
                begun[rule.parent, rule.children[:size]] += rule.weight * rest(rule.children[size:])
                if size < len(rule.children):
                    can_go_on.add((rule.parent, rule.children[:size]))

    queue, arrival = [], count()

    def offer(closed, at, path):
        weight = closed * math.prod(begun[name, symbols] for name, symbols, _ in path)
        if weight:
            heapq.heappush(queue, (-weight, next(arrival), closed, at, path))

    offer(1.0, 0, ((grammar.start, (), ()),))
    while queue:
        weight, _, closed, at, path = heapq.heappop(queue)
        if at == len(words):
            below = ()
            for name, symbols, trees in reversed(path):
                below = (pk.Tree(name, trees + below + (MORE,) * ((name, symbols) in can_go_on)),)
            yield -weight, below[0]
            continue
        *above, (name, symbols, trees) = path
        word = pk.Symbol(words[at], is_word=True)
        offer(closed, at + 1, (*above, (name, (*symbols, word), (*trees, words[at]))))
        for child in grammar.nonterminals:
            offer(
                closed, at, (*above, (name, (*symbols, pk.Symbol(child)), trees), (child, (), ()))
            )
        if above:
            parent = *above[-1][:2], (*above[-1][2], pk.Tree(name, trees))
            offer(closed * whole[name, symbols], at, (*above[:-1], parent))
