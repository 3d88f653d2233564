"""The rules that open and end sessions, and decide which session a write joins."""

import re
from datetime import datetime, timedelta
from typing import TypedDict

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import entries, overruling, project, session_lineage, session_pages, session_records, task_runs
from projections.rules.entry_records import SEAMS
from projections.rules.session_records import SESSIONS, Ending, Session, save
from projections.state.records import RecordKind
from projections.state.state import State

OPEN = "sessions/open"
ACTIVE = "sessions/active"
"""The list of sessions that have recorded a claim, decision or action since their last seam."""

UNHANDED = "sessions/unhanded"
"""The list of sessions that ended while active. One leaves when it goes on, at its agent's next seam, or after two
rollups."""

IDLE = timedelta(hours=12)
SILENT_FOR = timedelta(hours=2)
"""`audit` takes a session for dead once it has been silent this long."""

_WORK = ("claim", "decision", "note")
_WITH_GIT = ("note", "seam", "session-start", "session-update", "session-merge", "session-end", "promotion")
_GOALS_KEPT = 5
_UNHANDED_SEARCHED = 60


class LastSession(TypedDict):
    key: str
    chain: str


LAST_SESSIONS = RecordKind[LastSession]("last-session/")
"""The session that an actor last wrote in: by `{actor}` on any chain, and by `{actor}/{chain}` on one."""


def key_of(event: Event) -> str | None:
    session = event.session
    return f"{event.actor}/{session}" if session else None


def is_generated(session_id: str | None) -> bool:
    """Whether we made this id up, as we do where a host does not tell its shell the session's own."""
    return re.fullmatch("[0-9a-f]{8}", session_id or "") is not None


def find(state: State, key: str) -> Session:
    session = SESSIONS.get(state, key)
    if session is None:
        raise Refused(f"There is no session {key}.", "handoff session list")
    return session


def open_for(state: State, actor: str, chain: str) -> Session | None:
    """Return the session that an actor last wrote in on one chain, unless it has ended."""
    last = LAST_SESSIONS.get(state, f"{actor}/{chain}")
    session = SESSIONS.of(state, last["key"]) if last else None
    return session if session and not session["ended"] else None


def joinable(state: State, actor: str, chain: str, now: str) -> Session | None:
    """Return the session that a write joins if it names none: the open one, unless that has long been silent."""
    session = open_for(state, actor, chain)
    return session if session and silence(state, session["key"], now) < IDLE else None


def silence(state: State, key: str, now: str) -> timedelta:
    """Return how long ago a session last wrote."""
    return datetime.fromisoformat(now) - datetime.fromisoformat(session_records.last_wrote(state, key))


def note_activity(state: State, event: Event) -> None:
    """Add an event to its session, opening or reopening that session. Replay calls this before the event's rule."""
    key = key_of(event)
    if key is None:
        return
    # An imported session is over: its importer is not at work in it, and no later write joins it.
    is_live = "imported" not in event.refs
    if is_live:
        project.note_presence(state, event.actor, event.time)
        _note_last_session(state, event, key)
    session, was_unhanded = SESSIONS.get(state, key), False
    opens = session is None or bool(session["ended"])
    if opens and is_live:
        state.add(OPEN, key)
    if session is None:
        session = _new_session(state, event, key)
    elif opens and (was_unhanded := state.has(UNHANDED, key)):
        state.remove(UNHANDED, key)
    # The operator forgets nothing between conversations, and so owes no seam.
    is_work = is_live and event.type in _WORK and event.actor != OPERATOR
    active = event.type != "seam" and (is_work or was_unhanded or session["active"])
    if active != session["active"]:
        (state.add if active else state.remove)(ACTIVE, key)
    if opens or active != session["active"]:
        session = SESSIONS.put(state, key, session | {"active": active, "ended": None})
    if event.type in _WITH_GIT:
        last_git = None if event.type == "note" else event.id
        session = save(state, session | {"first_git": session.get("first_git", event.id), "last_git": last_git})
    state.append(f"session-events/{key}", event.id)
    session_pages.note_activity(state, event, session, reopened=opens)
    _note_handoff(state, event, key)
    task_runs.note_activity(state, event, key)


