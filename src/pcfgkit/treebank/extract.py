"""The relative-frequency grammar of a treebank."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from pcfgkit.errors import GrammarError, UsageError
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.rule import Rule, Symbol
from pcfgkit.model.tree import Tree
from pcfgkit.treebank.clean import ROOT, clean_tree


def extract(trees: Iterable[Tree]) -> Grammar:
    """The grammar in which a rule's weight is its share of its parent's uses, unbinarised.

    Trees pass through `clean_tree` first. The start symbol is the label of their roots, or ROOT
    above them if they differ. Rules are grouped by parent, the most frequent first.
    """
    roots: Counter[str] = Counter()
    uses: defaultdict[str, Counter[tuple[Symbol, ...]]] = defaultdict(Counter)
    for tree in filter(None, map(clean_tree, _checked(trees))):
        roots[tree.label] += 1
        for node in tree.subtrees():
            uses[node.label][tuple(map(_symbol, node.children))] += 1
    if not roots:
        raise GrammarError("the treebank has no trees; give at least one, such as (S (N Owls))")
    start = next(iter(roots)) if len(roots) == 1 else ROOT
    for label, count in roots.items():
        if label != start:
            uses[start][(Symbol(label),)] += count
    counts = (
        Rule(parent, children, count)
        for parent in sorted(uses, key=lambda parent: parent != start)
        for children, count in uses[parent].most_common()
    )
    return Grammar.from_rules(counts).normalized()


def _symbol(child: Tree | str) -> Symbol:
    return Symbol(child, is_word=True) if isinstance(child, str) else Symbol(child.label)


def _checked(trees: Iterable[Tree]) -> Iterable[Tree]:
    for tree in trees if isinstance(trees, Iterable) and not isinstance(trees, str) else [trees]:
        if not isinstance(tree, Tree):
            raise UsageError(f"{tree!r:.80} is not a Tree; read a treebank with read_trees")
        yield tree
