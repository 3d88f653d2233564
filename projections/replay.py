"""Applies events to the state, in replay order."""

import gc
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from ledger.format.notes import parse_note
from ledger.keys.revocations import OPERATOR_KEY, REVOCATION
from ledger.store import voiding
from ledger.store.database import Store
from projections import catalog
from projections.rules import keys, project, sessions
from projections.state import tables
from projections.state.state import BEYOND_FIRST, FLUSH_EVERY, State

_PAGE_CACHE_KIB = 32_000
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_SINCE_FIRST_RELEASE = ("adoption", "dismissal", "replacement", "task-undo")
"""The types of event that can change a document, and that release 0.1.0 passes over."""


def rebuild(store: Store, caches: sqlite3.Connection, progress: Callable[[int], None] | None = None) -> State:
    """Make the cache tables afresh in `caches`, by replaying every event."""
    caches.execute(f"PRAGMA cache_size = -{_PAGE_CACHE_KIB}")
    tables.create(caches)
    state = State(store, caches, 0, newest=True)
    with seldom_collecting():
        catch_up(state, voiding.voided(store), progress)
    return state


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Wrap a long replay. It makes few cycles, and Python's usual search for them would take a tenth of its time."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        if usual[0] != _OBJECTS_BETWEEN_COLLECTIONS:  # else another thread's replay raised it, and will lower it
            gc.set_threshold(*usual)


def catch_up(state: State, void: Mapping[str, str], progress: Callable[[int], None] | None = None) -> None:
    """Replay every event that comes after a state, into its caches."""
    for event in events_after(state):
        advance(state, event, void)
        if state.position % FLUSH_EVERY == 0:
            state.flush()
            if progress:
                progress(state.position)
    state.flush()


def events_after(state: State) -> Iterator[Event]:
    return state.store.in_order(after=state.event(state.last_id) if state.last_id else None)


def void_after(state: State) -> Mapping[str, str] | None:
    """Return the void events that `advance` must know of, after a sync has stored events that come after a state.

    Returns None if the new events change what is void within the state. Replay must then start from the first event.
    """
    store = state.store
    if not store.value("SELECT 1 FROM events WHERE type = ?", REVOCATION):
        return {}
    revoked = {_name_and_id(key) for key in state.oldest("revoked")}
    operators = {_name_and_id(key) for key in keys.operators(state)}
    later: set[str] = set()
    in_doubt = False
    for event in events_after(state):
        later.add(event.id)
        chain = event.refs if event.seq == 0 else project.CHAINS.get(state, event.chain) or {}
        signer = f"{event.actor}+{parse_note(event.note).key_id.hex()}"
        rests_on = {signer, *(_name_and_id(str(chain.get(role))) for role in ("machine", "credential"))}
        in_doubt |= event.type in (OPERATOR_KEY, REVOCATION) or not revoked.isdisjoint(rests_on)
        in_doubt |= event.actor == OPERATOR and signer not in operators
    if not in_doubt:
        return {}
    void = voiding.voided(store)
    earlier = {event_id: by for event_id, by in void.items() if event_id not in later}
    return void if earlier == keys.voided(state) else None


def advance(state: State, event: Event, void: Mapping[str, str] | None = None) -> None:
    """Apply the next event. One that is `void`, or breaks a rule, is listed and has no effect.

    A local write needs no `void`: it has seen every event, and the writer refuses a revoked key.
    """
    state.begin(event)
    machine = project.unadmitted_machine(state, event)
    if event.seq == 0:
        keys.note_credential(state, event)
    if void and event.id in void:
        keys.note_void(state, event, void[event.id])
    elif machine and event.actor != OPERATOR and not keys.is_vouched_for(state, event.chain):
        project.hold_back(state, event, machine)
    else:
        _take_effect(state, event)
    state.end(event)


def preview(state: State, event: Event, position: int) -> None:
    """Apply an event that was held back, as its admission would."""
    with state.previewing(event, position):
        project.stop_waiting(state, event.id)
        _take_effect(state, event)


def _take_effect(state: State, event: Event) -> None:
    try:
        if not (catalog.knows(event) and catalog.model(event.type).knows_refs(event.refs)):
            project.note_unreadable(state, event)
            return
        rule = catalog.rule(event.type)
        rule.check(state, event)
    except Refused as refusal:
        project.note_ignored(state, event, refusal.message)
        return
    if event.type in _SINCE_FIRST_RELEASE and not BEYOND_FIRST.get(state):
        BEYOND_FIRST.put(state, "", state.place)
    sessions.note_activity(state, event)
    rule.apply(state, event)
    if event.type == "admit":
        # The machine's waiting events take effect here, so that the past before its admission does not change.
        for event_id in project.release(state, event.refs["machine"]):
            _take_effect(state, state.event(event_id))


def _name_and_id(key: str) -> str:
    return "+".join(key.split("+")[:2])
