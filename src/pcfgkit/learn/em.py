"""Training by expectation–maximisation and its variants."""

import dataclasses
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING, Any

from pcfgkit.engines.choose import LayoutName
from pcfgkit.engines.executor import Progress
from pcfgkit.errors import UsageError
from pcfgkit.formats.files import FilePath
from pcfgkit.formats.scratch import lengths_of, piece_spans
from pcfgkit.inference.annotated import AnnotatedCorpus, refuse_layout
from pcfgkit.inference.blank_lines import check_blank_lines
from pcfgkit.learn.checkpoint import Checkpoint
from pcfgkit.learn.data import LocalSentences, Runner, Threads, TrainingSet
from pcfgkit.learn.fit import Fit
from pcfgkit.learn.settings import Settings
from pcfgkit.learn.state import State
from pcfgkit.learn.streamed import StreamedSentences, corpus_of
from pcfgkit.learn.trainer import Trainer
from pcfgkit.model.corpus import Sentence
from pcfgkit.model.grammar import Grammar

if TYPE_CHECKING:
    from distributed import Client

Sentences = Iterable[Sentence] | TrainingSet


def train(grammar: Grammar, sentences: Sentences, **options: Any) -> Fit:
    """Re-estimate a grammar's weights, starting from its normalised ones.

    With no options this is plain EM. They are those of `train_steps`, among them `iterations` and
    `tol`. Raises `NoParseError` if no sentence parses.
    """
    return deque(train_steps(grammar, sentences, **options), maxlen=1)[0].best


def train_steps(
    grammar: Grammar,
    sentences: Sentences,
    *,
    heldout: Sentences | None = None,
    checkpoint: FilePath | None = None,
    threads: int | None = None,
    client: "Client | None" = None,
    device: str = "cpu",
    layout: LayoutName | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Iterator[Fit]:
    """As `train`, but yields the fit before any step and after each one.

    Args:
        heldout: Sentences that choose the best iteration and restart, and stop a run early.
        checkpoint: A folder to save each iteration in, and to resume from.
        client: A Dask cluster to parse on, in place of this machine's threads.
        device: "cuda" or the like, to parse on a GPU. The grammar must be dense.
        settings: The fields of `Settings`, which choose the method.
    """
    names = [field.name for field in dataclasses.fields(Settings)]
    if unknown := settings.keys() - names:
        raise UsageError(f"training has no option {unknown.pop()!r}; its settings are {names}")

    device = str(device)  # It may be a `torch.device`.
    if device == "cpu":
        runner = _runner(grammar, threads, client, layout)
    elif (threads, client, layout) == (None, None, None):
        runner = _gpu_runner(grammar, device)
    else:
        raise UsageError("a GPU takes no threads, cluster or layout; drop them, or the device")

    def prepared(given: Sentences) -> TrainingSet:
        check_blank_lines(grammar, given)
        if device != "cpu" and isinstance(given, AnnotatedCorpus | TrainingSet):
            raise UsageError("a GPU takes only plain sentences; drop device (--device)")
        if isinstance(given, AnnotatedCorpus):
            if client is not None:
                raise UsageError(
                    "brackets and RNA cannot be sent to a cluster; drop the client (--scheduler)"
                )
            refuse_layout(layout)
            return given.prepared(grammar, threads, progress)
        if isinstance(given, TrainingSet):
            if client is not None:
                raise UsageError(
                    f"a {type(given).__name__} runs its own passes, which cannot be sent to a "
                    "cluster; drop the client (--scheduler), or pass plain sentences"
                )
            return given
        corpus = corpus_of(given)
        if len(piece_spans(lengths_of(corpus.sentences))) > 1:
            return StreamedSentences(grammar, corpus, runner, progress)
        return LocalSentences(grammar, corpus, progress=progress, runner=runner)

    chosen = Settings(**settings)
    trainer = Trainer(
        grammar, prepared(sentences), None if heldout is None else prepared(heldout), chosen
    )
    store = None if checkpoint is None else Checkpoint(checkpoint, trainer)
    return _steps(trainer, (store and store.load()) or trainer.start(), store)


def _runner(
    grammar: Grammar, threads: int | None, client: "Client | None", layout: LayoutName | None
) -> Runner:
    if client is None:
        return Threads(threads, layout)
    if threads is not None:
        raise UsageError(
            "a cluster's workers have their own threads (dask worker --nthreads); "
            "drop threads (--threads)"
        )
    from pcfgkit.learn.cluster import Cluster

    return Cluster(client, grammar, layout)


def _gpu_runner(grammar: Grammar, device: str) -> Runner:
    try:
        from pcfgkit.torch import training
    except ModuleNotFoundError as error:
        raise UsageError(f"cannot train on {device!r}: {error}") from error
    return training.DeviceRunner(training.gpu_named(device), training.dense_places(grammar))


def _steps(trainer: Trainer, state: State | None, store: Checkpoint | None) -> Iterator[Fit]:
    with closing(store) if store else nullcontext():
        while state is not None:
            fit, state = trainer.advance(state)
            yield fit
            if store and state:
                store.save(state)
