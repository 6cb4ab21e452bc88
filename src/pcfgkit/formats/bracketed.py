"""Sentences with some round brackets: `(the owl) hunts`, or labelled, `(NP the owl) hunts`."""

import re

from pcfgkit.formats.lines import line_error, lines_of
from pcfgkit.formats.penn import without_escapes
from pcfgkit.model.brackets import Bracket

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
