"""Public names: corpora, treebanks and scoring."""

from pcfgkit.formats.penn import read_parses, write_trees
from pcfgkit.formats.sentences import write_sentences
from pcfgkit.model.markov import unmarkovize
from pcfgkit.treebank.baselines import baseline_trees
from pcfgkit.treebank.clean import tagged_words
from pcfgkit.treebank.export import export_treebank
from pcfgkit.treebank.scoring import Scores, evaluate

__all__ = [
    "Scores",
    "baseline_trees",
    "evaluate",
    "export_treebank",
    "read_parses",
    "tagged_words",
    "unmarkovize",
    "write_sentences",
    "write_trees",
]
