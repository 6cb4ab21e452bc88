"""A prefix that grows a word at a time, and the distribution of what comes next."""

import math
import weakref
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np

from pcfgkit.engines.charts import prepare
from pcfgkit.engines.leaves import Leaves, entries_of
from pcfgkit.engines.precision import Precision
from pcfgkit.engines.sparse.arrays import row_pitch, work_from
from pcfgkit.engines.sparse.prefixes import SparsePrefixes, prefixes_of
from pcfgkit.inference.marked import derivative
from pcfgkit.inference.measures import entropy_bits
from pcfgkit.inference.predictions import emitters_of, entropy_terms
from pcfgkit.inference.surprisal import bits_between
from pcfgkit.model.arrays import Floats, Ints, row_of_each
from pcfgkit.model.corpus import Sentence, words_of
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.tagged import words_alone
from pcfgkit.model.vocabulary import tokens_of
from pcfgkit.runtime.limits import require_memory
from pcfgkit.runtime.scratch import borrowed, bytes_for
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import over, times, to_log, wide_sum_by


@dataclass(frozen=True, eq=False)
class NextWords:
    """What follows a prefix. `probs` and `end` sum to 1, or are all 0 after an impossible one."""

    grammar: Grammar = field(repr=False)
    log_probs: Floats
    """Aligned with `grammar.words`."""
    log_end: float

    @property
    def probs(self) -> Floats:
        return np.exp(self.log_probs)

    @property
    def end(self) -> float:
        """The probability that the sentence ends here."""
        return math.exp(self.log_end)

    @property
    def entropy(self) -> float:
        """In bits, with the end as one more word."""
        return float(entropy_terms(np.append(self.probs, self.end)).sum())

    def prob(self, word: str) -> float:
        [token] = tokens_of(self.grammar.table, [word])
        return math.exp(self.log_probs[token]) if token < len(self.log_probs) else 0.0

    def most_likely(self, count: int | None = None) -> list[tuple[str, float]]:
        """The possible words with their probabilities, likeliest first."""
        possible = np.flatnonzero(self.log_probs > -np.inf)
        best = possible[np.argsort(-self.log_probs[possible], kind="stable")][:count]
        return [(self.grammar.words[each], math.exp(self.log_probs[each])) for each in best]


class _Columns:
    """The kernel's memory, in wide range so that no word ever has to be read twice."""

    def __init__(self, layout: SparsePrefixes, length: int) -> None:
        self.layout, self.capacity = layout, row_pitch(length) - 1
        self.grammar = layout.sparse.arrays(Precision.WIDE)
        self.entries = entries_of(layout.sparse.grammar, layout.symbols)
        self.resume = np.zeros(2, np.int64)
        requests, loan = layout.requests(self.capacity, Precision.WIDE), ExitStack()
        require_memory(bytes_for(requests), length)
        self.memory = loan.enter_context(borrowed(requests))
        weakref.finalize(self, loan.close)
        self.rows, self.work = self.memory[0], work_from(self.memory[2:])

    def copy(self, length: int) -> "_Columns":
        """The same columns, with room for `length` words."""
        new, (done, used) = _Columns(self.layout, length), self.resume.tolist()
        new.resume[:] = self.resume
        mine, theirs, lanes = self.work, new.work, row_pitch(done)
        for source, target, size in (
            (self.rows, new.rows, (done + 1) * self.layout.predictor(Precision.WIDE).width),
            (mine.inside.pairs, theirs.inside.pairs, used),
            (mine.live_pairs, theirs.live_pairs, done * len(self.grammar.pairs.parent)),
            (mine.live_counts, theirs.live_counts, 2 * done),
            (mine.ends, theirs.ends, len(mine.ends)),
        ):
            _raw(target)[:size] = _raw(source)[:size]
        new._chart()[: done + 1, :, :lanes] = self._chart()[: done + 1, :, :lanes]
        new._tags()[:, lanes:] = 0
        new._tags()[:, :lanes] = self._tags()[:, :lanes]
        return new

    def _chart(self) -> Values:
        """As [end, phrasal symbol, start]."""
        return _raw(self.work.inside.chart.reshape(self.capacity + 1, -1, self.capacity + 1))

    def _tags(self) -> Values:
        return self.work.inside.tags.reshape(-1, self.capacity + 1)

    def read(self, tokens: Ints) -> tuple[Values, Values]:
        """The weight of each new prefix, and of the sentence that ends after them."""
        leaves = Leaves(self.layout.symbols, self.entries, tokens, np.array([0, len(tokens)]))
        job, report, _ = prepare(leaves, np.ones(1), Precision.WIDE, False, np.zeros(1, bool))
        memory = self.memory, self.capacity, self.resume
        weights = self.layout.advance(Precision.WIDE, *memory, job, report)
        self.resume[0] += np.count_nonzero(weights["mantissa"])
        return weights, report.totals

    def forward(self) -> Values:
        """Per symbol, the weight with which it begins here."""
        first = self.resume[0] * self.layout.predictor(Precision.WIDE).width
        return self.rows[first : first + self.layout.symbols.count]

    def next_weights(self) -> Values:
        """The weight of the prefix that each word would make."""
        symbols, lexicon = self.layout.symbols, self.entries.lexicon(Precision.WIDE)
        terms = times(self.forward()[lexicon.symbol], lexicon.weight)
        return wide_sum_by(row_of_each(symbols.entry_count), terms, len(symbols.table.words))


