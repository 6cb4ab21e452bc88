"""Telling grammar formats apart by their text."""

import re
from collections import Counter

from pcfgkit.errors import FormatError
from pcfgkit.formats.lines import lines_of
from pcfgkit.formats.spelling import ARROW_PATTERN as _ARROW

_SAMPLE_LINES = 200
_LINE_SIZE = 2000
_NUMBER = r"[-+]?[.,]?\d[\d.,/eE%+-]*+"
_NLTK_SIGN = rf"""\s(?:'[^']+'|"[^"]+"|\|)(?!\S)|\[\s*{_NUMBER}[^\]]*+\]"""
# The first that matches a line names its kind.
_KINDS = {
    kind: re.compile(pattern, re.ASCII)
    for kind, pattern in {
        "berkeley": rf"\S+_\d++\s++(?:{_ARROW})(?:\s++\S+_\d++){{1,2}}\s++{_NUMBER}$",
        "earleyx": r"(?:\S++\s++)?\S+?\s*+->\s*+\[.*\]\s*+:\s*+[\d.]",
        "lt": rf"(?:{_NUMBER}\s++){{1,2}}\S++\s++(?:{_ARROW})(?!\S)",
        "pcfg": rf"%\s*start\s|[^\s(]\S*?\s*+(?:{_ARROW})(?=.*(?:{_NLTK_SIGN}))",
        "bare lt": r"\S++\s++-->(?!\S)",
        "bare pcfg": rf"(?!{_NUMBER}\t)[^\s(]\S*?\s*+(?:{_ARROW})",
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


def _kinds(text: str) -> Counter[str]:
    """How many of the first lines are of each kind. Comments and blank lines are of none."""
    kinds: Counter[str] = Counter()
    for line in map(str.strip, lines_of(text[: 2**20])):
        if line and line[0] not in "#|":
            line = line[:_LINE_SIZE]
            kinds[next((kind for kind in _KINDS if _KINDS[kind].match(line)), "other")] += 1
            if kinds.total() == _SAMPLE_LINES:
                break
    return kinds


def format_of_text(text: str) -> str | None:
    """The grammar format that most of the first lines are in, if any is in one."""
    kinds = _kinds(text)
    bare = kinds["bare lt"] + kinds["bare pcfg"]
    bare_is_lt = not kinds["pcfg"] and kinds["lt"] + kinds["bare lt"] > 0
    tabbed = "bitpar" if kinds["bitpar"] and not kinds["spaced gr"] and _only_tabs(text) else "gr"
    votes = {
        "pcfg": kinds["pcfg"] + (0 if bare_is_lt else bare),
        tabbed: kinds["gr"] + kinds["bitpar"] + kinds["spaced gr"],
        "lt": kinds["lt"] + (bare if bare_is_lt else 0),
        "earleyx": kinds["earleyx"],
        "berkeley": kinds["berkeley"],
    }
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def _only_tabs(text: str) -> bool:
    return not re.search(r"(?m)^\d.*\S \S", text[: 2**14])


def looks_like_grammar(text: str) -> bool:
    """Whether this is a grammar in some text format, and not sentences, CoNLL-U or trees."""
    kinds = _kinds(text)
    first_kind = next(iter(kinds), "conllu")
    # Numbers and words with only spaces between may as well be sentences with counts.
    rules = kinds.total() - kinds["other"] - kinds["spaced gr"]
    return first_kind != "conllu" and 2 * rules > kinds.total()
