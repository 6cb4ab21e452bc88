"""Every command reads tags, lattices, typed text and brackets alike."""

import math
from pathlib import Path

import pytest

import pcfgkit as pk
from pcfgkit.engines import executor

COMMANDS = ["parse", "score", "counts", "check", "chart", "surprisal", "train -o out.pcfg"]
COMMANDS += ["posteriors", "masked"]
CONLLU = "1\towls\t_\t{}\t{}\t_\t0\t_\t_\t_\n2\tsee\t_\tVERB\t_\t_\t1\t_\t_\t_\n"


@pytest.fixture(autouse=True)
def grammars(files):
    Path("e.pcfg").write_text(
        "S -> N V [0.5] | V N [0.25] | N V '.' [0.25]\n"
        "N -> 'owls' [0.5] | 'see' [0.25] | '猫' [0.25]\n"
        "V -> 'see' [0.5] | 'owls' [0.25] | '寝る' [0.25]\n"
    )


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("text", "flag"), [("Owls see.", "--raw"), ("猫寝る", "--unspaced"), ("owlssee", "--unspaced")]
)
def test_the_missing_flag_is_named_and_then_works(cli, command, text, flag):
    assert f"give {flag}" in cli(f"{command} -g e.pcfg", stdin=text).err
    result = cli(f"{command} -g e.pcfg {flag}", stdin=text)
    assert result.status == 0
    assert not any(sign in result.err + result.out for sign in ("give", " unknown", "no parse"))


@pytest.mark.parametrize("command", COMMANDS)
def test_unknown_words_are_named(cli, command):
    result = cli(f"{command} -g e.pcfg", stdin="voles see")
    assert "unknown: 'voles'" in result.err or "'voles', is unknown" in result.out
    assert "--raw" not in result.err
    result = cli(f"{command} -g e.pcfg --unspaced", stdin="batsee")
    assert "unknown: 'bat'" in result.err or "'bat', is unknown" in result.out


def test_split_sentences_keep_their_lines(cli):
    text = "Owls see. See owls.\n\nOwls see."
    assert "give --split-sentences" in cli("parse -g e.pcfg --raw", stdin=text).err
    rows = cli("parse -g e.pcfg --raw --split-sentences --json", stdin=text).rows
    assert [(row["line"], row["sentence"]) for row in rows] == [
        (1, "owls see ."),
        (1, "see owls ."),
        (3, "owls see ."),
    ]
    assert (
        cli("convert --raw --split-sentences", stdin="I didn't. Go!").out == "I did n't .\nGo !\n"
    )


def test_tags_constrain_unless_ignored(cli):
    def parse(text, flags="--corpus-format tagged-words"):
        return cli(f"parse -g e.pcfg {flags}", stdin=text)

    free, bound = "(S (N owls) (V see))\n", "(S (V owls) (N see))\n"
    assert parse("owls/V see/N").out == bound
    assert parse("flap/V see/N").out == "(S (V flap) (N see))\n"
    assert parse("owls/V see/N", "--corpus-format tagged-words --ignore-tags").out == free
    for columns in ("VERB", "V"), ("V", "VBP"):
        assert parse(CONLLU.format(*columns), "").out == bound
    result = parse(CONLLU.format("VERB", "_"), "")
    assert result.out == free
    assert result.err.count("ignored the tags that the grammar lacks") == 1
    result = cli("check -g e.pcfg --corpus-format tagged-words", stdin="owls/V see/V")
    assert "no tree has these tags" in result.out
    for command in "train --nonterminals 1 -o out.pcfg", "surprisal -g e.pcfg", "masked -g e.pcfg":
        result = cli(command, stdin=CONLLU.format("V", "V"))
        assert (result.status, "ignored the tags" in result.err) == (0, True)


@pytest.mark.parametrize(
    "text",
    [
        '{\n "id": 1,\n "edges": [[0, 1, "a"]]\n}',
        '[{"edges": [[0, 1, "a"]]}]',
        "{'edges': [[0, 1, 'a']]}",
        '```json\n{"edges": [[0, 1, "a"]]}\n```',
    ],
)
def test_lattices_in_other_json_are_not_read_as_words(cli, text):
    result = cli("score -g g.pcfg", stdin=text)
    assert (result.status, "line 1" in result.err, '{"edges"' in result.err) == (2, True, True)


def test_positions_may_have_a_decimal_point(cli):
    text = '{"edges": [[0.0, 1.0, "a"]], "spans": [[0.0, 1.0, 2]]}'
    assert cli("score -g g.pcfg --json", stdin=text).rows[0]["log_prob"] == pytest.approx(0)
    assert "whole numbers" in cli("score -g g.pcfg", stdin=text.replace("1.0", "1.5")).err


def test_tags_of_rna_with_an_ambiguous_base(cli):
    Path("r.fa").write_text(">a\nGGNACC\n")
    rows = cli("posteriors -g g6 r.fa --of-tags --json").rows
    assert {row["p"]: row["word"] for row in rows} == dict(enumerate("GGNACC", 1))
    assert sum(row["posterior"] for row in rows) == pytest.approx(6)


