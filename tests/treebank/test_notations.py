"""Treebanks as they are really written: nothing else becomes a word, and no word vanishes."""

import pytest

import pcfgkit as pk
from pcfgkit.formats.penn import looks_like_trees, trees_from_text
from pcfgkit.formats.sentences import corpus_from_text

OWLS = "(S (NP (N owls)) (V hunt))"

EMPTY_ELEMENTS = [
    ("( (IP-MAT (N a) (CP (WNP-1 0) (C 0) (P 0) (NP *T*-1) (TO *) (V b))) (ID x,1))", "a b"),
    ("( (IP-MAT (NP-SBJ *con*-D) (C 0) (V b)))", "b"),
    (
        "( (IP-MAT (NUM 0) (N 0) (NNP 0) (SYM *) (PU *) (N *p) (X *LRB*)) (ID 1))",
        "0 0 0 * * *p *LRB*",
    ),
    ("(S (C 0) (OP *) (CD 0) (NN *) (RB *really*) (SYM *T*))", "0 * 0 * *really* *T*"),
    ("(S (sn.e-SUJ *0*) (NP-SBJ *) (NP *-1) (WHNP-2 0) (*T1* -) (NP-OA *T2*) (V b))", "b"),
    ("(S (N a) (SBAR (-NONE-* (VP (V b)))) (-NONE- (*T*)) (-NONE--1 0))", "a b"),
    ("(-NONE- (N a) (V b))", "a b"),
]
METADATA = [
    ("( (CODE <P_1>))\n( (VERSION (FORMAT dash)))\n( (CODE (SYM A1) (. .)))", "||"),
    ("( (METADATA (AUTHOR x)) (IP-MAT (CODE {COM:y}) (V b)) (ID x,1))", "b"),
    ("( (META (CODE <heading>) (NP (N a))) (ID x,1))", "a"),
    ("( (IP-MAT (V b)) (META (YEAR 1900)) (ID x,1))", "b"),
    ("( (IP-MAT (N (ORTHO a) (META (CASE nom))) (C (ALT-ORTHO 0))) (ID x,1))", "a"),
    ("(TOP (IP-MAT (V b)) (ID x,1))\n(TOP (CODE <TURN>))", "b|"),
    ("(S (ID x) (CODE y) (META z) (COMMENT w))", "x y z w"),
]
LEAVES = [
    ("(S (NP (NN (burung hantu))) (VP (VB\t(makan)) (Z (&brl;))))", "burung_hantu makan ("),
    ("(S (NP-SBJ (*)) (VB (ada)) (SBAR (0) (CD (0)) (*U*) (SYM (*))))", "ada 0 *"),
    ("(S (NP (Det) fox) (VP (Aux) (V runs)))", "fox runs"),
    ("(S (A (E)) (NP (N fox)))", "fox"),
    (
        "( (S (sn (d Los el) (n gatos gato)) (sn.e *0*) (v cazan cazar) (Fp . .)))",
        "Los gatos cazan .",
    ),
    ("[S [n gatos gato] [v cazan cazar]]", "gatos cazan"),
    ("(S (NP big bats) (VP hunt mice))\n(S (A a a) (B b b))", "big bats hunt mice|a a b b"),
    (
        "( (IP-MAT (N Uglur-ugla) (NUM 0-0) (C 0) (NP *T*-1) (, ---) (N e-mail-e-mail)) (ID a-b))",
        "Uglur 0 - e-mail",
    ),
    ("(S (N anak-anak) (J well-worn) (X C-7))", "anak-anak well-worn C-7"),
    ("(S (NP 0=owls) (VP 1=hunt))", "owls hunt"),
]
AROUND_TREES = [
    (layout.format(OWLS), "owls hunt|owls hunt")
    for layout in [
        "1\t{0}\n2\t{0}\n",
        "1. {0}\r\n\r\n2.\r\n{0}",
        "1) {0}\n2) {0}",
        "[1] {0}\n(2) {0}",
        "doc_1.s1\t{0}\ndoc_1.s2\t{0}",
        '<DOC t="a (b)">\n<DATE>1 (May) 97</DATE>\n<S ID=1>\n{0}\n</S>\n <S ID=2>{0}</S>\n</DOC>',
        "<s> {0} </s>\n<s>{0}</s>",
        "%% Sentence 1 (a\n{0}\n; owls hunt\n\ufeff{0}",
        "/*\n(a note\n*/\n{0}\n/~*\nowls hunt\n(x,2)\n*~/\n{0}",
    ]
] + [("1\t[S [N New York]]\n2\t[S [N a b]]", "New_York|a_b"), ("(S <a>\n1 (N b))", "<a> 1 b")]
BRACKETS_AS_WORDS = [
    (r"(S (P \() (N a\(s\)) (P \)) (P \\))", "-LRB- a-LRB-s-RRB- -RRB- \\"),
    (r"(S (N a) (P :\)))", "a :-RRB-"),
    (r"(S (P \) (N a))", "\\ a"),
    ("(S (P () (N a) (P )))", "-LRB- a -RRB-"),
    ('(S ($( ") (N a) ($( () ($( )))', '" a -LRB- -RRB-'),
]


