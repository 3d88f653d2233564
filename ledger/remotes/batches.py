"""A strand as files, the same in a folder and under a git ref. docs/reference/format.md has the layout.

A name fixes its file's bytes, and no file is renamed or deleted, so two git branches never disagree about one. Bodies
are the exception, since they can be erased. Their file has a random name, so that only one branch ever adds it, and
each body is a line of its own between two that never change, so that git merges any two erasures.
"""

import os
import re
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Protocol

import orjson

from ledger.errors import Unavailable
from ledger.format.events import ID_PATTERN, Attachment, commit
from ledger.format.merkle import leaf_hash
from ledger.remotes.interface import Erasure, Incoming, Outgoing, Push
from ledger.schemas import NUMBER, TEXT, Schema, record

MARKER = "handoff-ledger"
SHELF = 1000
BATCH_BYTES = 8 << 20

_is_shelf = re.compile("[0-9]{10}").fullmatch
_batch = re.compile(r"([0-9]{10})-([0-9]{10})-[0-9a-f]{16}\.notes").fullmatch
_bodies = re.compile(r"([0-9]{10})-([0-9]{10})-[0-9a-f]{16}-[0-9a-f]{8}\.bodies").fullmatch
_is_checkpoint = re.compile(r"[0-9]{10}-[0-9a-f]{16}\.checkpoint").fullmatch
_label = re.compile(f"({ID_PATTERN}) (body|{ID_PATTERN})".encode()).fullmatch
_NOTE_LINE = Schema(record(seq=NUMBER, note=TEXT))

Contents = dict[str, dict[str, tuple[bytes, bytes]]]


class StrandFiles(Protocol):
    """One strand's files. Paths are relative, with `/`."""

    def names(self, folder: str) -> list[str]:
        """List a folder. Empty if there is none."""

    def read(self, path: str) -> bytes:
        """Read a file. Empty if there is none."""


def read_marker(data: bytes, place: str) -> str:
    if not re.fullmatch(ID_PATTERN.encode(), data.strip()):
        raise Unavailable(
            f"{place} does not say which ledger it holds: its {MARKER} file is damaged.", "restore that file"
        )
    return data.strip().decode()


def newest_checkpoint(files: StrandFiles) -> bytes | None:
    for shelf in sorted(filter(_is_shelf, files.names("")), reverse=True):
        if name := max(filter(_is_checkpoint, files.names(shelf)), default=None):
            # A note holds no carriage return, so any here came from a conversion of line endings.
            return files.read(f"{shelf}/{name}").replace(b"\r\n", b"\n")
    return None


def read_events(files: StrandFiles, start: int, end: int | None) -> Iterator[Incoming]:
    for shelf in sorted(filter(_is_shelf, files.names(""))):
        if start < int(shelf) + SHELF and (end is None or int(shelf) < end):
            yield from _read_shelf(files, shelf, start, int(shelf) + SHELF if end is None else end)


def files_to_add(files: StrandFiles, push: Push) -> Iterator[tuple[str, bytes]]:
    """Paths and bytes, in the order in which they must appear: bodies before notes, and the checkpoint last."""
    for batch in _cut(push.events):
        first, last = batch[0].event.seq, batch[-1].event.seq
        notes = b"".join(orjson.dumps({"seq": event.seq, "note": event.note.decode()}) + b"\n" for event, _ in batch)
        shelf, stem = _shelf(first), f"{first:010}-{last:010}-{_digest(notes)}"
        path, items = f"{shelf}/{stem}-{os.urandom(4).hex()}.bodies", dict(_items(batch))
        if not (present := bodies_like(files, path)):
            yield path, b"".join(label + b"\n" + content + b"\n" for label, content in items.items())
        elif mended := _mended(files.read(present[0]), items):
            yield present[0], mended
        if files.read(f"{shelf}/{stem}.notes") != notes:
            yield f"{shelf}/{stem}.notes", notes
    size, note = push.checkpoint.size, push.checkpoint.note
    path = f"{_shelf(size - 1)}/{size:010}-{_digest(note)}.checkpoint"
    if files.read(path) != note:
        yield path, note


def bodies_like(files: StrandFiles, path: str) -> list[str]:
    """If `path` is a file of bodies, the paths of those that its batch has already."""
    shelf, _, name = path.partition("/")
    stem = name.rpartition("-")[0]
    others = files.names(shelf) if _bodies(name) else []
    return sorted(f"{shelf}/{other}" for other in others if other.startswith(stem) and _bodies(other))


