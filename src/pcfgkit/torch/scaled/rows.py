"""Where each span is kept."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor


def most_rows(terms: Tensor) -> int:
    batch, words, _ = terms.shape
    return batch * (words * (words + 1) // 2)


class Rows:
    """A row per span, ordered by width, then sentence, then start.

    With `packed`, padding has no rows. Without it every sentence has as many as the longest, which
    batched matrix products need.
    """

    def __init__(self, lengths: tuple[int, ...], packed: bool, device: torch.device) -> None:
        own = np.array(lengths, np.int64)
        roots_at = own.clip(2)  # Shorter sentences are padded, and so have no parse.
        self.longest = longest = int(roots_at.max())
        held = roots_at if packed else np.full_like(own, longest)
        counts = (held - np.arange(-1, longest)[:, None]).clip(0)
        counts[0] = 0
        ends = counts.cumsum().reshape(counts.shape)
        first, self.count = ends - counts, int(ends[-1, -1])
        width, sentence = np.divmod(np.arange(counts.size).repeat(counts.ravel()), len(own))
        start = np.arange(self.count) - first[width, sentence]

        self.of_width = [slice(*pair) for pair in pairwise([0, *ends[:, -1].tolist()])]
        self.words = self.of_width[1]
        self.phrases = slice(self.words.stop, self.count)
        self.lengths, self.first, self.sentence, self.width, self.start, self.is_padding = (
            torch.from_numpy(array).to(device)
            for array in (held, first, sentence, width, start, start + width > own[sentence])
        )
        self.whole = torch.from_numpy(first[roots_at, np.arange(len(own))]).to(device)
        """The row of each whole sentence."""
        self.ending = {
            int(n): torch.from_numpy(np.flatnonzero(roots_at == n)).to(device)
            for n in np.unique(roots_at)
        }
        """The sentences of each length."""
        self.is_packed = packed

    def of_words(self, values: Tensor) -> Tensor:
        """From [sentence, word] to the words' rows."""
        flat = values.flatten(0, 1)
        if flat.shape[0] == self.words.stop:
            return flat
        return values[self.sentence[self.words], self.start[self.words]]

    def put_words(self, target: Tensor, values: Tensor) -> None:
        """The reverse, with zeros for the rest."""
        if target.numel() == values.numel():
            target.copy_(values.view(target.shape))
        else:
            target.zero_()[self.sentence[self.words], self.start[self.words]] = values

    @property
    def in_spans(self) -> tuple[Tensor, Tensor, Tensor]:
        start = self.start[self.phrases]
        return self.sentence[self.phrases], start, start + self.width[self.phrases]

    def grouped(self, values: Tensor) -> Tensor:
        """The rows of one width, with a batch axis like that of the factors."""
        return values.view(1 if self.is_packed else len(self.lengths), -1, values.shape[1])

    def grouped_phrases(self, values: Tensor) -> Tensor:
        """As `grouped`, for all the rows of two or more words."""
        if self.is_packed:
            return values[None, self.phrases]
        order = self.sentence[self.phrases].argsort(stable=True)
        return self.grouped(values[self.phrases][order])


rows_for = lru_cache(maxsize=2)(Rows)
"""The backward pass finds the forward pass's rows here."""
