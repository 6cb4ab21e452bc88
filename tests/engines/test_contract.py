"""Every engine, asked every question about every kind of input, against enumerated trees.

Engines are run directly, so no second try in wide precision can hide a broken fast path.
"""

import math
import random
from collections import Counter
from functools import cache, partial

import enumerator
import numpy as np
import oracles
import pytest
from contract_cases import COMBINATIONS, SEEDS, SHAPES, case
from strategies import convergent_grammar, extreme_grammar, sentence_for
from tree_oracles import best_log_weight, unweighted_grammar

import pcfgkit as pk
from pcfgkit.engines.base import FORESTS, WORD, Query, Want
from pcfgkit.engines.choose import ENGINES, choose
from pcfgkit.engines.precision import Precision, in_precision
from pcfgkit.model.encoding import encode
from pcfgkit.simd.wide import to_float

GO_ON = np.zeros(1, bool)
TOGETHER = Want.RULE_COUNTS | Want.LEAF_POSTERIORS | Want.SPAN_POSTERIORS | Want.SPAN_INSIDES
QUESTIONS = [Want.TOTAL, TOGETHER, *Want]
ONE_WIDE = "plain", "weighted_edges", "tags"

MUST_TAKE = {
    "reference": lambda shape, kind, want: True,
    "sparse": lambda shape, kind, want: want is not Want.STATES,
    "dense": lambda shape, kind, want: (
        "dense" in shape
        and kind in (*ONE_WIDE, "span_weights", "brackets", "non_crossing")
        and not want & (Want.SPAN_INSIDES | Want.SPAN_OUTSIDES | Want.STATES)
    ),
    "linear": lambda shape, kind, want: (
        shape in ("right_linear", "left_linear", "hmm")
        and kind in ONE_WIDE
        and want in Want.RULE_COUNTS | Want.BEST_TREE | Want.PREFIXES | Want.STATES
    ),
    "tiled": lambda shape, kind, want: (
        shape in ("dense", "rna")
        and kind in (*ONE_WIDE, "iupac_codes")
        and want in Want.RULE_COUNTS | Want.LEAF_POSTERIORS | Want.SPAN_POSTERIORS
    ),
}
"""An engine may take more than this. A new one must take something."""


def near(expected, small=1e-10):
    return pytest.approx(expected, rel=1e-9, abs=small)


def is_defined(want, batch):
    is_free = not (batch.brackets or batch.spans)
    if want is Want.PREFIXES:
        return is_free and not batch.has_wide_edges
    return is_free or want is not Want.SPAN_OUTSIDES


def chosen(name, grammar, batch, query):
    """The engine, or None if its cost is, or if it lacks the wide precision that is asked for."""
    try:
        return choose(grammar, batch, query, name).engine
    except pk.UsageError as error:
        if "cannot take this job" not in str(error):
            raise
        return None


def codes_of(grammar, node):
    if isinstance(node, int):
        return (-2 - node,)
    tag = len(grammar.rules) + grammar.nonterminals.index(node.symbol)
    below = (code for child in node.children for code in codes_of(grammar, child))
    return (tag if node.rule is None else node.rule, *below)


def with_edges(codes):
    """A plain word's edge is its position."""
    positions = iter(range(len(codes)))
    numbered = [(code, next(positions) if code < 0 else 0) for code in codes]
    return tuple(-2 - at if code == WORD else code for code, at in numbered)


