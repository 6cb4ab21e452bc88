"""How likely each labelled span and each word's tag is, in the labels that trees show."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.base import Query, Result, Want
from pcfgkit.engines.executor import Progress, for_each
from pcfgkit.model.arrays import Ints
from pcfgkit.model.batch import Batch
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.derived import per_table
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.lattice import Lattice
from pcfgkit.model.markov import is_part, node_label, pooled, shown_labels
from pcfgkit.model.table import RuleTable
from pcfgkit.model.tree import collector_paused


class SpanPosterior(NamedTuple):
    start: int
    end: int
    label: str
    posterior: float
    """The expected number of such nodes over `words[start:end]`."""


class TagPosterior(NamedTuple):
    start: int
    end: int
    word: str
    tag: str | None
    """None for a word that is one of several children."""
    posterior: float


@per_table
def numbered_labels(table: RuleTable) -> tuple[tuple[str, ...], Ints]:
    """The labels that trees show, and each nonterminal's among them, or -1 if it is hidden."""
    shown = shown_labels(table)
    labels = tuple(label for label in dict.fromkeys(shown) if label is not None)
    number = {None: -1} | {label: at for at, label in enumerate(labels)}
    return labels, np.array([number[label] for label in shown])


@per_table
def _numbered_tags(table: RuleTable) -> tuple[list[str | None], Ints]:
    """The same for a nonterminal right above a word, with a last place for none."""
    shown = [
        None if is_part(name) and not name.startswith(pooled(label)) else label
        for name, label in zip(table.nonterminals, map(node_label, table.nonterminals), strict=True)
    ]
    number = {tag: at for at, tag in enumerate(dict.fromkeys([*shown, None]))}
    return [*number], np.array([number[tag] for tag in [*shown, None]])


@takes_grammar
def span_posteriors(grammar: Grammar, sentence: Sentence) -> list[SpanPosterior]:
    """Each label on each span that some tree has, by start, widest and then likeliest first."""
    return span_posterior_lists(grammar, [sentence], threads=1)[0]


@takes_grammar
def tag_posteriors(grammar: Grammar, sentence: Sentence) -> list[TagPosterior]:
    """Each tag that some tree gives each word, from left to right and then likeliest first."""
    return tag_posterior_lists(grammar, [sentence], threads=1)[0]


@takes_grammar
def span_posterior_lists(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    least: float = 0.0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[list[SpanPosterior]]:
    """`span_posteriors` for each sentence, without those below `least`."""
    labels, columns = numbered_labels(grammar.table)
    names = np.array(labels, object)

    def read(result: Result, *_: object) -> Iterator[list[SpanPosterior]]:
        for chances in (spans.posteriors for spans in result.spans):
            start, end, label = places = np.nonzero((chances > 0) & (chances >= least))
            order = np.lexsort((-chances[places], -end, start))
            fields = (each[order].tolist() for each in (start, end, names[label], chances[places]))
            with collector_paused():
                rows = [*map(SpanPosterior._make, zip(*fields, strict=True))]
            yield rows

    encoded = encode(grammar.table, sentences)
    query = Query(Want.SPAN_POSTERIORS, columns, len(labels))
    return [each or [] for each in for_each(grammar, encoded, query, read, threads, progress)]


@takes_grammar
def tag_posterior_lists(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    least: float = 0.0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[list[TagPosterior]]:
    """`tag_posteriors` for each sentence, without those below `least`."""
    corpus, (tags, tag_of) = Corpus.of(sentences), _numbered_tags(grammar.table)

    def rows(result: Result, batch: Batch, at: int, place: int) -> list[TagPosterior]:
        leaves, words, edges = result.leaves[at], corpus.sentences[place], batch.edges
        starts, ends = leaves["edge"], leaves["edge"] + 1
        if edges:
            own = edges.values[edges.offsets[at] + leaves["edge"]]
            starts, ends = own["start"], own["end"]
        if isinstance(words, Lattice):
            read = words.words_on(leaves["edge"].tolist())
        else:
            read = [words[start] for start in starts.tolist()]
        sums: dict[tuple[int, int, str, int], float] = {}
        keys = zip(
            starts.tolist(), ends.tolist(), read, tag_of[leaves["symbol"]].tolist(), strict=True
        )
        for key, chance in zip(keys, leaves["chance"].tolist(), strict=True):
            sums[key] = sums.get(key, 0.0) + chance
        found = (TagPosterior(a, b, word, tags[t], p) for (a, b, word, t), p in sums.items())
        kept = (row for row in found if row.posterior >= least)
        return sorted(kept, key=lambda row: (row.start, -row.posterior))

    def read(result: Result, batch: Batch, places: Ints) -> list[list[TagPosterior]]:
        return [rows(result, batch, *each) for each in enumerate(places.tolist())]

    encoded, query = encode(grammar.table, corpus), Query(Want.LEAF_POSTERIORS)
    return [each or [] for each in for_each(grammar, encoded, query, read, threads, progress)]
