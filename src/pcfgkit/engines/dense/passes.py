"""The inside and outside passes over a job's sentences, a batch at a time."""

from pcfgkit.engines.dense.arrays import DenseGrammar, Rules, Work, batch_size, pitch_for, row_at
from pcfgkit.engines.dense.phrasal import apply_phrasal
from pcfgkit.engines.dense.tagged import apply_tagged, sum_over_tags, sum_over_tags_adjoint
from pcfgkit.engines.job import Job, Lexicon, Report
from pcfgkit.simd import float_mode
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import clear


def dense_passes(
    grammar: DenseGrammar, lexicon: Lexicon, job: Job, memory: Work, report: Report, gradient: Rules
) -> None:
    """Add ∂ln Z/∂w to `gradient`."""
    first = 0
    while job.offsets[first] < job.offsets[-1] and not job.stop[0]:
        batch, length = batch_size(job.offsets, first), job.offsets[first + 1] - job.offsets[first]
        pitch = pitch_for(batch * length)
        work = Work(first, batch, length, pitch, *memory[4:])
        _passes(grammar, lexicon, job, work, report, gradient)
        first += batch


@step
def _passes(
    grammar: DenseGrammar, lexicon: Lexicon, job: Job, work: Work, report: Report, gradient: Rules
) -> None:
    """Shorter sentences are padded with a word that nothing emits."""
    saved = float_mode.enter(job.round_up)
    clear(work.inside, 0, row_at(grammar, work, work.length + 1))
    _leaves(lexicon, job, work, report, False)
    if grammar.tags:
        sum_over_tags(grammar, work)
    for width in range(2, work.length + 1):
        _apply(grammar, job, work, width, False, gradient)
    _roots(grammar, job, work, report, False, gradient)
    report.underflowed[work.first : work.first + work.batch] = float_mode.leave(saved)
    if not job.outside:
        return
    saved = float_mode.enter(job.round_up)
    clear(work.outside, 0, row_at(grammar, work, work.length + 1))
    _roots(grammar, job, work, report, True, gradient)
    for width in range(work.length, 1, -1):
        _apply(grammar, job, work, width, True, gradient)
    if grammar.tags:
        sum_over_tags_adjoint(grammar, work, gradient.tagged)
    _leaves(lexicon, job, work, report, True)
    float_mode.leave(saved)


@step
def _apply(
    grammar: DenseGrammar, job: Job, work: Work, width: int, outside: bool, gradient: Rules
) -> None:
    if not job.stop[0]:
        apply_phrasal(grammar, work, width, outside, gradient.phrasal)
        if grammar.tags:
            apply_tagged(grammar, work, width, outside)


@step
def _leaves(lexicon: Lexicon, job: Job, work: Work, report: Report, outside: bool) -> None:
    """Write the words' inside weights, or read off the lexicon's counts."""
    for sentence in range(work.first, work.first + work.batch):
        for token in range(job.offsets[sentence], job.offsets[sentence + 1]):
            column = LANES + (token - job.offsets[sentence]) * work.batch + sentence - work.first
            first, last = lexicon.start[job.tokens[token]], lexicon.start[job.tokens[token] + 1]
            for entry in range(first, last):
                at = column + lexicon.symbol[entry] * work.pitch
                if outside:
                    leaf = report.leaf_offsets[token] + entry - first
                    report.leaf_counts[leaf] = work.inside[at] * work.outside[at]
                else:
                    work.inside[at] = lexicon.weight[entry] * job.scales[token]


@step
def _roots(
    grammar: DenseGrammar, job: Job, work: Work, report: Report, outside: bool, gradient: Rules
) -> None:
    """Sum each sentence's widest cell into its total, or start the outside pass there."""
    root = grammar.rules.root
    for sentence in range(work.first, work.first + work.batch):
        length = job.offsets[sentence + 1] - job.offsets[sentence]
        if length == 0 or (outside and report.totals[sentence] == 0):
            continue
        first_tag = (
            row_at(grammar, work, length) - grammar.tags * work.pitch + sentence - work.first
        )
        for symbol in range(0 if length == 1 else grammar.tags, grammar.tags + grammar.phrasal):
            at = first_tag + symbol * work.pitch
            if outside:
                seed = job.repeats[sentence] / report.totals[sentence]
                work.outside[at] = seed * root[symbol]
                gradient.root[symbol] += seed * work.inside[at]
            else:
                report.totals[sentence] += root[symbol] * work.inside[at]
