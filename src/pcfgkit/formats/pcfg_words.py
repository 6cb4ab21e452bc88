"""Settles, over a whole file of typed rules, which symbols are words, and which are notation."""

import logging
import re

import numpy as np

from pcfgkit.formats import pcfg_symbols as symbols
from pcfgkit.formats.lines import excerpt
from pcfgkit.formats.pcfg_draft import Draft
from pcfgkit.formats.pcfg_weights import is_weight
from pcfgkit.formats.spelling import ARROW_PATTERN
from pcfgkit.model.builder import TableBuilder
from pcfgkit.model.table import RuleTable

EBNF = (
    "{} looks like EBNF (an optional, repeated or grouped part) or a Prolog list, which is not "
    "read; write out each alternative, or put the words in quotes"
)
FEATURES = (
    "{} has features, which are not read; give each combination a name of its own, like NP_plural"
)
UNCLOSED = "a quote is not closed; close it, or put a word that holds one in the other kind"
SECOND_ARROW = "there is a second arrow; put each parent's rules on their own line"

_COMMAS = (
    "{} makes a list, as in EBNF or Prolog; put spaces between children, | between alternatives, "
    "and quotes around a word that holds such a mark"
)
_NOTATIONS = {
    re.compile(pattern): problem
    for pattern, problem in {
        r"""['‘“„](?!(?i:s|re|ll|ve|d|m|t|em|tis|\d\ds?)$)\w""": UNCLOSED,
        rf".*(?:{ARROW_PATTERN})": SECOND_ARROW,
        r"\w+[({]\S*[=?,]|[A-Z]\w*\(\w+\)$": FEATURES,
        r"[({⟮].*[^\W\d]|.*[^\W\d][*+?]?[)}][*+?]?$|[)}][*+?]$": EBNF,
        r".*[^\W\d][,;]$": _COMMAS,
    }.items()
}
_LETTER_NAME = re.compile(r"[A-Z]_?[\d₀-₉]?['′’]*")
_BNF_NAME = re.compile(r"(<[^\W\d][^<>]*>)")


def table_of(draft: Draft) -> RuleTable:
    """The draft's rules, with repeats, once its weights are settled."""
    is_nltk = draft.arrows == {"->"}
    _drop_epsilons(draft, is_nltk)
    has_quotes = any(map(draft.is_quoted, draft.spelled(draft.children).values()))
    is_bnf = any(map(_BNF_NAME.fullmatch, draft.parent_names))
    if is_bnf:
        _split_names(draft)
    elif not has_quotes and all(map(_LETTER_NAME.fullmatch, draft.parent_names)):
        _split_letters(draft)
    loose = draft.loose(draft.children)
    _refuse_notations(draft, loose, has_quotes)
    words = {c for c, token in loose.items() if not (is_bnf and _BNF_NAME.fullmatch(token))}
    if draft.context:
        words = {code for code in words if loose[code] in draft.context.word_index}
    elif has_quotes:
        has_small_parents = any(name[0].islower() for name in draft.parent_names)
        words = {c for c in words if not (loose[c][0].isupper() or has_small_parents)}
        if is_nltk:
            _warn_of_bare_words([loose[code] for code in sorted(words)], draft.source)
            words = set()

    builder, codes = TableBuilder(), np.zeros(len(draft.codes), np.int64)
    for code, token in draft.spelled(np.append(draft.parents, draft.children)).items():
        if draft.is_quoted(token):
            codes[code] = builder.word(symbols.read_word(token))
        else:
            code_of = builder.word if code in words else builder.nonterminal
            codes[code] = code_of(symbols.unescaped(token))
    parents, children = codes[draft.parents], codes[draft.children]
    if words and not (has_quotes or draft.context):
        # In `, -> ,` the child is a word, or the parent would derive nothing.
        lone = np.flatnonzero((draft.lengths == 1) & (np.bincount(parents)[parents] == 1))
        places = draft.offsets[lone[children[draft.offsets[lone]] == parents[lone]]]
        names = list(draft.codes)
        children[places] = [builder.word(names[code]) for code in draft.children[places]]
    return RuleTable(*builder.names(), parents, draft.offsets, children)


