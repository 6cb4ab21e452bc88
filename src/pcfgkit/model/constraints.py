"""Which rules training may not change, and which must keep equal weights."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pcfgkit.errors import GrammarError
from pcfgkit.model.arrays import Bools, Ints, frozen_copy

TIE_NAME = re.compile(r"[\w.+-]+")


class Constraints(NamedTuple):
    frozen: Bools
    ties: Ints
    """Each rule's place in `tie_names`, or -1."""
    tie_names: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, size: int, frozen: ArrayLike | None = None, ties: Iterable[str | None] | None = None
    ) -> "Constraints":
        """From a flag, and a tie's name or None, for each of `size` rules."""
        numbers: dict[str, int] = {}
        groups = np.broadcast_to(np.int64(-1), size)
        if ties is not None:
            places = [-1 if tie is None else numbers.setdefault(tie, len(numbers)) for tie in ties]
            groups = frozen_copy(places, np.int64)
        flags = np.broadcast_to(False, size) if frozen is None else frozen_copy(frozen, np.bool_)
        if flags.shape != (size,) or groups.shape != (size,):
            raise GrammarError(f"give one frozen flag and one tie for each of the {size} rules")
        for name in numbers:
            if not (isinstance(name, str) and TIE_NAME.fullmatch(name)):
                raise GrammarError(f"{name!r} cannot name a tie; use letters, digits and _ . + -")
        return cls(flags, groups, tuple(numbers))

    def only(self, rules: Ints) -> "Constraints":
        """Those of these rules."""
        frozen = self.frozen[rules]
        return Constraints.of(len(rules), frozen, self._names()[rules] if self.tie_names else None)

    def plus(self, other: "Constraints") -> "Constraints":
        """Those of these rules and then of the other's. Ties of one name become one."""
        frozen, has_ties = np.append(self.frozen, other.frozen), self.tie_names or other.tie_names
        ties = np.append(self._names(), other._names()) if has_ties else None
        return Constraints.of(len(frozen), frozen, ties)

    def _names(self) -> NDArray[np.object_]:
        return np.array([*self.tie_names, None], object)[self.ties]

    @property
    def exist(self) -> bool:
        return bool(self.tie_names) or bool(self.frozen.any())

    def tie_of(self, rule: int) -> str | None:
        return self.tie_names[self.ties[rule]] if self.ties[rule] >= 0 else None

    def by_rule(self) -> dict[int, tuple[bool, str | None]]:
        """The flag and the tie of each rule that has either."""
        rules = np.flatnonzero(self.frozen | (self.ties >= 0)).tolist()
        return {rule: (bool(self.frozen[rule]), self.tie_of(rule)) for rule in rules}
