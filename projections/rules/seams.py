"""Seams, the one handoff record: offered, acknowledged by one taker, then completed by the sender."""

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import (
    entries,
    handshake_layout,
    paged_documents,
    project,
    session_lineage,
    session_pages,
    session_records,
    sessions,
)
from projections.rules.entry_records import BRIEFS, CLAIMS, SEAMS, Entry, Seam
from projections.rules.session_records import SESSIONS
from projections.state.records import RecordKind
from projections.state.state import State

UNCOVERED = "seams/uncovered"
LABELS = RecordKind[str]("label/")
_AUTOMATIC = RecordKind[str | None]("automatic-seam/")
"""For an agent, the automatic seam that the handshake shows."""


def status(seam: Seam) -> str:
    if seam.get("complete"):
        return "complete"
    if seam["status"] != entries.LIVE:
        return "abandoned"
    return "pending-ack" if seam["to"] or seam.get("ack") else "streaming"


def index_status(seam: Seam) -> str:
    if seam.get("rolled_up_into"):
        return "ROLLED_UP"
    standing = "RESUMED" if seam.get("ack") else "CLOSED" if seam.get("retired") else "ACTIVE"
    return {"complete": "CLOSED", "abandoned": "ABANDONED"}.get(status(seam), standing)


def next_owner(seam: Seam) -> str | None:
    return seam.get("taker") or seam["to"] or seam["author"]


def standing_step(state: State, agent: str, session: str | None) -> Seam | None:
    """Return the handoff that says what an agent was to do next: one that it is working on, else its session's own."""
    record = SESSIONS.get(state, session) if session else None
    own = record.get("deliberate_seam") if record else None
    seams = (SEAMS.of(state, seam_id) for seam_id in [*state.newest(f"work/{agent}"), *filter(None, [own])])
    return next((seam for seam in seams if seam["status"] == entries.LIVE), None)


def is_complete(entry: Entry) -> bool:
    return SEAMS.includes(entry) and "complete" in entry


def require_not_complete(entry: Entry) -> None:
    if is_complete(entry):
        raise Refused(f"Handoff {entry['id'][:8]} is complete, and stays so.", f"handoff show {entry['id'][:8]}")


def set_live(state: State, seam: Seam, is_live: bool) -> None:
    """Make an imported handoff history, or bring one back from there."""
    seam_id = seam["id"]
    for name in ("seams", "seams/history", UNCOVERED, f"work/{seam.get('worker')}"):
        state.remove(name, seam_id)
    handshake_layout.place(state, seam_id, None)
    SEAMS.put(state, seam_id, SEAMS.of(state, seam_id) | {"passed": None})
    state.add("seams" if is_live else "seams/history", seam_id)
    if is_live and not seam.get("rolled_up_into"):
        state.add(UNCOVERED, seam_id)
        _place_unfinished(state, seam, f"imported/{seam['author']}")
    state.touch(handshake_layout.HANDSHAKE)
    entries.change(state, SEAMS.of(state, seam_id), None)  # its own file and the index give its status


def _check_seam(state: State, event: Event) -> None:
    if "label" in event.refs and "imported" not in event.refs:
        raise Refused("Only an imported handoff has a label.")
    if event.refs.get("automatic") and "to" in event.refs:
        raise Refused("An automatic handoff is offered to nobody.")
    if event.refs.get("imported", {}).get("state") == "abandoned" and not entries.is_history(event):
        raise Refused("A handoff that is imported as abandoned is history.")
    if "brief" in event.refs:
        BRIEFS.find(state, event.refs["brief"])


