"""Penn Treebank brackets, round or square: `(S (NP (NNS Owls)) (VP hunt))`, on one line or many."""

import re
import sys
from collections.abc import Iterable
from functools import cache
from operator import length_hint

from pcfgkit.errors import FormatError, LimitError
from pcfgkit.formats.files import FilePath, read_text, source_name
from pcfgkit.formats.lines import excerpt, line_error, lines_of
from pcfgkit.formats.output import write_lines
from pcfgkit.model.corpus import words_of
from pcfgkit.model.tree import Tree, collector_paused

MAX_DEPTH = 1_000_000

_COMMENT = re.compile(r"\n(?:\*x\*|;;|#(?![)\]])).*")
_OPENING = re.compile(r"\s*([(\[])")
# A labelled bracket inside the first, which has a label or nothing else before it.
_NESTED = re.compile(
    r"\s*+\((?:[^\s()]++\s[^()]*+|\s*+)\([^\s()]++\s"
    r"|\s*+\[(?:[^\s\[\]]++\s[^\[\]]*+|\s*+)\[[^\s\[\]]++\s"
)
_WORD_BESIDE_SQUARE_BRACKET = re.compile(r"\]\s*[^\s\[\]]|\[\s*[^\s\[\]]++\s+[^\s\[\]][^\[\]]*+\[")

_Words = tuple[str, ...]
_Piece = tuple[str, _Words, Tree | None, _Words, tuple[_Words, ...]]
"""The text from one opening bracket to the next: that bracket's label; its words if it stays open,
or else its tree and the words after that; then the words after each further closing bracket."""


def read_trees(
    path: FilePath, *, encoding: str | None = None, spaced_leaves: bool | None = None
) -> list[Tree]:
    """A file's trees as written. An unlabelled root has the label `""`.

    With `spaced_leaves`, `(NNP New York)` holds one word, not two. That is the default for square
    brackets, unless some bracket holds both words and brackets.
    """
    return trees_from_text(read_text(path, encoding), source_name(path), spaced_leaves)


def read_parses(
    path: FilePath, count: int, *, encoding: str | None = None, spaced_leaves: bool | None = None
) -> list[Tree]:
    """A parser's trees for `count` sentences. A failure, `(())` or a blank line, has no words."""
    text, source = read_text(path, encoding), source_name(path)
    trees = trees_from_text(text, source, spaced_leaves)
    is_filled = [bool(line.strip()) for line in lines_of(text)]
    if len(trees) == sum(is_filled[:count]) < count <= len(is_filled):
        remaining = iter(trees)
        return [next(remaining) if filled else Tree("") for filled in is_filled[:count]]
    return trees


def write_trees(path: FilePath, trees: Iterable[Tree]) -> None:
    """Write a tree per line in round brackets. A space within a word becomes a no-break space."""
    write_lines(path, map(str, trees))


def looks_like_trees(text: str) -> bool:
    """Whether text starts with a bracket that is not the parent of a rule."""
    start = _without_comments(text).lstrip().partition("\n")[0]
    return start[:1] in ("(", "[") and not re.match(r"\S+\s+(-+>|→|::=)\s", start)


def starts_with_nested_trees(text: str) -> bool:
    """Stricter than `looks_like_trees`, since a sentence too may start with a bracket."""
    return bool(_NESTED.match(_without_comments(text)))


def _without_comments(text: str) -> str:
    text = text.removeprefix("\ufeff")
    if "\r" in text:
        text = "\n".join(lines_of(text))
    return _COMMENT.sub("\n", "\n" + text)[1:]


def trees_from_text(
    text: str, source: str = "tree text", spaced_leaves: bool | None = None
) -> list[Tree]:
    text = _without_comments(text)
    first = _OPENING.match(text)
    brackets = "[]" if first and first[1] == "[" else "()"
    if spaced_leaves is None:
        spaced_leaves = brackets == "[]" and not _WORD_BESIDE_SQUARE_BRACKET.search(text)
    with collector_paused():
        return _Reader(text, source, brackets, spaced_leaves).trees()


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
        if words_of(next(self._unread)):
            raise self._outside(0)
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
                        raise self._outside(1)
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
                if not outer:
                    raise self._outside(closed)
                closed += 1
                tree = Tree(label, children)
                label, children = outer.pop()
                if outer:
                    children.append(tree)
                    children += after
                elif after:
                    raise self._outside(closed)
                else:
                    trees.append(tree)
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

    def _outside(self, closed: int) -> FormatError:
        """The error for what follows this many closing brackets in the piece last read."""
        piece = self._pieces[self._place()]
        rest = piece.split(self._close, closed)[-1].lstrip(" \t\n\f\v")
        line = self._line_of(self._place()) + piece.count("\n", 0, len(piece) - len(rest))
        if rest.startswith(self._close):
            problem = f"a `{self._close}` closes nothing; remove it, or write the word as -RRB-"
        else:
            word = excerpt(words_of(rest[:100])[0])
            problem = f"{word} is outside any tree; write trees like (S (NP Owls) (VP hunt))"
        return line_error(self._source, line, problem)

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
