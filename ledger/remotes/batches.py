"""A strand as files, the same in a folder and under a git ref. docs/reference/format.md has the layout.

A name fixes its file's bytes, and no sound file is renamed or deleted, so two git branches never disagree about one.
Bodies are the exception, since they can be erased. Their file has a random name, so that only one branch ever adds it,
and each body is a line of its own between two that never change, so that git merges any two erasures.
"""

import os
import re
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from functools import partial
from hashlib import sha256
from itertools import islice
from typing import Any, Protocol, TypeVar

import orjson

from ledger.errors import Unavailable
from ledger.format.checkpoints import MAX_CHECKPOINT_BYTES, checkpoint_in
from ledger.format.events import ID_PATTERN, MAX_NOTE_BYTES, Attachment, commit
from ledger.format.merkle import leaf_hash
from ledger.remotes.interface import (
    MAX_FILE_BYTES,
    MAX_NAMES,
    Erasure,
    Incoming,
    Offer,
    OnSkip,
    Outgoing,
    Push,
    Unreadable,
    weight,
)
from ledger.schemas import NUMBER, TEXT, Schema, record

MARKER = "handoff-ledger"
SHELF = 1000
BATCH_BYTES = 8 << 20
_MAX_MARKER_BYTES = 1 << 10

_is_shelf = re.compile("[0-9]{10}").fullmatch
# A cloud drive names its conflict copy by adding words before or after the extension. A copy is read like the file.
_batch = re.compile(r"([0-9]{10})-([0-9]{10})-[0-9a-f]{16}.*\.notes").match
_bodies = re.compile(r"([0-9]{10})-([0-9]{10})-[0-9a-f]{16}-[0-9a-f]{8}.*\.bodies").match
_checkpoint = re.compile(r"([0-9]{10})-[0-9a-f]{16}.*\.checkpoint").match
_label = re.compile(f"({ID_PATTERN}) (body|{ID_PATTERN})".encode()).fullmatch
_label_lines = re.compile(rf"(?m)^({ID_PATTERN} (?:body|{ID_PATTERN}))[ \t\r]*(?:\n|\Z)".encode()).finditer
_NOTE_LINE = Schema(record(seq=NUMBER, note=TEXT))

Name = TypeVar("Name")
Contents = dict[str, dict[str, tuple[bytes, bytes]]]


class StrandFiles(Protocol):
    """One strand's files. Paths are relative, with `/`."""

    place: str
    """What comes before a path in a message."""

    def names(self, folder: str) -> list[str]:
        """List a folder. Empty if there is none. Raises Unreadable."""

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        """Read a file. Empty if there is none. Raises Unreadable."""


def at_most_max_names(names: Iterable[Name], folder: str) -> list[Name]:
    if len(listed := list(islice(names, MAX_NAMES + 1))) > MAX_NAMES:
        raise Unreadable(folder, f"has more entries than the limit of {MAX_NAMES:,}")
    return listed


def read_or_empty(
    files: StrandFiles, path: str, limit: int = MAX_FILE_BYTES, skipped: OnSkip = lambda _: None
) -> bytes:
    try:
        return files.read(path, limit)
    except Unreadable as failure:
        skipped(failure)
        return b""


def read_marker(files: StrandFiles) -> str | None:
    """The ledger's id, unless the marker file is missing or damaged."""
    data = read_or_empty(files, MARKER, _MAX_MARKER_BYTES).strip()
    return data.decode() if re.fullmatch(ID_PATTERN.encode(), data) else None


def ledger_without_marker(strands: Iterable[StrandFiles], place: str) -> str:
    """The ledger that a remote with a damaged marker holds, provided that its checkpoints agree."""
    newest = (next(filter(None, (checkpoint_in(offer.note) for offer in offers(files))), None) for files in strands)
    if len(ledgers := {checkpoint.ledger for checkpoint in newest if checkpoint}) != 1:
        message = f"{place} does not say which ledger it holds: its {MARKER} file is damaged."
        raise Unavailable(message, "restore or delete that file, then on a copy that has the ledger: handoff sync")
    return ledgers.pop()


