"""What was read of a session, kept for when it is met again: each revision of a log repeats the earlier sessions."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from handoff_ledger.importers.readers.freeform.blocks import Block

_Read = TypeVar("_Read")
_MOST_CHARACTERS = 2 * 1024 * 1024


class Wording:
    """All that a run of blocks says, wherever in a file it stands. `start` is its first line's number."""

    def __init__(self, blocks: list[Block]) -> None:
        lines = [line for block in blocks for line in block.lines]
        self.start = start = lines[0].number if lines else 0
        text = "\n".join([line.text for line in lines])
        shape = [(block.title, block.level, block.value, len(block.heading), len(block.body)) for block in blocks]
        self.key = text, repr(shape), repr([(line.number - start) * 2 + line.fenced for line in lines])
        self.size = sum(map(len, self.key))


class Memory(Generic[_Read]):
    """It starts afresh when it is full."""

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[_Read, int]] = {}
        self._size = 0

    def recall(self, wording: Wording, read: Callable[[], _Read]) -> tuple[_Read, int]:
        """What `read` gave for that wording, and by how many lines the wording has since moved."""
        known = self._known.get(wording.key)
        if known is None:
            if self._size > _MOST_CHARACTERS:
                self._known, self._size = {}, 0
            known = self._known[wording.key] = read(), wording.start
            self._size += wording.size
        return known[0], wording.start - known[1]
