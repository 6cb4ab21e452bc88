"""A table's rules as text, without an object per rule."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from pcfgkit.model.rule import spell_word
from pcfgkit.model.table import RuleTable

ARROWS = frozenset("→⟶⇒⟹➔➝➞➜⇾⭢↦⩴\uf0ae\uf0e0") | {
    *("->", "-->", "--->", "=>", "==>", "::=", ":=", "\\to", "\\rightarrow"),
    *("–>", "—>", "−>", "−→", "-→", "=⇒"),
}
"""What people type between a parent and its children, and what editors and PDFs make of it."""
ARROW_PATTERN = "|".join(
    re.escape(arrow) + r"\b" * arrow[-1].isalpha()
    for arrow in sorted(ARROWS, key=lambda arrow: (-len(arrow), arrow))
)


def spelled_rules(
    table: RuleTable, nonterminals: Sequence[str], words: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Each rule's parent and its space-separated children, given each symbol's spelling."""
    spellings = np.array([*nonterminals, *reversed(words)], object)
    children = spellings[table.children].tolist()
    spans = pairwise(table.offsets.tolist())
    for parent, (start, end) in zip(spellings[table.parents].tolist(), spans, strict=True):
        yield parent, " ".join(children[start:end])


def rule_texts(table: RuleTable, nonterminals: Sequence[str]) -> Iterator[str]:
    """Each rule as `A -> B 'c'`, given each nonterminal's spelling."""
    for parent, children in spelled_rules(table, nonterminals, [*map(spell_word, table.words)]):
        yield f"{parent} -> {children}" if children else f"{parent} ->"


def parent_names(table: RuleTable) -> set[str]:
    """The nonterminals that have rules."""
    return {table.nonterminals[code] for code in np.flatnonzero(np.bincount(table.parents))}