def files_after_erasing(files: StrandFiles, erasures: Iterable[Erasure]) -> Iterator[tuple[str, bytes]]:
    """The paths and new bytes of the files that still hold any of these."""
    shelves: dict[str, dict[bytes, int]] = defaultdict(dict)
    for erasure in erasures:
        for part in erasure.parts:
            shelves[_shelf(erasure.seq)][f"{erasure.event} {part}".encode()] = erasure.seq
    for shelf, labels in shelves.items():
        for name in files.names(shelf):
            if (span := _bodies(name)) and any(int(span[1]) <= seq <= int(span[2]) for seq in labels.values()):
                kept, erasing = [], False
                lines = files.read(f"{shelf}/{name}").splitlines(keepends=True)
                for line in lines:
                    if is_label := _label(line.rstrip()):
                        erasing = line.rstrip() in labels
                    if is_label or not erasing:
                        kept.append(line)
                if kept != lines:
                    yield f"{shelf}/{name}", b"".join(kept)


def weight(outgoing: Outgoing) -> int:
    return len(outgoing.event.body or b"") + sum(len(attachment.data or b"") for attachment in outgoing.attachments)


def _cut(events: Iterable[Outgoing]) -> Iterator[list[Outgoing]]:
    batch: list[Outgoing] = []
    size = 0
    for outgoing in events:
        if batch and (size >= BATCH_BYTES or outgoing.event.seq // SHELF != batch[0].event.seq // SHELF):
            yield batch
            batch, size = [], 0
        batch.append(outgoing)
        size += weight(outgoing)
    if batch:
        yield batch


def _mended(data: bytes, items: dict[bytes, bytes]) -> bytes | None:
    """A corrected file of bodies, if it has lost or altered any of `items`. What was erased stays erased."""
    found: dict[bytes, bytes] = {}
    label = None
    for line in data.splitlines():
        if _label(line):
            found[label := line] = b""
        elif label:
            found[label] = line
    right = found | {label: content for label, content in items.items() if found.get(label) != b""}
    return None if right == found else b"".join(line + b"\n" for item in right.items() for line in item if line)


def _items(batch: list[Outgoing]) -> Iterator[tuple[bytes, bytes]]:
    for event, attachments in batch:
        if event.body is not None and event.salt is not None:
            # Canonical JSON has no raw line break.
            yield f"{event.id} body".encode(), f"{event.salt.hex()} ".encode() + event.body
        for commitment, salt, data in attachments:
            if salt is not None and data is not None:
                yield f"{event.id} {commitment}".encode(), f"{salt.hex()} ".encode() + b64encode(data)


def _read_shelf(files: StrandFiles, shelf: str, start: int, end: int) -> Iterator[Incoming]:
    names = sorted(files.names(shelf))
    given: set[str] = set()
    bodies = [(int(span[1]), int(span[2]), name) for name in names if (span := _bodies(name))]
    for name in names:
        if not (span := _batch(name)) or int(span[2]) < start or int(span[1]) >= end:
            continue
        lines = filter(None, map(_NOTE_LINE.parse, files.read(f"{shelf}/{name}").splitlines()))
        wanted = ((line["seq"], line["note"].encode()) for line in lines if start <= line["seq"] < end)
        notes = {event: (seq, note) for seq, note in wanted if (event := leaf_hash(note).hex()) not in given}
        given.update(notes)
        overlapping = (file for first, last, file in bodies if notes and first <= int(span[2]) and int(span[1]) <= last)
        contents = _read_contents((files.read(f"{shelf}/{file}") for file in overlapping), notes)
        for event, (seq, note) in notes.items():
            salt, body = contents[event].pop("body", (None, None))
            yield Incoming(
                seq, note, body, salt, tuple(Attachment(key, *part) for key, part in contents[event].items())
            )


def _read_contents(files: Iterable[bytes], notes: dict[str, tuple[int, bytes]]) -> Contents:
    """Read bodies and attachments. Of two copies, the one that matches its note wins, so a resend mends damage."""
    contents: Contents = defaultdict(dict)
    for data in files:
        label = None
        for line in data.splitlines():
            if label and line[32:33] == b" " and (event := label[1].decode()) in notes:
                with suppress(ValueError):
                    part, salt = label[2].decode(), bytes.fromhex(line[:32].decode())
                    content = line[33:] if part == "body" else b64decode(line[33:], validate=True)
                    if part not in contents[event] or commit(salt, content).encode() in notes[event][1]:
                        contents[event][part] = (salt, content)
            label = _label(line)
    return contents


def _shelf(seq: int) -> str:
    return f"{seq // SHELF * SHELF:010}"


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:16]
