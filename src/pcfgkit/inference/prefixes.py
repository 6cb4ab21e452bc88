"""The weight of every prefix of a sentence, checked one by one as `exact` checks sentences."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pcfgkit.analysis.masses import finite_masses
from pcfgkit.engines.batch import Batch, word_numbers
from pcfgkit.engines.charts import prepare, token_shifts
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.dense.by_span.prefixes import TableForwardLayout
from pcfgkit.engines.exact import DRIFT
from pcfgkit.engines.job import Job, Report
from pcfgkit.engines.linear.arrays import Task
from pcfgkit.engines.linear.prefixes import MOST_NODES, LinearForwardLayout
from pcfgkit.engines.precision import Range, in_range
from pcfgkit.engines.sparse.arrays import row_pitch, work_from
from pcfgkit.engines.sparse.prefix_passes import Forward, prefix_passes
from pcfgkit.engines.sparse.prefixes import ForwardLayout
from pcfgkit.inference.scores import Progress
from pcfgkit.model.arrays import Bools, Floats, Ints, offsets_of, ranges, row_of_each
from pcfgkit.model.corpus import Corpus, Sentence, words_of
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.limits import require_memory
from pcfgkit.runtime.scratch import borrowed, bytes_for
from pcfgkit.runtime.threads import Chunk, chunks_of, run_alone, run_in_order, thread_count
from pcfgkit.simd.arithmetic import WIDE
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.packs import Values
from pcfgkit.simd.wide import to_log, wide

_NO_WAIT = 0.02

_Layout = ForwardLayout | TableForwardLayout | LinearForwardLayout
_LAYOUTS: WeakKeyDictionary[Grammar, _Layout] = WeakKeyDictionary()


def prefix_log_probs(grammar: Grammar, words: Sentence) -> Floats:
    """Per word, the log weight of all finite trees whose words begin with those up to it.

    It is -inf from the first word with which no tree can continue.
    """
    layout, tokens = _layout_of(grammar), tokens_of(grammar, words_of(words))
    batch = Batch(tokens, np.array([0, len(tokens)]), np.ones(1))
    # Handing the job to a thread, so that Ctrl-C can end it, would double the time of a short one.
    seconds = float(layout.seconds(batch.lengths)[0])
    work = partial(_exact_logs, layout, batch)
    return (work(np.zeros(1, bool)) if seconds < _NO_WAIT else run_alone(work, seconds))[:-1]


def _layout_of(grammar: Grammar) -> _Layout:
    if grammar not in _LAYOUTS:
        finite_masses(grammar, "prefix probabilities")
        plans = Compiled.of(grammar).plans
        quick: LinearForwardLayout | TableForwardLayout | None = None
        if plans.forward and plans.forward.automaton.nodes <= MOST_NODES:
            quick = LinearForwardLayout(plans.forward, grammar)
        elif plans.table:
            quick = TableForwardLayout(plans.table, grammar)
        _LAYOUTS[grammar] = quick if quick and quick.is_finite else ForwardLayout.of(grammar)
    return _LAYOUTS[grammar]


def tokens_of(grammar: Grammar, words: Iterable[str]) -> Ints:
    """Word numbers, with the spare one that nothing emits for each unknown word."""
    return word_numbers(grammar.table, words) % (len(grammar.words) + 1)


def prefix_logs(
    grammar: Grammar, sentences: Iterable[Sentence], threads: int | None, progress: Progress | None
) -> list[Floats]:
    """Per sentence, the log weight of each prefix and then that of the sentence itself."""
    layout, corpus = _layout_of(grammar), Corpus.of(sentences)
    lengths = np.fromiter(map(len, corpus), np.int64)
    tokens = tokens_of(grammar, chain.from_iterable(corpus))
    given = Batch(tokens, offsets_of(lengths), np.ones(len(lengths)))
    order = np.argsort(-lengths, kind="stable")
    batch = given.take(order)
    chunks = chunks_of(layout, batch.lengths, False)

    def work(chunk: Chunk, stop: Bools) -> Floats:
        return _exact_logs(layout, batch.part(chunk.start, chunk.end), stop)

    logs = np.empty(len(tokens) + len(lengths))
    with closing(run_in_order(work, chunks, thread_count(threads), progress)) as parts:
        for chunk, part in zip(chunks, parts, strict=True):
            logs[_places(given, order[chunk.start : chunk.end])] = part
    return [logs[start:end] for start, end in pairwise(offsets_of(lengths + 1).tolist())]


def _places(batch: Batch, sentences: Ints) -> Ints:
    """Where these sentences' results are: each has one per word, and one for its end."""
    return ranges(batch.offsets[sentences] + sentences, batch.lengths[sentences] + 1)


