"""A write connection that stays open between writes, since each close costs a WAL checkpoint."""

import os
import weakref
from contextlib import closing, suppress
from pathlib import Path

from ledger.disk import holds_lock, locked
from ledger.store.database import Store

_all: "weakref.WeakSet[KeptConnection]" = weakref.WeakSet()


class KeptConnection:
    """If its files are replaced or deleted meanwhile, it is dropped without writing anything."""

    def __init__(self, database: Path, lock: Path) -> None:
        self._database = database
        self._lock = lock
        self._open: tuple[Store, Store, list[int | None]] | None = None
        """The connection, its guard, and the inodes of the files that they opened."""
        _all.add(self)

    def store(self) -> Store:
        """The caller holds the write lock."""
        drop_outdated()
        if self._open is None:
            store = Store.for_writing(self._database)
            try:
                guard = Store.for_reading(self._database)
            except BaseException:
                store.close()
                raise
            guard.rollback()
            self._open = store, guard, self._inodes()
        return self._open[0]

    def close(self) -> None:
        """Close under the write lock, since closing moves the WAL into the database."""
        self.drop_if_outdated()
        if self._open:
            (store, guard, _), self._open = self._open, None
            guard.close()
            if not holds_lock(self._lock):  # it is held if this workspace is closed during another one's write
                with suppress(OSError), locked(self._lock):
                    store.close()
            store.close()

    def drop_if_outdated(self) -> None:
        if (held := self._open) and held[2] != self._inodes() and not held[0].db.in_transaction:
            self._open = None
            # The last connection to close copies its WAL over the database, even a WAL that was deleted before a
            # repair. The guard is read-only, so it is safe to close last.
            with closing(held[1]):
                held[0].close()

    def _inodes(self) -> list[int | None]:
        return [_inode(f"{self._database}{suffix}") for suffix in ("", "-wal", "-shm")]


def drop_outdated() -> None:
    """Call before opening a database. All of a process's connections to it share one WAL index, even a deleted one."""
    for kept in list(_all):
        kept.drop_if_outdated()


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None
