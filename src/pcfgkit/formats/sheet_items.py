"""Which rows of a sheet make one sentence, when each holds a region or a word."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from pcfgkit.errors import FormatError
from pcfgkit.formats.lines import line_error

_NUMBERED = "(s?id|n|no|nr|num|number|index|idx|name|label|code)?"
_KEY = re.compile(
    "(item|sent|sentence|stim|stimulus|story|text|passage|paragraph|doc|document|trial|cond"
    "|condition|list|version|exp|experiment|suite|participant|subject|subj|worker)" + _NUMBERED
)
_REGION = re.compile("(region|roi|segment|chunk|part)" + _NUMBERED)
_POSITION = re.compile(
    f"(zone|pos|position|(word|token|w|ia)(insentence|pos|position)?){_NUMBERED}"
)
_PART = re.compile("word|token|(region|segment|chunk)(text|content)?")
_NUMBER = re.compile(r"-?\d{1,9}(\.\d+)?")
_FINISHED = re.compile(r"""[.!?。！？]["'”’)]*$""")
_ABBREVIATION = re.compile(r"(\b(Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|vs|[A-Z])|\.\w?)\.$")
_CAPITAL = re.compile(r"\W*(\w)")

Lines = tuple[int, ...]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def is_known_name(name: str) -> bool:
    return any(each.fullmatch(_plain(name)) for each in (_KEY, _REGION, _POSITION))


def is_region(name: str) -> bool:
    return bool(_REGION.fullmatch(_plain(name)))


def are_numbers(cells: Sequence[str]) -> bool:
    return all(_NUMBER.fullmatch(cell.strip()) for cell in cells)


def _is_capitalised(text: str) -> bool:
    return bool((first := _CAPITAL.match(text)) and first[1].isupper())


