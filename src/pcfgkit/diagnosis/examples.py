"""Typical phrases of each nonterminal."""

import random
from collections.abc import Callable
from functools import cache

import numpy as np

from pcfgkit.model.arrays import grouped
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.unknown import is_class

_TRIES, _FEW_WORDS, _MOST_NODES = 30, 5, 60

_Phrase = tuple[str, ...]


def example_phrases(grammar: Grammar, count: int) -> Callable[[int], tuple[_Phrase, ...]]:
    """A function from a symbol to at most `count` short phrases of two or more words.

    They are drawn with a fixed seed and with the weights squared, which favours the usual rules.
    A symbol with no short phrase gets one longer phrase.
    """
    table, chances = grammar.table, grammar.normalized().weights ** 2
    order, offsets = grouped(table.parents, len(grammar.nonterminals))

    @cache
    def choices(symbol: int) -> tuple[list[int], list[float]]:
        rules = order[offsets[symbol] : offsets[symbol + 1]]
        rules = rules[chances[rules] > 0]
        return rules.tolist(), np.cumsum(chances[rules]).tolist()

    def draw(symbol: int, generator: random.Random) -> _Phrase:
        words: list[str] = []
        pending = [symbol]
        for _ in range(_MOST_NODES):
            if (code := pending.pop()) < 0:
                words.append(table.words[~code])
            elif not choices(code)[0]:
                break
            else:
                [rule] = generator.choices(choices(code)[0], cum_weights=choices(code)[1])
                pending += table.children[slice(*table.offsets[rule : rule + 2])].tolist()[::-1]
            if not pending:
                is_fit = len(words) > 1 and not any(map(is_class, words))
                return tuple(words) if is_fit else ()
        return ()

    def examples(symbol: int) -> tuple[_Phrase, ...]:
        generator = random.Random(symbol)
        drawn = dict.fromkeys(filter(None, (draw(symbol, generator) for _ in range(_TRIES))))
        short = [phrase for phrase in drawn if len(phrase) <= _FEW_WORDS]
        return tuple(short[:count] or sorted(drawn, key=len)[:1])

    return examples
