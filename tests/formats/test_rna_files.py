"""BPSEQ, CT, ViennaRNA's output, and the corners of FASTA and Stockholm."""

from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pcfgkit as pk
from pcfgkit.cli.main import run

HAIRPIN = "GCAAAAGC", ((0, 7), (1, 6)), ()
VIENNA = """GCAAAAGC
((....)) ( -4.10)
{(,..,)} [ -4.30]
.(....). { -4.10 d=0.50}
........ {  0.00 MEA=7.1}
 frequency of mfe structure in ensemble 0.7; ensemble diversity 0.9
"""


def table(bases, pairs, previous=None):
    """BPSEQ, or CT if each base's `previous` is given."""
    partner = {a + 1: b + 1 for pair in pairs for a, b in (pair, pair[::-1])}
    return "".join(
        f"{at:5} {base} {previous[at - 1]}\t{at + 1} {partner.get(at, 0)} {at}\n"
        if previous
        else f"{at} {base} {partner.get(at, 0)}\n"
        for at, base in enumerate(bases, 1)
    )


BPSEQ, CT = table(*HAIRPIN[:2]), table(*HAIRPIN[:2], range(8))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("rna") / "file"

    def records(text):
        path.write_bytes(text.encode())
        return [each[:4] for each in pk.read_rna(path)]

    return records


@pytest.mark.parametrize("newline", ["\n", "\r\n", " \r"])
@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Filename: x\nOrganism: an owl\nCitation available at example.org\n" + BPSEQ, "x"),
        ("#Name: x\n#Length: 8\n" + BPSEQ + "\n", "x"),
        (">x\n" + BPSEQ, "x"),
        ("\ufeff" + BPSEQ, None),
        ("    8  ENERGY = -4.1  x y\n" + CT, "x y"),
        ("8\tdG = -4.1 [Initially -4.3] x\n" + CT, "x"),
        ("; note\n8 x\n" + CT, "x"),
        (">x\n" + VIENNA, "x"),
        (VIENNA, None),
        (">x\nGCAAAAGC\n((....)) (-4.10)\n free energy of ensemble = -4.30 kcal/mol\n", "x"),
        ("# STOCKHOLM 1.1\nx GCAA*AAGC\n#=GC SS_cons <<.....>>\n// end\n", "x"),
    ],
)
def test_one_hairpin_and_two(read, text, name, newline):
    expected = [(name or f"sequence{number}", *HAIRPIN) for number in (1, 2)]
    assert read(text.replace("\n", newline)) == expected[:1]
    assert read(2 * text.replace("\n", newline)) == expected


def test_each_structure_and_each_strand_is_a_record(read):
    suboptimal = ">x\nGCAAAAGC  -4.10   1.00\n((....))  -4.10\n........   0.00\n"
    assert read(suboptimal) == [("x", *HAIRPIN), ("x", HAIRPIN[0], (), ())]
    strands = table("AAGAAC", [(2, 5)], [0, 1, 0, 3, 4, 5])
    assert read("6 x\n" + strands) == [
        ("x strand 1", "AA", (), ()),
        ("x strand 2", "GAAC", ((0, 3),), ()),
    ]
    assert read("1 G -1\n2 C -1\n") == [("sequence1", "GC", None, ())]


def test_what_easel_accepts(read):
    text = ">a\n>b\n1 AIi*\n4 C 4\n//\n"
    assert read(text) == [("a", "", None, ()), ("b", "AIiC", None, ())]
    inosine, adenine = pk.log_prob(pk.g6(), pk.rna_corpus(["GIi", "GAA"]))
    assert inosine == adenine


def nests(pairs):
    return not any(a < c < b < d for (a, b), (c, d) in combinations(sorted(pairs), 2))


@given(places=st.permutations(range(15)))
@settings(max_examples=60)
def test_pseudoknots_are_the_fewest_pairs_that_leave_the_rest_nested(read, places):
    pairs = sorted(tuple(sorted(places[at : at + 2])) for at in range(0, 14, 2))
    [(_, _, nested, knots)] = read(table("A" * 15, pairs))
    assert sorted(nested + knots) == pairs
    assert nests(nested)
    assert not any(map(nests, combinations(pairs, len(nested) + 1)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BPSEQ.replace("8 C 1", "8 C 0"), "line 1: base 1 pairs with 8, which does not"),
        (BPSEQ.replace("8 C 1\n", ""), "line 1: base 1 pairs with 8"),
        (BPSEQ.replace("4 A 0\n", ""), "line 4: base 5 is where 4 should be"),
        (BPSEQ + "9 A\n", "line 9: '9 A' is not a row"),
        (BPSEQ.replace("4 A 0", "4 A -1"), "line 4: .* unknown partner"),
        (BPSEQ.replace("4 A", "4 ?"), "line 4: .* is not a base"),
        ("9 x\n" + CT, "line 1: the header promises 9"),
        ("2 x\n" + table("GC", [(0, 1)], [0, 0]), "line 2: .* another strand"),
    ],
)
def test_bad_tables_are_named(read, text, message):
    with pytest.raises(pk.FormatError, match=message):
        read(text)


def test_commands_use_the_structure_in_each_format(tmp_path, capsys):
    [expected] = pk.log_prob(pk.g6(), pk.rna_corpus([pk.Rna("x", *HAIRPIN)]))
    for name, text in {"x.bpseq": BPSEQ, "x.ct": "8 x\n" + CT, "x.fold": VIENNA}.items():
        (tmp_path / name).write_text(text)
        assert run(["score", "-g", "g6", str(tmp_path / name)]) == 0
        assert float(capsys.readouterr().out.split()[0]) == pytest.approx(expected)


@pytest.mark.parametrize("command", ["fold", "score", "counts"])
def test_a_record_without_bases_is_reported(tmp_path, capsys, command):
    (tmp_path / "x.fa").write_text(">a\n>b\nGCAAAAGC\n")
    assert run([command, "-g", "g6", str(tmp_path / "x.fa")]) == 0
    assert "no parse for 1 sentence, left out of the totals: line 1" in capsys.readouterr().err
