"""The places that a repair can take events from. Nothing in them is trusted until it has been verified."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Protocol

from ledger.errors import NotFound
from ledger.spare.files import SpareCopy
from ledger.store.database import Store
from ledger.store.rows import columns_of

UNREADABLE = (sqlite3.Error, UnicodeDecodeError)
"""Salvage ignores a damaged schema, after which damage can show as any error, such as "no such table"."""
_GIVE_UP_AFTER = 5000

Content = tuple[bytes | None, bytes | None]
"""The salt and the bytes of a body or an attachment."""


class RepairSource(Protocol):
    """A copy of a ledger. Each method may yield its items in any order, more than once, or damaged."""

    name: str

    def notes(self) -> Iterator[bytes]: ...

    def contents(self) -> Iterator[Content]: ...

    def checkpoints(self) -> Iterator[bytes]: ...


class DatabaseSource:
    """A backup, or a database that was set aside. It gives whatever SQLite can still read."""

    def __init__(self, database: Path) -> None:
        self.database = database
        self.name = str(database)

    def notes(self) -> Iterator[bytes]:
        return (note for (note,) in self.rows("events", "note") if note)

    def contents(self) -> Iterator[Content]:
        yield from self.rows("events", "salt", "body")
        yield from self.rows("attachments", "salt", "data")

    def checkpoints(self) -> Iterator[bytes]:
        return (note for (note,) in self.rows("checkpoints", "note") if note)

    def rows(self, table: str, *columns: str) -> Iterator[tuple[Any, ...]]:
        with suppress(*UNREADABLE), closing(Store.for_salvage(self.database)) as store:
            yield from readable_rows(store, table, *columns)


class FolderSource:
    def __init__(self, remote: SpareCopy) -> None:
        self.remote = remote
        self.name = str(remote.folder)

    def notes(self) -> Iterator[bytes]:
        return (note for chain in self.remote.chains() for note, _, _ in self.remote.fetch(chain))

    def contents(self) -> Iterator[Content]:
        return (content for chain in self.remote.chains() for content in self.remote.contents(chain))

    def checkpoints(self) -> Iterator[bytes]:
        for chain in self.remote.chains():
            yield from filter(None, [self.remote.checkpoint(chain), *self.remote.earlier_checkpoints(chain)])


def backup_at(path: Path) -> RepairSource:
    """Open a backup: a database, a folder that has one, or a copy of a spare copy."""
    for database in (path, path / ".handoff" / "ledger.db", path / "ledger.db"):
        if database.is_file():
            return DatabaseSource(database)
    if SpareCopy(path).chains():
        return FolderSource(SpareCopy(path))
    raise NotFound(f"There is no backup at {path}.", "give the folder or the .db file that handoff backup made")


def readable_rows(store: Store, table: str, *columns: str) -> Iterator[tuple[Any, ...]]:
    """Yield every row that SQLite can still read, as bytes. It steps over damaged pages one rowid at a time."""
    try:
        present = columns_of(store, table)
    except UNREADABLE:
        return
    values = ", ".join(f"CAST({name} AS BLOB)" if name in present else "NULL" for name in columns)
    start, failures = -(1 << 63), 0
    while present and failures < _GIVE_UP_AFTER and start < 1 << 63:
        try:
            # The driver reads one row ahead, so beside damage the rows are asked for singly.
            limit = 1 if failures else 1000
            sql = f"SELECT rowid, {values} FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT {limit}"
            before = start
            for rowid, *row in store.db.execute(sql, (start,)):
                start, failures = max(start, rowid) + 1, 0
                yield tuple(row)
            if start == before:
                return
        except UNREADABLE:
            start, failures = max(start, 0) + (failures > 0), failures + 1
