"""How `.pcfg` files spell words and nonterminals.

NLTK has no escapes and reads `'a''b'` as two words, so ours use spellings that it rejects: a
backslash in a nonterminal, and `$'...'` around a word.
"""

import re

from pcfgkit.formats.spelling import ARROWS
from pcfgkit.model.rule import UNPRINTABLE, escape

CLOSING_QUOTE_TAG = "''"
"""The treebank tag. It is a nonterminal in a file that gives it rules, and else the empty word."""

EPSILONS = ("ε", "ϵ")
"""Each stands for no symbol at all, unless the file gives it rules."""
BARE_WEIGHT = re.compile(r"\(?\d*[.,]\d+(?:[eE][-+]?\d+)?\)?|\([\d/]+\)")
"""A weight that lacks its square brackets, unless the file gives it rules."""

NONTERMINAL = r"""(?:[^\s'"|\[\]\\]|\\\S?+)+"""
WORD = r"""'[^']*'|"[^"]*"|\$'(?:[^'\\]|\\.)*+'"""

_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|([\\'"|\[\]#%>]))""")
_SPECIAL_IN_NONTERMINAL = re.compile(rf"""([{UNPRINTABLE}\s\ufeff])|['"|\[\]\\]|\A[#%]""")
_CURLY_QUOTES = ("‘’", "’’", "“”", "„“", "””")


def is_word(token: str) -> bool:
    return token.startswith(("'", '"', "$'")) or (
        len(token) > 2 and token[0] + token[-1] in _CURLY_QUOTES
    )


def read_word(token: str) -> str:
    return unescaped(token[2:-1]) if token[0] == "$" else token[1:-1]


def unescaped(text: str) -> str:
    """The text that escapes stand for. Any other backslash, as in `S\\NP`, is itself."""
    return _ESCAPE.sub(lambda match: match[2] or chr(int(match[1], 16)), text)


def spell_nonterminal(name: str, has_rules: bool) -> str:
    if name == CLOSING_QUOTE_TAG and has_rules:
        return name
    spelling = _SPECIAL_IN_NONTERMINAL.sub(escape, name)
    is_misread = not has_rules and (name in EPSILONS or BARE_WEIGHT.fullmatch(name))
    if is_misread or name in ARROWS or is_word(spelling):
        return f"\\u{ord(spelling[0]):04x}{spelling[1:]}"
    return spelling
