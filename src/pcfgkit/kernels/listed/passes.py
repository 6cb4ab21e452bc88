"""The inside and outside passes over a job's items."""

from pcfgkit.analysis.closure import Closure
from pcfgkit.engines.job import Job, Report
from pcfgkit.engines.sparse.arrays import SparseGrammar, Work
from pcfgkit.kernels.listed.arrays import Items, Tensor
from pcfgkit.kernels.listed.rows import fill_rows, fill_rows_adjoint
from pcfgkit.kernels.listed.tensor import fill_cells, fill_cells_adjoint
from pcfgkit.simd import float_mode
from pcfgkit.simd.jit import step
from pcfgkit.simd.packs import Values, live_bits, one_of, put, value_at, zero_of


def listed_passes(
    grammar: SparseGrammar,
    closures: Closure,
    tensor: Tensor,
    items: Items,
    job: Job,
    work: Work,
    report: Report,
    gradient: Values,
) -> None:
    """As `sparse_passes`, with items for tokens. Sets the scales of all brackets but the roots.

    `closures` holds every closure end to end, each as long as the grammar's, which is overwritten.
    """
    lexicon = grammar.lexicon
    for sentence in range(len(report.totals)):
        first, root = job.offsets[sentence], job.offsets[sentence + 1] - 1
        saved, in_tensor = float_mode.enter(job.round_up), -1
        for item in range(first, root + 1):
            if items.size[item] < 0 or job.stop[0]:
                continue
            in_tensor = _fill(grammar, closures, tensor, items, job, work, item, in_tensor)
            total = zero_of(gradient)
            for entry in range(lexicon.start[item], lexicon.start[item + 1]):
                total += value_at(lexicon.weight, entry)
            if item == root:
                put(report.totals, sentence, total)
            elif live_bits(total):
                put(job.scales, item, one_of(gradient) / total)
        report.underflowed[sentence] = float_mode.leave(saved)
        if not (job.outside and live_bits(value_at(report.totals, sentence))):
            continue
        saved = float_mode.enter(job.round_up)
        put(report.leaf_counts, lexicon.start[root], value_at(job.repeats, sentence))
        for item in range(root, first - 1, -1):
            if items.size[item] < 0 or job.stop[0]:
                continue
            in_tensor = _fill(grammar, closures, tensor, items, job, work, item, in_tensor)
            # From here on, a bracket's leaf counts hold the outside weights of its entries.
            for entry in range(lexicon.start[item], lexicon.start[item + 1]):
                weight, count = value_at(lexicon.weight, entry), value_at(report.leaf_counts, entry)
                put(report.leaf_counts, entry, count / weight if live_bits(weight) else weight)
            if _suits_tensor(tensor, items, item):
                fill_cells_adjoint(grammar, tensor, items, job, item, report.leaf_counts)
            else:
                fill_rows_adjoint(grammar, items, job, work, item, report, gradient)
        float_mode.leave(saved)


@step
def _suits_tensor(tensor: Tensor, items: Items, item: int) -> bool:
    return bool(items.size[item] <= tensor.most_children and not items.is_labelled[item])


@step
def _fill(
    grammar: SparseGrammar,
    closures: Closure,
    tensor: Tensor,
    items: Items,
    job: Job,
    work: Work,
    item: int,
    in_tensor: int,
) -> int:
    """Fill the item's chart, unless the tensor still holds it. Returns the item that it holds."""
    closure = grammar.closure
    if len(closures.target) > len(closure.target):
        first = items.closure[item] * len(closure.target)
        for at in range(len(closure.target)):
            closure.target[at] = closures.target[first + at]
            closure.source[at] = closures.source[first + at]
            put(closure.factor, at, value_at(closures.factor, first + at))
    if not _suits_tensor(tensor, items, item):
        fill_rows(grammar, items, job, work, item)
        return in_tensor
    if item != in_tensor:
        fill_cells(grammar, tensor, items, job, item)
    return item
