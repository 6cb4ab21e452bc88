import math
from itertools import product

import pytest
from cases import cases_with, close_to, grammar_of
from hypothesis import given, settings
from strategies import WORDS, convergent_grammar, extreme_grammar, seeds, sentence_for

import pcfgkit as pk
from pcfgkit.viz.findings import failure_lines, grammar_lines


def check(text):
    return pk.check_grammar(pk.Grammar.from_string(text))


def failure(text, sentence):
    [found] = pk.diagnose(pk.Grammar.from_string(text), [sentence])
    return found


def test_each_kind_of_useless_symbol():
    report = check("""
        S -> 'a' [0.5] | Loop Beside [0.25] | Typo [0.125] | Weightless [0]
        Loop -> 'a' Loop [1]
        Beside -> 'b' [1]
        Weightless -> 'c' [1]
    """)
    assert report.unnormalized == {"S": 0.875}
    assert report.undefined == ("Typo",)
    assert set(report.unproductive) == {"Loop", "Typo"}
    assert (report.unreachable, report.stranded) == (("Weightless",), ("Beside",))
    assert (report.total_mass, report.expected_length, report.ok) == (0.5, 1, False)


def test_cycles_through_empty_rules_but_not_through_words():
    report = check("""
        S -> E A [0.5] | S 'a' [0.25] | B [0.25]
        A -> S E [0.5] | 'a' [0.5]
        B -> B B [0.25] | 'b' [0.75]
        E -> [1]
    """)
    assert (report.cycles, report.nullable, report.ok) == ((("S", "A"),), ("E",), True)


@pytest.mark.parametrize(
    ("text", "mass", "length"),
    [
        ("S -> S S [0.25] | 'a' [0.75]", 1, 1.5),
        ("S -> S S [0.75] | 'a' [0.25]", 1 / 3, 1.5),
        ("S -> S S [0.5] | 'a' [0.5]", 1, math.inf),
        ("S -> 'a' E [1]\nE -> E E [0.5] | [0.5]", 1, 1),
        ("S -> A A [1]\nA -> 'a' 'a' [1e300]", math.inf, 4),
        ("S -> S S | 'a'", math.inf, None),
        ("S -> S 'a'", 0, None),
    ],
)
def test_mass_and_length(text, mass, length):
    report = check(text)
    assert (report.total_mass, report.expected_length) == pytest.approx((mass, length))


@cases_with("total_mass")
def test_known_masses(case):
    expected = math.inf if case["total_mass"] is None else case["total_mass"]
    assert pk.check_grammar(grammar_of(case)).total_mass == close_to(expected)


@given(seeds)
@settings(max_examples=50)
def test_length_is_the_slope_of_the_log_mass_in_a_weight_per_word(rng):
    grammar = convergent_grammar(rng)

    def mass(per_word):
        values = dict.fromkeys(grammar.nonterminals, 0)
        for _ in range(300):
            old, values = values, dict.fromkeys(values, 0)
            for parent, children, weight, *_ in rules:
                factors = (per_word if is_word else old[name] for name, is_word in children)
                values[parent] += weight * math.prod(factors)
        return values[grammar.start]

    rules = list(grammar.rules)
    z = mass(1 + 1e-30j)  # A complex step gives the derivative without cancellation.
    expected = z.imag / 1e-30 / z.real if z else None
    assert pk.check_grammar(grammar).expected_length == pytest.approx(expected, abs=1e-9)


def paths(grammar, words, open_ended):
    """Each (symbol, start, end) that can be derived. An open end takes any further words."""
    last, found = len(words), set()
    steps = {(word, place, place + 1) for place, word in enumerate(words)}
    steps |= {(word, last, last) for word in WORDS if open_ended}
    while True:
        before = len(found)
        for rule, start in product(grammar.rules, range(last + 1)):
            ends = {start} if rule.weight else set()
            for name, is_word in rule.children:
                known = steps if is_word else found
                ends = {end for each, at, end in known if each == name and at in ends}
            found |= {(rule.parent, start, end) for end in ends}
        if len(found) == before:
            return found


