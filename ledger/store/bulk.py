"""Filling a new database that nobody else can see, and that is thrown away if anything fails."""

from collections.abc import Iterator
from contextlib import contextmanager

from ledger.store.database import Store


@contextmanager
def filling(store: Store) -> Iterator[None]:
    """One transaction, after which the file alone is whole and on the disk.

    It has no WAL, which would have every page written twice, and takes longer to search the longer it grows.
    """
    store.value("PRAGMA journal_mode = OFF")
    store.db.execute("BEGIN IMMEDIATE")
    yield
    store.db.execute("COMMIT")
    store.value("PRAGMA journal_mode = WAL")