class Truth:
    """What an example's trees say. Each method checks the sentence at one place of a result."""

    def __init__(self, grammar, example):
        self.grammar, self.example, self.given = grammar, example, example.given
        self.number = {name: at for at, name in enumerate(grammar.nonterminals)}
        self.weights = {codes_of(grammar, tree): own for tree, own in example.trees.items()}
        self.heaviest = max(self.weights.values(), default=0)
        side, size = self.given.length + 1, len(grammar.rules)
        self.counts, self.leaves = np.zeros(size + 1), Counter()
        self.nodes = np.zeros((side, side, len(self.number)))
        self.parents = np.zeros((side - 1, len(self.number)))
        for tree, chance in example.posteriors:
            for node in tree.nodes():
                self.counts[size if node.rule is None else node.rule] += chance
                self.nodes[*node[1:3], self.number[node.symbol]] += chance * (node.start < node.end)
            for edge, node in tree.leaves():
                symbol, rule = self.number[node.symbol], size if node.rule is None else node.rule
                self.leaves[edge, *((-1, size) if node.children[1:] else (symbol, rule))] += chance
                self.parents[slice(*self.given.edges[edge][:2]), symbol] += chance
        self._total = cache(lambda *own: enumerator.total_weight(grammar, self.given, *own))
        self._inside = cache(self._inside)

    def leaf_posteriors(self, result, at, query):
        found = Counter()
        for *key, chance in result.leaves[at].tolist():
            found[*key,] += chance
        keys = sorted(found | self.leaves)
        assert {key: found[key] for key in keys} == near({key: self.leaves[key] for key in keys})

    def span_posteriors(self, result, at, query):
        expected = self.nodes @ (query.columns[:, None] == np.arange(query.width))
        assert result.spans[at].posteriors == near(expected)

    def _inside(self, symbol, start, end):
        """Brackets and pairs count if they are within the span or cross it, but not around it."""
        given = self.given
        brackets = [own for own in given.brackets if start < own[0] < end or start < own[1] < end]
        pairs = given.pairs and [own for own in given.pairs if any(start <= at < end for at in own)]
        own = given._replace(brackets=brackets, pairs=pairs)
        return sum(enumerator.weight_of(t, own) for t in self.example.subtrees[symbol, start, end])

    def span_insides(self, result, at, query):
        """Unless every value is asked for, a symbol that no tree has there may be left out."""
        for start, end in np.transpose(np.triu_indices(self.given.length + 1, 1)).tolist():
            cell = np.array([start]), np.array([end]), np.arange(query.width)
            for column, found in enumerate(to_float(result.spans[at].wide_inside(*cell))):
                symbols = np.flatnonzero(query.columns == column)
                own = [self._inside(self.grammar.nonterminals[s], start, end) for s in symbols]
                is_used = self.nodes[start, end, symbols] > 0
                least = sum(own) if query.wide else np.dot(own, is_used)
                assert found == near(np.clip(found, least, sum(own)), 1e-14), (start, end, column)

    def span_outsides(self, result, at, query):
        outside, length = (
            to_float(in_precision(result.spans[at].outside, Precision.WIDE)),
            self.given.length,
        )
        rng = random.Random(length)
        for _ in range(4 * bool(length)):
            span, symbol = sorted(rng.sample(range(length + 1), 2)), rng.choice([*self.number])
            expected = self._total(length, False, (symbol, *span))
            assert outside[*span, self.number[symbol]] == near(expected, 0), (symbol, span)

    def entropy(self, result, at, query):
        expected = -sum(chance * math.log(chance) for _, chance in self.example.posteriors)
        assert result.entropies[at] == near(expected, 1e-8)

    def best_tree(self, result, at, query):
        codes = with_edges(result.trees[at].tolist())
        assert (self.weights[codes] if codes else 0) == near(self.heaviest, 0)

    def best_forest(self, result, at, query):
        if self.weights:
            self._check_forest(result.forests[at], self.heaviest, np.max)
            forest, codes = result.forests[at], []
            pending = [forest.root]
            while pending:
                assert len(codes) < 1000
                step = forest.options(pending[0]).step(forest.best(pending[0]))
                codes, pending = [*codes, *step.codes], [*step.items, *pending[1:]]
            assert self.weights[with_edges(codes)] == near(self.heaviest, 0)

    def summed_forest(self, result, at, query):
        if self.weights:
            self._check_forest(result.forests[at], self.example.total, np.logaddexp.reduce)

    def _check_forest(self, forest, whole, plus):
        """Each tree that is not very light is there once, and weighs what its choices say."""
        found, least, pending = {}, 1e-6 * self.heaviest, [((), (forest.root,), whole)]

        @cache
        def choices(item):
            logs, step = forest.options(item)
            assert logs == sorted(logs, reverse=True)
            return [(step(at), math.exp(log - plus(logs))) for at, log in enumerate(logs)]

        while pending:
            codes, items, weight = pending.pop()
            if not items:
                assert with_edges(codes) not in found
                found[with_edges(codes)] = weight
                continue
            for step, share in choices(items[0]):
                if weight * share > least:
                    pending.append((codes + step.codes, step.items + items[1:], weight * share))
        assert found == near({k: v for k, v in self.weights.items() if v > least}, 0)

    def prefixes(self, result, at, query):
        expected = [self._total(end + 1, True) for end in range(self.given.length)]
        assert np.exp(result.prefixes[at]) == near([*expected, self.example.total], 0)

    def states(self, result, at, query):
        emitters = {r.parent for r in self.grammar.rules if any(c.is_word for c in r.children)}
        expected = self.parents[:, sorted(self.number[name] for name in emitters)]
        assert result.states[at] == near(expected)


