"""A hidden Markov model over words, and the grammar that it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pcfgkit.errors import GrammarError
from pcfgkit.model.arrays import Floats, frozen_copy, offsets_of
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import RuleTable


@dataclass(frozen=True, eq=False, init=False)
class Hmm:
    """The arrays of S states and V words. Weights are used as written, as in a `Grammar`."""

    start: Floats
    """Shape (S,): the probability of each first state."""
    transitions: Floats
    """Shape (S, S): of moving from the row's state to the column's."""
    emissions: Floats
    """Shape (S, V): of each state's words."""
    end: Floats | None
    """Shape (S,): of stopping after each state. None takes each sequence's length as given."""
    words: tuple[str, ...]
    states: tuple[str, ...]

    def __init__(
        self,
        start: ArrayLike,
        transitions: ArrayLike,
        emissions: ArrayLike,
        end: ArrayLike | None = None,
        *,
        words: Sequence[str] | None = None,
        states: Sequence[str] | None = None,
    ) -> None:
        table = _weights("emissions", emissions, None)
        size, word_count = table.shape
        vars(self).update(
            start=_weights("start", start, (size,)),
            transitions=_weights("transitions", transitions, (size, size)),
            emissions=table,
            end=None if end is None else _weights("end", end, (size,)),
            words=_names("words", words, word_count, ""),
            states=_names("states", states, size, "State"),
        )

    def to_grammar(self, *, trainable: bool = False) -> Grammar:
        """The right-linear grammar that gives each sequence the same probability.

        Its rules are `Start -> X`, then `X -> 'word' AfterX`, `AfterX -> Y` and `AfterX ->`.
        The last have weight 1 if `end` is None, which `train` would normalise and then learn.
        `trainable` instead freezes them at 1/2 and halves the transitions, at ln 2 per word.
        """
        size, word_count = self.emissions.shape
        others = ["Start", *(f"After{state}" for state in self.states)]
        while not set(others).isdisjoint(self.states):
            others = [f"_{name}" for name in others]
        state = 1 + np.arange(size)
        after = state + size
        emitted = np.broadcast_arrays(~np.arange(word_count), after[:, None])
        table = RuleTable(
            [others[0], *self.states, *others[1:]],
            self.words,
            np.concatenate([0 * state, state.repeat(word_count), after.repeat(size), after]),
            offsets_of(np.repeat([1, 2, 1, 0], [size, size * word_count, size * size, size])),
            np.concatenate([state, np.stack(emitted, -1).ravel(), np.tile(state, size)]),
        )
        end = np.ones(size) if self.end is None else self.end
        weights = self.start, self.emissions.ravel(), self.transitions.ravel(), end
        grammar = Grammar(table, np.concatenate(weights))
        if self.end is not None or not trainable:
            return grammar
        halved = grammar.weights / np.where(table.parents > size, 2, 1)
        return grammar.with_weights(halved).with_constraints(frozen=table.lengths == 0)

    def with_weights(self, weights: Floats, transition_scale: float = 1) -> "Hmm":
        """The model with these weights, given in the order of the rules of `to_grammar`."""
        size = len(self.states)
        borders = np.cumsum([size, self.emissions.size, size * size])
        start, emissions, transitions, end = np.split(weights, borders)
        return Hmm(
            start,
            transitions.reshape(size, size) * transition_scale,
            emissions.reshape(size, -1),
            None if self.end is None else end,
            words=self.words,
            states=self.states,
        )


def _weights(name: str, values: ArrayLike, shape: tuple[int, ...] | None) -> Floats:
    try:
        array = frozen_copy(values, np.float64)
    except (TypeError, ValueError):
        raise GrammarError(f"{name} is not an array; give numbers, in rows of one length") from None
    if shape is None and (array.ndim != 2 or not array.size):
        raise GrammarError(
            f"{name} has shape {array.shape}; give a row per state and a column per word"
        )
    if shape not in (None, array.shape):
        raise GrammarError(
            f"{name} has shape {array.shape}; give {shape}, as emissions has a row per state"
        )
    is_valid = np.isfinite(array) & (array >= 0)
    if not is_valid.all():
        place = np.argwhere(~is_valid)[0].tolist()
        raise GrammarError(
            f"{name}{place} is {array[tuple(place)]}; use a finite number of 0 or more, not a log"
        )
    return array


def _names(what: str, names: Sequence[str] | None, count: int, prefix: str) -> tuple[str, ...]:
    if names is None:
        return tuple(f"{prefix}{number}" for number in range(count))
    result = tuple(map(str, names))
    if not len(result) == len(set(result)) == count:
        raise GrammarError(
            f"got {len(result)} {what}, {len(set(result))} of them distinct, where emissions has "
            f"{count}; give each one name of its own"
        )
    return result
