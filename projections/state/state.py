"""The state: what the events add up to at one position. It is made of records (records.py) and lists (lists.py).

Changes gather in memory, on top of the cache tables. A write flushes them to the tables; a look at the past never does.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, NotRequired, TypedDict

from ledger.errors import Broken
from ledger.format.events import Event
from ledger.store.database import Store
from projections.state import lists, records
from projections.state.event_cache import EventCache
from projections.state.records import RecordKind

FLUSH_EVERY = 2 * records.BLOCK
"""How many events a long replay gathers in memory."""


class LastChange(TypedDict):
    """What a document's footer tells of the last events that changed it."""

    events: dict[str, str]
    """The start of each such event's id, by the start of its chain's id."""
    time: str
    first: NotRequired["LastChange"]
    """The same for renderer 1, where it differs: fewer events change what that renderer shows."""
    is_beyond_first: NotRequired[bool]
    """Whether it follows an event that release 0.1.0 cannot read, so that its state differs from ours."""


class _Order(TypedDict):
    merged: bool
    """Whether the list `_CONCURRENT` is empty. Asking the list, at a past position, reads all that it ever held."""


class _Documents:
    """Each document's last change. These are half of all versions of records, so most are stored as a position."""

    prefix = "document/"

    def exists(self, state: "State", name: str) -> bool:
        return state.records[self.prefix + name] is not None

    def get(self, state: "State", name: str) -> LastChange | None:
        return self.of(state, name) if self.exists(state, name) else None

    def of(self, state: "State", name: str) -> LastChange:
        stored, beyond = _CHANGES.of(state, name), BEYOND_FIRST.get(state)
        if isinstance(stored, int):
            return _change_by(state.event_at(stored), is_beyond_first=beyond is not None and stored >= beyond)
        return stored


DOCUMENTS = _Documents()
_CHANGES = RecordKind[LastChange | int](DOCUMENTS.prefix)
"""A number stands for the change that the event at that position made alone."""
BEYOND_FIRST = RecordKind[int]("beyond-first-release")
"""The position of the first event that can change a document, and that release 0.1.0 passes over."""
_ORDER = RecordKind[_Order]("order")
_CONCURRENT = "concurrent"
"""The list of earlier events that neither the current event nor any other descends from."""


class ReplayRow(NamedTuple):
    position: int
    id: str
    clock: int
    latest: str
    late: int
    documents: str


class Changes(NamedTuple):
    """What some events add to each of the tables."""

    replay: list[ReplayRow]
    records: list[records.RecordRow]
    lists: lists.ListChanges


