"""The viewer's opening page: who is working on what, and the latest handoffs. It costs the same on any ledger."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from projections.reports import timeline
from projections.rules import session_records, sessions, tasks
from projections.rules.entry_records import SEAMS, Seam
from projections.state.state import State
from projections.text import clip
from projections.views import handoffs, wording
from projections.views.sessions import Stream

_HANDOFFS = 50
_SESSIONS = 200
_RECENT = 20
_BACKUPS = 50
_WORDS = 60
_OVERWRITE_TOLD_FOR = timedelta(days=7)


def present(state: State, now: str) -> dict[str, Any]:
    work = [*_held_tasks(state, now), *_taken_handoffs(state), *_open_sessions(state, now)]
    return {
        "working": sorted(work, key=lambda item: item["time"] or "", reverse=True),
        "handoffs": [_handoff(state, SEAMS.of(state, key)) for key in state.newest("seams", _HANDOFFS)],
    }


def undone_overwrite(state: State, now: str) -> dict[str, Any] | None:
    """Return the newest overwrite of a generated file that was undone in the last week, and how many there were."""
    newest = state.store.select(f"WHERE type = 'backup' ORDER BY clock DESC, id DESC LIMIT {_BACKUPS}")
    since = datetime.fromisoformat(now) - _OVERWRITE_TOLD_FOR
    recent = [event for event in newest if datetime.fromisoformat(event.time) > since]
    rescues = [event for event in recent if timeline.card_of(state, event.id).get("rescue")]
    if not rescues:
        return None
    last = rescues[0]
    return {"id": last.id, "time": last.time, "path": state.body(last.id).text("path"), "count": len(rescues)}


def _work(kind: str, agent: str | None, event_id: str, text: str, time: str | None, **more: object) -> dict[str, Any]:
    return {"kind": kind, "agent": agent, "id": event_id, "text": clip(text, _WORDS), "time": time, **more}


def _held_tasks(state: State, now: str) -> Iterator[dict[str, Any]]:
    for task in tasks.of_run(state):
        if task["status"] == tasks.IN_PROGRESS:
            text = f"{task['label']} {state.body(task['id']).text()}"
            doubt = "its session is gone" if tasks.is_abandoned(state, task, now) else None
            yield _work("task", task["holder"], task["id"], text, task["started"], doubt=doubt)


def _taken_handoffs(state: State) -> Iterator[dict[str, Any]]:
    for agent in state.oldest("agents"):
        for key in state.newest(f"work/{agent}", _HANDOFFS):
            seam = SEAMS.of(state, key)
            if handoffs.stage(state, seam) == "taken":
                yield _work("handoff", agent, key, _next_step(state, key), state.event(seam["ack"]).time)


def _open_sessions(state: State, now: str) -> Iterator[dict[str, Any]]:
    for stream in (Stream(state, key) for key in state.newest(sessions.OPEN, _SESSIONS)):
        record, silence = stream.record, sessions.silence(state, stream.key, now)
        has_work = record["active"] or (record.get("goals") and not stream.seam)
        if record["ended"] or not has_work or silence >= sessions.IDLE:
            continue
        recent = session_records.newest_events(state, stream.key, _RECENT)
        action = next((key for key in recent if state.event(key).type in ("note", "claim", "decision")), None)
        # A session with no goal of its own takes its handoff's, but that work has been handed off.
        goal = "" if stream.goal.source == record.get("seam") else stream.goal.text
        yield _work(
            "session",
            record["actor"],
            action or recent[0],
            goal or "No goal stated",
            stream.last_wrote,
            key=stream.key,
            branch=stream.branch.text,
            action=action and clip(state.body(action).text(), _WORDS),
            doubt="has gone silent" if silence > sessions.SILENT_FOR else None,
        )


def _next_step(state: State, seam_id: str) -> str:
    body = state.body(seam_id)
    return clip(body.optional("next") or wording.gist(body), _WORDS)


def _handoff(state: State, seam: Seam) -> dict[str, Any]:
    return {
        "id": seam["id"],
        "author": seam["author"],
        "imported": "importer" in seam,
        "automatic": seam.get("automatic", False),
        "to": seam.get("taker") or seam["to"],
        "date": seam["date"],
        "goal": clip(state.body(seam["id"]).optional("goal"), _WORDS),
        "next": _next_step(state, seam["id"]),
        "stage": handoffs.stage(state, seam),
        "shown_state": handoffs.plain_state(state, seam),
    }
