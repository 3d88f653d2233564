"""next-session.md: what the run's latest session leaves for the next, which depends on how it ended."""

from projections.documents.markdown import block, code, inline
from projections.documents.page import Line, Page
from projections.documents.tasks_progress import add_list, add_output, completed_line, skipped_line
from projections.rules import entries, session_records, tasks
from projections.rules.entry_records import ENTRIES, SEAMS, Entry
from projections.rules.task_runs import Member
from projections.rules.tasks import TASKS, Task
from projections.views import wording
from projections.views.tasks import Run, attempt_summary, done_command, standing, title

_SHOWN = 10
_FILES_SHOWN = 40
_WORK_LOOKED_AT = 100
_ENDINGS = {
    "task_completed": "Task Completed",
    "context_limit": "Context Limit",
    "error": "Error Encountered",
    "user_interrupt": "User Interrupt",
    "died": "Closed After It Died",
}


def render_next_session(run: Run) -> Page:
    page = Page("tasks", "next-session.md")
    session = run.session(run.record["latest"])
    ended = session["ended"] if session else None
    work = run.newest(f"work/{run.record['latest']}", _WORK_LOOKED_AT)
    page.heading("# Next Session Context")
    if run.status == "completed":
        page.heading("## ALL TASKS COMPLETE")
    elif ended:
        page.heading(f"## SESSION ENDED: {_ENDINGS[ended['reason']]}", ended["event"])
    if ended and ended["reason"] != "error":
        page.extend(block(run.state.body(ended["event"]).optional("summary")), ended["event"])
    add_list(page, "## Current State", _current_state(run))
    if run.status == "completed":
        _add_completion_report(page, run)
    elif session and ended and ended["reason"] in ("context_limit", "died"):
        _add_unfinished_work(page, run, session)
    if session and ended and ended["reason"] == "error":
        _add_error(page, run, session, ended["event"], work)
    add_list(page, "## Key Decisions Made", [_entry_line(run, entry) for entry in _live(run, "decision")])
    add_list(page, "## Files Modified This Session", _modified(run, work))
    add_list(page, "## Gotchas / Learnings", _learnings(run))
    add_list(page, "## Next Steps", _next_steps(run), numbered=True)
    add_list(page, "## Code References", _references(run, work))
    return page


def _current_state(run: Run) -> list[Line]:
    state, last, following = run.state, run.last_completed, next(iter(run.next_up), None)
    lines: list[Line] = [
        (f"Last completed: {inline(title(state, last))}", last["outcome"]) if last else ("Last completed: none", None),
        (f"Next task: {_with_standing(run, following)}", following["id"]) if following else ("Next task: none", None),
    ]
    for check in map(state.event, run.newest("checks", 1)):
        label = TASKS.of(state, check.refs["target"])["label"]
        result = f"{label} {'done' if check.type == 'task-done' else 'failed'}"
        lines.append((f"Verification status: {result}; {inline(attempt_summary(state.body(check.id), 12))}", check.id))
    lines.append((f"Progress: {run.progress}", None))
    if run.record["latest"]:
        lines.append((f"Session: {code(run.record['latest'])}", None))
    return lines


def _add_completion_report(page: Page, run: Run) -> None:
    state, done = run.state, run.having(tasks.DONE)
    summary: list[Line] = [(f"{inline(run.feature or 'Tasks', 20)}: {run.progress}", run.record["feature"])]
    add_list(page, "## Summary", summary + [skipped_line(state, task) for task in run.having(tasks.SKIPPED)])
    add_list(page, "## Changes", _modified(run, [tasks.outcome(task) for task in done]))
    add_list(page, "## Verification Results", [completed_line(state, task) for task in done])


def _add_unfinished_work(page: Page, run: Run, session: Member) -> None:
    state = run.state
    done = [completed_line(state, TASKS.of(state, key)) for key in session["completed"]]
    add_list(page, "## What Was Done", done + _last_actions(run, session))
    remains: list[Line] = [(_with_standing(run, task), task["id"]) for task in run.next_up]
    add_list(page, "## What Remains", _at_most(remains, _SHOWN, "`handoff task list`"))
    begun = [task for task in run.having(tasks.IN_PROGRESS, tasks.STUCK) if task["session"] == session["key"]]
    add_list(page, "## Unfinished Files", _modified(run, [k for t in begun for k in (t["start"], *t["attempts"]) if k]))


