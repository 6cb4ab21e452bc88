"""Prunes a sentence's forest with ever finer subcategories (Petrov and Klein 2007)."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from pcfgkit.compile.blocks import passes
from pcfgkit.compile.compiled import Compiled
from pcfgkit.compile.levels import Levels, has_subcategories
from pcfgkit.errors import UsageError
from pcfgkit.inference.annotated import AnnotatedCorpus
from pcfgkit.inference.decoding.each import for_each_sentence, one_at_a_time
from pcfgkit.inference.decoding.max_rule import max_rule_tree
from pcfgkit.inference.decoding.pruned_forest import coarse_pruner, exact_pruner
from pcfgkit.inference.decoding.trees import Parse, tree_of_rules
from pcfgkit.inference.decoding.viterbi import viterbi_parse
from pcfgkit.inference.encoding import Batch, encode
from pcfgkit.inference.scores import Progress, log_prob
from pcfgkit.kernels.blocks.arrays import BlockGrammar, Forest
from pcfgkit.model.arrays import Bools, Floats, Ints
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar

PRUNE = 1e-5
# The factors of the threshold, tried in turn until some tree is left.
_RETRIES = 1.0, 1e-3, 1e-9

_Result = TypeVar("_Result")


class _Weighed(NamedTuple):
    forest: Forest
    log_prob: float
    posteriors: Floats  # As [member, edge].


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
    Then it is the max-rule tree, and its `log_prob` is summed over the subcategories.

    Args:
        viterbi: Give the heaviest derivation for any grammar, without pruning.
        prune: For subcategories, the posterior that a rule on a span needs at each coarser level;
            1e-5 by default. A sentence that this loses is parsed again with less.
    """
    if viterbi and prune is not None:
        raise UsageError("the heaviest derivation is found without pruning; drop prune or viterbi")
    if viterbi or (prune is None and not has_subcategories(grammar)):
        return viterbi_parse(grammar, sentences, threads, progress)
    corpus, levels = Corpus.of(sentences), Levels.of(grammar)

    def decode(left: _Weighed) -> tuple[Ints, float] | None:
        return max_rule_tree(levels.finer[-1], left.forest, left.posteriors)

    least = PRUNE if prune is None else prune
    _check_threshold(least)
    found, lost = _decode_pruned(decode, grammar, corpus, least, threads, progress)
    parses = [
        each and Parse(tree_of_rules(levels.unsplit, each[0], words), each[1])
        for each, words in zip(found, corpus, strict=True)
    ]
    if lost:
        redone = viterbi_parse(grammar, [corpus.sentences[at] for at in lost], threads, None)
        for at, best in zip(lost, redone, strict=True):
            parses[at] = best
    return parses


def pruned_log_prob(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    prune: float = PRUNE,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Floats:
    """A quick lower bound on `log_prob`: the weight of the trees that `parse`'s pruning leaves.

    Pruning sees only words, so sentences with brackets get their exact probabilities.
    """
    corpus = Corpus.of(sentences)
    Levels.of(grammar)  # Refuses a grammar that cannot be pruned.
    _check_threshold(prune)
    if isinstance(corpus, AnnotatedCorpus):
        return log_prob(grammar, corpus, threads=threads, progress=progress)
    found, lost = _decode_pruned(lambda f: f.log_prob, grammar, corpus, prune, threads, progress)
    log_probs = np.array([-math.inf if each is None else each for each in found])
    if lost:
        log_probs[lost] = log_prob(grammar, [corpus.sentences[at] for at in lost], threads=threads)
    return log_probs


def _check_threshold(prune: float) -> None:
    if not 0 < prune <= 1:
        raise UsageError(f"prune is {prune}; use a number above 0 and up to 1, such as 1e-7")


def _decode_pruned(
    decode: Callable[[_Weighed], _Result | None],
    grammar: Grammar,
    corpus: Corpus,
    prune: float,
    threads: int | None,
    progress: Progress | None,
) -> tuple[list[_Result | None], list[int]]:
    """Each sentence's result, and the places of those that only pruning may have left without."""
    levels = Levels.of(grammar)

    def of_one(sentence: Batch, stop: Bools) -> tuple[_Result | None] | None:
        if levels.has_probabilities:
            pruner = coarse_pruner(levels, sentence, stop)
        else:
            pruner = exact_pruner(grammar, sentence, stop)
        if pruner is None:
            return None
        for factor in _RETRIES:
            least = max(prune * factor, 1e-300)
            forest = pruner(least)
            left = forest and _finest(levels, forest, least)
            if left and left.log_prob > -math.inf and (result := decode(left)) is not None:
                return (result,)
        return (None,)

    encoded, decode_all = encode(levels.unsplit.table, corpus), one_at_a_time(of_one)
    costs = Compiled.of(levels.unsplit if levels.has_probabilities else grammar).sparse
    found = for_each_sentence(decode_all, costs, encoded, True, threads, progress)
    lost = [at for at, each in enumerate(found) if each and each[0] is None]
    return [each[0] if each else None for each in found], lost


def _finest(levels: Levels, forest: Forest, least: float) -> _Weighed:
    for members in levels.finer[:-1]:
        is_kept = _weighed(members, forest).posteriors.max(axis=0) >= least
        forest = Forest(forest.edges[is_kept], forest.roots)
    return _weighed(levels.finer[-1], forest)


def _weighed(members: list[BlockGrammar], forest: Forest) -> _Weighed:
    log_probs, rows = [], []
    for member in members:
        with passes(member, forest) as done:
            log_probs.append(done.log_probs[0])
            rows.append(done.posteriors)
    return _Weighed(forest, float(np.logaddexp.reduce(log_probs)), np.array(rows))
