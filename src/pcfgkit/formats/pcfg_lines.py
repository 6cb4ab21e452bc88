"""Cuts typed rules into tokens. What a token means is left to the whole file."""

import math
import re
from array import array
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from pcfgkit.errors import FormatError
from pcfgkit.formats import pcfg_symbols as symbols
from pcfgkit.formats.lines import excerpt, line_error, lines_of
from pcfgkit.formats.numbers import read_weight
from pcfgkit.formats.pcfg_draft import Draft
from pcfgkit.formats.pcfg_weights import NUMBER, WEIGHT, read_attributes
from pcfgkit.formats.pcfg_words import EBNF, FEATURES, SECOND_ARROW, UNCLOSED
from pcfgkit.formats.spelling import ARROW_PATTERN, ARROWS
from pcfgkit.model.builder import Codes
from pcfgkit.model.table import RuleTable

_LABEL = (
    r"(?:\d+[a-z]?[.):]|\d+(?:\.\d+)+[.)]|\d+(?:\.\d+){2,}|\(?[a-z][.)]|\(\d+[a-z]\)"
    r"|\(?(?:[RrP]|Rule )\d+(?:\.\d+)*[.):]?|[-–*•·▪◦])"
)
_PARENT = rf"''|<\w[\w -]*>|{symbols.NONTERMINAL}(?:\|<\S*>)?'*"
_BEFORE_ARROW = (
    rf"(?:\d+[.)](?=[A-Z<])|•)?(?:{_LABEL}\s+)?(?:(?P<lead>{WEIGHT}):?\s+)??(?P<parent>{_PARENT})"
)
HEAD = re.compile(rf"{_BEFORE_ARROW}(?:\s++|(?<![-−–—=:]))(?P<arrow>{ARROW_PATTERN})")
# These are arrows only in a file that has no other. Symbol fonts paste as `à` and `®`.
_STAND_IN_HEAD = re.compile(rf"{_BEFORE_ARROW}\s*?(?P<arrow>[:=]|(?<=\s)[à®>]|\t(?=.*\t.*\d$))")
_FEATURE_HEAD = re.compile(rf"[^\s\[]+\[.*\]\S*\s*(?:{ARROW_PATTERN})")
_SAME_PARENT = re.compile(rf"[{''.join(symbols.BARS)}]|{ARROW_PATTERN}")
_START = re.compile(
    rf"%\s*start\s+({_PARENT})(?:\s+#.*)?|Grammar with \d+ productions \(start state = (.+)\)"
)
_NAMED_START = re.compile(r"(?i:start(?: symbol)?)\s*[:=]\s*(\w+)|(\w+)\s*;\s*1(?:\.0*)?")
_NO_RULE = re.compile(
    r"//|/\*.*\*/$|%[\s%]|(?i:(?:(?:grammar|lexicon|rules?|prob\w*)[:,]?\s*)+$)|[-=_]{3,}$"
)
_PROBABILITY_OF = re.compile(rf"\w{{1,2}}\((.+(?:{ARROW_PATTERN}).*)\)\s*=\s*({NUMBER})")
_PRINTED_LIST = re.compile(r"\s*\[(?=[^\s\]]+ -> )(.*)\]\s*", re.DOTALL)
_IS_WEIGHT = re.compile(WEIGHT).fullmatch
_COLUMN_GAP = r"(?:[\d\])%;,]\s|\t|\s\s)\s*"

_PLAIN_TOKEN = re.compile(
    r"""'[^']+'|"[^"]+"|<\w[^\s'"|\[\]\\<>()]*>|(?![#%<‘’“”„•{\u200b]|/[/*]|\d+[.)][A-Z<])"""
    r"""(?:[^\s'"|\[\]\\()]|\\\S)+"""
)
_INVISIBLE = "\u200b"
"""Slides end their lines with it."""
_BLOCK_LINES = 4096
_PLAIN_BLOCK = re.compile(r"""(?:(?!-> )[^ \n'"][^ \n]*+ -> [^\[\n]*+(?<= )\[[\d.e+-]++\]\n)++""")
_ARROW_CODE = 2**62


