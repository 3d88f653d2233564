"""Claims, and what may be done to them: verify, confirm, retract, contradict.

A contradiction and the entry that it disputes both stay visible until the operator resolves it.
"""

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import decisions, entries, handshake_layout, paged_documents, project, rollups, seams
from projections.rules.entry_records import (
    CLAIMS,
    CONTRADICTIONS,
    ENTRIES,
    GAPS,
    RESOLUTIONS,
    STATEMENTS_AND_SEAMS,
    Claim,
    Contradiction,
    Entry,
    EntryKind,
    Level,
    Resolution,
)
from projections.state.state import State

_RANK: dict[Level, int] = {"reported": 0, "partly": 1, "verified": 2, "confirmed": 3}
_CAPTURED = ("file", "run")
_BASES = EntryKind[Entry]("claim", "decision", "order")
_CONFIRMABLE = EntryKind[Entry](*_BASES.kinds, "resolution", "import")


def shelf_for(section: str | None, author: str | None) -> str:
    return section or (handshake_layout.own(author) if author else "manifold")


def require_section_open(section: str | None, event: Event) -> None:
    if section == "protocol" and "imported" not in event.refs:
        entries.require_operator(event, "write in § HANDSHAKE PROTOCOL", "leave out --section")


def _check_claim(state: State, event: Event) -> None:
    require_section_open(event.refs.get("section"), event)
    entries.check_replacement(state, event, "claim")
    for basis in event.refs.get("based_on", ()):
        _BASES.find(state, basis)
    if gap := event.refs.get("fills"):
        GAPS.find(state, gap)


def _apply_claim(state: State, event: Event) -> None:
    refs, author = event.refs, entries.author_of(event)
    level: Level = "verified" if refs.get("proof") in _CAPTURED else "reported"
    if "imported" in refs and (marked := refs["imported"].get("state")) in _RANK:
        level = marked
    held = level == "confirmed" and event.actor != OPERATOR
    entries.replace_earlier(state, event)
    if author and "imported" in refs and not entries.is_history(event):
        project.note_presence(state, author, entries.date_of(event))
    claim: Claim = {**entries.new_entry(event, "claim"), "checked": entries.date_of(event) or event.time}
    claim["level"] = "reported" if held else level
    if bases := list(dict.fromkeys(refs.get("based_on", ()))):
        claim["based_on"] = bases
        claim["shaky"] = [basis for basis in bases if entries.is_unsound(ENTRIES.of(state, basis))]
        for basis in bases:
            state.add(f"rests-on/{basis}", event.id)
    inherited = CLAIMS.of(state, refs["replaces"]).get("fills", []) if "replaces" in refs else []
    gaps = [GAPS.of(state, gap) for gap in ([refs["fills"]] if "fills" in refs else inherited)]
    if gaps := [gap for gap in gaps if gap["status"] == entries.LIVE]:
        claim["fills"] = [gap["id"] for gap in gaps]
    entries.create(state, claim, shelf_for(refs.get("section"), author))
    if refs.get("proof") == "failed":
        _note_failure(state, event.id, event.id)
    if held:
        decisions.await_operator(state, event)
    if refs.get("pinned"):
        _pin(state, event.id, event)
    for gap in gaps:
        entries.withdraw(state, gap | {"status": "filled", "filled_by": event.id}, event)
    if refs.get("section") == "genesis":
        paged_documents.append(state, paged_documents.CHRONICLE, event.id)
        if "imported" not in refs:
            rollups.suggest(state, "a milestone was reached")
    tally = entries.TALLY.get(state) or entries.Tally()
    entries.TALLY.put(state, "", tally | {"claims": tally.get("claims", 0) + 1})


