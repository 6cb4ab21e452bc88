"""The inside and outside passes over a job's sentences."""

from pcfgkit.engines.job import Job, Report, Spans, entry_width, leaf_weight
from pcfgkit.engines.sparse.arrays import (
    Parts,
    SpanRules,
    SparseGrammar,
    Work,
    place_of,
    row_pitch,
    span_rules,
)
from pcfgkit.engines.sparse.completion import (
    complete_symbols,
    complete_symbols_adjoint,
    pairs_adjoint,
)
from pcfgkit.engines.sparse.rules import sum_rules, sum_rules_adjoint
from pcfgkit.engines.sparse.strings import extend_strings, extend_strings_adjoint
from pcfgkit.model.arrays import Floats
from pcfgkit.simd import float_mode
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import (
    Values,
    Vector,
    add_value,
    clear,
    live_bits,
    one_of,
    padded,
    put,
    rescaling,
    value_at,
    zero_of,
)


def sparse_passes(
    grammar: SparseGrammar,
    job: Job,
    parts: Parts,
    spans: Spans,
    work: Work,
    report: Report,
    gradient: Values,
) -> None:
    """Add ∂ln Z/∂w to `gradient`: first for the trie's rules, then for the empty weights.

    Without pruning the outside pass starts from 1 rather than 1/Z, so that it leaves α itself.
    It refills each bracket's chart, which costs less than keeping them all.
    """
    for sentence in range(len(report.totals)):
        saved = float_mode.enter(job.round_up)
        total = inside_pass(grammar, job, parts, spans, work, sentence, report.exponents[sentence:])
        report.underflowed[sentence] = float_mode.leave(saved)
        put(report.totals, sentence, total)
        outside = job.outside and (live_bits(total) != 0 or not grammar.prune)
        seed = value_at(job.repeats, sentence) / total if grammar.prune else one_of(gradient)
        saved = float_mode.enter(job.round_up)
        for part in range(parts.first[sentence + 1] - 1, parts.first[sentence] - 1, -1):
            if job.stop[0] or not (outside or len(spans.inside)):
                break
            if parts.token[part] >= 0:
                fill_part(grammar, job, parts, spans, work, sentence, part)
            first, length = job.offsets[part], job.offsets[part + 1] - job.offsets[part]
            if outside:
                _seed_outside(grammar, job, parts, work, report, part, seed)
                rules = span_rules(parts, spans, sentence, part, length)
                _outside_pass(grammar, job, rules, work, first, length, report, gradient)
            if spans.columns:
                _record(grammar, parts, spans, work, sentence, first, length, outside)
        float_mode.leave(saved)


@step
def inside_pass(
    grammar: SparseGrammar,
    job: Job,
    parts: Parts,
    spans: Spans,
    work: Work,
    sentence: int,
    exponent: Floats,
) -> Vector:
    """Returns the sentence's weight, and leaves its root's chart in `work`.

    Every tree uses each bracket once, so each is scaled by a power of two, as a word is.
    """
    lexicon, length = job.lexicon, 0
    for part in range(parts.first[sentence], parts.first[sentence + 1]):
        fill_part(grammar, job, parts, spans, work, sentence, part)
        token, length = parts.token[part], job.offsets[part + 1] - job.offsets[part]
        if token >= 0:
            mass = zero_of(job.scales)
            for entry in range(lexicon.start[token], lexicon.start[token + 1]):
                mass += value_at(lexicon.weight, entry)
            put(job.scales, token, rescaling(mass, exponent))
    return value_at(work.inside.chart, length * grammar.phrasal * row_pitch(length))


@step
def fill_part(
    grammar: SparseGrammar,
    job: Job,
    parts: Parts,
    spans: Spans,
    work: Work,
    sentence: int,
    part: int,
) -> None:
    """Fill β for one chart, a column at a time."""
    first, length = job.offsets[part], job.offsets[part + 1] - job.offsets[part]
    rules, pitch = span_rules(parts, spans, sentence, part, length), row_pitch(length)
    clear(work.inside.tags, 0, (grammar.symbols - grammar.phrasal) * pitch)
    work.ends[:] = 0
    used = 0
    if len(job.lexicon.width):
        _look_ahead(grammar, job, work, first, length)
    for end in range(length + 1):
        if job.stop[0]:
            return
        complete_symbols(grammar, rules, work, end, pitch)
        if end < length:
            used = read_word(grammar, job, work, first + end, end, pitch, used)
    token, beta = parts.token[part], work.inside.chart
    if token >= 0:
        for entry in range(job.lexicon.start[token], job.lexicon.start[token + 1]):
            at = (length * grammar.phrasal + parts.source[entry]) * pitch
            put(job.lexicon.weight, entry, value_at(beta, at))
            put(beta, at, zero_of(beta))  # No step up from here was taken, so none gets a count.


@step
def _look_ahead(grammar: SparseGrammar, job: Job, work: Work, first: int, length: int) -> None:
    """Wide entries are listed where they end, so this finds the symbols that begin at each word."""
    lexicon = job.lexicon
    for last in range(length):
        token, work.next_word[last] = job.tokens[first + last], 0
        for entry in range(lexicon.start[token], lexicon.start[token + 1]):
            bit = grammar.pairs.word_bit[lexicon.symbol[entry]]
            work.next_word[last + 1 - entry_width(lexicon, entry)] |= bit


