"""The database's rows as they are, for verification: any column may hold anything."""

import heapq
import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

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
    """Text comes as bytes, since it may not be UTF-8. A value of the wrong type comes as -1, which no header has."""
    if column in ("seq", "clock"):
        return f"CASE typeof({column}) WHEN 'integer' THEN {column} ELSE -1 END"
    return f"CASE typeof({column}) WHEN 'text' THEN CAST({column} AS BLOB) WHEN 'null' THEN NULL ELSE -1 END"


_ROW = (
    "SELECT rowid, coalesce(CAST(note AS BLOB), x''), CAST(body AS BLOB), CAST(salt AS BLOB), "
    "typeof(note) = 'text' AND typeof(body) IN ('text', 'null') AND typeof(salt) IN ('blob', 'null'), "
    f"{', '.join(map(_typed, INDEX_COLUMNS))} FROM events"
)


# Text and blobs differ in Python, but 1.0 equals 1.
_PLAIN_ROW = (
    "SELECT rowid, typeof(note) = 'text' AND typeof(body) = 'text' AND typeof(salt) = 'blob' "
    "AND typeof(seq) = 'integer' AND typeof(clock) = 'integer', "
    f"CAST(note AS BLOB), CAST(body AS BLOB), CAST(salt AS BLOB), {', '.join(INDEX_COLUMNS)} FROM events"
)

Shortcut = Callable[[bytes, bytes, bytes, tuple[object, ...]], bool]
"""Given a row's note, body, salt and index columns, deals with it if it can. It accepts only a row that is true."""


class Disordered(Exception):
    """The rows' order or their ledger is in doubt, so they must be read as `EventRows`."""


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
        """The index columns that do not say what the note says."""
        values = [event.id, *map(event.header.get, _HEADER_COLUMNS)]
        expected = tuple([value.encode() if type(value) is str else value for value in values])
        if expected == self.columns:
            return []
        return [name for name, ours, its in zip(INDEX_COLUMNS, self.columns, expected, strict=True) if ours != its]


class EventRows:
    """The table `events` in replay order, even where the columns that should give that order were changed."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.count = 0
        self._ledgers: Counter[str] = Counter()
        self._displaced: dict[int, tuple[int, str]] = {}
        sql = f"SELECT rowid, {_typed('id')}, {_typed('clock')}, coalesce(CAST(note AS BLOB), x'') FROM events"
        for rowid, stored_id, stored_clock, note in store.db.execute(sql):
            self.count += 1
            event = parse_unverified(note)
            if event and isinstance(ledger := _ledger_of(event), str):
                self._ledgers[ledger] += 1
            if event and event.id.encode() == stored_id and event.clock == stored_clock:
                continue
            # A note that no row has the id of may be what was changed, and then its row knows its place better.
            if event and type(event.clock) is int and (stored_clock < 1 or has_id(store, event.id)):
                self._displaced[rowid] = (event.clock, event.id)
            else:
                self._displaced[rowid] = (stored_clock, as_id(stored_id) or leaf_hash(note).hex())

    def likeliest_ledger(self, expected: str | None = None) -> str | None:
        """The expected ledger if any row says that it belongs there, otherwise the one that most rows name."""
        if expected in self._ledgers:
            return expected
        return next((ledger for ledger, _ in self._ledgers.most_common() if as_id(ledger)), None)

    def __iter__(self) -> Iterator[Row]:
        rows = _select(self.store, "ORDER BY clock, id")
        if not self._displaced:
            return rows
        order = sorted(self._displaced, key=self._displaced.__getitem__)
        displaced = (row for rowid in order for row in _select(self.store, "WHERE rowid = ?", rowid))
        in_place = (row for row in rows if row.rowid not in self._displaced)
        return heapq.merge(in_place, displaced, key=lambda r: self._displaced.get(r.rowid) or (r.columns[3], r.id))


class OrderlyRows:
    """What `EventRows` gives, in one pass, where every row is in its place and of one ledger. Otherwise Disordered."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.count: int = store.value("SELECT count(*) FROM events")
        first = next(_select(store, "LIMIT 1"), None)
        event = first and parse_unverified(first.note)
        if not event or not (ledger := as_id(_ledger_of(event))):
            raise Disordered
        self.ledger = ledger

    def unless(self, shortcut: Shortcut) -> Iterator[Row | None]:
        """Each row, or None for one that the `shortcut` has dealt with."""
        try:
            for plain in self.store.db.execute(f"{_PLAIN_ROW} ORDER BY clock, id"):
                yield None if plain[1] and shortcut(plain[2], plain[3], plain[4], plain[5:]) else self._row(plain[0])
        except sqlite3.OperationalError as error:  # a column that is not UTF-8
            raise Disordered from error

    def _row(self, rowid: int) -> Row:
        for row in _select(self.store, "WHERE rowid = ?", rowid):
            event = parse_unverified(row.note)
            if event and (event.id, event.clock, _ledger_of(event)) == (row.id, row.columns[3], self.ledger):
                return row
        raise Disordered


def has_id(store: Store, event_id: str) -> bool:
    return bool(store.value("SELECT 1 FROM events WHERE id = ?", event_id))


def _select(store: Store, clause: str, *parameters: object) -> Iterator[Row]:
    for row in store.db.execute(f"{_ROW} {clause}", parameters):
        yield Row(row[0], row[1], row[2], row[3], row[4], row[5:])


def _ledger_of(event: Event) -> object:
    return event.header.get("ledger") or event.id


def parse_unverified(note: bytes) -> Event | None:
    """What a note says, whether or not it is valid."""
    try:
        return read_event(note, None, None)
    except Malformed:
        return None


def as_id(value: object) -> str | None:
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    return text if isinstance(text, str) and re.fullmatch(ID_PATTERN, text) else None


def stored_attachment(store: Store, commitment: str) -> Attachment:
    sql = "SELECT CAST(salt AS BLOB), CAST(data AS BLOB) FROM attachments WHERE commitment = ?"
    return Attachment(commitment, *(store.db.execute(sql, (commitment,)).fetchone() or (None, None)))


def columns_of(store: Store, table: str) -> set[str]:
    """Empty if there is no such table."""
    sql = (
        "SELECT CAST(info.name AS BLOB) FROM sqlite_master AS master, pragma_table_info(master.name) AS info "
        "WHERE master.type = 'table' AND master.name = ?"
    )
    return {name.decode(errors="replace") for (name,) in store.db.execute(sql, (table,))}