@given(seeds)
@settings(max_examples=100)
def test_failures_agree_with_a_recogniser_whatever_the_weights(rng):
    grammar, words = extreme_grammar(rng), rng.choices(WORDS + "ab?", k=rng.randint(0, 5))
    failures, derived = list(pk.diagnose(grammar, [words])), paths(grammar, words, False)
    assert bool(failures) == (("S", 0, len(words)) not in derived)
    pk.check_grammar(grammar)
    for found in failures:
        sizes = range(1, len(words) + 1)
        assert found.stuck_at == sum(("S", 0, n) in paths(grammar, words[:n], True) for n in sizes)
        for start, end, symbols in found.pieces:
            assert set(symbols) == {name for name, *span in derived if span == [start, end]}
        for _, start, end in (each for each in derived if each[1] < each[2]):
            assert any(p < end and start < q and q - p >= end - start for p, q, _ in found.pieces)


@given(seeds)
@settings(max_examples=30)
def test_pieces_of_longer_sentences_agree_with_the_chart(rng):
    grammar = convergent_grammar(rng)
    words = [word for _ in range(20) for word in sentence_for(rng, grammar, 12)] + ["?"]
    words = words[-100:]
    [found] = pk.diagnose(grammar, [words])
    cells = {cell[:3] for cell in pk.chart(grammar, words).cells() if cell.log_inside > -math.inf}
    for start, end, symbols in found.pieces:
        assert set(symbols) == {name for name, *span in cells if span == [start, end]}
    longest = max((end - start for _, start, end in cells), default=0)
    assert max((end - start for start, end, _ in found.pieces), default=0) == longest


def test_a_grammar_that_diverges_is_still_diagnosed():
    text = "S -> S | 'a' 'b'"
    assert "diverges" in check(text).divergence
    assert (failure(text, "a a").stuck_at, failure(text, "a").stuck_at) == (1, 1)


@pytest.mark.parametrize(
    ("sentence", "nearest", "split", "unspaced"),
    [
        ("the Owls", "owls", (), False),
        ("the lanetrns", "lanterns", (), False),
        ("the cafe", "café", (), False),
        ("the owls.", "owls", ("owls", "."), False),
        ("the\u00a0owls", "owls", ("the", "owls"), False),
        ("the xyzzy", None, (), False),
        ("ACCA", None, ("A", "C", "C", "A"), False),
        ("แมวกินปลา", None, ("แมว", "กิน", "ปลา"), True),
        ("แมวกินข้าวเหนียว", None, (), True),
        ("แมว กิน ปลาา", "ปลา", (), False),
    ],
)
def test_unknown_words(sentence, nearest, split, unspaced):
    words = ["the", "owls", "owl", "lanterns", "café", ".", "A", "C", "แมว", "กิน", "ปลา"]
    [unknown] = failure("S -> " + " | ".join(map(repr, words)), sentence).unknown
    assert unknown.position == sentence.count(" ")
    assert (next(iter(unknown.nearest), None), unknown.split) == (nearest, split)
    assert unknown.unspaced == unspaced


def test_pieces_of_a_long_sentence_lie_around_the_fault():
    found = failure("S -> 'a' S | 'a'", ["a"] * 300 + ["b"] + ["a"] * 300)
    assert (found.stuck_at, found.pieces) == (300, ((250, 300, ("S",)), (301, 350, ("S",))))


def test_a_mass_over_one_is_not_called_lost():
    grammar = pk.Grammar.from_string("S -> S [0.999] | 'a' [0.0010000005]")
    *_, problem = grammar_lines(grammar, pk.check_grammar(grammar))
    assert problem.startswith("problem: the total mass is over 1")


def test_a_word_that_holds_a_space_is_explained():
    assert any(
        "cut at spaces" in line for line in failure_lines(failure("S -> 'New York'", "New York"))
    )
