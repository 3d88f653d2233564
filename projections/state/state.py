"""What the events add up to at one position: named records, and named lists of keys in the order they were added.

Changes gather in memory above the cache tables. A write flushes them; a look at the past never does.
"""

import sqlite3
from typing import Any, TypedDict

from ledger.format.events import Event
from ledger.store.database import Store
from projections.state import tables
from projections.state.event_cache import RecentEvents
from projections.state.lists import Lists
from projections.state.records import Record, RecordKind

__all__ = ["CONCURRENT", "DOCUMENTS", "FLUSH_EVERY", "Record", "State"]

CONCURRENT = "concurrent"
"""The list of earlier events that neither the current one nor any other descends from."""

FLUSH_EVERY = 4 * tables.BLOCK
"""How many events a long replay gathers in memory."""


class Stamp(TypedDict):
    """When a document last changed."""

    events: dict[str, str]  # the newest change on each chain that counts; both ids are shortened
    time: str


DOCUMENTS = RecordKind[Stamp]("document/")


class State(Lists):
    def __init__(self, store: Store, caches: sqlite3.Connection, position: int, *, newest: bool) -> None:
        super().__init__(caches, position, newest=newest)
        self.store = store
        row = caches.execute("SELECT id, latest FROM replay WHERE position = ?", (position,)).fetchone()
        self.last_id: str | None = row[0] if row else None
        self.latest: str = row[1] if row else ""
        self._recent = RecentEvents(store)
        self.event, self.body, self.derived = self._recent.event, self._recent.body, self._recent.derived
        self._touched: set[str] = set()
        self._replay_rows: list[tuple[Any, ...]] = []

    def touch(self, document: str) -> None:
        """Say that the current event changes a document. A rule must do so whenever the rendering would differ."""
        self._touched.add(document)

    def begin(self, event: Event) -> None:
        self._move_on()
        self._recent.keep(event)
        parents = event.parents
        if parents != [self.last_id] and self.last_id:
            for parent in parents:
                self.remove(CONCURRENT, parent)
            if self.last_id not in parents:
                self.add(CONCURRENT, self.last_id)
            self.update("order", merged=not self.newest(CONCURRENT, 1))

    def end(self, event: Event) -> None:
        touched, time = sorted(self._touched), event.time
        if touched:
            self._stamp(touched, event)
            self._touched.clear()
        self._keep_versions()
        if not (late := time < self.latest):
            self.latest = time
        self._replay_rows.append((self.position, event.id, event.clock, self.latest, int(late), " ".join(touched)))
        self.last_id = event.id

    def concurrent(self, limit: int | None = None) -> list[str]:
        """The record is asked first, since a list at a past position is read through all that it ever held."""
        return [] if self._is_merged() else self.newest(CONCURRENT, limit)

    def heads(self) -> list[str]:
        """The events that, with all that they had seen, make up this state."""
        return sorted([*self.concurrent(), *filter(None, [self.last_id])])

    def holds(self, event: Event) -> bool:
        """Whether a stored event is part of this state."""
        sql = "SELECT 1 FROM replay WHERE clock = ? AND id = ? AND position <= ?"
        flushed = self.caches.execute(sql, (event.clock, event.id, self.base)).fetchone()
        return flushed is not None or any(row[1] == event.id for row in self._replay_rows)

    def touched_in_memory(self) -> set[str]:
        """The documents that the events not yet flushed have changed."""
        return {document for row in self._replay_rows for document in row[5].split()}

    def touched_last(self) -> list[str]:
        """The documents that the newest event changed."""
        sql = "SELECT * FROM replay WHERE position = ?"
        rows = self._replay_rows or self.caches.execute(sql, (self.position,)).fetchall()
        return str(rows[-1][5]).split() if rows else []

    def flush(self) -> None:
        if self._replay_rows:
            tables.write(self.caches, self.take_changes())
            self.base = self.position

    def take_changes(self) -> tables.Changes:
        """Once the caller has put them in the tables, or found them there, it sets `base` to `position`."""
        replay, self._replay_rows = self._replay_rows, []
        return tables.Changes(replay, self._take_record_rows(), *self._take_list_rows())

    def _is_merged(self) -> bool:
        order = self.get("order")
        return order is None or bool(order["merged"])

    def _stamp(self, documents: list[str], event: Event) -> None:
        merged = self._is_merged()
        stamp: Record = {"events": {event.chain[:8]: event.id[:16]}, "time": event.time}
        for document in documents:
            key = f"document/{document}"
            earlier = self.get(key)
            if earlier is None:
                self.add("documents", document)
            # Until an event has seen everything before it, each chain has its own newest change.
            record = stamp if merged or earlier is None else stamp | {"events": earlier["events"] | stamp["events"]}
            self.put(key, record)
