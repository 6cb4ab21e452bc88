"""The weight of every prefix of a sentence."""

from collections.abc import Iterable

from pcfgkit.analysis.masses import finite_masses, masses
from pcfgkit.engines.base import Query, Want
from pcfgkit.engines.executor import Progress, for_each
from pcfgkit.errors import UsageError
from pcfgkit.model.arrays import Floats
from pcfgkit.model.corpus import Sentence
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.simd.wide import to_log


@takes_grammar
def prefix_log_probs(grammar: Grammar, words: Sentence) -> Floats:
    """Per word, the log weight of all finite trees whose words begin with those up to it.

    It is -inf from the first word with which no tree can continue.
    """
    return prefix_logs(grammar, [words], 1, None)[0][:-1]


def prefix_logs(
    grammar: Grammar, sentences: Iterable[Sentence], threads: int | None, progress: Progress | None
) -> list[Floats]:
    """Per sentence, the log weight of each prefix and then that of the sentence itself."""
    finite_masses(grammar, "prefix probabilities")
    encoded = encode(grammar.table, sentences, keep_all=True)
    if any(each.brackets or each.spans or each.has_wide_edges for each in encoded.batches):
        raise UsageError(
            "a prefix has no probability under brackets, structures, span weights or wide edges, "
            "since those reach past it; pass the words alone"
        )
    query = Query(Want.PREFIXES)
    found = for_each(grammar, encoded, query, lambda result, *_: result.prefixes, threads, progress)
    return [each for each in found if each is not None]


def log_mass(grammar: Grammar) -> float:
    """The log weight of the empty prefix."""
    return float(to_log(masses(grammar))[grammar.start_index])
