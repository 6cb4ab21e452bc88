import errno
import json
import os
import shutil
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import pcfgkit as pk
from pcfgkit.formats import scratch
from pcfgkit.formats.output import _draft_of
from pcfgkit.formats.penn import trees_from_text

GRAMMAR = pk.Grammar.from_string("""
    S -> S S [0.2] | S T [0.15] | 'a' [0.4] | 'b' [0.25]
    T -> T S [0.3] | 'a' [0.1] | 'b' [0.6]
""")
SENTENCES = ["a b", "b", "a b b a", "b b a", "a a b b", "b a", "c"]
TREES = trees_from_text("(S (N a) (V b))")
EVERYTHING = {"heldout": ["a a", "b a b"], "restarts": 2, "accelerate": True, "prior": 0.5}


def summary(fit):
    return fit.grammar.to_string(), fit.log_probs.tobytes(), repr(fit)


@pytest.mark.parametrize(
    "options",
    [
        {},
        EVERYTHING,
        {"method": "vb", "prior": 1, "batch_size": 2, "temperature": 2, "curriculum": 2},
    ],
    ids=["plain", "restarts", "online"],
)
def test_a_run_that_stops_anywhere_resumes_to_the_same_bits(tmp_path, options):
    options = {"iterations": 6, "tol": 0, **options}
    unbroken = list(pk.train_steps(GRAMMAR, SENTENCES, **options))
    for stop in range(1, len(unbroken) + 2):
        folder = tmp_path / str(stop)
        list(islice(pk.train_steps(GRAMMAR, SENTENCES, checkpoint=folder, **options), stop))
        resumed = list(pk.train_steps(GRAMMAR, SENTENCES, checkpoint=folder, **options))
        assert len(resumed) == max(len(unbroken) - stop + 1, 1)
        assert summary(resumed[-1].best) == summary(unbroken[-1].best)


def test_a_finished_run_can_be_extended_but_not_shortened(tmp_path):
    pk.train(GRAMMAR, SENTENCES, iterations=3, checkpoint=tmp_path)
    longer = pk.train(GRAMMAR, SENTENCES, iterations=5, checkpoint=tmp_path)
    assert summary(longer) == summary(pk.train(GRAMMAR, SENTENCES, iterations=5))
    with pytest.raises(pk.UsageError, match="already at iteration 5"):
        pk.train(GRAMMAR, SENTENCES, iterations=2, checkpoint=tmp_path)


@pytest.mark.parametrize(
    ("grammar", "sentences", "options", "named"),
    [
        (GRAMMAR.with_start("T"), SENTENCES, {}, "another grammar"),
        (GRAMMAR, ["b b", *SENTENCES[1:]], {}, "another corpus"),
        (GRAMMAR, SENTENCES, {"heldout": ["a"]}, "another held-out corpus"),
        (GRAMMAR, SENTENCES, {"prior": 1}, "another setting of prior"),
    ],
)
def test_another_runs_checkpoint_is_refused_and_kept(tmp_path, grammar, sentences, options, named):
    pk.train(GRAMMAR, SENTENCES, iterations=2, checkpoint=tmp_path)
    saved = (tmp_path / "checkpoint.npz").read_bytes()
    with pytest.raises(pk.UsageError, match=named):
        pk.train(grammar, sentences, checkpoint=tmp_path, **options)
    assert (tmp_path / "checkpoint.npz").read_bytes() == saved


def test_a_full_disk_loses_no_earlier_checkpoint(tmp_path, monkeypatch):
    pk.train(GRAMMAR, SENTENCES, iterations=2, checkpoint=tmp_path)
    saved = (tmp_path / "checkpoint.npz").read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(pk.FileError, match="space"):
        pk.train(GRAMMAR, SENTENCES, iterations=4, checkpoint=tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir() if path.name != ".lock"] == [saved]


@pytest.mark.parametrize("length", [0, 3, 500])
def test_a_damaged_checkpoint_is_refused(tmp_path, length):
    pk.train(GRAMMAR, SENTENCES, iterations=2, checkpoint=tmp_path)
    os.truncate(tmp_path / "checkpoint.npz", length)
    with pytest.raises(pk.FormatError, match="damaged"):
        pk.train(GRAMMAR, SENTENCES, checkpoint=tmp_path)


@pytest.mark.parametrize(
    "steps_in",
    [
        lambda folder: pk.train_steps(GRAMMAR, SENTENCES, iterations=3, checkpoint=folder),
        lambda folder: pk.refine_steps(TREES, cycles=1, checkpoint=folder),
    ],
    ids=["train", "refine"],
)
def test_a_folder_serves_one_run_at_a_time(tmp_path, steps_in):
    first, draft = steps_in(tmp_path), _draft_of(tmp_path / "checkpoint.npz")
    with draft as (path, _):
        with pytest.raises(pk.FileError, match="another run is using"):
            steps_in(tmp_path)
        assert path.exists()
    first.close()
    second = steps_in(tmp_path)
    assert list(second)
    assert list(steps_in(tmp_path))


@pytest.mark.parametrize("options", [{"iterations": 1}, {"prior": 1}])
def test_a_refused_run_leaves_the_folder_free(tmp_path, options):
    pk.train(GRAMMAR, SENTENCES, iterations=2, checkpoint=tmp_path)
    with pytest.raises(pk.UsageError) as kept:
        pk.train(GRAMMAR, SENTENCES, checkpoint=tmp_path, **options)
    assert "another folder" in str(kept.value)
    assert pk.train(GRAMMAR, SENTENCES, iterations=3, checkpoint=tmp_path).iterations == 3


def test_a_version_1_checkpoint_resumes(tmp_path):
    shutil.copy(Path(__file__).with_name("checkpoint-v1.npz"), tmp_path / "checkpoint.npz")
    options = {"iterations": 4, **EVERYTHING}
    first, *_, last = pk.train_steps(GRAMMAR, SENTENCES, checkpoint=tmp_path, **options)
    assert (first.restart, first.iterations) == (1, 2)
    expected = pk.train(GRAMMAR, SENTENCES, **options)
    assert last.best.grammar.weights == pytest.approx(expected.grammar.weights)


@pytest.mark.parametrize(
    ("grammar", "sentences", "digest"),
    [
        (pk.extract(TREES), ["a b", "Zed b"], "56eb835ba185"),
        (GRAMMAR, pk.bracketed(["(a b) a", "a b"]), "c1b716271596"),
        (GRAMMAR, pk.bracketed(["a (T b a)"], labelled=True), "c01227031901"),
        (
            pk.g6(),
            pk.rna_corpus([pk.Rna("x", "GGNAACC", ((0, 6), (1, 5))), "ACGU"]),
            "7f45f9e37a9e",
        ),
        (GRAMMAR, iter(SENTENCES), "d1ab2ca2ae7f"),
    ],
    ids=["unknown words", "brackets", "labels", "rna", "stream"],
)
def test_every_kind_of_corpus_keeps_its_version_1_digest(
    tmp_path, monkeypatch, grammar, sentences, digest
):
    monkeypatch.setattr(scratch, "PIECE", 8)
    pk.train(grammar, sentences, iterations=1, checkpoint=tmp_path)
    with np.load(tmp_path / "checkpoint.npz") as stored:
        assert json.loads(str(stored["header"]))["run"]["corpus"].startswith(digest)
