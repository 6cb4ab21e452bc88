"""Sentences with some round brackets: `(the owl) hunts`, or labelled, `(NP the owl) hunts`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from pcfgkit.errors import UsageError
from pcfgkit.formats.files import FilePath, read_text, source_name
from pcfgkit.formats.lines import line_error, lines_of
from pcfgkit.formats.penn import without_escapes
from pcfgkit.model.brackets import Bracket, BracketedCorpus, brackets_of, nested
from pcfgkit.model.corpus import Sentence, words_of
from pcfgkit.model.tree import Tree

_WORD = r"[^() \t\f\v]"
_PLAIN, _LABELLED = re.compile(rf"[()]|{_WORD}+"), re.compile(rf"\({_WORD}*|\)|{_WORD}+")


def bracketed_lines(
    text: str, source: str, labelled: bool
) -> list[tuple[int, list[str], list[Bracket]]]:
    """Each line's number, words and brackets. A sentence runs on while a bracket is open."""
    if "\\(" in text:
        text = without_escapes(text)
    sentences: list[tuple[int, list[str], list[Bracket]]] = []
    unclosed: list[int] = []
    for number, line in enumerate(lines_of(text), 1):
        tokens = (_LABELLED if labelled else _PLAIN).findall(line)
        if not unclosed:
            sentences.append((number, [], []))
        _, words, brackets = sentences[-1]
        for token in tokens:
            if token[0] == "(":
                unclosed.append(len(brackets))
                brackets.append(Bracket(len(words), 0, token[1:] or None))
            elif token != ")":
                words.append(token)
            elif unclosed:
                start, _, label = brackets[at := unclosed.pop()]
                brackets[at] = Bracket(start, len(words), label)
            else:
                problem = "a `)` closes nothing; remove it, or write the word as -RRB-"
                raise line_error(source, number, problem)
    if unclosed:
        problem = "a `(` is never closed; add the `)`, or write the word as -LRB-"
        raise line_error(source, sentences[-1][0], problem)
    return sentences


def bracketed(
    sentences: Iterable[str | Tree | tuple[Sentence, Iterable[Sequence[Any]]]],
    *,
    labelled: bool = False,
    non_crossing: bool = False,
) -> BracketedCorpus:
    """Sentences with brackets, which every function heeds.

    Each is a string such as `"(the owl) hunts"`, a `Tree`, or a pair of words and their
    `(start, end)` or `(start, end, label)` spans. With `labelled`, a tree keeps its labels, and in
    a string a label touches its bracket: `"(NP the owl) ( hunts mice)"`.

    A tree must have a node for each bracket or, with `non_crossing`, only none that crosses one.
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
        if non_crossing and any(each.label for each in brackets[-1]):
            raise UsageError(
                f"sentence {number} has labels, which non-crossing brackets cannot heed; drop the "
                "labels, or non_crossing (--non-crossing)"
            )
    return BracketedCorpus(
        tuple(words), range(1, len(words) + 1), None, tuple(brackets), non_crossing
    )


def read_bracketed(
    path: FilePath,
    *,
    labelled: bool = False,
    non_crossing: bool = False,
    encoding: str | None = None,
    empty_sentences: bool | None = None,
) -> BracketedCorpus:
    """A file of sentences with round brackets, written as for `bracketed`; see `read_corpus`."""
    found = bracketed_lines(read_text(path, encoding), source_name(path), labelled)
    blanks = [f"{source_name(path)}, line {each[0]}" for each in found if not any(each[1:])]
    found = [each for each in found if empty_sentences or any(each[1:])]
    return replace(
        bracketed((each[1:] for each in found), non_crossing=non_crossing),
        lines=[each[0] for each in found],
        skipped_blank=blanks[0] if blanks and empty_sentences is None else None,
    )
