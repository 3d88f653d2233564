"""The five files of a task run. The two that programs read are made here."""

import re

import orjson

from projections.documents.markdown import yaml_value
from projections.documents.page import Page
from projections.documents.tasks_next_session import render_next_session
from projections.documents.tasks_progress import render_progress, render_stuck_report
from projections.rules import tasks
from projections.state.state import State
from projections.views.tasks import Run, describe, stuck_reason

_SESSIONS_SHOWN = 50
# JSON lets these stand as they are. A terminal would obey some, and YAML forbids others.
_UNSAFE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff]")


def render_task_file(state: State, which: str, now: str) -> Page:
    renderers = {
        "tasks": _render_json,
        "state": _render_yaml,
        "progress": render_progress,
        "next-session": render_next_session,
        "stuck-report": render_stuck_report,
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
        last = (run.state.newest(f"history/{task['id']}", 1) or [task["id"]])[0]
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
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)
