"""Corpora: a sentence per line as words, characters or word/TAG, or lattices; or CoNLL-U."""

import re
import sys
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from pcfgkit.errors import FormatError, LimitError, UsageError
from pcfgkit.formats import conllu, penn
from pcfgkit.formats.blocks import read_line_blocks
from pcfgkit.formats.files import FilePath, source_name
from pcfgkit.formats.lattices import lattice_of, looks_like_lattices
from pcfgkit.formats.lines import excerpt, line_error, lines_of
from pcfgkit.formats.numbers import read_number
from pcfgkit.formats.output import write_lines
from pcfgkit.formats.scratch import Words, kept
from pcfgkit.model.corpus import Corpus, words_of
from pcfgkit.model.lattice import Lattice
from pcfgkit.model.tagged import Tagged
from pcfgkit.model.tree import collector_paused
from pcfgkit.model.unknown import composed, unspaced

MAX_WORDS = 10_000_000

_SAMPLE_LINES = 200
_COUNTED = re.compile(r"\s*(\S+)(.*)", re.ASCII)
_COUNT_AND_COLON = re.compile(r"\s*\S+ : ")


def _characters(line: str) -> Sequence[str]:
    return composed("".join(words_of(line)))


def _tagged(line: str) -> list[tuple[str, str]]:
    pairs = []
    for token in words_of(line):
        word, _, tag = token.rpartition("/")
        if not word or not tag:
            raise FormatError(
                f"{excerpt(token)} is not a word with its tag; write it like owls/NNS"
            )
        pairs.append((word, tag))
    return pairs


def _tagged_words(line: str) -> Tagged:
    pairs = _tagged(line)
    return Tagged((sys.intern(w) for w, _ in pairs), tuple((sys.intern(t),) for _, t in pairs))


_SPLITTERS: dict[str, Callable[[str], Sequence[str]]] = {
    "words": words_of,
    "characters": _characters,
    "tagged-words": _tagged_words,
    "tagged-tags": lambda line: [tag for _, tag in _tagged(line)],
    "lattices": lattice_of,
}


def read_corpus(
    path: FilePath,
    *,
    format: str | None = None,
    encoding: str | None = None,
    empty_sentences: bool | None = None,
    ignore_tags: bool = False,
) -> Corpus:
    """A file's sentences, with their line numbers. The path `-` is standard input.

    `format` is "words", "characters", "tagged-words", "tagged-tags" or "lattices"; "counts" (or,
    say, "counts+characters") if a count leads each line; or "conllu-words", "conllu-tags" or
    "conllu-xpos". By default the content tells words, lattices and CoNLL-U apart, and a treebank
    is refused, as its brackets would become words. The tags of "tagged-words" and "conllu-words"
    constrain the preterminals, unless `ignore_tags`.

    A blank line is the sentence of no words if `empty_sentences` is true, and is otherwise
    skipped. If it is None and there is one, a grammar that derives that sentence refuses the
    corpus. The words of a large corpus are kept in a temporary file, so it need not fit in memory.
    """
    blocks = read_line_blocks(path, encoding)
    return _from_blocks(blocks, source_name(path), format, empty_sentences, ignore_tags)


def read_yields(path: FilePath, is_counted: bool) -> Corpus:
    """As Mark Johnson's `io` reads them, where a `:` after a count is a word."""
    format = "counts" if is_counted else "words"
    return _from_blocks(read_line_blocks(path), source_name(path), format, False, colons=False)


def corpus_from_text(
    text: str, source: str, format: str | None = None, empty_sentences: bool | None = None
) -> Corpus:
    """The words alone, without any tags."""
    return _from_blocks(iter([lines_of(text)]), source, format, empty_sentences, True)