def _new_session(state: State, event: Event, key: str) -> Session:
    state.add("sessions", key)
    since = (entries.date_of(event) if event.type == "session-start" else None) or event.time
    return {
        "key": key,
        "actor": event.actor,
        "id": key.partition("/")[2],
        "first": event.id,
        "started": event.time,
        "since": since,
        "day": since[:10],
        "active": False,
        "ended": None,
    }


def _note_last_session(state: State, event: Event, key: str) -> None:
    last: LastSession = {"key": key, "chain": event.chain}
    if LAST_SESSIONS.get(state, event.actor) != last:
        LAST_SESSIONS.put(state, event.actor, last)
        LAST_SESSIONS.put(state, f"{event.actor}/{event.chain}", last)


def set_goal(state: State, key: str, event: Event) -> None:
    """Note that an event may set the goal. A start's header does not say if it does, so earlier ones are kept too."""
    session = SESSIONS.of(state, key)
    save(state, session | {"goals": [*session.get("goals", []), event.id][-_GOALS_KEPT:]})
    session_lineage.announce(state, key)


def _note_handoff(state: State, event: Event, key: str) -> None:
    """Record a seam on its session, and make a session that takes a handoff a successor of the one that made it."""
    if event.type == "seam":
        save(state, SESSIONS.of(state, key) | {"seam": event.id})
        # An agent that obeys a closing message writes its seam in a new session. That seam covers the ended one too.
        is_deliberate = "imported" not in event.refs and not event.refs.get("automatic")
        for earlier in state.newest(UNHANDED, _UNHANDED_SEARCHED) if is_deliberate else ():
            if earlier.startswith(f"{event.actor}/"):
                state.remove(UNHANDED, earlier)
        session_lineage.announce(state, key)
    takes = event.type == "ack" and event.refs["confirmed"] and "imported" not in event.refs
    if takes and (parent := SEAMS.of(state, event.refs["target"])["session"]):
        session_lineage.follow(state, key, parent)


def _apply_note(state: State, event: Event) -> None:
    if key := key_of(event):
        session_pages.add_action(state, key, event.id)


def _check_start(state: State, event: Event) -> None:
    if not event.session:
        raise Refused("A session starts with an id.")
    if "parent" in event.refs:
        find(state, event.refs["parent"])


def _apply_start(state: State, event: Event) -> None:
    key = f"{event.actor}/{event.session}"
    set_goal(state, key, event)
    if parent := event.refs.get("parent"):
        session_lineage.follow(state, key, parent)


def _check_end(state: State, event: Event) -> None:
    session = find(state, event.refs["session"])
    if session["ended"]:
        raise Refused(f"Session {session['id']} has already ended.", "handoff session list")
    if session["actor"] != event.actor and event.refs["reason"] != "died":
        remedy = f"handoff session end {session['key']} --reason died"
        entries.require_operator(event, f"say why {session['actor']}'s session ended", remedy)


def _apply_end(state: State, event: Event) -> None:
    key = event.refs["session"]
    overruling.note(state, event, key)
    if key_of(event) != key:
        task_runs.note_activity(state, event, key)
    session = SESSIONS.of(state, key)
    unfinished = session["active"]
    ending: Ending = {"event": event.id, "time": event.time, "reason": event.refs["reason"], "unfinished": unfinished}
    save(state, session | {"ended": ending, "active": False, "summary": event.id})
    session_pages.touch(state, key, "session", "stream")
    session_lineage.announce(state, key)
    state.remove(OPEN, key)
    state.remove(ACTIVE, key)
    if unfinished:
        state.add(UNHANDED, key)


RULES = {
    "note": Rule(_apply_note),
    "session-start": Rule(_apply_start, _check_start),
    "session-end": Rule(_apply_end, _check_end),
}