class _Run(NamedTuple):
    logs: Floats
    underflowed: Bools


def _exact_logs(layout: _Layout, batch: Batch, stop: Bools) -> Floats:
    logs, underflowed = _run(layout, batch, Range.FLUSH, stop)
    is_wrong = ~(logs < np.inf)
    doubtful = np.flatnonzero(underflowed | layout.flushes_weights)
    if len(doubtful):
        part, places = batch.take(doubtful), _places(batch, doubtful)
        upper = _run(layout, part, Range.ROUND_UP, stop).logs
        words = ranges(np.ones_like(doubtful), part.lengths + 1)
        is_wrong[places] |= ~(upper <= logs[places] + DRIFT * (words + 1))
    if is_wrong.any():
        wrong = np.unique(row_of_each(batch.lengths + 1)[is_wrong])
        logs[_places(batch, wrong)] = _run(layout, batch.take(wrong), Range.WIDE, stop).logs
    return logs


def _run(layout: _Layout, batch: Batch, range_: Range, stop: Bools) -> _Run:
    if not isinstance(layout, LinearForwardLayout):
        return _run_chart(layout, batch, range_, stop)
    repeats = in_range(batch.repeats, range_)
    task = Task(batch.tokens, batch.offsets, repeats, False, range_ is Range.ROUND_UP, stop)
    values, underflowed = layout.run(task, range_)
    return _Run(to_log(values), np.full(len(repeats), underflowed))


def _run_chart(
    layout: ForwardLayout | TableForwardLayout, batch: Batch, range_: Range, stop: Bools
) -> _Run:
    longest = int(batch.offsets[1])
    requests = layout.requests(longest, range_)
    require_memory(bytes_for(requests), longest)
    chart = layout.sparse if isinstance(layout, ForwardLayout) else layout.chart
    if range_ is Range.WIDE:
        shifts = np.zeros_like(batch.tokens)
    else:
        shifts = token_shifts(chart, layout.compiled.word_shifts, batch, stop)
    job, report = prepare(chart.symbols, batch, shifts, range_, False, stop)
    with borrowed(requests) as memory:
        if isinstance(layout, ForwardLayout):
            prefixes = advance(layout, range_, memory, longest, None, job, report)
        else:
            prefixes = layout.prefixes(range_, memory, job, report)
    sentence, ends = row_of_each(batch.lengths), batch.offsets[1:]
    values = np.empty(len(prefixes) + len(ends), prefixes.dtype)
    at_words, at_ends = np.arange(len(sentence)) + sentence, ends + np.arange(len(ends))
    values[at_words], values[at_ends] = prefixes, report.totals
    if range_ is not Range.WIDE:
        running, scales = offsets_of(shifts), np.empty(len(values))
        earlier = running[batch.offsets[:-1]]
        scales[at_words], scales[at_ends] = running[1:] - earlier[sentence], running[ends] - earlier
        values = wide(values, -scales)
    return _Run(to_log(values), report.underflowed)


def advance(
    layout: ForwardLayout,
    range_: Range,
    memory: list[Values],
    capacity: int,
    resume: Ints | None,
    job: Job,
    report: Report,
) -> Values:
    """Run the kernel in `layout.requests(capacity, range_)`. Gives each token's prefix weight.

    With `resume`, the job's one sentence continues what is in memory, and can be continued in turn.
    """
    rows, done, *work = memory
    state, prefixes = np.zeros(2, np.int64) if resume is None else resume, np.zeros_like(job.scales)
    forward = Forward(rows, done, row_pitch(capacity), state, resume is not None, prefixes)
    run = kernel(prefix_passes, "wide" if rows.dtype == WIDE else "plain")
    run(
        layout.sparse.arrays(range_),
        layout.predictor(range_),
        job,
        work_from(work),
        forward,
        report,
    )
    return prefixes
