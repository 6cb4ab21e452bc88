"""How `.pcfg` files spell words and nonterminals.

NLTK has no escapes and reads `'a''b'` as two words, so ours use spellings that it rejects: a
backslash in a nonterminal, and `$'...'` around a word.
"""

import re

CLOSING_QUOTE_TAG = "''"
"""The treebank tag. It is a nonterminal in a file that gives it rules, and else the empty word."""

NONTERMINAL = r"""(?:[^\s'"|\[\]\\]|\\\S?+)+"""
WORD = r"""'[^']*'|"[^"]*"|\$'(?:[^'\\]|\\.)*+'"""

_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|([\\'"|\[\]#%>]))""")
_UNPRINTABLE = r"\0\n\r\ud800-\udfff"
_SPECIAL_IN_WORD = re.compile(rf"([{_UNPRINTABLE}])|['\\]")
_SPECIAL_IN_NONTERMINAL = re.compile(
    rf"""([{_UNPRINTABLE}\s\ufeff])|['"|\[\]\\]|\A[#%]|(?<=\A-)>"""
)
_NEEDS_ESCAPES = re.compile(f"[{_UNPRINTABLE}]")


def is_word(token: str) -> bool:
    return token.startswith(("'", '"', "$'"))


def read_word(token: str) -> str:
    return unescaped(token[2:-1]) if token[0] == "$" else token[1:-1]


def unescaped(text: str) -> str:
    """The text that escapes stand for. Any other backslash, as in `S\\NP`, is itself."""
    return _ESCAPE.sub(lambda match: match[2] or chr(int(match[1], 16)), text)


def spell_word(word: str) -> str:
    if _NEEDS_ESCAPES.search(word) or ("'" in word and '"' in word):
        return f"$'{_SPECIAL_IN_WORD.sub(_escape, word)}'"
    return f'"{word}"' if "'" in word or not word else f"'{word}'"


def spell_nonterminal(name: str, has_rules: bool) -> str:
    if name == CLOSING_QUOTE_TAG and has_rules:
        return name
    return _SPECIAL_IN_NONTERMINAL.sub(_escape, name)


def _escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[1]):04x}" if match[1] else "\\" + match[0]
