"""Contradictions: both versions stay visible until the operator resolves them."""

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import decisions, entries, handshake_layout, seams
from projections.rules.entry_records import (
    CLAIMS,
    CONTRADICTIONS,
    ENTRIES,
    RESOLUTIONS,
    STATEMENTS_AND_SEAMS,
    Contradiction,
    Resolution,
)
from projections.state.state import State


def _check_contradiction(state: State, event: Event) -> None:
    if "target" in event.refs:
        STATEMENTS_AND_SEAMS.find(state, event.refs["target"])
    elif "imported" not in event.refs:
        raise Refused("A contradiction names the entry that it disputes.", 'handoff contradict ID "what you found"')


def _apply_contradiction(state: State, event: Event) -> None:
    target = ENTRIES.of(state, event.refs["target"]) if "target" in event.refs else None
    against = target["author"] if target else event.refs.get("against")
    contradiction: Contradiction = {**entries.new_entry(event, "contradiction"), "against": against}
    if target:
        contradiction["target"] = target["id"]
        if shelf := target.get("shelf") or target.get("former_shelf"):
            contradiction["section"] = handshake_layout.section_of(shelf)
    entries.create(state, contradiction, "contradictions")
    if target:
        entries.change(state, target | {"disputes": [*target.get("disputes", ()), event.id]}, event)
    if against != event.actor and "imported" not in event.refs:
        entries.note_cross_check(state)


def _check_resolution(state: State, event: Event) -> None:
    short = event.refs["target"][:8]
    if "imported" not in event.refs:
        remedy = f"ask the operator to run: handoff resolve {short} --uphold claim|contradiction|neither"
        entries.require_operator(event, "resolve a contradiction", remedy)
    if (target := ENTRIES.get(state, event.refs["target"])) and (disputes := target.get("disputes")):
        raise Refused(
            f"{short} is the disputed entry. Resolve its contradiction.",
            f"handoff resolve {disputes[0][:8]} --uphold {event.refs.get('uphold', 'claim')}",
        )
    contradiction = CONTRADICTIONS.find(state, event.refs["target"])
    entries.require_live(contradiction)
    if event.actor != OPERATOR and contradiction.get("importer") != event.actor:
        raise Refused("An imported resolution belongs to a contradiction that was imported with it.")


def _apply_resolution(state: State, event: Event) -> None:
    target, uphold = event.refs["target"], event.refs.get("uphold")
    resolution: Resolution = {**entries.new_entry(event, "resolution"), "target": target, "uphold": uphold}
    entries.create(state, resolution, news=False)
    if event.actor == OPERATOR:
        settle(state, event.id, event)
    else:
        decisions.await_operator(state, event)
        entries.change(state, CONTRADICTIONS.of(state, target) | {"proposed": event.id}, event)


def settle(state: State, resolution_id: str, cause: Event) -> None:
    """Put a resolution into effect: close its contradiction, and pass its verdict on the disputed entry."""
    resolution = RESOLUTIONS.put(state, resolution_id, RESOLUTIONS.of(state, resolution_id) | {"level": "confirmed"})
    contradiction = CONTRADICTIONS.of(state, resolution["target"])
    if contradiction["status"] != entries.LIVE:
        return
    if proposed := contradiction.get("proposed"):
        decisions.stop_awaiting(state, proposed)
    entries.change(state, contradiction | {"status": "resolved", "resolution": resolution_id, "proposed": None}, cause)
    if contradiction.get("shelf"):
        handshake_layout.place(state, contradiction["id"], "resolved")
    if "target" not in contradiction:
        return
    entry = ENTRIES.of(state, contradiction["target"])
    disputes = [other for other in entry["disputes"] if other != contradiction["id"]]
    standing = entry["status"] == entries.LIVE and entry["kind"] != "seam"
    # An entry that was pruned or merged has not been found wrong, so it can still be overturned.
    can_fall = entry["status"] in (entries.LIVE, "pruned", "merged") and not seams.is_complete(entry)
    if can_fall and resolution["uphold"] in ("contradiction", "neither"):
        entry = decisions.stop_awaiting(state, entry["id"])
        entries.withdraw(state, entry | {"status": "overturned", "disputes": disputes}, cause)
    elif standing and resolution["uphold"] == "claim" and not entry.get("held"):
        entry = entry | {"checked": cause.time} if CLAIMS.includes(entry) else entry
        entries.change(state, entry | {"level": "confirmed", "check": None, "disputes": disputes}, cause)
    else:
        entries.change(state, entry | {"disputes": disputes}, cause)


RULES = {
    "contradiction": Rule(_apply_contradiction, _check_contradiction),
    "resolution": Rule(_apply_resolution, _check_resolution),
}
