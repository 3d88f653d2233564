"""Reads the database's rows for verification, without assuming that any column holds what it should."""

import heapq
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, cast

from ledger.errors import Malformed
from ledger.format.events import ID_PATTERN, Attachment, Event, read_event
from ledger.format.merkle import leaf_hash
from ledger.store.database import Store

INDEX_COLUMNS = ("id", "chain", "seq", "clock", "type", "actor", "time", "session", "once")
_HEADER_COLUMNS = INDEX_COLUMNS[1:]
COLUMNS = {
    "events": (*INDEX_COLUMNS, "note", "body", "salt"),
    "attachments": ("commitment", "event", "data", "salt"),
    "checkpoints": ("chain", "tip", "size", "note"),
}


def _typed(column: str) -> str:
    """Return SQL that reads a column: text as bytes, since it may not be UTF-8, and a wrong type as -1."""
    if column in ("seq", "clock"):
        return f"CASE typeof({column}) WHEN 'integer' THEN {column} ELSE -1 END"
    return f"CASE typeof({column}) WHEN 'text' THEN CAST({column} AS BLOB) WHEN 'null' THEN NULL ELSE -1 END"


_ROW = (
    "SELECT rowid, coalesce(CAST(note AS BLOB), x''), CAST(body AS BLOB), CAST(salt AS BLOB), "
    "typeof(note) = 'text' AND typeof(body) IN ('text', 'null') AND typeof(salt) IN ('blob', 'null'), "
    f"{', '.join(map(_typed, INDEX_COLUMNS))} FROM events"
)

# A row whose clock column is not the clock in its note. The pattern is matched in SQL, to avoid parsing notes twice.
_WRONG_CLOCK = (
    "WHERE typeof(clock) != 'integer' "
    """OR NOT instr(CAST(note AS BLOB), CAST('","clock":' || clock || ',"ledger":' AS BLOB))"""
)


class Row(NamedTuple):
    rowid: int
    note: bytes
    body: bytes | None
    salt: bytes | None
    well_typed: bool
    columns: tuple[bytes | int | None, ...]

    @property
    def id(self) -> str | None:
        return as_id(self.columns[0])

    @property
    def chain(self) -> str | None:
        chain = self.columns[1]
        return chain.decode(errors="replace") if isinstance(chain, bytes) else None

    def differences(self, event: Event) -> list[str]:
        """Name the index columns that disagree with the event's header."""
        values = [event.id, *map(event.header.get, _HEADER_COLUMNS)]
        expected = tuple([value.encode() if type(value) is str else value for value in values])
        if expected == self.columns:
            return []
        return [name for name, ours, its in zip(INDEX_COLUMNS, self.columns, expected, strict=True) if ours != its]


def in_replay_order(store: Store) -> Iterator[Row]:
    """Yield every row of `events` in replay order, even a row whose clock column was changed."""
    displaced = {row.rowid: _true_place(store, row) for row in _select(store, _WRONG_CLOCK)}
    in_place = (row for row in _select(store, "ORDER BY clock, id") if row.rowid not in displaced)
    order = sorted(displaced, key=displaced.__getitem__)
    moved = (row for rowid in order for row in _select(store, "WHERE rowid = ?", rowid))
    return heapq.merge(in_place, moved, key=lambda row: displaced.get(row.rowid) or (row.columns[3], row.id or ""))


def _true_place(store: Store, row: Row) -> tuple[int, str]:
    """Return the clock and id to sort a row by, when its columns and its note disagree."""
    event, stored_clock = parse_unverified(row.note), cast(int, row.columns[3])
    # If no row has the note's id, the note may be what was changed, and then the columns are the better guide.
    if event and type(event.clock) is int and (stored_clock < 1 or has_id(store, event.id)):
        return event.clock, event.id
    return stored_clock, row.id or leaf_hash(row.note).hex()


def likeliest_ledger(store: Store, expected: str | None = None) -> str | None:
    """Return the expected ledger if any note names it, otherwise the ledger that most notes name."""
    named: Counter[str] = Counter()
    for (note,) in store.db.execute("SELECT coalesce(CAST(note AS BLOB), x'') FROM events"):
        if (event := parse_unverified(note)) and (ledger := as_id(event.header.get("ledger") or event.id)):
            if ledger == expected:
                return ledger
            named[ledger] += 1
    return max(named, key=named.__getitem__, default=None)


def has_id(store: Store, event_id: str) -> bool:
    return bool(store.value("SELECT 1 FROM events WHERE id = ?", event_id))


def _select(store: Store, clause: str, *parameters: object) -> Iterator[Row]:
    for row in store.db.execute(f"{_ROW} {clause}", parameters):
        yield Row(row[0], row[1], row[2], row[3], row[4], row[5:])


def parse_unverified(note: bytes) -> Event | None:
    """Read a note without validating it. Returns None if even that fails."""
    try:
        return read_event(note, None, None)
    except Malformed:
        return None


def as_id(value: object) -> str | None:
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    return text if isinstance(text, str) and re.fullmatch(ID_PATTERN, text) else None


def stored_attachment(store: Store, _: Event, commitment: str) -> Attachment:
    sql = "SELECT CAST(salt AS BLOB), CAST(data AS BLOB) FROM attachments WHERE commitment = ?"
    return Attachment(commitment, *(store.db.execute(sql, (commitment,)).fetchone() or (None, None)))


def columns_of(store: Store, table: str) -> set[str]:
    """Return the names of a table's columns, or nothing if there is no such table."""
    sql = (
        "SELECT CAST(info.name AS BLOB) FROM sqlite_master AS master, pragma_table_info(master.name) AS info "
        "WHERE master.type = 'table' AND master.name = ?"
    )
    return {name.decode(errors="replace") for (name,) in store.db.execute(sql, (table,))}
