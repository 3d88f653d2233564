"""Records which event descends from which.

`verify`, `repair` and `join` hold a whole ledger this way, and must fit a million events in 250 MB. So it uses flat
arrays, at about 60 bytes an event, where a dict of ids takes 200.
"""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeVar

Value = TypeVar("Value")

_NONE = -1
_BUCKETS = 1 << 18


class Ancestry:
    """The graph of events. They are numbered as they are added, and an event is added after its parents."""

    def __init__(self) -> None:
        self.seqs = array("q")
        self.clocks = array("q")
        self._ids = bytearray()
        self._prevs = array("i")
        self._seen = array("i")
        self._seen_starts = array("i", [0])
        # A hash table from id to number, with each bucket a linked list.
        self._newest_in_bucket = array("i", [_NONE]) * _BUCKETS
        self._older_in_bucket = array("i")

    def __len__(self) -> int:
        return len(self._prevs)

    def add(self, leaf: bytes, seq: int, clock: int, prev: int | None, seen: Sequence[int] = ()) -> int:
        """Add the event whose id is `leaf`, and return its number. `prev` and `seen` are its parents' numbers."""
        number, bucket = len(self._prevs), hash(leaf) % _BUCKETS
        self.seqs.append(seq)
        self.clocks.append(clock)
        self._ids += leaf
        self._prevs.append(_NONE if prev is None else prev)
        self._seen.extend(seen)
        self._seen_starts.append(len(self._seen))
        self._older_in_bucket.append(self._newest_in_bucket[bucket])
        self._newest_in_bucket[bucket] = number
        return number

    def find(self, event_id: str) -> int | None:
        leaf = bytes.fromhex(event_id)
        number = self._newest_in_bucket[hash(leaf) % _BUCKETS]
        while number != _NONE and not self._ids.startswith(leaf, number * 32):
            number = self._older_in_bucket[number]
        return None if number == _NONE else number

    def leaf(self, number: int) -> bytes:
        return bytes(self._ids[number * 32 : number * 32 + 32])

    def prev(self, number: int) -> int | None:
        prev = self._prevs[number]
        return None if prev == _NONE else prev

    def seen(self, number: int) -> list[int]:
        """Return an event's parents other than its `prev`."""
        return self._seen[self._seen_starts[number] : self._seen_starts[number + 1]].tolist()

    def parents(self, number: int) -> list[int]:
        prev = self._prevs[number]
        return self.seen(number) if prev == _NONE else [prev, *self.seen(number)]

    def line(self, tip: int) -> Iterator[int]:
        """Yield the events of a chain from its start, or from the last gap in it, up to `tip`."""
        numbers = array("i")
        while tip != _NONE:
            numbers.append(tip)
            tip = self._prevs[tip]
        return reversed(numbers)

    def with_ancestors(self, numbers: Iterable[int]) -> bytearray:
        """Return a flag for each event: whether it is one of `numbers`, or an ancestor of one."""
        flags = self.flags(numbers)
        for number in reversed(range(len(self))):
            if flags[number]:
                for parent in self.parents(number):
                    flags[parent] = 1
        return flags

    def with_descendants(self, numbers: Iterable[int]) -> bytearray:
        """Return a flag for each event: whether it is one of `numbers`, or descends from one."""
        flags = self.flags(numbers)
        for number in range(len(self)):
            if any(flags[parent] for parent in self.parents(number)):
                flags[number] = 1
        return flags

    def flags(self, numbers: Iterable[int]) -> bytearray:
        """Return a flag for each event: whether it is one of `numbers`."""
        flags = bytearray(len(self))
        for number in numbers:
            flags[number] = 1
        return flags


class RunLengths(Generic[Value]):
    """Maps event numbers to objects. A run of consecutive events that share one object is stored once."""

    def __init__(self) -> None:
        self._starts = array("i")
        self._values: list[Value] = []

    def set_from(self, number: int, value: Value) -> None:
        """Map this event and all later ones to an object. Call it with the numbers in order."""
        if not self._values or self._values[-1] is not value:
            self._starts.append(number)
            self._values.append(value)

    def __getitem__(self, number: int) -> Value:
        return self._values[bisect_right(self._starts, number) - 1]
