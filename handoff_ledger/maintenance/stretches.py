"""The quick way to find a ledger's caches and files sound: a stretch of events at a time, in several processes.

It can say only that the caches are true. Where it does not, `verify` rebuilds them to find out what is wrong.
"""

import gc
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from typing import NamedTuple

from handoff_ledger.files.compare import read_file
from handoff_ledger.layout import Layout
from ledger.store import voiding
from ledger.store.database import Store
from ledger.workers import Worker, cores
from projections import checking, history
from projections.documents import catalog
from projections.documents.footer import normalise

WORTH_PROCESSES = 3000
"""With fewer events, starting processes takes longer than it saves."""

_MOST_WORKERS = 2
"""Each takes some 50 MB, and a third would bring a long ledger's `verify` past 250 MB."""

_SHORTEST = 2048
_REPORT_EVERY = 0.2
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""A replay makes few cycles, and Python's usual search for them would take a tenth of its time."""


class Files(NamedTuple):
    """Between them these name every document."""

    current: list[str]
    """The paths of those that are as they should be."""
    doubtful: list[str]
    """The names of the rest."""


class Stretches:
    """The work starts at once, while the caller verifies the same snapshot's events. Its result counts only then."""

    def __init__(self, layout: Layout, store: Store, events: int, last_id: str, void: Mapping[str, str]) -> None:
        self.events = events
        self._here = partial(_check, layout, store, events, void)
        self._elsewhere = partial(_check_own_snapshot, layout, events, last_id, void)
        self._waiting = deque(checking.stretches(events, _SHORTEST))
        self._left_over: list[range] = []
        self._found: dict[range, Files] = {}
        self._workers = [
            Worker[Files | None]() for _ in range(min(cores(), _MOST_WORKERS) if events >= WORTH_PROCESSES else 0)
        ]
        self._threads = ThreadPoolExecutor(_MOST_WORKERS)
        self._feeders = [self._threads.submit(self._feed, worker) for worker in self._workers]

    @classmethod
    def start(cls, layout: Layout, store: Store) -> "Stretches | None":
        """None where the caches are not in use, or plainly not sound."""
        try:
            state = history.stored(store)
            if state is None or state.last_id is None:
                return None
            checking.check_frame(store.db, state.position)
            void = voiding.voided(store)
        except Exception:  # nothing has been verified yet, so anything may be wrong; the long way says what
            return None
        return cls(layout, store, state.position, state.last_id, void)

    @property
    def done(self) -> int:
        """How many events have been replayed."""
        return sum(map(len, self._found.copy()))

    def finish(self, report: Callable[[], None]) -> Files | None:
        """None unless the caches are true. `report` is called now and then."""
        while wait(self._feeders, _REPORT_EVERY).not_done:
            report()
        for positions in (*self._left_over, *self._waiting):
            report()
            try:
                self._found[positions] = self._here(positions)
            except Exception:  # rules that run on a false state may raise anything
                return None
        report()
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
                    self._left_over.append(positions)
                    return
                self._found[positions] = files


def _check(layout: Layout, store: Store, events: int, void: Mapping[str, str], positions: range) -> Files:
    files = Files([], [])
    for state, names in checking.check_stretch(store, positions, events, void):
        for name in names:
            document = catalog.render(state, name)
            path = layout.relative(document.folder, document.filename)
            if (found := read_file(layout, path)) is not None and normalise(found) == document.data:
                files.current.append(path)
            else:
                files.doubtful.append(name)
    return files


def _check_own_snapshot(
    layout: Layout, events: int, last_id: str, void: Mapping[str, str], positions: range
) -> Files | None:
    """Writes may have come since the caller's snapshot. A stretch whose rows they changed is left to the caller."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with closing(Store.for_reading(layout.database)) as store:
        is_as_it_was = store.value("SELECT id FROM replay WHERE position = ?", events) == last_id
        return _check(layout, store, events, void, positions) if is_as_it_was else None