def words(tree):
    cleaned = pk.clean_tree(tree)
    return " ".join(word.replace(" ", "_") for word in cleaned.leaves()) if cleaned else ""


@pytest.mark.parametrize(
    ("text", "expected"), EMPTY_ELEMENTS + METADATA + LEAVES + AROUND_TREES + BRACKETS_AS_WORDS
)
def test_words(text, expected, tmp_path):
    trees = trees_from_text(text)
    assert looks_like_trees(text)
    assert "|".join(map(words, trees)) == expected
    (tmp_path / "same").write_bytes(text.encode())
    scores = pk.evaluate(trees, pk.read_parses(tmp_path / "same", len(trees)))
    assert scores.parsed == len(trees)
    assert scores.matched_brackets == scores.gold_brackets == scores.test_brackets


def test_splitting_leaves_keeps_what_looks_like_lemmas():
    (tree,) = trees_from_text("(S (A walks walked) (B run runs))", spaced_leaves=False)
    assert tree.leaves() == ["walks", "walked", "run", "runs"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(S (VP 0=is 2=rich) (NP 1=John))", "tree 1: .*discontinuous"),
        (f"1\t-2.5\t{OWLS}", "line 1: .*scores"),
        ('[\n{"label": "S", "children": ["a"]}]', "JSON"),
        (f"{OWLS} 7 {OWLS}", "line 1: '7' is outside"),
        (f"/* never closed\n{OWLS}", "line 1: .* is outside"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(pk.FormatError, match=cause):
        trees_from_text(text)


@pytest.mark.parametrize("text", ["[0.5] S -> A B", "1\t(\tA B", "<S> ::= (a (b c))", "1. (a) b"])
def test_rules_and_sentences_are_not_trees(text):
    assert not looks_like_trees(text)


@pytest.mark.parametrize(
    "text",
    [
        "ID FORM UPOS\n1\towls\tN\n2-3\tx\t_\n2\t#\tV\n\n# text\n1\tbats\tN",
        "UPOS ID X:Y FORM\nN\t1\t*\towls\nV\t2\t*\t#\n\nN\t1\t*\tbats",
        "FORM UPOS\nowls\tN\n#\tV\n\n# text\nbats\tN\n",
    ],
)
def test_conllu_plus(text):
    text = f"# global.columns = {text}"
    assert [*corpus_from_text(text, "in")] == [("owls", "#"), ("bats",)]
    assert [*corpus_from_text(text, "in", "conllu-tags")] == [("N", "V"), ("N",)]
    with pytest.raises(pk.FormatError, match=r"line 1: global\.columns has no XPOS"):
        corpus_from_text(text, "in", "conllu-xpos")
