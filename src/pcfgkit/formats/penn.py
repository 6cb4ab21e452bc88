"""Penn Treebank brackets, round or square: `(S (NP (NNS Owls)) (VP hunt))`, on one line or many."""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from operator import length_hint

from pcfgkit.errors import FormatError, LimitError
from pcfgkit.formats.files import FilePath, read_text, source_name
from pcfgkit.formats.leaves import with_bare_words
from pcfgkit.formats.lines import excerpt, line_error, lines_of
from pcfgkit.formats.output import write_lines
from pcfgkit.model.corpus import words_of
from pcfgkit.model.tree import Tree, collector_paused
from pcfgkit.model.unknown import treebank_spelling

MAX_DEPTH = 1_000_000

# What may hold brackets that belong to no tree. It starts a line.
_COMMENT = re.compile(
    r"""\n(?=[*;#%/<\ufeff]|[(\[]\d)\ufeff?(?:
        (?:\*x\*|;[;\ ]|%%|//\ |\#(?![)\]])).*
      | /~?\*(?:(?!\n/~?\*|\*~?/)[\s\S])*+\*~?/
      | (?:<[^<>\n]*+>[\ \t]*+)++(?=\n|\Z)
      | <(\w++)[^<>\n]*+>[^<\n]*[^<\s)\]][\ \t]*+</\1>
      | [(\[]\d++[)\]](?=[\ \t]++[(\[])
    )?""",
    re.VERBOSE,
)
# What else may come before a tree: markup, then a number or a column of names.
_GAP = (
    r"(?:\s*+<[^<>\n]*+>)*+"
    r"(?:(?:\s*\n|\A)[ \t]*+(?:[^\s()\[\]]++\t|\d++(?:[.:-]\d++)*+[.:]?))?\s*+"
)
_BETWEEN_TREES = re.compile(_GAP, re.ASCII)
# Round brackets that are words, or part of a tag or a number, and what to read in their place.
_UNESCAPED = {
    r"\(\$\((?=\s)": "($*LRB*",
    r"(\([^\s()]++\s++)\(\)": r"\1-LRB-)",
    r"(\([^\s()]++[ \t]++)\)\)": r"\1-RRB-)",
    r"(?m)^(\d++)\)(?=\s++\()": r"\1.",
}
_RULE = re.compile(r"\S+\s+(-+>|→|::=)\s|[(\[][\d.,eE/%+-]+[)\]]\s*[^\s(\[]")
_LISTS = re.compile(r"""\[\s*+(?:\{\s*+["']|\[?\s*+["'][^"'\s]++["'],)""")
# A labelled bracket inside the first, which has a label or nothing else before it.
_NESTED = re.compile(
    r"\s*+\((?:[^\s()]++\s[^()]*+|\s*+)\([^\s()]++\s"
    r"|\s*+\[(?:[^\s\[\]]++\s[^\[\]]*+|\s*+)\[[^\s\[\]]++\s"
)
_WORD_BESIDE_SQUARE_BRACKET = re.compile(
    rf"\](?=\s*+[^\s\[\]])(?!(?=\s*\n){_GAP}(?:\[|\Z))|\[\s*[^\s\[\]]++\s+[^\s\[\]][^\[\]]*+\["
)

_Words = tuple[str, ...]
_Piece = tuple[str, _Words, Tree | None, _Words, tuple[_Words, ...]]
"""The text from one opening bracket to the next: that bracket's label; its words if it stays open,
or else its tree and the words after that; then the words after each further closing bracket."""


def read_trees(
    path: FilePath, *, encoding: str | None = None, spaced_leaves: bool | None = None
) -> list[Tree]:
    """A file's trees, with bare words for leaves. An unlabelled root has the label `""`.

    With `spaced_leaves`, `(NNP New York)` holds one word, not two. That is the default for square
    brackets, unless some bracket holds both words and brackets. Either value also keeps what
    would be taken for lemmas.
    """
    return trees_from_text(read_text(path, encoding), source_name(path), spaced_leaves)


