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
from projections.rules.entry_records import Pointer
from projections.rules.session_records import SESSIONS
from projections.state.records import RecordKind
from projections.state.state import Record, State

UNCOVERED = "seams/uncovered"
LABELS = RecordKind[Pointer]("label/")


def status(seam: Record) -> str:
    if seam.get("complete"):
        return "complete"
    if seam["status"] != entries.LIVE:
        return "abandoned"
    return "pending-ack" if seam["to"] or seam.get("ack") else "streaming"


def index_status(seam: Record) -> str:
    if seam.get("rolled_up_into"):
        return "ROLLED_UP"
    standing = "RESUMED" if seam.get("ack") else "CLOSED" if seam.get("retired") else "ACTIVE"
    return {"complete": "CLOSED", "abandoned": "ABANDONED"}.get(status(seam), standing)


def next_owner(seam: Record) -> str | None:
    owner: str | None = seam.get("taker") or seam["to"] or seam["author"]
    return owner


def standing_step(state: State, agent: str, session: str | None) -> Record | None:
    """The handoff that says what an agent was to do next: one that it is working on, else its session's own."""
    record = SESSIONS.get(state, session) if session else None
    own = record.get("deliberate_seam") if record else None
    seams = (state[seam_id] for seam_id in [*state.newest(f"work/{agent}"), *filter(None, [own])])
    return next((seam for seam in seams if seam["status"] == entries.LIVE), None)


def require_not_complete(entry: Record) -> None:
    if entry.get("complete"):
        raise Refused(f"Handoff {entry['id'][:8]} is complete, and stays so.", f"handoff show {entry['id'][:8]}")


def set_live(state: State, seam: Record, is_live: bool) -> None:
    """Make an imported handoff history, or bring one back from there."""
    seam_id = seam["id"]
    for name in ("seams", "seams/history", UNCOVERED, f"work/{seam.get('worker')}"):
        state.remove(name, seam_id)
    handshake_layout.place(state, seam_id, None)
    state.add("seams" if is_live else "seams/history", seam_id)
    if is_live and not seam.get("rolled_up_into"):
        state.add(UNCOVERED, seam_id)
        if seam["to"] and not seam.get("complete") and not seam.get("ack"):
            handshake_layout.place(state, seam_id, "awaiting")
        elif not seam.get("complete"):
            _start_work(state, seam_id, f"imported/{seam['author']}")
    state.touch(handshake_layout.HANDSHAKE)
    entries.change(state, seam_id, None)  # its own file and the index give its status


def _check_seam(state: State, event: Event) -> None:
    if "label" in event.refs and "imported" not in event.refs:
        raise Refused("Only an imported handoff has a label.")
    if event.refs.get("automatic") and "to" in event.refs:
        raise Refused("An automatic handoff is offered to nobody.")
    if event.refs.get("imported", {}).get("state") == "abandoned" and not entries.is_history(event):
        raise Refused("A handoff that is imported as abandoned is history.")
    if "brief" in event.refs:
        entries.find(state, event.refs["brief"], "brief")


def _apply_seam(state: State, event: Event) -> None:
    refs, author = event.refs, entries.author_of(event)
    marked = refs.get("imported", {}).get("state")
    to = refs.get("to") or (project.ANYONE if marked == "pending-ack" else None)
    fields: Record = {"to": to, "session": sessions.key_of(event), "documents": [f"seam/{event.id}"]}
    fields["worked_by"] = list(dict.fromkeys([*filter(None, [author]), *refs.get("worked_by", ())]))
    # An imported handoff keeps the id that its file gave it, unless another has that one already.
    label = refs.get("label")
    fields["label"] = label if label and not state.get(f"label/{label}") else event.id[:8]
    state.put(f"label/{fields['label']}", {"id": event.id})
    if "brief" in refs:
        fields["brief"] = refs["brief"]
    if marked == "complete":
        fields["complete"] = event.id
    if marked == "abandoned":
        fields["status"] = marked
    if entries.is_history(event):
        fields["retired"] = True
    if refs.get("automatic"):
        fields["automatic"] = True
    entries.create(state, event, None, **fields)
    state.touch(f"seam/{event.id}")
    paged_documents.append(state, paged_documents.INDEX, event.id)
    state.add(UNCOVERED if not entries.is_history(event) else "seams/history", event.id)
    worker = f"imported/{author}" if "imported" in refs else event.actor
    if refs.get("automatic") and not entries.is_history(event):
        _stand_beside(state, event, worker, fields["session"])
    elif fields["session"]:
        session = SESSIONS.of(state, fields["session"])
        session_records.save(state, session | {"seam": event.id, "deliberate_seam": event.id})
    if fields["session"]:
        session_pages.show_seam(state, fields["session"])
    if not entries.is_history(event) and not refs.get("automatic"):
        state.add("seams", event.id)
        _stop_work(state, worker)
        if to and marked != "complete":
            handshake_layout.place(state, event.id, "awaiting")
        elif marked != "complete":
            _start_work(state, event.id, worker)
    for key, changed in (("changed", True), ("unchanged", False)):
        for claim_id in refs.get(key, ()):
            if state.has("pinned", claim_id) and bool(state[claim_id].get("changed")) != changed:
                entries.change(state, claim_id, event, changed=changed)


