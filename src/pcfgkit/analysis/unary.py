"""The closure of the steps A ⇒ Y that add no words."""

from typing import NamedTuple

import numpy as np

from pcfgkit.analysis.closure import Closure, UnaryGraph, factorise
from pcfgkit.analysis.graphs import components
from pcfgkit.model.arrays import Bools, Floats, Ints, grouped, offsets_of
from pcfgkit.simd.arithmetic import BEST
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import is_infinite, wide


class Closed(NamedTuple):
    closure: Closure  # With wide factors.
    diverges: Bools  # Per symbol, whether it is on a cycle whose sum is infinite.
    gain_bits: float  # log2 of the most by which the closure magnifies a value.


class UnarySteps:
    def __init__(self, parents: Ints, children: Ints, size: int) -> None:
        self._component = component = components(parents, children, size)
        count = int(component.max()) + 1
        # Eliminating the least connected symbols first leaves fewer steps.
        degree = np.bincount(parents, minlength=size) * np.bincount(children, minlength=size)
        members = np.lexsort((degree, component))
        sizes = np.bincount(component)
        member_start = offsets_of(sizes)
        place = np.argsort(members) - member_start[component]
        self._order, edge_start = grouped(component[parents], count)
        parents, children = parents[self._order], children[self._order]
        child_place = np.where(component[parents] == component[children], place[children], -1)
        self._graph = UnaryGraph(
            members, member_start, edge_start, place[parents], children, child_place
        )
        self._largest = int(sizes.max())
        self._most_steps = len(parents) + int(sizes @ sizes)

    def close(self, weights: Values) -> Closed:
        """The closure for these wide weights, one per step."""
        gain = wide(np.ones(len(self._component)))
        closure, diverges = self._factorise(weights, gain, "wide")
        return Closed(closure, diverges, float(gain["exponent"][~is_infinite(gain)].max(initial=0)))

    def close_best(self, logs: Floats) -> tuple[Closure, Bools]:
        """The closure that keeps the best chain, and the symbols on cycles that gain weight."""
        return self._factorise(logs.view(BEST), np.zeros(len(self._component), BEST), "best")

    def _factorise(self, weights: Values, gain: Values, variant: str) -> tuple[Closure, Bools]:
        room, dtype = self._most_steps, gain.dtype
        out = Closure(np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room, dtype))
        matrix = np.empty(self._largest**2, dtype)
        diverges = np.zeros(len(self._graph.member_start) - 1, bool)
        count = 0
        if len(weights):
            run = kernel(factorise, variant)
            count = run(self._graph, weights[self._order], matrix, out, diverges, gain)
        closure = Closure(out.target[:count], out.source[:count], out.factor[:count])
        return closure, diverges[self._component]
