"""Each sentence's best tree."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeVar

import numpy as np

from pcfgkit.engines.base import Query, Result, Want
from pcfgkit.engines.executor import Progress, for_each
from pcfgkit.engines.subcategories.levels import Levels, has_subcategories, levels_of
from pcfgkit.engines.subcategories.max_rule import max_rule_tree
from pcfgkit.engines.subcategories.pruning import Weighed, first_pass, pruned_forests
from pcfgkit.errors import UsageError
from pcfgkit.inference.scores import log_prob
from pcfgkit.inference.trees import Parse, tree_of, trees_of
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.batch import Batch
from pcfgkit.model.brackets import Bracketed
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.lattice import Lattice
from pcfgkit.model.markov import node_label
from pcfgkit.model.tagged import Tagged

PRUNE = 1e-5
_Words = tuple[str, ...]
_Answer = TypeVar("_Answer")


@takes_grammar
def parse(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    viterbi: bool = False,
    prune: float | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Parse | None]:
    """Each sentence's best tree, or None if it has no tree. Ties break the same way on every run.

    That is the heaviest derivation, unless the grammar has subcategories, as those of `refine` do.
    Then it is the max-rule tree, and its `log_prob` is summed over the subcategories. A lattice
    with span weights, and an RNA structure, still get the heaviest derivation.

    Args:
        viterbi: Give the heaviest derivation for any grammar, without pruning.
        prune: For subcategories, the posterior that a rule on a span needs at each coarser level;
            1e-5 by default. A sentence that this loses is parsed again with less.
    """
    if viterbi and prune is not None:
        raise UsageError("the heaviest derivation is found without pruning; drop prune or viterbi")
    if viterbi or (prune is None and not has_subcategories(grammar)):
        return _heaviest(grammar, sentences, threads, progress)
    levels = levels_of(grammar)

    def decode(forests: Iterator[Weighed], words: _Words) -> Parse | None:
        return next(filter(None, (max_rule_parse(levels, left, words) for left in forests)), None)

    def exactly(lost: list[_Words]) -> list[Parse | None]:
        return _heaviest(grammar, lost, threads, None)

    least = PRUNE if prune is None else prune
    return for_each_pruned(decode, exactly, grammar, sentences, least, True, threads, progress)


def max_rule_parse(levels: Levels, left: Weighed, words: _Words) -> Parse | None:
    found = max_rule_tree(levels.finer[-1], left.forest, left.posteriors)
    return found and unsplit_parse(levels, *found, words)


def unsplit_parse(levels: Levels, codes: Ints, log: float, words: _Words) -> Parse | None:
    """None for a tree of a pruned forest that the sentence cannot have after all."""
    tree = tree_of(levels.unsplit, codes, words)
    # Pruning leaves a node on each bracket, but not always one with its label.
    is_amiss = isinstance(words, Bracketed) and not words.is_met_by(tree)
    return None if is_amiss or log == -math.inf else Parse(tree, log)


def _heaviest(
    grammar: Grammar, sentences: Iterable[Sentence], threads: int | None, progress: Progress | None
) -> list[Parse | None]:
    corpus = Corpus.of(sentences)
    words = list(corpus)

    def read(result: Result, _: Batch, places: Ints) -> list[Parse | None]:
        trees = trees_of(grammar, result.trees, map(words.__getitem__, places.tolist()))
        both = zip(trees, result.log_probs.tolist(), strict=True)
        return [None if tree is None else Parse(tree, log) for tree, log in both]

    encoded = encode(grammar.table, corpus)
    return for_each(grammar, encoded, Query(Want.BEST_TREE), read, threads, progress)


@takes_grammar
def pruned_log_prob(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    prune: float = PRUNE,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Floats:
    """A quick lower bound on `log_prob`: the weight of the trees that `parse`'s pruning leaves.

    Sentences with brackets or span weights get their exact probabilities.
    """

    def exactly(lost: list[_Words]) -> list[float | None]:
        return [*log_prob(grammar, lost, threads=threads).tolist()]

    def decode(forests: Iterator[Weighed], _: _Words) -> float | None:
        return next((left.log_prob for left in forests), None)

    found = for_each_pruned(decode, exactly, grammar, sentences, prune, False, threads, progress)
    return np.array([-math.inf if each is None else each for each in found])


def _can_prune(words: _Words, with_brackets: bool) -> bool:
    """A forest holds no span weights, and its tags are whole categories."""
    if isinstance(words, Tagged):
        return all(node_label(tag) == tag for tag in {*chain.from_iterable(words.annotation)})
    if isinstance(words, Lattice):
        return not words.spans and all(node_label(tag) == tag for tag in words.tags)
    return not getattr(words, "kind", None) or (with_brackets and isinstance(words, Bracketed))


def for_each_pruned(
    decode: Callable[[Iterator[Weighed], _Words], _Answer | None],
    exactly: Callable[[list[_Words]], list[_Answer | None]],
    grammar: Grammar,
    sentences: Iterable[Sentence],
    prune: float,
    with_brackets: bool,
    threads: int | None,
    progress: Progress | None,
) -> list[_Answer | None]:
    """What cannot be pruned is answered `exactly`, as is what pruning may have left no tree."""
    if not 0 < prune <= 1:
        raise UsageError(f"prune is {prune}; use a number above 0 and up to 1, such as 1e-7")
    every = list(Corpus.of(sentences))
    places = [at for at, words in enumerate(every) if _can_prune(words, with_brackets)]
    own = [every[at] for at in places]

    def read(first: Result, batch: Batch, places: Ints) -> Iterator[list[_Answer] | None]:
        """None if there is no tree, and no answers if pruning lost it."""
        for at, place in enumerate(places.tolist()):
            if first.log_probs[at] == -math.inf:
                yield None
                continue
            found = decode(pruned_forests(grammar, first, batch, at, prune), own[place])
            yield [] if found is None else [found]

    encoded = encode(grammar.table, own)
    coarse, query = first_pass(grammar)
    found = dict(
        zip(places, for_each(coarse, encoded, query, read, threads, progress), strict=True)
    )
    lost = [at for at in range(len(every)) if found.get(at, []) == []]
    redone = dict(zip(lost, exactly([every[at] for at in lost]) if lost else [], strict=True))
    return [each[0] if (each := found.get(at)) else redone.get(at) for at in range(len(every))]
