"""Slow, plain ways to the right answers. They share no code with the kernels."""

import math
from collections import Counter
from decimal import Decimal, localcontext
from functools import cache

import pcfgkit as pk


class InfinitelyAmbiguousError(Exception):
    pass


def all_trees(grammar, words):
    """Every tree of the words, as (tree, weight, uses of each rule). Weights are `Decimal`."""
    rules = [(number, rule) for number, rule in enumerate(grammar.rules) if rule.weight]
    live = {key for key, value in inside_weights(grammar, words, 0, in_use=True).items() if value}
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


def inside_weights(grammar, words, rounds=2000, in_use=False):
    """β by the textbook's recurrence, repeated on each span until its cycles have converged.

    With `rounds=0` it stops as soon as it knows which values are zero. `in_use` leaves out the
    symbols that are in no tree, whose sums may diverge.
    """
    rules = [(rule.parent, rule.children, Decimal(rule.weight)) for rule in grammar.rules]
    rules, inside = rules_in_use(grammar) if in_use else rules, {}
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
    return log(inside_weights(grammar, words, in_use=True).get((grammar.start, 0, len(words)), 0))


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


def _closed(rules, holds):
    """The least set of parents for whose rules `holds(children, that set)`."""
    found = set()
    while more := {parent for parent, children, _ in rules if holds(children, found)} - found:
        found |= more
    return found


def rules_in_use(grammar):
    """(parent, children, weight) of the rules in the start symbol's finite trees."""

    def ends(children, ending):
        return all(is_word or name in ending for name, is_word in children)

    rules = [(r.parent, r.children, Decimal(r.weight)) for r in grammar.rules if r.weight]
    ending = _closed(rules, ends)
    rules, used = [rule for rule in rules if ends(rule[1], ending)], {grammar.start}
    for _ in grammar.nonterminals:
        used |= {c.name for rule in rules if rule[0] in used for c in rule[1] if not c.is_word}
    return [rule for rule in rules if rule[0] in used]


def _emitters(rules):
    return _closed(rules, lambda children, known: any(w or name in known for name, w in children))


def _unary_steps(rules, empty, among):
    """(parent, child, weight) for each way to give one child all of a rule's words."""
    for parent, children, weight in rules:
        for place, (name, is_word) in enumerate(children):
            if parent in among and name in among and not is_word:
                yield parent, name, weight * _empty(children[:place] + children[place + 1 :], empty)


def _empty(children, empty):
    return math.prod(0 if is_word else empty[name] for name, is_word in children)


def _all_paths(steps, among, slack=Decimal("1e-15")):
    """The weight of all paths from each symbol to each (Kleene), or None if one is infinite."""
    paths = Counter()
    for parent, child, weight in steps:
        paths[parent, child] += weight
    for k in sorted(among):
        if paths[k, k] >= 1 - slack:
            return None
        loops = 1 / (Decimal(1) - paths[k, k])
        paths += {(i, j): paths[i, k] * loops * paths[k, j] for i in among for j in among}
    return paths


def _empty_weights(rules):
    """By Newton's method, which also gets near a double root. None if one is infinite."""
    nullable = _closed(rules, lambda own, known: all(not w and name in known for name, w in own))
    empty = Counter()
    with localcontext(prec=60):
        for _ in range(200):
            lacking = Counter({name: -empty[name] for name in nullable})
            for parent, children, weight in rules:
                lacking[parent] += weight * _empty(children, empty)
            if all(lacking[name] <= empty[name] * Decimal("1e-15") for name in nullable):
                return empty
            if (paths := _all_paths(_unary_steps(rules, empty, nullable), nullable)) is None:
                return None
            lacking = +lacking
            for i in nullable:
                empty[i] += lacking[i] + sum(paths[i, j] * lacking[j] for j in nullable)
    raise AssertionError("Newton's method has not converged")


def diverges(grammar):
    """Whether the trees of some sentence have infinite total weight."""
    rules = rules_in_use(grammar)
    empty, emitters = _empty_weights(rules), _emitters(rules)
    return empty is None or _all_paths(_unary_steps(rules, empty, emitters), emitters) is None


def counts_diverge(grammar):
    """Whether some sentence has no expected counts, as when empty trees have no expected size."""
    if diverges(grammar):
        return True
    rules = rules_in_use(grammar)
    empty = _empty_weights(rules)
    return _all_paths(_unary_steps(rules, empty, +empty), +empty, Decimal("1e-6")) is None


def mass_diverges(grammar):
    """Whether all the sentences together have infinite weight."""
    rules = [(p, [c for c in own if not c.is_word], w) for p, own, w in rules_in_use(grammar)]
    return _empty_weights(rules) is None


def best_diverges(grammar):
    """Whether some sentence has no heaviest tree, because a cycle gains weight."""
    rules = rules_in_use(grammar)

    def keeps_rising(best, offers):
        for _ in range(len(grammar.nonterminals) + 2):
            better = [(k, v) for k, v in offers() if v > best[k] * (1 + Decimal("1e-12"))]
            for name, value in better:
                best[name] = max(best[name], value)
        return bool(better)

    empty, emitters = Counter(), _emitters(rules)
    if keeps_rising(empty, lambda: [(p, w * _empty(own, empty)) for p, own, w in rules]):
        return True
    steps, chain = list(_unary_steps(rules, empty, emitters)), Counter(emitters)
    return keeps_rising(chain, lambda: [(p, w * chain[child]) for p, child, w in steps])


def is_refused(should_be, call, *arguments, **options):
    """Checks that the call raises `DivergenceError` if it should, and only then."""
    try:
        call(*arguments, **options)
    except pk.DivergenceError:
        assert should_be, "the grammar was refused, though it converges"
        return True
    assert not should_be, "the grammar diverges, but was not refused"
    return False
