"""Reads NLTK's grammar syntax, extended with treebank symbols and the ways people type rules."""

import logging
import re
from collections.abc import Iterable, Iterator

import numpy as np

from pcfgkit.errors import FormatError
from pcfgkit.formats import pcfg_symbols as symbols
from pcfgkit.formats import unquoted
from pcfgkit.formats.lines import excerpt, line_error, lines_of
from pcfgkit.formats.numbers import read_number, read_weight
from pcfgkit.formats.spelling import ARROW_PATTERN, ARROWS, parent_names
from pcfgkit.model.builder import Codes, TableBuilder
from pcfgkit.model.constraints import TIE_NAME
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import RuleTable

_PARENT = rf"({symbols.CLOSING_QUOTE_TAG}|{symbols.NONTERMINAL})"
_HEAD = re.compile(rf"{_PARENT}(?:\s++|(?<!-))({ARROW_PATTERN})")
_START = re.compile(rf"%\s*start\s+{_PARENT}(?:\s+#.*)?")
_TOKEN = re.compile(rf"{symbols.WORD}|\[[^\[\]]*\]|{symbols.NONTERMINAL}|\S")
_PLAIN_SYMBOL = re.compile(r"""'[^']+'|"[^"]+"|[^\s'"|\[\]\\#][^\s'"|\[\]\\]*""")
_BLOCK_LINES = 4096
_PLAIN_BLOCK = re.compile(
    r"""(?:(?!-> )[^ \n#%'"$‘’“”„][^ \n]*+ -> [^\[\n]*+(?<= )\[[\d.e+-]++\]\n)++"""
)
_ARROW_CODE = 2**62
_ATTRIBUTE = re.compile(r"(?<!\S)([a-z]+=|frozen\b)")
_HASH_RULE = re.compile(r"#\s+->")
_STRAY_TOKENS = {
    **dict.fromkeys("'\"", "a quote is not closed; close it, or in a nonterminal write \\{0}"),
    **dict.fromkeys(
        "[]", "a {0} has no partner; write a weight like [0.25], and a word like '{0}'"
    ),
    **dict.fromkeys(ARROWS, "there is a second arrow; put each parent's rules on their own line"),
}


def read(text: str, source: str, start: str | None) -> Grammar:
    reader = _Reader(text, source)
    lines, first = lines_of(text), 0
    while first < len(lines):
        end = first + _BLOCK_LINES
        while end < len(lines) and lines[end - 1].rstrip().endswith("\\"):
            end += 1
        if not reader.read_plain_block(lines[first:end]):
            reader.read(_statements(lines[first:end], first + 1))
        first = end
    if "#" in reader.codes:
        reader.read((number, "\\" + line) for number, line in reader.hash_rules)
    table, weights, pseudocounts = reader.builder.build()
    _check_for_bare_weights(reader.codes, table, text, source)
    if not table.words and reader.arrows - {"->"}:
        table = unquoted.with_words(table)  # As in a textbook, which NLTK cannot read.
    elif not table.words and len(parent_names(table)) < len(table.nonterminals):
        logging.getLogger("pcfgkit").warning(
            "%s has no words; put them in quotes, as in N -> 'fox'", source
        )
    start = reader.start if start is None else start
    return Grammar(table, weights, pseudocounts, start, reader.builder.constraints)


def _check_for_bare_weights(
    tokens: Iterable[str], table: RuleTable, text: str, source: str
) -> None:
    parents = parent_names(table)
    for token in filter(symbols.BARE_WEIGHT.fullmatch, tokens):
        if token not in parents:
            raise line_error(
                source,
                next(number for number, line in enumerate(lines_of(text), 1) if token in line),
                f"{token} has no rules; write a weight like [0.25], and a word in quotes",
            )


