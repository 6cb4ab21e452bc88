"""Users' words and our figures, as pictures show them."""

import re
import unicodedata
from collections.abc import Iterable

from pcfgkit.formats.lines import printable

# What XML cannot hold, and what would break a line or turn its neighbours around.
_UNSHOWABLE = re.compile("[\x00-\x1f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """The text, with control characters as escapes such as \\u001b."""
    return _UNSHOWABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", printable(text))


def is_right_to_left(word: str) -> bool:
    """Whether the first letter is from a script such as Arabic or Hebrew."""
    kinds = map(unicodedata.bidirectional, word)
    return next((kind != "L" for kind in kinds if kind in ("L", "R", "AL")), False)


def reads_right_to_left(words: Iterable[str]) -> bool:
    """Whether most of the words that have letters are written from right to left."""
    lettered = [word for word in words if any(map(str.isalpha, word))]
    return 2 * sum(map(is_right_to_left, lettered)) > len(lettered)
