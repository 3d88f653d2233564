"""Recorded reads: who was shown an entry, and who is owed a correction because of it."""

from typing import TypedDict

from ledger.errors import Refused
from ledger.format.events import Event
from projections.catalog import Rule
from projections.rules import overruling
from projections.rules.entry_records import ENTRIES, Entry
from projections.state.records import RecordKind
from projections.state.state import State


class Reader(TypedDict):
    event: str  # the newest event that it had seen
    read: str  # the event that records that


TOLD = RecordKind[str]("told/")
"""When an agent was first shown an entry, by `{entry}/{agent}`."""

READERS = RecordKind[Reader]("reader/")


def was_told(state: State, entry_id: str, reader: str) -> bool:
    return state.has(f"told/{entry_id}", reader)


def owe_corrections(state: State, entry: Entry, cause: Event) -> None:
    """Note that everyone who was shown an entry must be told that `cause` has discredited it."""
    readers = state.oldest(f"told/{entry['id']}")
    ENTRIES.put(state, entry["id"], entry | {"misled": readers, "discredited_by": cause.id})
    for reader in readers:
        if reader != cause.actor:
            state.move_to_end(f"corrections/{reader}", entry["id"])


def _record_read(state: State, event: Event) -> None:
    reader = event.actor
    for entry_id in event.refs.get("corrected", ()):
        state.remove(f"corrections/{reader}", entry_id)
    for entry_id in event.refs.get("shown", ()):
        if not (entry := ENTRIES.get(state, entry_id)):
            state.remove(overruling.untold(reader), entry_id)
        elif not was_told(state, entry_id, reader):
            state.add(f"told/{entry_id}", reader)
            TOLD.put(state, f"{entry_id}/{reader}", event.time)
            # It may have been disputed between the reading and this record of it, or on a machine not yet heard from.
            if entry.get("discredited_by") and not _had_seen(state, event.refs["through"], entry["discredited_by"]):
                ENTRIES.put(state, entry_id, entry | {"misled": [*entry.get("misled", ()), reader]})
                state.move_to_end(f"corrections/{reader}", entry_id)
    READERS.put(state, reader, {"event": event.refs["through"], "read": event.id})


def _had_seen(state: State, newest_id: str, other_id: str) -> bool:
    """Compare clocks. A concurrent event may wrongly count as seen; the reader is then shown it as a change."""
    return state.event(other_id).clock <= state.event(newest_id).clock


def _check_read(state: State, event: Event) -> None:
    newest = state.find_event(event.refs["through"])
    if newest is None or newest.clock >= event.clock:
        raise Refused("A read names an event that its reader had seen.")


RULES = {"read": Rule(_record_read, _check_read)}