def draft_of(text: str, source: str, context: RuleTable | None = None) -> Draft:
    if listed := _PRINTED_LIST.fullmatch(text):  # As NLTK prints `productions()`.
        text = re.sub(r",\s+(?=\S+ -> )", "\n", listed[1])
    return _Cutter(text, Draft(source, context)).read(lines_of(text))


def _statements(lines: list[str], first_number: int) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, joined to the next while it ends in a backslash."""
    pieces: list[str] = []
    for number, line in enumerate([*lines, ""], first_number):
        line = line.strip().strip(_INVISIBLE).strip() if _INVISIBLE in line else line.strip()
        continues = line.endswith("\\") and (len(line) - len(line.rstrip("\\"))) % 2
        if continues and (pieces or line[0] != "#"):
            pieces.append(line[:-1].rstrip())
        elif pieces:
            if joined := " ".join([*pieces, line]).strip():
                yield number - len(pieces), joined
            pieces = []
        elif line:
            yield number, line


class _Cutter:
    def __init__(self, text: str, draft: Draft) -> None:
        self._text, self._draft = text, draft
        self._codes, self._starts, self._lines = array("q"), array("q"), array("q")
        self._weights = array("d")
        self._plain_code = Codes(self._plain_token).__getitem__
        self._block_codes = Codes(self._plain_code)
        self._block_codes["->"] = _ARROW_CODE
        self._hash_rules: list[tuple[int, str]] = []
        """Lines like `# -> '#'`: comments, as in NLTK, unless some rule has `#` as a child."""
        self._line = 0
        self._open_bar_line = 0
        """The last line that ended in `|`."""
        self._has_columns = False
        self._lone_bar_line = 0
        """A line with a `|` and one rule, which among columns may go on with another's."""

    def read(self, lines: list[str]) -> Draft:
        first = 0
        while first < len(lines):
            end = first + _BLOCK_LINES
            while end < len(lines) and lines[end - 1].rstrip().endswith("\\"):
                end += 1
            if not self._read_plain_block(lines[first:end], first + 1):
                self._read_statements(_statements(lines[first:end], first + 1))
            first = end
        if "#" in self._draft.codes:
            self._read_statements((number, "\\" + line) for number, line in self._hash_rules)
        if self._has_columns and self._lone_bar_line:
            raise line_error(
                self._draft.source,
                self._lone_bar_line,
                "the rules are in two columns, so a | here may belong to either; "
                "put each parent's rules on their own line",
            )
        self._draft.fill(*map(np.asarray, (self._codes, self._starts, self._weights, self._lines)))
        return self._draft

    def _read_statements(self, statements: Iterable[tuple[int, str]]) -> None:
        try:
            for self._line, line in statements:
                if line[0] == "#":
                    if re.match(r"#\s+->", line):
                        self._hash_rules.append((self._line, line))
                elif not self._read_plain_rule(line):
                    self._read_line(line)
        except FormatError as problem:
            raise line_error(self._draft.source, self._line, problem) from None

    def _read_plain_block(self, lines: list[str], number: int) -> bool:
        """Read lines at once if all are like `A -> B 'c' [0.5]`, as in a file that we wrote."""
        block = "\n".join(lines) + "\n"
        if not _PLAIN_BLOCK.fullmatch(block):
            return False
        pieces = block.replace("]\n", " [").split(" [")
        tokens = " ".join(pieces[:-1:2]).split(" ")
        try:
            weights = array("d", map(read_weight, pieces[1::2]))
            codes = np.fromiter(map(self._block_codes.__getitem__, tokens), np.int64)
        except (KeyError, FormatError):
            return False
        arrows, rules = np.flatnonzero(codes == _ARROW_CODE), np.arange(len(lines), dtype=np.int64)
        if len(arrows) != len(lines):
            return False
        self._starts.frombytes((arrows - 1 - rules + len(self._codes)).tobytes())
        self._codes.frombytes(np.delete(codes, arrows).tobytes())
        self._lines.frombytes((rules + number).tobytes())
        self._weights += weights
        self._draft.arrows.add("->")
        return True

    def _read_plain_rule(self, line: str) -> bool:
        """Read `A -> B 'c' [0.5] | D [0.5]` quickly, as most lines of a large file are."""
        first, bar, others = line.partition(" | ")
        tokens = first.split()
        if len(tokens) < 2 or (arrow := tokens.pop(1)) not in ARROWS or line[0] in "'\"":
            return False
        try:
            rule = self._plain_alternative(tokens)
            if bar:
                rest = [
                    self._plain_alternative([tokens[0], *each.split()])
                    for each in others.split(bar)
                ]
        except (KeyError, FormatError):
            return False
        self._draft.arrows.add(arrow)
        self._add(*rule)
        if bar:
            self._lone_bar_line = self._line
            for rule in rest:
                self._draft.alternatives.append(len(self._starts))
                self._add(*rule)
        return True

    def _plain_alternative(self, tokens: list[str]) -> tuple[list[int], float]:
        is_weighted = tokens[-1][0] == "[" and tokens[-1][-1] == "]" and len(tokens) > 1
        weight = read_weight(tokens.pop()[1:-1]) if is_weighted else math.nan
        return list(map(self._plain_code, tokens)), weight

    def _plain_token(self, token: str) -> int:
        if token in ARROWS or token in symbols.BARS or not _PLAIN_TOKEN.fullmatch(token):
            raise KeyError(token)
        return self._draft.codes[token]

    def _add(self, codes: Iterable[int], weight: float) -> None:
        self._starts.append(len(self._codes))
        self._codes.extend(codes)
        self._weights.append(weight)
        self._lines.append(self._line)

    def _has_parent(self, pattern: str) -> bool:
        known = self._draft.context.nonterminals if self._draft.context else ()
        texts = self._text, " ->\n".join([*known, ""])
        return any(re.search(rf"{pattern}[ \t]*+(?:{ARROW_PATTERN})", text) for text in texts)

    @cached_property
    def _head(self) -> re.Pattern[str]:
        return HEAD if re.search(ARROW_PATTERN, self._text) else _STAND_IN_HEAD

    @cached_property
    def _token(self) -> re.Pattern[str]:
        spaced_name = r"<\w[\w -]*>|" if self._has_parent(r"<\w[\w-]* [\w -]*>") else ""
        binarised = r"(?:\|<[^\s|]*>)?" if self._has_parent(r"\|(?<!\\\|)<\S*>") else ""
        # An apostrophe belongs to `N'` and `don't`, but opens the word in `A'b'`.
        rest = r"""[^\s'"|\[\]\\]|\\\S?+"""
        bare = rf"""(?:{spaced_name}{rest}|'\w)(?:{spaced_name}{rest}|'(?![^\s'|]+'))*+"""
        # `( 1 )` is three words, unless the file also has the like of `( 0.5 )`.
        inside = r"\(\s*(?:[pP]\s*=\s*)?"
        whole = "" if re.search(rf"{inside}\d*[.,/%][\d\s)]", self._text) else r"(?!\d+\s)"
        spaced_weight = rf"{inside}{whole}{NUMBER}\s*\)(?!\S)|{NUMBER} %(?=\s*(?:\||$))"
        return re.compile(rf"{symbols.WORD}|\[[^\[\]]*\]|{spaced_weight}|{bare}{binarised}|\S")

    @cached_property
    def _comment(self) -> re.Pattern[str]:
        """Matches a token that starts a comment."""
        percent = "|%" if re.search(r"(?m)^%[ \t%](?!\s*start\s)", self._text) else ""
        return re.compile(rf"#|/[/*]{percent}")

    @cached_property
    def _hash_is_symbol(self) -> bool:
        return self._has_parent(r"(?:\A\ufeff?|[\r\n])[ \t]*+\\?#")

    def _read_line(self, line: str) -> None:
        if start := _START.fullmatch(line) or (self._head is HEAD and _NAMED_START.fullmatch(line)):
            self._draft.start = symbols.unescaped(start[1] or start[2])
            return
        if _NO_RULE.match(line) or (line == "%" and self._comment.match(line)):
            return
        if line[0] == "%":
            raise FormatError(f"{excerpt(line)} is not a directive; the only one is `%start X`")
        if probability := _PROBABILITY_OF.fullmatch(line):
            line = f"{probability[1]} [{probability[2]}]"
        last_parent = self._codes[self._starts[-1]] if self._starts else None
        head = self._head.match(line)
        if last_parent is not None and (again := _SAME_PARENT.match(line)):
            self._draft.alternatives.append(len(self._starts))
            self._read_body(last_parent, line[again.end() :], has_bar=True)
        elif head and (head["parent"] == "''" or not symbols.is_word(head["parent"])):
            self._draft.arrows.add(head["arrow"])
            if head["lead"]:
                self._draft.leads[len(self._starts)] = head["lead"]
            self._read_body(self._draft.codes[head["parent"]], line[head.end() :])
        elif _FEATURE_HEAD.match(line):
            raise FormatError(FEATURES.format(excerpt(line)))
        elif last_parent is not None and line == ";":
            self._codes.append(self._draft.codes[line])
        elif (
            last_parent is not None
            and self._open_bar_line == self._line - 1
            and not re.search(ARROW_PATTERN, line)
        ):
            for column in self._codes, self._starts, self._weights, self._lines:
                column.pop()  # The bar led to this line, and not to an empty rule.
            self._read_body(last_parent, line, has_bar=True)
        else:
            raise FormatError(
                f"{excerpt(line)} is not a rule; write one nonterminal, `->` and its children, "
                "as in `NP -> Det 'fox' [0.5]`, and start any other line with #"
            )

    def _read_body(self, parent: int, body: str, has_bar: bool = False) -> None:
        code_of, starts_comment = self._draft.codes.__getitem__, self._comment.match
        tokens: list[str] = []
        brackets: str | None = None
        has_columns = False
        for match in self._token.finditer(body):
            token = match[0]
            if token in symbols.BARS:
                self._add_alternative([parent, *map(code_of, tokens)], brackets)
                self._draft.alternatives.append(len(self._starts))
                tokens, brackets, has_bar = [], None, True
                if match.end() == len(body):
                    self._open_bar_line = self._line
            elif token in ARROWS:
                before = body[: match.start()].rstrip().removesuffix(tokens[-1] if tokens else "")
                is_apart = before.strip() and re.search(f"{_COLUMN_GAP}$", before[-80:])
                if not (tokens and is_apart) or self._draft.leads or symbols.is_word(tokens[-1]):
                    raise FormatError(SECOND_ARROW)
                following = tokens.pop()
                tokens[-1:] = filter(None, (last.rstrip(",;") for last in tokens[-1:]))
                self._add_alternative([parent, *map(code_of, tokens)], brackets)
                parent, tokens, brackets = code_of(following), [], None
                has_columns = not before.rstrip().endswith((",", ";"))
            elif token in ("'", '"'):
                raise FormatError(UNCLOSED)
            elif token in ("[", "]"):
                raise FormatError(
                    f"a {token} has no partner; write a weight like [0.25], "
                    f"and a word like '{token}'"
                )
            elif token[0] == "[":
                _check_brackets(token, body[match.start() - 1 : match.start()])
                if brackets is not None:
                    raise FormatError("a rule has two weights; put | between alternatives")
                brackets = token[1:-1]
            elif starts_comment(token) and (token != "#" or brackets or not self._hash_is_symbol):
                if _IS_WEIGHT(remark := body[match.start() :].lstrip("#%/*").strip("/* \t")):
                    self._draft.remarks[len(self._starts)] = remark
                break
            else:
                tokens.append(token)
        self._add_alternative([parent, *map(code_of, tokens)], brackets)
        self._has_columns |= has_columns
        if has_bar and not has_columns:
            self._lone_bar_line = self._line

    def _add_alternative(self, codes: list[int], brackets: str | None) -> None:
        rule = len(self._starts)
        self._add(
            codes, math.nan if brackets is None else read_attributes(brackets, self._draft, rule)
        )


def _check_brackets(token: str, before: str) -> None:
    """Refuse by name what is in square brackets and is no attempt at a weight."""
    if re.match(r"""\[\s*(?!(?i:nan|inf)|[pP]\s*=\s*[\d.])(?:[+-]?[^\W\d]|['"<?])""", token):
        is_feature = before.isalnum() or "=" in token
        raise FormatError((FEATURES if is_feature else EBNF).format(excerpt(token)))
