"""Refuses typed rules that have example phrases beside them, as in a textbook's table."""

import re

import numpy as np

from pcfgkit.formats.lines import excerpt, lines_of
from pcfgkit.formats.pcfg_draft import Draft
from pcfgkit.formats.spelling import ARROW_PATTERN

# Children with single spaces, then a wider gap, then the rest of the line up to a comment.
COLUMN = re.compile(
    rf"(?:{ARROW_PATTERN}|\|)(?: |(?=\S+ \S))(?:[^\s|#%/]++ )*[^\s|#%/]++(?: ?\t|  )\s*+"
    r"(?P<rest>(?=[^|#%/]*[a-z]{2})[^|#%/]++)(?!\|)"
)
_PROBLEM = (
    "{} may be an example beside the rule, or more of its children; "
    "put # before an example, or quotes around words"
)


def refuse_examples(draft: Draft, text: str) -> None:
    loose = draft.loose(draft.children)
    prose = {code: token for code, token in loose.items() if re.match(r"[a-z]{2}", token)}
    places = np.flatnonzero(draft.holding(prose))
    rules = np.searchsorted(draft.offsets, places, "right") - 1
    rules = np.unique(rules[places > draft.offsets[rules]])
    if not len(rules):
        return
    lines, names, words = lines_of(text), [*draft.codes], set(prose.values())
    is_english, phrases = "NP" in draft.codes, []
    for rule in rules.tolist():
        column = COLUMN.search(lines[min(draft.lines[rule], len(lines)) - 1])
        rest = column["rest"].split() if column else []
        if draft.parent_names.isdisjoint(rest) and not words.isdisjoint(rest):
            raise draft.error(rule, _PROBLEM.format(excerpt(" ".join(rest))))
        # Text that is pasted from a PDF has lost its gaps.
        children = [names[code] for code in draft.children[slice(*draft.offsets[rule : rule + 2])]]
        last = max(
            (at for at, name in enumerate(children) if name in draft.parent_names), default=0
        )
        rest = children[last + 1 :]
        if is_english and len(rest) > 1 and children[0][0].isupper() and words & set(rest):
            phrases.append((rule, " ".join(rest)))
    is_phrasal = ~draft.holding(loose)[draft.offsets[:-1][draft.lengths > 1]]
    for rule, phrase in phrases:
        if "+" in phrase.split() or len(phrases) > max(1, is_phrasal.sum() / 2):
            raise draft.error(rule, _PROBLEM.format(excerpt(phrase)))
