"""Reads NLTK's grammar syntax, and rules as textbooks and courses type them."""

import re

import numpy as np

from pcfgkit.errors import FormatError
from pcfgkit.formats.pcfg_draft import Draft
from pcfgkit.formats.pcfg_lines import draft_of
from pcfgkit.formats.pcfg_prose import refuse_examples
from pcfgkit.formats.pcfg_symbols import spell_nonterminal
from pcfgkit.formats.pcfg_weights import settle_weights
from pcfgkit.formats.pcfg_words import table_of
from pcfgkit.model.builder import without_repeats
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.rule import Rule
from pcfgkit.model.table import RuleTable


def read(text: str, source: str, start: str | None) -> Grammar:
    draft = draft_of(text, source)
    if not len(draft.parents):
        return Grammar.from_rules([])  # It says that there are none.
    pseudocounts = np.zeros(len(draft.parents))
    pseudocounts[list(draft.pseudocounts)] = list(draft.pseudocounts.values())
    table, weights, pseudocounts, constraints = without_repeats(
        _settled(draft, text, 1.0), draft.weights, pseudocounts, draft.marks
    )
    return Grammar(
        table, weights, pseudocounts, draft.start if start is None else start, constraints
    )


def rules_among(context: RuleTable, text: str, source: str, default_weight: float) -> list[Rule]:
    """The rules of a text that speaks of this table's nonterminals and words."""

    def spelled(field: re.Match[str]) -> str:
        """Rules print their nonterminals without escapes, even `#` and `''^S`."""
        is_name = field[0] in context.nonterminal_index and field[0] != "|"
        return spell_nonterminal(field[0], has_rules=True) if is_name else field[0]

    text = re.sub(r"""'[^'\s][^']*'(?!\S)|"[^"]+"(?!\S)|\S+""", spelled, text)
    draft = draft_of(text, source, context)
    if draft.start is not None:
        raise FormatError(f"{source} names a start symbol; choose it with with_start")
    if not len(draft.parents):
        return []
    rows = enumerate(
        zip(_settled(draft, text, default_weight), draft.weights.tolist(), strict=True)
    )
    return [
        Rule(*rule, weight, draft.pseudocounts.get(at, 0.0), *draft.marks.get(at, (False, None)))
        for at, (rule, weight) in rows
    ]


def _settled(draft: Draft, text: str, default_weight: float) -> RuleTable:
    refuse_examples(draft, text)
    settle_weights(draft)
    draft.weights = np.nan_to_num(draft.weights, nan=default_weight)
    return table_of(draft)
