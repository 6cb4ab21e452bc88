"""Prefix weights, from a forward pass that follows the sparse kernel's chart column by column.

f_Y(j) weighs every way to derive words[:j], then begin a Y, and then finish the tree with any words
at all. The prefix that ends with word j weighs Σ_Y f_Y(j) · w(Y → word j). Rules share their
beginnings in a trie, and a_γX(j) weighs the ways to reach j with γ done and X to come:

    a_γXY(j) = Σ_m a_γX(m) · β_X(m, j)

Nothing here depends on where a rule began, so a column costs O(n) beside the chart's O(n²).
"""

from typing import NamedTuple

from pcfgkit.analysis.closure import Closure, close
from pcfgkit.engines.job import Job, Lexicon, Report
from pcfgkit.engines.sparse.arrays import SpanRules, SparseGrammar, Work
from pcfgkit.engines.sparse.completion import complete_symbols
from pcfgkit.engines.sparse.passes import read_word
from pcfgkit.model.arrays import Indices, Ints
from pcfgkit.simd import float_mode
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import (
    TILE,
    Values,
    clear,
    live_bits,
    one_of,
    put,
    tile_at,
    value_at,
    zero_of,
    zero_tile_of,
)


class Predictor(NamedTuple):
    """Each position has a row of `width` slots: f for every symbol, and then a, grouped by X."""

    width: int
    waiting_start: Indices  # Per symbol X, its first slot of a.
    slot_source: Indices  # Per slot of a, the slot that leads to it, or 0 if it begins its rules.
    edge_start: Indices  # Per symbol Y, the slots after which a Y begins.
    edge_source: Indices
    edge_factor: Values
    first_bits: (
        Ints  # Per symbol, the bits, modulo 64, of the symbols that can emit its first word.
    )
    steps: Closure  # What follows with no more words: empty children, and left corners.


class Forward(NamedTuple):
    rows: Values
    done: Values  # Per slot of a, the weight with which its X ends at the current position.
    pitch: int  # Of the chart.
    resume: Ints  # How many words are already in the chart, and how much of F they use.
    will_resume: bool  # If not, the row after the last word is never read.
    prefixes: Values  # Per token; the caller fills it with zeros.
    kept: Ints  # Symbols whose f is wanted at every position; past the last, the sentence's end.
    kept_weights: Values  # As [position, kept symbol], and zeros too at first.


def prefix_passes(
    grammar: SparseGrammar,
    predictor: Predictor,
    job: Job,
    work: Work,
    forward: Forward,
    report: Report,
) -> None:
    """Weigh each sentence and its prefixes, as far as the first impossible word."""
    done, pitch = forward.resume[0], forward.pitch
    rules = SpanRules(-1, grammar.closure, work.ends[:0], work.ends[:0], grammar.empty[:0], 0, 0)
    for sentence in range(len(report.totals)):
        first = job.offsets[sentence]
        length = job.offsets[sentence + 1] - first
        saved = float_mode.enter(job.round_up)
        if not done:
            clear(work.inside.tags, 0, (grammar.symbols - grammar.phrasal) * pitch)
            work.ends[:] = 0
            forward.resume[1] = 0
        for end in range(done + (done > 0), done + length + 1):
            if end and not _extend_prefix(grammar, predictor, job, work, forward, first, end):
                break
            complete_symbols(grammar, rules, work, end, pitch)
            if len(forward.kept):
                _predict(grammar, predictor, work, forward, end, -1)
                _keep(grammar, predictor, work, forward, end, first + sentence + end)
            elif end < done + length:
                next_bits = _emitter_bits(job.lexicon, job.tokens[first + end - done])
                _predict(grammar, predictor, work, forward, end, next_bits)
            elif forward.will_resume:
                _predict(grammar, predictor, work, forward, end, -1)
        else:
            root = (done + length) * grammar.phrasal * pitch
            put(report.totals, sentence, value_at(work.inside.chart, root))
        report.underflowed[sentence] = float_mode.leave(saved)


