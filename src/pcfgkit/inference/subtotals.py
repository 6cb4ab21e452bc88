"""The order in which counts are added, which threads and clusters share, and so their bits.

Jobs add up within a stretch, and then the stretches add up. A stretch can thus run anywhere, and
send back one array of counts rather than a gradient for each job.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.base import Layout
from pcfgkit.engines.exact import Shard
from pcfgkit.engines.linear.plan import LinearLayout
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.runtime.threads import Chunk

# In seconds of the inside pass: long enough to outweigh a trip to a worker with a count per rule.
_SHORTEST, _PER_RULE, _LONGEST = 0.04, 2e-8, 2.0
_STRETCHES = 64


class ExpectedCounts(NamedTuple):
    counts: Floats
    """How often each of `grammar.rules` is expected to be used, over the sentences that parse."""
    log_probs: Floats
    """As `log_prob` gives them."""


def stretches_of(chunks: Sequence[Chunk], rules: int) -> list[list[Chunk]]:
    """Runs of jobs, which shrink towards the end so that workers finish together."""
    left = sum(chunk.seconds for chunk in chunks)
    stretches: list[list[Chunk]] = []
    room = 0.0
    for chunk in chunks:
        if room <= 0:
            stretches.append([])
            room = max(min(left / _STRETCHES, _LONGEST), _SHORTEST + _PER_RULE * rules)
        stretches[-1].append(chunk)
        room -= chunk.seconds
        left -= chunk.seconds
    return stretches


def subtotal(layout: Layout | LinearLayout, shards: Iterable[Shard], rules: int) -> ExpectedCounts:
    """The results of one stretch's jobs. `rules` is 0 if counts are not wanted."""
    counts, log_probs = np.zeros(rules + 1), []  # The spare place is for entries with no rule.
    gradient: Floats | None = None
    for shard in shards:
        log_probs.append(shard.log_probs)
        for places, values in shard.additions:
            np.add.at(counts, places, values)
        if gradient is None:
            gradient = shard.gradient
        elif shard.gradient is not None:
            gradient += shard.gradient
    if gradient is not None:
        counts[:-1] += layout.rule_counts(gradient)
    return ExpectedCounts(counts[:-1], np.concatenate(log_probs))


def total(parts: Iterable[ExpectedCounts], rules: int, place: Ints | None = None) -> ExpectedCounts:
    """The results of consecutive runs of sentences. `place` is that of their `Encoded`."""
    counts, log_probs = np.zeros(rules), []
    for part in parts:
        counts += part.counts
        log_probs.append(part.log_probs)
    # The spare last place is for sentences with unknown words.
    joined = np.concatenate([*log_probs, [-np.inf]])
    return ExpectedCounts(counts, joined[:-1] if place is None else joined[place])
