"""Penn Treebank brackets: `(S (NP (NNS Owls)) (VP (VBP hunt)))`, on one line or many."""

import sys

from pcfgkit.formats.files import FilePath, read_text, source_name
from pcfgkit.formats.lines import excerpt, line_error, lines_of
from pcfgkit.model.corpus import words_of
from pcfgkit.model.tree import Tree


def read_trees(path: FilePath, *, encoding: str | None = None) -> list[Tree]:
    """A file's trees as written. An unlabelled root has the label `""`."""
    return trees_from_text(read_text(path, encoding), source_name(path))


def trees_from_text(text: str, source: str = "tree text") -> list[Tree]:
    trees: list[Tree] = []
    # The label, then the children so far, of each bracket that is still open.
    labels: list[str] = []
    children: list[list[Tree | str]] = []
    expects_label = False
    first_line = 0
    for number, line in enumerate(lines_of(text.replace("(", " ( ").replace(")", " ) ")), 1):
        for token in words_of(line):
            if expects_label:
                expects_label = False
                if token not in ("(", ")"):
                    labels[-1] = sys.intern(token)
                    continue
                if len(labels) > 1:
                    raise line_error(source, number, _unlabelled_inside(first_line))
            if token == "(":
                if not labels:
                    first_line = number
                labels.append("")
                children.append([])
                expects_label = True
            elif not labels:
                raise line_error(source, number, _outside(token))
            elif token == ")":
                tree = Tree(labels.pop(), children.pop())
                (children[-1] if children else trees).append(tree)
            else:
                children[-1].append(sys.intern(token))
    if labels:
        raise line_error(
            source, first_line, "the tree that starts here never ends; add the missing `)`"
        )
    return trees


def _unlabelled_inside(first_line: int) -> str:
    return (
        f"a bracket has no label inside the tree that starts on line {first_line}; "
        "label it, add a missing `)` before it, or write the word ( as -LRB-"
    )


def _outside(token: str) -> str:
    if token == ")":
        return "a `)` closes nothing; remove it, or write the word ) as -RRB-"
    return f"{excerpt(token)} is outside any tree; write trees like (S (NP Owls) (VP hunt))"
