"""Training by expectation–maximisation and its variants."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING, Any, Unpack

from pcfgkit.engines.executor import Executor, Progress, Threads
from pcfgkit.errors import UsageError
from pcfgkit.formats.files import FilePath
from pcfgkit.inference.blank_lines import check_blank_lines
from pcfgkit.learn.checkpoint import Checkpoint, OtherCorpusError
from pcfgkit.learn.data import Sentences, TrainingSet
from pcfgkit.learn.fit import Fit
from pcfgkit.learn.options import options_of, refuse_unknown
from pcfgkit.learn.settings import Settings, SettingsKeywords
from pcfgkit.learn.state import State
from pcfgkit.learn.trainer import Trainer
from pcfgkit.model.corpus import Sentence
from pcfgkit.model.grammar import Grammar, takes_grammar

if TYPE_CHECKING:
    from distributed import Client

Data = Iterable[Sentence] | TrainingSet


@takes_grammar
def train_steps(
    grammar: Grammar,
    sentences: Data,
    *,
    heldout: Data | None = None,
    checkpoint: FilePath | None = None,
    threads: int | None = None,
    client: "Client | None" = None,
    device: str = "cpu",
    layout: str | None = None,
    progress: Progress | None = None,
    **settings: Unpack[SettingsKeywords],
) -> Iterator[Fit]:
    """As `train`, but yields the fit before any step and after each one.

    Args:
        heldout: Sentences that choose the best iteration and restart, and stop a run early.
        checkpoint: A folder to save each iteration in, and to resume from.
        client: A Dask cluster to parse on, in place of this machine's threads.
        device: "cuda" or the like, to parse on a GPU. The grammar must be dense.
        settings: The fields of `Settings`, which choose the method.
    """
    refuse_unknown("training", settings, SettingsKeywords.__annotations__)
    device = str(device)  # It may be a `torch.device`.
    if device == "cpu":
        executor = _executor(grammar, threads, client, layout)
    elif (threads, client, layout) == (None, None, None):
        executor = _gpu_executor(grammar, device)
    else:
        raise UsageError("a GPU takes no threads, cluster or layout; drop them, or the device")

    def prepared(given: Data) -> TrainingSet:
        check_blank_lines(grammar, given)
        if not isinstance(given, TrainingSet):
            return Sentences(grammar, given, executor, progress)
        if client is not None or device != "cpu":
            raise UsageError(
                f"a {type(given).__name__} runs its own passes, which cannot be sent to a cluster "
                "or a GPU; drop the client or the device, or pass sentences"
            )
        return given

    def begun(data: TrainingSet, held: TrainingSet | None) -> Iterator[Fit]:
        trainer = Trainer(grammar, data, held, chosen)
        store = None if checkpoint is None else Checkpoint(checkpoint, trainer)
        return _steps(trainer, (store and store.load()) or trainer.start(), store)

    def untagged(given: Any) -> Any:
        return given.without_tags(grammar) if isinstance(given, Sentences) else given

    chosen = Settings(**settings)
    both = prepared(sentences), None if heldout is None else prepared(heldout)
    try:
        return begun(*both)
    except OtherCorpusError:  # Version 0.1.0 read every corpus without its tags.
        steps = begun(*map(untagged, both))
    logging.getLogger("pcfgkit").warning(
        "ignored the tags, as the run in %s began without them; to heed them, use another folder",
        checkpoint,
    )
    return steps


@options_of(train_steps, Settings)
def train(grammar: Grammar, sentences: Data, **options: Any) -> Fit:
    """Re-estimate a grammar's weights, starting from its normalised ones.

    With no options this is plain EM. `train_steps` and `Settings` describe them.
    Raises `NoParseError` if no sentence parses.
    """
    return deque(train_steps(grammar, sentences, **options), maxlen=1)[0].best


def _executor(
    grammar: Grammar, threads: int | None, client: "Client | None", layout: str | None
) -> Executor:
    if client is None:
        return Threads(threads, layout)
    if threads is not None:
        raise UsageError(
            "a cluster's workers have their own threads (dask worker --nthreads); "
            "drop threads (--threads)"
        )
    from pcfgkit.learn.cluster import Cluster

    return Cluster(client, grammar, layout)


def _gpu_executor(grammar: Grammar, device: str) -> Executor:
    try:
        from pcfgkit.torch import training
    except ModuleNotFoundError as error:
        raise UsageError(f"cannot train on {device!r}: {error}") from error
    return training.Device(training.gpu_named(device), training.dense_places(grammar))


def _steps(trainer: Trainer, state: State | None, store: Checkpoint | None) -> Iterator[Fit]:
    with closing(store) if store else nullcontext():
        while state is not None:
            fit, state = trainer.advance(state)
            yield fit
            if store and state:
                store.save(state)
