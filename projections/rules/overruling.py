"""Keeps track of what is done to a session, or to a task that it holds, from outside that session.

Such an event *overrules* the session. It is allowed, since the session may have died, and it is listed here so that
the session's agent and the operator can be told. Nothing here changes what an event does.
"""

from ledger.format.events import OPERATOR, Event
from projections.rules.session_records import SESSIONS
from projections.state.records import RecordKind
from projections.state.state import State

OVERRULED = RecordKind[list[str]]("overruled/")
"""For an event, the keys of the sessions that it overruled."""


def of_session(key: str) -> str:
    """Return the name of the list of events that overruled a session."""
    return f"overruled/{key}"


def untold(reader: str) -> str:
    """Return the name of the list of such events that `resume` has yet to show to an agent, or to the operator."""
    return f"overruled-untold/{reader}"


def is_routine(event: Event, key: str) -> bool:
    """Whether this is how a successor carries on a session's work. It then matters only if that session is alive."""
    is_same_agent = key.partition("/")[0] == event.actor
    return event.type in ("session-update", "session-merge") or (is_same_agent and event.type != "session-end")


def note(state: State, event: Event, key: str) -> None:
    """Note that an event changes a session's work, unless it is that session's own or the session gave its work up."""
    session, earlier = SESSIONS.of(state, key), OVERRULED.get(state, event.id) or []
    if key in (f"{event.actor}/{event.session}", *earlier) or "imported" in event.refs:
        return
    has_left = session["ended"] and not OVERRULED.get(state, session["ended"]["event"])
    has_handed_off = "seam" in session and not session["active"]
    if has_left or (has_handed_off and not event.type.startswith("task-") and is_routine(event, key)):
        return
    OVERRULED.put(state, event.id, [*earlier, key])
    state.add(of_session(key), event.id)
    if not is_routine(event, key):
        state.add(untold(session["actor"]), event.id)
    if event.actor != OPERATOR:
        state.add(untold(OPERATOR), event.id)
