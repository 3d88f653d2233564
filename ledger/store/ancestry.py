"""Which event descends from which, in flat arrays: 36 to 64 bytes an event, where a dict of ids takes 200."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from struct import Struct
from typing import Generic, TypeVar

Value = TypeVar("Value")

_NONE = -1
_BUCKETS = 1 << 18
_LEAF_START = Struct("<I28x")


class Lineage:
    """Events are numbered as they are added, and an event is added after its parents.

    They are kept in runs. Each event of a run but its first has the event before it as its only parent, and a seq and
    a clock that are one more, so that nothing but its id is stored.
    """

    def __init__(self) -> None:
        self._ids = bytearray()
        self._count = 0
        self._sequel: tuple[int, int, int] | None = None
        self._starts = array("i")
        self._seqs = array("q")
        self._clocks = array("q")
        self._prevs = array("i")
        self._seen = array("i")
        self._seen_starts = array("i", [0])
        self._newest_in_bucket = array("i", [_NONE]) * _BUCKETS
        self._older_in_bucket = array("i")

    def __len__(self) -> int:
        return self._count

    def add(self, leaf: bytes, seq: int, clock: int, prev: int | None, seen: Sequence[int] = ()) -> int:
        number = self._count
        if seen or (prev, seq, clock) != self._sequel:
            self._starts.append(number)
            self._seqs.append(seq)
            self._clocks.append(clock)
            self._prevs.append(_NONE if prev is None else prev)
            self._seen.extend(seen)
            self._seen_starts.append(len(self._seen))
        self._ids += leaf
        self._count = number + 1
        self._sequel = (number, seq + 1, clock + 1)
        return number

    def find(self, event_id: str) -> int | None:
        leaf = bytes.fromhex(event_id)
        if self._ids.endswith(leaf):
            return self._count - 1
        newest, older = self._newest_in_bucket, self._older_in_bucket
        for (start,) in _LEAF_START.iter_unpack(memoryview(self._ids)[len(older) * 32 :]):
            older.append(newest[start % _BUCKETS])
            newest[start % _BUCKETS] = len(older) - 1
        number = newest[_LEAF_START.unpack(leaf)[0] % _BUCKETS]
        while number != _NONE and not self._ids.startswith(leaf, number * 32):
            number = older[number]
        return None if number == _NONE else number

    def leaf(self, number: int) -> bytes:
        return bytes(self._ids[number * 32 : number * 32 + 32])

    def seq(self, number: int) -> int:
        run = self._run_of(number)
        return self._seqs[run] + number - self._starts[run]

    def clock(self, number: int) -> int:
        run = self._run_of(number)
        return self._clocks[run] + number - self._starts[run]

    def parents(self, number: int) -> list[int]:
        run = self._run_of(number)
        return self._parents_of(run) if self._starts[run] == number else [number - 1]

    def prev(self, number: int) -> int | None:
        run = self._run_of(number)
        prev = self._prevs[run] if self._starts[run] == number else number - 1
        return None if prev == _NONE else prev

    def seen_links(self) -> Iterator[tuple[int, int]]:
        """Yield each event with each of its parents other than its `prev`."""
        for run, start in enumerate(self._starts):
            yield from ((start, seen) for seen in self._seen_by(run))

    def line(self, tip: int) -> Iterator[int]:
        """The events of a chain from its start, or from the last gap in it, up to `tip`."""
        numbers = array("i")
        while tip != _NONE:
            run = self._run_of(tip)
            numbers.extend(range(tip, self._starts[run] - 1, -1))
            tip = self._prevs[run]
        return reversed(numbers)

    def with_ancestors(self, numbers: Iterable[int]) -> bytearray:
        """A flag for each event: whether it is one of `numbers`, or one of them descends from it."""
        flags = self.flags(numbers)
        for run in reversed(range(len(self._starts))):
            start = self._starts[run]
            if (last := flags.rfind(1, start, self._end_of(run))) >= 0:
                flags[start:last] = b"\1" * (last - start)
                for parent in self._parents_of(run):
                    flags[parent] = 1
        return flags

    def with_descendants(self, numbers: Iterable[int]) -> bytearray:
        """A flag for each event: whether it is one of `numbers`, or descends from one of them."""
        flags = self.flags(numbers)
        for run, start in enumerate(self._starts):
            end = self._end_of(run)
            first = start if any(flags[parent] for parent in self._parents_of(run)) else flags.find(1, start, end)
            if first >= 0:
                flags[first:end] = b"\1" * (end - first)
        return flags

    def flags(self, numbers: Iterable[int]) -> bytearray:
        """A flag for each event: whether it is one of `numbers`."""
        flags = bytearray(self._count)
        for number in numbers:
            flags[number] = 1
        return flags

    def _run_of(self, number: int) -> int:
        return bisect_right(self._starts, number) - 1

    def _end_of(self, run: int) -> int:
        return self._starts[run + 1] if run + 1 < len(self._starts) else self._count

    def _parents_of(self, run: int) -> list[int]:
        return self._seen_by(run) if self._prevs[run] == _NONE else [self._prevs[run], *self._seen_by(run)]

    def _seen_by(self, run: int) -> list[int]:
        return self._seen[self._seen_starts[run] : self._seen_starts[run + 1]].tolist()


class RunLengths(Generic[Value]):
    """An object for each event, by number, that takes no room while one event after another has the same."""

    def __init__(self) -> None:
        self._starts = array("i")
        self._values: list[Value] = []

    def set_from(self, number: int, value: Value) -> None:
        """Numbers must be given in order."""
        if not self._values or self._values[-1] is not value:
            self._starts.append(number)
            self._values.append(value)

    def __getitem__(self, number: int) -> Value:
        return self._values[bisect_right(self._starts, number) - 1]
