"""Reads GitHub Copilot CLI's events.jsonl."""

import re
from pathlib import Path

from handoff_ledger.transcripts.builder import TurnBuilder, failure_of
from handoff_ledger.transcripts.changes import added_in_diff, edits_asked
from handoff_ledger.transcripts.lines import LinesTranscript
from handoff_ledger.transcripts.turns import Edit, Transcript
from handoff_ledger.transcripts.values import Record, fields, records, text

_SHELLS = ("bash", "powershell", "local_shell")
_EDITORS = ("edit", "create", "insert", "str_replace", "str_replace_editor", "apply_patch")
# The host has over 150 types of event, so a type counts as known if its family is.
_FAMILIES = "abort agent assistant command hook mcp model permission sandbox session skill subagent system tool user"
_KNOWN = frozenset(_FAMILIES.split())
_EXIT = re.compile(r"\n?<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,10})>\s*$")
_RUNNING = re.compile(r"<command [^<>]*?(?:shell|session)Id: ([\w-]+)")


def opened(path: Path, first: Record) -> list[Transcript]:
    data = fields(first.get("data"))
    context = fields(data.get("context"))
    session = text(data.get("sessionId")) or path.parent.name
    transcript = Copilot(path, session, identity=text(first.get("id")), folder=text(context.get("cwd")))
    transcript.branch = text(context.get("branch"))
    return [transcript]


class Copilot(LinesTranscript):
    host = "copilot"

    def read(self, record: Record, turn: TurnBuilder) -> bool:
        kind, data = text(record.get("type")), fields(record.get("data"))
        if kind == "tool.execution_start":
            _call(data, turn)
        elif kind == "tool.execution_complete":
            _result(data, turn)
        elif kind == "system.notification":
            notice = fields(data.get("kind"))
            if call := turn.notes.get(text(notice.get("shellId"))):
                turn.result(call, notice.get("exitCode"), "")
        # A sub-agent's records lie among the session's. Its steps count, and its words do not.
        elif not (record.get("agentId") or data.get("parentToolCallId")):
            _own(kind, data, turn)
        return kind.partition(".")[0] in _KNOWN


def _own(kind: str, data: Record, turn: TurnBuilder) -> None:
    match kind:
        case "user.message":
            is_injected = text(data.get("source")).startswith(("skill", "agent", "system", "hook"))
            turn.user(text(data.get("content")), is_typed=not (is_injected or data.get("isAutopilotContinuation")))
        case "assistant.message":
            turn.say(text(data.get("content")))
            if data.get("toolRequests"):
                turn.working()
        case "session.task_complete":
            turn.say(text(data.get("summary")))
        case "session.compaction_complete" if data.get("success"):
            turn.compacted()
        case "session.error":
            turn.fail(failure_of([data.get("errorType"), data.get("statusCode"), data.get("message")]))
        case "abort":
            turn.fail("limit" if "limit" in text(data.get("reason")) else "interrupt")
        case "session.resume":
            turn.close()
            turn.working()
            _place(fields(data.get("context")), turn)
        case "session.context_changed":
            _place(data, turn)


def _place(context: Record, turn: TurnBuilder) -> None:
    turn.place(text(context.get("cwd")), text(context.get("branch")))


def _call(data: Record, turn: TurnBuilder) -> None:
    call, name, given = text(data.get("toolCallId")), data.get("toolName"), data.get("arguments")
    if name in _SHELLS:
        turn.command(call, text(fields(given).get("command")))
    elif name in _EDITORS and fields(given).get("command") != "view":
        turn.propose(call, edits_asked(given))
    else:
        turn.working()
        # A later call reads what a command that was left running has printed.
        if name in ("read_bash", "read_powershell"):
            shell = text(fields(given).get("shellId") or fields(given).get("sessionId"))
            turn.notes[f"read {call}"] = turn.notes.get(shell, "")


def _result(data: Record, turn: TurnBuilder) -> None:
    call, result = text(data.get("toolCallId")), fields(data.get("result"))
    call = turn.notes.pop(f"read {call}", "") or call
    if turn.is_edit(call):
        turn.settle(call, data.get("success") is True, _made_edits(data, text(result.get("detailedContent"))))
    elif turn.is_command(call):
        output = text(result.get("content")) or text(fields(data.get("error")).get("message"))
        status = fields(data.get("shellExecution")).get("exitCode")
        if found := _EXIT.search(output, max(0, len(output) - 300)):
            output, status = output[: found.start()], int(found[1])
        elif status is None and (running := _RUNNING.search(output[-1000:])):
            turn.notes[running[1]] = call
        turn.result(call, status, output)
    else:
        turn.working()


def _made_edits(data: Record, diff: str) -> list[Edit]:
    """Take the edit from the host's own diff, which has whole lines where the call may have had part of one."""
    files = records(data.get("fileEdits"))
    if len(files) != 1 or "\n@@" not in diff:
        return []
    return [Edit(text(files[0].get("path")), added_in_diff(diff))]
