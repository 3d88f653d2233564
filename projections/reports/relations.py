"""Where an event's story leads in the viewer: its neighbours, its document, and what became of a message."""

from collections.abc import Iterator
from typing import Any

from ledger.format.events import Event
from projections.bodies import Body
from projections.documents import catalog
from projections.documents.footer import normalise
from projections.rules.entry_records import BRIEFS, ENTRIES, MESSAGES, POSTS, SEAMS
from projections.state.state import State

MOST_LINES = 3000
_LONGEST_LINE = 2000


def related(state: State, event: Event) -> dict[str, list[str]]:
    """Return the ids of the events that this one leads to, by the name of the relation."""
    entry = ENTRIES.get(state, event.id)
    found: dict[str, list[str | None]] = {}
    if seam := SEAMS.get(state, event.id):
        found = {"taken": [seam.get("ack")], "brief": [seam.get("brief")]}
        found |= {side: [next(_neighbours(state, event, side), None)] for side in ("before", "after")}
    elif entry and event.type == "import":
        path = state.body(event.id).optional("path")
        for side in ("before", "after"):
            revisions = (key for key in _neighbours(state, event, side) if _is_revision(state.body(key), path))
            found[side] = [next(revisions, None)]
    elif BRIEFS.get(state, event.id):
        found["facts"] = event.refs.get("facts", [])
    elif event.type == "read" and isinstance(shown := event.refs.get("shown"), list):
        found["shown"] = [key for key in shown if isinstance(key, str)]
    if entry and "importer" in entry:
        found["source"] = [event.refs["imported"].get("source")]
    present = {name: [key for key in ids if key and state.store.matching(key, 1)] for name, ids in found.items()}
    return {name: ids for name, ids in present.items() if ids}


def _neighbours(state: State, event: Event, side: str) -> Iterator[str]:
    """Yield the entries of the same type on one side of an event, nearest first in replay order."""
    compare, order = ("<", "DESC") if side == "before" else (">", "ASC")
    sql = (
        f"SELECT id FROM events WHERE type = ?1 AND clock {compare}= ?2 AND (clock, id) {compare} (?2, ?3) "
        f"ORDER BY clock {order}, id {order}"
    )
    rows = state.store.db.execute(sql, (event.type, event.clock, event.id))
    return (key for (key,) in rows if ENTRIES.get(state, key))


def _is_revision(body: Body, path: str) -> bool:
    return body.optional("path") == path and ("sha256" in body.fields or "deleted" in body.fields)


def document_of(state: State, event: Event) -> str | None:
    """Return the name of the generated document that is about this event, if it has one."""
    post = POSTS.get(state, event.id)
    name = f"thread/{post['thread']}" if post else f"{event.type}/{event.id}"
    return name if catalog.exists(state, name) else None


def delivery(state: State, event: Event) -> dict[str, Any] | None:
    """Say whom a message is for, and whether it was answered. An imported message was in nobody's inbox."""
    message = MESSAGES.get(state, event.id)
    if message is None:
        return None
    if "importer" in message:
        return {"to": message["to"], "answered": bool(state.newest(f"history/{event.id}", 1))}
    return {"to": message["to"], "answered": not state.has(f"inbox/{message['to']}", event.id)}


def stored_file(state: State, event: Event) -> dict[str, Any] | None:
    """Return the file that an event holds, with each line as in a document. `lines` is None once it is erased."""
    if not event.attachments:
        return None
    data = state.store.attachment(event.attachments[0]).data
    lines = normalise(data or b"").decode(errors="replace").removesuffix("\n").split("\n")
    shown = [(line[:_LONGEST_LINE] + " …" * (len(line) > _LONGEST_LINE), None, None) for line in lines[:MOST_LINES]]
    return {"lines": None if data is None else shown, "more_lines": len(lines[MOST_LINES:])}
