"""Words with the tags that they must have."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Self

from pcfgkit.errors import UsageError
from pcfgkit.model.batch import Annotated, Batch
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.lattice import warn_once, with_edges
from pcfgkit.model.markov import tags_named
from pcfgkit.model.table import RuleTable
from pcfgkit.model.tree import collector_paused


class Tagged(Annotated):
    """Each word is read by the first of its tags that the grammar has. With none, it is free."""

    annotation: tuple[tuple[str, ...], ...]
    """Each word's tags, one from each tag set."""

    @property
    def kind(self) -> object:
        return Tagged if any(self.annotation) else None

    @classmethod
    def batch(cls, table: RuleTable, sentences: Sequence[Self], plain: Batch) -> Batch:
        tag = heeded_tags(table, sentences)
        if not tag:
            return plain
        with collector_paused():
            edges = [
                [
                    (at, at + 1, each[at], 1.0, tag.get(own))
                    for at, own in enumerate(each.annotation)
                ]
                for each in sentences
            ]
            return with_edges(table, edges, plain)

    def why_no_parse(self, table: RuleTable) -> str | None:
        return "no tree has these tags; correct them, or read the words alone (--ignore-tags)"


def words_alone(sentences: Iterable[Sentence]) -> Corpus:
    """For questions about the words themselves. Warns of tags, and refuses anything more."""
    corpus = Corpus.of(sentences)
    kinds = {each.kind for each in corpus if isinstance(each, Annotated)} - {None}
    if kinds - {Tagged}:
        raise UsageError(
            "these figures are for plain words, not lattices, brackets or RNA records; "
            "pass the words alone, such as the leaves of each sentence's best tree"
        )
    if not kinds:
        return corpus
    logging.getLogger("pcfgkit").warning(
        "ignored the tags, as these figures are for the words alone"
    )
    return replace(corpus, sentences=tuple(map(tuple, corpus)))


def heeded_tags(table: RuleTable, sentences: Iterable[object]) -> dict[tuple[str, ...], str]:
    """Which of a word's tags holds under this grammar. Warns, once, of those that it lacks."""
    given = (each.annotation for each in sentences if isinstance(each, Tagged))
    chosen = {
        own: next((tag for tag in own if tags_named(table, tag).any()), "")
        for own in dict.fromkeys(chain.from_iterable(given))
    }
    lacking = (own[0] for own, tag in chosen.items() if own and not tag)
    problem = "ignored the tags that the grammar lacks, so their words may take any tag"
    warn_once(table, problem, lacking)
    return {own: tag for own, tag in chosen.items() if tag}
