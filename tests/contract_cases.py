"""Small grammars of each shape and inputs of each kind, with their enumerated trees."""

import os
import random
from functools import cache
from itertools import count, product
from typing import NamedTuple

import enumerator
import numpy as np
from enumerator import LIGHT, Input, is_hidden, label_of
from strategies import mixed_rules, sentence_for

import pcfgkit as pk

SEEDS = range(*map(int, os.environ.get("PCFGKIT_CONTRACT_SEEDS", "1").split(":")))
"""Set that variable to a number, or to FIRST:LAST, for a longer search."""


def _typed(rng, rules, share=1.0):
    """From (parent, children) with words in lower case, leaving some out."""
    kept = [rule for at, rule in enumerate(rules) if not at or rng.random() < share]
    return [
        pk.Rule(parent, tuple(pk.Symbol(c, c.islower()) for c in children), rng.uniform(0.2, 1))
        for parent, children in kept
    ]


def _mixed(rng):
    return mixed_rules(rng, lambda: rng.uniform(0.2, 1))


def _renamed(rules, names):
    def symbol(child):
        return child if child.is_word else pk.Symbol(names.get(child.name, child.name))

    return [
        pk.Rule(names.get(rule.parent, rule.parent), tuple(map(symbol, rule.children)), rule.weight)
        for rule in rules
    ]


def _hidden(rng):
    """Symbols as `extract` and `refine` spell them."""
    spellings = ["A^<under1>S", "A^<sub1>0", "A^<sub1>1", "S^<sub1>0", "A^<part1><pool>"]
    names = [rng.choice(["S^<part1>A", "A^<under1>S^<part1>"]), *rng.sample(spellings, 2)]
    rules = rng.choice([_mixed, _dense_with_unaries, _chains])(rng)
    return _renamed(rules, dict(zip(rng.sample("ABC", 3), names, strict=True)))


def _chains(rng):
    """Many nodes on one span."""
    steps = _typed(rng, [("S", "A"), *product("SABC", "SABC")], 0.25)
    ends = _typed(rng, [*product("ABC", ["a", "b", "AB", "Ca", "SC", ""])], 0.3)
    return steps + ends


def _dense(rng):
    """Every binary rule over phrases and tags."""
    phrases, tags = rng.choice([("SA", "SA"), ("S", "BC"), ("SA", "B")])
    symbols = dict.fromkeys(phrases + tags)
    return _typed(rng, [*product(phrases, product(symbols, repeat=2)), *product(tags, "ab")])


def _dense_with_unaries(rng):
    binary = [*product("SA", product("AB", repeat=2))]
    unary = [("S", "A"), ("A", "B"), *rng.sample([("A", "S"), ("S", "B"), ("A", "A")], 1)]
    return _typed(rng, [*binary, *unary, *product("B", "ab"), *[("A", "a")] * rng.randrange(2)])


def _right_linear(rng):
    children = ["aS", "bS", "aA", "bA", "abA", "TA", "TS", "A", "S", "a", "b", "T", ""]
    return _typed(rng, [*product("SA", children)], 0.3) + _typed(rng, [*product("T", "ab")])


def _left_linear(rng):
    return [pk.Rule(r.parent, r.children[::-1], r.weight) for r in _right_linear(rng)]


def _hmm(rng):
    draw = np.random.default_rng(rng.randrange(2**32)).uniform
    hmm = pk.Hmm(*(draw(0.2, 1, shape) for shape in (2, (2, 2), (2, 2), 2)), words="ab")
    return hmm.to_grammar().rules


def _lexicon(rng):
    """A sentence is a row of words, each spelt with several letters."""
    spellings = ["a", "b", "ab", "ba", "aa", "aba", "bab", "abab"]
    top = rng.choice([["WS", "W"], ["SW", "W"], ["WS", ""]])
    return _typed(rng, [*product("S", top)]) + _typed(rng, [*product("W", spellings)], 0.7)


def _rna(rng):
    """Pairs both have a symbol of their own and share one, which may be hidden."""
    rules = [("S", "LS"), ("S", "L"), ("L", "P"), ("L", "a"), ("L", "u"), ("L", "g")]
    pairs = [("P", "aSu"), ("P", "uSa"), ("P", "gSu"), ("L", "gSu"), ("S", "aS"), ("P", "au")]
    names = {"P": rng.choice(["P", "L^<part1>"])}
    return [
        pk.Rule(
            r.parent, tuple(pk.Symbol(n.upper() if w else n, w) for n, w in r.children), r.weight
        )
        for r in _renamed(_typed(rng, rules) + _typed(rng, pairs, 0.7), names)
    ]


SHAPES = {
    make.__name__[1:]: make
    for make in (
        *(_mixed, _chains, _hidden, _dense, _dense_with_unaries),
        *(_right_linear, _left_linear, _hmm, _lexicon, _rna),
    )
}


