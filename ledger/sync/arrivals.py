"""Holds fetched events in a scratch database until they have been verified, so that memory stays flat."""

import sqlite3
from collections.abc import Iterator, Sequence

from ledger.format.checkpoints import Checkpoint
from ledger.format.events import Attachment, Event, read_event
from ledger.remotes.interface import Incoming

# No table is keyed by a random id alone, so that consecutive events of a chain are written to the same pages.
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA secure_delete = ON;
CREATE TABLE events (chain, seq, id, clock, prev, note, body, salt, PRIMARY KEY (chain, seq, id));
CREATE TABLE attachments (event, commitment, salt, data, PRIMARY KEY (event, commitment));
CREATE TABLE lines (id, strand, clock, row, PRIMARY KEY (clock, id, strand)) WITHOUT ROWID;
BEGIN;
"""


class Arrivals:
    """The events fetched from one remote.

    A strand's *line* is the new events that its checkpoint covers. Only events on a line are ever read back.
    """

    def __init__(self) -> None:
        self._db = sqlite3.connect("", isolation_level=None)
        self._db.executescript(_SCHEMA)
        self.tips: dict[str, tuple[str, Checkpoint]] = {}
        """For each strand with a line, its last event and its checkpoint."""

    def close(self) -> None:
        self._db.close()

    def add(self, event: Event, incoming: Incoming) -> None:
        row = (event.chain, event.seq, event.id, event.clock, event.prev, event.note, incoming.body, incoming.salt)
        self._db.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        for attachment in incoming.attachments:
            self._db.execute("INSERT OR IGNORE INTO attachments VALUES (?, ?, ?, ?)", (event.id, *attachment))

    def find(self, chain: str, seq: int, event_id: str) -> tuple[int, str | None] | None:
        """Return the rowid and the `prev` of a fetched event with this chain, seq and id."""
        sql = "SELECT rowid, prev FROM events WHERE chain = ? AND seq = ? AND id = ?"
        found: tuple[int, str | None] | None = self._db.execute(sql, (chain, seq, event_id)).fetchone()
        return found

    def keep_line(self, strand: str, rows: Sequence[int], tip: str, checkpoint: Checkpoint) -> None:
        sql = "INSERT INTO lines SELECT id, ?, clock, rowid FROM events WHERE rowid = ?"
        self._db.executemany(sql, ((strand, row) for row in rows))
        self.tips[strand] = (tip, checkpoint)

    def index_lines(self) -> None:
        """Index the lines for `strands_with`. Call it after the last `keep_line`."""
        self._db.execute("CREATE INDEX IF NOT EXISTS lines_by_id ON lines (id)")

    def strands_with(self, event_id: str) -> set[str]:
        sql = "SELECT strand FROM lines WHERE id = ?"
        return {strand for (strand,) in self._db.execute(sql, (event_id,)) if strand in self.tips}

    def refuse(self, strand: str) -> None:
        self.tips.pop(strand, None)

    def in_order(self) -> Iterator[tuple[bytes, bytes | None, bytes | None]]:
        """Yield the note, body and salt of each event on a line that has not been refused, in replay order."""
        sql = (
            "SELECT lines.id, strand, note, body, salt FROM lines CROSS JOIN events ON events.rowid = lines.row "
            "ORDER BY lines.clock, lines.id"
        )
        last = None
        for event_id, strand, note, body, salt in self._db.execute(sql):
            if event_id != last and strand in self.tips:
                last = event_id
                yield note, body, salt

    def events(self) -> Iterator[Event]:
        return (read_event(*row) for row in self.in_order())

    def attachment(self, event: Event, commitment: str) -> Attachment:
        sql = "SELECT salt, data FROM attachments WHERE event = ? AND commitment = ?"
        return Attachment(commitment, *(self._db.execute(sql, (event.id, commitment)).fetchone() or (None, None)))
