"""The five files of a task run: tasks.json, state.yaml, progress.md, stuck-report.md and next-session.md."""

import re
from collections.abc import Sequence

import orjson

from projections.documents.entries import signature
from projections.documents.markdown import block, code, fenced, inline, yaml_value
from projections.documents.page import Line, Page, revised
from projections.rules import entries, session_records, tasks
from projections.rules.entry_records import ENTRIES, SEAMS, Entry
from projections.rules.task_runs import Member
from projections.rules.tasks import TASKS, Task
from projections.state.state import State
from projections.text import minute
from projections.views import wording
from projections.views.tasks import (
    Run,
    attempt_summary,
    check_summary,
    describe,
    done_command,
    output,
    recommended_fix,
    standing,
    stuck_reason,
    title,
    unchecked,
)

_SESSIONS_SHOWN = 50
# JSON lets these stand as they are. A terminal would obey some, and YAML forbids others.
_UNSAFE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff]")
_TAG = re.compile("[\U000e0000-\U000e007f]")  # a model reads these, and a person cannot see them
_CHECKS_SHOWN = 30
_OUTPUT_KEPT = 4200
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


def render_task_file(state: State, which: str, now: str) -> Page:
    renderers = {
        "tasks": _render_json,
        "state": _render_yaml,
        "progress": _render_progress,
        "next-session": _render_next_session,
        "stuck-report": _render_stuck_report,
    }
    return renderers[which](Run(state))


def _render_json(run: Run) -> Page:
    """Render tasks.json up to its footer, which is the object's last member and closes it."""
    page = Page("tasks", "tasks.json")
    page.extend(["{", '  "version": "1.0",'])
    page.add(f'  "feature": {_json(run.feature)},', run.record["feature"])
    page.add('  "tasks": [')
    groups: dict[int, list[str]] = {}
    for task in run.tasks:
        members = ",\n".join(f'      "{name}": {_json(value)}' for name, value in describe(run.state, task).items())
        last = entries.last_change(run.state, task["id"])
        page.extend(["    {", *members.split("\n"), "    }" if task is run.tasks[-1] else "    },"], last)
        groups.setdefault(run.groups[task["id"]], []).append(task["label"])
    page.add("  ],")
    page.add(f'  "execution_strategy": {_json({"groups": [groups[depth] for depth in sorted(groups)]})},')
    return page


def _render_yaml(run: Run) -> Page:
    page = Page("tasks", "state.yaml")
    current, stuck = next(iter(run.next_up), None), next(iter(run.having(tasks.STUCK)), None)
    page.add(f"status: {run.status}")
    page.add(f"feature: {_yaml(run.feature)}", run.record["feature"])
    page.add(f"current_task: {current['label'] if current else 'null'}")
    page.add(f"current_group: {run.groups[current['id']] if current else 'null'}")
    reason, source = (stuck_reason(run.state, stuck), stuck["attempts"][-1]) if stuck else (None, None)
    page.add(f"stuck_reason: {_yaml(reason)}", source)
    page.add(f"stuck_report: {'stuck-report.md' if stuck else 'null'}")
    if (earlier := run.record["sessions"] - _SESSIONS_SHOWN) > 0:
        page.add(f"earlier_sessions: {earlier}  # handoff session list --all")
    members = list(filter(None, map(run.session, run.newest("sessions", _SESSIONS_SHOWN))))
    page.add("session_history:" if members else "session_history: []")
    for member in members:
        (agent, _, session_id), ended = member["key"].partition("/"), member["ended"]
        completed = [tasks.TASKS.of(run.state, key)["label"] for key in member["completed"]]
        fields = {
            "  - session_id": session_id,
            "    imported_by" if member["imported"] else "    agent": agent,
            "    started_at": member["started"],
            "    ended_at": ended["time"] if ended else None,
            "    reason": ended["reason"] if ended else None,
            "    tasks_completed": completed,
            "    last_task_completed": completed[-1] if completed else None,
        }
        page.extend((f"{name}: {_yaml(value)}" for name, value in fields.items()), ended["event"] if ended else None)
    return page


def _json(value: object) -> str:
    return _escape_unsafe(orjson.dumps(value).decode())


def _yaml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    return _escape_unsafe(yaml_value(value)) if isinstance(value, str) else _json(value)


def _escape_unsafe(quoted: str) -> str:
    if _TAG.search(quoted) and revised():
        quoted = _TAG.sub(lambda match: f"\\udb40\\udc{ord(match[0]) & 0x7F:02x}", quoted)  # as a surrogate pair
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)


def _add_list(page: Page, heading: str, items: Sequence[Line], *, numbered: bool = False) -> None:
    page.heading(heading)
    for number, (text, source) in enumerate(items, 1):
        page.add(f"{number}. {text}" if numbered else f"- {text}", source)
    if not items:
        page.add("None.")


def _add_output(page: Page, state: State, event_id: str) -> None:
    body = state.body(event_id)
    if text := output(body):
        run = body.part("run")
        page.paragraph(f"Captured, {wording.run_outcome(run)}:" if run.fields else "Typed, not captured:", event_id)
        page.gap()
        cut = f"\n[… the rest: handoff show {event_id[:8]}]" if text[_OUTPUT_KEPT:] else ""
        page.extend(fenced(text[:_OUTPUT_KEPT] + cut), event_id)


def _completed_line(state: State, task: Task) -> Line:
    done = state.event(tasks.outcome(task))
    mark = "VERIFIED" if done.refs["proof"] == "run" else "REPORTED"
    evidence = inline(check_summary(state.body(done.id), 12))
    flag = f" ⚠ {inline(doubt)}" if (doubt := unchecked(state, task)) and revised() else ""
    return f"{_named(state, task)} [{mark}, {evidence}] ({wording.who_said(done)}){flag}", done.id


