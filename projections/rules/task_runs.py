"""Task runs: which tasks and sessions belong to the current one, and what of theirs its files show.

A run is the tasks of one feature. Every earlier run is finished, so the files and the cost of a write follow the
current run and not the ledger.
"""

from typing import TypedDict

from ledger.format.events import Event
from projections.rules import entries, session_records
from projections.rules.session_records import SESSIONS, EndReason
from projections.state.records import RecordKind
from projections.state.state import State

TASKS_JSON, PROGRESS, STATE_YAML = "tasks/tasks", "tasks/progress", "tasks/state"
NEXT_SESSION, STUCK_REPORT = "tasks/next-session", "tasks/stuck-report"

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


RUN = RecordKind[TaskRun]("task-run")
_MEMBERS = RecordKind[Member]("task-run-member/")
_UNWATCHED = RecordKind[str | None]("task-run/unwatched")


def current(state: State) -> TaskRun | None:
    return RUN.get(state)


def listing(run: TaskRun, what: str) -> str:
    """Return the name of a run's list of `tasks`, `sessions`, `checks`, `decision`s, `claim`s or `seam`s."""
    return f"task-run/{run['number']}/{what}"


def member(state: State, run: TaskRun, session_key: str | None) -> Member | None:
    """Return what a session did in a run, if it recorded any task event there."""
    return _MEMBERS.get(state, f"{run['number']}/{session_key}")


def open_for(state: State, task: Event) -> None:
    """Start a new run if a new task needs one. Features begun at once on two machines share a run, so both show."""
    run, feature = current(state), task.id if task.refs.get("names_feature") else None
    if run is None or (not run["unfinished"] and (feature or run["size"] >= _FULL)):
        number, feature = (run["number"] + 1, feature or run["feature"]) if run else (1, feature)
        run = TaskRun(number=number, feature=feature, size=0, unfinished=0, sessions=0, latest=None, importing=False)
    RUN.put(state, "", run | {"feature": run["feature"] or feature})


def note_task_event(state: State, event: Event, session_key: str | None, *, unfinished: int) -> None:
    """Record a task's event in the current run. `unfinished` is the change in the number of unfinished tasks."""
    for document in (TASKS_JSON, PROGRESS, STATE_YAML, NEXT_SESSION):
        state.touch(document)
    run, imported = RUN.of(state), "imported" in event.refs
    RUN.put(state, "", run | {"importing": imported, "unfinished": run["unfinished"] + unfinished})
    if event.type in ("task-done", "task-fail"):
        state.add(listing(run, "checks"), event.id)
    # What an importer reads from a file is not the work of the session that it runs in.
    if session_key is None or imported != _is_imported(state, session_key):
        return
    joined = member(state, run, session_key) or _join(state, session_key)
    if event.type == "task-done":
        _save_member(state, run, joined | {"completed": [*joined["completed"], event.refs["target"]]})
    if event.type in ("task-start", "task-done", "task-fail"):
        state.add(listing(run, f"work/{session_key}"), event.id)
    RUN.put(state, "", RUN.of(state) | {"latest": session_key})


def forget_completion(state: State, task_id: str, session_key: str | None) -> None:
    """Take a reopened task out of what a session has completed in the current run."""
    run = RUN.of(state)
    if joined := member(state, run, session_key):
        _save_member(state, run, joined | {"completed": [key for key in joined["completed"] if key != task_id]})


def note_activity(state: State, event: Event, session_key: str) -> None:
    """Record in the current run an event of a session, or one that ends it. Call this before the event's rule."""
    run = current(state)
    if run is None:
        return
    if (unwatched := _UNWATCHED.get(state)) and unwatched != event.id:
        entries.show_in(state, unwatched, NEXT_SESSION)
        _UNWATCHED.put(state, "", None)
    joined = member(state, run, session_key)
    ends = event.type == "session-end" and event.refs["session"] == session_key
    if joined is None and ends and run["importing"] and _is_imported(state, session_key):
        joined = _join(state, session_key)  # a hand-kept history also lists sessions that finished no task
    if joined is None:
        return
    if ends or joined["ended"]:
        ended = MemberEnding(event=event.id, time=entries.date_of(event), reason=event.refs["reason"]) if ends else None
        _save_member(state, run, joined | {"ended": ended})
        # Closing a session that died long ago must not displace the account of the one that worked last.
        if ends and event.refs["reason"] != "died":
            RUN.put(state, "", RUN.of(state) | {"latest": session_key})
        state.touch(STATE_YAML)
        state.touch(NEXT_SESSION)
    if _is_shown(event):
        state.add(listing(run, event.type), event.id)
        # Its entry does not exist yet, so it is watched from the next event on: none sooner can change it.
        _UNWATCHED.put(state, "", event.id)
        state.touch(NEXT_SESSION)


def _join(state: State, key: str) -> Member:
    run = RUN.of(state)
    RUN.put(state, "", run | {"sessions": run["sessions"] + 1})
    state.add(listing(run, "sessions"), key)
    for event_id in reversed(session_records.newest_events(state, key, _LOOKED_BACK)):
        if _is_shown(earlier := state.event(event_id)):
            state.add(listing(run, earlier.type), event_id)
            entries.show_in(state, event_id, NEXT_SESSION)
    started, imported = SESSIONS.of(state, key)["since"], _is_imported(state, key)
    return _save_member(state, run, Member(key=key, started=started, imported=imported, ended=None, completed=[]))


def _save_member(state: State, run: TaskRun, joined: Member) -> Member:
    return _MEMBERS.put(state, f"{run['number']}/{joined['key']}", joined)


def _is_imported(state: State, session_key: str) -> bool:
    first = state.event(SESSIONS.of(state, session_key)["first"])
    return first.type == "session-start" and "imported" in first.refs


def _is_shown(event: Event) -> bool:
    return event.type in _SHOWN_TYPES and not {"imported", "automatic"} & event.refs.keys()
