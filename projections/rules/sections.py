"""Tidying the handshake. An author may tidy its own entries, and the operator anyone's."""

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import claims, decisions, entries, handshake_layout, paged_documents, seams
from projections.rules.entry_records import CLAIMS, STATEMENTS, STATEMENTS_AND_SEAMS, Entry, EntryKind
from projections.state.state import State


def _require_may_tidy(entry: Entry, event: Event, verb: str) -> None:
    if event.actor != OPERATOR:
        entries.require_author(entry, event, verb)
    entries.require_live(entry)


def _check_move(state: State, event: Event) -> None:
    _require_may_tidy(CLAIMS.find(state, event.refs["target"]), event, "move")
    claims.require_section_open(event.refs.get("section"), event)


def _apply_move(state: State, event: Event) -> None:
    entry = CLAIMS.of(state, event.refs["target"])
    entries.change(state, entry, event)
    handshake_layout.place(state, entry["id"], claims.shelf_for(event.refs.get("section"), entry["author"]))
    if event.refs.get("section") == "genesis" and paged_documents.CHRONICLE not in entry.get("parts", ()):
        paged_documents.append(state, paged_documents.CHRONICLE, entry["id"])


def _check_merge(state: State, event: Event) -> None:
    kept = STATEMENTS.find(state, event.refs["into"])
    _require_may_tidy(kept, event, "merge")
    for entry_id in event.refs["targets"]:
        if entry_id == kept["id"]:
            raise Refused("An entry cannot be merged into itself.", "handoff section merge KEEP DUPLICATE")
        _require_may_tidy(EntryKind[Entry](kept["kind"]).find(state, entry_id), event, "merge")


def _apply_merge(state: State, event: Event) -> None:
    for entry_id in dict.fromkeys(event.refs["targets"]):
        entries.absorb(state, event.refs["into"], decisions.stop_awaiting(state, entry_id), event)
    state.append(f"history/{event.refs['into']}", event.id)


def _check_prune(state: State, event: Event) -> None:
    for entry_id in event.refs["targets"]:
        entry = STATEMENTS_AND_SEAMS.find(state, entry_id)
        _require_may_tidy(entry, event, "prune")
        seams.require_not_complete(entry)


def _apply_prune(state: State, event: Event) -> None:
    for entry_id in dict.fromkeys(event.refs["targets"]):
        entries.withdraw(state, decisions.stop_awaiting(state, entry_id) | {"status": "pruned"}, event)


RULES = {
    "move": Rule(_apply_move, _check_move),
    "merge": Rule(_apply_merge, _check_merge),
    "prune": Rule(_apply_prune, _check_prune),
}
