"""The current task run in plain facts and words. The five files, `task list` and `resume` all read it from here."""

from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any

from projections.bodies import Body
from projections.quoting import quote_argument
from projections.rules import entries, task_runs, tasks, typed_in
from projections.rules.tasks import TASKS, Task
from projections.state.state import State
from projections.text import clip, one_line
from projections.views import grounds, wording

_ANY_COMMAND = '"COMMAND"'
_LONGEST_COMMAND = 300


class Run:
    """The current run. There must be one."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.record = task_runs.RUN.of(state)
        self.tasks = tasks.of_run(state)
        self.feature = state.body(self.record["feature"]).text("feature") if self.record["feature"] else None

    def having(self, *statuses: str) -> list[Task]:
        return [task for task in self.tasks if task["status"] in statuses]

    def newest(self, what: str, limit: int) -> list[str]:
        """Return the end of one of the run's lists, oldest first."""
        return self.state.newest(task_runs.listing(self.record, what), limit)[::-1]

    def session(self, key: str | None) -> task_runs.Member | None:
        return task_runs.member(self.state, self.record, key)

    @property
    def status(self) -> str:
        return "stuck" if self.having(tasks.STUCK) else "in_progress" if self.record["unfinished"] else "completed"

    @property
    def progress(self) -> str:
        done, skipped, total = len(self.having(tasks.DONE)), len(self.having(tasks.SKIPPED)), len(self.tasks)
        return f"{done}/{total} tasks complete ({100 * done // total}%)" + (f", {skipped} skipped" if skipped else "")

    @cached_property
    def next_up(self) -> list[Task]:
        """The unfinished tasks: those under way, then the stuck, the ready and the waiting."""
        pending = sorted(self.having(tasks.PENDING), key=lambda task: not tasks.is_ready(self.state, task))
        return [*self.having(tasks.IN_PROGRESS), *self.having(tasks.STUCK), *pending]

    @property
    def last_completed(self) -> Task | None:
        done = {task["outcome"]: task for task in self.having(tasks.DONE) if task["outcome"]}
        return done[max(done, key=lambda outcome: (self.state.event(outcome).clock, outcome))] if done else None

    @cached_property
    def groups(self) -> dict[str, int]:
        """For each task, the length of the longest chain of this run's tasks that ends in it."""
        graph = {task["id"]: task["depends_on"] for task in self.tasks}
        depths: dict[str, int] = {}
        for key in TopologicalSorter(graph).static_order():
            if key in graph:
                depths[key] = 1 + max((depths.get(other, 0) for other in graph[key]), default=0)
        return depths


def describe(state: State, task: Task) -> dict[str, Any]:
    """Describe a task as tasks.json and `--json` give it."""
    body = state.body(task["id"])
    done = state.event(task["outcome"]) if task["status"] == tasks.DONE and task["outcome"] else None
    return {
        "id": task["label"],
        "name": body.text(),
        "description": body.optional("description") or None,
        "files": body.texts("files"),
        "dependencies": [TASKS.of(state, key)["label"] for key in task["depends_on"]],
        "verification_command": body.optional("verify") or None,
        "status": task["status"],
        "started_at": task["started"],
        "completed_at": entries.date_of(done) if done else None,
        "evidence": output(state.body(done.id)) if done else None,
        "evidence_kind": ("captured" if done.refs["proof"] == "run" else "typed") if done else None,
        "agent": entries.author_of(done) if done else task["holder"],
        "attempts": len(task["attempts"]),
        "imported": "importer" in task,
        "event": task["id"],
    }


def output(body: Body) -> str:
    """Return the captured command and its output, or else the typed evidence."""
    run = body.part("run")
    return f"{run.text('command')}\n{run.optional('output')}".strip() if run.fields else body.text("evidence")


def check_summary(body: Body, words: int) -> str:
    """Put evidence on one line, which starts by saying whether it was captured or only typed."""
    if (run := body.part("run")).fields:
        last_line = clip(run.optional("output").rpartition("\n")[2], words)
        ending = f": {last_line}" if last_line else ""
        return f"captured: {clip(run.text('command'), words)}, {wording.run_outcome(run)}{ending}"
    return f"typed: {clip(typed, words)}" if (typed := body.text("evidence")) else ""