def test_tagged_text_is_pointed_out(cli):
    assert "give --corpus-format tagged-words" in cli("parse -g e.pcfg", stdin="owls/V see/N").err
    assert "tagged-words" not in cli("parse -g e.pcfg", stdin="1/2 and/or A/B").err


def test_questions_about_words_take_a_tagged_corpus(caplog):
    Path("t.conllu").write_text(CONLLU.format("V", "V"))
    grammar, corpus = pk.Grammar.load("e.pcfg"), pk.read_corpus("t.conllu")
    for ask in (
        lambda given: pk.surprisal(grammar, given),
        lambda given: pk.partial_parse(grammar, given),
        lambda given: pk.next_words(grammar, *given).most_likely(),
        lambda given: pk.masked_log_probs(grammar, *given).tolist(),
    ):
        caplog.clear()
        assert ask(corpus) == ask(["owls see"])
        assert caplog.text.count("ignored the tags") == 1


def test_a_run_that_began_without_the_tags_resumes_without_them(cli):
    def train(flags, tag="V"):
        return cli(f"train -g e.pcfg --tol 0 {flags}", stdin=CONLLU.format(tag, tag))

    train("--ignore-tags --iterations 3 -o whole.pcfg")
    train("--ignore-tags --iterations 1 -o out.pcfg --checkpoint old")
    assert "began without them" in train("--iterations 3 -o out.pcfg --checkpoint old").err
    assert Path("out.pcfg").read_text() == Path("whole.pcfg").read_text()
    train("--iterations 1 -o out.pcfg --checkpoint new")
    assert "another corpus" in train("-o out.pcfg --checkpoint new", "N").err
    assert "setting of seed" in train("-o out.pcfg --checkpoint new --seed 7").err


@pytest.mark.parametrize("command", ["posteriors", "masked"])
def test_a_sentence_may_be_an_argument(cli, command):
    given = cli(f"{command} -g e.pcfg", "owls see")
    assert (given.status, given.out) == (0, cli(f"{command} -g e.pcfg", stdin="owls see").out)


def test_each_failure_on_a_line_is_counted(cli):
    result = cli("posteriors -g e.pcfg --raw --split-sentences", stdin="Owls owls owls. See.")
    assert "no parse for 2 sentences" in result.err


def test_a_chart_shows_unspaced_text_as_typed(cli):
    assert "  owlssee" in cli("chart -g e.pcfg --unspaced owlssee").out


@pytest.mark.parametrize("sheet", ["", "--column text"])
@pytest.mark.parametrize(
    ("flags", "text", "regions"),
    [
        ("--unspaced", "see|owls", {"see": 1.678072, "owls": 1.514573}),
        ("--unspaced", "owlssee|.", {"owls see": 2.299560, ".": 1.700440}),
        (
            "--raw --split-sentences",
            "Owls see. Owls | see.",
            {"Owls see. Owls": 5.192645, "see.": 2.807355},
        ),
    ],
)
def test_regions_go_with_cutting(cli, sheet, flags, text, regions):
    command = f"surprisal -g e.pcfg {flags} {sheet} --region-mark | --by-region --json"
    rows = cli(command, stdin="text\n" * bool(sheet) + text).rows
    assert {row["words"]: row["surprisal"] for row in rows} == pytest.approx(regions)


def test_lattices_are_read_written_and_trained_on(cli):
    text = (
        '\ufeff{"id": 7, "edges": [[0, 1, "a"], [1, 2, "a"], '
        '{"start": 0, "end": 2, "word": "b", "weight": 2}], "spans": [[0, 1, "S", 4]]}\r\n\r\n'
    )
    [row] = cli("score -g g.pcfg --json", stdin=text).rows
    assert (row["log_prob"], row["sentence"]) == (pytest.approx(math.log(0.75)), "b")
    assert cli("train -g g.pcfg -o out.pcfg --iterations 1", stdin=text).status == 0
    weights = pk.Grammar.load("out.pcfg").weights
    assert weights == pytest.approx([1 / 5, 2 / 5, 2 / 5])
    assert cli("train --nonterminals 1 -o r.pcfg", stdin='{"edges": [[0, 2, "a"]]}').status == 0
    assert pk.Grammar.load("r.pcfg").words == ("a", "<unk1>")
    written = cli("convert --unspaced -g g.pcfg", stdin="ab").out
    assert written == '{"edges": [[0, 1, "a", 1.0], [1, 2, "b", 1.0]]}\n'


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ('[[1, 0, "a"]]', "does not go forward"),
        ('[[0, 1, "a"], [2, 3, "a"]]', "has a gap"),
        ('[[0, 1, "a", -1]]', "has the weight -1"),
        ('[[0, 1, "a", NaN]]', "has the weight nan"),
        ('[[0, 1, "a", "V"]]', "has the weight 'V'"),
        (f'[[0, 1, "a", {10**400}]]', "has the weight"),
        (f'[[0, {10**12}, "a"]]', "the limit"),
        ("[[0, 1]]", "is not an edge"),
        ('[[0, 1, "a"]], "spans": [[0, 2, 1]]', "is not a span"),
        ('[[0, 1, "a"]], "span": []', "'span' is not a part"),
        ("[[0, 1,", "not JSON"),
    ],
    ids=lambda each: each[:30],
)
def test_a_bad_lattice_is_refused_by_line(cli, edges, message):
    result = cli("score -g g.pcfg", stdin=f'\n{{"edges": {edges}}}')
    assert (result.status, "line 2: " in result.err, message in result.err) == (2, True, True)


