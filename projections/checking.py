"""Checks the cache tables against the events, without making a second copy of the tables.

A *stretch* of events is replayed on top of what the tables hold for its start, and must give exactly the rows that they
hold for it. The first stretch starts from nothing, and each one proves the state that the next starts from. So no cache
is trusted, and yet the stretches can be checked at the same time.
"""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from math import ceil

from ledger.sqlite_support import is_corruption
from ledger.store.database import Store
from projections import replay
from projections.state import lists, records, tables
from projections.state.state import DOCUMENTS, FLUSH_EVERY, Changes, ReplayRow, State
from projections.state.tables import first_number

_SHARES = 6
_LONGEST = 25_000
"""A few seconds' work, so that progress can be shown."""


class Disagreement(Exception):
    """Some tables are not what the events give. The arguments are their names."""


def stretches(events: int, shortest: int) -> Iterator[range]:
    """Yield ranges of positions that cover the ledger, and split no block of record versions.

    Each starts with nothing in memory, so they are few. They get shorter, so that the workers finish together.
    """
    first = 1
    while first <= events:
        length = ceil(max(shortest, min(_LONGEST, (events - first) / _SHARES)) / FLUSH_EVERY) * FLUSH_EVERY
        yield range(first, min(first + length, events + 1))
        first += length


def check_frame(db: sqlite3.Connection, events: int) -> None:
    """Check the tables' definitions, and that they have no row outside every stretch."""
    bounds = {"events": events, "first": first_number(1), "end": first_number(events + 1)}
    outside = {
        "replay": "SELECT 1 FROM replay WHERE position < 1 OR position > :events",
        "records": "SELECT 1 FROM records WHERE (number < :first OR number >= :end) "
        f"AND (number, key, key_hash, value, checksum) != {tables.VERSION_ROW}",
        "lists": "SELECT 1 FROM lists WHERE number < :first OR number >= :end OR until < 1 OR until > :events",
    }
    wrong = [
        name for name in outside if not tables.is_as_defined(db, name) or db.execute(outside[name], bounds).fetchone()
    ]
    if wrong:
        raise Disagreement(*wrong)


def check_stretch(
    store: Store, positions: range, events: int, void: Mapping[str, str]
) -> Iterator[tuple[State, list[str]]]:
    """Check one stretch of a ledger of `events` events. If an earlier stretch is wrong, it may raise any error.

    Now and then it yields the state so far, with the documents that no later event changes. They are quickest to render
    then, while their events and lists are in memory. They count only if the rest of the stretch raises nothing.
    """
    state = State(store, store.db, positions.start - 1, newest=False)
    for event in islice(replay.events_after(state), len(positions)):
        replay.advance(state, state.keep(event), void)
        if state.position % FLUSH_EVERY == 0 or state.position == positions[-1]:
            replayed, later = range(state.base + 1, state.position + 1), range(state.position + 1, events + 1)
            touched = sorted(state.touched_in_memory())
            yield state, [name for name in touched if not records.changes_in(store.db, DOCUMENTS.prefix + name, later)]
            _require_stored(store.db, state.take_changes(), replayed)
    if state.base != positions[-1]:
        raise Disagreement("replay")


def _require_stored(db: sqlite3.Connection, changes: Changes, positions: range) -> None:
    comparisons = {
        "replay": lambda: _are_replayed(db, changes.replay, positions),
        "records": lambda: records.are_stored(db, changes.records, positions),
        "lists": lambda: lists.are_stored(db, changes.lists, positions),
    }
    if wrong := [table for table, compare in comparisons.items() if not _holds(compare)]:
        raise Disagreement(*wrong)


def _are_replayed(db: sqlite3.Connection, rows: list[ReplayRow], positions: range) -> bool:
    sql = "SELECT * FROM replay WHERE position >= ? AND position < ? ORDER BY position"
    return rows == db.execute(sql, (positions.start, positions.stop)).fetchall()


def _holds(compare: Callable[[], bool]) -> bool:
    try:
        return compare()
    except sqlite3.OperationalError as error:
        if not is_corruption(error):
            raise
        return False  # a column holds text that is not UTF-8
