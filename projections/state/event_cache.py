"""Keeps in memory the events that a state has lately read or been given, since rendering will need them again."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from ledger.format.events import Event
from ledger.store.database import Store
from projections.bodies import Body

Value = TypeVar("Value")

_MOST_MEMOS = 300
_MOST_BYTES = 5_000_000
_BYTES_AN_EVENT = 2500
"""What a parsed event takes beside its note and body."""


class EventCache:
    """Holds two generations of events. When the newer is full, the older is dropped."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._newer: dict[str, Event] = {}
        self._older: dict[str, Event] = {}
        self._bodies: dict[str, Body] = {}
        self._room = _MOST_BYTES
        self._memos: dict[Hashable, Any] = {}

    def keep(self, event: Event) -> Event:
        if self._room < 0:
            self._older, self._newer, self._bodies, self._room = self._newer, {}, {}, _MOST_BYTES
        self._room -= _BYTES_AN_EVENT + len(event.note) + len(event.body or b"")
        self._newer[event.id] = event
        return event

    def event(self, event_id: str) -> Event:
        return self._newer.get(event_id) or self._older.get(event_id) or self.keep(self._store.event(event_id))

    def find(self, event_id: str) -> Event | None:
        """Like `event`, for an id that may name none."""
        if event := self._newer.get(event_id) or self._older.get(event_id):
            return event
        return self.keep(event) if (event := self._store.find(event_id)) else None

    def body(self, event_id: str) -> Body:
        body = self._bodies.get(event_id)
        if body is None:
            body = Body.of(self.event(event_id))
            self._bodies[event_id] = body
        return body

    def memo(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Remember a value that is computed from events alone, and so does not change as the state moves on."""
        if key not in self._memos:
            if len(self._memos) >= _MOST_MEMOS:
                del self._memos[next(iter(self._memos))]
            self._memos[key] = compute()
        value: Value = self._memos[key]
        return value
