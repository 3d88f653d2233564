"""progress.md and stuck-report.md."""

from collections.abc import Sequence

from projections.documents.markdown import code, fenced, inline
from projections.documents.page import Line, Page
from projections.rules import entries, tasks
from projections.rules.tasks import TASKS, Task
from projections.state.state import State
from projections.text import minute
from projections.views import wording
from projections.views.tasks import Run, attempt_summary, check_summary, output, recommended_fix, standing, title

_CHECKS_SHOWN = 30
_OUTPUT_KEPT = 4200


def add_list(page: Page, heading: str, items: Sequence[Line], *, numbered: bool = False) -> None:
    page.heading(heading)
    for number, (text, source) in enumerate(items, 1):
        page.add(f"{number}. {text}" if numbered else f"- {text}", source)
    if not items:
        page.add("None.")


def add_output(page: Page, state: State, event_id: str) -> None:
    body = state.body(event_id)
    if text := output(body):
        run = body.part("run")
        page.gap()
        page.add(f"Captured, {wording.run_outcome(run)}:" if run.fields else "Typed, not captured:", event_id)
        page.gap()
        cut = f"\n[… the rest: handoff show {event_id[:8]}]" if text[_OUTPUT_KEPT:] else ""
        page.extend(fenced(text[:_OUTPUT_KEPT] + cut), event_id)


def completed_line(state: State, task: Task) -> Line:
    done = state.event(tasks.outcome(task))
    mark = "VERIFIED" if done.refs["proof"] == "run" else "REPORTED"
    evidence = inline(check_summary(state.body(done.id), 12))
    return f"{_named(state, task)} [{mark}, {evidence}] ({wording.who_said(done)})", done.id


def render_progress(run: Run) -> Page:
    state, page = run.state, Page("tasks", "progress.md")
    page.heading(f"# {inline(run.feature or 'Tasks', 20)}", run.record["feature"])
    page.heading(f"## Progress: {run.progress}")
    completed = [completed_line(state, task) for task in run.having(tasks.DONE)]
    add_list(page, "### Completed", [(f"[x] {text}", source) for text, source in completed])
    add_list(page, "### Next Up", [(f"[ ] {_named(state, t)} ({_remark(state, t)})", t["id"]) for t in run.next_up])
    if skipped := run.having(tasks.SKIPPED):
        add_list(page, "### Skipped", [skipped_line(state, task) for task in skipped])
    page.heading("### Verification History")
    checks = run.newest("checks", _CHECKS_SHOWN + 1)
    if checks[_CHECKS_SHOWN:]:
        page.extend(["Earlier ones: `handoff log --type task-done`, `handoff log --type task-fail`", ""])
    page.extend(["| Timestamp | Task | Result | By | Evidence |", "|---|---|---|---|---|"] if checks else ["None."])
    for event in map(state.event, checks[-_CHECKS_SHOWN:]):
        result = "done" if event.type == "task-done" else "failed"
        label = TASKS.of(state, event.refs["target"])["label"]
        cells = [minute(entries.date_of(event)), label, result, wording.who_said(event)]
        page.add(f"| {' | '.join(cells)} | {inline(attempt_summary(state.body(event.id), 12))} |", event.id)
    return page


def skipped_line(state: State, task: Task) -> Line:
    skip = tasks.outcome(task)
    return f"{_named(state, task)} (skipped: {inline(state.body(skip).text(), 30)})", skip


def render_stuck_report(run: Run) -> Page:
    state, page = run.state, Page("tasks", "stuck-report.md")
    page.heading("# Stuck Report")
    if not run.having(tasks.STUCK):
        page.add("Nothing is stuck any more. Earlier failures: `handoff log --type task-fail`")
    for task in run.having(tasks.STUCK):
        _add_stuck_task(page, state, task)
    return page


def _add_stuck_task(page: Page, state: State, task: Task) -> None:
    label, told = task["label"], task["attempts"] + task["findings"]
    details: list[Line] = [
        (f"Task: {inline(title(state, task))}", task["id"]),
        (f"Attempts: {len(task['attempts'])}", task["attempts"][-1]),
        (f'To go on: `handoff task reopen {label}`, or `handoff task skip {label} --why "…"`', None),
    ]
    add_list(page, "## Error Details", details)
    page.heading("## Error Output")
    if shown := next((key for key in told[::-1] if output(state.body(key))), None):
        add_output(page, state, shown)
    else:
        page.add("None was recorded.")
    steps = sorted(map(state.event, task["looked_into"] + told), key=lambda event: (event.clock, event.id))
    investigated: list[Line] = [
        (f"{inline(attempt_summary(body, 60))} ({wording.who_said(step)})", step.id)
        for step in steps
        if (body := state.body(step.id)).text() or output(body)
    ]
    add_list(page, "## Investigation Done", investigated, numbered=True)
    if fix := recommended_fix(state, task):
        page.section("## Recommended Fix", state.body(fix).optional("fix"), fix)
    else:
        page.heading("## Recommended Fix")
        page.add(f'None yet. To give one: `handoff task fail {label} --fix "…"`')
    files = dict.fromkeys(state.body(task["id"]).texts("files"), task["id"])
    for key in told:
        body = state.body(key)
        files |= dict.fromkeys([*map(wording.pin_label, body.parts("pins")), *body.texts("changed")], key)
    add_list(page, "## Files Involved", [(code(path, 20), source) for path, source in files.items()])


def _named(state: State, task: Task) -> str:
    return f"{task['label']}: {inline(state.body(task['id']).text(), 20)}"


def _remark(state: State, task: Task) -> str:
    return "STUCK, see stuck-report.md" if task["status"] == tasks.STUCK else standing(state, task)
