"""Tasks: held by one agent at a time, done only with evidence, stuck at the third failure.

`require_dependencies_finished` is checked only before a write. In replay it would let a dependency that arrives late
void work that was honestly done.
"""

from itertools import count
from typing import Final, NotRequired

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import entries, handshake_layout, overruling, session_records, sessions, task_runs
from projections.rules.entry_records import Entry, EntryKind
from projections.rules.session_records import SESSIONS
from projections.state.records import RecordKind
from projections.state.state import State

PENDING: Final = "pending"
IN_PROGRESS: Final = "in_progress"
DONE: Final = "done"
SKIPPED: Final = "skipped"
STUCK: Final = "stuck"
FINISHED = (DONE, SKIPPED)
MOST_ATTEMPTS = 3
GREATEST_NUMBER = 999_999_999
_REMEMBERED = 5
RENAMED = "renamed"
"""The list of tasks whose number another copy had also used, and which replay gave a new one."""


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
    made_as: NotRequired[str]  # the label that its maker was given, if replay gave it another
    contested: NotRequired[bool]  # whether it or another task was renumbered, so that its label may be misread


TASKS = EntryKind[Task]("task")
LABELS = RecordKind[str]("task-label/")
_NEXT_NUMBER = RecordKind[int]("next-task-number")


def find(state: State, task_id: str) -> Task:
    task = TASKS.get(state, task_id)
    if task is None:
        raise Refused(f"{task_id[:8]} is not a task.", "handoff task list")
    return task


def labelled(state: State, label: str) -> Task | None:
    found = LABELS.get(state, label)
    return TASKS.of(state, found) if found else None


def renamed_from(label: str) -> str:
    """Return the name of the list of tasks that were made under a label, and now have another."""
    return f"{RENAMED}/from/{label}"


def command_name(task: Task) -> str:
    """Return what a printed command calls a task: its label, or its id if that label may mean another task too.

    The generated files keep to the label. With other bytes, the files that a release wrote would count as edited.
    """
    return task["id"][:8] if task.get("contested") else task["label"]


def number_given(state: State, wanted: int) -> int:
    return next_number(state) if labelled(state, f"task-{wanted}") else wanted


def next_number(state: State) -> int:
    return _NEXT_NUMBER.get(state) or 1


def lowest_free_number(state: State) -> int:
    return next(number for number in count(1) if not labelled(state, f"task-{number}"))


def of_run(state: State) -> list[Task]:
    run = task_runs.current(state)
    return [TASKS.of(state, key) for key in state.oldest(task_runs.listing(run, "tasks"))] if run else []


def outcome(task: Task) -> str:
    """Return the event that finished or skipped a task, which must be one or the other."""
    assert task["outcome"]
    return task["outcome"]


def waits_for(state: State, task: Task) -> list[Task]:
    return [other for key in task["depends_on"] if (other := TASKS.of(state, key))["status"] not in FINISHED]


def is_ready(state: State, task: Task) -> bool:
    return task["status"] == PENDING and not waits_for(state, task)


def is_abandoned(state: State, task: Task, now: str) -> bool:
    """Return whether the session that holds a task has ended, or has been silent so long that it must have died."""
    if task["status"] != IN_PROGRESS:
        return False
    session = SESSIONS.get(state, task["session"]) if task["session"] else None
    return session is None or bool(session["ended"]) or sessions.silence(state, session["key"], now) >= sessions.IDLE


def held_by(state: State, session: str) -> list[Task]:
    return [task for task in of_run(state) if task["status"] == IN_PROGRESS and task["session"] == session]


def available(state: State, now: str) -> list[Task]:
    """Return the tasks that anyone may start. Work left half done comes first."""
    listed = of_run(state)
    left = [task for task in listed if is_abandoned(state, task, now) and not waits_for(state, task)]
    return left + [task for task in listed if is_ready(state, task)]


def require_dependencies_finished(state: State, task: Task) -> None:
    if waiting := waits_for(state, task):
        names = ", ".join(f"{other['label']} ({other['status']})" for other in waiting[:5])
        raise Refused(f"{task['label']} waits for {names}.", f"finish or skip {command_name(waiting[0])} first")


def require_workable(task: Task) -> None:
    require_not_done(task)
    if task["status"] in (STUCK, SKIPPED):
        raise Refused(f"{task['label']} is {task['status']}.", f"handoff task reopen {command_name(task)}")


def held_elsewhere(task: Task) -> Refused:
    remedy = "take another with: handoff task start"
    if task["session"]:
        remedy += f"; or, if that session has died: handoff session end {task['session']} --reason died"
    return Refused(f"{task['label']} is held by {task['holder'] or 'someone'}.", remedy)


