"""RNA grammars, and their rewritings that tell paired bases from unpaired ones.

A rule that begins and ends with a base pairs the two. Any other base in a rule is unpaired.
"""

from importlib.resources import files

import numpy as np

from pcfgkit.errors import GrammarError
from pcfgkit.formats.grammars import from_text
from pcfgkit.model.arrays import Bools, Ints, sum_by
from pcfgkit.model.derived import per_table
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import is_part
from pcfgkit.model.rewriting import Rewriter, Rewriting, Role, coded_rules
from pcfgkit.model.rna import BASES_OF, codes_of
from pcfgkit.model.table import RuleTable


def g6() -> Grammar:
    """The Knudsen–Hein grammar, trained on the structures of TORNADO's TrainSetA."""
    return from_text(files("pcfgkit.rna").joinpath("g6.pcfg").read_text("utf-8"), "pcfg", None)


MARKS = ".()"


@per_table
def words_by_code(table: RuleTable) -> dict[str, list[int]]:
    """The grammar's words that each IUPAC code allows."""
    for word in table.words:
        if codes_of(word) not in ("A", "C", "G", "U"):
            raise GrammarError(
                f"the grammar has the word {word!r}, so it is not one of RNA; "
                "use only the words A, C, G and U"
            )
    numbered = [*enumerate(map(codes_of, table.words))]
    return {code: [at for at, base in numbered if base in own] for code, own in BASES_OF.items()}


def _pair_rules(table: RuleTable) -> Ints:
    long = np.flatnonzero(table.lengths > 1)
    first, last = table.children[table.offsets[long]], table.children[table.offsets[long + 1] - 1]
    return long[(first < 0) & (last < 0)]


@per_table
def with_marks(table: RuleTable, start: int) -> Rewriting:
    """Word w with mark m of `MARKS` is word m · V + w, and only a base in that role reads it."""
    pairs, children, size = _pair_rules(table), table.children.copy(), len(table.words)
    children[table.offsets[pairs]] -= size
    children[table.offsets[pairs + 1] - 1] -= 2 * size
    # A pair meets its bracket even if its symbol is a hidden one.
    names = ["" if is_part(name) else name for name in table.nonterminals]
    words, every = (
        [word + mark for mark in MARKS for word in table.words],
        np.ones(len(names), bool),
    )
    marked = RuleTable(names, words, table.parents, table.offsets, children)
    return Rewriting(
        marked, names[start], np.arange(len(table)), np.arange(len(names)), every, every
    )


@per_table
def with_pair_symbols(table: RuleTable, start: int) -> tuple[Rewriting, Bools]:
    """Also gives the new nonterminals whose nodes are exactly the pairs."""
    new, pairs = Rewriter(table), _pair_rules(table)
    pairing = set(table.parents[pairs].tolist())
    mixed = pairing & set(np.delete(table.parents, pairs).tolist())
    moved = {rule for rule in pairs.tolist() if table.parents[rule] in mixed}
    for rule, parent, children in coded_rules(table):
        new.add(Role(parent, "pair") if rule in moved else parent, children, rule)
    for parent in sorted(mixed):
        new.add(parent, [Role(parent, "pair")], None)
    rewriting, keys = new.finish(start, lambda _: False)
    return rewriting, np.array([isinstance(key, Role) or key in pairing - mixed for key in keys])


@per_table
def shortest_loop(table: RuleTable) -> float:
    """The fewest bases that any pair can enclose."""
    shortest, before = np.full(len(table.nonterminals), np.inf), np.zeros(0)
    while not np.array_equal(shortest, before):
        before = shortest.copy()
        sizes = np.where(table.children < 0, 1, shortest[table.children.clip(min=0)])
        lengths = sum_by(table.rule_of_child, sizes, len(table))
        np.minimum.at(shortest, table.parents, lengths)
    return float(lengths[_pair_rules(table)].min(initial=np.inf)) - 2
