"""RNA grammars, and their rewriting to read ambiguity codes and known structures.

A rule that begins and ends with a base pairs the two. Any other base in a rule is unpaired.
"""

from importlib.resources import files

import numpy as np

from pcfgkit.errors import GrammarError
from pcfgkit.model.arrays import Floats, sum_by
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.rna import BASES_OF, codes_of
from pcfgkit.model.rule import Rule, Symbol


def g6() -> Grammar:
    """The Knudsen–Hein grammar, trained on the structures of TORNADO's TrainSetA."""
    return Grammar.from_string(files("pcfgkit.rna").joinpath("g6.pcfg").read_text("utf-8"), "pcfg")


def _is_pair(rule: Rule) -> bool:
    return len(rule.children) > 1 and rule.children[0].is_word and rule.children[-1].is_word


class Reading:
    """A grammar in which each base matches every code that allows it, so that they are summed.

    If `marked`, a word is a code and its dot-bracket mark, which only a rule in that role matches.
    """

    def __init__(self, grammar: Grammar, marked: bool) -> None:
        for word in grammar.words:
            if codes_of(word) not in ("A", "C", "G", "U"):
                raise GrammarError(
                    f"the grammar has the word {word!r}, so it is not one of RNA; "
                    "use only the words A, C, G and U"
                )
        self._marked, self._size = marked, len(grammar.table)
        # The new names are numbers and marks, so that they cannot clash with the user's.
        self._name = {name: f"N{at}" for at, name in enumerate(grammar.nonterminals)}
        self._origins: dict[tuple[str, tuple[Symbol, ...]], list[int]] = {}
        self._pair_names: set[str] = set()
        mixed = {rule.parent for rule in grammar.rules if not _is_pair(rule)}
        for number, rule in enumerate(grammar.rules):
            self._rewrite(number, rule, rule.parent in mixed)
        rules = [Rule(parent, children) for parent, children in self._origins]
        self._table = Grammar.from_rules(rules).table
        links = [(at, each) for at, own in enumerate(self._origins.values()) for each in own]
        self._new, self._old = np.array(links).T
        self.pair_symbols = [self._table.nonterminal_index[name] for name in self._pair_names]
        """The nonterminals whose nodes are exactly the pairs."""
        self.shortest_loop = _shortest_loop(grammar)

    @staticmethod
    def of(grammar: Grammar, marked: bool) -> "Reading":
        plans = grammar.table.plans
        if (Reading, marked) not in plans:
            plans[Reading, marked] = Reading(grammar, marked)
        reading: Reading = plans[Reading, marked]
        return reading

    def _rewrite(self, number: int, rule: Rule, shares_parent: bool) -> None:
        parent, marks = self._name[rule.parent], "." * len(rule.children)
        if len(rule.children) == 1 and rule.children[0].is_word:
            self._emit(parent, rule.children[0].name, ".", number)
            return
        if _is_pair(rule):
            marks = f"({marks[2:]})"
            if shares_parent:
                self._add(parent, (Symbol(parent + "()"),), None)
                parent += "()"
            self._pair_names.add(parent)
        children = []
        for (name, is_word), mark in zip(rule.children, marks, strict=True):
            children.append(
                Symbol(name + mark * self._marked + "'" if is_word else self._name[name])
            )
            if is_word:
                self._emit(children[-1].name, name, mark, None)
        self._add(parent, tuple(children), number)

    def _emit(self, parent: str, base: str, mark: str, origin: int | None) -> None:
        for code, bases in BASES_OF.items():
            if codes_of(base) in bases:
                self._add(parent, (Symbol(code + mark * self._marked, True),), origin)

    def _add(self, parent: str, children: tuple[Symbol, ...], origin: int | None) -> None:
        origins = self._origins.setdefault((parent, children), [])
        if origin is not None:
            origins.append(origin)

    def grammar(self, original: Grammar) -> Grammar:
        """A new rule weighs as the rules that it stands for, or 1 if there are none."""
        weights = np.ones(len(self._table))
        weights[self._new] = self._sums(original)
        return Grammar(self._table, weights, start=self._name[original.start])

    def counts(self, original: Grammar, counts: Floats) -> Floats:
        """Share out the new rules' counts among the original ones, by weight."""
        sums = self._sums(original)
        shares = original.weights[self._old] / np.where(sums > 0, sums, 1)
        return sum_by(self._old, counts[self._new] * shares, self._size)

    def _sums(self, original: Grammar) -> Floats:
        return sum_by(self._new, original.weights[self._old], 0)[self._new]


def _shortest_loop(grammar: Grammar) -> float:
    """The fewest bases that any pair can enclose."""
    rules, shortest = list(grammar.rules), dict.fromkeys(grammar.nonterminals, np.inf)

    def length(rule: Rule) -> float:
        return sum(1 if is_word else shortest[name] for name, is_word in rule.children)

    while better := [rule for rule in rules if length(rule) < shortest[rule.parent]]:
        for rule in better:
            shortest[rule.parent] = min(shortest[rule.parent], length(rule))
    return min((length(rule) - 2 for rule in rules if _is_pair(rule)), default=np.inf)