def require_not_done(task: Task) -> None:
    if task["status"] == DONE:
        raise Refused(f"{task['label']} is done, and stays so.", 'for further work: handoff task add "NAME"')


def _target(state: State, event: Event) -> Task:
    task = find(state, event.refs["target"])
    # An import speaks in other people's names, so it may never act on what they really signed.
    if "imported" in event.refs and (task.get("importer") != event.actor or task.get("taken_up")):
        raise Refused(f"An import acts only on tasks imported with it and not since worked on, unlike {task['label']}.")
    require_not_done(task)
    return task


def with_status(status: str) -> str:
    """Name the list of the tasks that are in progress, or of those that are stuck."""
    return f"tasks/with-status/{status}"


def _change(state: State, task: Task, event: Event) -> None:
    before = TASKS.of(state, task["id"])
    TASKS.put(state, task["id"], task | {"taken_up": "imported" not in event.refs})
    state.append(f"history/{task['id']}", event.id)
    if before["status"] == IN_PROGRESS and before["session"]:
        overruling.note(state, event, before["session"])
    for status in (IN_PROGRESS, STUCK):
        handshake_layout.set_counted(state, with_status(status), task["id"], task["status"] == status)
    if STUCK in (before["status"], task["status"]):
        state.touch(task_runs.STUCK_REPORT)
    unfinished = (before["status"] in FINISHED) - (task["status"] in FINISHED)
    task_runs.note_task_event(state, event, sessions.key_of(event), unfinished=unfinished)


def _enter_run(state: State, task: Task) -> Task:
    """Add a task to the current run, unless it is in it. The caller stores the record that this returns."""
    run = task_runs.RUN.of(state)
    if task.get("run") != run["number"]:
        state.add(task_runs.listing(run, "tasks"), task["id"])
        task_runs.RUN.put(state, "", run | {"size": run["size"] + 1})
    return task | {"run": run["number"]}


def _untried(added: Event, label: str, depends_on: list[str]) -> Task:
    return {
        **entries.new_entry(added, "task"),
        "status": PENDING,
        "label": label,
        "depends_on": depends_on,
        "start": None,
        "holder": None,
        "session": None,
        "started": None,
        "attempts": [],
        "findings": [],
        "looked_into": [],
        "outcome": None,
    }


def _check_task(state: State, event: Event) -> None:
    for other in event.refs.get("depends_on", ()):
        find(state, other)


def _apply_task(state: State, event: Event) -> None:
    number = number_given(state, event.refs["number"])
    label, depends_on = f"task-{number}", list(dict.fromkeys(event.refs.get("depends_on", ())))
    _NEXT_NUMBER.put(state, "", max(number + 1, next_number(state)))
    LABELS.put(state, label, event.id)
    task_runs.open_for(state, event)
    task = _enter_run(state, _untried(event, label, depends_on))
    TASKS.put(state, event.id, task if number == event.refs["number"] else _note_renaming(state, task, event))
    state.add("tasks", event.id)
    task_runs.note_task_event(state, event, sessions.key_of(event), unfinished=1)


def _note_renaming(state: State, task: Task, event: Event) -> Task:
    """Keep the name that a task's maker was given. The caller stores the record that this returns."""
    if "imported" in event.refs and state.last_id in event.parents and not state.concurrent(1):
        return task  # an import that had seen every earlier task was given this label, whatever its file said
    made_as = f"task-{event.refs['number']}"
    rival = TASKS.of(state, LABELS.of(state, made_as))
    TASKS.put(state, rival["id"], rival | {"contested": True})
    for name in (RENAMED, renamed_from(made_as), f"{RENAMED}/by/{event.actor}"):
        state.add(name, event.id)
    return task | {"made_as": made_as, "contested": True}


def _check_start(state: State, event: Event) -> None:
    task = _target(state, event)
    require_workable(task)
    if task["status"] == IN_PROGRESS and event.refs.get("takes_over") != task["start"]:
        raise held_elsewhere(task)


def _held(task: Task, start: Event, started: str | None) -> Task:
    session = None if "imported" in start.refs else sessions.key_of(start)
    return task | {"start": start.id, "holder": entries.author_of(start), "session": session, "started": started}


def _apply_start(state: State, event: Event) -> None:
    task = TASKS.of(state, event.refs["target"])
    task = _held(task, event, task["started"] or entries.date_of(event))
    _change(state, task | {"status": IN_PROGRESS, "since": state.position}, event)


