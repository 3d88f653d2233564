"""A session's two documents, `session` and `stream`: their names, when they appear, and which events change them."""

from typing import Literal, TypedDict

from ledger.format.events import OPERATOR, Event
from projections.rules import entries, session_records
from projections.rules.session_records import SESSIONS, Session
from projections.state.records import RecordKind
from projections.state.state import State

_PUBLISHING = ("note", "session-start", "session-update", "session-merge", "promotion")
_ON_THE_PAGE = ("note", "session-start", "session-update", "session-end", "seam")


class FirstOfDay(TypedDict):
    chain: str
    key: str
    event: str  # the event that gave the session its name


BY_FULL_NAME = RecordKind[str]("session-name/")
"""For a full name, the session's key."""

_DAYS = RecordKind[list[FirstOfDay]]("session-day/")


def firsts_of_day(state: State, day: str) -> list[FirstOfDay]:
    """Return each chain's first session of a day.

    A day's first session is named by the date alone. Before the machines synced, any of these may have had that name.
    """
    return _DAYS.get(state, day) or []


def full_name(session: Session) -> str:
    """Return `{date}-{id8}`, which identifies a session on every machine, whatever its files are called."""
    return f"{session['day']}-{session['first'][:8]}"


def name(session: Session) -> str:
    return session.get("name") or full_name(session)


def touch(state: State, key: str, *kinds: Literal["session", "stream"]) -> None:
    if SESSIONS.of(state, key).get("published"):
        for kind in kinds:
            state.touch(f"{kind}/{key}")


def note_activity(state: State, event: Event, session: Session, *, reopened: bool) -> None:
    """Give a session its name and its documents if they are now due, and touch those that the event changes."""
    key, publishes, published = session["key"], event.type in _PUBLISHING, session.get("published")
    if "name" not in session:
        if session["first"] == event.id:
            BY_FULL_NAME.put(state, full_name(session), key)
        # An order or an import before the day's work begins should not use up the day's plain name.
        if publishes or (event.actor != OPERATOR and event.type != "import" and "imported" not in event.refs):
            session = _give_name(state, event, session)
    if publishes and not published:
        session_records.save(state, session | {"published": True})
        show_seam(state, key)
    if publishes or published:
        state.touch(f"stream/{key}")
        if not published or reopened or event.type in _ON_THE_PAGE:
            state.touch(f"session/{key}")


def show_seam(state: State, key: str) -> None:
    """Have a session's documents, if it has any, rewritten whenever its seam changes."""
    session = SESSIONS.of(state, key)
    if session.get("published") and (seam_id := session.get("seam")):
        entries.show_in(state, seam_id, f"session/{key}")
        entries.show_in(state, seam_id, f"stream/{key}")


def add_action(state: State, key: str, note_id: str) -> None:
    """Add a note to a session's log. A full page becomes a document of its own, so that a write's cost stays flat."""
    earlier = session_records.add_to_count(state, key, "actions") - 1
    full_pages, on_this_page = divmod(earlier, session_records.ACTIONS_A_PAGE)
    state.append(f"actions/{key}/{full_pages + 1}", note_id)
    if full_pages and not on_this_page:
        state.touch(f"session/{key}/{full_pages}")


def _give_name(state: State, event: Event, session: Session) -> Session:
    day = session["day"]
    firsts = firsts_of_day(state, day)
    if all(first["chain"] != event.chain for first in firsts):
        _DAYS.put(state, day, [*firsts, {"chain": event.chain, "key": session["key"], "event": event.id}])
    return session_records.save(state, session | {"name": full_name(session) if firsts else day})