def check(result, truths, batch, query):
    want = query.want
    is_best = want in (Want.BEST_TREE, Want.BEST_FOREST)
    totals = [each.heaviest if is_best else each.example.total for each in truths]
    assert np.exp(result.log_probs) == near(totals, 0)
    if result.covered is not None:  # Or else `exact` would redo the job.
        assert result.covered == near(batch.lengths * batch.repeats * np.sign(totals))
    if Want.RULE_COUNTS in want:
        counts = np.zeros_like(truths[0].counts)
        for uses in result.all_uses():
            np.add.at(counts, *uses)
        assert counts[:-1] == near((batch.repeats @ [each.counts for each in truths])[:-1])
    for each in want & ~Want.RULE_COUNTS:
        for at, truth in enumerate(truths):
            getattr(truth, each.name.lower())(result, at, query)


@cache
def truths_of(shape, kind, seed):
    grammar, examples = case(shape, kind, seed)
    return grammar, [Truth(grammar, example) for example in examples]


def queries(grammar, want):
    """Each with its precision."""
    size = len(grammar.nonterminals)
    query = Query(want)
    if want is Want.SPAN_OUTSIDES:
        return [(Query(want | Want.SPAN_INSIDES, np.arange(size), size, wide=True), Precision.WIDE)]
    if want is TOGETHER:  # Columns that sum symbols, and leave some out.
        query = Query(want, (np.arange(size) + 1) % 3 - 1, 2)
    elif want in Want.SPAN_POSTERIORS | Want.SPAN_INSIDES and want:
        query = Query(want, np.arange(size), size)
    return [(query, Precision.FLUSH), (query._replace(wide=True), Precision.WIDE)]


def put_to_the_test(name, shape, kind, seed, want):
    """Whether the engine took the job, or None if the job has no meaning."""
    grammar, truths = truths_of(shape, kind, seed)
    encoded = encode(grammar.table, [each.example.sentence for each in truths], keep_all=True)
    [batch], truths = encoded.batches, [truths[at] for at in np.argsort(encoded.place)]
    if not is_defined(want, batch):
        return None
    if want is Want.RULE_COUNTS:
        batch = batch._replace(repeats=0.5 + np.arange(len(truths)))
    size, took = 1 if want & FORESTS else len(truths), False
    for query, precision in queries(grammar, want):
        if not (engine := chosen(name, grammar, batch, query)):
            continue
        for first in range(0, len(truths), size):
            part = batch.part(first, first + size)
            try:
                check(engine.run(part, query, precision, GO_ON), truths[first:][:size], part, query)
            except Exception as error:
                inputs = "\n".join(str(each.given) for each in truths[first:][:size])
                error.add_note(f"{want}, {precision}, seed {seed}\n{grammar.to_string()}{inputs}")
                raise
        took = True
    return took


@pytest.mark.parametrize(("shape", "kind"), COMBINATIONS)
@pytest.mark.parametrize("name", ENGINES)
def test_answers_agree_with_the_trees(name, shape, kind):
    must_take, took_any = MUST_TAKE.get(name, lambda *_: False), False
    for seed in SEEDS:
        for want in QUESTIONS:
            took = put_to_the_test(name, shape, kind, seed, want)
            assert took is not False or not must_take(shape, kind, want), f"it declined {want}"
            took_any = took_any or took
    if not took_any:
        pytest.skip("not this engine's job")


@pytest.mark.parametrize("name", ENGINES)
def test_every_engine_takes_some_job(name):
    assert any(put_to_the_test(name, *each, SEEDS[0], Want.TOTAL) for each in COMBINATIONS)


