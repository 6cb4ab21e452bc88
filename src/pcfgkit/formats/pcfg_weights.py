"""Settles, over a whole file of typed rules, which numbers are the weights."""

import re
from collections.abc import Collection, Iterable
from itertools import pairwise, takewhile

import numpy as np

from pcfgkit.errors import FormatError
from pcfgkit.formats.lines import excerpt
from pcfgkit.formats.numbers import read_number, read_weight
from pcfgkit.formats.pcfg_draft import Draft
from pcfgkit.model.arrays import Ints
from pcfgkit.model.constraints import TIE_NAME

NUMBER = r"[-+−]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?(?:/\d+)?(?: ?%)?"
_NAMED = r"(?:(?:[pP]|prob|weight)\s*[=:]\s*)?"
WEIGHT = rf"(?:{_NAMED}{NUMBER}|[(\[{{<]\s*{_NAMED}{NUMBER}\s*[)\]}}>])"

is_weight = re.compile(WEIGHT).fullmatch
is_whole = re.compile(r"[(\[{<]?\d+[)\]}>]?").fullmatch

_WRAPPING = re.compile(rf"\A[(\[{{<]?\s*{_NAMED}|[)\]}}>]\Z")
_LABEL = re.compile(r"[(\[{<]?(\d{1,18}|[1-9]\d{0,2}\.[1-9]\d?)[)\]}>]?")
_JOINED_WEIGHT = re.compile(rf"(.*[^\W\d].*?)(\({NUMBER}\)|[:;,]\d*\.\d+)")
_ATTRIBUTE = re.compile(r"(?<!\S)([a-z]+=|frozen\b)")
_UNCLEAR = "write each weight like [0.25], and put a word that is a number in quotes"


def read_attributes(brackets: str, draft: Draft, rule: int) -> float:
    """The weight in `0.5 pseudocount=2 frozen tie=name`. The rest goes into the draft."""
    weight, *rest = _ATTRIBUTE.split(_WRAPPING.sub("", brackets))
    if rest:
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
        draft.pseudocounts[rule] = read_number(attributes.get("pseudocount=", "0"), "pseudo-count")
        if frozen is not None or tie is not None:
            draft.marks[rule] = frozen is not None, tie
    return read_weight(weight)


def _as_label(number: str) -> tuple[int, ...]:
    """The parts of what may be a rule's own number, like 7 or (2.1); none for 0.5 or 1.0."""
    match = _LABEL.fullmatch(number)
    return tuple(map(int, match[1].split("."))) if match else ()


def _rise(numbers: Collection[str]) -> bool:
    if not all(map(is_whole, numbers)):
        return counts_up(numbers)
    return all(a < b for a, b in pairwise(map(_as_label, numbers)))


def counts_up(numbers: Collection[str]) -> bool:
    """Whether these look like the rules' own numbers: 1, 2 or 7, 8, 9 or (7), (8) or 1.1, 1.2."""
    labels: list[tuple[int, ...]] = [*takewhile(bool, map(_as_label, numbers))]
    if len(labels) < max(len(numbers), 2) or any(a >= b for a, b in pairwise(labels)):
        return False
    follows = [
        b in ((*a[:-1], a[-1] + 1), (a[0] + 1,), (a[0] + 1, 1), (*a, 1))
        for a, b in pairwise(labels)
    ]
    is_long_enough = len(labels) > 2 or labels[0][-1] == 1
    if all(map(is_whole, numbers)):
        return all(follows) and (is_long_enough or not _are_bare(numbers))
    return is_long_enough and 2 * sum(follows) >= len(follows)


def settle_weights(draft: Draft) -> None:
    """Give the rules their weights, if they have any, and take what was only a weight out."""
    rules = np.arange(len(draft.parents))
    last_alternatives = np.delete(rules, np.array(draft.alternatives, int) - 1)
    _strip_mark(draft, last_alternatives, ";." if len(last_alternatives) > 1 else ";")
    # Numbers before the parents that only rise may be the rules' own, so others come first.
    if np.isnan(draft.weights).all() and _rise(draft.leads.values()):
        _take_children(draft)
        if np.isnan(draft.weights).all():
            _take_remarks(draft)
    missing = np.isnan(draft.weights)
    if missing.all():
        _take_leads(draft)
    elif missing.any():
        raise _uneven(draft, int(missing.argmax()), int(missing.argmin()))
    elif draft.leads and not (
        all(map(is_whole, draft.leads.values())) or counts_up(draft.leads.values())
    ):
        raise draft.error(min(draft.leads), "a rule has two weights; remove the first or the last")
    else:
        _strip_mark(draft, rules, ";:,=@")


