"""The readers for the five files of a task run. `join_run` then joins what they found."""

import re
from dataclasses import replace
from typing import Any

import orjson
import yaml

from handoff_ledger.importers.found import (
    FoundClaim,
    FoundDecision,
    FoundFile,
    FoundHandoff,
    FoundSession,
    FoundTask,
    FoundText,
)
from handoff_ledger.importers.parse.sections import read_sheet, take_fields
from handoff_ledger.importers.parse.source import SourceFile, quoted
from handoff_ledger.importers.parse.vocabulary import name, words

_STUCK_TITLES = ("error details", "error output", "investigation done", "recommended fix", "files involved")
_OWN_TITLES = ("key decisions made", "files modified this session", "gotchas learnings", "code references")
TITLES = (*_STUCK_TITLES, *_OWN_TITLES, "current state", "next steps")
_STATUSES = ("pending", "in_progress", "done", "skipped", "stuck")
_REASONS = ("task_completed", "context_limit", "error", "user_interrupt", "died")
_DEEPEST = 20
_LONGEST_YAML = 256 * 1024


def read_task_file(source: SourceFile) -> FoundFile | None:
    readers = {"tasks json": _tasks, "state yaml": _state, "state yml": _state, "stuck report md": _stuck_report}
    return (readers | {"progress md": _progress}).get(words(source.path.name), _next_session)(source)


def _tasks(source: SourceFile) -> FoundFile | None:
    try:
        data = orjson.loads(source.text)
    except orjson.JSONDecodeError as error:
        return _unread(source, f"It is not valid JSON ({error.msg}, line {error.lineno})")
    if not isinstance(data, dict) or not isinstance(data.get("tasks"), list):
        return _unread(source, 'It has no list of "tasks"')
    tasks: dict[str, FoundTask] = {}
    for place, task in enumerate(data["tasks"], 1):
        text = isinstance(task, dict) and (_text(task, "name", source) or _text(task, "description", source))
        label = text and (_text(task, "id", source) or f"task-{place}").lower()
        if not text or not label or label in tasks:
            source.warn(f"Task {place} has no name or repeats an id, and is kept only in the original file.")
            continue
        status = _text(task, "status", source) or "pending"
        known = "done" if words(status) == "completed" else words(status).replace(" ", "_")
        if known not in _STATUSES:
            source.warn(f"The status {quoted(status)} is not a known one, so {quoted(label)} is pending.")
        tasks[label] = FoundTask(
            author=_text(task, "agent", source),
            date=source.date(_text(task, "completed_at", source) or ""),
            label=label,
            text=text,
            status=known if known in _STATUSES else "pending",
            feature=_text(data, "feature", source),
            description=_text(task, "description", source),
            files=_texts(task, "files", source),
            depends_on=tuple(other.lower() for other in _texts(task, "dependencies", source)),
            verify=_text(task, "verification_command", source),
            started=source.date(_text(task, "started_at", source) or ""),
            evidence=_text(task, "evidence", source),
            attempts=task["attempts"] if isinstance(task.get("attempts"), int) else 0,
        )
    for task in tasks.values():
        for other in (other for other in task.depends_on if other not in tasks):
            source.warn(f"{quoted(task.label)} depends on {quoted(other)}, which is not among the tasks.")
    return FoundFile(path=source.path, kind="tasks", tasks=tuple(tasks.values()))