@step
def read_word(
    grammar: SparseGrammar, job: Job, work: Work, position: int, start: int, pitch: int, used: int
) -> int:
    """Enter the word at `start`, and the rows of F that wait for it. Returns F's new size."""
    lexicon, phrasal, token = job.lexicon, grammar.phrasal, job.tokens[position]
    clear(work.pending, 0, phrasal * padded(start + 2))
    is_narrow = len(lexicon.width) == 0
    if is_narrow:
        work.next_word[start] = 0
    for entry in range(lexicon.start[token], lexicon.start[token + 1]):
        symbol, weight = lexicon.symbol[entry], leaf_weight(job, position, entry)
        is_live = live_bits(weight)
        work.next_word[start] |= is_narrow * is_live * grammar.pairs.word_bit[symbol]
        if symbol < phrasal:
            begins = start + 1 - entry_width(lexicon, entry)
            add_value(work.pending, symbol * padded(start + 2) + begins, weight)
        else:
            add_value(work.inside.tags, (symbol - phrasal) * pitch + start, weight)
            work.ends[symbol] |= is_live << ((start + 1) & 63)
    return sum_rules(grammar, work, start, extend_strings(grammar, work, start, pitch), used)


@step
def _seed_outside(
    grammar: SparseGrammar,
    job: Job,
    parts: Parts,
    work: Work,
    report: Report,
    part: int,
    seed: Vector,
) -> None:
    """Clear α but for the widest cell's, which a bracket gets from its token's counts."""
    length, alpha = job.offsets[part + 1] - job.offsets[part], work.outside.chart
    pitch, token, lexicon = row_pitch(length), parts.token[part], job.lexicon
    for end in range(length + 1):
        for symbol in range(grammar.phrasal):
            clear(alpha, (end * grammar.phrasal + symbol) * pitch, padded(end + 1))
    clear(work.unary_sums, 0, len(grammar.pairs.unary) * pitch)
    clear(work.outside.tags, 0, (grammar.symbols - grammar.phrasal) * pitch)
    if token < 0:
        put(alpha, length * grammar.phrasal * pitch, seed)
        return
    for entry in range(lexicon.start[token], lexicon.start[token + 1]):
        beta, at = value_at(lexicon.weight, entry), length * grammar.phrasal + parts.source[entry]
        if live_bits(beta):
            put(alpha, at * pitch, value_at(report.leaf_counts, entry) / beta)


@step
def _outside_pass(
    grammar: SparseGrammar,
    job: Job,
    rules: SpanRules,
    work: Work,
    first: int,
    length: int,
    report: Report,
    gradient: Values,
) -> None:
    """Take α back from the last column, and count the leaves."""
    lexicon, pitch = job.lexicon, row_pitch(length)
    for end in range(length, -1, -1):
        if job.stop[0]:
            return
        if end < length:
            count = extend_strings(grammar, work, end, pitch)
            pairs_adjoint(grammar, work, end, length, pitch)
            sum_rules_adjoint(grammar, work, end, count, gradient)
            extend_strings_adjoint(grammar, work, end, pitch, count)
        complete_symbols_adjoint(grammar, rules, work, end, pitch)
        for symbol in range(grammar.phrasal):  # The empty spans are on the diagonal.
            empty = value_at(work.outside.chart, (end * grammar.phrasal + symbol) * pitch + end)
            add_value(gradient, len(grammar.trie.rule_pair) + symbol, empty)
    for end in range(1, length + 1):
        position = first + end - 1
        token, leaf = job.tokens[position], report.leaf_offsets[position]
        for entry in range(lexicon.start[token], lexicon.start[token + 1]):
            symbol, start = lexicon.symbol[entry], end - entry_width(lexicon, entry)
            alpha, at = place_of(grammar, work.outside, symbol, start, end, pitch)
            put(report.leaf_counts, leaf, leaf_weight(job, position, entry) * value_at(alpha, at))
            leaf += 1


@step
def _record(
    grammar: SparseGrammar,
    parts: Parts,
    spans: Spans,
    work: Work,
    sentence: int,
    first: int,
    length: int,
    has_outside: bool,
) -> None:
    """Add one chart's values to those of its sentence's spans."""
    pitch, is_nested = row_pitch(length), len(parts.borders) > 0
    for end in range(1, length + 1):
        last = spans.first[sentence] + (parts.borders[first + end - 1, 1] if is_nested else end)
        for symbol in range(grammar.symbols):
            column, inside_column = spans.column[symbol], spans.inside_column[symbol]
            if column < 0 and inside_column < 0:
                continue
            betas, row = place_of(grammar, work.inside, symbol, 0, end, pitch)
            alphas, _ = place_of(grammar, work.outside, symbol, 0, end, pitch)
            for start in range(0 if symbol < grammar.phrasal else end - 1, end):
                beta = value_at(betas, row + start)
                if not live_bits(beta) and grammar.prune:
                    continue
                own = parts.borders[first + start, 0] if is_nested else start
                cell = (last + own * spans.side[sentence]) * spans.columns
                if len(spans.inside) and inside_column >= 0:
                    add_value(spans.inside, cell + inside_column, beta)
                if has_outside and column >= 0:
                    alpha = value_at(alphas, row + start)
                    if len(spans.posteriors):
                        add_value(spans.posteriors, cell + column, alpha * beta)
                    if len(spans.outside):
                        add_value(spans.outside, cell + column, alpha)
