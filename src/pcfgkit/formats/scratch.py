"""Arrays, and sentences as word numbers, kept in temporary files rather than in memory."""

import pickle
import tempfile
import threading
import weakref
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count, pairwise
from typing import Any, Generic, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from pcfgkit.errors import FileError
from pcfgkit.model.arrays import Ints, offsets_of
from pcfgkit.model.batch import Annotated

Words = tuple[str, ...]
_Value = TypeVar("_Value")

PIECE = 2**21
"""How many words are in memory at a time, counting one more for each sentence."""


class Extent(NamedTuple):
    """Where an array is in a `ScratchFile`."""

    start: int
    size: int
    dtype: np.dtype[Any]


class ScratchFile:
    """A file with no name, so that it goes with its process however that ends."""

    def __init__(self) -> None:
        with _reporting():
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._lock, self._end = threading.Lock(), 0
        weakref.finalize(self, self._file.close)

    def append(self, values: NDArray[Any]) -> Extent:
        with self._lock, _reporting():
            start, rest = self._file.seek(self._end), values.view(np.uint8).data
            while rest:
                rest = rest[self._file.write(rest) :]
            self._end += values.nbytes
        return Extent(start, len(values), values.dtype)

    def read(self, extent: Extent) -> NDArray[Any]:
        values = np.empty(extent.size, extent.dtype)
        with self._lock, _reporting():
            self._file.seek(extent.start)
            rest = values.view(np.uint8).data
            while done := self._file.readinto(rest):
                rest = rest[done:]
        return values


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(
            f"cannot keep a large corpus in {tempfile.tempdir or 'the temporary folder'}: "
            f"{error.strerror or error}; free some space, or set TMPDIR to another folder"
        ) from None


class Shelf(Generic[_Value]):
    """A list of our own values on disk. No file of a user's is ever read this way."""

    def __init__(self) -> None:
        self._file, self._ends = ScratchFile(), array("q", [0])

    def append(self, value: _Value) -> None:
        extent = self._file.append(np.frombuffer(pickle.dumps(value), np.uint8))
        self._ends.append(extent.start + extent.size)

    def __getitem__(self, place: int) -> _Value:
        start, end = self._ends[place : place + 2]
        held = self._file.read(Extent(start, end - start, np.dtype(np.uint8)))
        value: _Value = pickle.loads(held.data)
        return value


class StoredSentences(Sequence[Words]):
    """Memory holds each distinct word, and two numbers per sentence."""

    _NUMBER = np.dtype(np.uint32)

    def __init__(self, pieces: Iterable[list[Words]]) -> None:
        self._file = ScratchFile()
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        lengths = array("q")
        self._annotated, self._shelf = dict[int, int](), Shelf[Words]()
        for piece in pieces:
            for place, words in enumerate(piece, len(lengths)):
                if isinstance(words, Annotated):
                    self._annotated[place] = len(self._annotated)
                    self._shelf.append(words)
            tokens = map(numbers.__getitem__, chain.from_iterable(piece))
            self._file.append(np.fromiter(tokens, self._NUMBER))
            lengths.extend(map(len, piece))
        self.lengths: Ints = np.frombuffer(lengths, np.int64)
        self._offsets, self._words = offsets_of(self.lengths), np.array(list(numbers), object)

    def _between(self, start: int, end: int) -> Iterator[Words]:
        first, last = self._offsets[[start, end]].tolist()
        extent = Extent(first * self._NUMBER.itemsize, last - first, self._NUMBER)
        words = tuple(self._words[self._file.read(extent)].tolist())
        spans, held = pairwise((self._offsets[start : end + 1] - first).tolist()), self._annotated
        return (
            self._shelf[held[at]] if at in held else words[a:b]
            for at, (a, b) in enumerate(spans, start)
        )

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[Words]:
        return chain.from_iterable(self._between(*span) for span in piece_spans(self.lengths))

    @overload
    def __getitem__(self, index: int) -> Words: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Words, ...]: ...
    def __getitem__(self, index: int | slice) -> Words | tuple[Words, ...]:
        places = range(len(self))[index]
        if isinstance(places, int):
            return next(self._between(places, places + 1))
        if places and places.step == 1:
            return tuple(self._between(places.start, places.stop))
        return tuple(self[place] for place in places)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)


def kept(sentences: Iterable[Words]) -> Sequence[Words]:
    """The sentences, read once: as a tuple if they make one piece, and otherwise on disk."""
    pieces = _pieces(sentences)
    ahead = [next(pieces), next(pieces, [])]
    if not ahead[1]:
        return tuple(ahead[0])
    return StoredSentences(chain((ahead.pop(0) for _ in range(2)), pieces))


def _pieces(sentences: Iterable[Words]) -> Iterator[list[Words]]:
    piece: list[Words] = []
    size = 0
    for words in sentences:
        if size >= PIECE:
            yield piece
            piece, size = [], 0
        piece.append(words)
        size += len(words) + 1
    yield piece


def piece_spans(lengths: Ints) -> list[tuple[int, int]]:
    """Runs of sentences that hold about `PIECE` words each."""
    starts = offsets_of(lengths + 1)
    cuts = starts[:-1].searchsorted(np.arange(0, starts[-1], PIECE))
    return list(pairwise(sorted({*cuts.tolist(), len(lengths)})))


def lengths_of(sentences: Sequence[Words]) -> Ints:
    if isinstance(sentences, StoredSentences):
        return sentences.lengths
    return np.fromiter(map(len, sentences), np.int64, len(sentences))
