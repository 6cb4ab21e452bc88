"""How `.pcfg` files spell words and nonterminals.

NLTK has no escapes and reads `'a''b'` as two words, so ours use spellings that it rejects: a
backslash in a nonterminal, and `$'...'` around a word.
"""

import re

from pcfgkit.formats.spelling import ARROWS
from pcfgkit.model.rule import UNPRINTABLE, escape

CLOSING_QUOTE_TAG = "''"
"""The treebank tag. It is a nonterminal in a file that gives it rules, and else the empty word."""

EPSILONS = frozenset("εϵɛ𝜀𝜖")
"""Each stands for no symbol at all, unless the file gives it rules."""
LONE_EPSILONS = EPSILONS | {
    *"λ𝜆Λ∅Øǫ∈",
    *("epsilon", "Epsilon", "EPSILON", "eps", "EPS", "\\epsilon", "\\varepsilon", "\\lambda"),
    *("<epsilon>", "<eps>", "<empty>", "%empty"),
}
"""These do so only as a rule's one child."""
BARS = frozenset("|∣│｜¦")

NONTERMINAL = r"""(?:[^\s'"|\[\]\\]|\\\S?+)+"""
WORD = (
    r"""'(?!\w[^']*\s'\w)[^']*'|"[^"]*"|\$'(?:[^'\\]|\\.)*+'"""
    r"""|‘[^‘]+?’(?!\w)|’[^\s|]+’|[“„][^“”]+[”“]|”[^\s|]+”|`[^\s`']+'"""
)
"""In `'s | 're` the apostrophes are no pair of quotes."""

is_word = re.compile(WORD).fullmatch

_ESCAPE = re.compile(r"""\\(?:(u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5})|([\\'"|\[\]#%>]))""")
_SPECIAL_IN_NONTERMINAL = re.compile(rf"""([{UNPRINTABLE}\s\ufeff\u200b])|['"|\[\]\\]|\A[#%]""")
_MISREAD_START = re.compile(r"[‘’“”„•]|/[/*]|\d+[.)][A-Z<]|\w{1,2}\(|[({<].*\d[%)}>]")
_SURE_NONTERMINAL = re.compile(r"[^\W\d](?!.*[-=]>)[\w$^<>/=-]*(?<!=)")


def read_word(token: str) -> str:
    return unescaped(token[2:-1]) if token[0] == "$" else token[1:-1]


def unescaped(text: str) -> str:
    """The text that escapes stand for. Any other backslash, as in `S\\NP`, is itself."""
    return _ESCAPE.sub(lambda match: match[2] or chr(int(match[1][1:], 16)), text)


def is_marked(token: str) -> bool:
    """Whether it starts with an escape by number, which makes anything a nonterminal."""
    return token.startswith(("\\u", "\\U"))


def spell_nonterminal(name: str, has_rules: bool, among_words: bool = True) -> str:
    if name == CLOSING_QUOTE_TAG and has_rules:
        return name
    is_clear = has_rules or (
        among_words and _SURE_NONTERMINAL.fullmatch(name) and name not in LONE_EPSILONS
    )
    if is_clear and not (name in ARROWS or name in BARS - {"|"} or _MISREAD_START.match(name)):
        return _SPECIAL_IN_NONTERMINAL.sub(escape, name)
    first = ord(name[0])
    mark = f"\\u{first:04x}" if first < 2**16 else f"\\U{first:08x}"
    return mark + _SPECIAL_IN_NONTERMINAL.sub(escape, name[1:])
