"""The probability of each word of a sentence, given all the others.

With word v at position i, the sentence weighs Σ_T α_T(i, i + 1) · w(T → v), and α does not depend
on v. An outside pass skips the tags that cannot read the word that is there, so every position also
gets a wildcard that all tags read, with a weight ε too small to change anything else. The
wildcard's posterior under T is then ε · α_T · w(T → wildcard) / Z.

That is done twice: rounding down, and rounding up with twice the ε. If the two agree, neither
underflow nor a second wildcard mattered. If not, the slow pass that skips nothing gives α.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.base import Engine, Query, Result, Want
from pcfgkit.engines.choose import choose
from pcfgkit.engines.executor import Progress, for_each, jobs_of
from pcfgkit.engines.precision import Precision
from pcfgkit.inference.incremental import NextWords
from pcfgkit.inference.scores import log_prob
from pcfgkit.model.arrays import Bools, Floats, Ints, offsets_of, ranges, sum_by
from pcfgkit.model.batch import ANY, EDGE, Batch, Rows
from pcfgkit.model.corpus import Sentence
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.encoding import Encoded, encode
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.table import RuleTable
from pcfgkit.model.tagged import words_alone
from pcfgkit.model.tree import collector_paused
from pcfgkit.runtime.threads import Chunk, run_in_order, thread_count
from pcfgkit.simd.wide import to_log

_EPSILON = 2.0**-400
_NEGLIGIBLE = 1e-70
"""A tag with less than this share of a position may owe all of it to other wildcards."""
_TOLERANCE = 1e-10
_MOST_LOG = 700


@dataclass(frozen=True, eq=False)
class MaskedWord:
    word: str
    log_prob: float
    """ln P(this word | all the others), or -inf if the sentence has no parse."""
    alternatives: Callable[[], NextWords] = field(repr=False)
    """Call it for every word's probability in this place. All are 0 if no word gives a parse."""


class _Masking(NamedTuple):
    """A grammar in which only tags read words, and each tag reads the wildcard, its last word."""

    grammar: Grammar
    tags: Ints
    column: Ints
    """Per nonterminal, its place in `tags`, or -1."""
    log_mass: Floats
    """Per tag, the total weight of its words."""
    entries: tuple[Ints, Ints, Floats]
    """Per rule that reads a word: its tag's column, the word, and its log share of the tag."""


@per_grammar
def _masking(grammar: Grammar) -> _Masking:
    table, size = grammar.table, len(grammar.nonterminals)
    is_inner = (table.children < 0) & (table.lengths[table.rule_of_child] > 1)
    inner, own_tag = np.unique(table.children[is_inner], return_inverse=True)
    children, count = table.children.copy(), size + len(inner)
    children[is_inner] = size + own_tag
    parents, children = np.r_[table.parents, size:count], np.r_[children, inner]
    lengths = np.r_[table.lengths, np.ones_like(inner)]
    weights = np.r_[grammar.weights, np.ones(len(inner))]

    rules = np.arange(len(lengths)).repeat(lengths)
    reads = (children < 0) & (weights[rules] > 0)
    tags, tag = np.unique(parents[rules[reads]], return_inverse=True)
    logs = np.log(weights[rules[reads]])
    log_mass, column = _log_sum_by(tag, logs, len(tags)), np.full(count, -1)
    column[tags] = np.arange(len(tags))

    ones, wildcard = np.ones_like(tags), len(table.words) + 1  # Past the one for unknown words.
    wider = RuleTable(
        [*map(str, range(count))],
        [*map(str, range(wildcard + 1))],
        np.r_[parents, tags],
        offsets_of(np.r_[lengths, ones]),
        np.r_[children, ~wildcard * ones],
    )
    masses = np.exp(log_mass.clip(-_MOST_LOG, _MOST_LOG))
    masked = Grammar(wider, np.r_[weights, masses], start=str(grammar.start_index))
    return _Masking(masked, tags, column, log_mass, (tag, ~children[reads], logs - log_mass[tag]))


def _log_sum_by(groups: Ints, logs: Floats, size: int) -> Floats:
    top = np.full(size, np.finfo(float).min)
    np.maximum.at(top, groups, logs)
    with np.errstate(divide="ignore"):
        return top + np.log(sum_by(groups, np.exp(logs - top[groups]), size))


def _with_wildcards(masking: _Masking, batch: Batch, weight: float) -> Batch:
    """Edge 2i is word i, and edge 2i + 1 is its wildcard."""
    edges = np.empty((len(batch.tokens), 2), EDGE)
    starts = ranges(0 * batch.lengths, batch.lengths)[:, None]
    edges["start"], edges["end"], edges["label"] = starts, starts + 1, ANY
    edges["weight"], edges["word"] = (1, weight), len(masking.grammar.words) - 1
    edges["word"][:, 0] = batch.tokens
    repeats = np.ones(len(batch.repeats))
    return batch._replace(edges=Rows(edges.ravel(), 2 * batch.offsets), repeats=repeats)


_QUERY = Query(Want.LEAF_POSTERIORS)


