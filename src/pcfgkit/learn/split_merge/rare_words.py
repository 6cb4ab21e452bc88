"""Shares what is learnt about a tag's subcategories among rare words of the same look."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, diags_array

from pcfgkit.learn.split_merge.backbone import Backbone
from pcfgkit.model.arrays import Floats, sum_by
from pcfgkit.model.unknown import classes_of, is_class
from pcfgkit.simd.vectors import Values

_MOST_USES = 100
# How many uses a class's shares count for beside a word's own, and a wider class's beside those.
_CLASS_WEIGHT, _WIDER_CLASS_WEIGHT = 20.0, 10.0


def class_chains(backbone: Backbone) -> list[list[str]]:
    """Per word, its classes from the narrowest, if it is rare or is itself a class."""
    table = backbone.grammar.table
    last = table.children[table.offsets[1:] - 1]
    uses = sum_by(~last[last < 0], backbone.uses[last < 0], len(table.words))
    chains = [
        [name for name in classes_of(word) if name in table.word_index] if is_rare else []
        for word, is_rare in zip(table.words, (uses <= _MOST_USES).tolist(), strict=True)
    ]
    of_class = {name: chain[at:] for chain in chains for at, name in enumerate(chain)}
    return [
        of_class.get(word, []) if is_class(word) else chain
        for word, chain in zip(table.words, chains, strict=True)
    ]


class RareWords:
    """Turns one tag's counts, as [word, subcategory], into smoothed ones that sum to `totals`.

    A word's shares of the subcategories are drawn towards its narrowest class's, each class's
    towards the next wider one's, and the widest's towards those of the whole tag.
    """

    def __init__(self, chains: Sequence[list[str]], uses: Floats, totals: Floats) -> None:
        self.words = len(chains)
        groups, wider = {"": 0}, [0]
        members: list[tuple[int, int]] = []
        narrowest = []
        for word, (chain, used) in enumerate(zip(chains, uses.tolist(), strict=True)):
            path = [0]
            for name in reversed(chain):
                if name not in groups:
                    groups[name] = len(groups)
                    wider.append(path[-1])
                path.append(groups[name])
            narrowest.append(path[-1])
            members += [(group, word) for group in path if used]
        self._narrowest = np.array(narrowest)
        self._members = csr_array(
            (np.ones(len(members), np.float32), np.transpose(members)), (len(groups), len(uses))
        )
        prior = np.where(np.arange(len(groups)) > 0, _WIDER_CLASS_WEIGHT, 0)
        sizes = self._members @ uses + prior
        up = csr_array((prior / sizes, (np.arange(len(groups)), wider)), (len(groups),) * 2)
        mix = term = diags_array(1 / sizes).tocsr()
        for _ in range(max(map(len, chains))):
            term = up @ term
            mix = mix + term
        self._mix = mix.astype(np.float32)
        pull = np.where((self._narrowest > 0) | (uses == 0), _CLASS_WEIGHT, 0)
        self._own = (totals / (uses + pull)).astype(np.float32)[:, None]
        self._pull = pull.astype(np.float32)[:, None]

    def smoothed(self, counts: Values) -> Values:
        shares = self._mix @ (self._members @ counts)
        result: Values = self._own * (counts + self._pull * shares[self._narrowest])
        return result