def grammar_of(rng, shape):
    """Its total weight is finite, and each of its cycles has a light rule."""
    grammar = pk.Grammar.from_rules(SHAPES[shape](rng)).normalized()
    rules, weights, nullable = [*grammar.rules], 0.6 * grammar.weights, set()
    for _ in grammar.nonterminals:
        nullable |= {pk.Symbol(r.parent) for r in rules if nullable.issuperset(r.children)}
    below = {name: {name} for name in grammar.nonterminals}
    for number, rule in enumerate(rules):
        own = rule.children
        alone = [
            c.name
            for at, c in enumerate(own)
            if not c.is_word and nullable.issuperset(own[:at] + own[at + 1 :])
        ]
        reached = set().union(*(below[name] for name in alone))
        if rule.parent in reached:
            weights[number] *= LIGHT
        else:
            below = {a: b | reached if rule.parent in b else b for a, b in below.items()}
    return grammar.with_weights(weights)


def _plain(rng, grammar, words):
    return Input(tuple((at, at + 1, word, 1.0, None) for at, word in enumerate(words)))


def _weighted_edges(rng, grammar, words):
    edges = [
        (at, at + 1, each, rng.uniform(0.2, 3), None)
        for at, word in enumerate(words)
        for each in [word, *rng.sample([*grammar.words, "unknown"], rng.choice([0, 0, 1]))]
    ]
    edges += [(0, 1, rng.choice(grammar.words), 0.0, None)] * bool(words)
    return Input(tuple(rng.sample(edges, len(edges))))


def _tags(rng, grammar, words):
    plain, edges = _plain(rng, grammar, words), []
    for at, word in enumerate(words):
        tags = [symbol for edge, symbol, *_ in enumerator.readings(grammar, plain) if edge == at]
        for _ in range(rng.choice([1, 1, 2])):
            tag = rng.choice([None, *tags, *map(label_of, tags)])
            own = rng.choice([word, word, "unknown"]) if tag else word
            edges.append((at, at + 1, own, rng.uniform(0.2, 3), tag))
    return Input(tuple(edges))


def _wide_edges(rng, grammar, words):
    """Each word is stretched, and others cross it."""
    places = [0, *sorted(rng.sample(range(1, len(words) + 3), len(words)))]
    given = rng.choice([_plain, _weighted_edges, _tags])(rng, grammar, words)
    edges = [(places[start], places[end], *rest) for start, end, *rest in given.edges]
    for _ in range(2 * bool(words)):
        span = sorted(rng.sample(range(places[-1] + 1), 2))
        edges.append((*span, rng.choice(grammar.words), rng.uniform(0.2, 3), None))
    return Input(tuple(edges))


def _some_tree(rng, grammar, given):
    trees = enumerator.subtrees(grammar, given, 1)[grammar.start, 0, given.length]
    return rng.choice(trees) if trees else None


def _some_nodes(rng, grammar, given):
    tree = _some_tree(rng, grammar, given)
    return [node for node in (tree.nodes() if tree else ()) if node.start < node.end]


def _some_label(rng, node):
    return label_of(node.symbol) if is_hidden(node.symbol) or rng.random() < 0.8 else node.symbol


def _with_spans(rng, grammar, given, labelled):
    narrowest = rng.choice([1, 2])  # One word's span takes other paths.
    spans = {
        (*node[1:3], _some_label(rng, node) if labelled and rng.random() < 0.8 else None): (
            0.0 if rng.random() < chance_of_zero else rng.uniform(0.1, 5)
        )
        for chance_of_zero in (0.3, 0)
        for node in _some_nodes(rng, grammar, given)
        if node.end - node.start >= narrowest and rng.random() < 0.6
    }
    return given._replace(spans=tuple(spans.items()))


def _span_weights(rng, grammar, words):
    return _with_spans(rng, grammar, _plain(rng, grammar, words), False)


def _labelled_span_weights(rng, grammar, words):
    return _with_spans(rng, grammar, _plain(rng, grammar, words), True)


def _edges_and_spans(rng, grammar, words):
    return _with_spans(rng, grammar, rng.choice([_tags, _wide_edges])(rng, grammar, words), True)


def _labelled_brackets(rng, grammar, words, labelled=0.8, repeated=0.0):
    given, brackets = _plain(rng, grammar, words), []
    for node in _some_nodes(rng, grammar, given):
        if rng.random() < (0.1 if is_hidden(node.symbol) else 0.7):
            label = _some_label(rng, node) if rng.random() < labelled else None
            brackets += [(*node[1:3], label)] * (1 + (rng.random() < repeated))
    # With no label, a bracket says nothing around one word, the sentence or another bracket.
    said = {own[:2] for own in brackets if own[2]}
    bare = {own for own in brackets if own[:2] not in said and 1 < own[1] - own[0] < len(words)}
    return given._replace(brackets=(*(own for own in brackets if own[2]), *sorted(bare)))


