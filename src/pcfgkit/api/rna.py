"""Public names: RNA."""

from pcfgkit.model.rna import Rna
from pcfgkit.rna.corpus import RnaCorpus, read_rna, rna_corpus
from pcfgkit.rna.folding import Fold, PairScores, fold, pair_scores
from pcfgkit.rna.grammars import g6

__all__ = [
    "Fold",
    "PairScores",
    "Rna",
    "RnaCorpus",
    "fold",
    "g6",
    "pair_scores",
    "read_rna",
    "rna_corpus",
]