def read_parses(
    path: FilePath, count: int, *, encoding: str | None = None, spaced_leaves: bool | None = None
) -> list[Tree]:
    """A parser's trees for `count` sentences, as written.

    A failure, `(())` or a blank line, has no words.
    """
    text, source = read_text(path, encoding), source_name(path)
    trees = _as_written(text, source, spaced_leaves)
    is_filled = [bool(line.strip()) for line in lines_of(text)]
    if len(trees) == sum(is_filled[:count]) < count <= len(is_filled):
        remaining = iter(trees)
        return [next(remaining) if filled else Tree("") for filled in is_filled[:count]]
    return trees


def write_trees(path: FilePath, trees: Iterable[Tree]) -> None:
    """Write a tree per line in round brackets. A space within a word becomes a no-break space."""
    write_lines(path, map(str, trees))


def looks_like_trees(text: str) -> bool:
    """Whether text starts with a tree, or any bracket but the parent or weight of a rule."""
    start = _without_comments(text).lstrip().partition("\n")[0]
    return not _RULE.match(start) if start[:1] in ("(", "[") else starts_with_nested_trees(text)


def starts_with_nested_trees(text: str) -> bool:
    """Stricter than `looks_like_trees`, since a sentence too may start with a bracket."""
    text = re.sub(r"\A\s*+\d++\)", "", _without_comments(text))
    return bool(_NESTED.match(text, _gap_end(text)))


def _without_comments(text: str) -> str:
    if "\r" in text:
        text = "\n".join(lines_of(text))
    return _COMMENT.sub(lambda match: "\n" * match[0].count("\n"), "\n" + text)[1:]


def _gap_end(text: str, start: int = 0) -> int:
    gap = _BETWEEN_TREES.match(text, start)
    return gap.end() if gap else start


def without_escapes(text: str) -> str:
    """With -LRB- and -RRB- for the round brackets that follow a backslash."""
    return re.sub(r"\\([\\()])", lambda match: treebank_spelling(match[1]), text)


@collector_paused()
def trees_from_text(
    text: str, source: str = "tree text", spaced_leaves: bool | None = None
) -> list[Tree]:
    trees = _as_written(text, source, spaced_leaves)
    return with_bare_words(trees, source, lemmas=spaced_leaves is None)


@collector_paused()
def _as_written(text: str, source: str, spaced_leaves: bool | None) -> list[Tree]:
    text = _without_comments(text)
    start = _gap_end(text)
    if _LISTS.match(text, start):
        raise FormatError(
            f"{source} holds JSON or Python lists; write trees like (S (NP Owls) (VP hunt))"
        )
    if text.startswith("[", start):
        if spaced_leaves is None:
            spaced_leaves = not _WORD_BESIDE_SQUARE_BRACKET.search(text)
        return _Reader(text, source, "[]", spaced_leaves).trees()

    def read(text: str) -> list[Tree]:
        return _Reader(text, source, "()", bool(spaced_leaves)).trees()

    # `\)` may also end the word `\`, so alone it is an escape only if the brackets need it to be.
    has_escapes = "\\" in text and "\\(" in text
    try:
        return read(without_escapes(text) if has_escapes else text)
    except FormatError:
        repaired = text
        for pattern, replacement in _UNESCAPED.items():
            repaired = re.sub(pattern, replacement, repaired)
        for reading in (repaired, without_escapes(text)):
            with suppress(FormatError):
                return read(reading)
        raise


