"""RNA sequences, with or without their structures, as data for scores and training."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, starmap
from operator import index
from typing import Self

import numpy as np

from pcfgkit.errors import UsageError
from pcfgkit.formats.rna_records import checked_residues, nest, record
from pcfgkit.model.arrays import offsets_of, ranges, row_of_each
from pcfgkit.model.batch import ANY, BRACKET, EDGE, Annotated, Batch, Rows
from pcfgkit.model.corpus import Corpus
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.rna import Pairs, Rna, codes_of, dot_bracket
from pcfgkit.model.table import RuleTable
from pcfgkit.rna.grammars import MARKS, shortest_loop, with_marks, words_by_code


def records_of(sequences: Iterable[Rna | str]) -> list[Rna]:
    if isinstance(sequences, str | Rna):
        raise UsageError("expected many sequences but got one; put it in a list")
    records = []
    for number, given in enumerate(sequences, 1):
        if not isinstance(given, Rna | str):
            raise UsageError(f"{given!r:.80} is not a sequence; pass a string or an Rna")
        text = given.sequence if isinstance(given, Rna) else "".join(given.split())
        name, source = f"sequence{number}", f"sequence {number}"
        checked_residues(text, source, 1)
        records.append(
            _checked(given) if isinstance(given, Rna) else record(name, text, None, source, number)
        )
    return records


def _checked(given: Rna) -> Rna:
    """The record with its pairs as sorted tuples, whatever lists or arrays held them."""
    try:
        pairs, knots = (
            tuple(sorted((index(i), index(j)) for i, j in (() if each is None else each)))
            for each in (given.pairs, given.pseudoknots)
        )
    except (TypeError, ValueError):
        raise UsageError(
            f"the pairs of {given.name!r} are not (i, j) places; give those, or read a "
            "dot-bracket structure from a file with read_rna"
        ) from None
    length = len(given.sequence)
    if not (given.sequence or "A").isalpha():
        raise UsageError(f"the sequence of {given.name!r} has gaps; remove them, or use read_rna")
    in_range = all(0 <= left < right < length for left, right in pairs)
    if not in_range or len({at for pair in pairs for at in pair}) < 2 * len(pairs):
        raise UsageError(
            f"the pairs of {given.name!r} do not fit it; give each as (i, j) with "
            f"0 ≤ i < j < {length}, and use no base twice"
        )
    if not nest(pairs):
        raise UsageError(f"some pairs of {given.name!r} cross; move those to its pseudoknots")
    return given._replace(pairs=None if given.pairs is None else pairs, pseudoknots=knots)


class Bases(Annotated):
    """A sequence of IUPAC codes, with its nested pairs if they are known.

    A code is an edge for each base that it allows. Marks on the words fix a structure, and brackets
    around its pairs only make that quick.
    """

    annotation: Pairs | None
    stored_as = "_PreparedRna"

    @property
    def kind(self) -> object:
        return (Bases, self.annotation is None) if self else None

    @classmethod
    def batch(cls, table: RuleTable, sentences: Sequence[Self], plain: Batch) -> Batch:
        codes, code = np.unique([*chain.from_iterable(sentences)], return_inverse=True)
        allowed = [words_by_code(table)[each] for each in codes.tolist()]
        sizes = np.array([*map(len, allowed)])
        words, position = np.fromiter(chain(*allowed), np.int64), row_of_each(sizes[code])
        words = words[ranges(offsets_of(sizes)[code], sizes[code])]
        if sentences[0].annotation is not None:
            pairs = [_allowed(each.annotation or (), table) for each in sentences]
            marks = "".join(map(dot_bracket, pairs, map(len, sentences)))
            words += len(table.words) * np.fromiter(map(MARKS.index, marks), np.int64)[position]
            brackets = Rows.of([[(i, j + 1, ANY) for i, j in each] for each in pairs], BRACKET)
            plain = plain._replace(brackets=brackets, rewrite=with_marks)
        if np.all(sizes == 1):
            return plain._replace(tokens=words)
        edges = np.empty(len(words), EDGE)
        starts = ranges(np.zeros_like(plain.lengths), plain.lengths)[position]
        edges["start"], edges["end"], edges["word"] = starts, starts + 1, words
        edges["label"], edges["weight"] = ANY, 1
        return plain._replace(edges=Rows(edges, position.searchsorted(plain.offsets)))

    def why_no_parse(self, table: RuleTable) -> str:
        return "check that the grammar has rules for its bases, and pairs them as 'G' F 'C' does"


@dataclass(frozen=True)
class RnaCorpus(Corpus):
    """Sequences as tuples of codes, each with its nested pairs or None. `rna_corpus` makes one."""

    pairs: tuple[Pairs | None, ...] = ()

    def __post_init__(self) -> None:
        both = zip(self.sentences, self.pairs, strict=True)
        vars(self)["sentences"] = tuple(starmap(Bases, both))
        super().__post_init__()

    def opened(self, grammar: Grammar) -> int:
        """How many pairs count as unpaired, for enclosing fewer bases than the grammar can."""
        return sum(len(each) - len(_allowed(each, grammar.table)) for each in self.pairs if each)


def rna_corpus(sequences: Iterable[Rna | str], *, structures: bool = True) -> RnaCorpus:
    """Sequences that every function takes as sentences.

    One that has a structure is scored together with it, unless `structures` is false.
    """
    records = records_of(sequences)
    return RnaCorpus(
        tuple(tuple(codes_of(each.sequence)) for each in records),
        [each.line or number for number, each in enumerate(records, 1)],
        None,
        tuple(each.pairs if structures else None for each in records),
    )


def _allowed(pairs: Pairs, table: RuleTable) -> Pairs:
    shortest = shortest_loop(table)
    return tuple((left, right) for left, right in pairs if right - left > shortest)