def _add_error(page: Page, run: Run, session: Member, ending: str, work: list[str]) -> None:
    state = run.state
    page.heading("## Error Details")
    if summary := state.body(ending).optional("summary"):
        page.extend(block(summary), ending)
    failures = [event for event in map(state.event, work) if event.type == "task-fail"]
    for failure in failures[-1:]:
        label = TASKS.of(state, failure.refs["target"])["label"]
        said = inline(attempt_summary(state.body(failure.id), 40))
        page.gap()
        page.add(f"The last failed attempt, at {label}: {said}", failure.id)
        add_output(page, state, failure.id)
    if not summary and not failures:
        page.add("None were given.")
    if actions := _last_actions(run, session):
        add_list(page, "### Last Actions", actions)


def _last_actions(run: Run, session: Member) -> list[Line]:
    actions = reversed(session_records.newest_actions(run.state, session["key"], 5))
    return [(inline(run.state.body(key).text(), 40), key) for key in actions]


def _live(run: Run, kind: str) -> list[Entry]:
    listed = (ENTRIES.of(run.state, key) for key in run.newest(kind, 3 * _SHOWN))
    return [entry for entry in listed if entry["status"] == entries.LIVE][-_SHOWN:]


def _entry_line(run: Run, entry: Entry) -> Line:
    body = run.state.body(entry["id"])
    because = f", because {inline(body.text('because'), 40)}" if entry["kind"] == "decision" else ""
    doubt = " ⚠ rests on an entry in doubt" if entry.get("shaky") else ""
    return f"{inline(body.text(), 40)}{because} {wording.attribution(entry)}{doubt}", entry["id"]


def _learnings(run: Run) -> list[Line]:
    failed = {
        f"Failed at {task['label']}: {inline(attempt_summary(run.state.body(key), 30))}": key
        for task in run.next_up
        for key in task["attempts"]
    }
    return [*(_entry_line(run, entry) for entry in _live(run, "claim")), *list(failed.items())[:_SHOWN]]


def _modified(run: Run, event_ids: list[str]) -> list[Line]:
    """List what git showed as changed at these events, and then the files that their tasks were planned to change."""
    state = run.state
    files: dict[str, Line] = {}
    for key in event_ids:
        files |= {path: (code(path, 20), key) for path in state.body(key).texts("changed")}
    for task_id in dict.fromkeys(state.event(key).refs["target"] for key in event_ids):
        for path in state.body(task_id).texts("files"):
            files.setdefault(path, (f"{code(path, 20)} (planned for {TASKS.of(state, task_id)['label']})", task_id))
    return _at_most(list(files.values()), _FILES_SHOWN, "`git status`")


def _next_steps(run: Run) -> list[Line]:
    state = run.state
    steps: list[Line] = [
        (f"{inline(state.body(seam['id']).text('next'), 80)} {wording.attribution(seam)}", seam["id"])
        for seam in _live(run, "seam")[-1:]
        if SEAMS.includes(seam) and seam["session"] == run.record["latest"] and not seam.get("complete")
    ]
    for task in run.next_up[:5]:
        named, start = inline(title(state, task)), f"`handoff task start {task['label']}`"
        if task["status"] == tasks.STUCK:
            steps.append((f"Read stuck-report.md, then reopen or skip {named}", task["id"]))
        elif tasks.is_ready(state, task):
            steps.append((f"Start {named}: {start}", task["id"]))
        elif task["status"] == tasks.IN_PROGRESS:
            holder = run.session(task["session"])
            opening = f"{task['holder']} is to finish" if holder and not holder["ended"] else f"With {start}, take over"
            steps.append((f"{opening} {named}: {code(done_command(state, task, in_document=True))}", task["start"]))
    return steps


def _references(run: Run, work: list[str]) -> list[Line]:
    state = run.state
    found: dict[str, Line] = {}
    for key in [*(claim["id"] for claim in _live(run, "claim")), *work]:
        said = inline(state.body(key).optional("text"), 12)
        for label in map(wording.pin_label, state.body(key).parts("pins")):
            found[label] = (code(label, 20) + (f" - {said}" if said else ""), key)
    for task in run.next_up[:1]:
        for path in state.body(task["id"]).texts("files"):
            found.setdefault(path, (f"{code(path, 20)} - for {task['label']}", task["id"]))
    return _at_most(list(found.values()), _FILES_SHOWN, "`handoff log`")


def _with_standing(run: Run, task: Task) -> str:
    return f"{inline(title(run.state, task))}, {standing(run.state, task)}"


def _at_most(lines: list[Line], most: int, fetch: str) -> list[Line]:
    return [*lines[:most], (f"and {len(lines) - most} more: {fetch}", None)] if lines[most:] else lines
