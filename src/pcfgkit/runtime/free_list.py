"""Memory that is kept for its next use, since page faults are slow."""

from typing import Generic, TypeVar

_Block = TypeVar("_Block")

_MOST_BLOCKS = 64


class FreeList(Generic[_Block]):
    """The latest blocks, up to a total size.

    It has no lock, since a finaliser may call it, or a fork copy it, while a call is under way.
    """

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._blocks: dict[int, tuple[_Block, int]] = {}

    def take(self, fewest_bytes: int, most_bytes: float) -> _Block | None:
        for key, (_, size) in reversed(self._blocks.copy().items()):
            # Of several threads that see the block, only one pops it.
            if fewest_bytes <= size <= most_bytes and (taken := self._blocks.pop(key, None)):
                return taken[0]
        return None

    def keep(self, block: _Block, size: int) -> None:
        self._blocks[id(block)] = block, size
        held = 0
        for age, (key, (_, size)) in enumerate(reversed(self._blocks.copy().items())):
            held += size
            if held > self._most_bytes or age >= _MOST_BLOCKS:
                self._blocks.pop(key, None)

    def clear(self) -> None:
        self._blocks.clear()
