"""The Merkle tree of RFC 6962, section 2.1. The mathematics only: hashes come from the caller."""

from collections.abc import Callable, Iterable, Sequence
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
        return cls(size, _cover(0, size, subtrees))

    @classmethod
    def over(cls, leaves: Iterable[bytes]) -> "Edge":
        edge = cls()
        for leaf in leaves:
            edge.add(leaf)
        return edge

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
    return [_fold(_cover(start, end, subtrees)) for start, end in _siblings(index, size)]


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


def _siblings(index: int, size: int) -> list[tuple[int, int]]:
    """Return the spans of leaves that lie beside the path from a leaf up to the root."""
    start, end, spans = 0, size, []
    while end - start > 1:
        middle = start + (1 << ((end - start - 1).bit_length() - 1))
        if index < middle:
            spans.append((middle, end))
            end = middle
        else:
            spans.append((start, middle))
            start = middle
    return spans[::-1]


def _cover(start: int, end: int, subtrees: Subtrees) -> list[bytes]:
    """Return the hashes of the fewest complete subtrees that cover a span of leaves."""
    hashes = []
    while start < end:
        level = (end - start).bit_length() - 1
        hashes.append(subtrees(level, start >> level))
        start += 1 << level
    return hashes


def _fold(hashes: Sequence[bytes]) -> bytes:
    if not hashes:
        return sha256().digest()
    top = hashes[-1]
    for left in reversed(hashes[:-1]):
        top = node_hash(left, top)
    return top
