"""Redactions and repairs. The ledger does the erasing and restoring; these rules keep the record of it."""

from ledger.format.events import Event
from projections.catalog import Rule
from projections.rules import entries
from projections.state.state import State


def _check_redaction(state: State, event: Event) -> None:
    entries.require_operator(event, "erase an event's text", "ask the operator to run: handoff redact")


def _apply_redaction(state: State, event: Event) -> None:
    state.add("redactions", event.id)
    # Any document may quote a target. Touching them all also makes every earlier rendering an older one.
    for document in state.oldest("documents"):
        state.touch(document)


def _check_repair(state: State, event: Event) -> None:
    if "tips" in event.refs:
        entries.require_operator(event, "settle a fork", "ask the operator to run: handoff repair")


RULES = {"redaction": Rule(_apply_redaction, _check_redaction), "repair": Rule(check=_check_repair)}
