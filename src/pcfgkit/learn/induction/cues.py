"""Signs that a span is a phrase, measured on the text itself. They assume that heads come first."""

from collections.abc import Sequence

import numpy as np

from pcfgkit.learn.induction.text import Mark, Text
from pcfgkit.model.arrays import Bools, Floats, Ints, sum_by

_CLASS_WEIGHT = 10
"""How many uses a word's classes count for beside its own."""


def is_head_final(text: Text) -> bool:
    """Whether segments end with commoner words than they start with, as they do in Japanese."""
    commonness = _commonness(text)[text.words]
    starts, ends = (commonness[text.is_word & (side == 0)] for side in (text.previous, text.next))
    return bool(ends.mean() > starts.mean())


class Cues:
    """What is known of each gap, from the words on its two sides."""

    def __init__(self, text: Text, clusterings: Sequence[Floats]) -> None:
        self._text, self._classes = text, np.hstack(clusterings) / len(clusterings)
        left, right, is_open = np.roll(text.words, 1), text.words, ~text.is_break
        # A function word seldom ends a segment, and belongs to a class of common words.
        function = self._class_mean(text.counts * _commonness(text))
        # In a tiny vocabulary every word is common, so the words that end segments set the level.
        usual = max(function[text.words[text.is_word & (text.next == 0)]].mean(), 1.25)
        closing = self._log_lift(text.next == 0) - function + usual
        can_close = 1 / (1 + np.exp(-2 * closing))
        once = np.mean([_once_per_clause(text, each) for each in clusterings], axis=0)
        by_class = [_bonds(text, each.argmax(axis=1)[text.words]) for each in clusterings]

        self._after_closer = can_close[left] * is_open
        self._before_closer = can_close[right] * is_open
        self._closing = (closing + 1.5 * self._log_lift(np.roll(text.is_edge, -1)))[left] * is_open
        self._opening = self._log_lift(text.previous == 0)[right] * is_open
        self._bond = _bonds(text, text.words) * is_open
        self._class_bond = np.mean(by_class, axis=0) * is_open
        self._verb = once[right].clip(-0.5) * is_open
        self._main_verb = self._verb.clip(0) * (text.enclosure == 0)
        self._is_joined = text.has(Mark.JOIN)
        self._stops = np.cumsum(text.has(Mark.STOP) & (text.enclosure == 0))

    def of(self, starts: Ints, ends: Ints) -> dict[str, Floats | Bools]:
        """Each cue's value for the spans between these gaps. `recipe.WEIGHTS` describes them."""
        text = self._text
        return {
            "ends at break": text.is_break[ends],
            "holds stop": (self._stops[ends - 1] > self._stops[starts]) & ~text.is_edge[ends],
            "crosses bracket": text.enclosure[starts] != text.enclosure[ends],
            "cuts compound": self._is_joined[starts],
            "closing word": self._closing[ends],
            "ends chunk": self._after_closer[ends] * (1 - self._before_closer[ends]),
            "follows closer": self._after_closer[starts],
            "closer leads": self._before_closer[starts] * text.is_break[ends],
            "opening word": self._opening[starts],
            "cuts bond": self._bond[starts] + self._bond[ends] + self._class_bond[starts],
            "before verb": self._verb[ends],
            "verb leads": self._verb[starts] * (text.is_break[ends] - 0.5),
            "holds verb": _greatest_within(self._main_verb, starts, ends),
            "width": np.log(ends - starts),
        }

    def _class_mean(self, totals: Floats) -> Floats:
        """For each word, the mean per use in its classes of a quantity with these word totals."""
        counts, classes = self._text.counts, self._classes
        means = (totals @ classes + totals.sum() / counts.sum()) / (counts @ classes + 1)
        return np.asarray(classes @ means)

    def _log_lift(self, is_event: Bools) -> Floats:
        """For each word, the log of how much likelier than usual the event is at its places."""
        text = self._text
        events = np.bincount(text.words, is_event & text.is_word).astype(float)
        rates = (events + _CLASS_WEIGHT * self._class_mean(events)) / (text.counts + _CLASS_WEIGHT)
        return np.asarray(np.log(rates * text.counts.sum() / events.sum() + 0.05))


def _commonness(text: Text) -> Floats:
    """Near 0 for words that are rarer than one in a thousand."""
    return np.asarray(np.log1p(1000 * text.counts / text.counts.sum()))


def _bonds(text: Text, right: Ints) -> Floats:
    """The pointwise mutual information at each gap, given the word or the class after each."""
    left, counts = np.roll(right, 1), np.bincount(right, text.is_word)
    _, pair, uses = np.unique(left * len(counts) + right, return_inverse=True, return_counts=True)
    return np.asarray(np.log(uses[pair] / (counts[left] * counts[right] / counts.sum() + 1)))


def _once_per_clause(text: Text, classes: Floats) -> Floats:
    """For each word, the log of how much less than by chance its class recurs between two stops.

    A clause has one finite verb and any number of nouns, so this is highest for such verbs.
    """
    size = classes.shape[1]
    clause = np.cumsum(text.is_edge | text.has(Mark.STOP))[text.is_word]
    own = classes.argmax(axis=1)[text.words[text.is_word]]
    cells, uses = np.unique(clause * size + own, return_counts=True)
    lengths, shares = np.bincount(clause), np.bincount(own, minlength=size) / len(own)
    seen, by_chance = sum_by(cells % size, uses * (uses - 1.0), size), lengths @ (lengths - 1)
    return np.asarray(classes @ np.log((by_chance * shares**2 + 5) / (seen + 5)))


def _greatest_within(values: Floats, starts: Ints, ends: Ints) -> Floats:
    """The greatest value at the gaps strictly inside each span."""
    first = starts.min()
    own = values[first : ends.max()]
    shifted = [np.roll(own, -step) for step in range(1, (ends - starts).max())]
    return np.asarray(np.maximum.accumulate(shifted)[ends - starts - 2, starts - first])
