"""The spare copy's lines, made many at a time. They are the folder's own for a true note and a canonical body."""

from binascii import hexlify
from collections.abc import Iterable, Sequence

_NOTE_LINE = b'{"seq":%d,"note":"%b"}\n'
_BODY_LINE = b'{"seq":%d,"id":"%b","salt":"%b","body":"%b"}\n'


def note_lines(seqs: Iterable[int], notes: Sequence[bytes]) -> list[bytes]:
    return list(map(_NOTE_LINE.__mod__, zip(seqs, _escaped(notes), strict=True)))


def body_lines(
    seqs: Iterable[int], ids: Iterable[bytes], salts: Iterable[bytes], bodies: Sequence[bytes]
) -> list[bytes]:
    return list(map(_BODY_LINE.__mod__, zip(seqs, ids, map(hexlify, salts), _escaped(bodies), strict=True)))


def _escaped(texts: Sequence[bytes]) -> list[bytes]:
    """As in JSON strings, for texts that have no control character but the line break."""
    return b"\0".join(texts).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n").split(b"\0")
