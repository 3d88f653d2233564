"""Reading the five files as their users do."""

import json
import re

import yaml


def text(root, name):
    return (root / ".handoff/tasks" / name).read_text("utf-8")


def listed(root):
    return {task["id"]: task for task in json.loads(text(root, "tasks.json"))["tasks"]}


def statuses(root):
    return {label: task["status"] for label, task in listed(root).items()}


def state(root):
    return yaml.safe_load(text(root, "state.yaml"))


def under(root, name, heading):
    return re.search(rf"^#+ {re.escape(heading)}\n(.*?)(?=^#+ |^<!--)", text(root, name), re.S | re.M)[1].strip()


def headings(root, name):
    return re.findall("^#+ (.*)", text(root, name), re.M)


def assert_agree(root):
    tasks, summary = listed(root), state(root)

    def having(*wanted):
        return {label for label, task in tasks.items() if task["status"] in wanted}

    def labels(heading, box):
        return set(re.findall(rf"^- \[{box}\] (task-\d+):", under(root, "progress.md", heading), re.M))

    done, stuck, left = having("done"), having("stuck"), having("pending", "in_progress", "stuck")
    progress = f"Progress: {len(done)}/{len(tasks)} tasks complete ({100 * len(done) // len(tasks)}%)"
    assert f"\n## {progress}" in text(root, "progress.md") and f"\n- {progress}" in text(root, "next-session.md")
    assert (labels("Completed", "x"), labels("Next Up", " ")) == (done, left)
    assert all(bool(task["evidence"]) == bool(task["completed_at"]) == (key in done) for key, task in tasks.items())
    assert summary["status"] == ("stuck" if stuck else "in_progress" if left else "completed")
    assert summary["current_task"] in (left or {None})
    assert re.search(rf"^- Next task: {summary['current_task'] or 'none'}\b", text(root, "next-session.md"), re.M)
    assert ("ALL TASKS COMPLETE" in headings(root, "next-session.md")) == (not left)
    assert bool(summary["stuck_reason"]) == bool(summary["stuck_report"]) == bool(stuck)
    assert sorted(label for past in summary["session_history"] for label in past["tasks_completed"]) == sorted(done)
    if stuck or (root / ".handoff/tasks/stuck-report.md").exists():
        report = text(root, "stuck-report.md")
        assert set(re.findall(r"^- Task: (task-\d+)", report, re.M)) == stuck
        assert ("\nNothing is stuck" in report) == (not stuck)