def _check_confirmation(state: State, event: Event) -> None:
    short, proof = event.refs["target"][:8], event.refs.get("proof")
    if contradiction := CONTRADICTIONS.get(state, event.refs["target"]):
        entries.require_live(contradiction)
        asking = "" if event.actor == OPERATOR else "ask the operator to run: "
        raise Refused(
            f"{short} is a contradiction, which the operator settles.",
            f"{asking}handoff resolve {short} --uphold claim|contradiction|neither",
        )
    entry = _CONFIRMABLE.find(state, event.refs["target"])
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
    entry, refs = ENTRIES.of(state, event.refs["target"]), event.refs
    if refs.get("proof") == "failed":
        state.append(f"history/{entry['id']}", event.id)
        _note_failure(state, entry["id"], event.id)
    elif entry["kind"] == "import":
        for held in state.oldest(f"held/{entry['id']}"):
            _confirm(state, held, event)
    elif event.actor == OPERATOR and (entry["kind"] != "claim" or not refs.get("partly")):
        _confirm(state, entry["id"], event)
    else:
        level: Level = "partly" if refs.get("partly") else "verified"
        if level == "partly" and _RANK[entry["level"]] > _RANK[level]:
            # A check of some of it neither undoes a check of the whole, nor makes that one fresh.
            entries.change(state, entry, event)
        else:
            _record_check(state, entry, event, max(level, entry["level"], key=_RANK.__getitem__))
        if event.actor != entry["author"]:
            entries.note_cross_check(state)
        if refs.get("proof") == "run" and level == "verified":
            _note_failure(state, entry["id"], None)


def _note_failure(state: State, entry_id: str, failed: str | None) -> None:
    """Record or clear an entry's failed check. No rule's check depends on it."""
    entry = ENTRIES.of(state, entry_id)
    if entry.get("failed") != failed and entry["kind"] in _BASES.kinds:
        ENTRIES.put(state, entry_id, entry | {"failed": failed})
        (state.move_to_end if failed else state.remove)(entries.FAILED, entry_id)
        state.touch_revised(handshake_layout.HANDSHAKE)
        entries.touch_revised(state, entry)


def _confirm(state: State, entry_id: str, event: Event) -> None:
    entry = decisions.stop_awaiting(state, entry_id)
    if entry["status"] != entries.LIVE:
        return
    if entry["kind"] == "resolution":
        _settle(state, entry_id, event)
        return
    _record_check(state, entry, event, "confirmed")
    _note_failure(state, entry_id, None)
    if entry.get("shelf") == "unconfirmed-orders":
        handshake_layout.place(state, entry_id, "orders")


def _record_check(state: State, entry: Entry, event: Event, level: Level) -> None:
    entries.change(state, entry | {"level": level, "check": event.id}, event)
    if claim := CLAIMS.get(state, entry["id"]):
        fresh = CLAIMS.put(state, claim["id"], claim | {"checked": event.time, "changed": False})
        if event.refs.get("pinned"):
            _pin(state, claim["id"], event)
        elif claim.get("changed"):
            # Someone checked it against the file as it is now, so the old pin no longer matters.
            CLAIMS.put(state, claim["id"], fresh | {"pins": None})
            state.remove("pinned", claim["id"])


def _pin(state: State, claim_id: str, event: Event) -> None:
    CLAIMS.put(state, claim_id, CLAIMS.of(state, claim_id) | {"pins": event.id})
    state.move_to_end("pinned", claim_id)


def _check_retraction(state: State, event: Event) -> None:
    short = event.refs["target"][:8]
    if CONTRADICTIONS.get(state, event.refs["target"]):
        raise Refused(
            "A contradiction stays until the operator resolves it.",
            f"ask the operator to run: handoff resolve {short} --uphold claim",
        )
    entry = STATEMENTS_AND_SEAMS.find(state, event.refs["target"])
    entries.require_author(entry, event, "retract")
    entries.require_live(entry)
    seams.require_not_complete(entry)


def _apply_retraction(state: State, event: Event) -> None:
    entry = decisions.stop_awaiting(state, event.refs["target"])
    entries.withdraw(state, entry | {"status": "retracted"}, event)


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
        _settle(state, event.id, event)
    else:
        decisions.await_operator(state, event)
        entries.change(state, CONTRADICTIONS.of(state, target) | {"proposed": event.id}, event)


def _settle(state: State, resolution_id: str, cause: Event) -> None:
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
        _note_failure(state, entry["id"], None)
    else:
        entries.change(state, entry | {"disputes": disputes}, cause)


RULES = {
    "claim": Rule(_apply_claim, _check_claim),
    "confirmation": Rule(_apply_confirmation, _check_confirmation),
    "retraction": Rule(_apply_retraction, _check_retraction),
    "contradiction": Rule(_apply_contradiction, _check_contradiction),
    "resolution": Rule(_apply_resolution, _check_resolution),
}
