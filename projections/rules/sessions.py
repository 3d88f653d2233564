"""Sessions. One is known by `actor/id`, so that nobody can write in another's."""

from datetime import datetime, timedelta

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import entries, project, session_lineage, session_pages, task_runs
from projections.state.state import Record, State

OPEN = "sessions/open"
ACTIVE = "sessions/active"
"""The list of sessions that have recorded a claim, decision or action since their last seam."""

UNHANDED = "sessions/unhanded"
"""The list of sessions that ended while active, until it wakes, its agent records a seam, or two rollups pass."""

IDLE = timedelta(hours=12)
_WORK = ("claim", "decision", "note")
_WITH_GIT = ("note", "seam", "session-start", "session-update", "session-merge", "session-end", "promotion")
_GOALS_KEPT = 5
_UNHANDED_SEARCHED = 60


def key_of(event: Event) -> str | None:
    session = event.session
    return f"{event.actor}/{session}" if session else None


def find(state: State, key: str) -> Record:
    session = state.get(f"session/{key}")
    if session is None:
        raise Refused(f"There is no session {key}.", "handoff session list")
    return session


def open_for(state: State, actor: str, chain: str) -> Record | None:
    """The session that an actor last wrote in on one chain, unless it has ended."""
    last = state.get(f"last-session/{actor}/{chain}")
    session = state[f"session/{last['key']}"] if last else None
    return session if session and not session["ended"] else None


def joinable(state: State, actor: str, chain: str, now: str) -> Record | None:
    """The session that a write joins if it names none: the open one, unless that has long been silent."""
    session = open_for(state, actor, chain)
    return session if session and datetime.fromisoformat(now) - datetime.fromisoformat(session["last"]) < IDLE else None


def note_activity(state: State, event: Event) -> None:
    """Every event that takes effect in a session passes here first. It opens that session, or opens it again."""
    key = key_of(event)
    if key is None:
        return
    # An imported session is over: its importer is not at work in it, and no later write joins it.
    is_live, record = "imported" not in event.refs, f"session/{key}"
    if is_live:
        project.note_presence(state, event.actor, event.time)
        _note_last_session(state, event, key)
    session, was_unhanded = state.get(record), False
    opens = session is None or bool(session["ended"])
    if opens and is_live:
        state.add(OPEN, key)
    if session is None:
        session = _new_session(state, event, key)
    elif opens and (was_unhanded := state.has(UNHANDED, key)):
        state.remove(UNHANDED, key)
    # The operator forgets nothing between conversations, and so owes no seam.
    is_work = is_live and event.type in _WORK and event.actor != OPERATOR
    was_active = session.get("active", False)
    active = event.type != "seam" and (is_work or was_unhanded or was_active)
    if active != was_active:
        (state.add if active else state.remove)(ACTIVE, key)
    session = session | {"last": event.time, "active": active, "ended": None}
    if event.type in _WITH_GIT:
        session["git"] = [*session.get("git", [])[:1], event.id]
    state.put(record, session)
    state.add(f"session-events/{key}", event.id)
    session_pages.note_activity(state, event, session, reopened=opens)
    _note_handoff(state, event, key)
    task_runs.note_activity(state, event, key)


def _new_session(state: State, event: Event, key: str) -> Record:
    state.add("sessions", key)
    session = {"key": key, "actor": event.actor, "id": event.session, "first": event.id, "started": event.time}
    since = (entries.date_of(event) if event.type == "session-start" else None) or event.time
    return session | {"since": since, "day": since[:10]}


def _note_last_session(state: State, event: Event, key: str) -> None:
    last = {"key": key, "chain": event.chain}
    if state.get(f"last-session/{event.actor}") != last:
        state.put(f"last-session/{event.actor}", last)
        state.put(f"last-session/{event.actor}/{event.chain}", last)


def set_goal(state: State, key: str, event: Event) -> None:
    """A start's header does not say whether it has a goal, so a few earlier ones are kept to fall back on."""
    state.update(f"session/{key}", goals=[*state[f"session/{key}"].get("goals", []), event.id][-_GOALS_KEPT:])
    session_lineage.announce(state, key)


def _note_handoff(state: State, event: Event, key: str) -> None:
    """Whoever takes a handoff is a successor of the session that made it."""
    if event.type == "seam":
        state.update(f"session/{key}", seam=event.id)
        # The seam that a closing message asks for lands in a new session, and speaks for the one that ended.
        is_deliberate = "imported" not in event.refs and not event.refs.get("automatic")
        for earlier in state.newest(UNHANDED, _UNHANDED_SEARCHED) if is_deliberate else ():
            if earlier.startswith(f"{event.actor}/"):
                state.remove(UNHANDED, earlier)
        session_lineage.announce(state, key)
    takes = event.type == "ack" and event.refs["confirmed"] and "imported" not in event.refs
    if takes and (parent := state[event.refs["target"]]["session"]):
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
    state.update(f"session/{key}", start=event.id)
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
    if key_of(event) != key:
        task_runs.note_activity(state, event, key)
    unfinished = state[f"session/{key}"]["active"]
    ending = {"event": event.id, "time": event.time, "reason": event.refs["reason"], "unfinished": unfinished}
    state.update(f"session/{key}", ended=ending, active=False, summary=event.id)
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
