"""Reads Claude Code's transcripts."""

import re
from itertools import islice
from pathlib import Path

from handoff_ledger.transcripts.builder import TurnBuilder, failure_of
from handoff_ledger.transcripts.changes import edits_asked
from handoff_ledger.transcripts.lines import LinesTranscript, read_lines
from handoff_ledger.transcripts.turns import Edit, Transcript
from handoff_ledger.transcripts.values import Record, fields, joined, records, text

_SHELLS = ("Bash", "PowerShell")
_EDITORS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_OTHER_TYPES = """
agent-color agent-name agent-setting ai-title api-request api-request-blob api-request-route
api-request-shape atis-latch call-started cost-state custom-title file-history-delta tools-used
file-history-snapshot last-prompt mode permission-mode pr-link queue-operation summary tag worktree-state
"""
_KNOWN = frozenset(_OTHER_TYPES.split())
_EXIT = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})\b\n?")
_SESSION_FILE = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TASK_END = (
    r"<task-id>([^<]+)</task-id>(?s:.{0,2000}?)<summary>Background command .*exit code:? (-?\d{1,10})\)?</summary>"
)
_BACKGROUND = re.compile(r"Command [^\n]{0,100}?background[^\n]{0,30}?ID: (\w+)")


def opened(path: Path, first: Record) -> list[Transcript]:
    session = text(first.get("sessionId")) or text(first.get("session_id")) or path.stem
    subagent = (text(first.get("agentId")) or "subagent") if first.get("isSidechain") is True else ""
    # A session that was forked, or began with a plan, starts with records that carry the earlier session's id.
    if not subagent and _SESSION_FILE.fullmatch(path.stem):
        session = path.stem
    elif not subagent:
        early = (record for _, _, record in islice(read_lines(path), 50) if record)
        answers = (record for record in early if record.get("type") == "assistant")
        session = text(next(answers, first).get("sessionId")) or session
    identity = subagent + text(first.get("uuid"))
    return [Claude(path, session, identity=identity, folder=text(first.get("cwd")), subagent=subagent)]


class Claude(LinesTranscript):
    host = "claude"

    def read(self, record: Record, turn: TurnBuilder) -> bool:
        kind = record.get("type")
        if kind in ("assistant", "user"):
            # Early versions wrote a sub-agent's records among the session's. Its steps count, and its words do not.
            is_own = bool(self.subagent) or not record.get("isSidechain")
            if kind == "assistant":
                _assistant(record, turn, is_own)
            else:
                _user(record, turn, is_own, is_typed=not self.subagent)
            if is_own:
                turn.place(text(record.get("cwd")), text(record.get("gitBranch")))
        elif kind == "system":
            if record.get("subtype") == "compact_boundary":
                turn.compacted()
        elif kind == "attachment":
            attachment = fields(record.get("attachment"))
            if attachment.get("type") == "queued_command":
                self._queued(attachment, turn)
        else:
            return kind == "progress" or text(kind) in _KNOWN
        return True

    def _queued(self, attachment: Record, turn: TurnBuilder) -> None:
        """Take a message that arrived while the agent was working."""
        words = joined(attachment.get("prompt"))
        if words.startswith("<task-notification>"):
            _background_end(words, turn)
        elif attachment.get("commandMode") == "prompt" and not self.subagent:
            turn.user(words, is_typed=_is_human(attachment))


def _is_human(record: Record) -> bool:
    return not record.get("isMeta") and fields(record.get("origin")).get("kind") in (None, "human")


def _assistant(record: Record, turn: TurnBuilder, is_own: bool) -> None:
    message = fields(record.get("message"))
    content = message.get("content")
    if record.get("isApiErrorMessage"):
        if is_own:
            turn.fail(failure_of([record.get("error"), record.get("apiErrorStatus"), joined(content)]))
        return
    if message.get("model") == "<synthetic>":
        return
    if is_own and (words := joined(content)):
        turn.say(words)
    for block in records(content):
        if block.get("type") == "tool_use":
            call, name, given = text(block.get("id")), block.get("name"), fields(block.get("input"))
            if name in _SHELLS:
                turn.command(call, text(given.get("command")))
            elif name in _EDITORS:
                turn.propose(call, edits_asked(given))
            elif name in ("Task", "Agent"):
                turn.delegate()
            else:
                turn.working()


def _user(record: Record, turn: TurnBuilder, is_own: bool, *, is_typed: bool) -> None:
    content = fields(record.get("message")).get("content")
    results = [block for block in records(content) if block.get("type") == "tool_result"]
    for block in results:
        _result(block, fields(record.get("toolUseResult")) if len(results) == 1 else {}, turn)
    if not is_own or not (words := joined(content)):
        return
    if words.startswith("[Request interrupted by user"):
        turn.fail("interrupt")
    elif record.get("isCompactSummary"):
        turn.compacted()
    elif words.startswith("<task-notification>"):
        _background_end(words, turn)
    elif not words.startswith("<bash-input>"):
        turn.user(words, is_typed=is_typed and not results and _is_human(record))


def _result(block: Record, details: Record, turn: TurnBuilder) -> None:
    call, has_failed = text(block.get("tool_use_id")), bool(block.get("is_error"))
    if turn.is_edit(call):
        turn.settle(call, not has_failed, _made_edit(details))
    elif turn.is_command(call):
        output = joined(block.get("content"))
        if has_failed:
            found = _EXIT.match(output)
            turn.result(call, int(found[1]) if found else None, output[found.end() :] if found else output)
        # A sub-agent's results have no details, only text.
        elif task := text(details.get("backgroundTaskId")) or ((found := _BACKGROUND.match(output)) and found[1]):
            turn.notes[task] = call
            turn.result(call, None, "")
        else:
            turn.result(call, None if details.get("interrupted") else 0, output)
    else:
        turn.working()
        # BashOutput, and later TaskOutput, report on a command that was left running.
        report = fields(details.get("task")) or details
        if asked := turn.notes.get(text(report.get("task_id") or report.get("shellId"))):
            turn.result(asked, report.get("exitCode"), text(report.get("output") or report.get("stdout")))


def _made_edit(details: Record) -> list[Edit]:
    """Take the edit from the host's own diff, which has whole lines where the call may have had part of one."""
    path, hunks = text(details.get("filePath")), records(details.get("structuredPatch"))
    if not (path and hunks):
        return []
    lines = [line for hunk in hunks if isinstance(hunk.get("lines"), list) for line in hunk["lines"]]
    return [Edit(path, tuple(line[1:] for line in lines if text(line).startswith("+")))]


def _background_end(words: str, turn: TurnBuilder) -> None:
    if (found := re.search(_TASK_END, words)) and found[1] in turn.notes:
        turn.result(turn.notes[found[1]], int(found[2]), "")
