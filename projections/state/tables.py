"""The cache tables that hold the state. Rows are versioned by position in replay order, so the past is a query.

A row of `records` or `lists` is numbered by the position that made it and its turn there. So each table grows at its
end, and a stretch of replay order is a range of rows.
"""

import sqlite3
from itertools import starmap, zip_longest
from operator import ne
from typing import Any, NamedTuple

import orjson

from ledger.sqlite_support import is_corruption

# Raise this whenever a rule stores something else than before: caches of another version are rebuilt.
CACHE_VERSION = 7

TURN_BITS = 24
BLOCK = 64
"""A record's versions within this many positions share a row. A few records change with nearly every event."""

TABLES = {
    # `latest` is the greatest time so far; an event is `late` if its own is less.
    "replay": "(position INTEGER PRIMARY KEY, id TEXT NOT NULL, clock INTEGER NOT NULL, latest TEXT NOT NULL, "
    "late INTEGER NOT NULL, documents TEXT NOT NULL)",
    # `value` holds from position `since`. `earlier` is the block's other versions, as JSON: since,value,since,value
    "records": "(number INTEGER PRIMARY KEY, key TEXT NOT NULL, block INTEGER NOT NULL, since INTEGER NOT NULL, "
    "value TEXT NOT NULL, earlier TEXT NOT NULL)",
    "lists": "(number INTEGER PRIMARY KEY, name TEXT NOT NULL, key TEXT NOT NULL, until INTEGER)",
}
_INDEXES = {
    "replay_clock": "INDEX replay_clock ON replay(clock)",
    "replay_late": "INDEX replay_late ON replay(position) WHERE late",
    "records_key": "UNIQUE INDEX records_key ON records(key, block)",
    "lists_order": "INDEX lists_order ON lists(name)",
    "lists_live": "INDEX lists_live ON lists(name) WHERE until IS NULL",
    "lists_member": "INDEX lists_member ON lists(name, substr(key, -8))",
    "lists_until": "INDEX lists_until ON lists(until) WHERE until IS NOT NULL",
}
# With a plain `key = ?2`, SQLite puts the value in the expression too, which then matches no index.
IS_MEMBER = "name = ?1 AND substr(key, -8) = substr(?2, -8) AND +key = ?2"
VERSION_ROW = (0, "cache-version", -1, 0, str(CACHE_VERSION), "")


class Changes(NamedTuple):
    """What some events add to the tables."""

    replay: list[tuple[Any, ...]]
    records: list[tuple[int, str, int, int, str, str]]
    lists: list[list[Any]]
    ended: list[tuple[str, str, int]]
    """Each stored member that left its list, or would have if it were one: the list, the key, and the position."""


def create(db: sqlite3.Connection) -> None:
    # They hold no event's text, and zeroing their pages would take as long as filling them again.
    (zeroing,) = db.execute("PRAGMA secure_delete").fetchone()
    db.execute("PRAGMA secure_delete = OFF")
    try:
        for name in TABLES:
            db.execute(f"DROP TABLE IF EXISTS {name}")
    finally:
        db.execute(f"PRAGMA secure_delete = {('OFF', 'ON', 'FAST')[zeroing]}")
    for name, columns in TABLES.items():
        db.execute(f"CREATE TABLE {name} {columns}")
    for definition in _INDEXES.values():
        db.execute(f"CREATE {definition}")
    db.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", VERSION_ROW)


def first_number(position: int) -> int:
    return position << TURN_BITS


def block_of(position: int) -> int:
    return (position - 1) // BLOCK


def write(db: sqlite3.Connection, changes: Changes) -> None:
    db.executemany(
        f"UPDATE lists INDEXED BY lists_member SET until = ?3 WHERE {IS_MEMBER} AND until IS NULL", changes.ended
    )
    db.executemany("INSERT INTO lists VALUES (?, ?, ?, ?)", changes.lists)
    db.executemany(
        "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (key, block) DO UPDATE SET "
        "since = excluded.since, value = excluded.value, "
        "earlier = trim(earlier || ',' || since || ',' || value || ',' || excluded.earlier, ',')",
        changes.records,
    )
    db.executemany("INSERT INTO replay VALUES (?, ?, ?, ?, ?, ?)", changes.replay)


def versions_through(earlier: str, position: int) -> list[Any]:
    """The start of a row's `earlier`, parsed, that ends with the version in force at a position."""
    versions: list[Any] = orjson.loads(f"[{earlier}]")
    return versions[: 2 * sum(since <= position for since in versions[::2])]


def rewind(db: sqlite3.Connection, position: int) -> None:
    """Leave the rows as they were when `position` was the last. It costs what it undoes, however long the ledger is."""
    import orjson

    db.execute("DELETE FROM replay WHERE position > ?", (position,))
    for table in ("records", "lists"):
        db.execute(f"DELETE FROM {table} WHERE number >= ?", (first_number(position + 1),))
    db.execute("UPDATE lists INDEXED BY lists_until SET until = NULL WHERE until > ?", (position,))
    sql = "SELECT number, earlier FROM records WHERE number >= ? AND since > ?"
    for number, earlier in db.execute(sql, (first_number(block_of(position) * BLOCK + 1), position)).fetchall():
        *before, since, value = versions_through(earlier, position)
        db.execute(
            "UPDATE records SET since = ?, value = ?, earlier = ? WHERE number = ?",
            (since, orjson.dumps(value).decode(), orjson.dumps(before).decode()[1:-1], number),
        )


def differing(db: sqlite3.Connection, true: sqlite3.Connection) -> list[str]:
    """The tables whose rows in `db` are not those in `true`."""
    wrong = []
    for name in TABLES:
        sql = f"SELECT * FROM {name} ORDER BY 1"
        try:
            if not is_as_defined(db, name) or any(starmap(ne, zip_longest(db.execute(sql), true.execute(sql)))):
                wrong.append(name)
        except sqlite3.OperationalError as error:
            if not is_corruption(error):
                raise
            wrong.append(name)
    return wrong


def is_as_defined(db: sqlite3.Connection, table: str) -> bool:
    """The same rows give other answers, or none, under another column's name, type or collation, or another index."""
    due = {table: f"TABLE {table} {TABLES[table]}"} | {
        name: definition for name, definition in _INDEXES.items() if name.startswith(f"{table}_")
    }
    sql = "SELECT CAST(sql AS BLOB) FROM sqlite_master WHERE name = ?"
    return all(db.execute(sql, (name,)).fetchall() == [(f"CREATE {due[name]}".encode(),)] for name in due)


def last_replayed(db: sqlite3.Connection) -> tuple[int, str] | None:
    """The position and id of the last event in the caches, or None where they are absent or of another version."""
    present = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    if not present >= {*TABLES, *_INDEXES}:
        return None
    if db.execute("SELECT value FROM records WHERE key = 'cache-version'").fetchone() != (str(CACHE_VERSION),):
        return None
    last: tuple[int, str] | None = db.execute("SELECT position, id FROM replay ORDER BY 1 DESC LIMIT 1").fetchone()
    return last
