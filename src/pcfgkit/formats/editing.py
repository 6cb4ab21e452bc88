"""Finding and changing a grammar's rules by their text."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from itertools import count
from numbers import Real
from typing import Any

import numpy as np

from pcfgkit.errors import FormatError, GrammarError, UsageError
from pcfgkit.formats import pcfg_reader
from pcfgkit.formats.lines import excerpt
from pcfgkit.formats.spelling import ARROW_PATTERN
from pcfgkit.model.arrays import Ints, grouped, sum_by
from pcfgkit.model.constraints import Constraints
from pcfgkit.model.derived import per_table
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import is_markovized, node_label
from pcfgkit.model.rule import Rule, Symbol, checked_rules
from pcfgkit.model.table import RuleTable

Rules = str | Rule | Iterable[str | Rule]
"""Rules as text or as `Rule`s. A parent's name alone stands for all its rules."""

_SHORTLIST = 100


def find(grammar: Grammar, *rules: Rules) -> list[int]:
    """The places in `rules` and `weights` of rules like "NP -> NP PP", or of all of "NP"'s."""
    return [place for item in _items(rules) for place in _lookup(grammar.table, item)[0]]


def rule(grammar: Grammar, text: str) -> Rule:
    """The one rule that is written so, with its weight."""
    if len(places := find(grammar, text)) != 1:
        raise UsageError(f"{text!r:.80} names {len(places):,} rules; name one, or use find")
    return grammar.rules[places[0]]


def reweighted(grammar: Grammar, weights: str | Mapping[Any, float]) -> Grammar:
    """With "NP -> NP PP [0.3]" or {"NP -> NP PP": 0.3}. Other weights stay as they are."""
    if not isinstance(weights, str | Mapping):
        raise UsageError(
            f"got a {type(weights).__name__} for the weights; pass a dict like {{'A -> B': 0.5}}"
        )
    changed = grammar.weights.copy()
    for item in _items([weights]):
        places, stated = _lookup(grammar.table, item)
        new = stated if isinstance(weights, str) else [weights[item]]
        if not all(isinstance(each, Real) and not np.isnan(float(each)) for each in new):
            raise UsageError(f"{excerpt(str(item))} has no new weight; give a number, like [0.5]")
        changed[places] = new
    return grammar.with_weights(changed)


def with_frozen(grammar: Grammar, *rules: Rules) -> Grammar:
    """Training will leave these rules' weights as they are, or as the text gives them."""
    return _constrained(grammar, rules, frozen=True)


def with_tied(grammar: Grammar, *rules: Rules) -> Grammar:
    """Training will give one weight to these rules, and to any that are tied to them."""
    return _constrained(grammar, rules, tied=True)


def with_free(grammar: Grammar, *rules: Rules) -> Grammar:
    """These rules are neither frozen nor tied."""
    return _constrained(grammar, rules)


def _constrained(
    grammar: Grammar, given: Iterable[Rules], frozen: bool = False, tied: bool = False
) -> Grammar:
    places, weights = list[int](), grammar.weights.copy()
    for item in _items(given):
        found, stated = _lookup(grammar.table, item)
        places += found
        weights[found] = np.where(np.isnan(stated), weights[found], stated)
    flags, ties, names = grammar.constraints
    flags, ties = flags.copy(), ties.copy()
    flags[places] = frozen
    if tied:
        if len(set(places)) < 2:
            raise UsageError("a tie needs two rules or more; name them all in one call")
        ties[(ties >= 0) & np.isin(ties, ties[places])] = len(names)
        names = (*names, next(f"tie{n}" for n in count(1) if f"tie{n}" not in names))
    ties[places] = len(names) - 1 if tied else -1
    constraints = Constraints(flags, ties, names).only(np.arange(len(ties)))
    return Grammar(grammar.table, weights, grammar.pseudocounts, grammar.start, constraints)


def without_rules(grammar: Grammar, *rules: Rules) -> Grammar:
    """Without these rules, and without the symbols that only they had."""
    kept = np.delete(np.arange(len(grammar.table)), find(grammar, *rules))
    table, constraints = grammar.table.only(kept).trimmed(), grammar.constraints.only(kept)
    weights, pseudocounts = grammar.weights[kept], grammar.pseudocounts[kept]
    return Grammar(table, weights, pseudocounts, grammar.start, constraints)


def with_rules(grammar: Grammar, *rules: Rules) -> Grammar:
    """With new rules after its own. A new word needs quotes."""
    old, items = grammar.table, _items(rules)
    if not items:
        return grammar
    texts = [item for item in items if isinstance(item, str)]
    new = _read(old, "\n".join(texts), 1.0) if texts else []
    parents = {*old.nonterminals, *(rule.parent for rule in new)}
    new += checked_rules([item for item in items if isinstance(item, Rule)], parents)
    parents.update(rule.parent for rule in new)
    added = Grammar.from_rules(new)
    for rule in added.rules:
        if _place(old, rule) is not None:
            raise GrammarError(f"the grammar already has {rule}; change it with reweighted")
        for name in (name for name, is_word in rule.children if not (is_word or name in parents)):
            raise GrammarError(
                f"{name!r} in {rule} is new and has no rules; {_guess(name, parents)}"
                "put a new word in quotes, and give a new nonterminal its rules in the same call"
            )
    return Grammar(
        old.plus(added.table),
        np.append(grammar.weights, added.weights),
        np.append(grammar.pseudocounts, added.pseudocounts),
        grammar.start,
        grammar.constraints.plus(added.constraints),
    )


