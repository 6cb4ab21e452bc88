"""Refusing to guess what a file's blank lines mean."""

from pcfgkit.analysis.graphs import derivable, rules_where_all
from pcfgkit.errors import UsageError
from pcfgkit.model.corpus import Corpus
from pcfgkit.model.grammar import Grammar


def check_blank_lines(grammar: Grammar, sentences: object) -> None:
    """A blank line that was skipped unasked may be a sentence, if the grammar derives it."""
    if not isinstance(sentences, Corpus) or sentences.skipped_blank is None:
        return
    table = grammar.table
    if table.lengths.all():
        return
    wordless = rules_where_all(table, table.children >= 0) & (grammar.weights > 0)
    if derivable(table, wordless)[grammar.start_index]:
        raise UsageError(
            f"{sentences.skipped_blank} is blank, and the grammar derives the empty sentence, so "
            "it may be one; say which with --empty-sentences or --skip-blank-lines (in Python, "
            "read with empty_sentences=True or False)"
        )
