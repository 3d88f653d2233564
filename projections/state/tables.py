"""The three cache tables that store the state. Every row says when it holds, so that the past is a query.

An event's *position* is its place in replay order, from 1. A row of `records` or `lists` has a *number*: the position
that made it, followed by a count of the rows made there. So each table grows at its end, and a range of positions is a
range of rows. Names and keys are long, so the indexes hold short hashes of them, and each query compares the text too.
"""

import sqlite3
import zlib

CACHE_VERSION = 19
"""Raise this whenever the same events would be stored differently. Caches of another version are rebuilt."""

COUNT_BITS = 24

TABLES = {
    # `latest` is the greatest time so far, and an event is `late` if its own is less. It changed the `documents`.
    "replay": "(position INTEGER PRIMARY KEY, id TEXT NOT NULL, clock INTEGER NOT NULL, latest TEXT NOT NULL, "
    "late INTEGER NOT NULL, documents TEXT NOT NULL)",
    # records.py and lists.py describe these two.
    "records": "(number INTEGER PRIMARY KEY, key TEXT NOT NULL, key_hash INTEGER NOT NULL, value BLOB NOT NULL, "
    "checksum INTEGER NOT NULL)",
    "lists": "(number INTEGER PRIMARY KEY, name TEXT NOT NULL, key TEXT NOT NULL, name_hash INTEGER NOT NULL, "
    "member_hash INTEGER NOT NULL, until INTEGER)",
}
_INDEXES = {
    "replay_clock": "ON replay(clock)",
    "replay_late": "ON replay(position) WHERE late",
    "records_hash": "ON records(key_hash)",
    "lists_live": "ON lists(name_hash) WHERE until IS NULL",
    "lists_ended": "ON lists(name_hash) WHERE until IS NOT NULL",
    "lists_member": "ON lists(member_hash) WHERE member_hash != 0",
    "lists_until": "ON lists(until) WHERE until IS NOT NULL",
}
VERSION_ROW = (0, "cache-version", 0, str(CACHE_VERSION), 0)


def first_number(position: int) -> int:
    """Return the lowest number that a row made at this position can have."""
    return position << COUNT_BITS


def short_hash(text: str) -> int:
    """Return a hash of 31 bits, which SQLite stores in four bytes."""
    return zlib.crc32(text.encode()) >> 1


def create(db: sqlite3.Connection) -> None:
    """Replace the tables with empty ones. The SQL is written out, since `verify` compares it with what is stored."""
    # They hold no event's text, and zeroing their pages would take as long as filling them again.
    (zeroing,) = db.execute("PRAGMA secure_delete").fetchone()
    db.execute("PRAGMA secure_delete = OFF")
    try:
        for name in TABLES:
            db.execute(f"DROP TABLE IF EXISTS {name}")
    finally:
        db.execute(f"PRAGMA secure_delete = {('OFF', 'ON', 'FAST')[zeroing]}")
    for table in TABLES:
        for statement in _definitions(table).values():
            db.execute(statement)
    db.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?)", VERSION_ROW)


def is_as_defined(db: sqlite3.Connection, table: str) -> bool:
    """Whether a table and its indexes are as `create` made them. Otherwise true rows could give false answers."""
    sql = "SELECT CAST(sql AS BLOB) FROM sqlite_master WHERE name = ?"
    return all(db.execute(sql, (name,)).fetchall() == [(due.encode(),)] for name, due in _definitions(table).items())


def last_replayed(db: sqlite3.Connection) -> tuple[int, str] | None:
    """Return the position and id of the last event in the caches, or None if they are absent or of another version."""
    present = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    if not present >= {*TABLES, *_INDEXES}:
        return None
    if db.execute("SELECT value FROM records WHERE number = 0").fetchone() != (str(CACHE_VERSION),):
        return None
    last: tuple[int, str] | None = db.execute("SELECT position, id FROM replay ORDER BY 1 DESC LIMIT 1").fetchone()
    return last


def _definitions(table: str) -> dict[str, str]:
    indexes = {name: f"CREATE INDEX {name} {on}" for name, on in _INDEXES.items() if name.startswith(f"{table}_")}
    return {table: f"CREATE TABLE {table} {TABLES[table]}", **indexes}
