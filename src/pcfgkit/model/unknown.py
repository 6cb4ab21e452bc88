"""When two spellings are one word, and the classes that stand in for words never seen.

A class is an ordinary word of a grammar, so every format can hold it. The digit in its spelling is
the version of the rules here: change it whenever they would put a word in another class.
"""

import unicodedata
from functools import cache

ANY_WORD = "<unk1>"
"""The class of every word. A grammar has an unknown-word model if it has this word."""

_LONGEST_SUFFIX = 3


def composed(word: str) -> str:
    """The one spelling that composed and decomposed Unicode share."""
    return unicodedata.normalize("NFC", word)


def unspaced(word: str) -> str:
    """The word with no-break spaces, so that it stays one word in a line of text."""
    return word.replace(" ", "\u00a0")


def treebank_spelling(word: str) -> str:
    """What a word has in common with itself after a trip through a file of trees."""
    return unspaced(composed(word)).replace("(", "-LRB-").replace(")", "-RRB-")


def is_class(word: str) -> bool:
    return word == ANY_WORD or (word.startswith(ANY_WORD[:-1] + "/") and word.endswith(">"))


def classes_of(word: str) -> list[str]:
    """The word's classes, from the most specific to `ANY_WORD`.

    They tell the kind of its first character, the kinds of the rest, and its last letters.
    """
    word = composed(word)
    if not word:
        return [ANY_WORD]
    first = f"{ANY_WORD[:-1]}/{_kind(word[0])}"
    shape = f"{first}/{'.'.join(sorted(set(map(_kind, word[1:]))))}"
    suffixes = [
        f"{shape}/{word[-length:].lower()}>"
        for length in range(min(_LONGEST_SUFFIX, len(word) - 1), 0, -1)
        if all(unicodedata.category(character)[0] in "LM" for character in word[-length:])
    ]
    return [*suffixes, shape + ">", first + ">", ANY_WORD]


@cache
def _kind(character: str) -> str:
    """The case of a letter or, if it has none, its script; else digit, dash or sign."""
    category = unicodedata.category(character)
    if category in ("Lu", "Lt", "Ll"):
        return "a" if category == "Ll" else "A"
    if category[0] in "LM":
        return unicodedata.name(character, "letter").split()[0].lower()
    return "0" if category[0] == "N" else "dash" if category == "Pd" else "sign"
