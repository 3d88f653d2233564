"""Keeps an index's file up to date, and builds it again if anything else has changed it.

Checking the contents would take longer than a search. So whoever writes the index notes its size and modification time
in a stamp beside it, and an index that no longer matches its stamp is thrown away. So it needs no journal either.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from ledger.disk import LOCK_PATIENCE, locked, read_or_skip, remove_file
from ledger.errors import Unavailable
from ledger.store.database import Store
from projections.ranking import index

Found = TypeVar("Found")

_UNUSABLE = (sqlite3.Error, OSError, ValueError, TypeError, Unavailable)
"""Damaged bytes can also show as text that is not UTF-8, or as a value of the wrong type."""
_COARSEST_CLOCK_NS = 2 * 10**9
_BACKLOG = 500
"""A write indexes its own events and at most this many more, so that it never waits for a whole rebuild."""
_STEP = 10_000
_WRITER_PATIENCE, _READER_PATIENCE = 0.1, 5.0
"""Seconds to wait for another process. A writer then leaves the index behind, and a reader makes a temporary one."""


class SearchIndex:
    """`passages` says what to index of each event in a store. `mode` is the file's."""

    def __init__(
        self,
        file: Path,
        passages: Callable[[Store], index.Passages] = lambda store: index.said_in,
        mode: int = 0o666,
    ) -> None:
        self._file, self._passages, self._mode = file, passages, mode
        self._stamp = Path(f"{file}.stamp")

    def keep_up(self, store: Store, after: int) -> None:
        """Index the events that were just committed, after that row. On any failure, the next reader catches up."""
        with suppress(Exception), self._turn(patience=0):  # an error would say that the write had failed
            written = store.value("SELECT max(rowid) FROM events") - after
            self._update(store, written + _BACKLOG, afresh=not self._is_unchanged(), patience=_WRITER_PATIENCE)

    def ask(self, store: Store, question: Callable[[sqlite3.Connection], Found], *, uncommitted: bool = False) -> Found:
        """Put a question to an index that has every committed event, and if asked the store's `uncommitted` ones.

        If that fails, try a rebuilt index, and then a temporary one.
        """
        with suppress(*_UNUSABLE), closing(self._opened()) as kept:
            if self._is_unchanged() and index.is_current(kept, store):
                return question(kept)
        with suppress(*_UNUSABLE), self._turn(_READER_PATIENCE):
            for is_retry in (False, True):
                with suppress(*_UNUSABLE):
                    self._complete(store.path, afresh=is_retry or not self._is_unchanged())
                    with closing(self._opened()) as kept:
                        if uncommitted and not index.is_current(kept, store):
                            return self._ask_a_copy(kept, store, question)
                        return question(kept)
        if self._is_unchanged():
            with suppress(*_UNUSABLE), closing(self._opened()) as kept:
                return self._ask_a_copy(kept, store, question)
        return self._ask_a_copy(None, store, question)

    def remove(self) -> None:
        """It waits its turn, since a search that began before an erasure could still be writing the index."""
        if self._file.parent.is_dir():
            with self._turn():
                self._remove()

    @contextmanager
    def _turn(self, patience: float = LOCK_PATIENCE) -> Iterator[None]:
        self._file.parent.mkdir(exist_ok=True)
        with locked(self._file.with_suffix(".lock"), patience):
            yield

    def _opened(self) -> sqlite3.Connection:
        return sqlite3.connect(f"{self._file.absolute().as_uri()}?mode=ro", uri=True, isolation_level=None)

    def _ask_a_copy(
        self, kept: sqlite3.Connection | None, store: Store, question: Callable[[sqlite3.Connection], Found]
    ) -> Found:
        with closing(sqlite3.connect("", isolation_level=None)) as copy:
            if kept:
                kept.backup(copy)
            index.catch_up(copy, store, self._passages(store))
            return question(copy)

    def _complete(self, database: Path, *, afresh: bool) -> None:
        """Add every committed event, in steps, so that a hook that its host stops has not worked in vain."""
        # A snapshot of its own, since the caller's may be older than the index, or hold a batch that is undone.
        with closing(Store.for_reading(database)) as newest:
            while self._update(newest, _STEP, afresh=afresh):
                afresh = False

    def _update(self, store: Store, most: int, *, afresh: bool, patience: float = _READER_PATIENCE) -> bool:
        """Add at most so many events. Returns whether more are left."""
        if afresh:
            self._remove()
            self._file.touch(self._mode)
            self._stamp.touch()
        with closing(sqlite3.connect(self._file, timeout=patience, isolation_level=None)) as opened:
            for setting in ("secure_delete = ON", "synchronous = OFF", "journal_mode = MEMORY", "cache_spill = OFF"):
                opened.execute(f"PRAGMA {setting}")
            index.catch_up(opened, store, self._passages(store), most)
            if not opened.total_changes:
                return False
            is_behind = not index.is_current(opened, store)
        with suppress(OSError):  # set the time back, or a write in the same clock tick would not show
            status = self._file.stat()
            os.utime(self._file, ns=(status.st_atime_ns, status.st_mtime_ns - _COARSEST_CLOCK_NS))
        # In place, since replacing a file costs as much as indexing an event. A torn stamp matches no index.
        with open(self._stamp, "r+b") as stamp:
            stamp.truncate(stamp.write(self._fingerprint()))
        return is_behind

    def _remove(self) -> None:
        for suffix in (".stamp", "-journal", ""):
            remove_file(Path(f"{self._file}{suffix}"))

    def _is_unchanged(self) -> bool:
        with suppress(OSError):
            return read_or_skip(self._stamp) == self._fingerprint()
        return False

    def _fingerprint(self) -> bytes:
        status = self._file.stat()
        return b"%d %d" % (status.st_size, status.st_mtime_ns)
