"""What is said when a session ends: progress, where the state is, how to go on, and a commit message to use."""

from collections.abc import Iterator
from typing import Any

from projections.bodies import Body
from projections.rules import sessions, task_runs, tasks
from projections.rules.session_records import Session
from projections.rules.tasks import TASKS
from projections.state.state import State
from projections.text import clip
from projections.views.sessions import Stream
from projections.views.tasks import Run, recommended_fix, title

_SEAM = 'handoff seam --goal "…" --stopped "…" --next "…"'
_LISTED = 10


def closing(state: State, key: str, now: str, tasks_folder: str) -> dict[str, Any]:
    session, record = sessions.find(state, key), task_runs.current(state)
    run = Run(state) if record and (record["unfinished"] or task_runs.member(state, record, key)) else None
    seam = Stream(state, key).seam
    handed = state.body(seam["id"]) if seam else Body(None)
    ending = state.body(session["ended"]["event"]) if session["ended"] else Body(None)
    return {
        "session": key,
        "reason": session["ended"]["reason"] if session["ended"] else None,
        "progress": run.progress if run else clip(handed.optional("stopped"), 30) or None,
        "state": f"{tasks_folder}/next-session.md".removeprefix("./") if run else "HANDSHAKE.md",
        "command": _way_on(state, run, now),
        "lacks": list(_lacks(state, session, run, handed, ending)),
        "commit_message": _commit_message(state, key, run, handed, ending),
    }


def tell(facts: dict[str, Any]) -> str:
    lines = [f"Session {facts['session']} " + (f"ended: {facts['reason']}." if facts["reason"] else "is open.")]
    lines += [f"Progress: {facts['progress']}"] * bool(facts["progress"])
    lines += [f"State: {facts['state']}", f"To go on: {facts['command']}"]
    if facts["lacks"]:
        lines += ["The handoff still lacks:", *(f"- {lack}" for lack in facts["lacks"])]
    if facts["commit_message"]:
        lines.append("A commit message, if you want one:")
        lines += [f"  {line}".rstrip() for line in facts["commit_message"].split("\n")]
    return "\n".join(lines)


def _way_on(state: State, run: Run | None, now: str) -> str:
    if run and (free := tasks.available(state, now)):
        return f"handoff resume && handoff task start {tasks.command_name(free[0])}"
    if run and (stuck := run.having(tasks.STUCK)):
        return f"handoff show stuck-report.md && handoff task reopen {tasks.command_name(stuck[0])}"
    return "handoff resume"


def _lacks(state: State, session: Session, run: Run | None, handed: Body, ending: Body) -> Iterator[str]:
    ended = session["ended"]
    own = [task for task in run.tasks if task["session"] == session["key"]] if run else []
    held = [task["label"] for task in own if task["status"] == tasks.IN_PROGRESS]
    if held and not handed.fields:
        yield f"where {', '.join(held[:_LISTED])} stopped: {_SEAM}"
    elif (ended and ended["unfinished"]) or session["active"]:
        yield f"a seam for the latest work: {_SEAM}"
    stuck = [task for task in own if task["status"] == tasks.STUCK]
    for task in stuck[:_LISTED]:
        if not recommended_fix(state, task):
            yield f'a recommended fix for {task["label"]}: handoff task fail {tasks.command_name(task)} --fix "…"'
    failed = ended and ended["reason"] == "error"
    if failed and not ending.optional("summary") and not any(t["attempts"] for t in own):
        yield 'what the error was: handoff note "…"'


def _commit_message(state: State, key: str, run: Run | None, handed: Body, ending: Body) -> str | None:
    joined = run.session(key) if run else None
    summary = ending.optional("summary") or handed.optional("done") or handed.optional("goal")
    if not (run and joined):
        if not summary:
            return None
        progress, following = handed.optional("stopped") or summary, handed.optional("next") or "none stated"
        return f"{clip(summary, 10)}\n\nProgress: {clip(progress, 30)}\nNext: {clip(following, 30)}"
    done = [TASKS.of(state, task_id) for task_id in joined["completed"]]
    subject = state.body(done[0]["id"]).text() if len(done) == 1 else summary or run.feature or "Work on the task list"
    listed = "".join(f"- {title(state, task)}\n" for task in done[-_LISTED:]) + "\n" if done[1:] else ""
    following = title(state, run.next_up[0]) if run.next_up else clip(handed.optional("next"), 30) or "nothing left"
    return f"{clip(subject, 10)}\n\n{listed}Progress: {run.progress}\nNext: {following}"
