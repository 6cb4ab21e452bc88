"""Refuses typed rules that have example phrases beside them, as in a textbook's table."""

import re

import numpy as np

from pcfgkit.formats.lines import excerpt, lines_of
from pcfgkit.formats.pcfg_draft import Draft
from pcfgkit.formats.spelling import ARROW_PATTERN

# Children with single spaces, a wider gap, and the rest of the line up to any comment.
_COLUMNS = re.compile(
    rf"(?:{ARROW_PATTERN}|\|)(\s*+)((?:[^\s|#%/]++ )*[^\s|#%/]++)(\s\s++|\t)([^|#%/]++)(?!\|)"
)
_PROSE = re.compile("[a-z]{2}")
_PROBLEM = (
    "{} may be an example beside the rule, or more of its children; "
    "put # before an example, or quotes around words"
)


def last_column(line: str) -> list[str]:
    """The symbols that are set apart from a rule's children by more than a slip of the thumb."""
    if not (match := _COLUMNS.search(line)):
        return []
    space, children, gap, rest = match.groups()
    is_phrase = bool(re.search(r"\S \S", rest))
    signs = (gap != "  ") + is_phrase + children.split()[-1][0].isupper()
    has_narrower = is_phrase or " " in children or space == " "
    return rest.split() if signs > 1 and has_narrower and _PROSE.search(rest) else []


def refuse_examples(draft: Draft, text: str) -> None:
    if not ("NP" in draft.codes or "  " in text or "\t" in text):
        return
    words = set(filter(_PROSE.match, draft.codes)) - draft.parent_names
    places = np.flatnonzero(draft.holding(map(draft.codes.__getitem__, words)))
    rules = np.searchsorted(draft.offsets, places, "right") - 1
    rules = np.unique(rules[places > draft.offsets[rules]])
    if not len(rules):
        return
    lines, names, phrases = lines_of(text), [*draft.codes], []
    for rule in rules.tolist():
        rest = last_column(lines[min(draft.lines[rule], len(lines)) - 1])
        if draft.parent_names.isdisjoint(rest) and not words.isdisjoint(rest):
            raise draft.error(rule, _PROBLEM.format(excerpt(" ".join(rest))))
        # Text that is pasted from a PDF has lost its gaps, so only its words can tell.
        first, *rest = (names[c] for c in draft.children[slice(*draft.offsets[rule : rule + 2])])
        while not draft.parent_names.isdisjoint(rest):
            del rest[0]
        if "NP" in draft.codes and first[0].isupper() and len(rest) > 1 and words & set(rest):
            phrases.append((rule, rest))
    phrasal = np.count_nonzero(
        np.isin(draft.children[draft.offsets[:-1][draft.lengths > 1]], draft.parents)
    )
    for rule, phrase in phrases:
        if "+" in phrase or len(phrases) > max(1, phrasal / 2):
            raise draft.error(rule, _PROBLEM.format(excerpt(" ".join(phrase))))
