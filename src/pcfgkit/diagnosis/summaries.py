"""What each subcategory stands for: its likeliest words or rules."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from pcfgkit.diagnosis.examples import example_phrases
from pcfgkit.errors import UsageError
from pcfgkit.model.arrays import offsets_of, sum_by
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.markov import Subcategory, is_part, node_label
from pcfgkit.model.rule import Rule
from pcfgkit.model.table import RuleTable
from pcfgkit.model.unknown import composed
from pcfgkit.model.uses import expected_uses

_MARKER = re.compile(r"\^<(under|part)1>")
_MOST_EXAMPLES = 3


class Summary(NamedTuple):
    """One subcategory. A symbol that is not split is its label's only one."""

    label: str
    """Such as `NP`; `@NP` is some of an NP's children, and `NP^S` is an NP under an S."""
    member: str
    """Which grammar of a product it belongs to, or ""."""
    path: str
    """The side taken at each split, such as "010"."""
    symbol: str
    """Its name in the grammar."""
    share: float
    """Its part of the label's expected uses in the member's trees."""
    rules: tuple[Rule, ...]
    """From the likeliest, in labels, with probabilities summed over the children's splits."""
    examples: tuple[tuple[str, ...], ...] = ()
    """A few typical phrases of two or more words that it derives."""


@takes_grammar
def summarize(grammar: Grammar, labels: Iterable[str] | str = (), *, top: int = 5) -> list[Summary]:
    """The `top` likeliest words or rules of each subcategory, by label, member and path.

    Args:
        labels: Those to show, in order; all by default. `NP` brings `@NP` and `NP^S` with it.
    """
    if top < 1:
        raise UsageError(f"top is {top}; use 1 or more")
    subs = [Subcategory.of(name) or Subcategory(name, "") for name in grammar.nonterminals]
    chosen = _chosen(subs, [labels] if isinstance(labels, str) else list(labels))
    uses, totals = expected_uses(grammar).tolist(), dict[tuple[str, str], float]()
    for (category, _, member), used in zip(subs, uses, strict=True):
        totals[category, member] = totals.get((category, member), 0) + used

    merged = _with_merged_children(grammar.table, subs)
    weights = sum_by(merged.first_copies(), grammar.normalized().weights, len(merged))
    order = np.flatnonzero((weights > 0) & np.isin(merged.parents, chosen))
    order = order[np.lexsort((-weights[order], merged.parents[order]))]
    offsets = offsets_of(np.bincount(merged.parents[order], minlength=len(subs)))

    examples = example_phrases(grammar, min(top, _MOST_EXAMPLES))

    def summary(symbol: int) -> Summary:
        category, path, member = subs[symbol]
        best = order[offsets[symbol] : offsets[symbol + 1]][:top].tolist()
        rules = tuple(Rule(*merged[rule], float(weights[rule])) for rule in best)
        name, share = grammar.nonterminals[symbol], uses[symbol] / totals[category, member]
        return Summary(
            merged.nonterminals[symbol], member, path, name, share, rules, examples(symbol)
        )

    return [*map(summary, chosen)]


def _readable(category: str) -> str:
    def mark(match: re.Match[str]) -> str:
        return "^" if match[1] == "under" else ":" * (match.end() < len(category))

    return "@" * is_part(category) + _MARKER.sub(mark, category)


def _natural(name: str) -> list[str]:
    """A key that sorts T2 before T10. The name comes last, to keep T02 and T2 apart."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name]


def _chosen(subs: list[Subcategory], labels: list[str]) -> list[int]:
    def place(symbol: int) -> tuple[list[str], list[str], list[str], str]:
        category, path, member = subs[symbol]
        return _natural(node_label(category)), _natural(category), _natural(member), path

    order = sorted(range(len(subs)), key=place)
    named: dict[str, list[int]] = {}
    for symbol in order:
        category = subs[symbol].category
        for name in dict.fromkeys([node_label(category), _readable(category)]):
            named.setdefault(composed(name), []).append(symbol)
    for label in labels:
        if composed(label) not in named:
            raise UsageError(f"the grammar has no label {label!r}; {_remedy(label, named)}")
    picked = dict.fromkeys(symbol for label in labels for symbol in named[composed(label)])
    return list(picked) if labels else order


def _remedy(label: str, names: Iterable[str]) -> str:
    by_case = {name.casefold(): name for name in names}
    if near := get_close_matches(label.casefold(), by_case, cutoff=0.5):
        return f"did you mean {' or '.join(repr(by_case[name]) for name in near)}?"
    return "name no label to see them all"


def _with_merged_children(table: RuleTable, subs: list[Subcategory]) -> RuleTable:
    """The same rules, named by labels, with each child replaced by the first of its category."""
    categories = np.array([sub.category for sub in subs], object)
    _, first, category = np.unique(categories, return_index=True, return_inverse=True)
    children = np.where(table.children < 0, table.children, first[category][table.children.clip(0)])
    names = [*map(_readable, categories)]
    return RuleTable(names, table.words, table.parents, table.offsets, children)
