"""What the state holds about a session. The session rules write it, and other subjects read it from here.

A session's key is `actor/id`, so nobody can write in another actor's session. The state keeps every version of a
record, so values that change at most events are kept out of `Session`: they are counted separately, or derived.
"""

from typing import Literal, NotRequired, TypedDict

from projections.state.records import RecordKind
from projections.state.state import State

ACTIONS_A_PAGE = 100

EndReason = Literal["task_completed", "context_limit", "error", "user_interrupt", "died"]
Altitude = Literal["strategic", "tactical", "operational"]
StreamList = Literal["threads", "done", "files", "titles", "merges", "promotions"]
Counted = StreamList | Literal["actions", "lineage-rows"]


class Ending(TypedDict):
    event: str
    time: str
    reason: EndReason
    unfinished: bool  # the session had work that no seam handed off


class Session(TypedDict):
    key: str
    actor: str
    id: str
    first: str  # its first event
    started: str  # when that event was recorded
    since: str  # when the session began, which for an imported one is earlier than `started`
    day: str
    active: bool  # it has recorded work since its last seam
    ended: Ending | None  # None again if the session goes on after its end
    summary: NotRequired[str]  # its newest session-end event, even if it has gone on since
    name: NotRequired[str]  # what its files are called: its day, or `session_pages.full_name`
    published: NotRequired[bool]  # it has files
    first_git: NotRequired[str]  # its first event of a type that records the branch and commit
    last_git: NotRequired[str | None]  # the newest such event, or None while that is its newest action
    seam: NotRequired[str]  # the seam that its files show
    deliberate_seam: NotRequired[str]  # the newest seam that the agent wrote itself
    automatic_seam: NotRequired[str]  # the newest seam that a hook wrote for it
    follows: NotRequired[str]  # its parent in the lineage table
    parent: NotRequired[str]  # the same, but also set by an imported ACK and by a completion
    merged: NotRequired[bool]  # another session has merged it
    goals: NotRequired[list[str]]  # the newest events that may have set its goal, oldest first
    context: NotRequired[str]  # this and the next two are the update that last set that text
    title: NotRequired[str]
    phase: NotRequired[str]
    operator_altitude: NotRequired[Altitude]
    system_altitude: NotRequired[Altitude]
    momentum: NotRequired[Literal["rising", "stable", "falling"]]


SESSIONS = RecordKind[Session]("session/")
_COUNTS = RecordKind[dict[Counted, int]]("session-counts/")


def save(state: State, session: Session) -> Session:
    """Store a session's record, unless it is unchanged."""
    if session != SESSIONS.get(state, session["key"]):
        SESSIONS.put(state, session["key"], session)
    return session


def count(state: State, key: str, what: Counted) -> int:
    return (_COUNTS.get(state, key) or {}).get(what, 0)


def add_to_count(state: State, key: str, what: Counted, step: int = 1) -> int:
    """Change one of a session's counts, and return its new value."""
    counts = _COUNTS.get(state, key) or {}
    return _COUNTS.put(state, key, counts | {what: counts.get(what, 0) + step})[what]


def newest_events(state: State, key: str, limit: int) -> list[str]:
    """Return the last events that took effect in a session, newest first."""
    return state.newest(f"session-events/{key}", limit)


def last_wrote(state: State, key: str) -> str:
    """Return the time of a session's newest event."""
    return state.event(newest_events(state, key, 1)[0]).time


def git_events(state: State, session: Session) -> list[str]:
    """Return the first and the newest of a session's events that can name a branch and commit, if it has any."""
    if "first_git" not in session:
        return []
    return [session["first_git"], session["last_git"] or newest_actions(state, session["key"], 1)[0]]


def action_pages(state: State, key: str) -> int:
    """Return how many pages a session's actions fill. Each page is a list, `actions/{key}/{page}`, from page 1."""
    return (count(state, key, "actions") + ACTIONS_A_PAGE - 1) // ACTIONS_A_PAGE


def newest_actions(state: State, key: str, limit: int, *, after: int = 0) -> list[str]:
    """Return a session's last notes, newest first. `limit` is at most a page, and `after` is a position."""
    page = action_pages(state, key)
    notes = state.newest(f"actions/{key}/{page}", limit, after=after)
    if page > 1 and len(notes) < limit:
        notes += state.newest(f"actions/{key}/{page - 1}", limit - len(notes), after=after)
    return notes