class Items:
    """The rows' sentences, from the names of the columns and the shape of the text."""

    def __init__(
        self, source: str, names: Sequence[str], rows: Mapping[int, Sequence[str]], text_column: int
    ) -> None:
        self._source, self._text_name = source, _plain(names[text_column])
        self._columns = {
            name: {line: row[at].strip() for line, row in rows.items()}
            for at, name in enumerate(names)
        }
        self._text = self._columns.pop(names[text_column])
        self._filled = [line for line, text in self._text.items() if text]

    def sentences(self, group_by: Sequence[str] | None) -> list[Lines]:
        """The lines of each sentence's rows, in the order of its words."""
        alone: list[Lines] = [(line,) for line in self._text]
        if group_by is None:
            return self._guessed() or alone
        keys = [self._named(name) for name in group_by]
        groups = self._groups(keys)
        order = self._order(groups, keys)
        return [self._sorted(lines, order) for lines in groups] if keys else alone

    def _named(self, name: str) -> str:
        for each in self._columns:
            if _plain(each) == _plain(name):
                return each
        raise FormatError(
            f"{self._source} has no column {name!r} to group by; choose from {[*self._columns]}"
        )

    def _groups(self, keys: Sequence[str]) -> list[Lines]:
        """A blank key is the one above it, as merged cells are saved."""
        groups, key = defaultdict(list), ("",) * len(keys)
        for line in self._text:
            key = tuple(self._columns[name][line] or key[at] for at, name in enumerate(keys))
            groups[key].append(line)
        return list(map(tuple, groups.values()))

    def _order(self, groups: list[Lines], keys: Sequence[str]) -> str | None:
        """The column that places the rows within their groups most finely."""

        def fineness(name: str) -> tuple[int, bool]:
            distinct = sum(len({self._columns[name][line] for line in each}) for each in groups)
            return distinct, self._is_numbered(name)

        names = [
            name
            for name in self._columns
            if _REGION.fullmatch(_plain(name))
            or (_POSITION.fullmatch(_plain(name)) and self._is_numbered(name))
        ]
        return max((name for name in names if name not in keys), key=fineness, default=None)

    def _is_numbered(self, name: str) -> bool:
        cells = [self._columns[name][line] for line in self._filled]
        return any(cells) and are_numbers([*filter(None, cells)])

    def _places(self, lines: Lines, order: str | None) -> list[float]:
        """The rows' numbers. Regions that have names count from 1 as they first appear."""
        if order is None:
            return list(range(1, len(lines) + 1))
        cells = [self._columns[order][line] for line in lines]
        if are_numbers(cells):
            return list(map(float, cells))
        if self._is_numbered(order):
            line = next(line for line in lines if not are_numbers([self._columns[order][line]]))
            raise line_error(self._source, line, f"the row has no {order!r}; give it its number")
        ranks = {cell: rank for rank, cell in enumerate(dict.fromkeys(cells), 1)}
        return [ranks[cell] for cell in cells]

    def _sorted(self, lines: Lines, order: str | None) -> Lines:
        if order is None or not self._is_numbered(order):
            return lines
        return tuple(
            line for _, line in sorted(zip(self._places(lines, order), lines, strict=True))
        )

    def _guessed(self) -> list[Lines] | None:
        """None if each row is a sentence."""
        keys = [name for name in self._columns if _KEY.fullmatch(_plain(name))]
        # A bare id may number the items or the rows.
        ids = [name for name in self._columns if _plain(name) == "id"]
        keys = keys or [name for name in ids if len(self._groups([name])) < len(self._text)]
        groups, texts = self._groups(keys), [self._text[line] for line in self._filled]
        order, is_part = self._order(groups, keys), _PART.fullmatch(self._text_name)
        are_phrases = all(len(text.split()) > 1 for text in texts)
        is_named_whole = self._text_name.startswith(("sentence", "stim"))
        if len(texts) < 2 or all(map(_FINISHED.search, texts)):
            return None
        if order is None and not is_part:
            for lines in groups if keys else ():
                if self._look_like_parts(lines):
                    raise self._unclear(lines[0], "no column numbers this item's rows")
            return None
        # A sentence may be repeated for each of its words, or have one region of interest.
        varied = [each for each in groups if len({self._text[line] for line in each}) > 1]
        if not is_part and not any(len({*self._places(each, order)}) > 1 for each in varied):
            if order and len(groups) == len(texts) and not (are_phrases or is_named_whole):
                self._check_starts(groups, order)  # A key may wrongly differ in every row.
            return None
        if are_phrases and not is_part:
            if not _REGION.fullmatch(_plain(order or "")) and (is_named_whole or not keys):
                return None
            if is_named_whole:
                raise self._unclear(varied[0][0], "regions look like whole sentences")
        if not keys and order is None:
            raise self._unclear(self._filled[0], "no column names the items")
        items = [item for lines in groups for item in self._items(lines, order, keys)]
        self._check_starts(items, order)
        return sorted(sentence for item in items for sentence in self._cut(item))

    def _look_like_parts(self, lines: Lines) -> bool:
        first, *rest = [self._text[line] for line in lines if self._text[line]] or [""]
        if not {*rest} - {first} or _FINISHED.search(first):
            return False
        if _is_capitalised(first) and rest[0][0].islower():
            return True
        has_lone_word = any(len(text.split()) == 1 for text in (first, *rest))
        return has_lone_word and not self._text_name.startswith("sentence")

    def _items(self, lines: Lines, order: str | None, keys: Sequence[str]) -> list[Lines]:
        """A group is several items if its numbers start again, as for an unnamed condition."""
        places = self._places(lines, order)
        if order and len(set(places)) == len(places):
            return [self._sorted(lines, order)]
        # A region may have several words, a row each.
        may_repeat = self._text_name in ("word", "token") and _REGION.fullmatch(_plain(order or ""))
        steps = enumerate(pairwise(places), 1)
        starts = [0, *(at for at, (a, b) in steps if b < a or (b == a and not may_repeat))]
        items = [lines[start:end] for start, end in pairwise([*starts, len(lines)])]
        if len(items) > 1 and (min(map(len, items)) < 2 or len({places[at] for at in starts}) > 1):
            raise self._unclear(lines[starts[1]], f"an item has the same {order!r} twice")
        for item in items if order is None or may_repeat else ():
            for name, cells in self._columns.items():
                counts = Counter(cells[line] for line in item).values()
                if name not in (order, *keys) and len(counts) > 1 and min(counts) > 1:
                    raise self._unclear(item[0], f"{name!r} may tell this item's sentences apart")
        return items

    def _check_starts(self, items: list[Lines], order: str | None) -> None:
        """Numbers start at 0 or 1. Those of words may run on, and have no gaps."""
        numbers = [self._places(item, order) for item in items]
        is_position = _POSITION.fullmatch(_plain(order or ""))
        following = {each[-1] + 1 for each in numbers if is_position and len(each) > 1}
        for item, places in zip(items, numbers, strict=True):
            if places[0] > 1 and places[0] not in following:
                raise self._unclear(item[0], f"an item starts at {order!r} {places[0]:g}")
            if self._text_name in ("word", "token") and is_position:
                for line, (before, place) in zip(item[1:], pairwise(places), strict=True):
                    if place > before + 1:
                        raise self._unclear(line, f"the word before {order!r} {place:g} is missing")

    def _cut(self, item: Lines) -> Iterator[Lines]:
        """An item may be a story, in which a capital after a full stop starts a sentence."""
        start, before = 0, ""
        for at, line in enumerate(item):
            has_ended = _FINISHED.search(before) and not _ABBREVIATION.search(before)
            if has_ended and _is_capitalised(self._text[line]):
                yield item[start:at]
                start = at
            before = self._text[line] or before
        yield item[start:]

    def _unclear(self, line: int, cause: str) -> FormatError:
        return line_error(
            self._source,
            line,
            f"cannot tell which rows make a sentence: {cause}; name the columns that the regions "
            "or words of a sentence share, as in --group-by item,condition, or if each row is a "
            "whole sentence, give --group-by none (in Python, group_by=[...] or [])",
        )
