"""Numbers the symbols as kernels see them, and builds the lexicon."""

import numpy as np

from pcfgkit.engines.base import WORD
from pcfgkit.model.arrays import Ints, grouped
from pcfgkit.model.derived import per_table
from pcfgkit.model.table import RuleTable


class Symbols:
    """Phrasal symbols come first, led by the start symbol, and then tags.

    A tag's rules each emit one word. A word inside a longer rule becomes a tag of its own, with
    a lexicon entry of weight 1 that belongs to no rule.
    """

    def __init__(self, table: RuleTable, start: int, all_phrasal: bool) -> None:
        self.table = table
        is_lexical = table.lengths == 1
        is_lexical[is_lexical] = table.children[table.offsets[:-1][is_lexical]] < 0
        self.phrasal_rules = np.flatnonzero(~is_lexical)

        kind = np.full(len(table.nonterminals), 1 if all_phrasal else 2)
        kind[table.parents[self.phrasal_rules]] = 1
        kind[start] = 0
        self.nonterminal_of = np.argsort(kind, kind="stable")
        self.of_nonterminal = np.argsort(self.nonterminal_of)
        self.phrasal = int(np.count_nonzero(kind < 2))

        is_inner_word = (table.children < 0) & ~is_lexical[table.rule_of_child]
        inner_words, inner_tags = np.unique(~table.children[is_inner_word], return_inverse=True)
        self.count = len(kind) + len(inner_words)
        self.children = self.of_nonterminal[table.children.clip(min=0)]
        """The symbol of each entry of `table.children`, outside lexical rules."""
        self.children[is_inner_word] = len(kind) + inner_tags

        lexical = np.flatnonzero(is_lexical)
        words = np.concatenate([~table.children[table.offsets[lexical]], inner_words])
        emitters = self.of_nonterminal[table.parents[lexical]], np.arange(len(kind), self.count)
        # One more word, with no entries, stands for the unknown ones.
        order, self.entry_start = grouped(words, len(table.words) + 1)
        self.entry_count = np.diff(self.entry_start)
        self.entry_symbol = np.concatenate(emitters)[order]
        self.entry_rule = np.concatenate([lexical, np.full(len(inner_words), len(table))])[order]
        """Each lexicon entry's rule, or `len(table)` for none."""
        self.entry_codes = np.where(self.entry_rule < len(table), self.entry_rule, WORD)

    def parents(self, rules: Ints) -> Ints:
        return self.of_nonterminal[self.table.parents[rules]]

    def spread(self, by_nonterminal: Ints) -> Ints:
        """The same by symbol, with -1 for the tags that stand for words."""
        result = np.full(self.count, -1)
        result[self.of_nonterminal] = by_nonterminal
        return result


@per_table
def symbols_of(table: RuleTable, start: int, all_phrasal: bool) -> Symbols:
    return Symbols(table, start, all_phrasal)