def _drop_epsilons(draft: Draft, is_nltk: bool) -> None:
    lone = symbols.LONE_EPSILONS if is_nltk else symbols.LONE_EPSILONS | {"''", '""'}
    found = lone.intersection(draft.codes) - draft.parent_names
    if found:
        is_alone = np.repeat(draft.lengths == 1, draft.lengths)
        is_empty = draft.holding(draft.codes[token] for token in found) & is_alone
        is_empty |= draft.holding(draft.codes[token] for token in found & symbols.EPSILONS)
        draft.drop(np.flatnonzero(is_empty))


def _split_names(draft: Draft) -> None:
    """Cut `<sum>+<term>` into its symbols."""
    joined = [
        code
        for code, token in draft.loose(draft.children).items()
        if not draft.parent_names.isdisjoint(_BNF_NAME.findall(token))
        and not re.fullmatch(r"<[^<>]*>[*+?]", token)
    ]
    places = np.flatnonzero(draft.holding(joined))
    draft.respell(places, lambda token: list(filter(None, _BNF_NAME.split(token))))


def _split_letters(draft: Draft) -> None:
    """Cut `aSb` into its symbols, in a file that never puts a space between two."""
    loose = draft.loose(draft.children)
    names = sorted(draft.parent_names, key=len, reverse=True)
    pieces_of = re.compile("|".join([*names, "id", "num", "."])).findall
    joined = {
        code: token
        for code, token in loose.items()
        if (capitals := set(filter(str.isupper, pieces_of(token)))) and capitals.issubset(names)
    }
    if draft.lengths.max() > 1:
        unclear = [c for c in joined if not re.fullmatch(r"[A-Z][a-z]+|\W?\w[^\w\s]+", joined[c])]
    elif all(re.fullmatch(r"[A-Z][a-z]{2,}", token) for token in joined.values()):
        unclear = list(joined)
    else:
        draft.respell(np.flatnonzero(draft.holding(loose)), pieces_of)
        return
    for code in unclear:
        raise draft.error_at(
            code,
            f"{excerpt(loose[code])} may be one word or several symbols; "
            "put spaces between symbols, or quotes around words",
        )


def _refuse_notations(draft: Draft, loose: dict[int, str], has_quotes: bool) -> None:
    # In arithmetic these are words. In other files they are notation, unless alone in a rule.
    operators = {
        *"({*+?" * has_quotes,
        *"({/" * ("NP" in draft.parent_names),
        *"{" * ("::=" in draft.arrows),
        *"({," * ("=" in draft.arrows),
    }
    for code, token in loose.items():
        if token.isalnum() or "\\" in token:
            continue
        problem = next((_NOTATIONS[each] for each in _NOTATIONS if each.match(token)), None)
        if is_weight(token) and (has_quotes or token[0] in "({<" or _is_among_others(draft, code)):
            problem = "{} has no rules; write a weight like [0.25], and a word in quotes"
        elif token[-1] in "*+?" and token[:-1] in draft.parent_names:
            problem = EBNF
        elif has_quotes and "'" in token and not _LETTER_NAME.fullmatch(token):
            problem = UNCLOSED
        elif token in operators and _is_among_others(draft, code):
            problem = _COMMAS if token in ",/" else EBNF
        if problem:
            raise draft.error_at(code, problem.format(excerpt(token)))


def _is_among_others(draft: Draft, code: int) -> bool:
    return bool(np.any(np.repeat(draft.lengths, draft.lengths)[draft.children == code] > 1))


def _warn_of_bare_words(tokens: list[str], source: str) -> None:
    for token in filter(str.islower, tokens):
        logging.getLogger("pcfgkit").warning(
            "%s: %s has no rules; if it is a word, put it in quotes like the others",
            *(source, excerpt(token)),
        )
        return
