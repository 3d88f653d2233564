"""The spare copy's files, and the one class that reads and writes them. Each chain has files of its own.

    {chain}/{first seq}.notes           a JSON line for each event: seq, note
    {chain}/{first seq}.bodies          a JSON line for each body: seq, id, salt, body; separate, so it can be erased
    {chain}/attachments/{commitment}    the salt, then the bytes
    {chain}/checkpoint                  the chain's newest checkpoint, which is its anchor
    {chain}/earlier/{size}              a checkpoint at which another copy holds this chain
    erased/{event id}                   empty: no copy may write that event's body or attachments here again
    forks/                              the same again, for all sides of the chains that have forked

Batches are only appended to. A line that a crash tore is passed over by readers and written again by the next push.
Nothing read from here is trusted until it has been verified.
"""

import os
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from ledger.disk import (
    MAX_FILE_BYTES,
    MAX_LOCAL_BYTES,
    names_in,
    read_limited,
    read_or_skip,
    replace_file,
    size_in_words,
)
from ledger.errors import TooLarge
from ledger.format.checkpoints import Checkpoint
from ledger.format.events import SALT_BYTES, Attachment, Event
from ledger.format.merkle import leaf_hash
from ledger.store.database import Store

BATCH = 1000

Line = dict[str, Any]


