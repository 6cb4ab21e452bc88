"""RNA, against sums over every structure and against TORNADO's published figures."""

import itertools
import math
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from strategies import seeds

import pcfgkit as pk


def structures(start, end):
    """Every nested set of pairs with loops of two bases or more."""
    if start >= end:
        return [()]
    return structures(start + 1, end) + [
        ((start, right), *inner, *rest)
        for right in range(start + 3, end)
        for inner in structures(start + 1, right)
        for rest in structures(right + 1, end)
    ]


def rules_used(bases, pairs):
    """G6's one derivation of a structure."""
    partner = dict(pairs)

    def pair(i):
        j = partner[i]
        inner = ["F -> Pair", *pair(i + 1)] if partner.get(i + 1) == j - 1 else run("F", i + 1, j)
        return [f"Pair -> '{bases[i]}' F '{bases[j]}'", *inner]

    def run(parent, i, end):
        after = partner.get(i, i) + 1
        own = ["L -> Pair", *pair(i)] if i in partner else ["L -> Base", f"Base -> '{bases[i]}'"]
        if after == end:
            return ["S -> L", *own]
        return [f"{parent} -> More", "More -> L S", *own, *run("S", after, end)]

    return Counter(run("S", 0, len(bases)))


@given(rng=seeds)
@settings(max_examples=15)
def test_scores_counts_and_folds_match_enumeration(rng):
    grammar = pk.g6().with_weights([rng.uniform(0.05, 1) for _ in pk.g6().rules])
    weight = {str(rule): rule.weight for rule in grammar.rules}
    letters = rng.choices("ACGUt", k=rng.randint(3, 8))
    letters.insert(rng.randrange(3), rng.choice("NrY"))
    text, every = "".join(letters), structures(0, len(letters))
    options = [{"t": "U", "N": "ACGU", "r": "AG", "Y": "CU"}.get(each, each) for each in text]
    totals, counts = Counter(), {pairs: np.zeros(len(weight)) for pairs in every}
    for bases, pairs in itertools.product(itertools.product(*options), every):
        used = rules_used(bases, pairs)
        product = math.prod(weight[rule] ** times for rule, times in used.items())
        totals[pairs] += product
        counts[pairs] += product * np.array([used[rule] for rule in weight])
    known, total, gamma = rng.choice(every), totals.total(), rng.choice([1, 4])

    found = pk.expected_counts(grammar, pk.rna_corpus([text, pk.Rna("x", text, known)]))
    assert found.log_probs == pytest.approx(np.log([total, totals[known]]))
    assert found.counts == pytest.approx(
        sum(counts.values()) / total + counts[known] / totals[known]
    )

    chances = Counter()
    for pairs in every:
        chances.update(dict.fromkeys(pairs, totals[pairs] / total))

    def gain(pairs):
        lost = (p for pair in pairs for at in pair for each, p in chances.items() if at in each)
        return sum(2 * gamma * chances[pair] - 2 for pair in pairs) + sum(lost)

    [fold] = pk.fold(grammar, [text], gamma=gamma, cutoff=0)
    given = dict(zip(map(tuple, fold.candidates.tolist()), fold.probabilities, strict=True))
    assert given == pytest.approx(dict(chances))
    assert gain(fold.pairs) == pytest.approx(max(map(gain, every)))


def test_a_parent_may_have_pairs_among_other_rules():
    grammar = pk.Grammar.from_string("S -> 'g' S 'c' [0.5] | 'a' S [0.1] | 'a' [0.4]")
    [fold, none] = pk.fold(grammar, ["GAGAACC", "U"])
    assert (fold.structure, none) == ("(.(..))", None)
    assert fold.probabilities == pytest.approx([1, 1])


def test_train_set_a_gives_the_published_counts_and_the_shipped_grammar(data):
    folder, grammar = data / "rna-tornado", pk.g6()
    corpus = pk.rna_corpus(pk.read_rna(folder / "TrainSetA.sto"))
    counts = pk.expected_counts(grammar, corpus).counts
    published, logs = (
        np.array(re.findall(r"-?\d+\.\d+", (folder / f"g6-TrainSetA.{kind}").read_text()), float)
        for kind in ("counts", "param")
    )
    order = [0, 1, 3, 4, 5, 6, *range(11, 27), 7, 8, 9, 10]
    assert counts[order[:-4]] == pytest.approx(published[:-4], abs=1e-6)
    assert counts[7:11].sum() - published[-4:].sum() == pytest.approx(12)  # The ambiguous bases.
    assert grammar.with_weights(counts).normalized().weights == pytest.approx(grammar.weights)
    assert np.exp(logs) - grammar.weights[order] == pytest.approx(2e-4, abs=5e-6)
    assert corpus.opened(grammar) == 587