def _require_own_start(state: State, event: Event, task: Task) -> None:
    start = state.store.find(event.refs["start"]) if "start" in event.refs else None
    is_start = start and start.type == "task-start" and start.clock < event.clock and "imported" not in start.refs
    if not (start and is_start and start.refs.get("target") == task["id"] and start.actor == event.actor):
        raise Refused(f"{event.actor} has not started {task['label']}.", f"handoff task start {command_name(task)}")


def _check_done(state: State, event: Event) -> None:
    task = _target(state, event)
    if "imported" not in event.refs:
        # The start that its author saw counts even if a late start, skip or takeover has since beaten it.
        _require_own_start(state, event, task)
    elif event.refs["proof"] != "typed":
        raise Refused("Imported evidence is typed, since the product did not capture it.")


def _apply_done(state: State, event: Event) -> None:
    task = TASKS.of(state, event.refs["target"])
    if "imported" not in event.refs and task["start"] != event.refs["start"]:
        start = state.event(event.refs["start"])
        task = _held(task, start, start.time)
    _change(state, _enter_run(state, task) | {"status": DONE, "outcome": event.id}, event)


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
    task = TASKS.of(state, event.refs["target"])
    if task["status"] == STUCK:
        _change(state, task | {"findings": [*task["findings"], event.id][-_REMEMBERED:]}, event)
        return
    attempts = [*task["attempts"], event.id]
    if len(attempts) < MOST_ATTEMPTS and not event.refs.get("stuck"):
        _change(state, task | {"attempts": attempts}, event)
        return
    key = task["session"]
    actions = session_records.newest_actions(state, key, _REMEMBERED, after=task.get("since", 0)) if key else []
    _change(state, task | {"attempts": attempts, "status": STUCK, "looked_into": actions[::-1]}, event)


def _check_skip(state: State, event: Event) -> None:
    task = _target(state, event)
    if task["status"] == SKIPPED:
        raise Refused(f"{task['label']} is already skipped.", "handoff task list")


def _apply_skip(state: State, event: Event) -> None:
    _change(state, TASKS.of(state, event.refs["target"]) | {"status": SKIPPED, "outcome": event.id}, event)


def _check_reopen(state: State, event: Event) -> None:
    task = _target(state, event)
    if task["status"] != event.refs["was"]:
        raise Refused(f"{task['label']} is {task['status']}, and no longer {event.refs['was']}.", "handoff task list")
    if task["status"] == IN_PROGRESS and event.actor not in (task["holder"], OPERATOR):
        raise held_elsewhere(task)


def _apply_reopen(state: State, event: Event) -> None:
    task = TASKS.of(state, event.refs["target"])
    # Handing a task back keeps its failures, or two of them could be wiped before each third.
    attempts = task["attempts"] if task["status"] == IN_PROGRESS else []
    untried = _untried(state.event(task["id"]), task["label"], task["depends_on"])
    if "contested" in task:
        untried["contested"] = True
    if "made_as" in task:
        untried["made_as"] = task["made_as"]
    _change(state, _enter_run(state, untried | {"run": task["run"], "attempts": attempts}), event)


def _check_dependency(state: State, event: Event) -> None:
    task = _target(state, event)
    for other in event.refs["depends_on"]:
        if path := _path(state, find(state, other)["id"], task["id"]):
            labels = [TASKS.of(state, key)["label"] for key in (task["id"], *path)]
            cycle = " → ".join(labels if len(labels) < 12 else [*labels[:5], "…", *labels[-5:]])
            raise Refused(f"That would make a cycle, in which each waits for the next: {cycle}.", "handoff task list")


def _path(state: State, first: str, last: str) -> list[str]:
    """Return a chain of dependencies from one task to another, both included, or nothing."""
    came_from: dict[str, str | None] = {first: None}
    queue = [first]
    for key in queue:
        for other in TASKS.of(state, key)["depends_on"]:
            if other not in came_from:
                came_from[other] = key
                queue.append(other)
    path = [last] if last in came_from else []
    while path and (earlier := came_from[path[-1]]):
        path.append(earlier)
    return path[::-1]


def _apply_dependency(state: State, event: Event) -> None:
    task = TASKS.of(state, event.refs["target"])
    _change(state, task | {"depends_on": list(dict.fromkeys([*task["depends_on"], *event.refs["depends_on"]]))}, event)


RULES = {
    "task": Rule(_apply_task, _check_task),
    "task-start": Rule(_apply_start, _check_start),
    "task-done": Rule(_apply_done, _check_done),
    "task-fail": Rule(_apply_fail, _check_fail),
    "task-skip": Rule(_apply_skip, _check_skip),
    "task-reopen": Rule(_apply_reopen, _check_reopen),
    "task-dependency": Rule(_apply_dependency, _check_dependency),
}