class _Reader:
    """Cuts text at its opening brackets. Most pieces repeat, and each is analysed only once."""

    def __init__(self, text: str, source: str, brackets: str, spaced_leaves: bool) -> None:
        self._source, self._spaced_leaves = source, spaced_leaves
        self._open, self._close = brackets[0], brackets[1]
        self._pieces = text.split(self._open)
        self._unread = iter(self._pieces)
        self._leaves: dict[str, Tree] = {}
        self._tails: dict[str, tuple[_Words, tuple[_Words, ...]]] = {}

    def trees(self) -> list[Tree]:
        next(self._unread)
        self._check_outside(0)
        trees: list[Tree] = []
        label = ""
        children: list[Tree | str] = []
        outer: list[tuple[str, list[Tree | str]]] = []
        root = 0
        for new_label, words, leaf, after, closings in map(cache(self._analysed), self._unread):
            if not outer:
                root = self._place()
                if leaf is not None:
                    trees.append(leaf)
                    if after or closings:
                        self._check_outside(1)
                    continue
            elif not new_label and (label or children or leaf is None):  # (()) is no parse.
                raise self._unlabelled_inside(root)
            if leaf is None:
                outer.append((label, children))
                label, children = new_label, [*words]
                if len(outer) > MAX_DEPTH:
                    raise self._too_deep(root)
                continue
            children.append(leaf)
            children += after
            closed = 1
            for after in closings:
                closed += 1
                tree = Tree(label, children)
                label, children = outer.pop()
                if outer:
                    children.append(tree)
                    children += after
                else:
                    trees.append(tree)
                    if after or closed <= len(closings):
                        self._check_outside(closed)
                    break
        if outer:
            problem = f"the tree that starts here never ends; add the missing `{self._close}`"
            raise line_error(self._source, self._line_of(root), problem)
        return trees

    def _analysed(self, piece: str) -> _Piece:
        head, closes, rest = piece.partition(self._close)
        if not closes:
            label, *words = words_of(head) or [""]
            return label, tuple(words), None, (), ()
        leaf = self._leaves.get(head)
        if leaf is None:
            label, *words = words_of(head) or [""]
            if self._spaced_leaves and words:
                words = [" ".join(words)]
            leaf = self._leaves[head] = Tree(sys.intern(label), words)
        tails = self._tails.get(rest)
        if tails is None:
            after, *closings = map(words_of, rest.split(self._close))
            tails = self._tails[rest] = after, tuple(closings)
        return leaf.label, (), leaf, *tails

    def _place(self) -> int:
        """The number of the piece last read."""
        return len(self._pieces) - length_hint(self._unread) - 1

    def _line_of(self, place: int) -> int:
        return "".join(self._pieces[:place]).count("\n") + 1

    def _check_outside(self, closed: int) -> None:
        """Refuse stray text after this many closing brackets in the piece last read."""
        piece = self._pieces[self._place()]
        start = len(piece) - len(piece.split(self._close, closed)[-1])
        if _gap_end(piece, start) == len(piece):
            return
        rest = piece[start:].lstrip(" \t\n\f\v")
        line = self._line_of(self._place()) + piece.count("\n", 0, len(piece) - len(rest))
        if rest.startswith(self._close):
            problem = f"a `{self._close}` closes nothing; remove it, or write the word as -RRB-"
        elif re.match(r"\d+\t-?(\d\S*|inf)\t", rest):
            problem = "the trees have scores, as from --k-best; keep one bare tree per sentence"
        else:
            word = excerpt(words_of(rest[:100])[0])
            problem = f"{word} is outside any tree; write trees like (S (NP Owls) (VP hunt))"
        raise line_error(self._source, line, problem)

    def _unlabelled_inside(self, root: int) -> FormatError:
        return line_error(
            self._source,
            self._line_of(self._place()),
            f"a bracket has no label inside the tree that starts on line {self._line_of(root)}; "
            f"label it, add a missing `{self._close}` before it, or write the word as -LRB-",
        )

    def _too_deep(self, root: int) -> LimitError:
        return LimitError(
            f"{self._source}, line {self._line_of(root)}: the tree that starts here nests more "
            f"than {MAX_DEPTH:,} brackets; look for a missing `{self._close}`"
        )
