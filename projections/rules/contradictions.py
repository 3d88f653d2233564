"""Contradictions: both versions stay visible until the operator resolves them."""

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import decisions, entries, handshake_layout
from projections.state.state import State


def _check_contradiction(state: State, event: Event) -> None:
    if "target" in event.refs:
        entries.find(state, event.refs["target"], *entries.STATEMENTS, "seam")
    elif "imported" not in event.refs:
        raise Refused("A contradiction names the entry that it disputes.", 'handoff contradict ID "what you found"')


def _apply_contradiction(state: State, event: Event) -> None:
    target = state[event.refs["target"]] if "target" in event.refs else None
    against = target["author"] if target else event.refs.get("against")
    fields = {"target": target["id"], "in": target.get("section")} if target else {}
    entries.create(state, event, "contradictions", against=against, proof=event.refs.get("proof"), **fields)
    if target:
        entries.change(state, target["id"], event, disputes=[*target.get("disputes", ()), event.id])
    if against != event.actor and "imported" not in event.refs:
        state.update("tally", cross_checked=True)


def _check_resolution(state: State, event: Event) -> None:
    short = event.refs["target"][:8]
    if "imported" not in event.refs:
        remedy = f"ask the operator to run: handoff resolve {short} --uphold claim|contradiction|neither"
        entries.require_operator(event, "resolve a contradiction", remedy)
    if disputes := (state.get(event.refs["target"]) or {}).get("disputes"):
        raise Refused(
            f"{short} is the disputed entry. Resolve its contradiction.",
            f"handoff resolve {disputes[0][:8]} --uphold {event.refs.get('uphold', 'claim')}",
        )
    contradiction = entries.find(state, event.refs["target"], "contradiction")
    entries.require_live(contradiction)
    if event.actor != OPERATOR and contradiction.get("importer") != event.actor:
        raise Refused("An imported resolution belongs to a contradiction that was imported with it.")


def _apply_resolution(state: State, event: Event) -> None:
    entries.create(state, event, None, news=False, target=event.refs["target"], uphold=event.refs.get("uphold"))
    if event.actor == OPERATOR:
        settle(state, event.id, event)
    else:
        decisions.await_operator(state, event)
        entries.change(state, event.refs["target"], event, proposed=event.id)


def settle(state: State, resolution_id: str, cause: Event) -> None:
    resolution = state.update(resolution_id, level="confirmed")
    contradiction = state[resolution["target"]]
    if contradiction["status"] != entries.LIVE:
        return
    if proposed := contradiction.get("proposed"):
        decisions.stop_awaiting(state, proposed)
    entries.change(state, contradiction["id"], cause, status="resolved", resolution=resolution_id, proposed=None)
    if contradiction.get("shelf"):
        handshake_layout.place(state, contradiction["id"], "resolved")
    if "target" not in contradiction:
        return
    entry = state[contradiction["target"]]
    changes = {"disputes": [other for other in entry["disputes"] if other != contradiction["id"]]}
    standing = entry["status"] == entries.LIVE and entry["kind"] != "seam"
    # Tidying an entry away does not discredit it, so it must not spare the entry the verdict either.
    can_fall = entry["status"] in (entries.LIVE, "pruned", "merged") and not entry.get("complete")
    if can_fall and resolution["uphold"] in ("contradiction", "neither"):
        decisions.stop_awaiting(state, entry["id"])
        entries.withdraw(state, entry["id"], cause, "overturned", withdrawal=resolution_id, **changes)
    elif standing and resolution["uphold"] == "claim" and not entry.get("held"):
        entries.change(state, entry["id"], cause, level="confirmed", checked=cause.time, check=None, **changes)
    else:
        entries.change(state, entry["id"], cause, **changes)


RULES = {
    "contradiction": Rule(_apply_contradiction, _check_contradiction),
    "resolution": Rule(_apply_resolution, _check_resolution),
}
