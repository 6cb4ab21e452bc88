"""Word classes, from each word's neighbours and spelling (after Clark 2003)."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pcfgkit.learn.induction.text import Text
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.unknown import ANY_WORD, classes_of

_CONTEXT_WORDS, _SEED_WORDS, _FEWEST_SEED_USES = 150, 1500, 5
_FEWEST_PER_SHAPE = 30
_K_MEANS_STEPS, _EM_STEPS = 10, 12


def word_classes(text: Text, sizes: Sequence[int], rng: np.random.Generator) -> Iterator[Floats]:
    """For each size, P(class | word) as [word, class]. Class 0 holds only word 0, the break.

    The frequent words are clustered by k-means. Then each class learns which classes stand beside
    it and how its words are spelt, and every word moves towards the classes that explain it best.
    """
    size, words = len(text.vocabulary), text.words[text.is_word]
    sides = [_table(words, own[text.is_word], size) for own in (text.previous, text.next)]
    shapes = _shapes(text.vocabulary)
    by_shape = _table(shapes, np.arange(size), size)[: shapes.max() + 1]

    ranked = np.argsort(-text.counts, kind="stable")[:-1]
    seeds = ranked[: np.clip(np.sum(text.counts >= _FEWEST_SEED_USES), max(sizes), _SEED_WORDS)]
    contexts = np.append(0, ranked[:_CONTEXT_WORDS])
    vectors = _unit(np.sqrt(np.hstack([side[seeds][:, contexts].toarray() for side in sides])))
    for count in sizes:
        first = _k_means(vectors, np.sqrt(text.counts[seeds]), count, rng)
        classes = np.zeros((size, first.max() + 2), np.float32)
        classes[0, 0] = classes[seeds, first + 1] = 1
        own = classes[:, 1:]
        for _ in range(_EM_STEPS):
            spelt = by_shape @ own
            logs = np.log(spelt + 2 * (spelt.sum(axis=0) + 1) / spelt.sum())[shapes]
            for side in sides:
                neighbours = side @ classes
                logs += neighbours @ np.log(_shares(own.T @ neighbours + 0.1)).T
            # Half a step, since all the words move at once and could otherwise swing to and fro.
            own[1:] += _shares(np.exp((logs - logs.max(axis=1, keepdims=True)).clip(-30)))[1:]
            own /= 2
        yield np.array(_shares(classes), float)


def _table(rows: Ints, columns: Ints, size: int) -> Any:
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), (size, size))


def _shapes(words: Sequence[str]) -> Ints:
    """A number for each word's narrowest unknown-word class that enough words share."""
    chains = [*map(classes_of, words)]
    sizes = Counter(name for chain in chains for name in chain)
    names = [next((n for n in own if sizes[n] >= _FEWEST_PER_SHAPE), ANY_WORD) for own in chains]
    return np.unique(names, return_inverse=True)[1]


def _k_means(vectors: Floats, weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """By cosine, from a k-means++ start. There are fewer clusters if the vectors are too alike."""
    chosen, distances = [0], 1 - vectors @ vectors[0]
    while len(chosen) < count and distances.max() > 1e-4:
        chances = weights * distances.clip(0) ** 2
        chosen.append(rng.choice(len(vectors), p=chances / chances.sum()))
        distances = np.minimum(distances, 1 - vectors @ vectors[chosen[-1]])
    centres = vectors[chosen]
    for _ in range(_K_MEANS_STEPS):
        nearest: Ints = (vectors @ centres.T).argmax(axis=1)
        centres = _unit(np.eye(len(centres))[:, nearest] * weights @ vectors)
    return nearest


def _unit(rows: Any) -> Any:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)


def _shares(rows: Any) -> Any:
    return rows / rows.sum(axis=1, keepdims=True)
