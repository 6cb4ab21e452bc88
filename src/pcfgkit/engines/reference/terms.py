"""The right-hand sides of the recurrences: each way to make an item out of smaller ones."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from math import prod
from typing import Any, NamedTuple

from pcfgkit.engines.reference.arithmetic import ONE
from pcfgkit.model.batch import ANY, NO_WORD, Batch
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import bears, tags_named
from pcfgkit.model.rewriting import coded_rules


class Word(NamedTuple):
    code: int
    parent: int


class Item(NamedTuple):
    symbol: Any
    """A nonterminal, a `Word`, or a tuple of those that ends some rule."""
    start: int
    end: int
    unmet: tuple[int, ...] = ()
    """The labels of this span's brackets or weights that no node above has met."""


class Term(NamedTuple):
    weight: Decimal
    children: tuple[Item, ...] = ()
    codes: tuple[int, ...] = ()
    """What it adds to a tree, as `base.WORD` says."""


@per_grammar
def rules_of(grammar: Grammar) -> list[list[tuple[int, Decimal, tuple[Any, ...]]]]:
    """Per parent, the number, weight and children of each rule that has weight."""
    rules: list[Any] = [[] for _ in grammar.nonterminals]
    for rule, parent, codes in coded_rules(grammar.table):
        if weight := Decimal(grammar.weights[rule]):
            children = tuple(Word(code, parent) if code < 0 else code for code in codes)
            rules[parent].append((rule, weight, children))
    return rules


class Terms:
    """For a batch of one sentence."""

    def __init__(self, grammar: Grammar, sentence: Batch) -> None:
        self.grammar, self.rules, self.length = grammar, rules_of(grammar), len(sentence.tokens)
        self._sentence, side = sentence, self.length + 1
        plain = [(at, at + 1, ANY, 1, word) for at, word in enumerate(sentence.tokens.tolist())]
        self._edges = defaultdict[tuple[int, int], list[Any]](list)
        for edge, (start, end, tag, weight, word) in enumerate(
            sentence.edges.values.tolist() if sentence.edges else plain
        ):
            self._edges[start, end].append((-2 - edge, tag, Decimal(weight), word))
        self._span_weights = sentence.span_weights().reshape(side, side, -1)
        self._brackets = defaultdict[tuple[int, int], tuple[int, ...]](tuple)
        if sentence.brackets and sentence.requires_nodes:
            for start, end, label in sentence.brackets.values.tolist():
                self._brackets[start, end] += (label,)
        self._labels = {
            (i, j): self._brackets.get((i, j)) or tuple((own[j] != 1).nonzero()[0].tolist())
            for i, own in enumerate(self._span_weights)
            for j in range(i + 1, side)
        }

    def item(self, symbol: Any, start: int, end: int) -> Item:
        """With no node above it on its span."""
        return Item(symbol, start, end, self._labels.get((start, end), ()))

    def shown(self, symbol: int, start: int, end: int) -> Item:
        """Whose β a chart shows. A bracket on its own span may be met by a node above it."""
        return Item(symbol, start, end) if self._brackets else self.item(symbol, start, end)

    def crosses_a_bracket(self, start: int, end: int) -> bool:
        return any(i < start < j < end or start < i < end < j for i, j in self._brackets)

    def of(self, item: Item) -> Iterator[Term]:
        if isinstance(item.symbol, int):
            return self._of_nonterminal(*item)
        return self._of_word(item) if isinstance(item.symbol, Word) else self._of_sequence(*item)

    def _of_nonterminal(
        self, symbol: int, i: int, j: int, unmet: tuple[int, ...]
    ) -> Iterator[Term]:
        """β_A(i, j) = Σ w(A → γ) · β_γ(i, j), after the node has met the labels that it can."""
        table, sentence, factor = self.grammar.table, self._sentence, ONE
        met = [label for label in unmet if bears(table, sentence.span_labels[label])[symbol]]
        if sentence.requires_nodes:
            unmet = unmet[1:] if met and met[0] == unmet[0] else unmet
        elif met:
            factor = prod((Decimal(self._span_weights[i, j, label]) for label in met), start=ONE)
            unmet = tuple(label for label in unmet if label not in met)
        for rule, weight, children in self.rules[symbol] if factor else ():
            if len(children) != 1 or isinstance(children[0], int):
                yield Term(factor * weight, (Item(_joined(children), i, j, unmet),), (rule,))
        for edge, tag, weight, word in self._edges_on(i, j, unmet):
            if factor * weight and (tag == ANY or tags_named(table, sentence.tags[tag])[symbol]):
                if word == NO_WORD:
                    yield Term(factor * weight, (), (len(table) + symbol, edge))
                for rule, own, children in self.rules[symbol]:
                    if children == (Word(~word, symbol),):
                        yield Term(factor * own * weight, (), (rule, edge))

    def _of_sequence(self, symbols: Any, i: int, j: int, unmet: tuple[int, ...]) -> Iterator[Term]:
        """β_Xγ(i, j) = Σ_k β_X(i, k) · β_γ(k, j)."""
        if not symbols:
            yield from [Term(ONE)] * (i == j)
            return
        first, rest = symbols[0], _joined(symbols[1:])
        yield Term(ONE, (Item(first, i, i), Item(rest, i, j, unmet)))
        if i < j:
            yield Term(ONE, (Item(first, i, j, unmet), Item(rest, j, j)))
        for k in () if unmet and self._sentence.requires_nodes else range(i + 1, j):
            yield Term(ONE, (self.item(first, i, k), self.item(rest, k, j)))

    def _of_word(self, item: Item) -> Iterator[Term]:
        for edge, tag, weight, word in self._edges_on(*item[1:]):
            if tag == ANY and weight and word == ~item.symbol.code:
                yield Term(weight, (), (edge,))

    def _edges_on(self, start: int, end: int, unmet: tuple[int, ...]) -> list[Any]:
        return [] if unmet and self._sentence.requires_nodes else self._edges[start, end]


def _joined(symbols: tuple[Any, ...]) -> Any:
    return symbols[0] if len(symbols) == 1 else symbols