def _new_seam(state: State, event: Event) -> Seam:
    refs, marked = event.refs, event.refs.get("imported", {}).get("state")
    seam: Seam = {
        **entries.new_entry(event, "seam"),
        # An imported handoff keeps the id that its file gave it, unless another has that one already.
        "label": refs["label"] if "label" in refs and not LABELS.get(state, refs["label"]) else event.id[:8],
        "to": refs.get("to") or (project.ANYONE if marked == "pending-ack" else None),
        "session": sessions.key_of(event),
        "worked_by": list(dict.fromkeys(filter(None, [entries.author_of(event), *refs.get("worked_by", ())]))),
        "documents": [f"seam/{event.id}"],
    }
    if "brief" in refs:
        seam["brief"] = refs["brief"]
    if marked == "complete":
        seam["complete"] = event.id
    if marked == "abandoned":
        seam["status"] = marked
    if refs.get("automatic"):
        seam["automatic"] = True
    return seam


def _apply_seam(state: State, event: Event) -> None:
    seam, is_live = _new_seam(state, event), not entries.is_history(event)
    LABELS.put(state, seam["label"], event.id)
    entries.create(state, seam)
    state.touch(f"seam/{event.id}")
    paged_documents.append(state, paged_documents.INDEX, event.id)
    state.add(UNCOVERED if is_live else "seams/history", event.id)
    worker = f"imported/{seam['author']}" if "importer" in seam else event.actor
    if is_live and seam.get("automatic"):
        _place_automatic(state, event, worker, seam["session"])
    elif seam["session"]:
        session_records.save(state, SESSIONS.of(state, seam["session"]) | {"deliberate_seam": event.id})
    if seam["session"]:
        session_pages.show_seam(state, seam["session"])
    if is_live and not seam.get("automatic"):
        state.add("seams", event.id)
        _stop_work(state, worker, event.id)
        _place_unfinished(state, seam, worker)
    for key, changed in (("changed", True), ("unchanged", False)):
        for claim_id in event.refs.get(key, ()):
            if state.has("pinned", claim_id) and (claim := CLAIMS.of(state, claim_id)).get("changed", False) != changed:
                entries.change(state, claim | {"changed": changed}, event)


def _place_unfinished(state: State, seam: Seam, worker: str) -> None:
    if is_complete(seam):
        return
    if seam["to"] and not seam.get("ack"):
        handshake_layout.place(state, seam["id"], "awaiting")
    else:
        _start_work(state, seam["id"], worker)


def _place_automatic(state: State, event: Event, agent: str, session: str | None) -> None:
    """Show an automatic seam beside the agent's own. It replaces only that agent's last automatic seam."""
    if session:
        record = session_records.save(state, SESSIONS.of(state, session) | {"automatic_seam": event.id})
        if (own := record.get("deliberate_seam")) and SEAMS.of(state, own)["status"] == entries.LIVE:
            session_records.save(state, record | {"seam": own})
            session_lineage.announce(state, session)
    if standing_step(state, agent, session) is None:
        state.add("seams", event.id)
    _drop_automatic(state, agent)
    _AUTOMATIC.put(state, agent, event.id)
    handshake_layout.place(state, event.id, "under-way")


def _drop_automatic(state: State, agent: str) -> None:
    if last := _AUTOMATIC.get(state, agent):
        _AUTOMATIC.put(state, agent, None)
        seam = SEAMS.of(state, last)
        if seam.get("shelf") == "under-way" and not seam.get("ack"):
            handshake_layout.place(state, last, None)


def _stop_work(state: State, agent: str, later: str) -> None:
    """Take an agent's steps off the under-way shelf, because its new seam says where it now stands."""
    _drop_automatic(state, agent)
    for seam_id in state.oldest(f"work/{agent}"):
        state.remove(f"work/{agent}", seam_id)
        if SEAMS.of(state, seam_id).get("shelf") == "under-way":
            _pass(state, seam_id, later)


def _pass(state: State, seam_id: str, later: str) -> None:
    handshake_layout.place(state, seam_id, None)
    # One that nobody took keeps its file as it is, or every handoff would rewrite the one before.
    if (seam := SEAMS.of(state, seam_id)).get("ack"):
        SEAMS.put(state, seam_id, seam | {"passed": later})
        for document in seam.get("documents", ()):
            state.touch_revised(document)


