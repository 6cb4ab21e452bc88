"""Cuts text as people type it into the tokens of a given vocabulary."""

import re
import unicodedata
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from pcfgkit.model.unknown import ANY_WORD

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u2060\ufeff"))
_SPACE = re.compile(r"[\s\u200b]+")
_TO_ASCII = str.maketrans("‘’ʼ“”„‐‑", "'''\"\"\"--")
_CLITIC = re.compile(r"(?i)(?<=\w)(n['’]t|['’](s|m|d|re|ve|ll)|(?<=\bcan)not)$")
_INITIALS = re.compile(r"([^\W\d]\.){2,}")
_DASH = re.compile(r"(--+|[—–…]|\.\.\.+)")
_JOINER = re.compile(r"(?<=\w)([-‐‑/])(?=\w)")
_FIRST_MARK = re.compile(r"``|''|.")
_LAST_MARK = re.compile(r"(''|.)$")
# How treebanks spell marks, after the mark as typed. Quotes depend on their side of the word.
_SPELLINGS = {
    "(": ["-LRB-"],
    ")": ["-RRB-"],
    "[": ["-LSB-", "-LRB-"],
    "]": ["-RSB-", "-RRB-"],
    "{": ["-LCB-"],
    "}": ["-RCB-"],
    "—": ["--", "–"],
    "–": ["--", "-"],
    "--": ["—"],
    "…": ["..."],
    "...": ["…"],
}
_OPENING = {'"': ["``", "“"], "'": ["`", "‘"]}
_CLOSING = {'"': ["''", "”"]}


class Word(NamedTuple):
    text: str
    tokens: tuple[str, ...]


def _is_marks(text: str) -> bool:
    """Whether it is all punctuation and symbols."""
    return all(unicodedata.category(character)[0] in "PS" for character in text)


class Tokenizer:
    """Splits off punctuation and clitics, and respells, only as the vocabulary calls for."""

    def __init__(self, vocabulary: Collection[str]) -> None:
        self._vocabulary = vocabulary
        self._has_marks = any(map(_is_marks, vocabulary))
        self._has_capitals = any(word[:1].isupper() for word in vocabulary)
        # Its treebank cut clitics off, and one that it never had can be read as an unknown word.
        self._is_like_penn = ANY_WORD in vocabulary and any(
            clitic in vocabulary for clitic in ("'s", "’s", "n't", "n’t")
        )
        self._tokens = cache(self._cut)

    def split(self, text: str) -> list[Word]:
        """The words between spaces, each with its tokens."""
        words = [word for word in _SPACE.split(text) if word]
        solid = [place for place, word in enumerate(words) if not _is_marks(word)] or [0]
        return [
            Word(word, self._tokens(word, place <= solid[0], place >= solid[-1]))
            for place, word in enumerate(words)
        ]

    def _cut(self, word: str, is_first: bool, is_last: bool) -> tuple[str, ...]:
        word = word.translate(_INVISIBLE)
        if is_first and word == '"' and (opening := self._spelt(word, False, _OPENING)):
            return (opening,)
        pieces = [word] if word in self._vocabulary else filter(None, _DASH.split(word))
        tokens = [token for piece in pieces for token in self._peel(piece, is_first, is_last)]
        return tuple(token for token in tokens if self._has_marks or not _is_marks(token))

    def _peel(self, core: str, is_first: bool, is_last: bool) -> list[str]:
        """Take marks from either end until what is left is known, or has no more."""
        if _DASH.fullmatch(core):
            return [self._spelt(core, False) or core]
        before: list[str] = []
        after: list[str] = []
        while core and not self._stays_whole(core, is_first, is_last):
            first, last = _FIRST_MARK.findall(core[:2])[0], _LAST_MARK.findall(core[-2:])[0]
            # A full stop goes after the leading marks, as it may belong to an abbreviation.
            if _is_marks(last) and not (last == "." and _is_marks(first)):
                after.append(self._spelt(last, False, _CLOSING) or last)
                core = core.removesuffix(last)
            elif _is_marks(first):
                before.append(self._spelt(first, False, _OPENING) or first)
                core = core.removeprefix(first)
            else:
                break
        return [*before, *self._parts(core, is_first), *reversed(after)]

    def _stays_whole(self, core: str, is_first: bool, is_last: bool) -> bool:
        # Ending a sentence, "no." is a word and a full stop even if it is also an abbreviation.
        if is_last and core[-1] == "." and "." in self._vocabulary:
            stem = core[:-1]
            if "." not in stem and self._spelt(stem, is_first):
                return False
        is_initials = self._is_like_penn and not is_last and _INITIALS.fullmatch(core)
        return bool(is_initials) or self._spelt(core, is_first) is not None

    def _parts(self, core: str, is_first: bool) -> list[str]:
        clitics: list[str] = []
        while found := _CLITIC.search(core):
            stem, clitic = core[: found.start()], self._spelt(found[0], True)
            if not clitic and self._is_like_penn and not self._spelt(core, is_first):
                clitic = found[0].translate(_TO_ASCII)
            if not clitic or (self._spelt(core, is_first) and not self._spelt(stem, is_first)):
                break
            core, clitics = stem, [clitic, *clitics]
        if whole := self._spelt(core, is_first):
            return [whole, *clitics]
        parts = [self._spelt(part, is_first) for part in _JOINER.split(core)]
        return [*filter(None, parts if all(parts) else [core]), *clitics]

    def _spelt(
        self, text: str, is_first: bool, quotes: dict[str, list[str]] | None = None
    ) -> str | None:
        """The vocabulary's spelling of this text, if it has one."""
        plain = text.translate(_TO_ASCII)
        # Plain marks first, so that a word processor's curly quotes change no result.
        forms = [plain, *(quotes or {}).get(plain, ()), plain.replace("'", "’"), text]
        forms += _SPELLINGS.get(text, ())
        if not text.isascii():
            forms += [unicodedata.normalize(way, form) for way in ("NFC", "NFD") for form in forms]
        if is_first or not self._has_capitals:
            forms += [form.lower() for form in forms]
        return next((form for form in forms if form in self._vocabulary), None)
