"""Gives the state as it is now, or as it was at an event or a time.

A past state is a prefix of replay order, which the cache tables give at once, plus a few later events from concurrent
chains or from a clock that was behind. Those few are applied in memory.
"""

import sqlite3
from collections.abc import Iterable

from ledger.errors import Broken
from ledger.format.events import Event
from ledger.store.database import Store
from projections.state import tables
from projections.state.state import State


def current(store: Store) -> State:
    """Return the newest state. If the caches are out of date or another release's, it is rebuilt in a scratch file."""
    if state := stored(store):
        return state
    from projections.replay import rebuild

    return rebuild(store, sqlite3.connect("", check_same_thread=False))


def stored(store: Store) -> State | None:
    """Return the newest state from the caches, or None if they cannot be used."""
    last = tables.last_replayed(store.db)
    if last is None or last[1] != store.newest_id():
        return None
    # Another chain's events may all sort before the newest. The last rowid counts them without reading the table.
    has_all = any(last[0] == store.value(f"SELECT {count} FROM events") for count in ("max(rowid)", "count(*)"))
    return State(store, store.db, last[0], newest=True) if has_all else None


def preview(now: State, waiting: Iterable[Event]) -> State:
    """Return the newest state with some events that await admission applied in memory. `now` must be flushed."""
    from projections import replay

    state = State(now.store, now.caches, now.position, newest=False, under=now)
    for event in sorted(waiting, key=lambda event: (event.clock, event.id)):
        replay.preview(state, event, position_of(now, event.id))
    return state


def at_events(now: State, event_ids: Iterable[str]) -> State:
    """Return the state that those events and their ancestors add up to."""
    prefix, later = split(now, event_ids)
    return _assemble(now, prefix, later)


def at_time(now: State, time: str) -> State:
    """Return the state of the events dated `time` or earlier, with the key events that they need."""
    from bisect import bisect_right

    latest = "SELECT latest FROM replay WHERE position = ?"
    prefix = bisect_right(
        range(1, now.position + 1), time, key=lambda p: now.caches.execute(latest, (p,)).fetchone()[0]
    )
    sql = "SELECT position, id FROM replay WHERE late AND position > ? AND position <= ?"
    rows = now.caches.execute(sql, (prefix, now.position)).fetchall()
    later = {position: event_id for position, event_id in rows if now.event(event_id).time <= time}
    state = _assemble(now, prefix, _with_key_events(now, prefix, later, ()))
    if waiting := state.oldest("machines/waiting"):
        state = _assemble(now, prefix, _with_key_events(now, prefix, later, waiting))
    return state


def split(now: State, event_ids: Iterable[str]) -> tuple[int, list[str]]:
    """Split the events and their ancestors into the longest whole prefix of replay order, and the later ones."""
    wanted = set(event_ids)
    later: list[str] = []
    start = max((position_of(now, event_id) for event_id in wanted), default=0)
    sql = "SELECT position, id FROM replay WHERE position <= ? ORDER BY position DESC"
    for position, event_id in now.caches.execute(sql, (start,)):
        if event_id in wanted:
            then = State(now.store, now.caches, position, newest=False)
            # Ask for the newest first: it nearly always decides, and the full list is slow to read in the past.
            if wanted.issuperset(then.concurrent(1)) and wanted.issuperset(then.concurrent()):
                return position, later[::-1]
            later.append(event_id)
            wanted.update(now.event(event_id).parents)
    return 0, later[::-1]


def position_of(now: State, event_id: str) -> int:
    sql = "SELECT position FROM replay WHERE clock = ? AND id = ?"
    row = now.caches.execute(sql, (now.event(event_id).clock, event_id)).fetchone()
    if row is None:
        raise Broken(f"Event {event_id[:8]} is missing from a cache table.")
    return int(row[0])


def documents_changed_after(now: State, position: int) -> set[str]:
    rows = now.caches.execute("SELECT DISTINCT documents FROM replay WHERE position > ?", (position,))
    return {document for (documents,) in rows for document in documents.split()}


def documents_changed_last(now: State, most: int) -> list[str]:
    """Return the documents that were changed most lately, the latest first."""
    found: dict[str, None] = {}
    sql = "SELECT documents FROM replay WHERE position <= ? AND documents != '' ORDER BY position DESC"
    for (documents,) in now.caches.execute(sql, (now.position,)):
        found |= dict.fromkeys(documents.split())
        if len(found) >= most:
            break
    return list(found)[:most]


def _with_key_events(now: State, prefix: int, later: dict[int, str], waiting: Iterable[str]) -> list[str]:
    needed = [now.store.first_event()] if later else []
    if waiting:
        needed += now.store.select("WHERE type = 'credential'")
    for machine in waiting:
        needed += now.store.select("WHERE type = 'admit' AND instr(note, ?)", machine)
    for chain in {event.chain for event in (*needed, *map(now.event, later.values()))}:
        needed += now.store.select("WHERE chain = ? AND seq = 0", chain)
    positions = {**later, **{position_of(now, event.id): event.id for event in needed}}
    return [positions[position] for position in sorted(positions) if position > prefix]


def _as_voided_then(now: State, prefix: int, later: list[str]) -> tuple[int, list[str], dict[str, str]]:
    """Shorten the prefix to before the first event that a later revocation voids, since the caches know them all."""
    from ledger.store import voiding
    from projections.rules import keys

    beyond = set(later)

    def in_prefix(event_id: str) -> bool:
        return position_of(now, event_id) <= prefix

    void_now = keys.voided(now)
    if not any(event_id in beyond or in_prefix(event_id) for event_id in void_now):
        return prefix, later, {}
    revocations = voiding.revocation_ids(now.store)
    known = {event_id for event_id in revocations if event_id in beyond or in_prefix(event_id)}
    void = void_now if known == revocations else voiding.voided(now.store, known)
    differing = [event_id for event_id in {*void, *void_now} if void.get(event_id) != void_now.get(event_id)]
    start = min([prefix, *(position_of(now, event_id) - 1 for event_id in differing)])
    sql = "SELECT id FROM replay WHERE position > ? AND position <= ? ORDER BY position"
    return start, [*(event_id for (event_id,) in now.caches.execute(sql, (start, prefix))), *later], void


def _assemble(now: State, prefix: int, later: list[str]) -> State:
    void: dict[str, str] = {}
    if now.newest("void", 1):
        prefix, later, void = _as_voided_then(now, prefix, later)
    state = State(now.store, now.caches, prefix, newest=False)
    if later:
        from projections.replay import advance

        for event_id in later:
            advance(state, now.event(event_id), void)
    return state
