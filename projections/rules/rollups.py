"""Rollups. A rollup covers only the handoffs that it names, so one that arrives late stays uncovered."""

from hashlib import sha256

from ledger.errors import Refused
from ledger.format.events import Event
from projections.catalog import Rule
from projections.rules import decisions, entries, handshake_layout, paged_documents, seams, sessions
from projections.rules.entry_records import DECISIONS, ROLLUPS, SEAMS, Entry, EntryKind, Rollup, Seam
from projections.rules.session_records import SESSIONS
from projections.state.records import RecordKind
from projections.state.state import State
from projections.text import slug

UNCOVERED = "rollups/uncovered"
SUGGESTED_PAST = 15


OVERTAKEN = RecordKind[str]("overtaken/")
"""For a rollup, an earlier one that had already covered some of its handoffs."""

_SUGGESTION = RecordKind[str | None]("rollup-due")
_COPIES = RecordKind[int]("rollup-name/")
_OPEN_ITEMS = EntryKind[Entry]("order", "contradiction", "gap", "seam")


def suggest(state: State, reason: str | None) -> None:
    _SUGGESTION.put(state, "", reason)


def newest(state: State) -> list[str]:
    """Return the rollup to read first, if any. An imported rollup tells of the time before the ledger's own."""
    uncovered = state.newest(UNCOVERED)
    return ([key for key in uncovered if "importer" not in ROLLUPS.of(state, key)] or uncovered)[:1]


def due(state: State) -> str | None:
    """Return why a rollup is due, if one is."""
    uncovered = state.count(seams.UNCOVERED)
    if uncovered > SUGGESTED_PAST:
        return f"{uncovered} handoffs are not covered"
    return _SUGGESTION.get(state) if uncovered else None


def _check_rollup(state: State, event: Event) -> None:
    refs = event.refs
    cited: list[Entry] = [SEAMS.find(state, seam_id) for seam_id in refs.get("covers", ())]
    cited += [ROLLUPS.find(state, rollup_id) for rollup_id in refs.get("rollups", ())]
    if "imported" in refs and any("importer" not in entry for entry in cited):
        raise Refused("An imported rollup covers only imported handoffs.")
    for key, kind in (("decisions", DECISIONS), ("abandoned", SEAMS), ("open", _OPEN_ITEMS)):
        for entry_id in refs.get(key, ()):
            kind.find(state, entry_id)
    if "through" in refs:
        SEAMS.find(state, refs["through"])


def _forget_unhanded(state: State, rollup: Event) -> None:
    """Stop listing the sessions that ended with no seam before the previous rollup.

    A session is often closed just to let a rollup through, so that rollup is too early to forget it.
    """
    previous = max((state.event(rollup_id).clock for rollup_id in rollup.refs.get("rollups", ())), default=0)
    for key in state.oldest(sessions.UNHANDED):
        ended = SESSIONS.of(state, key)["ended"]
        if ended and state.event(ended["event"]).clock <= previous:
            state.remove(sessions.UNHANDED, key)


def _cover(state: State, entry: Seam | Rollup, rollup: Event, uncovered: str) -> None:
    if not entry.get("rolled_up_into"):
        covered = entry.copy()
        covered["rolled_up_into"] = rollup.id
        entries.change(state, covered, None)
        state.append(f"history/{entry['id']}", rollup.id)
        state.remove(uncovered, entry["id"])
        if "imported" in rollup.refs and entry.get("shelf") == "under-way":
            handshake_layout.place(state, entry["id"], None)


def _apply_rollup(state: State, event: Event) -> None:
    refs = event.refs
    name = f"{(entries.date_of(event) or '')[:10]}/{refs['name']}"
    copy = _COPIES.put(state, name, (_COPIES.get(state, name) or 0) + 1)
    rollup: Rollup = {**entries.new_entry(event, "rollup"), "copy": copy, "through": refs.get("through")}
    entries.create(state, rollup)
    state.touch(f"rollup/{event.id}")
    rival = next(filter(None, (SEAMS.of(state, key).get("rolled_up_into") for key in refs.get("covers", ()))), None)
    if rival and "imported" not in refs:
        OVERTAKEN.put(state, event.id, rival)
        state.add("overtaken", event.id)
        state.add(f"overtaken/by/{event.actor}", event.id)
    for seam_id in refs.get("covers", ()):
        _cover(state, SEAMS.of(state, seam_id), event, seams.UNCOVERED)
    for rollup_id in refs.get("rollups", ()):
        _cover(state, ROLLUPS.of(state, rollup_id), event, UNCOVERED)
    for decision in refs.get("decisions", ()):
        state.remove(decisions.UNROLLED_DECISIONS, decision)
    for name in (paged_documents.INDEX, paged_documents.CHRONICLE):
        paged_documents.append(state, name, event.id)
    if not entries.is_history(event):
        state.add(UNCOVERED, event.id)
        suggest(state, None)
        if "imported" not in refs:
            _forget_unhanded(state, event)
        state.touch(handshake_layout.HANDSHAKE)


RULES = {"rollup": Rule(_apply_rollup, _check_rollup)}


def name_of(rollup_slug: str) -> str:
    return sha256(slug(rollup_slug, "work").encode()).hexdigest()[:8]
