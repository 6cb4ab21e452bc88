"""Reads NLTK's grammar syntax, and rules as textbooks and courses type them."""

import numpy as np

from pcfgkit.formats.pcfg_lines import draft_of
from pcfgkit.formats.pcfg_weights import settle_weights
from pcfgkit.formats.pcfg_words import table_of
from pcfgkit.model.builder import without_repeats
from pcfgkit.model.grammar import Grammar


def read(text: str, source: str, start: str | None) -> Grammar:
    draft = draft_of(text, source)
    if not len(draft.parents):
        return Grammar.from_rules([])  # It says that there are none.
    settle_weights(draft)
    pseudocounts = np.zeros(len(draft.parents))
    pseudocounts[list(draft.pseudocounts)] = list(draft.pseudocounts.values())
    table, weights, pseudocounts, constraints = without_repeats(
        table_of(draft), draft.weights, pseudocounts, draft.marks
    )
    return Grammar(
        table, weights, pseudocounts, draft.start if start is None else start, constraints
    )