def attempt_summary(body: Body, words: int) -> str:
    said, shown = clip(body.optional("text"), words), check_summary(body, words)
    return f"{said} ({shown})" if said and shown else said or shown or "no details"


def stuck_reason(state: State, task: Task) -> str:
    body = state.body(task["attempts"][-1])
    return clip(body.optional("text"), 40) or attempt_summary(body, 20)


def recommended_fix(state: State, task: Task) -> str | None:
    """Return the id of the newest attempt or finding that recommends a fix."""
    return next((key for key in (task["attempts"] + task["findings"])[::-1] if state.body(key).optional("fix")), None)


def standing(state: State, task: Task) -> str:
    """Put a task's status into words. The result holds nothing that a user typed."""
    return "; ".join([_status_in_words(state, task), *wording.waiting_marks(state, task)])


def ground(state: State, task: Task) -> str:
    """Say what a done task rests on, and whether that was not its own check. Empty for any other task."""
    if task["status"] != tasks.DONE:
        return ""
    done = state.event(tasks.outcome(task))
    evidence = f"ran {grounds.command(state.body(done.id))}" if done.refs["proof"] == "run" else "typed evidence"
    return ", but ".join(filter(None, [evidence, unchecked(state, task)])) + acceptance(state, task)


def is_accepted(state: State, task: Task) -> bool:
    """Whether the operator has dismissed a task's flag. That does not carry over if it is reopened and done again."""
    answers = state.oldest(typed_in.answers(tasks.outcome(task))) if task["status"] == tasks.DONE else []
    return any(state.event(key).type == "dismissal" for key in answers)


def acceptance(state: State, task: Task) -> str:
    return "; accepted by the operator" * is_accepted(state, task)


def unchecked(state: State, task: Task) -> str:
    """Say if a task was finished although its own check failed, or was not run. Otherwise empty."""
    if task["status"] != tasks.DONE or (done := state.body(tasks.outcome(task))).erased:
        return ""
    own, ran = state.body(task["id"]).optional("verify"), _command(done)
    runs = [body for body in map(state.body, task["attempts"]) if _command(body)]
    failed = [body for body in runs if body.part("run").number("exit") != 0]
    if not own:
        return f"its check {grounds.command(failed[-1])} failed" if failed and not ran else ""
    if ran == own.split():
        return ""
    has_failed = own.split() in map(_command, failed)
    return f"its own check `{clip(own, 12)}` {'failed' if has_failed else 'was not run'}"


def _command(body: Body) -> list[str]:
    return body.part("run").optional("command").split()


def _status_in_words(state: State, task: Task) -> str:
    failed = f", {len(task['attempts'])} of {tasks.MOST_ATTEMPTS} attempts failed" if task["attempts"] else ""
    if task["status"] == tasks.IN_PROGRESS and task["start"]:
        return f"in progress, held by {wording.who_said(state.event(task['start']))}{failed}"
    if task["status"] == tasks.PENDING:
        waiting = [other["label"] for other in tasks.waits_for(state, task)]
        more = f" and {len(waiting) - 5} more" if waiting[5:] else ""
        return (f"waits for {', '.join(waiting[:5])}{more}" if waiting else "ready") + failed
    if task["status"] == tasks.DONE and task["outcome"]:
        return "done, " + ("captured" if state.event(task["outcome"]).refs["proof"] == "run" else "typed") + " evidence"
    return task["status"]


def title(state: State, task: Task) -> str:
    return f"{task['label']} ({clip(state.body(task['id']).text(), 20)})"


def done_command(state: State, task: Task, *, in_document: bool = False) -> str:
    """Return the command that finishes a task. It spells out the stored check, so that nobody runs that unseen."""
    verify = state.body(task["id"]).optional("verify")
    fits = verify and verify == one_line(verify) and len(verify) <= _LONGEST_COMMAND
    command = quote_argument(verify, _ANY_COMMAND, in_document=in_document) if fits else _ANY_COMMAND
    return f"handoff task done {task['label'] if in_document else tasks.command_name(task)} --run {command}"
