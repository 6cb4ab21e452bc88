"""Rules as textbooks and courses type them: read rightly, or refused by cause."""

import itertools
from pathlib import Path

import nltk
import pytest

import pcfgkit as pk

OWLS = [("S", "NP VP", 1), ("NP", "'owls'", 0.75), ("NP", "'bats'", 0.25), ("VP", "'hunt'", 1)]
ARROWS = [" -> ", "->", " --> ", "-->", "→", "\t→\t", " ⟶ ", " => ", " ⇒ ", " ::= ", " −→ ", " : "]
LAYOUTS = [
    *("{r} {w}", "{r}\t{w}", "{r} [{w}]", "{r} ({w})", "{r} ( {w} )", "{r} ; {w}", "{r}, {w}"),
    *("{w} {r}", "{w}\t{r}", "[{w}] {r}", "({w}) {r}", "{r} # {w}", "{r} (p={w})", "{r} {w};"),
    *("{n}. {r} {w}", "({n}) {r} [{w}]", "{n} {r} {w}", "R{n}: {r} {w}", "• {r} {w} // why"),
    *("\ufeff{r}\xa0{w}\r", "{r}({w})", "{n}) {w} {r}"),
]
NUMBERS = [
    {1: "1.0", 0.75: "0.75", 0.25: ".25"},
    {1: "1", 0.75: "3/4", 0.25: "1/4"},
    {1: "100%", 0.75: "75%", 0.25: "25%"},
    {1: "1", 0.75: "0,75", 0.25: "0,25"},
]


