"""Sentences whose trees must hold given brackets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from pcfgkit.compile.listed import UNLABELLED, ListedLayout, ListedPlan, Listing
from pcfgkit.engines.batch import Batch, Encoded, word_numbers
from pcfgkit.engines.choose import Compiled
from pcfgkit.errors import UsageError
from pcfgkit.formats.bracketed import bracketed_lines
from pcfgkit.formats.files import FilePath, read_text, source_name
from pcfgkit.inference.annotated import AnnotatedCorpus, Prepared
from pcfgkit.inference.decoding.viterbi import best_counts
from pcfgkit.inference.listed import sweep_listed
from pcfgkit.inference.scores import ExpectedCounts, Progress, sweep
from pcfgkit.model.arrays import Ints, offsets_of, row_of_each
from pcfgkit.model.brackets import Bracket, brackets_of, nested
from pcfgkit.model.corpus import Sentence, words_of
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.tree import Tree

_NO_SUCH_LABEL = -2
_Item = tuple[int, int, int]
"""A value and a size as in `Listing`, and the place of the first child."""


@dataclass(frozen=True)
class BracketedCorpus(AnnotatedCorpus):
    """Sentences, each with its brackets, outermost first. `bracketed` makes one."""

    brackets: tuple[tuple[Bracket, ...], ...] = ()

    def prepared(
        self, grammar: Grammar, threads: int | None = None, progress: Progress | None = None
    ) -> Prepared:
        return _PreparedBrackets(self, grammar, threads, progress)


def bracketed(
    sentences: Iterable[str | Tree | tuple[Sentence, Iterable[Sequence[Any]]]],
    *,
    labelled: bool = False,
) -> BracketedCorpus:
    """Sentences with brackets, for `log_prob`, `expected_counts` and `train`.

    Each is a string such as `"(the owl) hunts"`, a `Tree`, or a pair of words and their
    `(start, end)` or `(start, end, label)` spans. With `labelled`, a tree keeps its labels, and in
    a string a label touches its bracket: `"(NP the owl) ( hunts mice)"`.
    """
    if isinstance(sentences, str | Tree):
        raise UsageError("expected many sentences but got one; put it in a list")
    words, brackets = [], []
    for number, given in enumerate(sentences, 1):
        if isinstance(given, str):
            line = " ".join(words_of(given))
            found = bracketed_lines(line, f"sentence {number}", labelled)
            given = found[0][1:] if found else ((), ())
        elif isinstance(given, Tree):
            given = brackets_of(given, labelled)
        if not isinstance(given, tuple | list) or len(given) != 2:
            raise UsageError(
                f"sentence {number} is {given!r:.80}; pass a string, a Tree or (words, spans)"
            )
        words.append(words_of(given[0]))
        try:
            brackets.append(nested(given[1], len(words[-1])))
        except UsageError as error:
            raise UsageError(f"sentence {number}: {error}") from None
    return BracketedCorpus(tuple(words), range(1, len(words) + 1), None, tuple(brackets))


def read_bracketed(
    path: FilePath,
    *,
    labelled: bool = False,
    encoding: str | None = None,
    empty_sentences: bool | None = None,
) -> BracketedCorpus:
    """A file of sentences with round brackets, written as for `bracketed`; see `read_corpus`."""
    found = bracketed_lines(read_text(path, encoding), source_name(path), labelled)
    blanks = [f"{source_name(path)}, line {each[0]}" for each in found if not any(each[1:])]
    found = [each for each in found if empty_sentences or any(each[1:])]
    return replace(
        bracketed(each[1:] for each in found),
        lines=[each[0] for each in found],
        skipped_blank=blanks[0] if blanks and empty_sentences is None else None,
    )


class _PreparedBrackets(Prepared):
    def __init__(
        self,
        corpus: BracketedCorpus,
        grammar: Grammar,
        threads: int | None,
        progress: Progress | None,
    ) -> None:
        super().__init__(corpus, corpus.brackets)
        self._threads, self._progress, self._brackets = threads, progress, corpus.brackets
        tokens = word_numbers(grammar.table, chain.from_iterable(corpus))
        self._words = Batch(tokens, offsets_of(self.lengths), self.weights)
        self._is_bare = np.array([not each for each in corpus.brackets], bool)
        self._listing = listing = _listing_of(grammar, self._words, corpus.brackets)
        is_word = listing.size < 0
        is_unknown = listing.value < np.where(is_word, 0, UNLABELLED)
        self._is_known = np.ones(len(corpus), bool)
        self._is_known[row_of_each(np.diff(listing.offsets))[is_unknown]] = False
        is_label = ~is_word & (listing.value >= 0)
        is_label[listing.offsets[1:] - 1] = False
        self._labels = np.unique(listing.value[is_label])

    def run(self, grammar: Grammar, kind: str, subset: Ints | None = None) -> ExpectedCounts:
        chosen = np.arange(len(self.lengths)) if subset is None else subset
        is_known, is_bare = self._is_known[chosen], self._is_bare[chosen]
        bare, listed = np.flatnonzero(is_known & is_bare), np.flatnonzero(is_known & ~is_bare)
        if kind == "viterbi" and not self._is_bare.all():  # Even if this subset has none.
            raise UsageError(
                "Viterbi training cannot use brackets, as the best-tree decoder does not heed "
                "them; use another method, or drop the brackets"
            )
        outside, options = kind != "inside", (self._threads, self._progress)
        counts, log_probs = np.zeros(len(grammar.table) * outside), np.full(len(chosen), -np.inf)
        if len(bare):
            bare = bare[np.argsort(-self.lengths[chosen[bare]], kind="stable")]
            encoded = Encoded(self._words.take(chosen[bare]), np.arange(len(bare)))
            counts, log_probs[bare] = (
                best_counts(grammar, encoded, *options)
                if kind == "viterbi"
                else sweep(grammar, encoded, outside, self._threads, None, self._progress)
            )
        if len(listed):
            compiled, plans = Compiled.of(grammar), grammar.table.plans
            if (key := (ListedPlan, grammar.start_index)) not in plans:
                plans[key] = ListedPlan(compiled.sparse.plan)
            labels = compiled.sparse.symbols.of_nonterminal[self._labels]
            layout = ListedLayout(plans[key], compiled.sparse, labels)
            listing = self._listing.take(chosen[listed])
            listing.value[listing.offsets[1:] - 1] = grammar.start_index
            more, log_probs[listed] = sweep_listed(compiled, layout, listing, outside, *options)
            counts = counts + more
        return ExpectedCounts(counts, log_probs)

    def why_none_parses(self, grammar: Grammar) -> str:
        for at in np.flatnonzero(~self._is_known)[:1].tolist():
            for _, _, label in self._brackets[at]:
                if label is not None and label not in grammar.table.nonterminal_index:
                    return (
                        f"for one thing, the grammar lacks the label {label!r} of line "
                        f"{self.lines[at]}; read the brackets without their labels"
                    )
            word = self.corpus.sentences[at][self._words.part(at, at + 1).tokens.argmin()]
            return (
                f"for one thing, the grammar lacks the word {word!r} of line {self.lines[at]}; "
                "add rules for it, or if it is a label, read the brackets as labelled"
            )
        return (
            "each bracket must be one whole phrase, not just some children of a longer rule; "
            "check the rules, or drop brackets"
        )


def _listing_of(grammar: Grammar, words: Batch, brackets: Sequence[Sequence[Bracket]]) -> Listing:
    items: list[_Item] = []
    ends, tokens = [0], words.tokens.tolist()
    numbers = grammar.table.nonterminal_index

    def closed(children: list[_Item], label: int) -> _Item:
        """The item for these children. A label goes on a bracket of one child."""
        if label != UNLABELLED and len(children) > 1:
            children = [closed(children, UNLABELLED)]
        items.extend(children)
        return label, len(children), len(items) - len(children)

    for first, length, spans in zip(
        words.offsets.tolist(), words.lengths.tolist(), brackets, strict=False
    ):
        around: list[tuple[int, int, list[_Item]]] = [(-1, grammar.start_index, [])]
        unopened = list(reversed(spans))
        for at in range(length):
            while unopened and unopened[-1].start == at:
                _, end, name = unopened.pop()
                label = UNLABELLED if name is None else numbers.get(name, _NO_SUCH_LABEL)
                around.append((end, label, []))
            around[-1][2].append((tokens[first + at], -1, 0))
            while around[-1][0] == at + 1:
                _, label, children = around.pop()
                around[-1][2].append(closed(children, label))
        items.append(closed(around[0][2], grammar.start_index))
        ends.append(len(items))
    value, size, child = np.array(items, np.int64).reshape(-1, 3).T.copy()
    return Listing(value, size, np.arange(len(items)) - child, np.array(ends), words.repeats)