def _statements(lines: list[str], first_number: int) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, joined to the next while it ends in a backslash."""
    pieces: list[str] = []
    for number, line in enumerate(map(str.strip, [*lines, ""]), first_number):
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
    return bool(re.search(rf"(?:\A\ufeff?|[\r\n])[ \t]*+{parent}[ \t]*+(?:{ARROW_PATTERN})", text))


def _attributes_in(brackets: str) -> tuple[float, float, bool, str | None]:
    """The weight, pseudo-count, frozen flag and tie in `0.5 pseudocount=2 frozen tie=name`."""
    weight, *rest = _ATTRIBUTE.split(brackets)
    attributes = dict(zip(rest[::2], map(str.strip, rest[1::2]), strict=True))
    frozen, tie = attributes.get("frozen"), attributes.get("tie=")
    if (
        2 * len(attributes) < len(rest)
        or attributes.keys() - {"pseudocount=", "frozen", "tie="}
        or frozen
        or not (tie is None or TIE_NAME.fullmatch(tie))
    ):
        raise FormatError(
            f"{excerpt(brackets)} has an unknown or repeated attribute; "
            "write [0.5 pseudocount=2], [0.5 frozen] or [0.5 tie=name]"
        )
    pseudocount = read_number(attributes.get("pseudocount=", "0"), "pseudo-count")
    return read_weight(weight), pseudocount, frozen is not None, tie


class _Reader:
    def __init__(self, text: str, source: str) -> None:
        self.builder = TableBuilder()
        self.start: str | None = None
        self.codes: dict[str, int] = {}
        """The child code of each spelling seen so far."""
        self.arrows: set[str] = set()
        self.hash_rules: list[tuple[int, str]] = []
        """Lines like `# -> '#'`: comments, as in NLTK, unless some rule has `#` as a child."""
        self._source = source
        self._hash_is_symbol = "#" in text and _has_rules(text, r"\\?#")
        self._quotes_are_symbol = "''" in text and _has_rules(text, symbols.CLOSING_QUOTE_TAG)
        self._epsilons = {e for e in symbols.EPSILONS if e in text and not _has_rules(text, e)}
        self._plain_code = Codes(self._plain_symbol).__getitem__
        self._block_codes = Codes(self._block_symbol)
        self._block_codes["->"] = _ARROW_CODE
        self._parent: int | None = None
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
                elif not self._read_plain_rule(line):
                    self._read_rules(line)
        except FormatError as problem:
            raise line_error(self._source, self._line, problem) from None

    def _read_directive(self, line: str) -> None:
        match = _START.fullmatch(line)
        if not match:
            raise FormatError(f"{excerpt(line)} is not a directive; the only one is `%start X`")
        self.start = symbols.unescaped(match[1])

    def read_plain_block(self, lines: list[str]) -> bool:
        """Read lines at once if all are like `A -> B 'c' [0.5]`, as in a file that we wrote."""
        block = "\n".join(lines) + "\n"
        if True not in self._first_line_by_weighting or not _PLAIN_BLOCK.fullmatch(block):
            return False
        pieces = block.replace("]\n", " [").split(" [")
        tokens = " ".join(pieces[:-1:2]).split(" ")
        try:
            weights = np.fromiter(map(read_weight, pieces[1::2]), float)
            codes = np.fromiter(map(self._block_codes.__getitem__, tokens), np.int64)
        except (KeyError, FormatError):
            return False
        arrows = np.flatnonzero(codes == _ARROW_CODE)
        if len(arrows) != len(lines):
            return False
        self.builder.add_many(np.delete(codes, arrows), arrows - 1 - np.arange(len(lines)), weights)
        self._parent = int(codes[arrows[-1] - 1])
        return True

    def _block_symbol(self, token: str) -> int:
        word = token[1:-1]
        if word and token[0] == token[-1] == "'" and "'" not in word:
            return self.builder.word(word)
        return self._plain_code(token)

    def _read_plain_rule(self, line: str) -> bool:
        """Read `A -> B 'c' [0.5]` or `A -> B 'c'` quickly, as most lines of a large file are."""
        tokens = line.split()
        is_weighted = tokens[-1][0] == "[" and line[-1] == "]"
        weight = tokens.pop()[1:-1] if is_weighted else "1"
        if len(tokens) < 2 or tokens.pop(1) not in self.arrows or line[0] in "'\"‘’“”„":
            return False
        if is_weighted not in self._first_line_by_weighting:
            return False
        try:
            codes = list(map(self._plain_code, tokens))
            self.builder.add_codes(codes, read_weight(weight))
        except (KeyError, FormatError):
            return False
        self._parent = codes[0]
        return True

    def _plain_symbol(self, token: str) -> int:
        if token in ARROWS or token in self._epsilons or not _PLAIN_SYMBOL.fullmatch(token):
            raise KeyError(token)
        return self._child(token)

    def _read_rules(self, line: str) -> None:
        if line[0] == "|" and self._parent is not None:
            body = 1
        elif (head := _HEAD.match(line)) and (head[1] == "''" or not symbols.is_word(head[1])):
            self._parent = self.codes.setdefault(head[1], self._nonterminal(head[1]))
            self.arrows.add(head[2])
            body = head.end()
        else:
            raise FormatError(
                f"{excerpt(line)} is not a rule; write one nonterminal, `->` and its children, "
                "as in `NP -> Det 'fox' [0.5]`, with \\ before any quote in a nonterminal"
            )
        codes = [self._parent]
        numbers: str | None = None
        for token in _TOKEN.findall(line, body):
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
            elif token not in self._epsilons:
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
        if numbers and _ATTRIBUTE.search(numbers):
            weight, pseudocount, frozen, tie = _attributes_in(numbers)
            self.builder.add_codes(codes, weight, pseudocount)
            self.builder.constrain_last(frozen, tie)
        else:
            self.builder.add_codes(codes, 1.0 if numbers is None else read_weight(numbers))
        first_line = self._first_line_by_weighting
        first_line.setdefault(numbers is not None, self._line)
        if len(first_line) == 2:
            raise FormatError(
                f"a rule on line {first_line[False]} has no weight, but one on line "
                f"{first_line[True]} has; give a weight to every rule or to none"
            )
