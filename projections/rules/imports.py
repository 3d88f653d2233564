"""Imports of hand-kept files. One may retire imported handoffs and decisions to history, or revive them."""

from ledger.errors import Refused
from ledger.format.events import Event
from projections.catalog import Rule
from projections.rules import decisions, entries, handshake_layout, seams
from projections.rules.entry_records import ENTRIES, SEAMS, Entry, EntryKind
from projections.state.state import State

_RETIRABLE = EntryKind[Entry]("seam", "decision")


def can_retire(state: State, entry: Entry) -> bool:
    """Return whether an entry was imported, and nobody has since taken it up or disputed it."""
    ack = entry.get("ack") if SEAMS.includes(entry) else None
    has_own_ack = ack and "imported" not in state.event(ack).refs
    is_taken_up = has_own_ack or entry.get("disputes") or entry.get("check") or entry.get("held")
    return "importer" in entry and entry["status"] == entries.LIVE and not is_taken_up


def can_revive(entry: Entry) -> bool:
    return entry.get("retired", False) and entry["status"] == entries.LIVE


def _check_import(state: State, event: Event) -> None:
    for entry_id in (*event.refs.get("retires", ()), *event.refs.get("revives", ())):
        if "importer" not in _RETIRABLE.find(state, entry_id):
            raise Refused(f"{entry_id[:8]} was not imported, so an import cannot change it.")


def _apply_import(state: State, event: Event) -> None:
    entries.create(state, entries.new_entry(event, "import"), news=False)
    state.add("imports", event.id)
    for entry_id in event.refs.get("retires", ()):
        if can_retire(state, entry := ENTRIES.of(state, entry_id)):
            _set_live(state, entry, False)
    for entry_id in event.refs.get("revives", ()):
        if can_revive(entry := ENTRIES.of(state, entry_id)):
            _set_live(state, entry, True)


def _set_live(state: State, entry: Entry, is_live: bool) -> None:
    ENTRIES.put(state, entry["id"], entry | {"retired": not is_live})
    if SEAMS.includes(entry):
        seams.set_live(state, entry, is_live)
    else:
        handshake_layout.place(state, entry["id"], "decisions" if is_live else None)
        (state.move_to_end if is_live else state.remove)(decisions.UNROLLED_DECISIONS, entry["id"])
    (state.move_to_end if is_live else state.remove)(entries.NEWS, entry["id"])


RULES = {"import": Rule(_apply_import, _check_import)}
