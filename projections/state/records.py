"""The state's records: small JSON values, each under a key.

A few records change with nearly every event, so a row of the table `records` holds all of one key's versions within a
*block* of 128 positions. Its `value` is the JSON list of [position, record] pairs. Most records repeat their key, so
one byte stands for it there. A short value is stored as text, and a long one as a compressed blob.
"""

import sqlite3
import zlib
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import orjson

from ledger.errors import Broken
from projections.state.tables import first_number, short_hash

if TYPE_CHECKING:
    from projections.state.state import State

BLOCK = 128

_REMEMBERED = 3000
_WITH_KEY = "FROM records INDEXED BY records_hash WHERE key_hash = ? AND key = ? AND number >= ? AND number < ?"
_NEWEST_ROW = f"SELECT * {_WITH_KEY} ORDER BY number DESC LIMIT 1"
# Raw DEFLATE with a small window and hash table. Setting up the default ones would take longer than compressing.
_WINDOW, _MEMORY = -11, 4
_WORTH_COMPRESSING = 384
_KEY = b"\x01"  # JSON never holds this byte

Shape = TypeVar("Shape")


class RecordKind(Generic[Shape]):
    """The records whose keys share a prefix, and whose values share a type: a TypedDict or a plain value.

    Never change a record in place. Store a new one: `AGENTS.put(state, name, agent | {"last": time})`.
    """

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def get(self, state: "State", name: str = "") -> Shape | None:
        record: Shape | None = state.records[self.prefix + name]
        return record

    def of(self, state: "State", name: str = "") -> Shape:
        """Return a record that must exist."""
        record: Shape | None = state.records[self.prefix + name]
        if record is None:
            raise Broken("A cache table has lost a row.")
        return record

    def put(self, state: "State", name: str, record: Shape) -> Shape:
        key, records = self.prefix + name, state.records
        records[key] = records.changed_by_event[key] = record
        return record


class RecordRow(NamedTuple):
    number: int
    key: str
    versions: list[tuple[int, Any]]
    """Each position at which the record changed, with what it became."""


class Records(dict[str, Any]):
    """The records as the table has them at position `base`, with later changes held in memory.

    `records[key]` is None if there is no such record. The dict holds those that have changed or were lately read.
    """

    def __init__(self, caches: sqlite3.Connection, base: int) -> None:
        self._caches = caches
        self._base = base
        self.changed_by_event: dict[str, Any] = {}
        self._new_rows: dict[int, dict[str, RecordRow]] = {}
        """By the start of their block, then by key."""

    def __missing__(self, key: str) -> Any:
        self._limit_memory()
        row, found = self._stored_row(key, since=1), None
        for position, record in row.versions if row else ():
            if position <= self._base:
                found = record
        self[key] = found
        return found

    def end_event(self, position: int) -> None:
        """Make a version of each record that the event at `position` has changed."""
        rows = self._new_rows.setdefault(_block_start(position), {})
        for number, (key, record) in enumerate(self.changed_by_event.items(), first_number(position)):
            if row := rows.get(key):
                row.versions.append((position, record))
            else:
                rows[key] = RecordRow(number, key, [(position, record)])
        self.changed_by_event.clear()

    def take_rows(self, position: int) -> list[RecordRow]:
        """Return the rows that are new or longer. The table must hold them before this object is used again."""
        rows = []
        for block, new_rows in self._new_rows.items():
            for key, row in new_rows.items():
                begun = self._stored_row(key, since=block) if block <= self._base else None
                rows.append(RecordRow(begun.number, key, begun.versions + row.versions) if begun else row)
        self._new_rows, self._base = {}, position
        self._limit_memory()
        return rows

    def _stored_row(self, key: str, *, since: int) -> RecordRow | None:
        """Return the key's newest row that was made from position `since` to the base."""
        numbers = first_number(since), first_number(self._base + 1)
        stored = self._caches.execute(_NEWEST_ROW, (short_hash(key), key, *numbers)).fetchone()
        return _unpack(stored) if stored else None

    def _limit_memory(self) -> None:
        if len(self) > 2 * _REMEMBERED and not self.changed_by_event and not self._new_rows:
            for key in list(self)[:-_REMEMBERED]:
                del self[key]


def write(db: sqlite3.Connection, rows: list[RecordRow]) -> None:
    db.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?)", map(_pack, rows))


def are_stored(db: sqlite3.Connection, rows: list[RecordRow], positions: range) -> bool:
    """Whether the table has just these rows for `positions`. Contents are compared, as zlib's output can vary."""
    sql = "SELECT * FROM records WHERE number >= ? AND number < ? ORDER BY number"
    stored = db.execute(sql, (first_number(positions.start), first_number(positions.stop))).fetchall()
    try:
        return len(rows) == len(stored) and all(
            number == row[0] and key == row[1] and orjson.dumps(versions) == _decompress(row)
            for (number, key, versions), row in zip(rows, stored, strict=True)
        )
    except Broken:
        return False


def changes_in(db: sqlite3.Connection, key: str, positions: range) -> bool:
    """Whether a record changes at any of `positions`, which start at the start of a block."""
    numbers = first_number(positions.start), first_number(positions.stop)
    return db.execute(f"SELECT 1 {_WITH_KEY}", (short_hash(key), key, *numbers)).fetchone() is not None


def rewind(db: sqlite3.Connection, position: int) -> None:
    """Remove the versions that came after `position`."""
    db.execute("DELETE FROM records WHERE number >= ?", (first_number(position + 1),))
    last_block = db.execute("SELECT * FROM records WHERE number >= ?", (first_number(_block_start(position + 1)),))
    rows = [row for row in map(_unpack, last_block) if row.versions[-1][0] > position]
    write(db, [row._replace(versions=[each for each in row.versions if each[0] <= position]) for row in rows])


def _block_start(position: int) -> int:
    return position - (position - 1) % BLOCK


def _pack(row: RecordRow) -> tuple[int, str, int, str | bytes, int]:
    number, key, versions = row
    data = orjson.dumps(versions).replace(key.encode(), _KEY)
    if len(data) < _WORTH_COMPRESSING:
        return number, key, short_hash(key), data.decode(), zlib.crc32(data)
    compressor = zlib.compressobj(zlib.Z_BEST_SPEED, zlib.DEFLATED, _WINDOW, _MEMORY)
    data = compressor.compress(data) + compressor.flush()
    return number, key, short_hash(key), data, zlib.crc32(data)


def _unpack(stored: tuple[Any, ...]) -> RecordRow:
    try:
        return RecordRow(stored[0], stored[1], orjson.loads(_decompress(stored)))
    except ValueError as error:
        raise Broken("A cache table is damaged.") from error


def _decompress(stored: tuple[Any, ...]) -> bytes:
    _, key, key_hash, value, checksum = stored
    try:
        data = value if type(value) is bytes else value.encode()
        if key_hash == short_hash(key) and checksum == zlib.crc32(data):
            return (zlib.decompress(data, _WINDOW) if data is value else data).replace(_KEY, key.encode())
    except (AttributeError, TypeError, zlib.error):  # a damaged column can have any type
        pass
    raise Broken("A cache table is damaged.")
