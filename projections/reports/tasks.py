"""What the task commands print, and the tasks that `resume` shows."""

from collections.abc import Iterator
from typing import Any

from projections.reports.resume_parts import Item, Part, Reading
from projections.rules import task_runs, tasks
from projections.rules.tasks import TASKS, Task
from projections.state.state import State
from projections.text import clip
from projections.views import tasks as views
from projections.views import wording
from projections.views.tasks import Run, attempt_summary, describe, done_command, standing, stuck_reason, title


def outcome(state: State, task: Task, event_id: str) -> str:
    """Return the message for whoever has just recorded a task event."""
    name, body, kind = tasks.command_name(task), state.body(task["id"]), state.event(event_id).type
    lines = [f"{title(state, task)}: {standing(state, task)}."]
    if kind == "task-start":
        lines += [clip(body.optional("description"), 200)]
        lines += [f"Files: {clip(', '.join(body.texts('files')), 60)}"] * bool(body.texts("files"))
        lines += [f"Failed before: {attempt_summary(state.body(key), 30)}" for key in task["attempts"]]
        lines += [f"To finish: {done_command(state, task)}"]
    elif kind == "task-fail":
        if (run := state.body(event_id).part("run")).fields:
            lines += [f"Captured, {wording.run_outcome(run)}. In full: handoff show {state.store.short_id(event_id)}"]
            lines += [f"  {line}" for line in run.optional("output")[-1000:].splitlines()[-10:]]
        if task["status"] == tasks.STUCK:
            lines += [f'Next: handoff task reopen {name}, or: handoff task skip {name} --why "…"']
    elif task["status"] in tasks.FINISHED:
        current = Run(state)
        ready = [f" Ready: {title(state, other)}" for other in current.tasks if tasks.is_ready(state, other)]
        lines += [f"Progress: {current.progress}.{''.join(ready[:1])}"]
    return "\n".join(filter(None, lines))


def overview(state: State, now: str, *, include_earlier: bool) -> tuple[str, dict[str, Any]]:
    """Return `task list`, as text and as data."""
    if task_runs.current(state) is None:
        nothing: dict[str, Any] = {"feature": None, "status": None, "progress": None, "tasks": []}
        return 'There are no tasks. To add one: handoff task add "NAME"', nothing
    run = Run(state)
    listed = [TASKS.of(state, key) for key in state.oldest("tasks")] if include_earlier else run.tasks
    free = {task["id"] for task in tasks.available(state, now)}
    lines = [f"{clip(run.feature or 'Tasks', 20)}: {run.progress}"]
    for task in listed:
        gone = "; its session is gone" * tasks.is_abandoned(state, task, now)
        marks = standing(state, task) + gone + (f"; made as {task['made_as']}" if "made_as" in task else "")
        marks += f"; {flag}{views.acceptance(state, task)}" if (flag := views.unchecked(state, task)) else ""
        marks += f"; call it {tasks.command_name(task)}" * task.get("contested", False)
        lines.append(f"{task['label']} [{marks}] {clip(state.body(task['id']).text(), 20)}")
    described = [
        {**describe(state, task), "ready": task["id"] in free, "waiting": bool(wording.waiting_marks(state, task))}
        | {"ground": views.ground(state, task), "unchecked": views.unchecked(state, task)}
        for task in listed
    ]
    facts = {"feature": run.feature, "status": run.status, "progress": run.progress, "tasks": described}
    return "\n".join(lines), facts


def awaiting(reading: Reading) -> Iterator[Part]:
    state, record = reading.state, task_runs.current(reading.state)
    if record is None or not record["unfinished"]:
        return
    run = Run(state)
    free = [task["id"] for task in tasks.available(state, reading.now)]
    mine = [task["id"] for task in run.having(tasks.IN_PROGRESS) if reading.reader and task["holder"] == reading.reader]
    stuck = [task["id"] for task in run.having(tasks.STUCK)]

    def show(key: str, words: int) -> Item:
        task = TASKS.of(state, key)
        line = f"- {task['label']} [{standing(state, task)}] {clip(state.body(key).text(), words)}"
        if key in mine:
            line += f" → {done_command(state, task)}"
        elif key in stuck:
            line += f": {clip(stuck_reason(state, task), words)} → handoff show stuck-report.md"
        elif key in free:
            gone = "" if task["status"] == tasks.PENDING else " (its session is gone)"
            line += f"{gone} → handoff task start {tasks.command_name(task)}"
        return Item(line, key)

    keys = list(dict.fromkeys([*mine, *stuck, *free[:1]]))
    heading = f"Tasks, {run.progress}"
    yield Part("tasks", heading, keys, show, fetch="handoff task list", total=record["unfinished"], urgent=True)