@pytest.mark.parametrize("name", ENGINES)
def test_a_sentence_that_underflows_is_given_up_or_right(name):
    """The one test here with the fallback on. It fails if a `Result` hides what it lost."""
    for shape in sorted(SHAPES.keys() - {"rna"}):
        grammar, examples = case(shape, "plain", SEEDS[0])
        grammar = grammar.with_weights(grammar.weights * 1e-200)
        sentences = [each.sentence for each in examples]
        [batch] = encode(grammar.table, sentences).batches
        if chosen(name, grammar, batch, Query(Want.TOTAL)):
            expected = [oracles.log_prob(grammar, words) for words in sentences]
            assert pk.log_prob(grammar, sentences, layout=name) == near(expected), shape


def exact_answer(name, grammar, words, want):
    """None if the engine declines."""
    [batch], query = encode(grammar.table, [words], keep_all=True).batches, Query(want, wide=True)
    engine = chosen(name, grammar, batch, query)
    return engine and engine.run(batch, query, Precision.WIDE, GO_ON)


@pytest.mark.parametrize("make", [convergent_grammar, extreme_grammar, unweighted_grammar])
@pytest.mark.parametrize("name", ["sparse", "reference"])
def test_heavy_cycles_and_extreme_weights_are_summed_or_rightly_refused(name, make):
    for rng in map(random.Random, range(40)):
        grammar = make(rng)
        words = sentence_for(rng, grammar, longest=3)
        ask = partial(exact_answer, name, grammar, words)
        if not oracles.is_refused(oracles.best_diverges(grammar), ask, Want.BEST_TREE):
            best = ask(Want.BEST_TREE)
            assert best.log_probs[0] == near(best_log_weight(grammar, words))
            if len(codes := best.trees[0]):
                assert np.log(grammar.weights[codes[codes >= 0]]).sum() == near(best.log_probs[0])
        if oracles.is_refused(oracles.diverges(grammar), ask, Want.TOTAL):
            continue
        total = oracles.log_prob(grammar, words)
        assert ask(Want.TOTAL).log_probs[0] == near(total)
        if total > -math.inf:
            # A rule's count is ∂ln Z/∂ln w, so one difference checks them all at once.
            way = np.array([rng.uniform(-1, 1) for _ in grammar.weights])
            up, down = (
                oracles.log_prob(grammar.with_weights(grammar.weights * np.exp(step * way)), words)
                for step in (1e-5, -1e-5)
            )
            slope = sum(np.append(way, 0)[r] @ n for r, n in ask(Want.RULE_COUNTS).all_uses())
            assert slope == pytest.approx((up - down) / 2e-5, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "want", "message"),
    [
        ("S -> A [1]\nA -> A [1] | 'a' [1]", Want.TOTAL, "cycles through A weigh"),
        ("S -> A [1]\nA -> A [2] | 'a' [1]", Want.BEST_TREE, "^A can gain"),
        ("S -> 'a' E [1]\nE -> E E [0.6] | [0.5]", Want.TOTAL, "^E can derive the empty"),
        ("S -> 'a' E [1]\nE -> E E [0.5] | [0.5]", Want.RULE_COUNTS, "no finite expected size"),
        ("S -> S S [1] | 'a' [1]", Want.PREFIXES, "infinite total weight"),
        ("S -> S 'a' [1] | 'a' [1e-20]", Want.PREFIXES, "infinite total weight"),
    ],
)
@pytest.mark.parametrize("name", ENGINES)
def test_no_engine_answers_what_diverges(name, text, want, message):
    grammar = pk.Grammar.from_string(text)
    assert {
        Want.BEST_TREE: oracles.best_diverges,
        Want.RULE_COUNTS: oracles.counts_diverge,
        Want.PREFIXES: oracles.mass_diverges,
    }.get(want, oracles.diverges)(grammar)

    def ask():
        [batch] = encode(grammar.table, ["a"]).batches
        if not (engine := chosen(name, grammar, batch, Query(want))):
            pytest.skip("not this engine's job")
        engine.run(batch, Query(want), Precision.FLUSH, GO_ON).all_uses()

    with pytest.raises(pk.DivergenceError, match=message):
        ask()
