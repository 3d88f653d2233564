"""Checks a ledger's cache tables and generated files, a stretch of events at a time, in several processes."""

import os
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from typing import NamedTuple

from handoff_ledger.files.compare import page_path, read_file
from handoff_ledger.layout import Layout
from ledger.errors import TooLarge
from ledger.store import voiding
from ledger.store.database import Store
from ledger.workers import Worker, cores
from projections import checking, replay
from projections.documents import catalog
from projections.documents.footer import normalise
from projections.state.state import State

WORTH_PROCESSES = 3000
"""With fewer events, starting processes takes longer than it saves."""

_MOST_WORKERS = 2
"""Each takes some 50 MB, and a third would bring a long ledger's `verify` past 250 MB."""

_SHORTEST = 2048
_REPORT_EVERY = 0.2


class Files(NamedTuple):
    """Every document, sorted by whether its file is as it should be."""

    current: list[str]
    """The paths of the files that are."""
    doubtful: list[str]
    """The names of the other documents."""


class Stretches:
    """The work starts at once, while the caller verifies the events. Call `finish` only if those are sound."""

    def __init__(self, layout: Layout, store: Store) -> None:
        events, void = store.value("SELECT count(*) FROM events"), voiding.voided(store)
        self._check_frame = partial(checking.check_frame, store.db, events)
        self._here = partial(_check, layout, store, events, void)
        self._elsewhere = partial(_check_own_snapshot, layout, events, store.newest_id(), void)
        self._all = list(checking.stretches(events, _SHORTEST))
        self._waiting = deque(self._all)
        self._found: dict[range, Files] = {}
        self._workers = [
            Worker[Files | None]() for _ in range(min(cores(), _MOST_WORKERS) if events >= WORTH_PROCESSES else 0)
        ]
        self._threads = ThreadPoolExecutor(_MOST_WORKERS)
        self._feeders = [self._threads.submit(self._feed, worker) for worker in self._workers]

    def finish(self, progress: Callable[[int], None]) -> Files:
        """Wait for the result, telling `progress` the events done. Raises Disagreement if a table is wrong."""
        self._check_frame()
        while wait(self._feeders, _REPORT_EVERY).not_done:
            progress(sum(map(len, self._found.copy())))
        # What the workers left is checked here, in order, so that the first stretch to fail starts from a true state.
        for positions in self._all:
            if positions not in self._found:
                self._found[positions] = self._here(positions)
            progress(sum(map(len, self._found.copy())))
        found = self._found.values()
        return Files([path for one in found for path in one.current], [name for one in found for name in one.doubtful])

    def close(self) -> None:
        self._waiting.clear()
        for worker in self._workers:
            worker.close()
        self._threads.shutdown()

    def _feed(self, worker: Worker[Files | None]) -> None:
        with closing(worker):
            while True:
                try:
                    positions = self._waiting.popleft()
                except IndexError:
                    return
                worker.start(partial(self._elsewhere, positions))
                if (files := worker.result()) is None:
                    return
                self._found[positions] = files


def _check(layout: Layout, store: Store, events: int, void: Mapping[str, str], positions: range) -> Files:
    files = Files([], [])
    with replay.seldom_collecting():
        for state, names in checking.check_stretch(store, positions, events, void):
            for name in names:
                if path := _path_if_current(layout, state, name):
                    files.current.append(path)
                else:
                    files.doubtful.append(name)
    return files


def _path_if_current(layout: Layout, state: State, name: str) -> str | None:
    if (page := page_path(layout, name)) and not os.path.lexists(layout.root / page):
        return None  # many pages rightly have no file, which only the last state can tell
    document = catalog.render(state, name)
    path = layout.relative(document.folder, document.filename)
    try:
        found = read_file(layout, path, document.data)
    except TooLarge:
        return None
    return path if found is not None and normalise(found) == document.data else None


def _check_own_snapshot(
    layout: Layout, events: int, last_id: str | None, void: Mapping[str, str], positions: range
) -> Files | None:
    """Check a stretch in a worker. If writes since the caller's snapshot changed its rows, the caller must do it."""
    with closing(Store.for_reading(layout.database)) as store:
        store.db.execute("PRAGMA cache_size = -8000")
        is_as_it_was = store.value("SELECT id FROM replay WHERE position = ?", events) == last_id
        return _check(layout, store, events, void, positions) if is_as_it_was else None