@pytest.mark.parametrize("command", ["parse", "score"])
def test_a_sentence_as_an_argument(cli, command):
    command += " -g g.pcfg"
    assert cli(command, "a b").out == cli(command, "a", "b").out == cli(command, stdin="a b").out
    assert cli(command, "a").out == cli(command, stdin="a").out != ""
    for mistyped in ["corpus"], ["corpsu.txt"], ["my corpus.txt"], ["corpus.txt", "corpus.txt"]:
        result = cli(command, *mistyped)
        assert (result.status, result.out, mistyped[0] in result.err) == (2, "", True)


@pytest.mark.parametrize(
    "options", ["--corpus-format brackets", "--corpus-format brackets --non-crossing"]
)
@pytest.mark.parametrize(
    ("text", "tree", "rival"),
    [
        ("(a a) b", "(S (S (S a) (S a)) (S b))", (2, 3)),
        ("a (a b)", "(S (S a) (S (S a) (S b)))", (1, 2)),
    ],
)
def test_brackets_reach_every_decoder(cli, options, text, tree, rival):
    def rows(command):
        return cli(f"{command} -g g.pcfg {options} --json", text).rows

    [row] = rows("parse --entropy")
    assert (row["tree"], row["entropy"]) == (tree, pytest.approx(0, abs=1e-9))
    assert [each["tree"] for each in rows("parse --k-best 5")[0]["parses"]] == [tree]
    assert {each["tree"] for each in rows("parse --samples 20")[0]["parses"]} == {tree}
    posteriors = {(row["p"], row["q"]): row["posterior"] for row in rows("chart")}
    assert (posteriors[1, 3], posteriors.get(rival, 0)) == (pytest.approx(1), 0)


@pytest.mark.parametrize("flag", ["", "--non-crossing"])
def test_brackets_reach_check_and_viterbi_training(cli, flag):
    Path("h.pcfg").write_text("S -> X 'c' [0.9] | 'a' Y [0.1]\nX -> 'a' 'b' [1]\nY -> 'b' 'c' [1]")
    options = f"-g h.pcfg --corpus-format brackets {flag}"
    cli(f"train {options} --method viterbi -o h.pcfg", stdin="a (b c)")
    assert cli("parse -g h.pcfg", "a b c").out == "(S a (Y b c))\n"
    assert "1 of 2 sentences parsed" in cli(f"check {options}", stdin="a (b c)\n(a b) c").err


def test_structures_reach_every_decoder(cli):
    Path("r.fa").write_text(">x\nGGGGAAAACCCC\n.((......)).\n")
    [known] = cli("score -g g6 r.fa --json").rows
    [free] = cli("parse -g g6 r.fa --corpus-format rna-sequences --json").rows
    [best] = cli("parse -g g6 r.fa --entropy --json").rows
    assert best["log_prob"] == pytest.approx(known["log_prob"])
    assert best["entropy"] == pytest.approx(0, abs=1e-9)
    assert best["tree"] != free["tree"]
    for option in "--k-best 3", "--samples 5":
        [row] = cli(f"parse -g g6 r.fa {option} --json").rows
        assert {each["tree"] for each in row["parses"]} == {best["tree"]}
    assert f"log {known['log_prob']:.6f}" in cli("chart -g g6 r.fa").err
    rows = cli("train -g g6 r.fa --method viterbi --iterations 1 -o out.pcfg --json").rows
    assert rows[0]["log_likelihood"] == pytest.approx(known["log_prob"], abs=1e-3)
    Path("other.fa").write_text(">y\nGGGGAAAACCCC\n(.....).....\n")  # Training saw no G with A.
    assert "1 of 1" in cli("check -g out.pcfg other.fa --corpus-format rna-sequences").err
    assert "0 of 1 sentence parsed" in cli("check -g out.pcfg other.fa").err


@pytest.mark.parametrize(
    "command",
    [
        *(each for each in COMMANDS if each not in ("chart", "masked")),
        *(f"parse {each}" for each in ("--k-best 2", "--samples 2", "--entropy", "--min-risk")),
        "surprisal --unspaced",
        "train -o out.pcfg --method viterbi",
    ],
)
def test_threads_are_heeded(cli, monkeypatch, command):
    asked, count = [], executor.thread_count
    monkeypatch.setattr(executor, "thread_count", lambda n: asked.append(n) or count(n))
    assert cli(f"{command} -g g.pcfg --threads 3", stdin="a b\nb a a").status == 0
    assert set(asked) == {3}
