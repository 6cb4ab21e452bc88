"""Finding and changing rules by their text."""

import pytest
from hypothesis import given
from strategies import convergent_grammar, seeds

import pcfgkit as pk

TEXT = """
S -> NP VP [1]
NP -> NP PP [0.2] | 'owls' [0.5 pseudocount=2] | 'bats' [0.3]
VP -> 'hunt' [0.4] | 'hunt' NP [0.5] | [0.1]
PP -> 'near' NP [1]
"""
G = pk.Grammar.from_string(TEXT)


@pytest.mark.parametrize(
    ("named", "places"),
    [
        *((text, [1]) for text in ["NP -> NP PP", "NP→NP  PP", "NP --> NP PP [0.2]\r\n"]),
        *((text, [5]) for text in ["VP -> 'hunt' NP", "VP -> hunt NP", 'VP ::= "hunt" NP']),
        *((text, [6]) for text in ["VP ->", "VP → ε"]),
        ("NP -> bats | owls\nS -> NP VP", [3, 2, 0]),
        ("NP", [1, 2, 3]),
        ([pk.Rule("VP", ("hunt", "NP")), G.rules[0], "PP"], [5, 0, 7]),
    ],
)
def test_find(named, places):
    assert G.find(named) == places


def test_every_rule_of_a_treebank_is_found_as_it_prints(tmp_path):
    (tmp_path / "t.ptb").write_text(
        "(S (`` ``) (NP (# #) (CD 1.5) (PRP$ its)) (, ,) (NP (-LRB- -LRB-) (CD 7) (POS 's)) "
        "(ADVP (RB eps) (: --) ($ $)) ('' '') (. .))"
    )
    trees = pk.read_trees(tmp_path / "t.ptb")
    for grammar in pk.extract(trees), pk.extract(trees, plain=True):
        assert grammar.find(map(str, grammar.rules)) == [*range(len(grammar.rules))]
        parents = {grammar.rules[place].parent for place in grammar.find("NP")}
        assert parents == {name for name in grammar.nonterminals if name.startswith("NP")}


def test_reweighting_changes_only_the_named_weights():
    for changes in "NP -> NP PP [0.7]\nVP -> [0]", {"NP -> NP PP": 0.7, G.rules[6]: 0}:
        changed = G.reweighted(changes)
        assert changed.weights.tolist() == [1, 0.7, 0.5, 0.3, 0.4, 0.5, 0, 1]
        assert changed.table is G.table
    assert G.rule("NP -> NP PP").weight == 0.2


def test_training_heeds_rules_that_are_frozen_and_tied_by_text():
    g = pk.Grammar.from_string("S -> 'a' | 'b' | 'c' | 'd' | 'e'").normalized()
    g = g.with_frozen("S -> a [0.4]").with_tied("S -> b | c").with_tied("S -> c", "S -> d")
    assert pk.train(g, ["b", "b", "b", "e"]).grammar.weights == pytest.approx([0.4, *[0.15] * 4])
    assert pk.Grammar.from_string(g.to_string()).rules == g.rules
    assert not g.with_free("S").constraints.exist


def test_added_rules_are_as_if_the_file_had_them():
    more = "VP -> VP Adv [0.1 tie=x]\nAdv -> 'near' [0.5 tie=x] | 'S' [0.5 frozen pseudocount=1]"
    assert G.with_rules(more).rules == pk.Grammar.from_string(TEXT + more).rules
    added = G.with_rules(pk.Rule("S", ("VP", "!")), "S -> owls VP")
    assert [*map(str, added.rules[8:])] == ["S -> 'owls' VP", "S -> VP '!'"]


@given(seeds)
def test_removing_and_adding_agree_with_lists_of_rules(rng):
    grammar = convergent_grammar(rng)
    size = len(grammar.rules)
    grammar = grammar.with_constraints(
        rng.choices([True, False], k=size), rng.choices(["x", "y", None], k=size)
    )
    gone = rng.sample(grammar.rules[1:], 2)
    rest = [rule for rule in grammar.rules if rule not in gone]
    smaller, expected = grammar.without_rules(map(str, gone)), pk.Grammar.from_rules(rest)
    assert smaller.rules == rest
    assert sorted(smaller.table.symbols) == sorted(expected.table.symbols)
    if {*grammar.nonterminals} == {*smaller.nonterminals}:
        assert smaller.with_rules(gone).rules == rest + gone


@pytest.mark.parametrize(
    ("edit", "argument", "cause"),
    [
        (G.find, "NP -> NP P", "no rule NP -> NP P; did you mean `NP -> NP PP`"),
        (G.find, "np -> np pp", "did you mean `NP -> NP PP`"),
        (G.without_rules, "NP -> 'owl'", "did you mean `NP -> 'owls'`"),
        (G.with_frozen, "Np", "did you mean 'NP'"),
        (G.find, "", "holds no rule"),
        (G.find, "NP NP PP", "is not a rule"),
        (G.find, 3, "names no rule"),
        (G.rule, "NP", "names 3 rules"),
        (G.reweighted, "NP -> NP PP", "no new weight"),
        (G.reweighted, {"NP -> NP PP": "0.5"}, "no new weight"),
        (G.reweighted, {"NP -> NP PP": -1}, "0 or more"),
        (G.reweighted, "NP -> NP PP [1 frozen]", "with_frozen"),
        (G.reweighted, [1] * 8, "pass a dict"),
        (G.with_tied, "NP -> NP PP", "two rules"),
        (G.with_rules, "NP -> NP PP [0.1]", "already has"),
        (G.with_rules, "NP -> mice", "new word in quotes"),
        (G.with_rules, "VP -> VP Pp", "did you mean 'PP'"),
        (G.with_rules, "%start NP\nNP -> 'x'", "with_start"),
        (G.without_rules, "S", "start symbol 'S' has no rules"),
    ],
)
def test_slips_are_named(edit, argument, cause):
    with pytest.raises(pk.PcfgError, match=cause):
        edit(argument)
