import math

import pytest

import pcfgkit as pk
from pcfgkit.formats.penn import trees_from_text
from pcfgkit.model.markov import part_of


def extracted(text):
    grammar = pk.extract(trees_from_text(text), plain=True)
    return grammar.start, {str(rule): rule.weight for rule in grammar.rules}


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("(S (NP-SBJ-1 (N a-b)) (NP=2 (-LRB- -LRB-)))", "(S (NP (N a-b)) (NP (-LRB- -LRB-)))"),
        ("(S (NP (NP (-NONE- *T*-1))) (V go))", "(S (V go))"),
        ("(NP (NP-1 (NP (N a))) (SBAR (-NONE- 0)))", "(NP (N a))"),
        ("( (ROOT (X X)))", "(ROOT (X X))"),
        ("(NP (Det) (-- fox))", "(NP (Det) (-- fox))"),
        ("( (S (-NONE- *)))", "None"),
        ("( (IP (NP-SBJ *pro*) (N;* a)) (ID 1;JP))", "(ROOT (IP (N a)))"),
        ("( (S (SYM *) (ID a)))", "(ROOT (S (SYM *) (ID a)))"),
    ],
)
def test_cleaning(text, cleaned):
    assert str(pk.clean_tree(*trees_from_text(text))) == cleaned


def test_weights_are_relative_frequencies():
    assert extracted("(S (N a) (N a) (N b)) (S (N a) c)") == (
        "S",
        {"S -> N N N": 0.5, "S -> N 'c'": 0.5, "N -> 'a'": 0.75, "N -> 'b'": 0.25},
    )


def test_differing_and_unlabelled_roots_share_a_root():
    assert extracted("(S a) (NP b) ((S a)) (ROOT (S a))") == (
        "ROOT",
        {"ROOT -> S": 0.75, "ROOT -> NP": 0.25, "S -> 'a'": 1, "NP -> 'b'": 1},
    )


def test_deep_trees():
    _, weights = extracted("(S a " * 5000 + ")" * 5000)
    assert weights == {"S -> 'a' S": 4999 / 5000, "S -> 'a'": 1 / 5000}


def test_refusals():
    with pytest.raises(pk.GrammarError, match="no trees"):
        pk.extract([])
    with pytest.raises(pk.UsageError, match="read_trees"):
        pk.extract("train.ptb")


def test_awkward_tags_and_words_survive_saving():
    grammar = pk.extract(trees_from_text("""(S (# #) ('' '') (`` ") (CD 5'11") (A|B |) ($ $))"""))
    assert pk.Grammar.from_string(grammar.to_string()).rules == grammar.rules


def test_gum(data):
    grammar = pk.extract(pk.read_trees(data / "gum" / "train.ptb"), plain=True)
    assert (len(grammar.rules), len(grammar.nonterminals)) == (28_143, 73)
    assert pk.Grammar.from_string(grammar.to_string()).rules == grammar.rules


def test_by_default_two_siblings_are_remembered_unless_they_are_rare():
    common, rare = trees_from_text("(S (A a) (B b) (C c) (D d)) (S (C c) (B b) (A a) (D d))")

    def histories(trees, **options):
        symbols = pk.extract(trees, **options).nonterminals
        return {symbol for symbol in symbols if symbol.startswith("S") and "><" not in symbol}

    def after(*siblings):
        return part_of("S", siblings)

    kept = {"S", after("A"), after("A", "B")}
    assert histories([common] * 3000 + [rare]) == kept | {after(), after("B")}
    assert histories([common, rare]) == kept | {after("C"), after("C", "B")}
    assert after("C", "B") in histories([common] * 3000 + [rare], plain=True, horizontal=2)


@pytest.mark.parametrize("options", [{}, {"vertical": 1}, {"horizontal": 0}])
@pytest.mark.parametrize(
    "text", ["(S a)", "(S a b)", "(S (N a) b (N a))", "(S b) (S (N a) (N a))", "(S (N a) (V b))"]
)
def test_by_default_any_sentence_gets_a_tree(text, options):
    grammar, words = pk.extract(trees_from_text(text), **options), ["b", "b", "unheard", "a"]
    [parse] = pk.parse(grammar, [words])
    assert parse.tree.leaves() == words
    assert parse.log_prob < math.log(1e-8)
    assert pk.total_mass(grammar) == pytest.approx(1)


def test_fragments_are_whole_phrases_and_only_a_last_resort():
    trees = trees_from_text("(S (NP (D the) (N owl)) (VP (V hoots)))" * 5)
    whole, broken = pk.parse(pk.extract(trees), ["the owl hoots", "the owl the owl"])
    assert whole.tree == trees[0]
    assert str(broken.tree) == "(S (NP (D the) (N owl)) (NP (D the) (N owl)))"
    assert pk.parse(pk.extract(trees, plain=True), ["the owl the owl"]) == [None]
