"""Which task a name like task-3 means, when copies that had not synced each gave that name to a different task."""

from typing import NamedTuple

from ledger.format.events import Event
from projections import history
from projections.rules import tasks
from projections.rules.tasks import TASKS, Task
from projections.state.state import State
from projections.text import clip

_LISTED = 3


class Asker(NamedTuple):
    actor: str | None
    session: str | None
    chain: str | None


class Meaning(NamedTuple):
    task: Task
    doubt: str = ""  # names the tasks that it could mean, if there are several
    is_guess: bool = False  # there are several, and nothing ties the asker to just one


def meaning(state: State, label: str, asker: Asker) -> Meaning | None:
    """Find the task that the asker made or started under that name, or else the one that is now listed under it."""
    listed = tasks.labelled(state, label)
    if listed is None:
        return None
    renamed = [TASKS.of(state, key) for key in state.oldest(tasks.renamed_from(label))]
    moved = [task for task in _held_and_renamed(state, asker) if _label_at_start(state, task) == label]
    found = {task["id"]: task for task in (listed, *renamed, *moved)}
    lost = _without_effect(state, label, asker)
    if len(found) == 1 and not lost:
        return Meaning(listed)
    ties = {key: _tie(state, task, label, asker) for key, task in found.items()}
    closest = [found[key] for key, tie in ties.items() if tie and tie == max(ties.values())]
    task = closest[0] if len(closest) == 1 else listed
    others = [_described(state, other) for other in found.values() if other is not task]
    others += [f"{event.id[:8]} by {event.actor}, which is not in effect" for event in lost]
    doubt = f"Since a sync, {label} can mean {_described(state, task)} or {' or '.join(others[:_LISTED])}."
    return Meaning(task, doubt, is_guess=len(closest) != 1)


def _described(state: State, task: Task) -> str:
    text, maker = clip(state.body(task["id"]).text(), 8), state.event(task["id"]).actor
    return f'{task["id"][:8]} ("{text}" by {maker}, listed as {task["label"]})'


def _tie(state: State, task: Task, label: str, asker: Asker) -> tuple[bool, ...]:
    """Rank how the asker came to know a task by this name, or return () if it did not.

    One agent's name may be at work on several machines, so its own session and chain count first.
    """
    events = [state.event(task["id"])] if task.get("made_as", task["label"]) == label else []
    if _is_held_by(task, asker) and task["start"] and _label_at_start(state, task) == label:
        events.append(state.event(task["start"]))
    ranks = (
        (event.session == asker.session, event.chain == asker.chain, event.type == "task-start")
        for event in events
        if event.actor == asker.actor
    )
    return max(ranks, default=())


def _is_held_by(task: Task, asker: Asker) -> bool:
    return task["status"] == tasks.IN_PROGRESS and task["holder"] == asker.actor


def _held_and_renamed(state: State, asker: Asker) -> list[Task]:
    """List the asker's tasks that a sync renumbered. It may know one by neither its first name nor its last."""
    if not state.newest(tasks.RENAMED, 1):
        return []
    return [task for task in tasks.of_run(state) if "made_as" in task and _is_held_by(task, asker)]


def _label_at_start(state: State, task: Task) -> str:
    if task["start"] is None or "made_as" not in task or state.is_in_memory(task["start"]):
        return task["label"]
    then = TASKS.get(history.at_events(state, [task["start"]]), task["id"])
    return then["label"] if then else task["made_as"]  # it was then waiting for admission


def _without_effect(state: State, label: str, asker: Asker) -> list[Event]:
    """Return the tasks made under this name that left it free for another: void ones, and the asker's that wait."""
    if not (state.newest("void", 1) or state.newest("waiting", 1)):
        return []
    number = int(label.removeprefix("task-"))
    made = state.store.select("WHERE type = 'task' AND instr(note, ?)", f'"number":{number}')
    return [
        event
        for event in made
        if event.refs.get("number") == number
        and any(state.has(name, event.id) for name in ["void", "ignored", *["waiting"] * (event.actor == asker.actor)])
    ]
