"""Decisions, gaps and standing orders."""

from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import entries, paged_documents
from projections.state.state import State

UNROLLED_DECISIONS = "decisions/uncovered"


def await_operator(state: State, event: Event) -> None:
    """Mark something that a file says the operator said, and that an agent imported."""
    source = event.refs["imported"]["source"]
    state.update(event.id, held=source)
    state.add(f"held/{source}", event.id)
    state.add("held", event.id)


def stop_awaiting(state: State, entry_id: str) -> None:
    if source := state[entry_id].get("held"):
        state.update(entry_id, held=None)
        state.remove(f"held/{source}", entry_id)
        state.remove("held", entry_id)


def _apply_decision(state: State, event: Event) -> None:
    entries.replace_earlier(state, event)
    marked = event.refs.get("imported", {}).get("state")
    confirmed = event.actor == OPERATOR and ("imported" not in event.refs or marked == "confirmed")
    level = "confirmed" if confirmed else marked if marked in ("verified", "partly") else "reported"
    entries.create(state, event, "decisions", level=level)
    paged_documents.append(state, paged_documents.CHRONICLE, event.id)
    if not entries.is_history(event):
        state.add(UNROLLED_DECISIONS, event.id)
        if marked == "confirmed" and not confirmed:
            await_operator(state, event)


def _apply_gap(state: State, event: Event) -> None:
    entries.create(state, event, "gaps")


def _check_order(state: State, event: Event) -> None:
    if "imported" not in event.refs:
        entries.require_operator(event, "give an order", 'ask the operator, or record it as: handoff claim "TEXT"')
    entries.check_replacement(state, event)


def _apply_order(state: State, event: Event) -> None:
    entries.replace_earlier(state, event)
    if event.actor == OPERATOR:
        entries.create(state, event, "orders", level="confirmed")
    else:
        entries.create(state, event, "unconfirmed-orders")
        await_operator(state, event)


RULES = {
    "decision": Rule(_apply_decision, entries.check_replacement),
    "gap": Rule(_apply_gap),
    "order": Rule(_apply_order, _check_order),
}
