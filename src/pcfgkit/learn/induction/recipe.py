"""Word classes give cues, the cues give trees, and `refine` learns a grammar from those trees."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

import numpy as np
from threadpoolctl import threadpool_limits

from pcfgkit.engines.executor import Progress
from pcfgkit.errors import UsageError
from pcfgkit.formats.files import FilePath
from pcfgkit.learn.induction.classes import word_classes
from pcfgkit.learn.induction.cues import Cues, is_head_final
from pcfgkit.learn.induction.teachers import Teacher, Teachers
from pcfgkit.learn.induction.text import Text, sample_of
from pcfgkit.learn.induction.trees import best_shapes, with_tokens
from pcfgkit.learn.options import options_of
from pcfgkit.learn.split_merge.refine import refine_steps
from pcfgkit.learn.split_merge.refinement import Refinement
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.tree import Tree, collector_paused

# In nats per span. A break is punctuation or a sentence's end, and a closer is a word that often
# comes before one. Head-final text is mirrored first.
WEIGHTS = {
    "ends at break": 2.0,
    "holds stop": -0.3,  # It holds a comma or the like, and ends before the sentence does.
    "crosses bracket": -1.0,
    "cuts compound": -2.0,  # It starts after a hyphen or a slash.
    "closing word": 0.16,  # Its last word often ends segments, and is no function word.
    "ends chunk": 0.4,  # Its last word is a closer, and the next is not.
    "follows closer": -0.5,
    "closer leads": -1.1,  # It starts with a closer and runs to a break.
    "opening word": 0.15,  # Its first word often starts segments.
    "cuts bond": -0.17,  # It parts neighbours that often go together.
    "before verb": 0.5,  # A verb is a word whose class seldom comes twice in a clause.
    "verb leads": 1.5,  # It starts with a verb and runs to a break, and does not stop short.
    "holds verb": -1.2,  # There is one after its first word.
    "width": -0.3,
}
CLASSES = 1.2, 1.6, 2.2, 3.0
"""The sizes of the clusterings, in units of the fourth root of the number of words."""
MOST_CYCLES, MOST_TOKENS, TOKENS_PER_SECOND = 4, 600_000, 6_000


@collector_paused()
def guessed_trees(
    text: Text,
    rng: np.random.Generator,
    taught: Callable[[Ints, Ints], Floats],
    threads: int | None,
    progress: Progress | None,
) -> list[Tree]:
    """The trees that the cues prefer. `taught` adds to the score of each span."""
    with threadpool_limits(1, "blas"):
        sizes = [math.ceil(factor * text.counts.sum() ** 0.25) for factor in CLASSES]
        cues = Cues(text, [*word_classes(text, sizes, rng)])

    def score(starts: Ints, ends: Ints) -> Floats:
        values, total = cues.of(starts, ends), taught(starts, ends)
        for cue, weight in WEIGHTS.items():
            total = total + weight * values[cue]
        return total

    shapes = best_shapes(text, score, threads, progress)
    return [with_tokens(text, at, shape) for at, shape in enumerate(shapes)]


def induce_steps(
    sentences: Iterable[Sentence],
    *,
    seed: int = 0,
    branching: Literal["left", "right"] | None = None,
    teachers: Iterable[Teacher] = (),
    teacher_weight: float = 5.0,
    seconds: float | None = None,
    checkpoint: FilePath | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    check: Callable[[Grammar], object] | None = None,
) -> Iterator[Refinement]:
    """As `induce`, but yields the state after each cycle. The last four options are `refine`'s.

    Args:
        branching: "right" for text like English, "left" for text like Japanese, or None to judge.
        teachers: Trees or bracketed sentences over some of the corpus's sentences.
        teacher_weight: What each teacher adds to the score of each of its spans, in nats.
        seconds: Start no cycle that would end later. With no checkpoint, also read less text.
    """
    deadline = time.monotonic() + (seconds or math.inf)
    for name, value, is_valid, remedy in (
        ("seed", seed, isinstance(seed, int | np.integer) and seed >= 0, "a whole number from 0"),
        ("branching", branching, branching in (None, "left", "right"), "left or right"),
        ("teacher_weight", teacher_weight, 0 <= teacher_weight < math.inf, "a number from 0"),
        ("seconds", seconds, seconds is None or seconds > 0, "a number above 0"),
    ):
        if not is_valid:
            raise UsageError(f"{name} is {value!r}; use {remedy}")
    corpus, rng = Corpus.of(sentences), np.random.default_rng(seed)
    known = Teachers(teachers, corpus)
    affordable = seconds * TOKENS_PER_SECOND if seconds and checkpoint is None else math.inf
    text = Text(sample_of(corpus, min(MOST_TOKENS, affordable), known.know, rng))
    branching = branching or ("left" if is_head_final(text) else "right")
    if branching == "left":
        text = Text(text.sentences, mirrored=True)
    size = f"{len(text.lengths):,} of {len(corpus):,} sentences"
    level = logging.INFO if len(text.lengths) == len(corpus) else logging.WARNING
    logging.getLogger(__name__).log(level, "learning from %s, as %s-branching", size, branching)

    votes = known.votes(text)
    trees = guessed_trees(text, rng, lambda *span: teacher_weight * votes(*span), threads, progress)
    cycles = min(max(round(math.log(text.counts.sum() / 40, 4)), 1), MOST_CYCLES)
    given: dict[str, Any] = {"threads": threads, "progress": progress, "check": check}
    return _until(
        deadline, refine_steps(trees, cycles=cycles, seed=seed, checkpoint=checkpoint, **given)
    )


@options_of(induce_steps)
def induce(sentences: Iterable[Sentence], **options: Any) -> Grammar:
    """A parser learnt from these sentences alone. `induce_steps` describes the options."""
    return deque(induce_steps(sentences, **options), maxlen=1)[0].grammar


def _until(deadline: float, cycles: Iterator[Refinement]) -> Iterator[Refinement]:
    """A cycle takes about twice as long as the one before."""
    started = time.monotonic()
    for state in cycles:
        took = time.monotonic() - started
        yield state
        if (started := time.monotonic()) + 2 * took > deadline:
            return
