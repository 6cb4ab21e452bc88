"""Bracket scores of parses against gold trees."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Set
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from pcfgkit.errors import UsageError
from pcfgkit.formats.leaves import TRACE, with_bare_words
from pcfgkit.model.tree import Tree
from pcfgkit.model.unknown import treebank_spelling
from pcfgkit.treebank.clean import ROOT, checked_trees, clean_tree, labeller
from pcfgkit.treebank.spans import Spans, count_crossing

_COLLINS_PUNCTUATION = frozenset([",", ":", ".", "``", "''"])
_COLLINS_DELETED = _COLLINS_PUNCTUATION | {"TOP", TRACE}
_PUNCTUATION = _COLLINS_PUNCTUATION | {"PU", "PUNC", "PUNCT"}
NOT_WORDS = _PUNCTUATION | {"-LRB-", "-RRB-", "$", "#", "HYPH", "NFP"}
_WRAPPERS = (ROOT, "TOP", "S1", "VROOT")
# What other parsers print for a rare word or a number.
_PLACEHOLDER = re.compile(r"<unk.*>|UNK(-.*)?|N")

_Place = tuple[int, int]


class Scores(NamedTuple):
    """Shares are in percent. Precision, recall and F1 pool the brackets of all sentences."""

    sentences: int
    parsed: int
    left_out: int
    """Sentences that EVALB skips or reports as errors. Otherwise none is left out."""
    precision: float
    recall: float
    f1: float
    unlabelled_precision: float
    unlabelled_recall: float
    unlabelled_f1: float
    sentence_f1: float
    """The mean unlabelled F1 of grammar induction, without one-word and whole-sentence spans."""
    exact_match: float
    non_crossing: float
    """The share of test brackets that cross no gold bracket."""
    average_crossing: float
    no_crossing: float
    """The share of sentences with no crossing bracket."""
    two_or_fewer_crossing: float
    tagging_accuracy: float
    matched_brackets: int
    gold_brackets: int
    test_brackets: int


class LabelRecall(NamedTuple):
    """Of the gold spans that `sentence_f1` counts, those with one label."""

    label: str
    spans: int
    recall: float
    """The percentage of them that the test trees have, under any label."""


def evaluate(
    gold: Iterable[Tree],
    test: Iterable[Tree | None],
    *,
    max_length: int | None = None,
    max_words: int | None = None,
    punctuation: Collection[str] | None = None,
    evalb: bool = False,
    keep_labels: bool = False,
) -> Scores:
    """Score each test tree against its gold tree. None, or a tree of no words, is a missing parse.

    Roots and preterminals never count, and a missing parse misses every gold bracket.

    Args:
        max_length: Score only sentences of up to this many words, punctuation included.
        max_words: The same without the punctuation, as is usual for grammar induction.
        punctuation: The gold tags whose words are ignored, in place of the usual ones.
        evalb: Follow EVALB with COLLINS.prm instead, which counts roots not labelled TOP, and
            leaves out missing parses and those that tag other words as punctuation.
        keep_labels: Compare whole labels, with their function tags and indices.
    """
    return evaluate_by_label(
        gold,
        test,
        max_length=max_length,
        max_words=max_words,
        punctuation=punctuation,
        evalb=evalb,
        keep_labels=keep_labels,
    )[0]


def evaluate_by_label(
    gold: Iterable[Tree],
    test: Iterable[Tree | None],
    *,
    max_length: int | None = None,
    max_words: int | None = None,
    punctuation: Collection[str] | None = None,
    evalb: bool = False,
    keep_labels: bool = False,
) -> tuple[Scores, list[LabelRecall]]:
    """As `evaluate`, and with the recall of each gold label, the commonest first."""
    if evalb and punctuation is not None:
        raise UsageError("EVALB has its own punctuation tags; give only one of the two options")
    not_words, ignored = tags_or(punctuation, NOT_WORDS), tags_or(punctuation, _PUNCTUATION)
    sums: Counter[str] = Counter()
    sentence_f1s, wanted, found = [], Counter[str](), Counter[str]()
    golds, tests = _paired(gold, test)
    bare_tests = cache(lambda: with_bare_words(tests, "the test trees"))

    def bare_test(number: int) -> Tree:
        return bare_tests()[number - 1]

    for number, (right, parse) in enumerate(zip(golds, tests, strict=True), 1):
        truth = _as_evalb_reads(right) if evalb else _cleaned(right, keep_labels)
        if max_length is not None and len(truth.words) > max_length:
            continue
        if max_words is not None and sum(tag not in not_words for tag in truth.tags) > max_words:
            continue
        if evalb:
            guess = _as_evalb_reads(parse)
            if guess.words != truth.words:
                guess = _as_evalb_reads(bare_test(number))
            is_parsed = bool(guess.words)
            truth, guess = (_as_evalb_scores(each, keep_labels) for each in (truth, guess))
        else:
            is_parsed, truth, guess = _matched(truth, right, parse, bare_test, number, keep_labels)
            truth, guess = _without_roots(truth, guess)
        sums.update(sentences=1, parsed=is_parsed)
        if evalb and (not guess.words or truth.words != guess.words):
            sums["left_out"] += 1
            continue
        spoken = _ignoring(not_words, truth, guess)
        if len(spoken[0].words) > 1:
            right_spans, test_spans = map(_inner_spans, spoken)
            sentence_f1s.append(_sentence_f1(right_spans.keys(), test_spans.keys(), is_parsed))
            for span, labels in right_spans.items():
                wanted.update(labels)
                found.update(labels if span in test_spans else ())
        if not evalb:
            truth, guess = _ignoring(ignored, truth, guess)
        sums.update(_tally(truth.relabelled(_merged), guess.relabelled(_merged), is_parsed))
    commonest = sorted(wanted.items(), key=lambda each: (-each[1], each[0]))
    recalls = [LabelRecall(label, spans, 100 * found[label] / spans) for label, spans in commonest]
    return _scores(sums, sentence_f1s), recalls


def tags_or(tags: Collection[str] | None, default: Collection[str]) -> Collection[str]:
    """The tags, which may be one string with spaces between, or the default for None."""
    return default if tags is None else tags.split() if isinstance(tags, str) else tags


def _paired(gold: Iterable[Tree], test: Iterable[Tree | None]) -> tuple[list[Tree], list[Tree]]:
    golds = list(checked_trees(gold))
    tests = list(checked_trees(Tree("") if tree is None else tree for tree in test))
    if len(golds) != len(tests):
        raise UsageError(
            f"there are {len(golds):,} gold trees but {len(tests):,} test trees; give one for "
            "each, with (()) in a file or None in Python for a sentence that has no parse"
        )
    return golds, tests


def _cleaned(tree: Tree, keep_labels: bool) -> Spans:
    return Spans.of(clean_tree(tree, keep_labels=keep_labels, keep_repeats=True))


def _with_every_leaf(tree: Tree, keep_labels: bool) -> Spans:
    whole, label_of = Spans.of(tree), labeller(keep_labels)
    return whole.relabelled(label_of)._replace(tags=[*map(label_of, whole.tags)])


def _as_evalb_reads(tree: Tree) -> Spans:
    whole = Spans.of(tree)
    return whole.without([TRACE], whole.tags)


def _as_evalb_scores(whole: Spans, keep_labels: bool) -> Spans:
    cut = whole.without(_COLLINS_DELETED, whole.tags)
    if not keep_labels:
        cut = cut.relabelled(lambda label: re.split("[-=]", label)[0])
    return cut._replace(brackets=[each for each in cut.brackets if each[2] not in _COLLINS_DELETED])


def _merged(label: str) -> str:
    return "ADVP" if label == "PRT" else label


def _matched(
    truth: Spans,
    gold: Tree,
    test: Tree,
    bare: Callable[[int], Tree],
    number: int,
    keep_labels: bool,
) -> tuple[bool, Spans, Spans]:
    """Whether the sentence has a parse, and both trees over the same words.

    A parser's leaves are all words, whatever they look like; a treebank's need cleaning. The test
    tree may be either, and the gold words tell which.
    """
    whole = _with_every_leaf(test, keep_labels)
    if not (whole.words or truth.words):
        return True, truth, truth._replace(brackets=[])
    with suppress(UsageError):
        return True, *_aligned(truth, whole, number)
    guess = _cleaned(bare(number), keep_labels)
    try:
        return True, *_aligned(truth, guess, number)
    except UsageError:
        if whole.words:
            with suppress(UsageError):
                return True, *_aligned(_with_every_leaf(gold, keep_labels), whole, number)
        if guess.words:
            raise
    return False, truth, Spans(truth.words, [""] * len(truth.words), [])


def _aligned(gold: Spans, test: Spans, number: int) -> tuple[Spans, Spans]:
    """Both over the same words. A parser may have split those that hold spaces."""
    if gold.words == test.words:
        return gold, test
    if test.words in (gold.tags, [*map(treebank_spelling, gold.tags)]):  # A parse of the tags.
        return gold, test._replace(tags=gold.tags)
    gold, test = (
        each.respelt([treebank_spelling(word)] for word in each.words) for each in (gold, test)
    )
    if gold.words != test.words:
        gold, test = (
            each.respelt(word.split() or [word] for word in each.words) for each in (gold, test)
        )
    if len(gold.words) != len(test.words):
        raise _mismatch(number, f"has {len(gold.words)} words", f"has {len(test.words)}")
    for was, now in zip(gold.words, test.words, strict=True):
        if was.casefold() != now.casefold() and not _PLACEHOLDER.fullmatch(now):
            raise _mismatch(number, f"has {was!r:.60}", f"has {now!r:.60}")
    return gold, test


def _mismatch(number: int, gold: str, test: str) -> UsageError:
    return UsageError(
        f"gold tree {number} {gold} where the test tree {test}; "
        "parse the gold trees' own words, in order (pcfgkit convert GOLD --to sentences)"
    )


def _without_roots(gold: Spans, test: Spans) -> tuple[Spans, Spans]:
    """If only one tree is wrapped in a ROOT, the node inside that is its root too."""
    is_bare = any(each.brackets and each.brackets[0][2] not in _WRAPPERS for each in (gold, test))

    def rootless(tree: Spans) -> Spans:
        top = tree.brackets[:2]
        is_wrapped = len(top) == 2 and top[0][2] in _WRAPPERS and top[0][:2] == top[1][:2]
        return tree._replace(brackets=tree.brackets[2 if is_bare and is_wrapped else 1 :])

    return rootless(gold), rootless(test)


def _ignoring(tags: Collection[str], gold: Spans, test: Spans) -> tuple[Spans, Spans]:
    return gold.without(tags, gold.tags), test.without(tags, gold.tags)


def _inner_spans(tree: Spans) -> dict[_Place, set[str]]:
    """The labels on each span of more than one word and less than the sentence."""
    spans: dict[_Place, set[str]] = {}
    for start, end, label in tree.brackets:
        if 1 < end - start < len(tree.words):
            spans.setdefault((start, end), set()).add(label)
    return spans


def _sentence_f1(wanted: Set[_Place], found: Set[_Place], is_parsed: bool) -> float:
    """As Kim, Dyer and Rush (2019) score a sentence."""
    total = len(wanted) + len(found)
    return 2 * len(wanted & found) / total if total else float(is_parsed)


def _tally(gold: Spans, test: Spans, is_parsed: bool) -> dict[str, int]:
    matched = (Counter(gold.brackets) & Counter(test.brackets)).total()
    wanted, found = (Counter(bracket[:2] for bracket in each.brackets) for each in (gold, test))
    crossing = count_crossing(gold.brackets, test.brackets, len(gold.words))
    return {
        "gold": len(gold.brackets),
        "test": len(test.brackets),
        "matched": matched,
        "unlabelled": (wanted & found).total(),
        "exact": is_parsed and matched == len(gold.brackets) == len(test.brackets),
        "crossing": crossing,
        "no_crossing": is_parsed and crossing == 0,
        "few_crossing": is_parsed and crossing <= 2,
        "words": len(gold.words),
        "tagged": sum(_merged(a) == _merged(b) for a, b in zip(gold.tags, test.tags, strict=True)),
    }


def _scores(sums: Counter[str], sentence_f1s: list[float]) -> Scores:
    def percent(part: float, whole: float) -> float:
        return 100 * part / whole if whole else 0.0

    def accuracy(matched: int) -> tuple[float, float, float]:
        precision, recall = percent(matched, sums["test"]), percent(matched, sums["gold"])
        return precision, recall, 2 * precision * recall / (precision + recall) if matched else 0.0

    scored = sums["sentences"] - sums["left_out"]
    return Scores(
        sums["sentences"],
        int(sums["parsed"]),
        sums["left_out"],
        *accuracy(sums["matched"]),
        *accuracy(sums["unlabelled"]),
        sentence_f1=percent(math.fsum(sentence_f1s), len(sentence_f1s)),
        exact_match=percent(sums["exact"], scored),
        non_crossing=percent(sums["test"] - sums["crossing"], sums["test"]),
        average_crossing=sums["crossing"] / max(scored, 1),
        no_crossing=percent(sums["no_crossing"], scored),
        two_or_fewer_crossing=percent(sums["few_crossing"], scored),
        tagging_accuracy=percent(sums["tagged"], sums["words"]),
        matched_brackets=sums["matched"],
        gold_brackets=sums["gold"],
        test_brackets=sums["test"],
    )
