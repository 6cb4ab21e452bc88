"""Words with the tags that they must have."""

import logging
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Self

from pcfgkit.model.batch import Annotated, Batch
from pcfgkit.model.derived import per_table
from pcfgkit.model.lattice import Edge, with_edges
from pcfgkit.model.markov import tags_named
from pcfgkit.model.table import RuleTable

_MOST_NAMED = 20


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
        edges = [
            [
                Edge(at, at + 1, each[at], 1.0, tag.get(own))
                for at, own in enumerate(each.annotation)
            ]
            for each in sentences
        ]
        return with_edges(table, edges, plain)

    def why_no_parse(self, table: RuleTable) -> str | None:
        return "no tree has these tags; correct them, or read the words alone (--ignore-tags)"


def heeded_tags(table: RuleTable, sentences: Iterable[object]) -> dict[tuple[str, ...], str]:
    """Which of a word's tags holds under this grammar. Warns, once, of those that it lacks."""
    given = (each.annotation for each in sentences if isinstance(each, Tagged))
    chosen = {
        own: next((tag for tag in own if tags_named(table, tag).any()), "")
        for own in dict.fromkeys(chain.from_iterable(given))
    }
    lacking = dict.fromkeys(own[0] for own, tag in chosen.items() if own and not tag)
    if new := [tag for tag in lacking if tag not in _warned_of(table)]:
        _warned_of(table).update(new)
        logging.getLogger("pcfgkit").warning(
            "ignored the tags that the grammar lacks, so their words may take any tag: %s",
            ", ".join([*map(repr, new[:_MOST_NAMED]), *"…" * (len(new) > _MOST_NAMED)]),
        )
    return {own: tag for own, tag in chosen.items() if tag}


@per_table
def _warned_of(_: RuleTable) -> set[str]:
    return set()