def _raw(values: Values) -> Values:
    """NumPy copies records a field at a time, and plain bytes much faster."""
    return values.view(np.dtype((np.void, values.itemsize)))


class Prefix:
    """The words read so far. Each new word costs one column of the chart."""

    def __init__(self, grammar: Grammar, words: Sentence = ()) -> None:
        layout, words = prefixes_of(grammar), words_alone([words]).sentences[0]
        self.grammar = grammar
        self.words: tuple[str, ...] = ()
        self._weight = layout.total_mass
        self._columns = _Columns(layout, len(words))
        self._derivative: Prefix | None = None
        self._read(words)

    @property
    def log_prob(self) -> float:
        """The log weight of all finite trees whose words begin with these."""
        return float(to_log(self._weight)[0])

    @property
    def sentence_log_prob(self) -> float:
        """The log weight of the trees that have just these words."""
        return float(to_log(self._sentence)[0])

    def entropy(self) -> float | None:
        """In bits, of the trees whose words begin with these; None if there are none."""
        if self.log_prob == -math.inf:
            return None
        marked = self._derivative = self._derivative or Prefix(derivative(self.grammar), self.words)
        for word in self.words[len(marked.words) :]:
            marked.push(word)
        return float(entropy_bits(self.grammar, *np.array([self.log_prob, marked.log_prob])))

    def push(self, word: str) -> float | None:
        """Add a word. Gives its surprisal in bits: `inf` if it is impossible, and then `None`."""
        before, words = self.log_prob, words_of([word])
        if before == -math.inf:
            self.words += words
        else:
            if len(self.words) == self._columns.capacity:
                self._columns = self._columns.copy(len(self.words) * 5 // 4 + 1)
            self._read(words)
        return bits_between(before, self.log_prob)

    def fork(self) -> "Prefix":
        """An independent copy."""
        twin = object.__new__(Prefix)
        vars(twin).update(vars(self), _columns=self._columns.copy(self._columns.capacity))
        twin._derivative = self._derivative and self._derivative.fork()
        return twin

    def next_words(self) -> NextWords:
        if self.log_prob == -math.inf:
            return NextWords(self.grammar, np.full(len(self.grammar.words), -np.inf), -math.inf)
        weights = np.append(self._columns.next_weights(), self._sentence)
        logs = to_log(over(weights, self._weight)).clip(max=0)
        return NextWords(self.grammar, logs[:-1], float(logs[-1]))

    def next_tags(self) -> dict[str, float]:
        """The probability of each possible next tag, likeliest first. The end is `</s>`."""
        if self.log_prob == -math.inf:
            return {}
        emitters = emitters_of(self.grammar)
        forward = to_log(np.append(self._columns.forward(), self._sentence)[emitters.symbols])
        [probs] = emitters.tag_probs(emitters.log_probs(forward[None]))
        order = np.argsort(-probs, kind="stable")[: np.count_nonzero(probs)]
        return {emitters.tags[tag]: float(probs[tag]) for tag in order}

    def _read(self, words: tuple[str, ...]) -> None:
        weights, self._sentence = self._columns.read(tokens_of(self.grammar.table, words))
        self.words += words
        if words:
            self._weight = weights[-1:]

    def __copy__(self) -> "Prefix":
        return self.fork()

    def __deepcopy__(self, _: object) -> "Prefix":
        return self.fork()

    def __repr__(self) -> str:
        return f"<Prefix {' '.join(self.words)!r}: log weight {self.log_prob:.6g}>"


@takes_grammar
def next_words(grammar: Grammar, words: Sentence = ()) -> NextWords:
    """The probability of each word, and of the end, given that a sentence begins with `words`."""
    return Prefix(grammar, words).next_words()
