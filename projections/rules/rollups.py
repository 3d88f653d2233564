"""Rollups. One covers the handoffs that it names, all of which it had seen: a late arrival stays uncovered."""

from typing import TypedDict

from ledger.errors import Refused
from ledger.format.events import Event
from projections.catalog import Rule
from projections.rules import decisions, entries, handshake_layout, paged_documents, seams, sessions
from projections.rules.session_records import SESSIONS
from projections.state.records import RecordKind
from projections.state.state import Record, State

UNCOVERED = "rollups/uncovered"
SUGGESTED_PAST = 15


class Overtaken(TypedDict):
    by: str  # the rollup that had already covered some of this one's handoffs


OVERTAKEN = RecordKind[Overtaken]("overtaken/")


def suggest(state: State, reason: str) -> None:
    state.put("rollup-due", {"reason": reason})


def newest(state: State) -> list[str]:
    """The rollup to read first, if there is one. An imported rollup tells of the time before the ledger's own."""
    uncovered = state.newest(UNCOVERED)
    return ([key for key in uncovered if "importer" not in state[key]] or uncovered)[:1]


def due(state: State) -> str | None:
    """Why a rollup is due, if one is."""
    uncovered = state.count(seams.UNCOVERED)
    if uncovered > SUGGESTED_PAST:
        return f"{uncovered} handoffs are not covered"
    return str(state["rollup-due"]["reason"]) if uncovered and state.get("rollup-due") else None


def _check_rollup(state: State, event: Event) -> None:
    refs = event.refs
    cited = [entries.find(state, seam_id, "seam") for seam_id in refs.get("covers", ())]
    cited += [entries.find(state, rollup_id, "rollup") for rollup_id in refs.get("rollups", ())]
    if "imported" in refs and any("importer" not in entry for entry in cited):
        raise Refused("An imported rollup covers only imported handoffs.")
    for key, kinds in (("decisions", ("decision",)), ("abandoned", ("seam",))):
        for entry_id in refs.get(key, ()):
            entries.find(state, entry_id, *kinds)
    for entry_id in refs.get("open", ()):
        entries.find(state, entry_id, "order", "contradiction", "gap", "seam")
    if "through" in refs:
        entries.find(state, refs["through"], "seam")


def _previous_clock(state: State, refs: Record) -> int:
    """A session is often closed just to let a rollup through, so it is the rollup after that one which drops it."""
    return max((state.event(rollup_id).clock for rollup_id in refs.get("rollups", ())), default=0)


def _apply_rollup(state: State, event: Event) -> None:
    refs = event.refs
    name = f"rollup-name/{(entries.date_of(event) or '')[:10]}/{refs['name']}"
    copy = state.update(name, count=(state.get(name) or {}).get("count", 0) + 1)["count"]
    entries.create(state, event, None, copy=copy, through=refs.get("through"))
    state.touch(f"rollup/{event.id}")
    rival = next(filter(None, (state[key].get("rolled_up_into") for key in refs.get("covers", ()))), None)
    if rival and "imported" not in refs:
        state.put(f"overtaken/{event.id}", {"by": rival})
        state.add("overtaken", event.id)
        state.add(f"overtaken/by/{event.actor}", event.id)
    for key, uncovered in (("covers", seams.UNCOVERED), ("rollups", UNCOVERED)):
        for entry_id in refs.get(key, ()):
            if not state[entry_id].get("rolled_up_into"):
                entries.change(state, entry_id, None, rolled_up_into=event.id)
                state.add(f"history/{entry_id}", event.id)
                state.remove(uncovered, entry_id)
                if "imported" in refs and state[entry_id].get("shelf") == "under-way":
                    handshake_layout.place(state, entry_id, None)
    for decision in refs.get("decisions", ()):
        state.remove(decisions.UNROLLED_DECISIONS, decision)
    for name in (paged_documents.INDEX, paged_documents.CHRONICLE):
        paged_documents.append(state, name, event.id)
    if not entries.is_history(event):
        state.add(UNCOVERED, event.id)
        state.put("rollup-due", None)
        for key in [] if "imported" in refs else state.oldest(sessions.UNHANDED):
            ended = SESSIONS.of(state, key)["ended"]
            if ended and state.event(ended["event"]).clock <= _previous_clock(state, refs):
                state.remove(sessions.UNHANDED, key)
        state.touch(handshake_layout.HANDSHAKE)


RULES = {"rollup": Rule(_apply_rollup, _check_rollup)}