def _brackets(rng, grammar, words):
    return _labelled_brackets(rng, grammar, words, labelled=0)


def _repeated_labels(rng, grammar, words):
    return _labelled_brackets(rng, grammar, words, labelled=1, repeated=0.25)


def _non_crossing(rng, grammar, words):
    spans = [
        (a, b, None) for b in range(len(words) + 1) for a in range(b - 1) if b - a < len(words)
    ]
    brackets = tuple(rng.sample(spans, min(len(spans), 1)))
    return _plain(rng, grammar, words)._replace(brackets=brackets, non_crossing=True)


_CODES = {"A": "A", "G": "G", "U": "U", "AG": "R", "AU": "W", "GU": "K", "AGU": "N"}


def _iupac_codes(rng, grammar, words):
    allowed = [rng.choice([word, *(own for own in _CODES if word in own)]) for word in words]
    edges = [
        (at, at + 1, w, 1.0, None)
        for at, own in enumerate(allowed)
        for w in grammar.words
        if w in own
    ]
    return Input(tuple(edges))


def _structures(rng, grammar, words):
    given = rng.choice([_plain, _iupac_codes])(rng, grammar, words)
    tree = _some_tree(rng, grammar, given)
    return given._replace(pairs=enumerator.pairs_of(tree) if tree else ())


KINDS = {
    make.__name__[1:]: make
    for make in (
        *(_plain, _weighted_edges, _tags, _wide_edges),
        *(_span_weights, _labelled_span_weights, _edges_and_spans),
        *(_brackets, _labelled_brackets, _repeated_labels, _non_crossing),
        *(_iupac_codes, _structures),
    )
}
_OF_RNA = "iupac_codes", "structures"
COMBINATIONS = [
    (shape, kind)
    for shape, kind in product(SHAPES, KINDS)
    if (shape == "rna") == (kind in _OF_RNA)
    # A label can only repeat round a cycle.
    and not (kind == "repeated_labels" and shape in ("dense", "hmm", "lexicon"))
]


def sentence_of(kind, given):
    """As a user would give it."""
    if kind in _OF_RNA:
        bases = (sorted(e[2] for e in given.edges if e[0] == at) for at in range(given.length))
        rna = pk.Rna("rna", "".join(_CODES["".join(own)] for own in bases), given.pairs)
        return pk.rna_corpus([rna]).sentences[0]
    words = tuple(edge[2] for edge in given.edges)
    if kind == "plain":
        return words
    if given.brackets:
        return pk.bracketed([(words, given.brackets)], non_crossing=given.non_crossing).sentences[0]
    return pk.Lattice(given.edges, {key[: 2 + bool(key[2])]: weight for key, weight in given.spans})


class Example(NamedTuple):
    sentence: tuple
    given: Input
    trees: dict
    """Each derivation's weight."""
    subtrees: dict

    @property
    def total(self):
        return sum(self.trees.values())

    @property
    def posteriors(self):
        total = self.total
        return [(tree, weight / total) for tree, weight in self.trees.items()]


def _is_of_kind(kind, given):
    if kind == "repeated_labels":
        return len(set(given.brackets)) < len(given.brackets)
    if "brackets" in kind or kind == "non_crossing":
        return given.brackets
    return given.spans if "span" in kind else given.edges or kind == "plain"


@cache
def case(shape, kind, seed):
    """A grammar with examples, longest first. Some are ambiguous, and some may have no tree."""
    rng = random.Random(f"{shape} {kind} {seed}")
    longest = 3 if "dense" in shape else 5 if shape in ("rna", "lexicon") else 4
    for attempt in count():
        assert attempt < 500, "no grammar has such examples"
        grammar, examples = grammar_of(rng, shape), []
        try:
            for at in range(20):
                words = sentence_for(rng, grammar, longest)
                if at % 2 or not set(words) <= set(grammar.words):
                    words = rng.choices(grammar.words, k=rng.randint(1, longest))
                given = KINDS[kind](rng, grammar, words)
                if _is_of_kind(kind, given) and all(given != each.given for each in examples):
                    found = enumerator.derivations(grammar, given)
                    if found[0] or all(each.trees for each in examples):
                        examples.append(Example(sentence_of(kind, given), given, *found))
                if len(examples) == 4:
                    break
        except enumerator.TooManyTreesError:
            continue
        if any(len(each.trees) > 1 and each.given.length > 2 for each in examples):
            if kind == "plain" and all(each.sentence for each in examples):
                examples.append(Example((), Input(()), *enumerator.derivations(grammar, Input(()))))
            return grammar, sorted(examples, key=lambda each: -each.given.length)
    return None
