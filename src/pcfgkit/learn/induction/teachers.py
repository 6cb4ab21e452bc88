"""Other parsers' trees, or partial brackets, as votes for spans."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from pcfgkit.errors import UsageError
from pcfgkit.learn.induction.text import Text
from pcfgkit.model.arrays import Floats, Ints, sum_by
from pcfgkit.model.brackets import Bracketed, brackets_of
from pcfgkit.model.corpus import Corpus
from pcfgkit.model.tree import Tree
from pcfgkit.model.unknown import treebank_spelling
from pcfgkit.treebank.clean import clean_tree

Teacher = Tree | Sequence[str]
"""A tree, or a sentence of a `BracketedCorpus`."""


class Teachers:
    """Each votes on the sentences that have its words. So do the corpus's own brackets.

    The copies of a sentence share their trees' votes, so a parser that parsed each votes once.
    """

    def __init__(self, teachers: Iterable[Teacher], corpus: Corpus) -> None:
        self._brackets = defaultdict[tuple[str, ...], list[Ints]](list)
        for teacher in teachers:
            self._add(teacher)
        for line, words in zip(corpus.lines, corpus, strict=True):
            if isinstance(words, Bracketed):
                self._add(words)
            elif getattr(words, "kind", None):
                raise UsageError(f"line {line} has tags, bases or edges; give induce plain words")
        self._copies = Counter(map(_key, filter(self.know, corpus)))
        for words in self._brackets:
            if words not in self._copies:
                raise UsageError(
                    f"a teacher's sentence, {' '.join(words)!r:.80}, is not in the corpus; add it, "
                    "or cut both into the same tokens"
                )

    def _add(self, teacher: Teacher) -> None:
        words: Sequence[str]
        if isinstance(teacher, Tree):
            words, brackets = brackets_of(clean_tree(teacher) or Tree(""), labelled=False)
        elif isinstance(teacher, Bracketed):
            words, brackets = teacher, list(teacher.annotation)
        else:
            raise UsageError(
                f"{teacher!r:.80} is no teacher; pass trees, or the sentences that bracketed gives"
            )
        if words and brackets:
            self._brackets[_key(words)].append(np.array([each[:2] for each in brackets]))

    def know(self, words: Sequence[str]) -> bool:
        return bool(self._brackets) and _key(words) in self._brackets

    def votes(self, text: Text) -> Callable[[Ints, Ints], Floats]:
        """A function from the gaps of spans to how many teachers have each."""
        size, shares_of = len(text.words), cache(self._shares)
        voted, shares = [np.array([0, size**2])], [np.zeros(2)]
        for at, tokens in enumerate(text.sentences if self._brackets else ()):
            if (words := _key(tokens[::-1] if text.mirrored else tokens)) in self._brackets:
                spans, own = shares_of(words, tuple(text.places[at]), text.mirrored)
                starts, ends = spans + text.offsets[at]
                voted.append(starts * size + ends)
                shares.append(own)
        keys, key_of = np.unique(np.concatenate(voted), return_inverse=True)
        counts = sum_by(key_of, np.concatenate(shares), len(keys))

        def votes(starts: Ints, ends: Ints) -> Floats:
            at = keys.searchsorted(starts * size + ends)
            return np.where(keys[at] == starts * size + ends, counts[at], 0.0)

        return votes

    def _shares(
        self, words: tuple[str, ...], places: tuple[int, ...], mirrored: bool
    ) -> tuple[Ints, Floats]:
        """The starts and ends, in words, of a sentence's taught spans; and the votes for each."""
        trees = self._brackets[words]
        gaps = [np.searchsorted(places, len(words) - s[:, ::-1] if mirrored else s) for s in trees]
        votes = Counter(span for own in gaps for span in {*map(tuple, own.tolist())})
        sharers = min(len(trees), self._copies[words])
        return np.transpose([*votes]), np.array([*votes.values()]) / sharers


def _key(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(treebank_spelling, words))
