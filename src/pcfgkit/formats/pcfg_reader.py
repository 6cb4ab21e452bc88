"""Reads NLTK's grammar syntax, extended with exponents, pseudo-counts and treebank symbols."""

import re
from collections.abc import Iterable, Iterator

from pcfgkit.errors import FormatError
from pcfgkit.formats import pcfg_symbols as symbols
from pcfgkit.formats.lines import excerpt, line_error, lines_of
from pcfgkit.formats.numbers import read_number, read_weight
from pcfgkit.model.builder import TableBuilder
from pcfgkit.model.grammar import Grammar

_PARENT = rf"({symbols.CLOSING_QUOTE_TAG}|{symbols.NONTERMINAL})"
_HEAD = re.compile(rf"{_PARENT}(?:\s+|(?<!-))->")
_START = re.compile(rf"%\s*start\s+{_PARENT}(?:\s+#.*)?")
_TOKEN = re.compile(rf"{symbols.WORD}|\[[^\[\]]*\]|{symbols.NONTERMINAL}|\S")
_HASH_RULE = re.compile(r"#\s+->")
_STRAY_TOKENS = {
    **dict.fromkeys("'\"", "a quote is not closed; close it, or in a nonterminal write \\{0}"),
    **dict.fromkeys(
        "[]", "a {0} has no partner; write a weight like [0.25], and a word like '{0}'"
    ),
    "->": "there is a second arrow; put each parent's rules on their own line",
}


def read(text: str, source: str, start: str | None) -> Grammar:
    reader = _Reader(text, source)
    reader.read(_statements(lines_of(text)))
    if "#" in reader.codes:
        reader.read((number, "\\" + line) for number, line in reader.hash_rules)
    return Grammar(*reader.builder.build(), start=reader.start if start is None else start)


def _statements(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, joined to the next while it ends in a backslash."""
    pieces: list[str] = []
    for number, line in enumerate(map(str.strip, [*lines, ""]), 1):
        continues = line.endswith("\\") and (len(line) - len(line.rstrip("\\"))) % 2
        if continues and (pieces or line[0] != "#"):
            pieces.append(line[:-1].rstrip())
        elif pieces:
            if joined := " ".join([*pieces, line]).strip():
                yield number - len(pieces), joined
            pieces = []
        elif line:
            yield number, line


def _has_rules(text: str, parent: str) -> bool:
    return "->" in text and bool(re.search(rf"(?:\A\ufeff?|[\r\n])[ \t]*{parent}[ \t]*->", text))


class _Reader:
    def __init__(self, text: str, source: str) -> None:
        self.builder = TableBuilder()
        self.start: str | None = None
        self.codes: dict[str, int] = {}
        """The child code of each spelling seen so far."""
        self.hash_rules: list[tuple[int, str]] = []
        """Lines like `# -> '#'`: comments, as in NLTK, unless some rule has `#` as a child."""
        self._source = source
        self._hash_is_symbol = "#" in text and _has_rules(text, r"\\?#")
        self._quotes_are_symbol = "''" in text and _has_rules(text, symbols.CLOSING_QUOTE_TAG)
        self._line = 0
        self._first_line_by_weighting: dict[bool, int] = {}

    def read(self, statements: Iterable[tuple[int, str]]) -> None:
        try:
            for self._line, line in statements:
                if line[0] == "#":
                    if _HASH_RULE.match(line):
                        self.hash_rules.append((self._line, line))
                elif line[0] == "%":
                    self._read_directive(line)
                elif not self._read_familiar_rule(line):
                    self._read_rules(line)
        except FormatError as problem:
            raise line_error(self._source, self._line, problem) from None

    def _read_directive(self, line: str) -> None:
        match = _START.fullmatch(line)
        if not match:
            raise FormatError(f"{excerpt(line)} is not a directive; the only one is `%start X`")
        self.start = symbols.unescaped(match[1])

    def _read_familiar_rule(self, line: str) -> bool:
        """Read `A -> B 'c' [0.5]` if its symbols are known, as on most lines of a large file."""
        rule, _, weight = line.rpartition(" [")
        try:
            codes = tuple(map(self.codes.__getitem__, rule.replace(" -> ", " ", 1).split(" ")))
            number = float(weight[:-1])
        except (KeyError, ValueError):
            return False
        is_plain = line[-1] == "]" and line.startswith(" -> ", line.find(" ")) and codes[0] >= 0
        if not (is_plain and 0 < number < 1e308 and True in self._first_line_by_weighting):
            return False
        self.builder.add_codes(codes, number)
        return True

    def _read_rules(self, line: str) -> None:
        head = _HEAD.match(line)
        if not head:
            raise FormatError(
                f"{excerpt(line)} is not a rule; write one nonterminal, `->` and its children, "
                "as in `NP -> Det 'fox' [0.5]`, with \\ before any quote in a nonterminal"
            )
        codes = [self.codes.setdefault(head[1], self._nonterminal(head[1]))]
        numbers: str | None = None
        for token in _TOKEN.findall(line, head.end()):
            if token in _STRAY_TOKENS:
                raise FormatError(_STRAY_TOKENS[token].format(token))
            if token == "|":
                self._add(codes, numbers)
                codes, numbers = codes[:1], None
            elif token[0] == "[":
                if numbers is not None:
                    raise FormatError("a rule has two weights; put | between alternatives")
                numbers = token[1:-1]
            elif token[0] == "#" and not (token == "#" and self._hash_is_symbol and not numbers):
                break
            else:
                codes.append(self._child(token))
        self._add(codes, numbers)

    def _nonterminal(self, token: str) -> int:
        return self.builder.nonterminal(symbols.unescaped(token))

    def _child(self, token: str) -> int:
        if token not in self.codes:
            is_tag = token == symbols.CLOSING_QUOTE_TAG and self._quotes_are_symbol
            if symbols.is_word(token) and not is_tag:
                self.codes[token] = self.builder.word(symbols.read_word(token))
            else:
                self.codes[token] = self._nonterminal(token)
        return self.codes[token]

    def _add(self, codes: list[int], numbers: str | None) -> None:
        weight, marker, pseudocount = ("1" if numbers is None else numbers).partition(
            "pseudocount="
        )
        self.builder.add_codes(
            tuple(codes),
            read_weight(weight),
            read_number(pseudocount, "pseudo-count") if marker else 0.0,
        )
        first_line = self._first_line_by_weighting
        first_line.setdefault(numbers is not None, self._line)
        if len(first_line) == 2:
            raise FormatError(
                f"a rule on line {first_line[False]} has no weight, but one on line "
                f"{first_line[True]} has; give a weight to every rule or to none"
            )