class State:
    """Rules reach records through a `RecordKind`, and lists through `add`, `remove`, `newest` and the like.

    `newest` says that the tables hold nothing after `position`. A *preview* is a state in which this copy's own waiting
    events are applied too, on top of the state `under` it. It is never flushed, and no file is made from it.
    """

    def __init__(
        self, store: Store, caches: sqlite3.Connection, position: int, *, newest: bool, under: "State | None" = None
    ) -> None:
        self._under = under
        self.waiting: dict[str, str] = {}
        """In a preview, the events that are applied although they await admission, each with its chain."""
        self.store = store
        self.caches = caches
        self.position = position
        self.base = position
        """The position up to which this state is read from the tables."""
        row = caches.execute("SELECT id, latest FROM replay WHERE position = ?", (position,)).fetchone()
        self.last_id: str | None = row[0] if row else None
        self.latest: str = row[1] if row else ""
        """The greatest time of any event so far."""
        self._touched: dict[str, bool] = {}
        """The documents that the current event changes, and whether it does so for renderer 1 too."""
        self._replay_rows: dict[str, ReplayRow] = {}
        """By the event's id."""

        self.records = records.Records(caches, position)

        self._lists = lists.Lists(caches, position, newest=newest)
        self.add, self.remove, self.move_to_end = self._lists.add, self._lists.remove, self._lists.move_to_end
        self.append, self.has, self.count = self._lists.append, self._lists.has, self._lists.count
        self.newest, self.oldest, self.between = self._lists.newest, self._lists.oldest, self._lists.between

        self._events: EventCache = under._events if under else EventCache(store)
        self.event, self.find_event, self.keep = self._events.event, self._events.find, self._events.keep
        self.body, self.memo = self._events.body, self._events.memo

    @property
    def in_effect(self) -> "State":
        """The state that every machine agrees on: this one, unless it is a preview."""
        return self._under or self

    @property
    def place(self) -> int:
        """Where the current event takes effect: its position, or in a preview, past all that is stored."""
        return max(self.position, self.base + 1)

    @contextmanager
    def previewing(self, event: Event, position: int) -> Iterator[None]:
        """Wrap the rule of a waiting event. Its changes are dated at its own position, so they are news only once."""
        now, self.position = self.position, position
        self._lists.begin_event(position, event.id)
        self.waiting[event.id] = event.chain
        yield
        self._note_last_change(sorted(self._touched), event)
        self._touched.clear()
        self.position = now

    def begin(self, event: Event) -> None:
        """Move on to the next event's position, before its rule is applied."""
        self.position += 1
        self._lists.begin_event(self.position, event.id)
        parents = event.parents
        if parents != [self.last_id] and self.last_id:
            for parent in parents:
                self.remove(_CONCURRENT, parent)
            if self.last_id not in parents:
                self.add(_CONCURRENT, self.last_id)
            _ORDER.put(self, "", {"merged": not self.newest(_CONCURRENT, 1)})

    def touch(self, document: str) -> None:
        """Say that the current event changes a document. A rule must do so whenever the rendering would differ."""
        self._touched[document] = True

    def touch_revised(self, document: str) -> None:
        """Like `touch`, for a change that renderer 1 does not show. Its footer must stay as release 0.1.0 wrote it."""
        if DOCUMENTS.exists(self, document):
            self._touched.setdefault(document, False)

    def end(self, event: Event) -> None:
        """Note what the event changed, after its rule has been applied."""
        touched = sorted(self._touched)
        self._note_last_change(touched, event)
        self._touched.clear()
        self.records.end_event(self.position)
        late = int(event.time < self.latest)
        self.last_id, self.latest = event.id, self.latest if late else event.time
        row = ReplayRow(self.position, event.id, event.clock, self.latest, late, " ".join(touched))
        self._replay_rows[event.id] = row

    def concurrent(self, limit: int | None = None) -> list[str]:
        """Return the earlier events that no event in this state descends from, newest first."""
        return [] if self._is_merged() else self.newest(_CONCURRENT, limit)

    def heads(self) -> list[str]:
        """Return the events that, with their ancestors, make up this state."""
        return sorted([*self.concurrent(), *filter(None, [self.last_id])])

    def holds(self, event: Event) -> bool:
        """Whether a stored event is part of this state."""
        sql = "SELECT 1 FROM replay WHERE clock = ? AND id = ? AND position <= ?"
        given = event.clock, event.id, self.base
        return self.is_in_memory(event.id) or self.caches.execute(sql, given).fetchone() is not None

    def event_at(self, position: int) -> Event:
        if position > self.base:
            return self.event(list(self._replay_rows)[position - self.base - 1])
        row = self.caches.execute("SELECT id FROM replay WHERE position = ?", (position,)).fetchone()
        if row is None:
            raise Broken("A cache table has lost a row.")
        return self.event(row[0])

    def is_in_memory(self, event_id: str) -> bool:
        """Whether an event has been applied, but is not yet in the tables."""
        return event_id in self.in_effect._replay_rows

    def touched_in_memory(self) -> set[str]:
        """Return the documents that the events not yet flushed have changed."""
        return {document for row in self._replay_rows.values() for document in row.documents.split()}

    def touched_last(self) -> list[str]:
        """Return the documents that the newest event changed."""
        if self._replay_rows:
            return next(reversed(self._replay_rows.values())).documents.split()
        rows = self.caches.execute("SELECT documents FROM replay WHERE position = ?", (self.position,))
        return [document for (documents,) in rows for document in documents.split()]

    def flush(self) -> None:
        """Write the changes in memory to the tables."""
        if self._replay_rows:
            changes = self.take_changes()
            self.caches.executemany("INSERT INTO replay VALUES (?, ?, ?, ?, ?, ?)", changes.replay)
            records.write(self.caches, changes.records)
            lists.write(self.caches, changes.lists)

    def take_changes(self) -> Changes:
        """Return the changes in memory. The tables must hold them before the state is used again."""
        replay, self._replay_rows, self.base = list(self._replay_rows.values()), {}, self.position
        return Changes(replay, self.records.take_rows(self.position), self._lists.take_changes())

    def _is_merged(self) -> bool:
        order = _ORDER.get(self)
        return order is None or order["merged"]

    def _note_last_change(self, documents: list[str], event: Event) -> None:
        # A preview's changes are out of order, so their positions would not say what they follow.
        is_in_order = self._is_merged() and not self._under
        for document in documents:
            if not DOCUMENTS.exists(self, document):
                self.append("documents", document)
            is_whole_story = is_in_order and self._touched[document]
            _CHANGES.put(self, document, self.position if is_whole_story else self._joined_change(document, event))

    def _joined_change(self, document: str, event: Event) -> LastChange:
        """Return a document's last change, where the current event may not replace all of the one before."""
        earlier, change = DOCUMENTS.get(self, document), _change_by(event, is_beyond_first=bool(BEYOND_FIRST.get(self)))
        if earlier is None:
            return change

        def after(former: LastChange) -> LastChange:
            # Until an event descends from all that came before it, each chain has its own last change.
            return change if self._is_merged() else change | {"events": former["events"] | change["events"]}

        latest, first = after(earlier), earlier.get("first", earlier)
        first = after(first) if self._touched[document] else first
        return latest if first == latest else latest | {"first": first}


def _change_by(event: Event, *, is_beyond_first: bool) -> LastChange:
    change: LastChange = {"events": {event.chain[:8]: event.id[:16]}, "time": event.time}
    return change | {"is_beyond_first": True} if is_beyond_first else change


def rewind(store: Store, position: int) -> State:
    """Put the tables back as they were at `position`, and return that state. The cost is that of what is undone."""
    store.db.execute("DELETE FROM replay WHERE position > ?", (position,))
    records.rewind(store.db, position)
    lists.rewind(store.db, position)
    return State(store, store.db, position, newest=True)
