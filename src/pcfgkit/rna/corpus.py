"""RNA sequences, with or without their structures, as data for scores and training."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import index

import numpy as np

from pcfgkit.errors import UsageError
from pcfgkit.formats.rna_records import checked_residues, nest, record
from pcfgkit.inference.annotated import AnnotatedCorpus, Prepared
from pcfgkit.inference.bracketed import bracketed
from pcfgkit.inference.scores import ExpectedCounts, Progress
from pcfgkit.model.arrays import Ints
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.rna import Pairs, Rna, codes_of, dot_bracket
from pcfgkit.rna.grammars import Reading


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


@dataclass(frozen=True)
class RnaCorpus(AnnotatedCorpus):
    """Sequences as tuples of codes, each with its nested pairs or None. `rna_corpus` makes one."""

    pairs: tuple[Pairs | None, ...] = ()

    def prepared(
        self, grammar: Grammar, threads: int | None = None, progress: Progress | None = None
    ) -> Prepared:
        return _PreparedRna(self, grammar, threads, progress)

    def opened(self, grammar: Grammar) -> int:
        """How many pairs count as unpaired, for enclosing fewer bases than the grammar can."""
        shortest = Reading.of(grammar, True).shortest_loop
        return sum(len(each) - len(_allowed(each, shortest)) for each in self.pairs if each)


def rna_corpus(sequences: Iterable[Rna | str], *, structures: bool = True) -> RnaCorpus:
    """Sequences for `log_prob`, `expected_counts` and `train`.

    One that has a structure is scored together with it, unless `structures` is false.
    """
    records = records_of(sequences)
    return RnaCorpus(
        tuple(tuple(codes_of(each.sequence)) for each in records),
        [each.line or number for number, each in enumerate(records, 1)],
        None,
        tuple(each.pairs if structures else None for each in records),
    )


def _allowed(pairs: Pairs, shortest_loop: float) -> Pairs:
    return tuple((left, right) for left, right in pairs if right - left > shortest_loop)


class _PreparedRna(Prepared):
    """Marks on the words fix a structure. Brackets around its pairs only make that quick."""

    def __init__(
        self, corpus: RnaCorpus, grammar: Grammar, threads: int | None, progress: Progress | None
    ) -> None:
        super().__init__(corpus, corpus.pairs)
        self._has_structure = np.array([each is not None for each in corpus.pairs], bool)
        self._parts = []
        for marked in np.unique(self._has_structure).tolist():
            reading, members = Reading.of(grammar, marked), self._has_structure == marked
            places = np.flatnonzero(members)
            sentences = bracketed(
                _sentence(corpus.sentences[at], corpus.pairs[at], reading) for at in places.tolist()
            )
            part = sentences.prepared(reading.grammar(grammar), threads, progress)
            self._parts.append((reading, members, places, part))

    def run(self, grammar: Grammar, kind: str, subset: Ints | None = None) -> ExpectedCounts:
        chosen = np.arange(len(self.lengths)) if subset is None else subset
        counts = np.zeros(len(grammar.table) * (kind != "inside"))
        log_probs = np.zeros(len(chosen))
        for reading, members, places, part in self._parts:
            own = members[chosen]
            found = part.run(reading.grammar(grammar), kind, places.searchsorted(chosen[own]))
            log_probs[own] = found.log_probs
            if kind != "inside":
                counts += reading.counts(grammar, found.counts)
        return ExpectedCounts(counts, log_probs)

    def why_none_parses(self, grammar: Grammar) -> str:
        return "check that the grammar has rules for these bases, and pairs them as 'G' F 'C' does"


def _sentence(
    codes: tuple[str, ...], pairs: Pairs | None, reading: Reading
) -> tuple[tuple[str, ...], Pairs]:
    if pairs is None:
        return codes, ()
    pairs = _allowed(pairs, reading.shortest_loop)
    words = tuple(map(str.__add__, codes, dot_bracket(pairs, len(codes))))
    return words, tuple((left, right + 1) for left, right in pairs)
