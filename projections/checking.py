"""Checking the cache tables against the events, without making a second copy of them.

A stretch of events is replayed on top of what the tables hold for its start, and must give just the rows that they
hold for it. If that is so for every stretch, each started from a true state. So stretches can be checked side by side.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from itertools import islice
from math import ceil

from ledger.store.database import Store
from projections import replay
from projections.state import tables
from projections.state.state import FLUSH_EVERY, State
from projections.state.tables import Changes, first_number

_DOCUMENT = "document/"
_SHARES = 6
_LONGEST = 25_000
"""A few seconds' work, so that progress can be told."""


class Disagreement(Exception):
    """The tables are not what the events give. Only a rebuild can say which of them is wrong."""


def stretches(events: int, shortest: int) -> Iterator[range]:
    """Ranges of positions that cover the ledger, and split no block of record versions.

    Each starts with nothing at hand, so they are few. They get shorter, so that workers finish at about the same time.
    """
    first = 1
    while first <= events:
        length = ceil(max(shortest, min(_LONGEST, (events - first) / _SHARES)) / FLUSH_EVERY) * FLUSH_EVERY
        yield range(first, min(first + length, events + 1))
        first += length


def check_frame(db: sqlite3.Connection, events: int) -> None:
    """The tables' definitions, and that they have no row outside every stretch."""
    numbers = (first_number(1), first_number(events + 1) - 1)
    outside = [
        *db.execute("SELECT * FROM records WHERE number < ? OR number > ? LIMIT 2", numbers),
        *db.execute("SELECT * FROM lists WHERE number < ? OR number > ? LIMIT 1", numbers),
        *db.execute("SELECT * FROM lists WHERE until < 1 OR until > ? LIMIT 1", (events,)),
        *db.execute("SELECT * FROM replay WHERE position < 1 OR position > ? LIMIT 1", (events,)),
    ]
    if outside != [tables.VERSION_ROW] or not all(tables.is_as_defined(db, table) for table in tables.TABLES):
        raise Disagreement


def check_stretch(
    store: Store, positions: range, events: int, void: Mapping[str, str]
) -> Iterator[tuple[State, list[str]]]:
    """Now and then it gives the state so far, with the documents that no later one of all `events` changes.

    They are quickest to render then, while their events are at hand. Tables that are wrong may raise any error.
    """
    state = State(store, store.db, positions.start - 1, newest=False)
    for event in islice(replay.events_after(state), len(positions)):
        replay.advance(state, event, void)
        if state.position % FLUSH_EVERY == 0 or state.position == positions[-1]:
            changes = state.take_changes()
            if not _are_stored(state, changes):
                raise Disagreement
            state.base = state.position
            yield state, _finished_documents(state, changes, events)
    if state.base != positions[-1]:
        raise Disagreement


def _are_stored(state: State, changes: Changes) -> bool:
    def stored(sql: str, bounds: tuple[int, int]) -> list[tuple[object, ...]]:
        return state.caches.execute(sql, bounds).fetchall()

    positions = (state.base, state.position)
    numbers = (first_number(state.base + 1), first_number(state.position + 1) - 1)
    ended = {(row[0], row[3]) for row in changes.lists if row[3]}
    ended.update((number, until) for name, key, until in changes.ended for number in state.stored_rows(name, key))
    return (
        changes.replay == stored("SELECT * FROM replay WHERE position > ? AND position <= ? ORDER BY 1", positions)
        and changes.records == stored("SELECT * FROM records WHERE number BETWEEN ? AND ? ORDER BY 1", numbers)
        and [(number, name, key) for number, name, key, _ in changes.lists]
        == stored("SELECT number, name, key FROM lists WHERE number BETWEEN ? AND ? ORDER BY 1", numbers)
        and ended == set(stored("SELECT number, until FROM lists WHERE until > ? AND until <= ?", positions))
    )


def _finished_documents(state: State, changes: Changes, events: int) -> list[str]:
    keys = dict.fromkeys(row[1] for row in changes.records if row[1].startswith(_DOCUMENT))
    sql = "SELECT 1 FROM records WHERE key = ? AND block > ? AND number < ?"
    later = (tables.block_of(state.position), first_number(events + 1))
    return [key.removeprefix(_DOCUMENT) for key in keys if not state.store.value(sql, key, *later)]
