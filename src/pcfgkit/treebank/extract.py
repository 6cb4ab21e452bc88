"""A treebank's grammar: by relative frequency, Markovised and smoothed to parse new text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from pcfgkit.errors import UsageError
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import in_context, part_of, pooled
from pcfgkit.model.rule import Rule, Symbol
from pcfgkit.model.short_rules import FRAGMENTS
from pcfgkit.model.tree import Tree, collector_paused
from pcfgkit.model.unknown import ANY_WORD
from pcfgkit.treebank.lexicon import with_unknown_words
from pcfgkit.treebank.nodes import Node, count_nodes

_VERTICAL = 3
_HORIZONTAL = 2
# A tag in context keeps its own count of a word only from this many uses.
_FEWEST_USES_IN_CONTEXT = 3
# What a symbol leaves to its pool, for each distinct rule that it has.
_BACK_OFF = 0.1
_LEAST_SHARE_OF_CONTEXT = 1e-4
_LEAST_SHARE_OF_SIBLINGS = 1e-4
_ANYWHERE = ("<any>",)

_Context = tuple[str, tuple[str, ...]]


@collector_paused()
def extract(
    trees: Iterable[Tree],
    *,
    plain: bool = False,
    vertical: int | None = None,
    horizontal: int | None = None,
    unknown_words: bool | None = None,
    start: str | None = None,
    keep_labels: bool = False,
) -> Grammar:
    """The grammar of the trees after `clean_tree`, by default set to parse new text best.

    Args:
        plain: Give the treebank's own rules, each with its share of its parent's uses. This turns
            off smoothing, and each of the next three options that is not given.
        vertical: How many labels a symbol records: 1 is its own, 2 adds its parent's, and so on.
        horizontal: Binarise rules, remembering this many of the children already made.
        unknown_words: Add classes for unseen words, and let rare words take unseen tags.
        start: The start symbol, if not the label of the roots (or ROOT, if they differ).
        keep_labels: Keep function tags and indices, so that `NP-SBJ` is not `NP`.
    """
    if vertical is None:
        vertical = 1 if plain else _VERTICAL
    if horizontal is None and not plain:
        horizontal = _HORIZONTAL
    if vertical < 1 or (horizontal or 0) < 0:
        raise UsageError("give a vertical order of 1 or more and a horizontal order of 0 or more")
    root, nodes = count_nodes(trees, vertical - 1, keep_labels)
    tags: Counter[Node] = Counter()
    if not plain if unknown_words is None else unknown_words:
        tags.update({node: count for node, count in nodes.items() if node.word is not None})
    phrases = nodes - tags
    counts = _RuleCounts(set() if plain else _rare_contexts(nodes, vertical))
    if not plain and horizontal:
        counts.forget_rare_siblings(phrases, horizontal, _LEAST_SHARE_OF_SIBLINGS * nodes.total())
    for node, count in phrases.items():
        below = (node.label, *node.ancestors)[: vertical - 1]
        counts.add_node(counts.symbol(node.label, node.ancestors), node, count, below, horizontal)
    counts.add_lexicon(tags, has_pools=vertical > 1 or not plain)
    if not plain:
        counts.add_back_off(phrases)
        counts.add_alias(start or root, start or root)
        counts.add_fragments(start or root, nodes, unknown_words is not False and not tags)
    return Grammar.from_rules(counts.rules(root), start).normalized()


def _rare_contexts(nodes: Counter[Node], vertical: int) -> set[_Context]:
    """The labels with ancestors that are too rare to be worth their furthest ancestor."""
    uses: Counter[_Context] = Counter()
    for node, count in nodes.items():
        if len(node.ancestors) == vertical - 1 > 1:
            uses[node.label, node.ancestors] += count
    fewest = _LEAST_SHARE_OF_CONTEXT * nodes.total()
    return {context for context, count in uses.items() if count < fewest}


def _parts(symbol: str, node: Node, horizontal: int) -> Iterator[list[str]]:
    """After each child but the last two, the symbols for the rest, from most siblings to none."""
    # Words are not remembered by name, as a symbol cannot hold every character.
    labels = ["<word>" if isinstance(child, str) else child[0] for child in node.children]
    for made in range(1, len(labels) - 1):
        yield [
            part_of(symbol, labels[first:made])
            for first in range(max(made - horizontal, 0), made + 1)
        ]


class _RuleCounts:
    def __init__(self, rare_contexts: set[_Context]) -> None:
        self._rare_contexts = rare_contexts
        self._rare_parts: set[str] = set()
        self._counts: defaultdict[str, defaultdict[tuple[Symbol, ...], float]] = defaultdict(
            lambda: defaultdict(float)
        )

    def symbol(self, label: str, ancestors: tuple[str, ...]) -> str:
        is_rare = (label, ancestors) in self._rare_contexts
        return in_context(label, ancestors[:-1] if is_rare else ancestors)

    def forget_rare_siblings(self, phrases: Counter[Node], horizontal: int, fewest: float) -> None:
        uses: Counter[str] = Counter()
        for node, count in phrases.items():
            for parts in _parts(self.symbol(node.label, node.ancestors), node, horizontal):
                uses.update(dict.fromkeys(parts[:-1], count))
        self._rare_parts = {part for part, count in uses.items() if count < fewest}

    def add_node(
        self, symbol: str, node: Node, count: float, below: tuple[str, ...], horizontal: int | None
    ) -> None:
        children = [
            Symbol(child, True) if isinstance(child, str) else Symbol(self.symbol(child[0], below))
            for child in node.children
        ]
        parent, made = symbol, 0
        if horizontal is not None:
            for made, parts in enumerate(_parts(symbol, node, horizontal), 1):
                rest = next(part for part in parts if part not in self._rare_parts)
                self._counts[parent][children[made - 1], Symbol(rest)] += count
                parent = rest
        self._counts[parent][tuple(children[made:])] += count

    def add_lexicon(self, tags: Counter[Node], has_pools: bool) -> None:
        """A tag in context leaves its rare words, and all unseen ones, to the pool of that tag."""
        seen: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for node, count in tags.items():
            seen[str(node.word)][node.label] += count
            if has_pools:
                symbol = self.symbol(node.label, node.ancestors)
                kept = count - 1 if count >= _FEWEST_USES_IN_CONTEXT else 0
                self._counts[symbol][Symbol(pooled(node.label)),] += count - kept
                if kept:
                    self._counts[symbol][Symbol(str(node.word), True),] += kept
        for word, counts in with_unknown_words(seen).items():
            for tag, weight in counts.items():
                parent = pooled(tag) if has_pools else tag
                self._counts[parent][Symbol(word, True),] += weight

    def add_back_off(self, phrases: Counter[Node]) -> None:
        """Let a phrase fall back on a small grammar that knows no ancestors and no siblings."""
        for node, count in phrases.items():
            self.add_node(pooled(node.label), node, count, _ANYWHERE, horizontal=0)
        for symbol, label in {self.symbol(*node[:2]): node.label for node in phrases}.items():
            rules = self._counts[symbol]
            rules[Symbol(pooled(label)),] += _BACK_OFF * len(rules)
        for label in dict.fromkeys(
            c[0] for node in phrases for c in node.children if isinstance(c, tuple)
        ):
            self.add_alias(in_context(label, _ANYWHERE), label)

    def add_alias(self, symbol: str, label: str) -> None:
        """Let a symbol that has no rules stand for the label in any context."""
        if symbol not in self._counts and pooled(label) in self._counts:
            self._counts[symbol][Symbol(pooled(label)),] = 1

    def add_fragments(self, start: str, nodes: Counter[Node], needs_any_word: bool) -> None:
        """As a last resort, let the start be a row of any nodes, and of words that have no tag."""
        if start not in self._counts:
            return
        row, piece = Symbol(part_of(start, ["<row>"])), Symbol(part_of(start, ["<fragment>"]))
        self._counts[start][row,] = FRAGMENTS * sum(self._counts[start].values())
        self._counts[row.name].update({(piece,): 1, (row, piece): 1})
        pieces = self._counts[piece.name]
        for node, count in nodes.items():
            for child in node.children:
                if isinstance(child, tuple):
                    pieces[Symbol(in_context(child[0], _ANYWHERE)),] += count
                elif node.word is None:
                    pieces[Symbol(child, True),] += count
                elif in_context(node.label, _ANYWHERE) not in self._counts:  # A root as a tag.
                    pieces[Symbol(pooled(node.label)),] += count
        if needs_any_word:
            pieces[Symbol(ANY_WORD, True),] += 1

    def rules(self, first: str) -> Iterable[Rule]:
        """Grouped by parent, the most frequent first."""
        for parent in sorted(self._counts, key=lambda parent: parent != first):
            for children, count in sorted(self._counts[parent].items(), key=lambda item: -item[1]):
                yield Rule(parent, children, count)
