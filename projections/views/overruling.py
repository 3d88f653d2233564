"""What a session, its agent and the operator are told when the session has been overruled."""

from datetime import datetime, timedelta

from ledger.format.events import OPERATOR, Event
from projections import history
from projections.rules import overruling, session_records, sessions
from projections.rules.overruling import OVERRULED
from projections.rules.project import IGNORED
from projections.rules.session_records import SESSIONS
from projections.rules.tasks import TASKS
from projections.state.state import State
from projections.text import minute

_MOST_TOLD = 20
_DEEDS = {
    "session-end": "ended",
    "session-merge": "merged",
    "session-update": "closed an open thread of",
    "task-start": "took {} from",
    "task-done": "finished {}, held by",
    "task-fail": "recorded a failed attempt at {}, held by",
    "task-skip": "skipped {}, held by",
    "task-reopen": "released {}, held by",
    "task-dependency": "added a dependency to {}, held by",
}


def tell(state: State, event_id: str, reader: str | None = None) -> str:
    """Say what was done to a session, or which of its task events lost a race. It holds nothing that a user typed."""
    event = state.event(event_id)
    if lost := IGNORED.get(state, event_id):
        return f"Your {event.type} {event_id[:8]} had no effect: {lost['why']}"
    deed = _DEEDS[event.type]
    if "target" in event.refs:
        deed = deed.format(TASKS.of(state, event.refs["target"])["label"])
    keys = OVERRULED.of(state, event_id)
    own = [key for key in keys if key.startswith(f"{reader}/")]
    whose = f"your session {own[0]}" if own else f"session {keys[0]}"
    who = f"Another session of {event.actor}" if keys[0].startswith(f"{event.actor}/") else event.actor
    reason = f" as {event.refs['reason']}" if "reason" in event.refs else ""
    return f"{who} {deed} {whose}{reason} ({event_id[:8]}, {minute(event.time)})."


def news(state: State, actor: str, session: str | None, chain: str | None) -> list[str]:
    """Say what a writer has missed. If it has no session yet, that is what became of its last one on this chain."""
    if session and SESSIONS.get(state, key := f"{actor}/{session}"):
        missed = since_last_write(state, key)
    else:
        last = sessions.LAST_SESSIONS.get(state, f"{actor}/{chain}")
        events = map(state.event, since_last_write(state, last["key"]) if last else ())
        missed = [one.id for one in events if (one.actor, one.chain) != (actor, chain) or IGNORED.get(state, one.id)]
    return [tell(state, event_id, actor) for event_id in missed]


def since_last_write(state: State, key: str) -> list[str]:
    """Return what overruled a session, and its task events that lost a race, if its last write did not know of them.

    Positions cannot tell, since a sync can bring an event that sorts before that write. So this asks the write's state.
    """
    lost = map(state.event, state.newest(f"ignored/by/{key.partition('/')[0]}", _MOST_TOLD))
    found = [event.id for event in lost if event.type.startswith("task-") and sessions.key_of(event) == key]
    found += state.newest(overruling.of_session(key), _MOST_TOLD)
    if found and (last := _last_write(state, key)):
        if state.is_in_memory(last.id):
            return []  # it is in this transaction, and was told
        then = history.at_events(state, [last.id])
        found = [each for each in found if not (OVERRULED.get(then, each) or IGNORED.get(then, each))]
    return found[::-1]


def for_operator(state: State) -> list[str]:
    """Return the events that overruled a session that may have been alive, and that the operator has not been shown."""
    events = map(state.event, state.oldest(overruling.untold(OPERATOR)))
    return [event.id for event in events if any(_was_live(state, event, key) for key in OVERRULED.of(state, event.id))]


def _last_write(state: State, key: str) -> Event | None:
    """Return the last event that a session's agent wrote itself. A hook's is no sign of life, and nobody reads it."""
    written = map(state.event, session_records.newest_events(state, key, _MOST_TOLD))
    return next((event for event in written if not event.refs.get("automatic")), None)


def _was_live(state: State, event: Event, key: str) -> bool:
    last, allowed = _last_write(state, key), timedelta() if overruling.is_routine(event, key) else sessions.SILENT_FOR
    return last is not None and datetime.fromisoformat(event.time) - datetime.fromisoformat(last.time) < allowed
