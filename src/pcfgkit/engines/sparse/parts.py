"""Cuts bracketed sentences into the parts that the kernel takes.

A bracket is a short sentence whose words are its children, and it is itself one word to its parent.
So a bracket of k children costs what k words do, however long they are.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from pcfgkit.analysis.closure import Closure
from pcfgkit.engines.leaves import BRACKET, Entries, Leaves, Nesting
from pcfgkit.engines.precision import Precision, any_flushed, in_precision
from pcfgkit.engines.sparse.arrays import Parts, SparseGrammar
from pcfgkit.model.arrays import Bools, Ints, indices, offsets_of, ranges, row_of_each
from pcfgkit.model.batch import ANY, Batch, Rows

_NO_INTS, _NO_PAIRS = np.zeros(0, np.int64), np.zeros((0, 2), np.int64)


@cache
def _no_steps(precision: Precision) -> Closure:
    return Closure(indices(_NO_INTS), indices(_NO_INTS), in_precision(np.zeros(0), precision))


@lru_cache(maxsize=8)
def whole_sentences(count: int, precision: Precision) -> Parts:
    none = _no_steps(precision)
    own = np.arange(count + 1), np.full(count, -1)
    return Parts(*own, none.source, none, _NO_PAIRS, _NO_PAIRS, _NO_INTS, _NO_INTS)


def with_own_gates(grammar: SparseGrammar, parts: Parts) -> SparseGrammar:
    """The kernel writes each span's weights into the closure, so it needs a copy."""
    if not len(parts.gate_steps):
        return grammar
    return grammar._replace(closure=grammar.closure._replace(factor=grammar.closure.factor.copy()))


class Outline(NamedTuple):
    """A batch's parts in the kernel's order, which in each sentence is the reverse of preorder."""

    first: Ints
    """Each sentence's first part."""
    nesting: Nesting
    label: Ints
    position: Ints
    """Per token, the batch's position of its word, or -1 for a bracket."""
    borders: Ints


def outline_of(batch: Batch, brackets: Rows) -> Outline:
    count, words, values = len(batch.repeats), np.arange(len(batch.tokens)), brackets.values
    # Each sentence's root goes before its brackets, and positions count through the whole batch.
    starts, ends, label = (
        np.insert(own, brackets.offsets[:-1], roots)
        for own, roots in (
            (values["start"] + batch.offsets[brackets.sentence], batch.offsets[:-1]),
            (values["end"] + batch.offsets[brackets.sentence], batch.offsets[1:]),
            (values["label"], ANY),
        )
    )
    first, closed, parts = (
        brackets.offsets + np.arange(count + 1),
        np.sort(ends),
        np.arange(len(ends)),
    )
    sentence = row_of_each(np.diff(first))
    number = first[sentence] + first[sentence + 1] - 1 - parts
    depth = parts - closed.searchsorted(starts, "right")

    # An item's part is the last to start, at or before it, one level up.
    inner = np.flatnonzero(depth)
    begins, stops = np.append(words, starts[inner]), np.append(words + 1, ends[inner])
    around = starts.searchsorted(words, "right") - closed.searchsorted(words, "right")
    keys = depth * len(words) + starts
    by_key, wanted = np.argsort(keys), (np.append(around, depth[inner]) - 1) * len(words) + begins
    owner = by_key[keys[by_key].searchsorted(wanted, "right") - 1]

    order = np.lexsort((begins, number[owner]))
    token = np.full(len(parts), -1)
    token[number[inner]] = np.argsort(order)[len(words) :]
    borders = np.column_stack([begins, stops]) - batch.offsets[sentence[owner], None]
    nesting = Nesting(offsets_of(np.bincount(number[owner])), token)
    position = np.where(order < len(words), order, -1)
    return Outline(first, nesting, label[number], position, borders[order])


def nested(
    leaves: Leaves,
    outline: Outline,
    precision: Precision,
    meeting: Callable[[int], Bools],
    closure_below: Callable[[int], Closure],
    twin: Ints | None,
) -> tuple[Leaves, Parts]:
    """Leaves with a token for each bracket.

    Args:
        meeting: For a label, the phrasal symbols that meet a bracket which has it.
        closure_below: For a label, the unary closure with no steps up from those.
        twin: Per symbol, another that has its parents and meets no bracket, or -1.
    """
    own, (offsets, token), position = leaves.entries, outline.nesting, outline.position
    brackets, words = np.flatnonzero(token >= 0), np.flatnonzero(position >= 0)
    labels, kind = np.unique(outline.label[brackets], return_inverse=True)
    met = [np.flatnonzero(meeting(label)) for label in labels.tolist()]
    sizes = np.array([*map(len, met)])

    counts = np.empty_like(position)
    counts[words], counts[token[brackets]] = own.counts[leaves.tokens[position[words]]], sizes[kind]
    starts, total = offsets_of(counts), counts.sum()
    of_words = ranges(starts[words], counts[words])
    read = ranges(offsets_of(own.counts[leaves.tokens])[position[words]], counts[words])
    source, weight = np.empty(total, np.int64), np.zeros(total, own.weight.dtype)
    rule, edge = np.full(total, len(leaves.symbols.table)), np.full(total, BRACKET)
    entry, edge[of_words] = leaves.read[read], leaves.edges()[read]
    for column, given in (source, own.symbol), (weight, own.weight), (rule, own.rule):
        column[of_words] = given[entry]
    of_brackets = ranges(starts[token[brackets]], sizes[kind])
    source[of_brackets] = np.concatenate(met)[ranges(offsets_of(sizes)[kind], sizes[kind])]

    symbol = source
    if twin is not None:  # The only child of a bracket must not meet that one as well.
        is_alone = (np.diff(offsets) == 1) & (token >= 0)
        is_alone = is_alone.repeat(np.diff(offsets)).repeat(counts) & (edge == BRACKET)
        symbol = np.where(is_alone & (twin[source] >= 0), twin[source], source)

    closures = [*map(closure_below, labels.tolist())]
    target, child, factor = map(np.concatenate, zip(*closures, strict=True))
    borders = offsets_of(np.array([len(each.target) for each in closures]))
    closure_span = np.zeros((len(token), 2), np.int64)
    closure_span[brackets] = np.column_stack([borders[kind], borders[kind + 1]])
    entries = Entries(counts, symbol, weight, rule, edge)
    entries.flushes_weights |= precision is not Precision.BEST and any_flushed(factor)
    steps = Closure(target, child, in_precision(factor, precision))
    return (
        Leaves(
            leaves.symbols, entries, np.arange(len(counts)), offsets[outline.first], outline.nesting
        ),
        Parts(
            outline.first,
            token,
            indices(source),
            steps,
            closure_span,
            outline.borders,
            _NO_INTS,
            _NO_INTS,
        ),
    )
