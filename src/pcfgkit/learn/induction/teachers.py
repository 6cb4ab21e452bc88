"""Other parsers' trees, or partial brackets, as votes for spans."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from pcfgkit.errors import UsageError
from pcfgkit.learn.induction.text import Text
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.brackets import Bracketed, brackets_of
from pcfgkit.model.corpus import Corpus
from pcfgkit.model.tree import Tree
from pcfgkit.model.unknown import treebank_spelling
from pcfgkit.treebank.clean import clean_tree

Teacher = Tree | Sequence[str]
"""A tree, or a sentence of a `BracketedCorpus`."""


class Teachers:
    """Each votes on the sentences that have its words. So do the corpus's own brackets."""

    def __init__(self, teachers: Iterable[Teacher], corpus: Corpus) -> None:
        self._brackets = defaultdict[tuple[str, ...], list[Ints]](list)
        for teacher in teachers:
            self._add(teacher)
        unmatched = dict.fromkeys(self._brackets)
        for line, words in zip(corpus.lines, corpus, strict=True):
            if isinstance(words, Bracketed):
                self._add(words)
            elif getattr(words, "kind", None):
                raise UsageError(f"line {line} has tags, bases or edges; give induce plain words")
            if unmatched:
                unmatched.pop(_key(words), None)
        for words in unmatched:
            raise UsageError(
                f"a teacher's sentence, {' '.join(words)!r:.80}, is not in the corpus; add it, or "
                "cut both into the same tokens"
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
        size, voted = len(text.words), [np.array([0, len(text.words) ** 2])]
        for at, tokens in enumerate(text.sentences if self._brackets else ()):
            for spans in self._brackets.get(_key(tokens[::-1] if text.mirrored else tokens), ()):
                own = len(tokens) - spans[:, ::-1] if text.mirrored else spans
                starts, ends = np.searchsorted(text.places[at], own.T) + text.offsets[at]
                voted.append(np.unique(starts * size + ends))
        keys, counts = np.unique(np.concatenate(voted), return_counts=True)

        def votes(starts: Ints, ends: Ints) -> Floats:
            at = keys.searchsorted(starts * size + ends)
            return np.where(keys[at] == starts * size + ends, counts[at], 0.0)

        return votes


def _key(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(treebank_spelling, words))