def offers(files: StrandFiles) -> Iterator[Offer]:
    unlisted: list[Unreadable] = []
    for shelf in sorted(filter(_is_shelf, _names(files, "", unlisted.append)), reverse=True):
        names = _names(files, shelf, unlisted.append)
        if unlisted:
            yield Offer(files.place + shelf, shelf, 0, failure=unlisted.pop())
        for name in sorted(filter(_checkpoint, names), reverse=True):
            offer = Offer(f"{files.place}{shelf}/{name}", f"{shelf}/{name}", int(name[:10]))
            try:
                # A note holds no carriage return, so any here came from a conversion of line endings.
                note = files.read(offer.key, MAX_CHECKPOINT_BYTES).replace(b"\r\n", b"\n")
                # An old checkpoint that was filed as a larger one would hide those in between.
                if (found := checkpoint_in(note)) and (found.size, _shelf(found.size - 1)) != (offer.size, shelf):
                    raise Unreadable(offer.name, "is filed under the wrong size")
                yield offer._replace(note=note)
            except Unreadable as failure:
                yield offer._replace(failure=failure)
    if unlisted:
        yield Offer(files.place, "", 0, failure=unlisted.pop())


def first_offers(strands: Iterable[str], files: Callable[[str], StrandFiles]) -> dict[str, bytes]:
    return {strand: offer.note for strand in strands if (offer := next(offers(files(strand)), None))}


def read_events(files: StrandFiles, start: int, end: int | None, skipped: OnSkip) -> Iterator[Incoming]:
    for shelf in sorted(filter(_is_shelf, _names(files, "", skipped))):
        if start < int(shelf) + SHELF and (end is None or int(shelf) < end):
            yield from _read_shelf(files, shelf, start, int(shelf) + SHELF if end is None else end, skipped)


def files_to_add(files: StrandFiles, push: Push) -> Iterator[tuple[str, bytes]]:
    """Paths and bytes, in the order in which they must appear: bodies before notes, and the checkpoint last."""
    for batch in _cut(push.events):
        first, last = batch[0].event.seq, batch[-1].event.seq
        notes = b"".join(orjson.dumps({"seq": event.seq, "note": event.note.decode()}) + b"\n" for event, _ in batch)
        shelf, stem = _shelf(first), f"{first:010}-{last:010}-{_digest(notes)}"
        path, items = f"{shelf}/{stem}-{os.urandom(4).hex()}.bodies", dict(_items(batch))
        if not (present := bodies_like(files, path)):
            yield path, b"".join(label + b"\n" + content + b"\n" for label, content in items.items())
        elif mended := _mended(read_or_empty(files, present[0]), items, push.mends):
            yield present[0], mended
        if read_or_empty(files, f"{shelf}/{stem}.notes") != notes:
            yield f"{shelf}/{stem}.notes", notes
    size, note = push.checkpoint.size, push.checkpoint.note
    path = f"{_shelf(size - 1)}/{size:010}-{_digest(note)}.checkpoint"
    if read_or_empty(files, path, MAX_CHECKPOINT_BYTES) != note:
        yield path, note


def bodies_like(files: StrandFiles, path: str) -> list[str]:
    """If `path` is a file of bodies, the paths of those that its batch has already."""
    shelf, _, name = path.partition("/")
    stem = name.rpartition("-")[0]
    others = files.names(shelf) if _bodies(name) else []
    return sorted(f"{shelf}/{other}" for other in others if other.startswith(stem) and _bodies(other))


def files_after_erasing(
    files: StrandFiles, erasures: Iterable[Erasure], skipped: Callable[[str, Unreadable], None]
) -> Iterator[tuple[str, bytes]]:
    """The paths and new bytes of the files that still hold any of these. `skipped` gets those that cannot be read."""
    shelves: dict[str, dict[bytes, int]] = defaultdict(dict)
    for erasure in erasures:
        for part in erasure.parts:
            shelves[_shelf(erasure.seq)][f"{erasure.event} {part}".encode()] = erasure.seq
    for shelf, labels in shelves.items():
        for name in files.names(shelf):
            if (span := _bodies(name)) and any(int(span[1]) <= seq <= int(span[2]) for seq in labels.values()):
                path = f"{shelf}/{name}"
                data = read_or_empty(files, path, skipped=partial(skipped, path))
                if (kept := _without(data, labels)) != data:
                    yield path, kept


def _without(data: bytes, labels: Container[bytes]) -> bytes:
    """Remove all that lies between each of `labels` and the next label."""
    kept, start, is_erasing = bytearray(), 0, False
    for found in _label_lines(data):
        kept += data[found.start() if is_erasing else start : found.end()]
        start, is_erasing = found.end(), found[1] in labels
    return bytes(kept if is_erasing else kept + data[start:])


def _names(files: StrandFiles, folder: str, skipped: OnSkip) -> list[str]:
    try:
        return files.names(folder)
    except Unreadable as failure:
        skipped(failure)
        return []


