"""Decisions, gaps and standing orders."""

from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import entries, paged_documents
from projections.rules.entry_records import ENTRIES, Entry, Level
from projections.state.state import State

UNROLLED_DECISIONS = "decisions/uncovered"


def await_operator(state: State, event: Event) -> None:
    """Hold an entry for the operator to confirm: an agent imported it, and the file says it is the operator's."""
    source = event.refs["imported"]["source"]
    ENTRIES.put(state, event.id, ENTRIES.of(state, event.id) | {"held": source})
    state.add(f"held/{source}", event.id)
    state.add("held", event.id)


def stop_awaiting(state: State, entry_id: str) -> Entry:
    """Stop an entry from awaiting the operator's confirmation, if it does, and return its record."""
    entry = ENTRIES.of(state, entry_id)
    if source := entry.get("held"):
        entry = ENTRIES.put(state, entry_id, entry | {"held": None})
        state.remove(f"held/{source}", entry_id)
        state.remove("held", entry_id)
    return entry


def _check_decision(state: State, event: Event) -> None:
    entries.check_replacement(state, event, "decision")


def _apply_decision(state: State, event: Event) -> None:
    entries.replace_earlier(state, event)
    marked = event.refs.get("imported", {}).get("state")
    confirmed = event.actor == OPERATOR and ("imported" not in event.refs or marked == "confirmed")
    level: Level = "confirmed" if confirmed else marked if marked in ("verified", "partly") else "reported"
    entries.create(state, entries.new_entry(event, "decision") | {"level": level}, "decisions")
    paged_documents.append(state, paged_documents.CHRONICLE, event.id)
    if not entries.is_history(event):
        state.add(UNROLLED_DECISIONS, event.id)
        if marked == "confirmed" and not confirmed:
            await_operator(state, event)


def _apply_gap(state: State, event: Event) -> None:
    entries.create(state, entries.new_entry(event, "gap"), "gaps")


def _check_order(state: State, event: Event) -> None:
    if "imported" not in event.refs:
        entries.require_operator(event, "give an order", 'ask the operator, or record it as: handoff claim "TEXT"')
    entries.check_replacement(state, event, "order")


def _apply_order(state: State, event: Event) -> None:
    entries.replace_earlier(state, event)
    order = entries.new_entry(event, "order")
    if event.actor == OPERATOR:
        entries.create(state, order | {"level": "confirmed"}, "orders")
    else:
        entries.create(state, order, "unconfirmed-orders")
        await_operator(state, event)


RULES = {
    "decision": Rule(_apply_decision, _check_decision),
    "gap": Rule(_apply_gap),
    "order": Rule(_apply_order, _check_order),
}
