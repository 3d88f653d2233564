"""Tidying the handshake. An author may tidy its own entries; across owners, only the operator."""

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import claims, decisions, entries, handshake_layout, paged_documents, seams
from projections.state.state import Record, State


def _tidied(state: State, event: Event, entry_id: str, verb: str, *kinds: str) -> Record:
    entry = entries.find(state, entry_id, *kinds)
    if event.actor != OPERATOR:
        entries.require_author(entry, event, verb)
    entries.require_live(entry)
    return entry


def _check_move(state: State, event: Event) -> None:
    _tidied(state, event, event.refs["target"], "move", "claim")
    claims.require_section_open(event.refs.get("section"), event)


def _apply_move(state: State, event: Event) -> None:
    entry = entries.change(state, event.refs["target"], event)
    handshake_layout.place(state, entry["id"], claims.shelf_for(event.refs.get("section"), entry["author"]))
    if event.refs.get("section") == "genesis" and paged_documents.CHRONICLE not in entry.get("parts", ()):
        paged_documents.append(state, paged_documents.CHRONICLE, entry["id"])


def _check_merge(state: State, event: Event) -> None:
    kept = _tidied(state, event, event.refs["into"], "merge", *entries.STATEMENTS)
    for entry_id in event.refs["targets"]:
        if entry_id == kept["id"]:
            raise Refused("An entry cannot be merged into itself.", "handoff section merge KEEP DUPLICATE")
        _tidied(state, event, entry_id, "merge", kept["kind"])


def _apply_merge(state: State, event: Event) -> None:
    for entry_id in dict.fromkeys(event.refs["targets"]):
        decisions.stop_awaiting(state, entry_id)
        entries.absorb(state, event.refs["into"], entry_id, event)
    state.add(f"history/{event.refs['into']}", event.id)


def _check_prune(state: State, event: Event) -> None:
    for entry_id in event.refs["targets"]:
        seams.require_not_complete(_tidied(state, event, entry_id, "prune", *entries.STATEMENTS, "seam"))


def _apply_prune(state: State, event: Event) -> None:
    for entry_id in dict.fromkeys(event.refs["targets"]):
        decisions.stop_awaiting(state, entry_id)
        entries.withdraw(state, entry_id, event, "pruned", withdrawal=event.id)


RULES = {
    "move": Rule(_apply_move, _check_move),
    "merge": Rule(_apply_merge, _check_merge),
    "prune": Rule(_apply_prune, _check_prune),
}
