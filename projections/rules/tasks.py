"""Tasks: held by one agent at a time, done only with evidence, stuck at the third failure.

The `require_` functions that no rule here calls are for before a write. In replay they would let a late event, such
as a new dependency, void work that was honestly done.
"""

from itertools import count
from typing import Any, Final, NotRequired

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import entries, session_records, sessions, task_runs
from projections.rules.entry_records import Entry, EntryKind, Pointer
from projections.rules.session_records import SESSIONS
from projections.state.records import RecordKind
from projections.state.state import Record, State

PENDING: Final = "pending"
IN_PROGRESS: Final = "in_progress"
DONE: Final = "done"
SKIPPED: Final = "skipped"
STUCK: Final = "stuck"
FINISHED = (DONE, SKIPPED)
MOST_ATTEMPTS = 3
_REMEMBERED = 5
_UNTRIED: Record = {
    "start": None,
    "holder": None,
    "session": None,
    "started": None,
    "attempts": [],
    "findings": [],
    "looked_into": [],
    "outcome": None,
}


class Task(Entry):
    label: str
    depends_on: list[str]
    start: str | None  # the event by which it is held
    holder: str | None
    session: str | None  # the key of the session that holds it
    started: str | None
    attempts: list[str]  # its failures
    findings: list[str]  # the last failures that were recorded once it was stuck
    looked_into: list[str]  # its session's last actions before it became stuck
    outcome: str | None  # the event that finished or skipped it
    run: NotRequired[int]
    since: NotRequired[int]  # the position of its last start
    taken_up: NotRequired[bool]  # whether the last event that changed it was not imported


TASKS = EntryKind[Task]("task")
LABELS = RecordKind[Pointer]("task-label/")


def find(state: State, task_id: str) -> Record:
    task = state.get(task_id)
    if task is None or task.get("kind") != "task":
        raise Refused(f"{task_id[:8]} is not a task.", "handoff task list")
    return task


def labelled(state: State, label: str) -> Record | None:
    found = state.get(f"task-label/{label}")
    return state[found["id"]] if found else None


def next_number(state: State) -> int:
    return int((state.get("task-numbers") or {"next": 1})["next"])


def lowest_free_number(state: State) -> int:
    return next(number for number in count(1) if not labelled(state, f"task-{number}"))


def of_run(state: State) -> list[Record]:
    run = task_runs.current(state)
    return [state[key] for key in state.oldest(task_runs.listing(run, "tasks"))] if run else []


def waits_for(state: State, task: Record) -> list[Record]:
    return [state[key] for key in task["depends_on"] if state[key]["status"] not in FINISHED]


def is_ready(state: State, task: Record) -> bool:
    return task["status"] == PENDING and not waits_for(state, task)


def is_abandoned(state: State, task: Record, now: str) -> bool:
    """Whether the session that holds a task has ended, or has been silent so long that it must have died."""
    if task["status"] != IN_PROGRESS:
        return False
    session = SESSIONS.get(state, task["session"]) if task["session"] else None
    return session is None or bool(session["ended"]) or sessions.silence(state, session["key"], now) >= sessions.IDLE


def available(state: State, now: str) -> list[Record]:
    """The tasks that anyone may start. Work left half done comes first."""
    listed = of_run(state)
    left = [task for task in listed if is_abandoned(state, task, now) and not waits_for(state, task)]
    return left + [task for task in listed if is_ready(state, task)]


def require_dependencies_finished(state: State, task: Record) -> None:
    if waiting := waits_for(state, task):
        names = ", ".join(f"{other['label']} ({other['status']})" for other in waiting[:5])
        raise Refused(f"{task['label']} waits for {names}.", f"finish or skip {waiting[0]['label']} first")


def require_workable(task: Record) -> None:
    label = task["label"]
    require_not_done(task)
    if task["status"] in (STUCK, SKIPPED):
        raise Refused(f"{label} is {task['status']}.", f"handoff task reopen {label}")


def held_elsewhere(task: Record) -> Refused:
    remedy = "take another with: handoff task start"
    if task["session"]:
        remedy += f"; or, if that session has died: handoff session end {task['session']} --reason died"
    return Refused(f"{task['label']} is held by {task['holder'] or 'someone'}.", remedy)


