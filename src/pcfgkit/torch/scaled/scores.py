"""The one shape in which every form reaches the passes."""

from typing import NamedTuple

from torch import Tensor

from pcfgkit.torch.scores import Parts


class Scores(NamedTuple):
    """Log scores for b sentences of up to n words, with N nonterminals and S symbols in all.

    A span's sum over splits has K values. `head` takes them to the nonterminals, and `left` and
    `right` take symbols to the factors of the next sums. The simple form has no head (K = N). The
    dense form has no left or right, and its sums are outer products (K = S²). The batch axis of
    these three has size 1 when they are shared.
    """

    terms: Tensor  # (b, n, T), for the last T symbols.
    roots: Tensor  # (b, N)
    head: Tensor | None  # (b, N, K)
    left: Tensor | None  # (b, S, K)
    right: Tensor | None  # (b, S, K)
    spans: Tensor | None  # (b, n, n + 1, N or 1)

    @staticmethod
    def of(parts: Parts) -> "Scores":
        """Views of the parts. The dense, simple and low-rank forms have 1, 2 and 3 rule tensors."""
        terms, roots, spans, rules = parts
        head = rules[0].flatten(2) if len(rules) != 2 else None
        left, right = rules[-2:] if len(rules) > 1 else (None, None)
        return Scores(terms, roots, head, left, right, spans if spans.shape[-1] else None)

    @property
    def sides(self) -> list[Tensor]:
        return [side for side in (self.left, self.right) if side is not None]

    @property
    def factors(self) -> list[Tensor]:
        return self.sides if self.head is None else [self.head, *self.sides]

    @property
    def is_shared(self) -> bool:
        return all(len(factor) == 1 for factor in self.factors)

    @property
    def is_labelled(self) -> bool:
        return self.spans is not None and self.spans.shape[-1] > 1
