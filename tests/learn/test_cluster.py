"""Training on a Dask cluster gives the bytes that threads give."""

import os
import signal
import socket
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import pcfgkit as pk
from pcfgkit.cli.main import run
from pcfgkit.engines import executor
from pcfgkit.formats import scratch
from pcfgkit.learn.data import Sentences

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

RNG = np.random.default_rng(0)
WORDS = [tuple(RNG.choice([*"abc"], RNG.integers(1, 24)).tolist()) for _ in range(600)]
CORPUS = pk.Corpus((*WORDS, ("unknown",)), range(1, 602), RNG.random(601).tolist())
SPARSE = pk.Grammar.from_string(
    "S -> S S [0.3] | 'a' S 'b' [0.1] | W [0.6]\nW -> 'a' [0.5] | 'b' [0.3] | 'c' [0.2]"
)


def start_cluster(workers):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )


@pytest.fixture(scope="module")
def client():
    with start_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(autouse=True)
def _many_stretches(monkeypatch):
    monkeypatch.setattr(executor, "_SHORTEST_STRETCH", 0)
    monkeypatch.setattr(executor, "_STRETCHES", 3)


@pytest.fixture
def scattered(client, monkeypatch):
    """The kinds of the values that are sent."""
    kinds, scatter = Counter(), client.scatter

    def counting(parcel, **options):
        kinds[type(parcel.content).__name__] += 1
        return scatter(parcel, **options)

    monkeypatch.setattr(client, "scatter", counting)
    return kinds


def bits(grammar, sentences=CORPUS, **options):
    fit = pk.train(grammar, sentences, **{"iterations": 2, "tol": 0, **options})
    return fit.grammar.weights.tobytes(), fit.log_probs.tobytes(), fit.heldout_log_likelihoods


def test_stretches_change_only_the_rounding(monkeypatch):
    cut = pk.expected_counts(SPARSE, CORPUS).counts
    monkeypatch.setattr(executor, "_SHORTEST_STRETCH", np.inf)
    assert cut == pytest.approx(pk.expected_counts(SPARSE, CORPUS).counts, rel=1e-13)


@pytest.mark.parametrize(
    ("grammar", "options"),
    [
        (SPARSE, {}),
        (pk.random_grammar(WORDS, 4), {}),
        (pk.Grammar.from_string("S -> 'a' S | 'b' S | 'c' S | 'c'"), {}),
        (SPARSE, {"method": "viterbi"}),
        (SPARSE, {"method": "viterbi", "sentences": WORDS}),
        (SPARSE, {"batch_size": 300, "curriculum": 1, "heldout": WORDS[:9]}),
    ],
    ids=["sparse", "dense", "linear", "viterbi", "viterbi-whole-counts", "online"],
)
def test_same_bits_as_threads(client, grammar, options):
    assert bits(grammar, client=client, **options) == bits(grammar, threads=1, **options)


def test_a_streamed_corpus_goes_out_once(client, scattered, monkeypatch):
    monkeypatch.setattr(scratch, "PIECE", 3000)
    found = bits(SPARSE, iter(WORDS), client=client, heldout=WORDS[:9])
    assert found == bits(SPARSE, WORDS, heldout=WORDS[:9])
    # Three pieces and the held-out text; the weights before any step and after each of two.
    assert scattered == {"Grammar": 1, "Batch": 4, "ndarray": 3}


def test_the_command(client, tmp_path, monkeypatch, scattered):
    monkeypatch.chdir(tmp_path)
    SPARSE.save("g.pcfg")
    pk.write_sentences("c.txt", WORDS)
    line = ["train", "c.txt", "-g", "g.pcfg", "--iterations", "2", "-o"]
    with distributed.get_task_stream(client) as tasks:
        assert run([*line, "dask.pcfg", "--scheduler", client.scheduler.address]) == 0
    assert len(tasks.data) > 3
    assert run([*line, "threads.pcfg"]) == 0
    assert (tmp_path / "dask.pcfg").read_bytes() == (tmp_path / "threads.pcfg").read_bytes()


def test_refusals(client):
    with pytest.raises(pk.UsageError, match="nthreads"):
        bits(SPARSE, client=client, threads=2)
    with pytest.raises(pk.UsageError, match=r"distributed\.Client"):
        bits(SPARSE, client=client.scheduler.address)
    with pytest.raises(pk.UsageError, match="runs its own passes"):
        bits(SPARSE, Sentences(SPARSE, WORDS, executor.Threads()), client=client)
    with pytest.raises(pk.NoParseError, match="'owl' of line 1"):
        bits(SPARSE, ["owl"], client=client)


def test_a_worker_may_leave_while_data_goes_out(client, monkeypatch):
    def failing(*_, **__):
        monkeypatch.setattr(client, "scatter", scatter)
        raise KeyError("a worker")

    scatter = client.scatter
    monkeypatch.setattr(client, "scatter", failing)
    assert bits(SPARSE, client=client) == bits(SPARSE)


def test_a_scheduler_that_is_not_there(tmp_path, capsys):
    line = ["train", "--nonterminals", "2", "-o", str(tmp_path / "g.pcfg"), __file__]
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))  # Held but not listening, so nothing else can answer.
        assert run([*line, "--scheduler", f"tcp://127.0.0.1:{ours.getsockname()[1]}"]) == 2
    assert "cannot reach a Dask scheduler" in capsys.readouterr().err


@pytest.mark.parametrize("victims", [1, 2], ids=["one", "all"])
def test_killed_workers_change_nothing(client, scattered, victims):
    client.wait_for_workers(2)
    doomed, calls = list(client.run(os.getpid).values())[:victims], []

    def kill_in_the_second_pass(fraction):
        calls.append(fraction)
        while doomed and 1.0 in calls[:-1]:
            os.kill(doomed.pop(), signal.SIGKILL)

    found = bits(SPARSE, client=client, iterations=3, progress=kill_in_the_second_pass)
    assert not doomed
    assert found == bits(SPARSE, iterations=3)
    assert victims == 1 or scattered["Batch"] > 1


def test_dask_is_not_imported_without_a_client():
    code = "import sys, pcfgkit.cli.main, pcfgkit as pk; pk.train; assert 'dask' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