def require_not_done(task: Record) -> None:
    if task["status"] == DONE:
        raise Refused(f"{task['label']} is done, and stays so.", 'for further work: handoff task add "NAME"')


def _target(state: State, event: Event) -> Record:
    task = find(state, event.refs["target"])
    # An import speaks in other people's names, so it may never act on what they really signed.
    if "imported" in event.refs and (task.get("importer") != event.actor or task.get("taken_up")):
        raise Refused(f"An import acts only on tasks imported with it and not since worked on, unlike {task['label']}.")
    require_not_done(task)
    return task


def _change(state: State, event: Event, **changes: Any) -> None:
    before = state[event.refs["target"]]
    task = state.update(before["id"], **changes, taken_up="imported" not in event.refs)
    state.add(f"history/{task['id']}", event.id)
    task_runs.count(state, unfinished=(before["status"] in FINISHED) - (task["status"] in FINISHED))
    if STUCK in (before["status"], task["status"]):
        state.touch(task_runs.STUCK_REPORT)
    task_runs.note_task_event(state, event, sessions.key_of(event))


def _enter_run(state: State, task_id: str, run: Record) -> None:
    if state[task_id].get("run") != run["number"]:
        state.update(task_id, run=run["number"])
        state.add(task_runs.listing(run, "tasks"), task_id)
        task_runs.count(state, size=1)


def _check_task(state: State, event: Event) -> None:
    for other in event.refs.get("depends_on", ()):
        find(state, other)


def _apply_task(state: State, event: Event) -> None:
    number = event.refs["number"]
    if labelled(state, f"task-{number}"):
        number = next_number(state)
    state.put("task-numbers", {"next": max(number + 1, next_number(state))})
    state.put(f"task-label/task-{number}", {"id": event.id})
    task = {"id": event.id, "kind": "task", "author": entries.author_of(event), "date": entries.date_of(event)}
    if "imported" in event.refs:
        task["importer"] = event.actor
    depends_on = list(dict.fromkeys(event.refs.get("depends_on", ())))
    state.put(event.id, {**task, **_UNTRIED, "label": f"task-{number}", "status": PENDING, "depends_on": depends_on})
    state.add("tasks", event.id)
    _enter_run(state, event.id, task_runs.run_for(state, event))
    task_runs.count(state, unfinished=1)
    task_runs.note_task_event(state, event, sessions.key_of(event))


def _check_start(state: State, event: Event) -> None:
    task = _target(state, event)
    require_workable(task)
    if task["status"] == IN_PROGRESS and event.refs.get("takes_over") != task["start"]:
        raise held_elsewhere(task)


def _hold(start: Event) -> Record:
    session = None if "imported" in start.refs else sessions.key_of(start)
    return {"start": start.id, "holder": entries.author_of(start), "session": session}


def _apply_start(state: State, event: Event) -> None:
    started = state[event.refs["target"]]["started"] or entries.date_of(event)
    _change(state, event, **_hold(event), status=IN_PROGRESS, started=started, since=state.position)


def _require_own_start(state: State, event: Event, task: Record) -> None:
    start = state.store.find(event.refs["start"]) if "start" in event.refs else None
    is_start = start and start.type == "task-start" and start.clock < event.clock and "imported" not in start.refs
    if not (start and is_start and start.refs.get("target") == task["id"] and start.actor == event.actor):
        raise Refused(f"{event.actor} has not started {task['label']}.", f"handoff task start {task['label']}")


def _check_done(state: State, event: Event) -> None:
    task = _target(state, event)
    if "imported" not in event.refs:
        # The start that its author saw counts even if a late start, skip or takeover has since beaten it.
        _require_own_start(state, event, task)
    elif event.refs["proof"] != "typed":
        raise Refused("Imported evidence is typed, since the product did not capture it.")


