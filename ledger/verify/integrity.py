"""SQLite's own check of every page, table and index of a database."""

import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

from ledger.errors import Broken, HandoffError
from ledger.store.database import Store

_WORTH_A_THREAD = 2000
"""In pages."""
_PAGE_CACHE_KIB = 8000
"""The check looks each row up in each index. With SQLite's usual 2 MB it takes half as long again."""


@contextmanager
def checked_meanwhile(store: Store) -> Iterator[None]:
    """Raise Broken if the database is damaged: before the block, or for a large one in place of the block's outcome."""
    with ExitStack() as cleanup:
        beside = None
        if store.value("PRAGMA page_count") >= _WORTH_A_THREAD:
            # A connection runs one statement at a time, so the thread needs its own.
            with suppress(HandoffError, sqlite3.Error, OSError):
                beside = cleanup.enter_context(closing(Store.for_reading(store.path)))
        if beside is None:
            _require_sound(store)
            yield
            return
        beside.db.execute(f"PRAGMA cache_size = -{_PAGE_CACHE_KIB}")
        running = cleanup.enter_context(ThreadPoolExecutor(1)).submit(_require_sound, beside)
        cleanup.callback(beside.db.interrupt)

        def conclude() -> None:
            if running.exception():  # the thread's snapshot may be a later one, so ours has the last word
                _require_sound(store)

        try:
            yield
        except Exception:
            conclude()
            raise
        conclude()


def _require_sound(store: Store) -> None:
    verdict = store.value("SELECT CAST(integrity_check AS BLOB) FROM pragma_integrity_check LIMIT 1")
    if verdict != b"ok":
        raise Broken(f"{store.path} is damaged ({verdict.decode(errors='replace').splitlines()[-1]}).")