def _cut(events: Iterable[Outgoing]) -> Iterator[list[Outgoing]]:
    batch: list[Outgoing] = []
    size = 0
    for outgoing in events:
        if batch and (size >= BATCH_BYTES or outgoing.event.seq // SHELF != batch[0].event.seq // SHELF):
            yield batch
            batch, size = [], 0
        batch.append(outgoing)
        size += weight(outgoing.event.note, outgoing.event.body, outgoing.attachments)
    if batch:
        yield batch


def _mended(data: bytes, items: dict[bytes, bytes], restore: bool) -> bytes | None:
    """A corrected file of bodies, if it has lost or altered any of `items`.

    What was erased stays erased, unless `restore` is set: a file that was cut short after a label looks the same.
    """
    found: dict[bytes, bytes] = {}
    label = None
    for line in _lines(data):
        if _label(line):
            found[label := line] = b""
        elif label:
            found[label] = line
    right = found | {label: content for label, content in items.items() if restore or found.get(label) != b""}
    return None if right == found else b"".join(line + b"\n" for item in right.items() for line in item if line)


def _items(batch: list[Outgoing]) -> Iterator[tuple[bytes, bytes]]:
    for event, attachments in batch:
        if event.body is not None and event.salt is not None:
            # Canonical JSON has no raw line break.
            yield f"{event.id} body".encode(), f"{event.salt.hex()} ".encode() + event.body
        for commitment, salt, data in attachments:
            if salt is not None and data is not None:
                yield f"{event.id} {commitment}".encode(), f"{salt.hex()} ".encode() + b64encode(data)


def _read_shelf(files: StrandFiles, shelf: str, start: int, end: int, skipped: OnSkip) -> Iterator[Incoming]:
    names = sorted(_names(files, shelf, skipped))
    given: set[str] = set()
    bodies = [(int(span[1]), int(span[2]), name) for name in names if (span := _bodies(name))]
    for name in names:
        if not (span := _batch(name)) or int(span[2]) < start or int(span[1]) >= end:
            continue
        lines = _read_notes(files, f"{shelf}/{name}", skipped)
        wanted = ((line["seq"], line["note"].encode()) for line in lines if start <= line["seq"] < end)
        notes = {event: (seq, note) for seq, note in wanted if (event := leaf_hash(note).hex()) not in given}
        given.update(notes)
        overlapping = (file for first, last, file in bodies if notes and first <= int(span[2]) and int(span[1]) <= last)
        contents = _read_contents(
            (read_or_empty(files, f"{shelf}/{file}", skipped=skipped) for file in overlapping), notes
        )
        for event, (seq, note) in notes.items():
            salt, body = contents[event].pop("body", (None, None))
            yield Incoming(
                seq, note, body, salt, tuple(Attachment(key, *part) for key, part in contents[event].items())
            )


def _read_notes(files: StrandFiles, path: str, skipped: OnSkip) -> list[dict[str, Any]]:
    data = read_or_empty(files, path, skipped=skipped)
    # A batch never passes the end of its shelf, and escaping at most doubles a note.
    lines = islice(_lines(data), SHELF)
    parsed = [_NOTE_LINE.parse(line) if len(line) < 3 * MAX_NOTE_BYTES else None for line in lines]
    if data and not (parsed and all(parsed)):
        skipped(Unreadable(files.place + path, "is damaged"))
    return list(filter(None, parsed))


def _read_contents(files: Iterable[bytes], notes: dict[str, tuple[int, bytes]]) -> Contents:
    """Read bodies and attachments. Of two copies, the one that matches its note wins, so a resend mends damage."""
    contents: Contents = defaultdict(dict)
    for data in files:
        label = None
        for line in _lines(data):
            event = label[1].decode() if label else ""
            if label and line[32:33] == b" " and event in notes and label[2] in notes[event][1]:
                with suppress(ValueError):
                    part, salt = label[2].decode(), bytes.fromhex(line[:32].decode())
                    content = line[33:] if part == "body" else b64decode(line[33:], validate=True)
                    if part not in contents[event] or commit(salt, content).encode() in notes[event][1]:
                        contents[event][part] = (salt, content)
            label = _label(line)
    return contents


def _lines(data: bytes) -> Iterator[bytes]:
    """The lines that are long enough to be ours. Splitting a file of line breaks would fill memory."""
    return (found[0] for found in re.finditer(rb"[^\r\n]{33,}", data))


def _shelf(seq: int) -> str:
    return f"{seq // SHELF * SHELF:010}"


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:16]
