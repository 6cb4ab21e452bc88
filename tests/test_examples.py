import random
import runpy
from pathlib import Path

import pytest

SEGMENTER = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "segment_words.py"))


def test_a_token_needs_both_its_ends():
    scores = SEGMENTER["token_scores"]([["ab", "c", "d"], ["ab"]], [["ab", "cd"], ["ab"]])
    assert scores == pytest.approx((200 / 3, 50, 400 / 7))


def test_the_words_of_a_made_up_language_are_found():
    draw, words = random.Random(0), ["ba", "dog", "kiti", "mu", "lep", "sor", "nif", "wu", "heza"]
    gold = [draw.choices(words, k=draw.randint(1, 5)) for _ in range(300)]
    found = SEGMENTER["segment"](["".join(line) for line in gold], "aeiou")
    assert SEGMENTER["token_scores"](gold, found)[2] > 95
