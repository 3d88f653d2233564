"""A session's two documents: their names, when they appear, and which events change them."""

from ledger.format.events import OPERATOR, Event
from projections.state.state import Record, State

ACTIONS_A_PAGE = 100

_PUBLISHING = ("note", "session-start", "session-update", "session-merge", "promotion")
_ON_THE_PAGE = ("note", "session-start", "session-update", "session-end", "seam")


def full_name(session: Record) -> str:
    """`{date}-{id8}`. It finds a session on every machine, whether or not its files are called that."""
    return f"{session['day']}-{session['first'][:8]}"


def name(session: Record) -> str:
    return str(session.get("name") or full_name(session))


def documents(key: str) -> list[str]:
    return [f"session/{key}", f"stream/{key}"]


def touch(state: State, key: str, *kinds: str) -> None:
    if state[f"session/{key}"].get("published"):
        for kind in kinds:
            state.touch(f"{kind}/{key}")


def note_activity(state: State, event: Event, session: Record, *, reopened: bool) -> None:
    key, publishes, published = session["key"], event.type in _PUBLISHING, session.get("published")
    if "name" not in session:
        if session["first"] == event.id:
            state.put(f"session-name/{full_name(session)}", {"key": key})
        # An order or an import before the day's work begins should not use up the day's plain name.
        if publishes or (event.actor != OPERATOR and event.type != "import" and "imported" not in event.refs):
            _give_name(state, event, session)
    if publishes and not published:
        state.update(f"session/{key}", published=True)
        show_seam(state, key)
    if publishes or published:
        state.touch(f"stream/{key}")
        if not published or reopened or event.type in _ON_THE_PAGE:
            state.touch(f"session/{key}")


def show_seam(state: State, key: str) -> None:
    """Have a session's pages, if it has any, follow the state of its seam."""
    session = state[f"session/{key}"]
    if session.get("published") and (seam_id := session.get("seam")):
        state.update(seam_id, documents=list(dict.fromkeys([*state[seam_id]["documents"], *documents(key)])))


def add_action(state: State, key: str, note_id: str) -> None:
    """A full page of actions is set aside as a document of its own, so that a long session's writes cost no more."""
    before = state[f"session/{key}"].get("actions", 0)
    state.update(f"session/{key}", actions=before + 1)
    state.add(f"actions/{key}", note_id)
    state.add(f"actions/{key}/{before // ACTIONS_A_PAGE + 1}", note_id)
    if before and before % ACTIONS_A_PAGE == 0:
        state.touch(f"session/{key}/{before // ACTIONS_A_PAGE}")


def _give_name(state: State, event: Event, session: Record) -> None:
    day, key = session["day"], session["key"]
    firsts = (state.get(f"session-day/{day}") or {"firsts": []})["firsts"]
    state.update(f"session/{key}", name=full_name(session) if firsts else day)
    # Each chain's first is kept: until its machine had synced, it may have had the plain name there.
    if all(first["chain"] != event.chain for first in firsts):
        state.put(f"session-day/{day}", {"firsts": [*firsts, {"chain": event.chain, "key": key, "event": event.id}]})
