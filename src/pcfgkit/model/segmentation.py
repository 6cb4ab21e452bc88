"""All the ways to cut text that has no spaces between its words, as a lattice."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np
import regex

from pcfgkit.model.arrays import sum_by
from pcfgkit.model.batch import Annotated
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.lattice import Edge, Lattice
from pcfgkit.model.table import RuleTable
from pcfgkit.model.unknown import ANY_WORD, classes_of, composed, is_class, unspaced
from pcfgkit.model.uses import expected_uses

LONGEST_UNKNOWN = 12
"""In grapheme clusters."""
LEAST_CHANCE = 1e-3
"""By word frequencies alone, what a cut with an unknown word needs beside the likeliest cut."""

_CLUSTER = regex.compile(r"(?![\s\u200b\ufeff])\X")
_BORDER = ""  # Before and after a word, among its characters.
_CHARACTERS = 100_000  # About how many Unicode has.
_LOG_NEVER = -1e4  # Far below the log frequency of any word that a grammar uses.


class Segmentations(Lattice):
    """A lattice over grapheme clusters, which as a tuple is those clusters.

    Its `path` is the likeliest cut by word frequencies alone.
    """

    def why_no_parse(self, table: RuleTable) -> str | None:
        return "no way to cut the text into words has a tree; check its words and the rules"


class _Spellings:
    """P(spelling) by pairs of characters, learnt from some words with Witten-Bell smoothing."""

    def __init__(self, words: list[str]) -> None:
        self._pairs = Counter(chain.from_iterable(pairwise([_BORDER, *w, _BORDER]) for w in words))
        self._counts = Counter(chain.from_iterable([_BORDER, *word] for word in words))
        self._followers = Counter(before for before, _ in self._pairs)
        self._total = self._counts.total() + len(self._counts) + 1
        self._log_next = cache(self._smoothed)

    def _smoothed(self, before: str, after: str) -> float:
        alone = (self._counts[after] + (len(self._counts) + 1) / _CHARACTERS) / self._total
        kinds = self._followers[before] or 1
        return math.log(
            (self._pairs[before, after] + kinds * alone) / (self._counts[before] + kinds)
        )

    def log_prob(self, word: str) -> float:
        return sum(map(self._log_next, [_BORDER, *word], [*word, _BORDER]))


class _Word(NamedTuple):
    edge: Edge
    log_frequency: float
    is_known: bool


def _key(text: str) -> str:
    return unspaced(composed(text))


class Segmenter:
    def __init__(self, grammar: Grammar) -> None:
        table = grammar.table
        uses = expected_uses(grammar)[table.parents] * grammar.normalized().weights
        is_word = table.children < 0
        counts = sum_by(
            ~table.children[is_word], uses[table.rule_of_child[is_word]], len(table.words)
        )
        logs = np.log((counts + 1e-300) / (counts.sum() + 1e-300)).tolist()
        self._logs = dict(zip(map(_key, table.words), logs, strict=True))
        self._known = {word for word in self._logs if not is_class(word)}
        self._beginnings = set(chain.from_iterable(map(accumulate, self._known)))
        self._spellings = None
        if ANY_WORD in self._logs:
            # A treebank spells round brackets its own way.
            for mark, name in ("(", "-LRB-"), (")", "-RRB-"):
                if name in self._known and mark not in self._known:
                    self._logs[mark] = self._logs[name]
                    self._known.add(mark)
                    self._beginnings.add(mark)
            self._spellings = _Spellings([*self._known])
            self._members = Counter(map(self._class_of, self._known))

    def _class_of(self, word: str) -> str:
        return next(name for name in classes_of(word) if name in self._logs)

    def lattice(self, text: str) -> Segmentations:
        """A space ends a word, unless the grammar has a word with a space there."""
        return self._lattice(text, LONGEST_UNKNOWN if self._spellings else 0)

    def _lattice(self, text: str, longest: int) -> Segmentations:
        spans = [match.span() for match in _CLUSTER.finditer(text)]
        words = [*self._words(text, spans, longest)]
        # Viterbi's scores, from either end, of the cuts by word frequencies.
        before, after = [0.0] + [-math.inf] * len(spans), [-math.inf] * len(spans) + [0.0]
        onward: dict[int, Edge] = {}
        for edge, log, _ in words:
            before[edge.end] = max(before[edge.end], before[edge.start] + log)
        for edge, log, _ in reversed(words):
            if log + after[edge.end] > after[edge.start]:
                after[edge.start], onward[edge.start] = log + after[edge.end], edge
        if after[0] == -math.inf:  # No tree can have its unknown words, but they can be reported.
            return self._lattice(text, LONGEST_UNKNOWN)
        least, path, at = after[0] + math.log(LEAST_CHANCE), [], 0
        while at in onward:
            path.append(onward[at].word)
            at = onward[at].end
        edges = tuple(
            edge
            for edge, log, is_known in words
            if is_known or before[edge.start] + log + after[edge.end] >= least
        )
        clusters = (text[start:end] for start, end in spans)
        return Annotated.__new__(Segmentations, clusters, (edges, {}, tuple(path)))

    def _words(self, text: str, spans: list[tuple[int, int]], longest: int) -> Iterator[_Word]:
        """From left to right. An unknown one has at most `longest` clusters."""
        key_of = unspaced if composed(text) == text else _key
        for start, (first, _) in enumerate(spans):
            is_solid = True
            for end in range(start + 1, len(spans) + 1):
                word = text[first : spans[end - 1][1]]
                key = key_of(word)
                is_solid &= end == start + 1 or spans[end - 2][1] == spans[end - 1][0]
                if key in self._known:
                    yield _Word(Edge(start, end, word), self._logs[key], True)
                elif is_solid and end - start <= longest:
                    yield self._unknown(Edge(start, end, word), key)
                elif key not in self._beginnings:
                    break

    def _unknown(self, edge: Edge, key: str) -> _Word:
        """The grammar gives P(class | tag), so the edge has P(spelling | class)."""
        if self._spellings is None:
            return _Word(edge, _LOG_NEVER * (edge.end - edge.start + 0.5), False)
        name = self._class_of(key)
        share = (self._members[name] + 1) / (len(self._known) + 1)
        log = min(self._spellings.log_prob(key) - math.log(share), 0)
        return _Word(edge._replace(weight=math.exp(log)), log + self._logs[name], False)


@per_grammar
def segmenter_of(grammar: Grammar) -> Segmenter:
    return Segmenter(grammar)
