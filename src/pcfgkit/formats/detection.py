"""Telling grammar formats apart by their text."""

import re
from collections import Counter
from itertools import islice

from pcfgkit.errors import FormatError
from pcfgkit.formats.lines import lines_of
from pcfgkit.formats.pcfg_lines import HEAD
from pcfgkit.formats.pcfg_prose import last_column
from pcfgkit.formats.pcfg_symbols import LONE_EPSILONS
from pcfgkit.formats.pcfg_weights import counts_up, is_weight
from pcfgkit.formats.spelling import ARROW_PATTERN as _ARROW

_SAMPLE_LINES = 200
_LINE_SIZE = 2000
_NUMBER = r"[-+]?[.,]?\d[\d.,/eE%+-]*+"
_QUOTED = re.compile(r"""\s(?:'[^'\s]+'|"[^"]+"|‘\S+’|“.+”)(?!\S)""")
_EMPTY = re.compile(rf"(?:{_ARROW})\s*(?:{'|'.join(map(re.escape, sorted(LONE_EPSILONS)))})$")
_NOTATION = re.compile(rf"^\d+[.)]\s|(?:{_ARROW}).*(?:\w\s*\||\w\[|\s[(\[{{]\w|\w[,;]\B|\s//|\xa0)")
"""What `.lt` would take for words, but is more likely meant otherwise."""
# The first that matches a line names its kind.
_KINDS = {
    kind: re.compile(pattern, re.ASCII)
    for kind, pattern in {
        "berkeley": rf"\S+_\d++\s++(?:{_ARROW})(?:\s++\S+_\d++){{1,2}}\s++{_NUMBER}$",
        "earleyx": r"(?:\S++\s++)?\S+?\s*+->\s*+\[.*\]\s*+:\s*+[\d.]",
        "lt": rf"(?:{_NUMBER}\s++){{1,2}}\S++\s++(?:{_ARROW})(?!\S)",
        "bare lt": r"\S++\s++-->(?!\S)",
        "pcfg": rf"%\s*start\s|Grammar with \d+ prod|(?!\(\D)(?:{HEAD.pattern})"
        rf"|[^\s(]\S*?\s*+(?:{_ARROW})",
        "conllu": r"1\t(?:[^\t]*+\t){8}[^\t]*+$",
        "bitpar": rf"{_NUMBER}(?:\t\S++){{3,}}$",
        "gr": rf"{_NUMBER} *\t[^\t]++\t",
        "spaced gr": rf"{_NUMBER}\s++\S",
    }.items()
}
_SCORE = r"-?(?:\d++[.e][\de+-]++|inf|nan)"
_TREE = r"\((?:\(\)\)|[^\s()]++ [^\t\n\r]*\))"
_SCORED_TREE = re.compile(rf"(?m)\ufeff?\s*+((?:\d++\t)?(?:{_SCORE}\t){{1,2}}){_TREE}\r?$")
_JAVA_MAGIC = b"\xac\xed\x00\x05"


def refuse_java(data: bytes, source: str) -> None:
    if data.startswith(_JAVA_MAGIC):
        raise FormatError(
            f"{source} holds Java objects; if it is a Berkeley parser grammar, export it with "
            "`java -cp BerkeleyParser.jar edu.berkeley.nlp.PCFGLA.WriteGrammarToTextFile FILE g` "
            "and name g.grammar"
        )


def refuse_scored_trees(text: str, source: str) -> None:
    """Numbers and a tree, with tabs between, would pass for a rule of `.gr`."""
    if match := _SCORED_TREE.match(text):
        column = match[1].count("\t") + 1
        raise FormatError(
            f"{source} looks like trees with scores, as `parse --k-best`, `--samples` and "
            f"`--entropy` write; keep only the trees, with `cut -f{column}`"
        )


def _sample(text: str) -> list[str]:
    """The first lines that are neither blank nor comments."""
    lines = (line.strip()[:_LINE_SIZE] for line in lines_of(text[: 2**20]))
    return list(islice((line for line in lines if line and line[0] != "#"), _SAMPLE_LINES))


def _kinds(lines: list[str]) -> Counter[str]:
    return Counter(
        next((kind for kind in _KINDS if _KINDS[kind].match(line)), "other")
        for line in lines
        if line[0] != "|"
    )


def format_of_text(text: str) -> str | None:
    """The grammar format that most of the first lines are in, if any is in one."""
    lines = _sample(text)
    kinds = _kinds(lines)
    tabbed = "bitpar" if kinds["bitpar"] and not kinds["spaced gr"] and _only_tabs(text) else "gr"
    votes = {
        "lt" if _is_lt(text, lines, kinds) else "pcfg": kinds["pcfg"]
        + kinds["lt"]
        + kinds["bare lt"],
        tabbed: kinds["gr"] + kinds["bitpar"] + kinds["spaced gr"],
        "earleyx": kinds["earleyx"],
        "berkeley": kinds["berkeley"],
    }
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def _is_lt(text: str, lines: list[str], kinds: Counter[str]) -> bool:
    """Whether the rules need nothing beyond `.lt`, in which every field is a symbol as it is."""
    if kinds["lt"] + kinds["bare lt"] < len(lines) or any(map(_EMPTY.search, lines)):
        return False
    rules = [line.partition(" #")[0].split() for line in lines]
    if counts_up([fields[0] for fields in rules]) or all(is_weight(each[-1]) for each in rules):
        return False
    # A treebank's grammar is long, and a few of its words look like notation.
    is_long = len(lines) == _SAMPLE_LINES
    odd = sum(
        bool(_QUOTED.search(line) or _NOTATION.search(line) or last_column(line)) for line in lines
    )
    return odd <= 10 * is_long and bool(kinds["lt"] or (is_long and " | " not in text))


def is_typed(text: str) -> bool:
    """Whether a file named `.lt` has no weights first, but has them last or has alternatives."""
    lines = _sample(text)
    has_last = all(is_weight(line.split()[-1]) for line in lines)
    return "lt" not in _kinds(lines) and (has_last or any(" | " in line for line in lines))


def _only_tabs(text: str) -> bool:
    return not re.search(r"(?m)^\d.*\S \S", text[: 2**14])


def looks_like_grammar(text: str) -> bool:
    """Whether this is a grammar in some text format, and not sentences, CoNLL-U or trees."""
    kinds = _kinds(_sample(text))
    first_kind = next(iter(kinds), "conllu")
    # Numbers and words with only spaces between may as well be sentences with counts.
    rules = kinds.total() - kinds["other"] - kinds["spaced gr"]
    return first_kind != "conllu" and 2 * rules > kinds.total()
