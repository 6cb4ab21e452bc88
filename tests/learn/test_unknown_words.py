from collections import Counter

import pytest

import pcfgkit as pk
from pcfgkit.formats.penn import trees_from_text
from pcfgkit.model.unknown import is_class

NAMES = ["Ann", "Bob", "Cyd", "Dee", "Eve", "Fay"]
VERBS = ["walked", "talked", "jumped", "looked", "barked", "yawned"]
PAIRS = [*zip(NAMES, VERBS, strict=True), *[("she", "ran")] * 11, ("she", "Ran")]
SENTENCES = [" ".join(pair) for pair in PAIRS]
TREEBANK = trees_from_text("".join(f"(S (N {name}) (V {verb}))" for name, verb in PAIRS))
PLAIN = pk.extract(TREEBANK, plain=True)


def weights_of(grammar, keep=lambda rule: True):
    return {str(rule): rule.weight for rule in grammar.rules if keep(rule)}


def test_the_classes_are_those_of_the_treebank():
    def classes(grammar):
        """In units of a word that is too common for `extract` to smooth."""
        unit = {"N": grammar.rule("N -> 'she'").weight, "V": grammar.rule("V -> 'ran'").weight}
        own = (rule for rule in grammar.rules if is_class(rule.children[0].name))
        return {str(rule): rule.weight / unit[rule.parent] for rule in own}

    expected = pk.extract(TREEBANK, plain=True, unknown_words=True)
    found = pk.with_unknown_words(PLAIN, SENTENCES)
    assert classes(found) == pytest.approx(classes(expected))
    assert found.is_normalized
    good, bad = pk.log_prob(found, ["Zoe hopped", "hopped Zoe"])
    assert good > bad + 3


def test_a_count_is_as_good_as_repeated_lines():
    counts = Counter(PAIRS)
    counted = pk.Corpus(tuple(counts), range(len(counts)), [*counts.values()])
    one, other = (weights_of(pk.with_unknown_words(PLAIN, s)) for s in (counted, SENTENCES))
    assert one == pytest.approx(other)


@pytest.mark.parametrize("preterminals", [0, 3])
def test_only_rules_of_one_word_change(preterminals):
    start = pk.random_grammar([*SENTENCES, "unused"], 2, preterminals)
    trained = pk.train(start.with_frozen(start.rules[-2]), SENTENCES, iterations=3).grammar
    found = pk.with_unknown_words(trained, SENTENCES)

    def fixed(grammar):
        return weights_of(grammar, lambda rule: rule.frozen or not rule.children[0].is_word)

    assert fixed(found) == fixed(trained)
    assert found.parent_totals == pytest.approx(trained.parent_totals)
    unused, unheard = pk.log_prob(found, ["she unused", "she unheated"])
    assert unused == unheard > -50
    assert pk.with_unknown_words(found, SENTENCES) is found


def test_a_grammar_without_rules_of_one_word_is_refused():
    with pytest.raises(pk.UsageError, match="nothing to follow"):
        pk.with_unknown_words(pk.Grammar.from_string("S -> 'a' 'b'"), ["a b"])
