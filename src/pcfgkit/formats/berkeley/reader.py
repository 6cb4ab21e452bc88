"""The three files as one grammar of subcategories."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from itertools import count

import numpy as np

from pcfgkit.errors import FormatError
from pcfgkit.formats import files, rows
from pcfgkit.formats.berkeley import lines
from pcfgkit.formats.berkeley.lines import Entry, Substate
from pcfgkit.formats.berkeley.unaries import own_weights
from pcfgkit.formats.berkeley.unseen import guessed_words
from pcfgkit.formats.files import FilePath
from pcfgkit.model.arrays import Floats, Ints, row_of_each, sum_by
from pcfgkit.model.builder import Codes, without_repeats
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import Subcategory, in_context, is_part, part_of, pooled
from pcfgkit.model.short_rules import ShortRules, fragment_rules
from pcfgkit.model.uses import expected_uses

_SIGNATURE = re.compile(r"UNK(-[A-Za-z]+)*")
_NO_WEIGHT = 1e-80  # The lexicon has 1e-87 for 0.
# For a label that is both phrase and tag. At even odds, X → X X would make trees without end.
_PHRASE_ODDS = 0.25
_ROOT = Substate(rows.ROOT, 0)
_AGAIN = "export the grammar again"

_log = logging.getLogger("pcfgkit")


def read(
    text: str, path: FilePath, start: str | None, lexicon: FilePath | None, encoding: str | None
) -> Grammar:
    source = files.source_name(path)
    lexicon = lexicon or files.beside(path, "lexicon")
    if lexicon is None:
        raise FormatError(
            f"{source} holds the Berkeley parser's rules but has no lexicon; keep the export's "
            "files together, as in g.grammar, g.lexicon and g.splits, or pass lexicon= "
            "(if it is a whole grammar, put its weights in brackets: [0.5])"
        )
    numbers = defaultdict[Substate, int](count(1).__next__, {_ROOT: 0})
    phrasal = _read_rules(text, source, numbers)
    entries = _read_lexicon(lexicon, encoding)
    words = defaultdict[str, int](count().__next__)
    lexical = _lexical_rules(entries, numbers, words)
    substates, tags = list(numbers), {entry.tag for entry in entries}
    labels = np.unique([label for label, _ in substates], return_inverse=True)[1]
    phrasal = _without_chains(phrasal, labels)
    phrases = {substates[parent].label for parent in np.unique(phrasal.codes[0]).tolist()}
    if missing := {label for label, _ in substates} - phrases - tags:
        raise FormatError(
            f"{source} and {files.source_name(lexicon)} have no rules or words for "
            f"{min(missing)!r}, so one is cut short or they are not a pair; {_AGAIN}"
        )
    if both := phrases & tags:
        _log.warning(
            "%s does not tell phrases from tags of the same label, so they share symbols: %s",
            source,
            ", ".join(sorted(both)),
        )
        is_shared = np.array([label in both for label, _ in substates])
        phrasal.weights[is_shared[phrasal.codes[0]]] *= _PHRASE_ODDS
    names = _names(substates, tags, files.beside(path, "splits"), encoding)
    seen = _grammar(names, list(words), [phrasal, lexical])
    uses = expected_uses(seen)
    guessed, symbols, weights = zip(*guessed_words(seen, uses, labels), strict=True)
    guesses = _word_rules([words[word] for word in guessed], symbols, weights)
    fragments = fragment_rules(uses * [not is_part(name) for name in names])
    names.append(Subcategory(pooled(rows.ROOT), "").symbol)
    grammar = _grammar(names, list(words), [phrasal, lexical, guesses, fragments]).normalized()
    return grammar if start is None else grammar.with_start(start)


def _read_rules(text: str, source: str, numbers: dict[Substate, int]) -> ShortRules:
    code_of = Codes(lambda name: numbers[lines.read_substate(name)]).__getitem__
    read_line = partial(lines.read_rule, rows.splitter_for(text), code_of)
    codes, weights = list[int](), []
    for (parent, *children), weight in lines.read_lines(text, source, read_line):
        if 0 not in children:
            codes += parent, *[0, *children][-2:]
            weights.append(weight)
        elif (parent, children) != (0, [0]):
            raise FormatError(f"{source} has ROOT_0 as a child; give that label another name")
    if 0 not in codes[::3]:
        raise FormatError(f"{source} has no rules for ROOT_0, so it may be cut short; {_AGAIN}")
    return ShortRules(np.reshape(codes, (-1, 3)).T, np.array(weights))


def _read_lexicon(path: FilePath, encoding: str | None) -> list[Entry]:
    source = files.source_name(path)
    entries = [
        entry
        for entry in lines.read_lines(files.read_text(path, encoding), source, lines.read_entry)
        if not _SIGNATURE.fullmatch(entry.word) and max(entry.weights) > _NO_WEIGHT
    ]
    if not entries:
        raise FormatError(f"{source} has no words; {_AGAIN}")
    return entries


def _lexical_rules(
    entries: list[Entry], numbers: dict[Substate, int], words: dict[str, int]
) -> ShortRules:
    shapes = [(tag, len(weights)) for tag, _, weights in entries]
    symbols = {
        (tag, size): np.array([numbers[Substate(tag, number)] for number in range(size)])
        for tag, size in dict.fromkeys(shapes)
    }
    return _word_rules(
        [words[entry.word] for entry in entries],
        [symbols[shape] for shape in shapes],
        [np.array(entry.weights) for entry in entries],
    )


def _word_rules(words: list[int], symbols: Sequence[Ints], weights: Sequence[Floats]) -> ShortRules:
    parents, of_rule = np.concatenate(symbols), row_of_each(np.array([*map(len, symbols)]))
    codes = np.array([parents, np.zeros_like(parents), ~np.array(words)[of_rule]])
    return ShortRules(codes, np.concatenate(weights))


def _without_chains(rules: ShortRules, labels: Ints) -> ShortRules:
    (parents, left, right), weights = rules.codes, rules.weights.copy()
    unary = left == 0
    room = 1 - sum_by(parents[~unary], weights[~unary], len(labels))
    weights[unary] = own_weights(parents[unary], right[unary], weights[unary], labels, room)
    return ShortRules(rules.codes, weights).only(np.flatnonzero(weights > 0))


def _names(
    substates: list[Substate], tags: Collection[str], splits: FilePath | None, encoding: str | None
) -> list[str]:
    sizes = {label: number + 1 for label, number in sorted(substates)}
    paths = {label: _balanced_paths(size) for label, size in sizes.items()}
    if splits is not None:
        source, text = files.source_name(splits), files.read_text(splits, encoding)
        trees = lines.read_lines(text, source, lines.read_splits)
        # A label that is both tag and phrase has two trees, and needs the larger.
        paths = {rows.ROOT: [""], **dict(sorted(trees, key=lambda tree: len(tree[1])))}
        for label, size in sizes.items():
            if len(paths.get(label, ())) < size:
                raise FormatError(
                    f"{source} lacks the substate {label}_{size - 1}; {_AGAIN}, or remove this file"
                )
    has_ancestors = any(label.endswith("^" + rows.ROOT) for label in sizes)
    categories = {label: _category(label, label in tags, has_ancestors) for label in sizes}
    named = (Subcategory(categories[label], paths[label][n]).symbol for label, n in substates[1:])
    return [rows.ROOT, *named]


def _balanced_paths(size: int) -> list[str]:
    depth = (size - 1).bit_length()
    return [f"{number:0{depth}b}" if depth else "" for number in range(size)]


def _category(label: str, is_tag: bool, has_ancestors: bool) -> str:
    """Our spelling of a label such as `NP`, `NP^S`, `@NP` or `@NP^S->_DT`."""
    if label.startswith("@") and label[1:] and not is_tag:
        node, arrow, siblings = label[1:].partition("->")
        return part_of(_category(node, True, has_ancestors), [arrow + siblings])
    rest, *ancestors = label[1:].split("^") if has_ancestors else [label[1:]]
    return in_context(label[:1] + rest, ancestors)


def _grammar(names: list[str], words: list[str], parts: list[ShortRules]) -> Grammar:
    """Repeated rules add."""
    rules = ShortRules.joined(parts)
    rules = rules.only(np.flatnonzero(rules.weights > _NO_WEIGHT))
    table, zeros = rules.table(names, words), np.zeros_like(rules.weights)
    return Grammar(*without_repeats(table, rules.weights, zeros, {})[:3], start=names[0])
