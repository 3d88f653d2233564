"""What only the operator may undo: a task that is done, and someone else's decision.

The rules of `task-reopen` and `decision` refuse both, and a released rule cannot change. So each has a new type.
"""

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import decisions, entries, sessions, task_runs, tasks
from projections.rules.entry_records import DECISIONS
from projections.state.state import State


def _check_undo(state: State, event: Event) -> None:
    task = tasks.find(state, event.refs["target"])
    remedy = f"ask the operator to run: handoff task reopen {tasks.command_name(task)}"
    entries.require_operator(event, "reopen a task that is done", f'{remedy}; or: handoff task add "NAME"')
    if task["status"] != tasks.DONE:
        raise Refused(f"{task['label']} is {task['status']}, and no longer done.", "handoff task list")


def _apply_undo(state: State, event: Event) -> None:
    task = tasks.TASKS.of(state, event.refs["target"])
    task_runs.forget_completion(state, task["id"], sessions.key_of(state.event(tasks.outcome(task))))
    tasks.RULES["task-reopen"].apply(state, event)


def _check_replacement(state: State, event: Event) -> None:
    short = event.refs["target"][:8]
    entries.require_operator(event, "replace another's decision", f'handoff contradict {short} "what you found"')
    old, new = (DECISIONS.find(state, event.refs[name]) for name in ("target", "by"))
    entries.require_live(old)
    entries.require_live(new)
    if old == new or new["author"] != OPERATOR:
        raise Refused(f"{short} can be replaced only by another decision, of the operator's own.")


def _apply_replacement(state: State, event: Event) -> None:
    old = decisions.stop_awaiting(state, event.refs["target"])
    entries.withdraw(state, old | {"status": "replaced", "replaced_by": event.refs["by"]}, event)


RULES = {"task-undo": Rule(_apply_undo, _check_undo), "replacement": Rule(_apply_replacement, _check_replacement)}
