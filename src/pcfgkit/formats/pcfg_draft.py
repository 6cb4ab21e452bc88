"""Typed rules cut into tokens, before the whole file has settled what each token is."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count

import numpy as np

from pcfgkit.errors import FormatError
from pcfgkit.formats import pcfg_symbols as symbols
from pcfgkit.formats.lines import line_error
from pcfgkit.model.arrays import Bools, Floats, Ints, offsets_of, ranges
from pcfgkit.model.builder import Marks
from pcfgkit.model.table import RuleTable


class Draft:
    """Laid out like a `RuleTable`, but a code stands for a spelling."""

    parents: Ints
    offsets: Ints
    children: Ints
    weights: Floats
    """NaN until a rule has one."""
    lines: Ints
    parent_names: set[str]

    def __init__(self, source: str, context: RuleTable | None) -> None:
        self.source, self.context = source, context
        """The context is the grammar that these rules are looked for in, or added to."""
        self.codes = defaultdict[str, int](count().__next__)
        self.start: str | None = None
        self.arrows: set[str] = set()
        self.alternatives: list[int] = []
        """The rules that follow a `|`."""
        self.leads: dict[int, str] = {}
        """By rule, the number before its parent."""
        self.remarks: dict[int, str] = {}
        """By rule, the number that is all of its comment."""
        self.pseudocounts: dict[int, float] = {}
        self.marks: Marks = {}

    def fill(self, codes: Ints, starts: Ints, weights: Floats, lines: Ints) -> None:
        """Take rules whose codes lie end to end, given where each rule's parent is."""
        self.parents, self.children = codes[starts], np.delete(codes, starts)
        self.offsets = np.append(starts, len(codes)) - np.arange(len(starts) + 1)
        self.weights, self.lines = weights, lines
        self.parent_names = set(map(symbols.unescaped, self.spelled(self.parents).values()))
        self.parent_names.update(self.context.nonterminals if self.context else ())

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def spelled(self, codes: Ints) -> dict[int, str]:
        """The spelling of each distinct code."""
        names = list(self.codes)
        return {code: names[code] for code in np.flatnonzero(np.bincount(codes)).tolist()}

    def is_quoted(self, token: str) -> bool:
        is_tag = token == symbols.CLOSING_QUOTE_TAG and token in self.parent_names
        return not is_tag and bool(symbols.is_word(token))

    def has_quotes(self) -> bool:
        return any(map(self.is_quoted, self.codes))

    def loose(self, codes: Ints) -> dict[int, str]:
        """The spellings that have neither quotes nor rules, and so may be anything."""
        return {
            code: token
            for code, token in self.spelled(codes).items()
            if not (symbols.is_word(token) or symbols.is_marked(token))
            and symbols.unescaped(token) not in self.parent_names
        }

    def holding(self, codes: Iterable[int]) -> Bools:
        """For each child, whether it is one of these."""
        return np.isin(self.children, list(codes))

    def drop(self, places: Ints) -> None:
        """Remove the children at these places, which are in order."""
        self.children = np.delete(self.children, places)
        self.offsets = self.offsets - np.searchsorted(places, self.offsets)

    def respell(self, places: Ints, pieces_of: Callable[[str], Sequence[str]]) -> None:
        """Put any number of tokens for each child at these places."""
        olds, which = np.unique(self.children[places], return_inverse=True)
        news = [[self.codes[p] for p in pieces_of(old)] for old in self.spelled(olds).values()]
        new_lengths = np.array(list(map(len, news)), np.int64)
        starts, lengths = np.arange(len(self.children)), np.ones_like(self.children)
        starts[places] = len(self.children) + offsets_of(new_lengths)[which]
        lengths[places] = new_lengths[which]
        pool = np.append(self.children, np.fromiter(chain.from_iterable(news), np.int64))
        self.children = pool[ranges(starts, lengths)]
        self.offsets = offsets_of(lengths)[self.offsets]

    def rule_at(self, place: int) -> int:
        return int(np.searchsorted(self.offsets, place, "right")) - 1

    def error(self, rule: int, problem: object) -> FormatError:
        return line_error(self.source, int(self.lines[rule]), problem)

    def error_at(self, code: int, problem: object) -> FormatError:
        """An error on the first line that has this child."""
        return self.error(self.rule_at(int(np.argmax(self.children == code))), problem)