def _stand_beside(state: State, event: Event, agent: str, session: str | None) -> None:
    """An automatic seam adds to what the agent said, and takes the place of nothing but its last automatic one."""
    if session:
        record = session_records.save(state, SESSIONS.of(state, session) | {"automatic_seam": event.id})
        if (own := record.get("deliberate_seam")) and state[own]["status"] == entries.LIVE:
            session_records.save(state, record | {"seam": own})
            session_lineage.announce(state, session)
    if standing_step(state, agent, session) is None:
        state.add("seams", event.id)
    _drop_automatic(state, agent)
    state.put(f"automatic-seam/{agent}", {"id": event.id})
    handshake_layout.place(state, event.id, "under-way")


def _drop_automatic(state: State, agent: str) -> None:
    if last := state.get(f"automatic-seam/{agent}"):
        state.put(f"automatic-seam/{agent}", None)
        if state[last["id"]].get("shelf") == "under-way" and not state[last["id"]].get("ack"):
            handshake_layout.place(state, last["id"], None)


def _stop_work(state: State, agent: str) -> None:
    """An agent's new seam says where it now stands, so the steps that it had taken on are no longer under way."""
    _drop_automatic(state, agent)
    for seam_id in state.oldest(f"work/{agent}"):
        state.remove(f"work/{agent}", seam_id)
        if state[seam_id].get("shelf") == "under-way":
            handshake_layout.place(state, seam_id, None)


def _start_work(state: State, seam_id: str, agent: str) -> None:
    if earlier := state[seam_id].get("worker"):
        state.remove(f"work/{earlier}", seam_id)
    state.update(seam_id, worker=agent)
    state.add(f"work/{agent}", seam_id)
    handshake_layout.place(state, seam_id, "under-way")


def _check_ack(state: State, event: Event) -> None:
    seam = entries.find(state, event.refs["target"], "seam")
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
    seam = state[event.refs["target"]]
    if event.refs["confirmed"]:
        _take(state, seam, event)
    else:
        entries.change(state, seam["id"], event, declined=[*seam.get("declined", ()), event.id])


def _take(state: State, seam: Record, ack: Event) -> None:
    taker = entries.author_of(ack)
    entries.change(state, seam["id"], ack, ack=ack.id, taker=taker)
    if seam.get("complete") or entries.is_history(ack):
        return
    _start_work(state, seam["id"], taker or ack.actor)
    state.move_to_end(f"to-complete/{seam['author']}", seam["id"])
    key = sessions.key_of(ack)
    session = SESSIONS.get(state, key) if key else None  # an ACK that lost to another opened no session
    if session and seam["session"] and not session.get("parent"):
        session_records.save(state, session | {"parent": seam["session"]})


def _check_completion(state: State, event: Event) -> None:
    seam = entries.find(state, event.refs["target"], "seam")
    if event.actor != OPERATOR:
        entries.require_author(seam, event, "complete")
    require_not_complete(seam)
    # The ACK that the sender saw counts even if a late one has since beaten it, or a late retraction has come in.
    ack = state.store.find(event.refs["ack"])
    is_answer = ack and ack.type == "ack" and ack.clock < event.clock and ack.refs.get("target") == seam["id"]
    if not (ack and is_answer and ack.refs.get("confirmed") is True and _may_take(seam, ack)):
        raise Refused(f"Handoff {seam['id'][:8]} has not been acknowledged.", "wait for the receiver's: handoff ack")


def _may_take(seam: Record, ack: Event) -> bool:
    if ack.id == seam.get("ack"):
        return True
    own = seam["session"] and seam["session"] == sessions.key_of(ack)
    return not own and "imported" not in ack.refs and seam["to"] in (None, project.ANYONE, ack.actor)


def _apply_completion(state: State, event: Event) -> None:
    seam = state[event.refs["target"]]
    if seam.get("ack") != event.refs["ack"]:
        _take(state, seam, state.event(event.refs["ack"]))
    entries.change(state, seam["id"], event, complete=event.id, status=entries.LIVE)
    state.remove(f"to-complete/{seam['author']}", seam["id"])


RULES = {
    "seam": Rule(_apply_seam, _check_seam),
    "ack": Rule(_apply_ack, _check_ack),
    "completion": Rule(_apply_completion, _check_completion),
}
