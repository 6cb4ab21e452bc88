"""The inside and outside passes over a job's sentences."""

from pcfgkit.engines.job import Job, Report
from pcfgkit.engines.sparse.arrays import SparseGrammar, Work, place_of
from pcfgkit.engines.sparse.completion import (
    complete_symbols,
    complete_symbols_adjoint,
    pairs_adjoint,
)
from pcfgkit.engines.sparse.rules import sum_rules, sum_rules_adjoint
from pcfgkit.engines.sparse.strings import extend_strings, extend_strings_adjoint
from pcfgkit.simd import float_mode
from pcfgkit.simd.jit import step
from pcfgkit.simd.packs import (
    Values,
    add_value,
    clear,
    live_bits,
    one_of,
    padded,
    put,
    value_at,
)


def sparse_passes(
    grammar: SparseGrammar, job: Job, work: Work, report: Report, gradient: Values
) -> None:
    """Add ∂ln Z/∂w to `gradient`: first for the trie's rules, then for the empty weights.

    Without pruning the outside pass starts from 1 rather than 1/Z, so that it leaves α itself.
    """
    for sentence in range(len(report.totals)):
        first = job.offsets[sentence]
        length = job.offsets[sentence + 1] - first
        saved = float_mode.enter(job.round_up)
        inside_pass(grammar, job, work, first, length)
        report.underflowed[sentence] = float_mode.leave(saved)
        root = length * grammar.phrasal * padded(length + 1)
        total = value_at(work.inside.chart, root)
        put(report.totals, sentence, total)
        if job.outside and not job.stop[0] and (live_bits(total) or not grammar.prune):
            saved = float_mode.enter(job.round_up)
            clear_outside(grammar, work, length)
            seed = value_at(job.repeats, sentence) / total if grammar.prune else one_of(gradient)
            put(work.outside.chart, root, seed)
            complete_symbols_adjoint(grammar, work, length, padded(length + 1))
            outside_pass(grammar, job, work, first, length, report, gradient)
            float_mode.leave(saved)


@step
def inside_pass(grammar: SparseGrammar, job: Job, work: Work, first: int, length: int) -> None:
    pitch = padded(length + 1)
    clear(work.inside.tags, 0, (grammar.symbols - grammar.phrasal) * pitch)
    work.ends[:] = 0
    used = 0
    for end in range(length + 1):
        if job.stop[0]:
            break
        complete_symbols(grammar, work, end, pitch)
        if end == length:
            break
        used = read_word(grammar, job, work, first + end, end, pitch, used)


@step
def read_word(
    grammar: SparseGrammar, job: Job, work: Work, token: int, start: int, pitch: int, used: int
) -> int:
    """Enter the word at `start`, and the rows of F that wait for it. Returns F's new size."""
    lexicon, phrasal = grammar.lexicon, grammar.phrasal
    clear(work.pending, 0, phrasal * padded(start + 2))
    word, scale = job.tokens[token], value_at(job.scales, token)
    work.next_word[start] = 0
    for entry in range(lexicon.start[word], lexicon.start[word + 1]):
        symbol, weight = lexicon.symbol[entry], value_at(lexicon.weight, entry) * scale
        is_live = live_bits(weight)
        work.next_word[start] |= is_live * grammar.pairs.word_bit[symbol]
        if symbol < phrasal:
            put(work.pending, symbol * padded(start + 2) + start, weight)
        else:
            put(work.inside.tags, (symbol - phrasal) * pitch + start, weight)
            work.ends[symbol] |= is_live << ((start + 1) & 63)
    return sum_rules(grammar, work, start, extend_strings(grammar, work, start, pitch), used)


@step
def clear_outside(grammar: SparseGrammar, work: Work, length: int) -> None:
    pitch = padded(length + 1)
    for end in range(length + 1):
        for symbol in range(grammar.phrasal):
            clear(work.outside.chart, (end * grammar.phrasal + symbol) * pitch, padded(end + 1))
    clear(work.unary_sums, 0, len(grammar.pairs.unary) * pitch)
    clear(work.outside.tags, 0, (grammar.symbols - grammar.phrasal) * pitch)


@step
def _column_adjoint(
    grammar: SparseGrammar, work: Work, end: int, length: int, gradient: Values
) -> None:
    """Take a column's F back through the rules and the trie, and count its empty spans."""
    pitch = padded(length + 1)
    if end < length:
        count = extend_strings(grammar, work, end, pitch)
        pairs_adjoint(grammar, work, end, length, pitch)
        sum_rules_adjoint(grammar, work, end, count, gradient)
        extend_strings_adjoint(grammar, work, end, pitch, count)
    for symbol in range(grammar.phrasal):
        diagonal = value_at(work.outside.chart, (end * grammar.phrasal + symbol) * pitch + end)
        add_value(gradient, len(grammar.trie.rule_pair) + symbol, diagonal)


@step
def outside_pass(
    grammar: SparseGrammar,
    job: Job,
    work: Work,
    first: int,
    length: int,
    report: Report,
    gradient: Values,
) -> None:
    """Take α back from the last column, which the caller has completed, and count the leaves."""
    lexicon, pitch = grammar.lexicon, padded(length + 1)
    for end in range(length, -1, -1):
        if job.stop[0]:
            return
        _column_adjoint(grammar, work, end, length, gradient)
        if 0 < end < length:
            complete_symbols_adjoint(grammar, work, end, pitch)
    for start in range(length):
        token = first + start
        word, leaf = job.tokens[token], report.leaf_offsets[token]
        for entry in range(lexicon.start[word], lexicon.start[word + 1]):
            symbol = lexicon.symbol[entry]
            rows, at = place_of(grammar, work.outside, symbol, start, start + 1, pitch)
            weight = value_at(lexicon.weight, entry) * value_at(job.scales, token)
            put(report.leaf_counts, leaf, weight * value_at(rows, at))
            leaf += 1