def _from_blocks(
    blocks: Iterator[list[str]],
    source: str,
    format: str | None,
    empty_sentences: bool | None,
    ignore_tags: bool = False,
    colons: bool = True,
) -> Corpus:
    first: list[str] = next(blocks, [])
    lines = chain(first, chain.from_iterable(blocks))
    if format is None:
        format = _format_of(first, source)
    if format in conllu.COLUMNS:
        column = conllu.read_column(lines, conllu.COLUMNS[format], source)
        return corpus_of_rows(column, source, False, None, ignore_tags)
    split = _SPLITTERS.get("words" if format == "counts" else format.removeprefix("counts+"))
    if split is None:
        choices = ", ".join([*_SPLITTERS, "counts", "counts+characters", *conllu.COLUMNS])
        raise UsageError(
            f"unknown corpus format {format!r}; choose one of {choices}, "
            "or on the command line a format of brackets or RNA (see --help)"
        )
    numbered: Iterable[tuple[int, str]] = enumerate(lines, 1)
    counts = None
    if format.startswith("counts"):
        counts = array("d")
        has_colons = colons and all(
            _COUNT_AND_COLON.match(match[0]) for _, match in _counted(first)
        )
        numbered = _without_counts(lines, has_colons, counts, source)

    def words_on(number: int, line: str) -> Sequence[str]:
        try:
            return split(line)
        except (FormatError, LimitError) as error:
            raise line_error(source, number, error) from None

    rows = ((number, words_on(number, line)) for number, line in numbered)
    return corpus_of_rows(rows, source, counts is not None or empty_sentences, counts, ignore_tags)


def _format_of(lines: list[str], source: str) -> str:
    if penn.starts_with_nested_trees("\n".join(lines[:_SAMPLE_LINES])):
        raise FormatError(
            f"{source} holds trees, not sentences; take their words with `pcfgkit convert "
            "TREEBANK --to sentences`, or if the brackets are part of the words, pass "
            "format='words' (CLI: --corpus-format words; to train on the brackets, "
            "tree-brackets or brackets)"
        )
    if looks_like_lattices(lines):
        return "lattices"
    return "conllu-words" if conllu.looks_like_conllu(lines) else "words"


def _counted(lines: Iterable[str]) -> Iterator[tuple[int, re.Match[str]]]:
    """Lines that start with # are comments."""
    matches = ((number, _COUNTED.match(line)) for number, line in enumerate(lines, 1))
    return ((number, match) for number, match in matches if match and match[1][0] != "#")


def _without_counts(
    lines: Iterable[str], has_colons: bool, counts: "array[float]", source: str
) -> Iterator[tuple[int, str]]:
    """Lines read `2 words`, or all read `2 : words`. Each one's count is added to `counts`."""
    for number, match in _counted(lines):
        try:
            counts.append(read_number(match[1], "count"))
        except FormatError as error:
            raise line_error(source, number, error) from None
        if counts[-1] < 0:
            problem = f"the count {excerpt(match[1])} is negative; use 0 or more"
            raise line_error(source, number, problem)
        if has_colons and not _COUNT_AND_COLON.match(match[0]):
            problem = "the first lines have ' : ' after the count, and this one has not; add it"
            raise line_error(source, number, problem)
        yield number, match[2].removeprefix(" :" if has_colons else "")


def corpus_of_rows(
    rows: Iterable[tuple[int, Sequence[str]]],
    source: str,
    empty_sentences: bool | None,
    counts: Sequence[float] | None = None,
    ignore_tags: bool = False,
) -> Corpus:
    """Each row is a line's number and its words. `counts` may be filled as the rows are read."""
    lines = array("q")
    blank = None
    kinds = (Lattice,) if ignore_tags else (Lattice, Tagged)

    def checked() -> Iterator[Words]:
        nonlocal blank
        for number, words in rows:
            if not words and not empty_sentences:
                if empty_sentences is None:
                    blank = blank or f"{source}, line {number}"
                continue
            if len(words) > MAX_WORDS:
                raise LimitError(
                    f"{source}, line {number}: the sentence has more than {MAX_WORDS:,} words; "
                    "put each sentence on its own line"
                )
            lines.append(number)
            if isinstance(words, kinds) and words.kind:
                yield words
            else:
                yield tuple(map(sys.intern, words))  # Each distinct word is stored once.

    with collector_paused():
        sentences = kept(checked())
    if isinstance(sentences, tuple):
        counts = None if counts is None else tuple(counts)
        return Corpus(sentences, tuple(lines), counts, skipped_blank=blank)
    return Corpus(sentences, lines, counts, skipped_blank=blank)


def write_sentences(path: FilePath, sentences: Iterable[Sequence[str]]) -> None:
    """Write a sentence's words per line. A space within a word becomes a no-break space."""

    def line(words: Sequence[str]) -> str:
        if isinstance(words, Lattice):
            raise UsageError("a line of words cannot hold a lattice; use write_lattices")
        return " ".join(map(unspaced, words))

    write_lines(path, map(line, sentences))