def read(text):
    return "; ".join(f"{rule} {rule.weight:g}" for rule in pk.Grammar.from_string(text).rules)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_mixture_of_habits_gives_the_same_grammar(layout):
    expected = "; ".join(f"{parent} -> {children} {weight}" for parent, children, weight in OWLS)
    for arrow, numbers, quotes in itertools.product(ARROWS, NUMBERS, ["{}", "'{}'", "“{}”"]):
        lines = []
        for number, (parent, children, weight) in enumerate(OWLS, 1):
            body = quotes.format(children[1:-1]) if "'" in children else children
            lines.append(layout.format(r=parent + arrow + body, w=numbers[weight], n=number))
        if arrow != " : " or layout[:3] not in ("{w}", "{n}"):  # Those are `.gr`.
            assert read("\n".join(lines)) == expected, lines


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("S → aSb | ε", "S -> 'a' S 'b' 1; S -> 1"),
        ("S → SS 0.2 | (S) 0.3 | λ 0.5", "S -> S S 0.2; S -> '(' S ')' 0.3; S -> 0.5"),
        ("E → TE'\nE' → +TE' | ϵ\nT → id", "E -> T E' 1; E' -> '+' T E' 1; E' -> 1; T -> 'id' 1"),
        ("S → 0S11 | S1\nS1 → b", "S -> '0' S1 '1' 1; S -> S1 1; S1 -> 'b' 1"),
        ("10 S → a 0.5\n20 S → b 0.5", "S -> 'a' 0.5; S -> 'b' 0.5"),
        ("S → a 80 % | b 20 %\u200b", "S -> 'a' 0.8; S -> 'b' 0.2"),
        ("S ; 1.0\n---\nS -> a ; 1.0", "S -> 'a' 1"),
        ("S → 0 S 1 | epsilon", "S -> '0' S '1' 1; S -> 1"),
        ("S -> S 0 | 1", "S -> S '0' 1; S -> '1' 1"),
        ("S → λ x S | x", "S -> 'λ' 'x' S 1; S -> 'x' 1"),
        ("S → ( S ) S | ''", "S -> '(' S ')' S 1; S -> 1"),
        ("S → a N\nN → 3.14 | 2", "S -> 'a' N 1; N -> '3.14' 1; N -> '2' 1"),
        ("S → N 1\nN → owls 7 | bats 3", "S -> N 1; N -> 'owls' 7; N -> 'bats' 3"),
        ("S → 0.4 a S | 0.6 b", "S -> 'a' S 0.4; S -> 'b' 0.6"),
        ("S → a S 0.4 | 0.6", "S -> 'a' S 0.4; S -> 0.6"),
        ("0.4 S --> a S\n0.6 S --> ε", "S -> 'a' S 0.4; S -> 0.6"),
        ("S → N V\nN → Sam\nV → ran", "S -> N V 1; N -> 'Sam' 1; V -> 'ran' 1"),
        ("NP → Det N'\nN' → o'clock", "NP -> 'Det' N' 1; N' -> \"o'clock\" 1"),
        ("V -> 's | 're", 'V -> "\'s" 1; V -> "\'re" 1'),
        ("S → go .\n. → .", "S -> 'go' . 1; . -> '.' 1"),
        ("S → “New York” ∣ ‘don’t’", "S -> 'New York' 1; S -> 'don’t' 1"),
        ("E → E '+' id | id", "E -> E '+' 'id' 1; E -> 'id' 1"),
        (
            "<a b> ::= <a b>+<c>|<c>\n<c> ::= x",
            "<a b> -> <a b> '+' <c> 1; <a b> -> <c> 1; <c> -> 'x' 1",
        ),
        ("S → a |\n  b\n  | c\n  → d", "S -> 'a' 1; S -> 'b' 1; S -> 'c' 1; S -> 'd' 1"),
        ("s : s 'a'\n  | 'b'\n  ;", "s -> s 'a' 1; s -> 'b' 1"),
        ("S → N 1.0  N → a 0.4\nN → b 0.6", "S -> N 1; N -> 'a' 0.4; N -> 'b' 0.6"),
        ("S → N, N → a\n| b", "S -> N 1; N -> 'a' 1; N -> 'b' 1"),
        ("P(S → a S) = 0.4\nP(S → b) = 0.6", "S -> 'a' S 0.4; S -> 'b' 0.6"),
        ("S\ta S\t0.4\nS\tb\t0.6", "S -> 'a' S 0.4; S -> 'b' 0.6"),
        ("% title\nGrammar\nS → N % why\nLexicon:\nN → a", "S -> N 1; N -> 'a' 1"),
        ("S → N (1)\nN → a (2)\nN → b (3)", "S -> N 1; N -> 'a' 1; N -> 'b' 1"),
        ("S → N (1.1)\nN → a (1.2)", "S -> N 1; N -> 'a' 1"),
        ("(1.9) S → N\n(1.10) N → a\n(2.1) N → b", "S -> N 1; N -> 'a' 1; N -> 'b' 1"),
        ("1.1. S → N\n1.1.1 N → a\nR1.2: N → b", "S -> N 1; N -> 'a' 1; N -> 'b' 1"),
        ("1.1 S → a 0.4\n1.2 S → b 0.6", "S -> 'a' 0.4; S -> 'b' 0.6"),
        ("1.1 S → a [0.4]\n1.2 S → b [0.6]", "S -> 'a' 0.4; S -> 'b' 0.6"),
        ("0.1 S → a\n0.2 S → b\n0.3 S → c", "S -> 'a' 0.1; S -> 'b' 0.2; S -> 'c' 0.3"),
        ("1.0 S → a\n2.0 S → b", "S -> 'a' 1; S -> 'b' 2"),
        ("S → a (1.5)\nS → b (2.1)", "S -> 'a' 1.5; S -> 'b' 2.1"),
        ("S → NP  ran\nNP → the  owl", "S -> NP 'ran' 1; NP -> 'the' 'owl' 1"),
        ("3 S → a\n4 S → b", "S -> 'a' 3; S -> 'b' 4"),
        ("S → NP ran    # he ran far\nNP → he", "S -> NP 'ran' 1; NP -> 'he' 1"),
        ("S  →  NP  ran  far\nNP\t→\tthe\towl", "S -> NP 'ran' 'far' 1; NP -> 'the' 'owl' 1"),
        (
            "S → NP is here\nNP → he   | the owl",
            "S -> NP 'is' 'here' 1; NP -> 'he' 1; NP -> 'the' 'owl' 1",
        ),
        ("S → N ran 1.0    N → owls 1.0", "S -> N 'ran' 1; N -> 'owls' 1"),
        ("S --> N # 1\nN --> a # 2\nN --> b # 3", "S -> N 1; N -> 'a' 1; N -> 'b' 1"),
        (
            "0.5 X -> '\n0.25 X -> |\n0.25 X -> 1.5",
            "X -> \"'\" 0.5; X -> '|' 0.25; X -> '1.5' 0.25",
        ),
        ("1\tS\tC#\n1\tC#\tF#m\n1\tS\tS# why", "S -> C# 1; C# -> 'F#m' 1; S -> S 1"),
    ],
)
def test_notations(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((f"NP → {body}\nN → a\nDet → b", "EBNF") for body in ["(Det) N", "( Det ) N", "[Det] N"]),
        *((f"NP → {body}\nN → a", "EBNF") for body in ["N*", "N+", "N?", "{N | b}", "'a'+"]),
        ("1.0 NP --> (Det) N", "EBNF"),
        ('<a> ::= <a>* "x"', "EBNF"),
        ('a = "x" , a ;', "EBNF"),
        ("s --> np, vp.\nnp --> [owls].", "Prolog"),
        ("N → owls, bats", "between alternatives"),
        ("NP → owls / bats", "between alternatives"),
        ("S -> NP[NUM=?n] VP", "features"),
        ("NP[+wh] -> 'who'", "features"),
        ("S → NP(sg) VP(sg)", "features"),
        ("1 S → N\n2 N → a\n3 N → b", "may number the rules"),
        ("1.1 S → N\n1.2 N → a\n1.4 N → b", "may number the rules"),
        ("S  →  NP VP    the owl hunts\nNP →  N        owls", "an example"),
        ("1 S → N\n2 N → a", "may number the rules"),
        ("1.1 S → N\n1.2 N → a", "may number the rules"),
        ("1 S --> N\n2.1 N --> a\n2.2 N --> b", "may number the rules"),
        *(
            (f"{lead}S → NP VP{gap}we + saw an owl\n{lead}NP → we\n{lead}VP → ran", "an example")
            for lead in ["", "1.0 "]
            for gap in ["    ", "\t"]
        ),
        ("S → NP VP we + saw an owl\nNP → we\nVP → ran", "an example"),
        ("S → NP VP we ran\nVP → V NP saw an owl\nNP → we\nV → saw", "an example"),
        ("S → Name\n  | Det Noun   an owl", "'an owl' may be an example"),
        ("S -> N V [1]   owls hunt\nN -> 'owls' [1]\nV -> 'hunt' [1]", "an example"),
        ("S → a S 1 | b 2", "weights or words"),
        ("S → N\nN → a 0.7 | b 0.3", "line 1 has no weight"),
        ("S --> N\nN --> a 0.7\nN --> b 0.3", "line 1 has no weight"),
        ("S → N\nN → a # 0.7\nN → b # 0.3", "comment may be a weight"),
        ("S → a 12 0.5\nS → b 12 0.5", "two numbers"),
        ("S → a 1.0 -- why", "write a weight like"),
        ("0.5 S → a | b", "several alternatives"),
        ("0.5 S → a [0.5]", "two weights"),
        ("S → a -0.5", "negative"),
        ("S → A B\nA → aA | a\nB → b", "one word or several symbols"),
        ("S → N [.8]  N → a [.5]\nS → b [.2]  | c [.5]", "two columns"),
        ("S → 'a", "not closed"),
        ("a S → b", "not a rule"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(pk.FormatError, match=rf"line \d: .*{cause}"):
        read(text)


def test_what_nltk_prints():
    tree = nltk.Tree.fromstring("(S (A a) (, ,) (B b) (A (A c) (B 1) (B b)))")
    tree.chomsky_normal_form(vertMarkov=1)
    theirs = nltk.induce_pcfg(nltk.Nonterminal("S"), tree.productions())
    expected = [str(rule) for rule in pk.Grammar.from_nltk(theirs).rules]
    for text in str(theirs), str(theirs.productions()):
        assert [str(rule) for rule in pk.Grammar.from_string(text).rules] == expected


def test_a_file_named_lt_may_have_its_weights_last(tmp_path):
    (tmp_path / "g.lt").write_text("S --> a S 0.25\nS --> b 0.75\n")
    assert pk.Grammar.load(tmp_path / "g.lt").weights.tolist() == [0.25, 0.75]


def test_plain_strings_are_words_unless_they_have_rules():
    rules = [pk.Rule("S", ("NP", "VP")), pk.Rule("NP", ["we"]), pk.Rule("VP", ("go", "NP"))]
    expected = pk.Grammar.from_string("S -> NP VP\nNP -> 'we'\nVP -> 'go' NP")
    assert pk.Grammar.from_rules(iter(rules)).rules == expected.rules


@pytest.mark.parametrize(
    ("make", "given", "cause"),
    [
        (pk.Grammar.from_rules, [pk.Rule("S", "ab")], "give a tuple"),
        (pk.Grammar.from_rules, [pk.Rule("S", pk.Symbol("ab"))], "give a tuple"),
        (pk.Grammar.from_rules, [pk.Rule("S", ("S S",))], "several symbols"),
        (pk.Grammar.from_rules, [pk.Rule("S", ("'a'",))], "quoted"),
        (pk.Grammar.from_rules, [pk.Rule("S", ("a", 0.5))], "not a str"),
        (pk.Grammar.from_rules, [pk.Rule("S", (("NP", "VP"),))], "not a str"),
        (pk.Grammar.from_rules, [pk.Rule("S", (pk.Symbol(1, True),))], "not a str"),
        (pk.Grammar.from_rules, [pk.Rule(pk.Symbol("S"), ())], "not a str"),
        (pk.Grammar.from_rules, [pk.Rule("S", ("a",), "0.5")], "give a weight"),
        (pk.Grammar.from_rules, [("S", ("a",), 0.5)], "not a Rule"),
        (pk.Grammar.from_rules, pk.Rule("S", ("a",)), "pass a list"),
        (pk.Grammar.from_rules, "S -> 'a'", "from_string"),
        (pk.Grammar, "S -> 'a'", "from_string"),
        (pk.Grammar.load, "S -> 'a'", "from_string"),
        (pk.Grammar.load, "1\tS\ta\n" * 999, "from_string"),
        (pk.Grammar.load, None, "file's name"),
        (pk.Grammar.from_string, "C:/my rules/g.pcfg", "Grammar.load"),
        (pk.Grammar.from_string, Path("g"), "Grammar.load"),
        (pk.Grammar.from_string, ["S -> 'a'"], "one str"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_slips_in_python_are_named(make, given, cause):
    with pytest.raises(pk.UsageError, match=cause):
        make(given)
