"""Claims, and what their authors and others may do to them: verify, confirm, retract."""

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import (
    contradictions,
    decisions,
    entries,
    handshake_layout,
    paged_documents,
    project,
    rollups,
    seams,
)
from projections.state.state import Record, State

_RANK = {"reported": 0, "partly": 1, "verified": 2, "confirmed": 3}
_CAPTURED = ("file", "run")
CONFIRMABLE = ("claim", "decision", "order", "resolution", "import")


def shelf_for(section: str | None, author: str | None) -> str:
    return section or (handshake_layout.own(author) if author else "manifold")


def require_section_open(section: str | None, event: Event) -> None:
    if section == "protocol" and "imported" not in event.refs:
        entries.require_operator(event, "write in § HANDSHAKE PROTOCOL", "leave out --section")


def _check_claim(state: State, event: Event) -> None:
    require_section_open(event.refs.get("section"), event)
    entries.check_replacement(state, event)
    for basis in event.refs.get("based_on", ()):
        entries.find(state, basis, "claim", "decision", "order")
    if gap := event.refs.get("fills"):
        entries.find(state, gap, "gap")


def _apply_claim(state: State, event: Event) -> None:
    refs, author = event.refs, entries.author_of(event)
    level = "verified" if refs.get("proof") in _CAPTURED else "reported"
    if "imported" in refs and (marked := refs["imported"].get("state")) in _RANK:
        level = marked
    held = level == "confirmed" and event.actor != OPERATOR
    entries.replace_earlier(state, event)
    if author and "imported" in refs and not entries.is_history(event):
        project.note_presence(state, author, entries.date_of(event))
    fields: Record = {"level": "reported" if held else level, "checked": entries.date_of(event) or event.time}
    if "proof" in refs:
        fields["proof"] = refs["proof"]
    if refs.get("based_on"):
        bases = list(dict.fromkeys(refs["based_on"]))
        fields.update(based_on=bases, shaky=[basis for basis in bases if entries.is_unsound(state[basis])])
        for basis in bases:
            entries.rest_on(state, basis, event.id)
    entries.create(state, event, shelf_for(refs.get("section"), author), **fields)
    if held:
        decisions.await_operator(state, event)
    _pin(state, event.id, event)
    inherited = state[refs["replaces"]].get("fills", ()) if "replaces" in refs else ()
    for gap in [refs["fills"]] if "fills" in refs else inherited:
        if state[gap]["status"] == entries.LIVE:
            state.update(event.id, fills=[*state[event.id].get("fills", ()), gap])
            entries.withdraw(state, gap, event, "filled", filled_by=event.id)
    if refs.get("section") == "genesis":
        paged_documents.append(state, paged_documents.CHRONICLE, event.id)
        if "imported" not in refs:
            rollups.suggest(state, "a milestone was reached")
    state.update("tally", claims=(state.get("tally") or {}).get("claims", 0) + 1)


def _check_confirmation(state: State, event: Event) -> None:
    short, proof = event.refs["target"][:8], event.refs.get("proof")
    if (state.get(event.refs["target"]) or {}).get("kind") == "contradiction":
        entries.require_live(state[event.refs["target"]])
        asking = "" if event.actor == OPERATOR else "ask the operator to run: "
        raise Refused(
            f"{short} is a contradiction, which the operator settles.",
            f"{asking}handoff resolve {short} --uphold claim|contradiction|neither",
        )
    entry = entries.find(state, event.refs["target"], *CONFIRMABLE)
    entries.require_live(entry)
    if event.actor == OPERATOR:
        return
    if entry["kind"] not in ("claim", "decision"):
        entries.require_operator(
            event, f"confirm this {entry['kind']}", f"ask the operator to run: handoff confirm {short}"
        )
    if proof is None:
        raise Refused(
            "An agent verifies only against evidence.", f'handoff confirm {short} --evidence "what you checked"'
        )
    if proof == "typed" and event.actor in (entry["author"], entry.get("importer") if not entry["author"] else None):
        raise Refused(
            "Typed evidence cannot verify your own claim.", f'handoff confirm {short} --run "COMMAND"  (or --file PATH)'
        )


def _apply_confirmation(state: State, event: Event) -> None:
    entry, refs = state[event.refs["target"]], event.refs
    if refs.get("proof") == "failed":
        state.add(f"history/{entry['id']}", event.id)
    elif entry["kind"] == "import":
        for held in state.oldest(f"held/{entry['id']}"):
            _confirm(state, state[held], event)
    elif event.actor == OPERATOR and (entry["kind"] != "claim" or not refs.get("partly")):
        _confirm(state, entry, event)
    else:
        level = "partly" if refs.get("partly") else "verified"
        if level == "partly" and _RANK[entry["level"]] > _RANK[level]:
            # A check of some of it neither undoes a check of the whole, nor makes that one fresh.
            entries.change(state, entry["id"], event)
        else:
            _record_check(state, entry, event, max(level, entry["level"], key=_RANK.__getitem__))
        if event.actor != entry["author"]:
            state.update("tally", cross_checked=True)


def _confirm(state: State, entry: Record, event: Event) -> None:
    decisions.stop_awaiting(state, entry["id"])
    if entry["status"] != entries.LIVE:
        return
    if entry["kind"] == "resolution":
        contradictions.settle(state, entry["id"], event)
        return
    _record_check(state, entry, event, "confirmed")
    if entry.get("shelf") == "unconfirmed-orders":
        handshake_layout.place(state, entry["id"], "orders")


def _record_check(state: State, entry: Record, event: Event, level: str) -> None:
    entries.change(state, entry["id"], event, level=level, checked=event.time, check=event.id, changed=False)
    if entry["kind"] == "claim":
        _pin(state, entry["id"], event)
        if entry.get("changed") and not event.refs.get("pinned"):
            # Someone checked it against the file as it is now, so the old pin has had its say.
            state.update(entry["id"], pins=None)
            state.remove("pinned", entry["id"])


def _pin(state: State, entry_id: str, event: Event) -> None:
    if event.refs.get("pinned"):
        state.update(entry_id, pins=event.id)
        state.move_to_end("pinned", entry_id)


def _check_retraction(state: State, event: Event) -> None:
    short = event.refs["target"][:8]
    if (state.get(event.refs["target"]) or {}).get("kind") == "contradiction":
        raise Refused(
            "A contradiction stays until the operator resolves it.",
            f"ask the operator to run: handoff resolve {short} --uphold claim",
        )
    entry = entries.find(state, event.refs["target"], *entries.STATEMENTS, "seam")
    entries.require_author(entry, event, "retract")
    entries.require_live(entry)
    seams.require_not_complete(entry)


def _apply_retraction(state: State, event: Event) -> None:
    decisions.stop_awaiting(state, event.refs["target"])
    entries.withdraw(state, event.refs["target"], event, "retracted", withdrawal=event.id)


RULES = {
    "claim": Rule(_apply_claim, _check_claim),
    "confirmation": Rule(_apply_confirmation, _check_confirmation),
    "retraction": Rule(_apply_retraction, _check_retraction),
}
