"""Public names: grammars, scores, charts and training."""

from pcfgkit.errors import (
    DivergenceError,
    FileError,
    FormatError,
    GrammarError,
    LimitError,
    NoParseError,
    PcfgError,
    UsageError,
)
from pcfgkit.formats.penn import read_trees
from pcfgkit.formats.sentences import read_corpus
from pcfgkit.inference.chart import Cell, Chart, chart
from pcfgkit.inference.scores import (
    ExpectedCounts,
    Perplexity,
    expected_counts,
    log_prob,
    perplexity,
)
from pcfgkit.learn.em import train, train_steps
from pcfgkit.learn.fit import Fit
from pcfgkit.learn.start import random_grammar
from pcfgkit.model.corpus import Corpus
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.rule import Rule, Symbol
from pcfgkit.model.tree import Tree
from pcfgkit.treebank.clean import clean_tree
from pcfgkit.treebank.extract import extract

__all__ = [
    "Cell",
    "Chart",
    "Corpus",
    "DivergenceError",
    "ExpectedCounts",
    "FileError",
    "Fit",
    "FormatError",
    "Grammar",
    "GrammarError",
    "LimitError",
    "NoParseError",
    "PcfgError",
    "Perplexity",
    "Rule",
    "Symbol",
    "Tree",
    "UsageError",
    "chart",
    "clean_tree",
    "expected_counts",
    "extract",
    "log_prob",
    "perplexity",
    "random_grammar",
    "read_corpus",
    "read_trees",
    "train",
    "train_steps",
]