def _are_bare(numbers: Iterable[str]) -> bool:
    return all(number[0].isdigit() for number in numbers)


def _uneven(draft: Draft, without: int, having: int) -> FormatError:
    return draft.error(
        max(without, having),
        f"a rule on line {draft.lines[without]} has no weight, but one on line "
        f"{draft.lines[having]} has; give a weight to every rule or to none",
    )


def _strip_mark(draft: Draft, rules: Ints, marks: str) -> None:
    """Remove a punctuation mark with which all of these rules end."""
    if not draft.lengths[rules].all():
        return
    places = draft.offsets[rules + 1] - 1
    ends = draft.spelled(draft.children[places])
    found = {token[-1] for token in ends.values()}
    if len(found) == 1 and found <= set(marks) and draft.loose(draft.children[places]) == ends:
        draft.respell(places, lambda token: [token[:-1]] if token[:-1] else [])


def _take(draft: Draft, numbers: dict[int, str]) -> None:
    """Make these the weights of their rules, unless they number the rules."""
    if counts_up(numbers.values()):
        if _are_bare(numbers.values()):
            raise draft.error(
                min(numbers),
                "the numbers count up, so they may number the rules or weigh them; "
                "write a rule's number first like `1.`, or a weight last like [1]",
            )
        return
    for rule, number in numbers.items():
        try:
            draft.weights[rule] = read_weight(_WRAPPING.sub("", number))
        except FormatError as problem:
            raise draft.error(rule, problem) from None


def _take_leads(draft: Draft) -> None:
    _take(draft, draft.leads)
    for rule in draft.alternatives:
        if not np.isnan(draft.weights[rule - 1]):
            raise draft.error(
                rule, "one weight stands before several alternatives; give each its own, like [0.5]"
            )


def _take_remarks(draft: Draft) -> None:
    remarks = draft.remarks
    are_whole = all(map(is_whole, remarks.values()))
    if len(remarks) == len(draft.parents) and not are_whole:
        _take(draft, remarks)
    elif not are_whole or (
        len(remarks) == len(draft.parents) > 1 and not counts_up(remarks.values())
    ):
        raise draft.error(
            min(remarks), "the comment may be a weight; write a weight like [0.25], or reword it"
        )


def _take_children(draft: Draft) -> None:
    """Take the last child of every rule for its weight, or else the first, if it is one."""
    loose = draft.loose(draft.children)
    joined = {code: m for code, token in loose.items() if (m := _JOINED_WEIGHT.fullmatch(token))}
    if joined:
        pieces = {m[0]: (m[1], m[2].lstrip(":;,")) for m in joined.values()}
        draft.respell(np.flatnonzero(draft.holding(joined)), pieces.__getitem__)
        loose = draft.loose(draft.children)
    numbers = {code: token for code, token in loose.items() if is_weight(token)}
    if not numbers:
        return
    words = [token for code, token in loose.items() if code not in numbers]
    has_quotes, lengths = draft.has_quotes(), draft.lengths
    # Among words like these, a whole number at the end of a rule is hardly one more word.
    is_prose = has_quotes or any(len(word) > 2 and word.isalpha() for word in words)
    is_number = np.append(draft.holding(numbers), False)
    is_fraction = np.append(draft.holding(c for c in numbers if not numbers[c].isdigit()), False)
    for edges in draft.offsets[1:] - 1, draft.offsets[:-1]:
        places = np.where(lengths > 0, edges, -1)
        having, after_symbols = is_number[places], is_number[places] & (lengths > 1)
        is_clear = is_fraction[places][after_symbols].any()
        if having.all() and (is_clear or (is_prose and (has_quotes or after_symbols.all()))):
            _take(draft, dict(enumerate(map(numbers.__getitem__, draft.children[places].tolist()))))
            draft.drop(places)
            if np.all(draft.lengths > 1) and draft.holding(numbers)[draft.offsets[1:] - 1].all():
                raise draft.error(0, f"every rule has two numbers; {_UNCLEAR}")
            return
        if having.all() and words and after_symbols.any():
            raise draft.error(0, f"the numbers may be weights or words; {_UNCLEAR}")
        if not having.all() and (is_clear or (is_prose and 2 * after_symbols.sum() > len(having))):
            raise _uneven(draft, int(having.argmin()), int(after_symbols.argmax()))