def _quick_odds(
    masking: _Masking, engine: Engine, batch: Batch, stop: Bools
) -> list[Floats | None]:
    """Per sentence, as [position, tag]: its weight with any word of the tag there, over its own.

    None if the two roundings disagree, as they do if the sentence has no parse.
    """
    odds, logs = np.zeros((2, len(batch.tokens), len(masking.tags))), []
    for own, precision, weight in zip(
        odds, (Precision.FLUSH, Precision.ROUND_UP), (_EPSILON, 2 * _EPSILON), strict=True
    ):
        result = engine.run(_with_wildcards(masking, batch, weight), _QUERY, precision, stop)
        if stop[0]:
            return []
        leaves = np.concatenate(result.leaves)
        firsts = batch.offsets[:-1].repeat([*map(len, result.leaves)])
        wild = np.flatnonzero(leaves["edge"] & 1)
        places = firsts[wild] + (leaves["edge"][wild] >> 1), masking.column[leaves["symbol"][wild]]
        own[places] = leaves["chance"][wild]
        logs.append(result.log_probs)
    with np.errstate(all="ignore"):
        low, high = odds[0] / _EPSILON, odds[1] / (2 * _EPSILON)
        totals = low.sum(axis=1, keepdims=True)
        tolerance = _TOLERANCE + result.drift * batch.lengths
        is_close = abs(high - low) <= tolerance.repeat(batch.lengths)[:, None] * low
        is_negligible = high < _NEGLIGIBLE * totals
        is_sure = (is_close | is_negligible).all(axis=1) & np.isfinite(np.log(totals[:, 0]))
        stands = abs(logs[1] - logs[0]) <= tolerance
        low = (
            np.log(low * is_close) + masking.log_mass - masking.log_mass.clip(-_MOST_LOG, _MOST_LOG)
        )
    cuts = batch.offsets[1:-1]
    each = zip(np.split(low, cuts), np.split(is_sure, cuts), stands, strict=True)
    return [own if agrees and sure.all() else None for own, sure, agrees in each]


def _log_weights(masking: _Masking, sentence: Batch) -> Floats:
    """The same logs as `_quick_odds`, but not over the sentence's weight, and always right."""

    def read(result: Result, *_: object) -> list[Floats]:
        return [to_log(result.spans[0].outside.diagonal(1).T) + masking.log_mass]

    query = Query(Want.SPAN_INSIDES | Want.SPAN_OUTSIDES, masking.column, len(masking.tags))
    encoded = Encoded([sentence], np.zeros(1, np.int64))
    [found] = for_each(masking.grammar, encoded, query._replace(wide=True), read, 1)
    assert found is not None
    return found


def _alternatives(grammar: Grammar, by_tag: Callable[[], Floats], position: int) -> NextWords:
    (tag, word, log_share), own = _masking(grammar).entries, by_tag()[position]
    logs = _log_sum_by(word, own[tag] + log_share, len(grammar.words))
    if (total := np.logaddexp.reduce(own, initial=-np.inf)) > -np.inf:
        logs = (logs - total).clip(max=0)
    return NextWords(grammar, logs, -math.inf)


@takes_grammar
def masked_words(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[list[MaskedWord]]:
    """For each word of each sentence, its probability given the others, and its alternatives."""
    corpus, masking = words_alone(sentences), _masking(grammar)
    batches, place = encode(grammar.table, [*map(tuple, corpus)], keep_all=True)
    [batch] = batches
    whole = _with_wildcards(masking, batch, _EPSILON)
    _, engine, cost = choose(masking.grammar, whole, _QUERY)

    def work(job: Chunk, stop: Bools) -> list[Floats | None]:
        return _quick_odds(masking, engine, batch.part(job.start, job.end), stop)

    jobs = run_in_order(work, jobs_of(cost, whole, _QUERY), thread_count(threads), progress)
    quick = [odds for job in jobs for odds in job]

    @cache
    def weights(at: int) -> Floats:
        odds = quick[at]
        return _log_weights(masking, batch.part(at, at + 1)) if odds is None else odds

    def answer(words: tuple[str, ...], at: int) -> list[MaskedWord]:
        by_tag = partial(weights, at)
        own = log_prob(grammar, [words], threads=1)[0] if quick[at] is None else 0.0
        logs = [-math.inf] * len(words)
        if words and own > -math.inf:
            logs = np.minimum(own - np.logaddexp.reduce(by_tag(), axis=1), 0).tolist()
        return [
            MaskedWord(word, log, partial(_alternatives, grammar, by_tag, position))
            for position, (word, log) in enumerate(zip(words, logs, strict=True))
        ]

    with collector_paused():
        return [answer(words, at) for words, at in zip(corpus, place.tolist(), strict=True)]


@takes_grammar
def masked_log_probs(grammar: Grammar, words: Sentence) -> Floats:
    """Per word, ln P(that word | all the others); -inf throughout if the sentence has no parse."""
    return np.array([each.log_prob for each in masked_words(grammar, [words], threads=1)[0]])
