from pathlib import Path

import pytest

TEXT = 8 * "The owl sees a mouse.\nA fox (the red one) hears the owl, and the mouse runs.\n"
GOLD = """
(S (NP (D a) (N b)) (, ,) (VP (V c) (NP (D d) (N e))) (. .))
(S (N a) (S (VP (V b) (N c))))
"""
TEST = """
(X (X (W a) (W b) (W ,)) (X (X (W c) (W d)) (W e)) (W .))
(X (W a) (X (W b) (W c)))
"""


def test_typed_text_gives_a_grammar_that_parse_and_show_take(cli):
    result = cli("induce --raw --json -o g.npz", stdin=TEXT)
    assert (result.status, result.rows[0]["cycle"]) == (0, 1)
    tree = cli("parse -g g.npz --raw", stdin="The badger sees a mouse.").out
    assert "(X (W a) (W mouse))" in tree
    assert "(W badger)" in tree
    assert all(row["examples"] for row in cli("show -g g.npz X --json").rows[:1])


def test_a_teacher_is_read_and_never_overwritten(cli):
    Path("t.ptb").write_text(TEST)
    text = "a b , c d e .\na b c\n"
    assert cli("induce --teacher t.ptb --teacher-weight 30 -o g.npz", stdin=text).status == 0
    assert "(X (W c) (W d))" in cli("parse -g g.npz", stdin=text).out
    assert "is not in the corpus" in cli("induce --teacher t.ptb -o g.npz", stdin="a b c").err
    assert "overwrite the input" in cli("induce --teacher t.ptb -o t.ptb", stdin=text).err


@pytest.mark.parametrize("trees", ["", "(())\n"])
def test_a_teacher_with_no_trees_is_refused(cli, trees):
    Path("t.ptb").write_text(trees)
    result = cli("induce --teacher t.ptb -o g.npz", stdin="a b c")
    assert result.status == 2
    assert "t.ptb has no tree with words" in result.err


def test_a_long_word_does_not_make_tokenised_thai_look_unspaced(cli):
    text = "ฉัน ไป มหาวิทยาลัย ทุก วัน\n"
    assert "without spaces" not in cli("induce -o g.npz", stdin=text).err
    assert "without spaces" in cli("induce -o g.npz", stdin=text.replace(" ", "")).err


def test_eval_gives_recall_by_gold_label(cli):
    Path("gold.ptb").write_text(GOLD)
    [row] = cli("eval gold.ptb --by-label --json", stdin=TEST.lstrip()).rows
    assert row["labels"] == [
        {"label": "NP", "spans": 2, "recall": 50},
        {"label": "VP", "spans": 2, "recall": 100},
        {"label": "S", "spans": 1, "recall": 100},
    ]
    last = cli("eval gold.ptb --by-label", stdin=TEST.lstrip()).out.splitlines()[-1]
    assert last.split() == ["recall", "of", "S", "100.00", "of", "1"]


def test_max_words_leaves_out_the_punctuation(cli):
    Path("gold.ptb").write_text(GOLD)
    limits = "--max-words 5", "--max-words 4", "--max-length 5"
    rows = [cli(f"eval gold.ptb --baseline right --json {limit}").rows[0] for limit in limits]
    assert [row["sentences"] for row in rows] == [2, 1, 1]