def _items(given: Iterable[Rules]) -> list[str | Rule]:
    items: list[Any] = []
    for each in given:
        items += [each] if isinstance(each, str | Rule) or not isinstance(each, Iterable) else each
    for item in items:
        if not isinstance(item, str | Rule):
            raise UsageError(f"{item!r:.80} names no rule; pass text like 'NP -> NP PP', or a Rule")
    return items


def _read(table: RuleTable, text: str, default_weight: float) -> list[Rule]:
    if rules := pcfg_reader.rules_among(table, text, excerpt(text), default_weight):
        return rules
    raise FormatError(f"{excerpt(text)} holds no rule; write one like `NP -> NP PP`")


def _lookup(table: RuleTable, item: str | Rule) -> tuple[list[int], list[float]]:
    """The places of the rules that it names, and the weights in its text, or NaN."""
    if isinstance(item, Rule):
        rules = [*checked_rules([item._replace(weight=np.nan)], table.nonterminal_index.keys())]
    elif item.strip() in _parents_by_name(table):
        is_named = np.isin(table.parents, _parents_by_name(table)[item.strip()])
        return np.flatnonzero(is_named).tolist(), [np.nan]
    elif len(item.split()) == 1 and not re.search(ARROW_PATTERN, item):
        raise GrammarError(
            f"the grammar has no rules for {excerpt(item)}; {_guess(item, _parents_by_name(table))}"
            "name a parent, or write a rule like `NP -> NP PP`"
        )
    else:
        rules = _read(table, item, np.nan)
    places = []
    for rule in rules:
        if (place := _place(table, rule)) is None:
            raise GrammarError(f"the grammar has no rule {rule}; {_remedy(table, rule)}")
        if isinstance(item, str) and (rule.frozen or rule.tie or rule.pseudocount):
            raise UsageError(
                f"only a new rule may have more than a weight in its brackets, and {rule} is not "
                "new; use with_frozen or with_tied, or remove it and add it again"
            )
        places.append(place)
    return places, [rule.weight for rule in rules]


@per_table
def _by_parent(table: RuleTable) -> tuple[Ints, Ints]:
    return grouped(table.parents, len(table.nonterminals))


@per_table
def _parents_by_name(table: RuleTable) -> dict[str, list[int]]:
    """A treebank's label names all the symbols that were made from it."""
    named: dict[str, list[int]] = {}
    for code in np.flatnonzero(np.bincount(table.parents)).tolist():
        for name in {table.nonterminals[code], node_label(table.nonterminals[code])}:
            named.setdefault(name, []).append(code)
    return named


def _place(table: RuleTable, rule: Rule) -> int | None:
    parent, *codes = map(table.code_of, (Symbol(rule.parent), *rule.children))
    if parent is None or None in codes:
        return None
    order, offsets = _by_parent(table)
    rules = order[offsets[parent] : offsets[parent + 1]]
    rules = rules[table.lengths[rules] == len(codes)]
    for at, code in enumerate(codes):
        rules = rules[table.children[table.offsets[rules] + at] == code]
    return int(rules[0]) if len(rules) else None


def _guess(name: str, names: Iterable[str]) -> str:
    by_case = {each.casefold(): each for each in names}
    near = get_close_matches(name.casefold(), by_case, 1)
    return f"did you mean {by_case[near[0]]!r}? If not, " if near else ""


def _remedy(table: RuleTable, rule: Rule) -> str:
    """Spelling picks the nearest rules, from those that share the most symbols with this one."""
    labels = _parents_by_name(table)

    def codes_like(symbol: Symbol) -> list[int]:
        name = symbol.name
        if name not in labels and name not in table.word_index:
            name = [*get_close_matches(name, [*labels, *table.words], 1), name.upper()][0]
        word = table.code_of(Symbol(name, is_word=True))
        return labels.get(name, []) + ([] if word is None else [word])

    is_shared = np.isin(table.children, [c for each in rule.children for c in codes_like(each)])
    scores = sum_by(table.rule_of_child, is_shared.astype(float), len(table))
    scores -= np.abs(table.lengths - len(rule.children)) * 1.25
    scores += np.isin(table.parents, codes_like(Symbol(rule.parent))) * 1.5
    best = np.argpartition(-scores, min(_SHORTLIST, len(table) - 1))[:_SHORTLIST].tolist()
    shown = {str(each).casefold(): f"`{each}`" for each in (Rule(*table[at]) for at in best)}
    near = [shown[each] for each in get_close_matches(str(rule).casefold(), shown, cutoff=0.3)]
    split = "its symbols split the treebank's labels, so " * is_markovized(table)
    return split + (f"did you mean {' or '.join(near)}?" if near else "look in its .rules")
