"""Task runs: which tasks and sessions belong to the current one, and what of theirs its files show.

A run is the tasks of one feature. Every earlier run is finished, so the files and the cost of a write follow the
current run and not the ledger.
"""

from typing import TypedDict

from ledger.format.events import Event
from projections.rules import entries, session_records
from projections.rules.session_records import SESSIONS, EndReason
from projections.state.records import RecordKind
from projections.state.state import Record, State

TASKS_JSON, PROGRESS, STATE_YAML = "tasks/tasks", "tasks/progress", "tasks/state"
NEXT_SESSION, STUCK_REPORT = "tasks/next-session", "tasks/stuck-report"

CURRENT = "task-run"
_UNWATCHED = "task-run/unwatched"
_SHOWN_TYPES = ("decision", "claim", "seam")
_LOOKED_BACK = 50
_FULL = 50
"""A finished run of this many tasks takes no more, even under the same feature."""


class TaskRun(TypedDict):
    number: int
    feature: str | None  # the task whose body names it
    size: int  # this and the next count tasks
    unfinished: int
    sessions: int
    latest: str | None  # the session that worked last
    importing: bool  # whether its last task event was imported


class MemberEnding(TypedDict):
    event: str
    time: str | None
    reason: EndReason


class Member(TypedDict):
    """What a session did in a run."""

    key: str
    started: str
    imported: bool
    ended: MemberEnding | None
    completed: list[str]


RUN = RecordKind[TaskRun](CURRENT)


def current(state: State) -> Record | None:
    return state.get(CURRENT)


def listing(run: Record, what: str) -> str:
    """The name of a run's list of `tasks`, `sessions`, `checks`, `decision`s, `claim`s or `seam`s."""
    return f"task-run/{run['number']}/{what}"


def member(state: State, run: Record, session_key: str | None) -> Record | None:
    """What a session did in a run, if it recorded any task event there."""
    return state.get(listing(run, f"session/{session_key}"))


def run_for(state: State, task: Event) -> Record:
    """The run that a new task joins. Features that two machines began at once share one, so that neither is hidden."""
    run, feature = current(state), task.id if task.refs.get("names_feature") else None
    if run is None or (not run["unfinished"] and (feature or run["size"] >= _FULL)):
        earlier = run or {"number": 0, "feature": None}
        fresh = {"number": earlier["number"] + 1, "feature": feature or earlier["feature"]}
        state.put(CURRENT, {**fresh, "size": 0, "unfinished": 0, "sessions": 0, "latest": None})
    elif feature and not run["feature"]:
        state.update(CURRENT, feature=feature)
    return state[CURRENT]


def count(state: State, **more: int) -> None:
    run = state[CURRENT]
    state.update(CURRENT, **{name: run[name] + step for name, step in more.items()})


def note_task_event(state: State, event: Event, session_key: str | None) -> None:
    for document in (TASKS_JSON, PROGRESS, STATE_YAML, NEXT_SESSION):
        state.touch(document)
    run = state[CURRENT]
    if event.type in ("task-done", "task-fail"):
        state.add(listing(run, "checks"), event.id)
    imported = "imported" in event.refs
    state.update(CURRENT, importing=imported)
    # What an importer reads from a file is not the work of the session that it runs in.
    if session_key is None or imported != _is_imported(state, session_key):
        return
    joined = member(state, run, session_key) or _join(state, run, session_key)
    if event.type == "task-done":
        state.update(listing(run, f"session/{session_key}"), completed=[*joined["completed"], event.refs["target"]])
    if event.type in ("task-start", "task-done", "task-fail"):
        state.add(listing(run, f"work/{session_key}"), event.id)
    state.update(CURRENT, latest=session_key)


def note_activity(state: State, event: Event, session_key: str) -> None:
    """Hears of each event in a session before its rule applies, and of the event that ends the session."""
    run = current(state)
    if run is None:
        return
    if (unwatched := state.get(_UNWATCHED)) and unwatched["id"] != event.id:
        _watch(state, unwatched["id"])
        state.put(_UNWATCHED, None)
    joined = member(state, run, session_key)
    ends = event.type == "session-end" and event.refs["session"] == session_key
    if joined is None and ends and run["importing"] and _is_imported(state, session_key):
        joined = _join(state, run, session_key)  # a hand-kept history also lists sessions that finished no task
    if joined is None:
        return
    if ends or joined["ended"]:
        ending = {"event": event.id, "time": entries.date_of(event), "reason": event.refs["reason"]} if ends else None
        state.update(listing(run, f"session/{session_key}"), ended=ending)
        # Closing a session that died long ago must not displace the account of the one that worked last.
        if ends and event.refs["reason"] != "died":
            state.update(CURRENT, latest=session_key)
        state.touch(STATE_YAML)
        state.touch(NEXT_SESSION)
    if _is_shown(event):
        state.add(listing(run, event.type), event.id)
        # Its entry does not exist yet, so it is watched from the next event on: none sooner can change it.
        state.put(_UNWATCHED, {"id": event.id})
        state.touch(NEXT_SESSION)


def _join(state: State, run: Record, key: str) -> Record:
    state.add(listing(run, "sessions"), key)
    count(state, sessions=1)
    for event_id in reversed(session_records.newest_events(state, key, _LOOKED_BACK)):
        if _is_shown(earlier := state.event(event_id)):
            state.add(listing(run, earlier.type), event_id)
            _watch(state, event_id)
    joined = {"key": key, "started": SESSIONS.of(state, key)["since"], "imported": _is_imported(state, key)}
    return state.update(listing(run, f"session/{key}"), **joined, ended=None, completed=[])


def _is_imported(state: State, session_key: str) -> bool:
    first = state.event(SESSIONS.of(state, session_key)["first"])
    return first.type == "session-start" and "imported" in first.refs


def _is_shown(event: Event) -> bool:
    return event.type in _SHOWN_TYPES and not {"imported", "automatic"} & event.refs.keys()


def _watch(state: State, entry_id: str) -> None:
    """Have next-session.md rewritten when an entry that it shows is contradicted, replaced or retracted."""
    entries.show_in(state, entry_id, NEXT_SESSION)
