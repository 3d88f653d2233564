"""Keeps the search index's file, and builds it again if anything but a search has changed it.

Checking the contents would take longer than a search. So each search that writes the index notes its size and
modification time in a stamp beside it, and an index that no longer matches its stamp is thrown away.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from handoff_ledger.layout import Layout
from ledger.disk import locked, read_or_skip, remove_file, replace_file
from ledger.store.database import Store
from projections import search

Found = TypeVar("Found")

_UNUSABLE = (sqlite3.Error, OSError, ValueError, TypeError)
"""Damaged bytes can also show as text that is not UTF-8, or as a value of the wrong type."""
_COARSEST_CLOCK_NS = 2 * 10**9


class SearchIndex:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._file = layout.search_index
        self._stamp = Path(f"{self._file}.stamp")
        self._may_write = False

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keep other searches out, if the folder can be written. Only then is the index's file kept up to date.

        Take the turn before reading the ledger, so that no other search can move the index past what was read.
        """
        with ExitStack() as cleanup:
            with suppress(OSError):
                if self._layout.database.exists():
                    self._layout.local.mkdir(exist_ok=True)
                    cleanup.enter_context(locked(self._layout.local / "search.lock"))
                    self._may_write = True
            yield

    def ask(self, store: Store, question: Callable[[sqlite3.Connection], Found]) -> Found:
        """Put a question to an up-to-date index. If that fails, try a rebuilt index, and then a temporary one."""
        for is_retry in (False, True):
            with suppress(*_UNUSABLE):
                is_sound = not is_retry and self._is_unchanged()
                if self._may_write:
                    with closing(self._updated(store, afresh=not is_sound)) as index:
                        return question(index)
                if is_sound:
                    with closing(self._borrowed(store)) as index:
                        return question(index)
        with closing(search.open_index("", store)) as index:
            return question(index)

    def remove(self) -> None:
        for suffix in (".stamp", "-journal", ""):
            remove_file(Path(f"{self._file}{suffix}"))

    def _updated(self, store: Store, *, afresh: bool) -> sqlite3.Connection:
        if afresh:
            self.remove()
        index = search.open_index(str(self._file), store)
        if index.total_changes:
            with suppress(OSError):  # set the time back, or a write in the same clock tick would not show
                status = self._file.stat()
                os.utime(self._file, ns=(status.st_atime_ns, status.st_mtime_ns - _COARSEST_CLOCK_NS))
            with suppress(OSError):
                replace_file(self._stamp, self._fingerprint())
        return index

    def _borrowed(self, store: Store) -> sqlite3.Connection:
        """Open the index without writing to it. If it is behind, update a copy, which is quicker than a rebuild."""
        with ExitStack() as cleanup:
            uri = f"{self._file.absolute().as_uri()}?mode=ro"
            kept = cleanup.enter_context(closing(sqlite3.connect(uri, uri=True, isolation_level=None)))
            if not search.is_current(kept, store):
                return search.open_index("", store, copy_of=kept)
            cleanup.pop_all()
            return kept

    def _is_unchanged(self) -> bool:
        with suppress(OSError):
            return read_or_skip(self._stamp) == self._fingerprint()
        return False

    def _fingerprint(self) -> bytes:
        status = self._file.stat()
        return b"%d %d" % (status.st_size, status.st_mtime_ns)