def _apply_done(state: State, event: Event) -> None:
    task, hold = state[event.refs["target"]], {}
    if "imported" not in event.refs and task["start"] != event.refs["start"]:
        start = state.event(event.refs["start"])
        hold = {**_hold(start), "started": start.time}
    _enter_run(state, task["id"], state[task_runs.CURRENT])
    _change(state, event, **hold, status=DONE, outcome=event.id)


def _check_fail(state: State, event: Event) -> None:
    task = _target(state, event)
    if task["status"] != STUCK:
        require_workable(task)
    if "imported" in event.refs:
        return
    if "stuck" in event.refs:
        raise Refused("Only an import can call a task stuck before its third failure.")
    if task["status"] != STUCK:
        _require_own_start(state, event, task)
        if task["start"] != event.refs["start"]:
            raise Refused(f"{event.actor} no longer holds {task['label']}.", "handoff task list")


def _apply_fail(state: State, event: Event) -> None:
    task = state[event.refs["target"]]
    if task["status"] == STUCK:
        _change(state, event, findings=[*task["findings"], event.id][-_REMEMBERED:])
        return
    attempts = [*task["attempts"], event.id]
    if len(attempts) < MOST_ATTEMPTS and not event.refs.get("stuck"):
        _change(state, event, attempts=attempts)
        return
    key = task["session"]
    actions = session_records.newest_actions(state, key, _REMEMBERED, after=task.get("since", 0)) if key else []
    _change(state, event, attempts=attempts, status=STUCK, looked_into=actions[::-1])


def _check_skip(state: State, event: Event) -> None:
    task = _target(state, event)
    if task["status"] == SKIPPED:
        raise Refused(f"{task['label']} is already skipped.", "handoff task list")


def _apply_skip(state: State, event: Event) -> None:
    _change(state, event, status=SKIPPED, outcome=event.id)


def _check_reopen(state: State, event: Event) -> None:
    task = _target(state, event)
    if task["status"] != event.refs["was"]:
        raise Refused(f"{task['label']} is {task['status']}, and no longer {event.refs['was']}.", "handoff task list")
    if task["status"] == IN_PROGRESS and event.actor not in (task["holder"], OPERATOR):
        raise held_elsewhere(task)


def _apply_reopen(state: State, event: Event) -> None:
    task = state[event.refs["target"]]
    _enter_run(state, task["id"], state[task_runs.CURRENT])
    # Handing a task back keeps its failures, or two of them could be wiped before each third.
    attempts = task["attempts"] if task["status"] == IN_PROGRESS else []
    _change(state, event, **{**_UNTRIED, "attempts": attempts}, status=PENDING)


def _check_dependency(state: State, event: Event) -> None:
    task = _target(state, event)
    for other in event.refs["depends_on"]:
        if path := _path(state, find(state, other)["id"], task["id"]):
            labels = [state[key]["label"] for key in (task["id"], *path)]
            cycle = " → ".join(labels if len(labels) < 12 else [*labels[:5], "…", *labels[-5:]])
            raise Refused(f"That would make a cycle, in which each waits for the next: {cycle}.", "handoff task list")


def _path(state: State, first: str, last: str) -> list[str]:
    """A chain of dependencies from one task to another, both included, or nothing."""
    came_from: dict[str, str | None] = {first: None}
    queue = [first]
    for key in queue:
        for other in state[key]["depends_on"]:
            if other not in came_from:
                came_from[other] = key
                queue.append(other)
    path = [last] if last in came_from else []
    while path and (earlier := came_from[path[-1]]):
        path.append(earlier)
    return path[::-1]


def _apply_dependency(state: State, event: Event) -> None:
    known = state[event.refs["target"]]["depends_on"]
    _change(state, event, depends_on=list(dict.fromkeys([*known, *event.refs["depends_on"]])))


RULES = {
    "task": Rule(_apply_task, _check_task),
    "task-start": Rule(_apply_start, _check_start),
    "task-done": Rule(_apply_done, _check_done),
    "task-fail": Rule(_apply_fail, _check_fail),
    "task-skip": Rule(_apply_skip, _check_skip),
    "task-reopen": Rule(_apply_reopen, _check_reopen),
    "task-dependency": Rule(_apply_dependency, _check_dependency),
}
