"""The public names. Use them as `pcfgkit.<name>`."""

from pcfgkit.analysis.masses import total_mass
from pcfgkit.analysis.normal_form import to_cnf
from pcfgkit.diagnosis.failures import Failure, UnknownWord, diagnose
from pcfgkit.diagnosis.health import GrammarReport, check_grammar
from pcfgkit.diagnosis.pieces import Piece
from pcfgkit.diagnosis.summaries import Summary, summarize
from pcfgkit.engines.executor import ExpectedCounts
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
from pcfgkit.formats.bracketed import bracketed, read_bracketed
from pcfgkit.formats.dense import DenseArrays
from pcfgkit.formats.detection import looks_like_grammar
from pcfgkit.formats.lattices import write_lattices
from pcfgkit.formats.methods import GrammarMethods
from pcfgkit.formats.penn import read_parses, read_trees, write_trees
from pcfgkit.formats.rna import read_rna
from pcfgkit.formats.sentences import read_corpus, write_sentences
from pcfgkit.formats.sheets import Sheet, marked_regions, read_sheet
from pcfgkit.inference.chart import Cell, Chart, chart
from pcfgkit.inference.entropy import entropy
from pcfgkit.inference.generation import sample, samples
from pcfgkit.inference.incremental import NextWords, Prefix, next_words
from pcfgkit.inference.k_best import k_best, k_best_lists
from pcfgkit.inference.masked import MaskedWord, masked_log_probs, masked_words
from pcfgkit.inference.min_risk import Bracketing, min_risk_parse
from pcfgkit.inference.parse import parse, pruned_log_prob
from pcfgkit.inference.partial_trees import partial_parse
from pcfgkit.inference.posteriors import (
    SpanPosterior,
    TagPosterior,
    span_posterior_lists,
    span_posteriors,
    tag_posterior_lists,
    tag_posteriors,
)
from pcfgkit.inference.prefixes import prefix_log_probs
from pcfgkit.inference.samples import sample_lists, sample_parses
from pcfgkit.inference.scores import (
    Perplexity,
    expected_counts,
    log_prob,
    perplexity,
)
from pcfgkit.inference.states import StatePosteriors, state_posteriors
from pcfgkit.inference.surprisal import WordSurprisal, surprisal
from pcfgkit.inference.to_hmm import to_hmm
from pcfgkit.inference.trees import Parse
from pcfgkit.learn.baum_welch import HmmFit, baum_welch
from pcfgkit.learn.data import TrainingSet
from pcfgkit.learn.em import train, train_steps
from pcfgkit.learn.fit import Fit
from pcfgkit.learn.induction.recipe import induce, induce_steps
from pcfgkit.learn.settings import Settings
from pcfgkit.learn.split_merge.refine import refine, refine_steps
from pcfgkit.learn.split_merge.refinement import Refinement
from pcfgkit.learn.start import random_grammar
from pcfgkit.learn.unknown_words import with_unknown_words
from pcfgkit.model.brackets import Bracket, BracketedCorpus
from pcfgkit.model.corpus import Corpus
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.hmm import Hmm
from pcfgkit.model.lattice import Edge, Lattice
from pcfgkit.model.markov import unmarkovize
from pcfgkit.model.rna import Rna
from pcfgkit.model.rule import Rule, Symbol
from pcfgkit.model.tree import Tree
from pcfgkit.model.typed_text import tokenize
from pcfgkit.rna.corpus import RnaCorpus, rna_corpus
from pcfgkit.rna.folding import Fold, PairScores, fold, pair_scores
from pcfgkit.rna.grammars import g6
from pcfgkit.treebank.baselines import baseline_trees
from pcfgkit.treebank.bracketing import treebank_brackets
from pcfgkit.treebank.clean import clean_tree, merged_labels, tagged_words
from pcfgkit.treebank.export import export_treebank
from pcfgkit.treebank.extract import extract
from pcfgkit.treebank.scoring import LabelRecall, Scores, evaluate, evaluate_by_label
from pcfgkit.viz.curve import curve_svg
from pcfgkit.viz.page import chart_html
from pcfgkit.viz.summaries import summary_text
from pcfgkit.viz.svg import chart_svg, notebook_chart, tree_svg
from pcfgkit.viz.terminal import chart_text, tree_text

# The values know nothing of files or pictures, so those methods are attached from here.
for _name, _method in vars(GrammarMethods).items():
    if not _name.startswith("_"):
        setattr(Grammar, _name, _method)
Tree._repr_svg_, Chart._repr_svg_ = tree_svg, notebook_chart  # type: ignore[attr-defined]

__all__ = [
    "Bracket",
    "BracketedCorpus",
    "Bracketing",
    "Cell",
    "Chart",
    "Corpus",
    "DenseArrays",
    "DivergenceError",
    "Edge",
    "ExpectedCounts",
    "Failure",
    "FileError",
    "Fit",
    "Fold",
    "FormatError",
    "Grammar",
    "GrammarError",
    "GrammarReport",
    "Hmm",
    "HmmFit",
    "LabelRecall",
    "Lattice",
    "LimitError",
    "MaskedWord",
    "NextWords",
    "NoParseError",
    "PairScores",
    "Parse",
    "PcfgError",
    "Perplexity",
    "Piece",
    "Prefix",
    "Refinement",
    "Rna",
    "RnaCorpus",
    "Rule",
    "Scores",
    "Settings",
    "Sheet",
    "SpanPosterior",
    "StatePosteriors",
    "Summary",
    "Symbol",
    "TagPosterior",
    "TrainingSet",
    "Tree",
    "UnknownWord",
    "UsageError",
    "WordSurprisal",
    "baseline_trees",
    "baum_welch",
    "bracketed",
    "chart",
    "chart_html",
    "chart_svg",
    "chart_text",
    "check_grammar",
    "clean_tree",
    "curve_svg",
    "diagnose",
    "entropy",
    "evaluate",
    "evaluate_by_label",
    "expected_counts",
    "export_treebank",
    "extract",
    "fold",
    "g6",
    "induce",
    "induce_steps",
    "k_best",
    "k_best_lists",
    "log_prob",
    "looks_like_grammar",
    "marked_regions",
    "masked_log_probs",
    "masked_words",
    "merged_labels",
    "min_risk_parse",
    "next_words",
    "pair_scores",
    "parse",
    "partial_parse",
    "perplexity",
    "prefix_log_probs",
    "pruned_log_prob",
    "random_grammar",
    "read_bracketed",
    "read_corpus",
    "read_parses",
    "read_rna",
    "read_sheet",
    "read_trees",
    "refine",
    "refine_steps",
    "rna_corpus",
    "sample",
    "sample_lists",
    "sample_parses",
    "samples",
    "span_posterior_lists",
    "span_posteriors",
    "state_posteriors",
    "summarize",
    "summary_text",
    "surprisal",
    "tag_posterior_lists",
    "tag_posteriors",
    "tagged_words",
    "to_cnf",
    "to_hmm",
    "tokenize",
    "total_mass",
    "train",
    "train_steps",
    "tree_svg",
    "tree_text",
    "treebank_brackets",
    "unmarkovize",
    "with_unknown_words",
    "write_lattices",
    "write_sentences",
    "write_trees",
]
