"""The options for text as people type it, and notes on text that a grammar cannot read."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Annotated

from typer import Option

import pcfgkit as pk
from pcfgkit.cli.console import say
from pcfgkit.cli.report import counted, listed
from pcfgkit.errors import UsageError

_SAMPLE_WORDS = 2000
# Typed text has a mark against a word in nearly every sentence, and tokenised text in few.
_SENTENCES_PER_SIGN = 4
_WORDS_PER_RUN_ON = 4
_MARK_ON_WORD = re.compile(r"""\w[,.;:!?"”)]+$|^["“(]\w|\w['’]\w""")
_TAGGED = re.compile(r".+/[^a-z\d/][^a-z/]*")
_LONGEST_WORD = 8  # In a script that is typed without spaces, few have more characters.


@dataclass(frozen=True)
class TypedText:
    raw: Annotated[
        bool | None,
        Option(
            "--raw/--tokenized",
            help="Whether to cut typed text into the grammar's tokens.  [default: only in a sheet]",
        ),
    ] = None
    split_sentences: Annotated[
        bool, Option("--split-sentences", help="Cut each line into sentences.")
    ] = False
    unspaced: Annotated[
        bool, Option("--unspaced", help="Try all ways to cut the text into the grammar's words.")
    ] = False

    @property
    def flag(self) -> str | None:
        """One of these options that was given."""
        given = self.raw, self.split_sentences, self.unspaced
        names = "--raw", "--split-sentences", "--unspaced"
        return next((name for name, is_on in zip(names, given, strict=True) if is_on), None)

    def cut(self, corpus: pk.Corpus, grammar: pk.Grammar | None) -> pk.Corpus:
        """The sentences that a line is cut into all keep its number and its count."""
        from pcfgkit.formats.scratch import kept  # Not at the top: they import NumPy.
        from pcfgkit.model.tree import collector_paused
        from pcfgkit.model.typed_text import cutter, sentences_of

        if not self.flag:
            return corpus
        cut, places = cutter(grammar, bool(self.raw), self.unspaced), list[int]()

        def sentences() -> Iterator[tuple[str, ...]]:
            for place, words in enumerate(corpus):
                if type(words) is not tuple:
                    raise UsageError(
                        f"{self.flag} is for plain text, and line {corpus.lines[place]} has tags, "
                        "brackets, bases or edges; drop it"
                    )
                line = " ".join(words)
                for text in (self.split_sentences and sentences_of(line)) or [line]:
                    places.append(place)
                    yield cut(text)

        with collector_paused():
            own, counts = kept(sentences()), corpus.counts
        counts = None if counts is None else [counts[place] for place in places]
        return replace(
            corpus, sentences=own, lines=[corpus.lines[p] for p in places], counts=counts
        )

    def say_missing_flags(self, corpus: pk.Corpus, grammar: pk.Grammar | None) -> None:
        """Judges by the first sentences, as they were before they were cut."""
        from pcfgkit.model.lookalikes import Vocabulary, is_unspaced_script, unknown_words
        from pcfgkit.model.typed_text import cutter, sentences_of
        from pcfgkit.model.unknown import ANY_WORD

        sample, size = list[tuple[str, ...]](), 0
        for each in corpus:
            if size > _SAMPLE_WORDS or type(each) is not tuple:
                break
            sample += [each] if each else []
            size += len(each)
        if self.raw is False or not sample:
            return
        words = [*chain.from_iterable(sample)]
        unknown = set(words) if grammar is None else unknown_words(grammar.table, words)
        tokens, vocabulary = cutter(grammar, True, False), set(grammar.words if grammar else ())
        # Under unknown-word classes, a few short words would spell almost anything.
        can_run_on = any(len(each) == 1 for each in sample) and ANY_WORD not in vocabulary
        closed = Vocabulary(vocabulary) if grammar is not None and can_run_on else None

        def is_typed(word: str) -> bool:
            own = tokens(word)
            is_respelt = len(own) == 1 and own[0] in vocabulary
            return own != (word,) and (is_respelt or bool(_MARK_ON_WORD.search(word)))

        def is_run_on(word: str, is_alone: bool) -> bool:
            if is_unspaced_script(word):
                return len(word) > (2 if is_alone else _LONGEST_WORD)
            return bool(is_alone and closed and closed.split_anywhere(word))

        def is_common(signs: list[str]) -> bool:
            return _SENTENCES_PER_SIGN * len(signs) >= len(sample)

        tagged = [word for word in words if word in unknown and _TAGGED.fullmatch(word)]
        if 2 * len(tagged) > len(words):
            say(f"{tagged[0]!r:.60} looks like word/TAG; give --corpus-format tagged-words")
            return
        flag = self.flag
        if not self.unspaced:
            run_on = [w for s in sample for w in s if w in unknown and is_run_on(w, len(s) == 1)]
            typed = [word for word in words if word in unknown and not self.raw and is_typed(word)]
            # Such scripts have long words too, so it is their share of the words that tells.
            if _WORDS_PER_RUN_ON * len(run_on) >= len(words):
                flag = "--unspaced" if grammar else "--corpus-format characters"
                say(f"{run_on[0]!r:.60} looks like several words without spaces; give {flag}")
            elif is_common(typed):
                flag = "--raw"
                say(f"{typed[0]!r:.60} looks like typed text, not a token; give {flag}")
        if flag and not self.split_sentences:
            lines = [line for line in map(" ".join, sample) if len(sentences_of(line)) > 1]
            if is_common(lines):
                say(f"{lines[0]!r:.60} looks like several sentences; give --split-sentences")


def say_unknown_words(corpus: pk.Corpus, grammar: pk.Grammar) -> None:
    """The commonest first. Of unspaced text, they are those of its likeliest cut."""
    from pcfgkit.model.lattice import every_word
    from pcfgkit.model.lookalikes import unknown_words
    from pcfgkit.model.segmentation import Segmentations

    counts = Counter(every_word(s.path if isinstance(s, Segmentations) else s for s in corpus))
    if unknown := unknown_words(grammar.table, counts):
        words = [f"{word!r:.60}" for word, _ in counts.most_common() if word in unknown]
        say(f"treated {counted(len(words), 'word')} as unknown: {listed(words)}")
