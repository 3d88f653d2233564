"""Brings the state up to date with events from other copies, which may sort before those already replayed."""

from collections.abc import Callable
from functools import cache

from ledger.format.events import Event
from ledger.store.database import Store
from projections import history, replay
from projections.reports import races
from projections.state.state import State, rewind


def catch_up(store: Store, earliest: tuple[int, str]) -> dict[str, str]:
    """Replay from the place of the `earliest` new event, a (clock, id). The caches were true before it was stored.

    Returns the events that have newly lost a race, each with the reason.
    """
    db = store.db
    sql = (
        "SELECT position FROM replay INDEXED BY replay_clock WHERE clock <= ?1 AND (clock < ?1 OR id < ?2) "
        "ORDER BY clock DESC, position DESC LIMIT 1"
    )
    position = store.value(sql, *earliest)
    known = races.losers(State(store, db, store.value("SELECT max(position) FROM replay"), newest=True), position)
    state = rewind(store, position)
    if (void := replay.void_after(state)) is None:
        known += races.losers(state, 0)
        state, position = replay.rebuild(store, db), 0
    else:
        replay.catch_up(state, void)
    new = sorted(set(races.losers(state, position)).difference(known), key=lambda key: state.event(key).clock)
    return {event_id: races.why_lost(state, event_id) or "" for event_id in new}


def ancestry(store: Store) -> Callable[[str, Event], bool]:
    """Return a test of whether a stored event is another or descends from it. It asks the caches, to avoid a walk."""
    now = cache(lambda: history.current(store))
    split = cache(lambda event_id: history.split(now(), [event_id]))

    def had_seen(event_id: str, earlier: Event) -> bool:
        prefix, later = split(event_id)
        return earlier.id in later or history.position_of(now(), earlier.id) <= prefix

    return had_seen
