"""A treebank binarised: its unsplit grammar, and its trees as that grammar's edges."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import count

import numpy as np

from pcfgkit.engines.subcategories.arrays import EDGE, UNIT, Forest
from pcfgkit.errors import GrammarError
from pcfgkit.model.arrays import Floats, Ints, ranges
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import Subcategory, part_of
from pcfgkit.model.short_rules import ShortRules
from pcfgkit.model.tree import Tree, collector_paused
from pcfgkit.model.unknown import composed
from pcfgkit.treebank.lexicon import with_unknown_words
from pcfgkit.treebank.nodes import rooted_trees

_Rule = tuple[int, int, int] | tuple[int, str]
"""A parent with its two children, of which the left may be `_MISSING`; or with its word."""
_Node = tuple[int, int, int]
"""An item, its category and its height."""

_START, _MISSING = 0, -1
_NO_NODE = UNIT, _MISSING, 0


class Backbone:
    """Category 0 is the root, which is never split. Each parent's rules are together, words first.

    The grammar's weights are counts that allow for unknown words, and `uses` are the true counts.
    """

    @collector_paused()
    def __init__(self, trees: Iterable[Tree], keep_labels: bool = False, siblings: int = 0) -> None:
        nodes, (start, roots) = _Binariser(siblings), rooted_trees(trees, keep_labels)
        self._ends = np.unique([UNIT, *map(nodes.add_tree, roots)])
        if not nodes.rules:
            raise GrammarError("the treebank has no words; give trees such as (S (N Owls))")
        self.categories = [start, *nodes.categories]
        uses = Counter(nodes.rules)
        rules = sorted(_with_unknown_words(uses).items(), key=lambda r: (r[0][0], len(r[0])))
        self.grammar = self._grammar(rules)
        self.uses: Floats = np.array([uses[rule] for rule, _ in rules], float)
        number = {rule: place for place, (rule, _) in enumerate(rules)}
        self._rule = np.array([0, *map(number.__getitem__, nodes.rules)])
        self._links = np.array([_NO_NODE, *nodes.links]).T

    def _grammar(self, rules: list[tuple[_Rule, float]]) -> Grammar:
        words = defaultdict[str, int](count(-1, -1).__next__)
        codes = [
            (rule[0], 0, words[rule[1]]) if len(rule) == 2 else (rule[0], max(rule[1], 0), rule[2])
            for rule, _ in rules
        ]
        short = ShortRules(np.transpose(codes), np.array([weight for _, weight in rules]))
        start, *others = self.categories
        names = [start, *(Subcategory(name, "").symbol for name in others)]
        return Grammar(short.table(names, list(words)), short.weights, start=start)

    def digest(self) -> str:
        table = self.grammar.table
        digest = hashlib.sha256(ascii((table.nonterminals, table.words)).encode())
        for array in table.parents, table.children, self._rule, self._links:
            digest.update(array.tobytes())
        return digest.hexdigest()

    @property
    def tree_sizes(self) -> Ints:
        return np.diff(self._ends)

    def forest(self, trees: Ints) -> Forest:
        """These trees' edges, by height and then rule, so that a rule's block stays in cache."""
        nodes = ranges(self._ends[trees] + 1, self.tree_sizes[trees])
        left, right, height = self._links
        nodes = nodes[np.argsort(height[nodes] * len(self.uses) + self._rule[nodes], kind="stable")]
        item = np.zeros(len(height), np.int64)
        item[nodes] = np.arange(len(nodes)) + 1
        edges = np.empty(len(nodes), EDGE)
        edges["parent"], edges["rule"] = item[nodes], self._rule[nodes]
        edges["left"], edges["right"] = item[left[nodes]], item[right[nodes]]
        return Forest(edges, item[self._ends[trees + 1]])


def _with_unknown_words(uses: Counter[_Rule]) -> dict[_Rule, float]:
    weights: dict[_Rule, float] = {rule: used for rule, used in uses.items() if len(rule) == 3}
    seen: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for rule, used in uses.items():
        if len(rule) == 2:
            seen[rule[1]][rule[0]] = used
    for word, tags in with_unknown_words(seen).items():
        weights.update({(tag, word): weight for tag, weight in tags.items()})
    return weights


class _Binariser:
    """Joins a node's children from the right, under a part symbol for each label and last siblings.

    A node that covers no words is left out. A word that has siblings, or is right under the root,
    gets a hidden tag.
    """

    def __init__(self, siblings: int) -> None:
        self._siblings, self._labels = siblings, dict[int, str]()
        self.categories = defaultdict[str, int](count(_START + 1).__next__)
        self.rules: list[_Rule] = []
        self.links: list[tuple[int, int, int]] = []
        """Per node, its children's items and its height."""

    def add_tree(self, tree: Tree) -> int:
        """Returns the last item so far, which is the root's unless the tree has no words."""
        children = [c.fold(self._node) if isinstance(c, Tree) else c for c in tree.children]
        self._node(tree.label, children, is_root=True)
        return len(self.rules)

    def _node(self, label: str, children: list[_Node | str], is_root: bool = False) -> _Node:
        children = [child for child in children if child is not _NO_NODE]
        if not children:
            return _NO_NODE
        category = _START if is_root else self.categories[label]
        self._labels[category] = label
        if len(children) == 1 and isinstance(children[0], str) and not is_root:
            return self._word(category, children[0])
        *nodes, right = (
            self._bare_word(label, child) if isinstance(child, str) else child for child in children
        )
        for made in range(len(nodes) - 1, 0, -1):
            siblings = nodes[max(made - self._siblings, 0) : made]
            before = [self._labels.get(node[1], "<leaf>") for node in siblings]
            right = self._join(self.categories[part_of(label, before)], nodes[made], right)
        return self._join(category, nodes[0] if nodes else _NO_NODE, right)

    def _bare_word(self, label: str, word: str) -> _Node:
        return self._word(self.categories[part_of(label, ["<word>"])], word)

    def _word(self, category: int, word: str) -> _Node:
        self.rules.append((category, composed(word)))
        self.links.append((UNIT, UNIT, 0))
        return len(self.rules), category, 0

    def _join(self, category: int, left: _Node, right: _Node) -> _Node:
        height = max(left[2], right[2]) + 1
        self.rules.append((category, left[1], right[1]))
        self.links.append((left[0], right[0], height))
        return len(self.rules), category, height
