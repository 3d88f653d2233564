"""The Merkle tree of RFC 6962, section 2.1. The mathematics only: hashes come from the caller."""

from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256

Subtrees = Callable[[int, int], bytes]
"""Given (level, index), the hash of the complete subtree over leaves [index·2^level, (index+1)·2^level)."""


def leaf_hash(data: bytes) -> bytes:
    return sha256(b"\x00" + data).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Edge:
    """A tree's right edge, one hash for each set bit of its size: enough to add a leaf and to find the root."""

    __slots__ = ("hashes", "size")

    def __init__(self, size: int = 0, hashes: Sequence[bytes] = ()) -> None:
        self.size = size
        self.hashes = list(hashes)

    @classmethod
    def of(cls, size: int, subtrees: Subtrees) -> "Edge":
        return cls(size, [subtrees(level, index) for level, index in _cover(0, size)])

    def add(self, leaf: bytes) -> list[tuple[int, int, bytes]]:
        """Add a leaf's hash. Returns the (level, index, hash) of each inner node that this completed."""
        completed = []
        top, level, index = leaf, 0, self.size
        while index & 1:
            top, level, index = node_hash(self.hashes.pop(), top), level + 1, index >> 1
            completed.append((level, index, top))
        self.hashes.append(top)
        self.size += 1
        return completed

    def root(self) -> bytes:
        return _fold(self.hashes)


def prove_inclusion(index: int, size: int, subtrees: Subtrees) -> list[bytes]:
    """Return the audit path of section 2.1.1, from the leaf upward."""
    if not 0 <= index < size:
        raise ValueError(f"A tree of {size} leaves has no leaf {index}.")
    return [_span_hash(start, end, subtrees) for start, end in _siblings(index, size)]


def check_inclusion(leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> bool:
    if not 0 <= index < size or len(leaf) != 32:
        return False
    siblings = _siblings(index, size)
    if len(proof) != len(siblings):
        return False
    top = leaf
    for (start, _), other in zip(siblings, proof, strict=True):
        top = node_hash(other, top) if start < index else node_hash(top, other)
    return top == root


def prove_consistency(old_size: int, size: int, subtrees: Subtrees) -> list[bytes]:
    """Return the proof of section 2.1.2 that the tree of `size` leaves extends that of `old_size`."""
    if not 0 < old_size <= size:
        raise ValueError(f"A tree of {size} leaves extends no tree of {old_size}.")
    return [_span_hash(start, end, subtrees) for start, end in _consistency_spans(old_size, size)]


def check_consistency(old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]) -> bool:
    if not 0 < old_size <= size:
        return False
    spans = _consistency_spans(old_size, size)
    if len(proof) != len(spans):
        return False
    old = new = old_root
    for (start, end), other in zip(spans, proof, strict=True):
        if end == old_size:
            old = new = other
        elif end < old_size:
            old, new = node_hash(other, old), node_hash(other, new)
        elif start >= old_size:
            new = node_hash(new, other)
    return old == old_root and new == root


def _descend(index: int, size: int) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """Walk from the root to a leaf, yielding at each level the span that holds the leaf, and its sibling."""
    start, end = 0, size
    while end - start > 1:
        middle = start + (1 << ((end - start - 1).bit_length() - 1))
        left, right = (start, middle), (middle, end)
        inside, beside = (left, right) if index < middle else (right, left)
        yield inside, beside
        start, end = inside


def _siblings(index: int, size: int) -> list[tuple[int, int]]:
    return [beside for _, beside in _descend(index, size)][::-1]


def _consistency_spans(old_size: int, size: int) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    if old_size < size:
        for inside, beside in _descend(old_size - 1, size):
            spans.append(beside)
            if inside[1] == old_size:
                # A span that starts at 0 is the old tree itself, whose root the checker already has.
                spans += [inside] if inside[0] else []
                break
    return spans[::-1]


def _cover(start: int, end: int) -> Iterator[tuple[int, int]]:
    while start < end:
        level = (end - start).bit_length() - 1
        yield level, start >> level
        start += 1 << level


def _span_hash(start: int, end: int, subtrees: Subtrees) -> bytes:
    return _fold([subtrees(level, index) for level, index in _cover(start, end)])


def _fold(hashes: Sequence[bytes]) -> bytes:
    if not hashes:
        return sha256().digest()
    top = hashes[-1]
    for left in reversed(hashes[:-1]):
        top = node_hash(left, top)
    return top