@pytest.mark.parametrize("pairs", [((0, 9),), ((0, 5), (1, 5)), ((0, 4), (1, 5))])
def test_impossible_pairs_are_refused(pairs):
    with pytest.raises(pk.UsageError):
        pk.log_prob(pk.g6(), pk.rna_corpus([pk.Rna("x", "GGAACC", pairs)]))


def read(tmp_path, text):
    (tmp_path / "rna").write_text(text)
    return [each[:4] for each in pk.read_rna(tmp_path / "rna")]


def test_stockholm(tmp_path):
    text = """# STOCKHOLM 1.0
        #=GF ID example
        one  GGa.U
        two  -GAAU
        own  GGAAU
        #=GR own SS ..{,:
        #=GC SS_cons <[A._

        one  CCU
        two  CCU
        own  CCU
        #=GR own SS ..}
        #=GC SS_cons ]>a
        //
        # STOCKHOLM 1.0
        one ACGT
        //"""
    assert read(tmp_path, text) == [
        ("one", "GGaUCCU", ((0, 5), (1, 4)), ((2, 6),)),
        ("two", "GAAUCCU", ((0, 4),), ((1, 6),)),
        ("own", "GGAAUCCU", ((2, 7),), ()),
        ("one", "ACGT", None, ()),
    ]


def test_fasta(tmp_path):
    text = "; note\n>a b\r\n1 gg-a\nTN 6\n\n>c\nGGAACC\n([..)] ( -1.20)\n>d\nAC\n..\n"
    assert read(tmp_path, text) == [
        ("a b", "ggaTN", None, ()),
        ("c", "GGAACC", ((0, 4),), ((1, 5),)),
        ("d", "AC", (), ()),
    ]
    assert [each[1] for each in read(tmp_path, "ACG\nUU\n")] == ["ACG", "UU"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">p\nMKLV", "line 2: 'L'"),
        (">a\nACGU\n(.)", "3 columns"),
        (">a\nACGU\n((.)", "never closes"),
        ("# STOCKHOLM 1.0\na ACGU\n#=GR b SS <..>\n//", "no sequence"),
    ],
)
def test_bad_files_are_named(tmp_path, text, message):
    with pytest.raises(pk.FormatError, match=message):
        read(tmp_path, text)


def test_pairs_may_be_arrays_and_bad_ones_are_named():
    known = pk.Rna("x", "GGGGAAAACCCC", np.array([[1, 10], [0, 11]]))
    assert pk.rna_corpus([known]).pairs == (((0, 11), (1, 10)),)
    assert pk.pair_scores([known], pk.fold(pk.g6(), [known])).correct == 2
    for pairs, message in [("((((....))))", "dot-bracket"), ([(0, 8), (4, 11)], "pseudoknots")]:
        with pytest.raises(pk.UsageError, match=message):
            pk.rna_corpus([known._replace(pairs=pairs)])


def test_two_sequences_with_one_name_are_not_joined(tmp_path):
    (tmp_path / "x.sto").write_text("# STOCKHOLM 1.0\nx GGAC\nx GGAU\n//\n")
    with pytest.raises(pk.FormatError, match=r"line 3.*twice"):
        pk.read_rna(tmp_path / "x.sto")


@pytest.mark.parametrize("gamma", [0, 2, 1e6])
def test_folding_does_not_depend_on_the_range_of_the_weights(gamma):
    """Each pair has one F, so these factors cancel; but they need the wide range."""
    grammar, bases = pk.g6(), "".join(np.random.default_rng(1).choice([*"ACGU"], 130))
    powers = {"Pair": -1000, "F": 1000}
    weights = [np.ldexp(rule.weight, powers.get(rule.parent, 0)) for rule in grammar.rules]
    [plain], [wide] = (
        pk.fold(each, [bases], gamma=gamma) for each in (grammar, grammar.with_weights(weights))
    )
    assert plain.structure == wide.structure
    assert ("(" in plain.structure) == (gamma > 0)
    assert plain.probabilities == pytest.approx(wide.probabilities)