def _start_work(state: State, seam_id: str, agent: str) -> None:
    seam = SEAMS.of(state, seam_id)
    if earlier := seam.get("worker"):
        state.remove(f"work/{earlier}", seam_id)
    SEAMS.put(state, seam_id, seam | {"worker": agent})
    state.add(f"work/{agent}", seam_id)
    handshake_layout.place(state, seam_id, "under-way")


def _check_ack(state: State, event: Event) -> None:
    seam = SEAMS.find(state, event.refs["target"])
    short = seam["id"][:8]
    if "imported" in event.refs and seam.get("importer") != event.actor:
        raise Refused("An imported ACK belongs to a handoff that was imported with it.")
    if not (entries.is_history(event) and seam["status"] == "abandoned"):
        entries.require_live(seam)
    if seam.get("ack"):
        raise Refused(f"{seam['taker'] or 'Someone'} has already taken handoff {short}.", "handoff resume")
    if "imported" in event.refs:
        return
    require_not_complete(seam)
    if seam["session"] and seam["session"] == sessions.key_of(event):
        remedy = "leave it to its receiver; if you are a new conversation, first run: handoff session start"
        raise Refused("Nobody acknowledges their own session's handoff.", remedy)
    if seam["to"] not in (None, project.ANYONE, event.actor):
        raise Refused(
            f"Handoff {short} is for {seam['to']}.",
            f"ask {seam['author']} to offer it to you; see: handoff show {short}",
        )


def _apply_ack(state: State, event: Event) -> None:
    seam = SEAMS.of(state, event.refs["target"])
    if event.refs["confirmed"]:
        _take(state, seam, event)
    else:
        entries.change(state, seam | {"declined": [*seam.get("declined", ()), event.id]}, event)


def _take(state: State, seam: Seam, ack: Event) -> None:
    taker = entries.author_of(ack)
    entries.change(state, seam | {"ack": ack.id, "taker": taker}, ack)
    if seam.get("complete") or entries.is_history(ack):
        return
    _start_work(state, seam["id"], taker or ack.actor)
    state.move_to_end(f"to-complete/{seam['author']}", seam["id"])
    key = sessions.key_of(ack)
    session = SESSIONS.get(state, key) if key else None  # an ACK that lost to another opened no session
    if session and seam["session"] and not session.get("parent"):
        session_records.save(state, session | {"parent": seam["session"]})


def _check_completion(state: State, event: Event) -> None:
    seam = SEAMS.find(state, event.refs["target"])
    if event.actor != OPERATOR:
        entries.require_author(seam, event, "complete")
    require_not_complete(seam)
    # The ACK that the sender saw counts even if a late one has since beaten it, or a late retraction has come in.
    ack = state.store.find(event.refs["ack"])
    is_answer = ack and ack.type == "ack" and ack.clock < event.clock and ack.refs.get("target") == seam["id"]
    if not (ack and is_answer and ack.refs.get("confirmed") is True and _may_take(seam, ack)):
        raise Refused(f"Handoff {seam['id'][:8]} has not been acknowledged.", "wait for the receiver's: handoff ack")


def _may_take(seam: Seam, ack: Event) -> bool:
    if ack.id == seam.get("ack"):
        return True
    own = seam["session"] and seam["session"] == sessions.key_of(ack)
    return not own and "imported" not in ack.refs and seam["to"] in (None, project.ANYONE, ack.actor)


def _apply_completion(state: State, event: Event) -> None:
    seam = SEAMS.of(state, event.refs["target"])
    if seam.get("ack") != event.refs["ack"]:
        _take(state, seam, state.event(event.refs["ack"]))
    entries.change(state, SEAMS.of(state, seam["id"]) | {"complete": event.id, "status": entries.LIVE}, event)
    state.remove(f"to-complete/{seam['author']}", seam["id"])


RULES = {
    "seam": Rule(_apply_seam, _check_seam),
    "ack": Rule(_apply_ack, _check_ack),
    "completion": Rule(_apply_completion, _check_completion),
}
