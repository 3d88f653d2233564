"""The viewer's timeline: events in replay order, a page at a time. A page costs the same on any ledger."""

from bisect import bisect_left, bisect_right
from contextlib import suppress
from typing import Any

from ledger.errors import Broken
from ledger.format.events import Event
from projections import history
from projections.bodies import Body
from projections.reports.entries import log_entry, standing
from projections.rules.entry_records import ENTRIES
from projections.state.state import State
from projections.views import wording

PAGE = 40
REACH = 2000
"""How many events a filter by name looks through each way. Names have no index, and a rare one would read all."""


def window(
    state: State, around: int, *, by: str | None, kind: str | None, first: int, last: int, times: tuple[str, str]
) -> dict[str, Any]:
    """Return the matching events nearest to a position, and the positions of the `earlier` and `later` pages."""
    around = max(first, min(around, last))

    def matching(start: int, end: int, order: str) -> list[int]:
        if start > end:
            return []
        key = "SELECT clock, id FROM replay WHERE position = ?"
        ends = [value for position in (start, end) for value in state.caches.execute(key, (position,)).fetchone()]
        sql = (
            "SELECT clock, id FROM events WHERE clock BETWEEN ?1 AND ?3 AND (clock, id) BETWEEN (?1, ?2) AND (?3, ?4) "
            f"AND time BETWEEN ?5 AND ?6 AND {'?7 IS NULL' if kind is None else 'type = ?7'} "
            """AND (?8 IS NULL OR actor = ?8 OR instr(note, '"by":"' || ?8 || '"')) """
            f"ORDER BY clock {order}, id {order} LIMIT {PAGE + 1}"
        )
        rows = state.store.db.execute(sql, (*ends, *times, kind, by)).fetchall()
        place = "SELECT position FROM replay WHERE clock = ? AND id = ?"
        return [position for row in rows for (position,) in state.caches.execute(place, row)]

    low, high = (max(first, around - REACH), min(last, around + REACH)) if by else (first, last)
    before, after = matching(low, min(around, last), "DESC"), matching(around + 1, high, "ASC")
    ahead = min(len(after), max(PAGE // 4, PAGE - len(before)))
    behind = PAGE - ahead
    return {
        "events": [card(state, position) for position in [*reversed(before[:behind]), *after[:ahead]]],
        "earlier": next(iter(before[behind:]), low - 1 if low > first else None),
        "later": next(iter(after[ahead:]), high + 1 if high < last else None),
    }


def positions_between(state: State, since: str, until: str) -> tuple[int, int]:
    """Return the first and last positions that may hold an event recorded in that span."""

    def latest(position: int) -> str:
        return str(state.caches.execute("SELECT latest FROM replay WHERE position = ?", (position,)).fetchone()[0])

    positions = range(1, state.position + 1)
    last = bisect_right(positions, until, key=latest)
    sql = "SELECT position, id FROM replay WHERE late AND position > ? AND position <= ? ORDER BY position DESC"
    late = state.caches.execute(sql, (last, state.position))
    last = next((position for position, event_id in late if state.event(event_id).time <= until), last)
    return bisect_left(positions, since, key=latest) + 1, last


def card(state: State, position: int) -> dict[str, Any]:
    """Summarise an event. One that was tampered with is marked, and its text is left out."""
    event_id, latest = state.caches.execute("SELECT id, latest FROM replay WHERE position = ?", (position,)).fetchone()
    try:
        return _card(state, position, event_id)
    except Broken as error:
        told = dict.fromkeys(("author", "actor", "state", "to")) | {"imported": False, "flags": [], "links": []}
        told |= {"id": event_id, "short_id": event_id[:8], "position": position, "time": latest, "date": latest}
        with suppress(Broken):
            # The damage may be in an event that this one is about, and then this one is still shown.
            event = state.event(event_id)
            if "imported" not in event.refs:
                gist = wording.gist(Body.of(event))[:200]
                told |= {"type": event.type, "author": event.actor, "actor": event.actor, "flags": [error.message]}
                return told | {"text": gist, "summary": gist}
        return told | {"type": "unreadable", "text": error.message, "summary": error.message}


def card_of(state: State, event_id: str) -> dict[str, Any]:
    return card(state, history.position_of(state, event_id))


def _card(state: State, position: int, event_id: str) -> dict[str, Any]:
    event = state.event(event_id)
    logged = log_entry(state, event)
    refs = event.refs if logged["in_effect"] else {}
    word, flags = standing(state, event, state.latest, in_effect=logged["in_effect"])
    is_rescue = event.type == "backup" and refs.get("reason", "copy") != "copy"
    if is_original := is_rescue and _keeps_the_original(state, event):
        logged["summary"] = f"kept {state.body(event_id).text('path')} as it was before the ledger began"
    linked = [*refs.get("covers", ()), *refs.get("rollups", ())] if event.type == "rollup" else [refs.get("target")]
    links = sorted((history.position_of(state, key), key) for key in linked if key and ENTRIES.get(state, key))
    body = state.body(event_id)
    gist = (body.optional("next") if event.type == "seam" else "") or wording.gist(body)
    kept = ("id", "short_id", "type", "actor", "author", "imported", "time", "date", "summary", "shown_state", "ground")
    return {name: logged[name] for name in kept} | {
        "position": position,
        "stage": logged.get("stage"),
        "text": (gist if logged["in_effect"] else "").strip()[:200] or logged["summary"].strip() or _told(state, event),
        "state": None if word == "recorded" else word,
        "flags": flags,
        "to": refs.get("to") if event.type == "seam" else None,
        "observed": refs.get("session") if event.type == "capture" else None,
        "rescue": is_rescue and not is_original,
        "original": is_original,
        "declined": event.type == "ack" and refs.get("confirmed") is False,
        "links": [{"position": place, "id": other} for place, other in links[:PAGE]],
    }


def _told(state: State, event: Event) -> str:
    """Say something of an event that has no text of its own, so that its card is not blank."""
    target = event.refs.get("target")
    if isinstance(target, str) and state.store.find(target):
        return wording.quote(state, target)
    found = state.body(event.id).texts("found")
    return found[0][:200] if found else f"{event.type.replace('-', ' ')}, with no text"


def _keeps_the_original(state: State, rescue: Event) -> bool:
    """Whether this is the rescue that `init` makes of the file it imported, and so not an overwrite."""
    first_rescue = state.store.value("SELECT id FROM events WHERE type = 'backup' ORDER BY clock, id LIMIT 1")
    if first_rescue != rescue.id:
        return False
    opening = next(event for event in state.store.in_order() if event.type not in ("init", "enrol"))
    digest = Body.of(rescue).optional("sha256")
    return opening.type == "import" and bool(digest) and Body.of(opening).optional("sha256") == digest


def document_changes(state: State, first: int) -> dict[str, list[int]]:
    """Map the handshake, and each document that changes from position `first` on, to the positions of its versions."""
    sql = "SELECT position, documents FROM replay WHERE position BETWEEN ? AND ? ORDER BY position"
    changes = {"handshake": [first]}
    for position, names in state.caches.execute(sql, (first, state.position)).fetchall():
        for name in names.split():
            changes.setdefault(name, [first]).extend([position] if position > first else [])
    return {"handshake": changes.pop("handshake"), **dict(reversed(changes.items()))}