@step
def _extend_prefix(
    grammar: SparseGrammar,
    predictor: Predictor,
    job: Job,
    work: Work,
    forward: Forward,
    first: int,
    end: int,
) -> bool:
    """Take in the word that ends at `end`. Returns whether to go on."""
    lexicon, pitch, start = job.lexicon, forward.pitch, end - 1
    token = first + start - forward.resume[0]
    word, prefix = job.tokens[token], zero_of(forward.rows)
    for entry in range(lexicon.start[word], lexicon.start[word + 1]):
        emitted = value_at(lexicon.weight, entry) * value_at(job.scales, token)
        prefix += value_at(forward.rows, start * predictor.width + lexicon.symbol[entry]) * emitted
    put(forward.prefixes, token, prefix)
    if job.stop[0] or not live_bits(prefix):
        return False
    forward.resume[1] = read_word(grammar, job, work, token, start, pitch, forward.resume[1])
    return True


@step
def _keep(
    grammar: SparseGrammar, predictor: Predictor, work: Work, forward: Forward, end: int, row: int
) -> None:
    whole = value_at(work.inside.chart, end * grammar.phrasal * forward.pitch)
    for place, symbol in enumerate(forward.kept):
        begun = value_at(forward.rows, end * predictor.width + symbol)
        at = row * len(forward.kept) + place
        put(forward.kept_weights, at, begun if symbol < grammar.symbols else whole)


@step
def _emitter_bits(lexicon: Lexicon, word: int) -> int:
    bits = 0
    for entry in range(lexicon.start[word], lexicon.start[word + 1]):
        bits |= 1 << (lexicon.symbol[entry] & 63)
    return bits


@step
def _predict(
    grammar: SparseGrammar,
    predictor: Predictor,
    work: Work,
    forward: Forward,
    end: int,
    next_bits: int,
) -> None:
    """Fill the row of position `end`, for the symbols that can begin with the next word."""
    row, done = forward.rows[end * predictor.width :], forward.done
    clear(row, 0, predictor.width)
    if not end:
        put(row, 0, one_of(row))
    else:
        _complete(grammar, predictor, work, forward, end)
    for symbol in range(grammar.symbols if end else 0):
        if not predictor.first_bits[symbol] & next_bits:
            continue
        for slot in range(predictor.waiting_start[symbol], predictor.waiting_start[symbol + 1]):
            put(row, slot, value_at(done, predictor.slot_source[slot]))
        even = odd = zero_of(row)  # Two sums hide each other's latency.
        for edge in range(predictor.edge_start[symbol], predictor.edge_start[symbol + 1]):
            reached = value_at(done, predictor.edge_source[edge])
            even, odd = odd, even + value_at(predictor.edge_factor, edge) * reached
        put(row, symbol, even + odd)
    close(predictor.steps, row)


@step
def _complete(
    grammar: SparseGrammar, predictor: Predictor, work: Work, forward: Forward, end: int
) -> None:
    """Fill `done` from the chart's column. A tile may spill into the next symbol's slots."""
    rows, width, pitch = forward.rows, predictor.width, forward.pitch
    put(forward.done, 0, zero_of(rows))
    for symbol in range(grammar.symbols):
        first, last = predictor.waiting_start[symbol], predictor.waiting_start[symbol + 1]
        if first == last:
            continue
        if symbol < grammar.phrasal:
            inside, at, earliest = work.inside.chart, (end * grammar.phrasal + symbol) * pitch, 0
        else:
            inside, at, earliest = work.inside.tags, (symbol - grammar.phrasal) * pitch, end - 1
        count = 0
        for middle in range(earliest, end):
            work.positions[count] = middle
            count += live_bits(value_at(inside, at + middle))
        for slot in range(first, last, TILE):
            sums = zero_tile_of(rows)
            for place in range(count):
                middle = work.positions[place]
                sums += tile_at(rows, middle * width + slot) * value_at(inside, at + middle)
            put(forward.done, slot, sums)
