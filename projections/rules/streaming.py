"""The streaming handoff: a session's context, threads, merges and promotions, recorded as the work goes."""

from typing import Final, NotRequired, TypedDict

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import entries, overruling, rollups, session_lineage, session_pages, session_records, sessions
from projections.rules.session_records import SESSIONS, StreamList
from projections.state.records import RecordKind
from projections.state.state import State

PHOENIX: Final = ("operator_altitude", "system_altitude", "momentum")
PENDING = "promotions/pending"


class OpenedThread(TypedDict):
    session: str  # the session that opened it
    closed: NotRequired[str]  # the update that closed it


class Promotion(TypedDict):
    session: str
    done: str | None  # the event that completed it


_THREADS = RecordKind[OpenedThread]("open-thread/")
PROMOTIONS = RecordKind[Promotion]("promotion/")
_TEXTS: Final = ("context", "title", "phase")
_ITEM_LISTS: Final = ("threads", "done", "files")


def item_key(event_id: str, number: int) -> str:
    """Return the key of one of an update's threads, completions or files. They are numbered from 1."""
    return f"{event_id}.{number}"


def _add(state: State, name: StreamList, key: str, item: str) -> None:
    state.add(f"stream/{name}/{key}", item)
    session_records.add_to_count(state, key, name)


def _own_session(event: Event) -> str:
    key = sessions.key_of(event)
    if key is None:
        raise Refused(f"A {event.type} belongs to a session.")
    return key


def _check_in_session(state: State, event: Event) -> None:
    _own_session(event)


def _check_update(state: State, event: Event) -> None:
    key = _own_session(event)
    for closed in event.refs.get("closes", ()):
        thread = _THREADS.get(state, item_key(closed["event"], closed["number"]))
        if thread is None:
            raise Refused(f"{closed['event'][:8]} opened no such thread.", "handoff session show")
        owner = thread["session"]
        if event.actor not in (OPERATOR, owner.partition("/")[0]) and owner not in session_lineage.followed(state, key):
            remedy = f"handoff session start --parent {owner}"
            raise Refused(f"That thread belongs to {owner}, which this session does not follow.", remedy)


def _apply_update(state: State, event: Event) -> None:
    key, refs = _own_session(event), event.refs
    sets = refs.get("sets", ())
    session = SESSIONS.of(state, key).copy()
    for field in PHOENIX:
        if field in refs:
            session[field] = refs[field]
    for text in _TEXTS:
        if text in sets:
            session[text] = event.id
    session_records.save(state, session)
    if "goal" in sets:
        sessions.set_goal(state, key, event)
    if "title" in sets:
        _add(state, "titles", key, event.id)
    if "phase" in sets and "imported" not in refs:
        rollups.suggest(state, "the work has changed phase")
    for name in _ITEM_LISTS:
        for number in range(1, refs.get(name, 0) + 1):
            item = item_key(event.id, number)
            _add(state, name, key, f"done/{item}" if name == "done" else item)
            if name == "threads":
                _THREADS.put(state, item, {"session": key})
    for closed in refs.get("closes", ()):
        _close_thread(state, item_key(closed["event"], closed["number"]), key, event)


def _close_thread(state: State, item: str, closer: str, event: Event) -> None:
    """Close a thread, unless it is closed: two successors may each close it without knowing of the other."""
    thread = _THREADS.of(state, item)
    if "closed" in thread:
        return
    owner = thread["session"]
    overruling.note(state, event, owner)
    _THREADS.put(state, item, thread | {"closed": event.id})
    state.remove(f"stream/threads/{owner}", item)
    session_records.add_to_count(state, owner, "threads", -1)
    for key in dict.fromkeys([owner, closer]):
        _add(state, "done", key, f"threads/{item}")
        session_pages.touch(state, key, "stream")


def _check_merge(state: State, event: Event) -> None:
    if sessions.find(state, event.refs["source"])["key"] == _own_session(event):
        raise Refused("A session cannot merge itself.", "name another, from: handoff session list --all")


def _apply_merge(state: State, event: Event) -> None:
    key, source = _own_session(event), event.refs["source"]
    overruling.note(state, event, source)
    state.move_to_end(f"merged-into/{key}", source)
    session_records.save(state, SESSIONS.of(state, source) | {"merged": True})
    for each in (key, source):
        _add(state, "merges", each, event.id)
        session_pages.touch(state, each, "stream")


def _apply_promotion(state: State, event: Event) -> None:
    key = _own_session(event)
    done = event.id if event.refs.get("imported", {}).get("state") == "complete" else None
    PROMOTIONS.put(state, event.id, {"session": key, "done": done})
    _add(state, "promotions", key, event.id)
    state.add("promotions", event.id)
    if not done and not entries.is_history(event):
        state.add(PENDING, event.id)


def _check_promotion_done(state: State, event: Event) -> None:
    target = event.refs["target"]
    promotion = PROMOTIONS.get(state, target)
    if promotion is None:
        raise Refused(f"{target[:8]} is not a promotion.", "handoff promote list")
    if promotion["done"]:
        raise Refused(f"Promotion {target[:8]} is already complete.", "handoff promote list")


def _apply_promotion_done(state: State, event: Event) -> None:
    target = event.refs["target"]
    promotion = PROMOTIONS.put(state, target, PROMOTIONS.of(state, target) | {"done": event.id})
    state.remove(PENDING, target)
    session_pages.touch(state, promotion["session"], "stream")


RULES = {
    "session-update": Rule(_apply_update, _check_update),
    "session-merge": Rule(_apply_merge, _check_merge),
    "promotion": Rule(_apply_promotion, _check_in_session),
    "promotion-done": Rule(_apply_promotion_done, _check_promotion_done),
}