class SpareCopy:
    def __init__(self, folder: Path, tombstones: Path | None = None) -> None:
        self.folder = folder
        self._tombstones = tombstones or folder / "erased"

    @property
    def forks(self) -> "SpareCopy":
        """The forked chains. They are kept apart, since a chain's writer assumes it wrote its batch's last line."""
        return SpareCopy(self.folder / "forks", self._tombstones)

    def erased(self) -> set[str]:
        try:
            return {file.name for file in self._tombstones.iterdir()}
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return set()

    def erase(self, targets: Iterable[str]) -> None:
        """Remove these events' bodies and attachments, with any torn line, which may hold a part of one."""
        from ledger.store.rows import as_id, parse_unverified

        gone = set(targets)
        for event_id in gone - self.erased():
            replace_file(self._tombstones / event_id, b"")
        for chain in self.chains():
            for note, _, _ in self.fetch(chain):
                if (event := parse_unverified(note)) and event.id in gone:
                    for commitment in filter(None, map(as_id, event.attachments)):
                        (self.folder / chain / "attachments" / commitment).unlink(missing_ok=True)
            for batch in self._batches(chain, ".bodies"):
                lines = [
                    {"seq": line["seq"], "id": line["id"]} if str(line.get("id")) in gone else line
                    for line in _lines(batch)
                ]
                if (kept := _encode(lines)) != batch.read_bytes():
                    replace_file(batch, kept, durable=True)
        if self.forks.chains():
            self.forks.erase(gone)

    def chains(self) -> list[str]:
        return [name for name in names_in(self.folder) if re.fullmatch("[0-9a-f]{32}", name)]

    def checkpoint(self, chain: str) -> bytes | None:
        """Read a chain's anchor. Returns None if there is none, or it cannot be read."""
        try:
            return read_or_skip(self.folder / chain / "checkpoint")
        except OSError:
            return None

    def earlier_checkpoints(self, chain: str) -> Iterator[bytes]:
        for file in (self.folder / chain / "earlier").glob("*"):
            with suppress(OSError):
                yield read_or_skip(file)

    def keep_earlier(self, checkpoint: Checkpoint, side: str = "") -> None:
        """Save a checkpoint where a newer one will not replace it, since only its own machine could sign it again."""
        file = self.folder / checkpoint.chain / "earlier" / f"{checkpoint.size}{side}"
        if not file.exists():
            replace_file(file, checkpoint.note)

    def fetch(
        self, chain: str, start: int = 0, end: int | None = None
    ) -> Iterator[tuple[bytes, bytes | None, bytes | None]]:
        """Yield the note, body and salt of the events from seq `start` up to `end`, as written. Some may repeat."""
        for batch in self._batches(chain, ".notes"):
            if int(batch.stem) + BATCH <= start or (end is not None and int(batch.stem) >= end):
                continue
            bodies = {}
            for line in _lines(batch.with_suffix(".bodies")):
                if content := _content(line):
                    bodies[str(line.get("id"))] = content[::-1]
            for line in _lines(batch):
                if start <= line["seq"] and (end is None or line["seq"] < end) and isinstance(line.get("note"), str):
                    note = line["note"].encode()
                    yield note, *bodies.get(leaf_hash(note).hex(), (None, None))

    def attachment(self, chain: str, commitment: str) -> Attachment:
        try:
            stored = read_limited(self.folder / chain / "attachments" / commitment, MAX_LOCAL_BYTES)
        except (OSError, TooLarge):
            return Attachment(commitment, None, None)
        return Attachment(commitment, stored[:SALT_BYTES], stored[SALT_BYTES:])

    def contents(self, chain: str) -> Iterator[tuple[bytes | None, bytes | None]]:
        """Yield the salt and bytes of every body and attachment, even of one whose note is damaged."""
        for batch in self._batches(chain, ".bodies"):
            yield from filter(None, map(_content, _lines(batch)))
        for file in (self.folder / chain / "attachments").glob("*"):
            yield self.attachment(chain, file.name)[1:]

    def extent(self, chain: str) -> int:
        """Return how many events of a chain are here, judging by the seq of its last note."""
        lasts = (_last_seq(batch) for batch in reversed(self._batches(chain, ".notes")))
        return next((last + 1 for last in lasts if last is not None), 0)

    def holds_beyond(self, chain: str, size: int) -> bool:
        """Whether an event is here that comes after a chain's first `size`."""
        return (_last_seq(self._batch_file(chain, size, ".notes")) or 0) >= size

    def push(self, store: Store, checkpoint: Checkpoint) -> None:
        """Append the chain's missing events, then replace its anchor. The caller has checked the old anchor."""
        chain, start = checkpoint.chain, self._first_lacking(checkpoint.chain, checkpoint.size)
        (self.folder / chain).mkdir(parents=True, exist_ok=True)
        while start < checkpoint.size:
            end = min(checkpoint.size, (start // BATCH + 1) * BATCH)
            for kind, lines in self._prepare(store, chain, start, end).items():
                _append_lines(self._batch_file(chain, start, kind), lines)
            start = end
        replace_file(self.folder / chain / "checkpoint", checkpoint.note)

    def rewrite(self, store: Store, chain: str, size: int, *, keep_later: bool) -> None:
        """Write a chain's first `size` events afresh, one whole file at a time."""
        for start in range(0, size, BATCH):
            for kind, lines in self._prepare(store, chain, start, min(size, start + BATCH)).items():
                batch = self._batch_file(chain, start, kind)
                later = [line for line in _lines(batch) if keep_later and size <= line["seq"] < start + BATCH]
                replace_file(batch, _encode(lines + later), durable=True)
        for batch in (*self._batches(chain, ".notes"), *self._batches(chain, ".bodies")):
            if not keep_later and int(batch.stem) >= size:
                batch.unlink()

    def _prepare(self, store: Store, chain: str, start: int, end: int) -> dict[str, list[Line]]:
        """Write these events' attachments, and return their lines: bodies first, so that no note is without one."""
        events = list(store.select("WHERE chain = ? AND seq >= ? AND seq < ? ORDER BY seq", chain, start, end))
        erased = self.erased()
        for commitment in (
            commitment for event in events if event.id not in erased for commitment in event.attachments
        ):
            _, salt, data = store.attachment(commitment)
            if salt is not None and data is not None:
                replace_file(self.folder / chain / "attachments" / commitment, salt + data)
        notes = [{"seq": event.seq, "note": event.note.decode()} for event in events]
        return {".bodies": [_body_line(event, erased) for event in events], ".notes": notes}

    def _batch_file(self, chain: str, seq: int, kind: str) -> Path:
        return self.folder / chain / f"{seq // BATCH * BATCH:010}{kind}"

    def _batches(self, chain: str, kind: str) -> list[Path]:
        return sorted(path for path in (self.folder / chain).glob(f"*{kind}") if re.fullmatch("[0-9]{10,}", path.stem))

    def _first_lacking(self, chain: str, size: int) -> int:
        for first in range((size - 1) // BATCH * BATCH, -1, -BATCH):
            note, body = (_last_seq(self._batch_file(chain, first, kind)) for kind in (".notes", ".bodies"))
            if note is not None and body is not None:
                return min(note, body) + 1
        return 0


def _body_line(event: Event, erased: Container[str]) -> Line:
    if event.body is None or event.salt is None or event.id in erased:
        return {"seq": event.seq, "id": event.id}
    return {"seq": event.seq, "id": event.id, "salt": event.salt.hex(), "body": event.body.decode()}


def _content(line: Line) -> tuple[bytes, bytes] | None:
    try:
        return bytes.fromhex(line["salt"]), line["body"].encode()
    except (KeyError, TypeError, ValueError, AttributeError):
        return None


def _encode(lines: list[Line]) -> bytes:
    return b"".join(orjson.dumps(line) + b"\n" for line in lines)


def _append_lines(path: Path, lines: list[Line]) -> None:
    """Append to a batch, starting on a new line if a crash tore the last one."""
    with path.open("a+b") as file:
        if file.tell():
            file.seek(-1, os.SEEK_END)
        torn = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * torn + _encode(lines))


def _parse_line(text: bytes) -> Line | None:
    try:
        line = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    return line if isinstance(line, dict) and type(line.get("seq")) is int else None


def _lines(path: Path) -> Iterator[Line]:
    try:
        with path.open("rb") as file:
            while text := file.readline(MAX_FILE_BYTES + 1):
                if len(text) > MAX_FILE_BYTES:
                    raise _line_too_long(path)
                if line := _parse_line(text):
                    yield line
    except OSError:
        return


def _line_too_long(path: Path) -> TooLarge:
    """A batch is refused whole. To skip the line would be slow, and to stop there would hide the events after it."""
    message = f"{path} has a line over the size limit of {size_in_words(MAX_FILE_BYTES)}, so it is damaged."
    return TooLarge(message, "move it out of that folder, then: handoff repair")


def _last_seq(path: Path) -> int | None:
    """Return the seq of a batch's last whole line, reading only as much of its end as that takes."""
    try:
        with path.open("rb", buffering=0) as file:
            size, window = file.seek(0, os.SEEK_END), 4096
            while True:
                file.seek(max(0, size - window))
                if last := next(filter(None, map(_parse_line, reversed(file.read().split(b"\n")))), None):
                    return int(last["seq"])
                if window >= size:
                    return None
                if window >= MAX_FILE_BYTES:
                    raise _line_too_long(path)
                window *= 8
    except OSError:
        return None