def _render_progress(run: Run) -> Page:
    state, page = run.state, Page("tasks", "progress.md")
    page.heading(f"# {inline(run.feature or 'Tasks', 20)}", run.record["feature"])
    page.heading(f"## Progress: {run.progress}")
    completed = [_completed_line(state, task) for task in run.having(tasks.DONE)]
    _add_list(page, "### Completed", [(f"[x] {text}", source) for text, source in completed])
    _add_list(page, "### Next Up", [(f"[ ] {_named(state, t)} ({_remark(state, t)})", t["id"]) for t in run.next_up])
    if skipped := run.having(tasks.SKIPPED):
        _add_list(page, "### Skipped", [_skipped_line(state, task) for task in skipped])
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


def _skipped_line(state: State, task: Task) -> Line:
    skip = tasks.outcome(task)
    return f"{_named(state, task)} (skipped: {inline(state.body(skip).text(), 30)})", skip


def _render_stuck_report(run: Run) -> Page:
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
    _add_list(page, "## Error Details", details)
    page.heading("## Error Output")
    if shown := next((key for key in told[::-1] if output(state.body(key))), None):
        _add_output(page, state, shown)
    else:
        page.add("None was recorded.")
    steps = sorted(map(state.event, task["looked_into"] + told), key=lambda event: (event.clock, event.id))
    investigated: list[Line] = [
        (f"{inline(attempt_summary(body, 60))} ({wording.who_said(step)})", step.id)
        for step in steps
        if (body := state.body(step.id)).text() or output(body)
    ]
    _add_list(page, "## Investigation Done", investigated, numbered=True)
    if fix := recommended_fix(state, task):
        page.section("## Recommended Fix", state.body(fix).optional("fix"), fix)
    else:
        page.heading("## Recommended Fix")
        page.add(f'None yet. To give one: `handoff task fail {label} --fix "…"`')
    files = dict.fromkeys(state.body(task["id"]).texts("files"), task["id"])
    for key in told:
        body = state.body(key)
        files |= dict.fromkeys([*map(wording.pin_label, body.parts("pins")), *body.texts("changed")], key)
    _add_list(page, "## Files Involved", [(code(path, 20), source) for path, source in files.items()])


def _named(state: State, task: Task) -> str:
    return f"{task['label']}: {inline(state.body(task['id']).text(), 20)}"


def _remark(state: State, task: Task) -> str:
    return "STUCK, see stuck-report.md" if task["status"] == tasks.STUCK else standing(state, task)


def _render_next_session(run: Run) -> Page:
    """Render what the run's latest session leaves for the next, which depends on how it ended."""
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
    _add_list(page, "## Current State", _current_state(run))
    if run.status == "completed":
        _add_completion_report(page, run)
    elif session and ended and ended["reason"] in ("context_limit", "died"):
        _add_unfinished_work(page, run, session)
    if session and ended and ended["reason"] == "error":
        _add_error(page, run, session, ended["event"], work)
    _add_list(page, "## Key Decisions Made", [_entry_line(run, entry) for entry in _live(run, "decision")])
    _add_list(page, "## Files Modified This Session", _modified(run, work))
    _add_list(page, "## Gotchas / Learnings", _learnings(run))
    _add_list(page, "## Next Steps", _next_steps(run), numbered=True)
    _add_list(page, "## Code References", _references(run, work))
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
    _add_list(page, "## Summary", summary + [_skipped_line(state, task) for task in run.having(tasks.SKIPPED)])
    _add_list(page, "## Changes", _modified(run, [tasks.outcome(task) for task in done]))
    _add_list(page, "## Verification Results", [_completed_line(state, task) for task in done])


def _add_unfinished_work(page: Page, run: Run, session: Member) -> None:
    state = run.state
    done = [_completed_line(state, TASKS.of(state, key)) for key in session["completed"]]
    _add_list(page, "## What Was Done", done + _last_actions(run, session))
    remains: list[Line] = [(_with_standing(run, task), task["id"]) for task in run.next_up]
    _add_list(page, "## What Remains", _at_most(remains, _SHOWN, "`handoff task list`"))
    begun = [task for task in run.having(tasks.IN_PROGRESS, tasks.STUCK) if task["session"] == session["key"]]
    _add_list(
        page, "## Unfinished Files", _modified(run, [k for t in begun for k in (t["start"], *t["attempts"]) if k])
    )


def _add_error(page: Page, run: Run, session: Member, ending: str, work: list[str]) -> None:
    state = run.state
    page.heading("## Error Details")
    if summary := state.body(ending).optional("summary"):
        page.extend(block(summary), ending)
    failures = [event for event in map(state.event, work) if event.type == "task-fail"]
    for failure in failures[-1:]:
        label = TASKS.of(state, failure.refs["target"])["label"]
        said = inline(attempt_summary(state.body(failure.id), 40))
        page.paragraph(f"The last failed attempt, at {label}: {said}", failure.id)
        _add_output(page, state, failure.id)
    if not summary and not failures:
        page.add("None were given.")
    if actions := _last_actions(run, session):
        _add_list(page, "### Last Actions", actions)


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
    return f"{inline(body.text(), 40)}{because} {signature(run.state, entry)}{doubt}", entry["id"]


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
        (f"{inline(state.body(seam['id']).text('next'), 80)} {signature(state, seam)}", seam["id"])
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