def _state(source: SourceFile) -> FoundFile | None:
    if len(source.text) > _LONGEST_YAML:
        return _unread(source, "It is over 256 KiB")
    try:
        depth = 0
        for event in yaml.parse(source.text, Loader=yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST or isinstance(event, yaml.AliasEvent):
                return _unread(source, "It is nested too deeply" if depth > _DEEPEST else "It uses YAML aliases")
        data = yaml.load(source.text, Loader=yaml.BaseLoader)  # builds only strings, lists and mappings
    except (yaml.YAMLError, ValueError, OverflowError):
        return _unread(source, "It is not valid YAML")
    history = data.get("session_history") if isinstance(data, dict) else None
    if not isinstance(history, list) or not all(isinstance(session, dict) for session in history):
        return _unread(source, 'It has no list of sessions under "session_history"')
    sessions = []
    for place, session in enumerate(history, 1):
        reason = words(_text(session, "reason", source) or "").replace(" ", "_")
        if reason and reason not in _REASONS:
            source.warn(f"The reason {quoted(reason)} is not a known one, so session {place} has no ending.")
        found = FoundSession(
            name=_text(session, "session_id", source) or str(place),
            author=_text(session, "agent", source),
            date=source.date(_text(session, "started_at", source) or ""),
            ended=source.date(_text(session, "ended_at", source) or ""),
            reason=reason if reason in _REASONS else None,
            tasks=tuple(label.lower() for label in _texts(session, "tasks_completed", source)),
        )
        sessions.append(found)
    return FoundFile(path=source.path, kind="tasks", sessions=tuple(sessions))


def _progress(source: SourceFile) -> FoundFile | None:
    if not re.search(r"(?i)progress\W{1,5}\d+/\d+ tasks", source.text):
        return None
    ticks = re.findall(r"(?im)^[^\w\n]{0,8}(?:\d+[.)] )?\[([ x])\] \W{0,2}([\w-]{1,40})\W{0,2}:", source.text)
    notes = (FoundTask(label=label.lower(), status="done" if tick.strip() else "open") for tick, label in ticks)
    return FoundFile(path=source.path, kind="tasks", task_notes=tuple(notes))


def _stuck_report(source: SourceFile) -> FoundFile | None:
    sheet = read_sheet(source, _STUCK_TITLES)
    fields, _ = take_fields(sheet.parts.get("error details", ()), ("task", "attempts"))
    label, attempts = re.search(r"[\w-]+", fields.get("task", "")), re.search(r"\d{1,4}", fields.get("attempts", ""))
    if not label:
        return FoundFile(path=source.path, kind="tasks")
    output = [line for line in sheet.parts.get("error output", ()) if not line.text.lstrip().startswith(("```", "~~~"))]
    note = FoundTask(
        label=label[0].lower(),
        status="stuck",
        attempts=int(attempts[0]) if attempts else 0,
        evidence="\n".join(line.text for line in output).strip() or None,
        findings=sheet.items("investigation done"),
        fix=sheet.text("recommended fix"),
    )
    return FoundFile(path=source.path, kind="tasks", task_notes=(note,))


def _next_session(source: SourceFile) -> FoundFile | None:
    known = (*_OWN_TITLES, "current state", "next steps")
    titles = source.titles_among(known)
    repeats = len(titles) > len({*titles})
    is_named = "next session" in words(source.path.stem)
    if not is_named or repeats or "next steps" not in titles or len({*_OWN_TITLES} & {*titles}) < 2:
        return None
    sheet = read_sheet(source, known, ("author", "date"))
    author, date = name(sheet.value("author")), source.date(sheet.value("date"))
    source.warn_of_missing({"author": author})
    reasoned = (re.split(r"(?i),? because |\s[-–—]\s", text, maxsplit=1) for text in sheet.items("key decisions made"))
    references = sheet.text("code references")
    handoff = FoundHandoff(
        author=author,
        date=date,
        state=sheet.text("current state"),
        next=sheet.text("next steps"),
        files=sheet.text("files modified this session"),
        decisions=tuple(FoundDecision(text=text, because="".join(why) or None) for text, *why in reasoned),
        other=(*sheet.other, *([FoundText(title="Code References", text=references)] if references else [])),
    )
    gotchas = sheet.items("gotchas learnings")
    claims = tuple(FoundClaim(author=author, date=date, text=text, section="own") for text in gotchas)
    return FoundFile(path=source.path, kind="handoff", handoffs=(handoff,), claims=claims)


def _unread(source: SourceFile, cause: str) -> FoundFile:
    source.warn(f"{cause}, so nothing was taken from it. Correct it and import it again.")
    return FoundFile(path=source.path, kind="unknown")


def _text(mapping: dict[str, Any], key: str, source: SourceFile) -> str | None:
    value = mapping.get(key)
    if isinstance(value, dict | list):
        source.warn(f'"{key}" should be text, and is kept only in the original file.')
        return None
    return None if value in (None, "null", "~") else str(value).encode(errors="replace").decode().strip() or None


def _texts(mapping: dict[str, Any], key: str, source: SourceFile) -> tuple[str, ...]:
    values = mapping[key] if isinstance(mapping.get(key), list) else [mapping.get(key)]
    return tuple(filter(None, (_text({key: value}, key, source) for value in values)))


def join_run(files: list[FoundFile]) -> list[FoundFile]:
    """The tasks gain their sessions and failures, and next-session.md the date of the last session."""
    listing = next((file for file in files if file.tasks), None)
    sessions = tuple(session for file in files if file.kind == "tasks" for session in file.sessions)
    date = (sessions[-1].ended or sessions[-1].date) if sessions else None
    tasks = {task.label: task for task in listing.tasks} if listing else {}
    joined = []
    for file in files:
        warnings = list(file.warnings)
        if file.task_notes and not listing:
            warnings.append("No tasks.json was read with it, so it gives no tasks. Import the whole folder.")
        for note in file.task_notes if listing else ():
            task = tasks.get(note.label)
            if task is None:
                warnings.append(f"{file.path.name} has {quoted(note.label)}, which tasks.json lacks.")
            elif task.status == "done" if note.status == "open" else task.status != note.status:
                warnings.append(
                    f"{file.path.name} has {note.label} {note.status} while tasks.json has it {task.status}. "
                    "tasks.json holds."
                )
            elif note.status == "stuck":
                tasks[note.label] = replace(
                    task, attempts=note.attempts, evidence=note.evidence, findings=note.findings, fix=note.fix
                )
        if file.kind == "tasks" and listing:
            file = replace(file, sessions=())
        elif date and "next session" in words(file.path.stem):
            handoffs = tuple(replace(handoff, date=handoff.date or date) for handoff in file.handoffs)
            claims = tuple(replace(claim, date=claim.date or date) for claim in file.claims)
            file = replace(file, handoffs=handoffs, claims=claims)
        joined.append(replace(file, warnings=tuple(warnings)))
    return [
        replace(file, tasks=tuple(tasks.values()), sessions=sessions) if listing and file.path == listing.path else file
        for file in joined
    ]
