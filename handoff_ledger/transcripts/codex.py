"""Reads Codex's transcripts.

Most things are in one twice: as a `response_item`, which is what the model saw, and as an event. Prompts and messages
are taken from the events, since the items also hold injected text and summaries. Commands and edits are taken from
both, since each release keeps other events.
"""

import re
import shlex
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import cast

from handoff_ledger.transcripts.builder import TurnBuilder, failure_of
from handoff_ledger.transcripts.changes import added_in_diff, edits_in_patch, lines_of
from handoff_ledger.transcripts.lines import LinesTranscript, parsed, read_lines
from handoff_ledger.transcripts.turns import Edit, Failure, Transcript
from handoff_ledger.transcripts.values import Record, fields, joined, text

_SHELLS = ("exec_command", "shell", "shell_command", "container.exec", "local_shell")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_OTHER_TYPES = (
    *("agent_message", "compaction", "ghost_snapshot", "image_generation_call", "reasoning", "session_meta"),
    *("token_usage_record", "tool_search_call", "tool_search_output", "web_search_call", "world_state"),
)
_OPENING_LINES = 100
_STATUS = re.compile(
    r"^(?:(?:Process exited with code|Exit code:) (-?\d{1,10})|Process running with session ID (\d+))$", re.MULTILINE
)
_SHELL_PATCH = re.compile(r"\s*(?:cd (\S+) *&& *)?apply_?patch\b")
_SCRIPT_COMMAND = (
    r"""tools\.(?:exec_command|shell_command)\(\s*\{[^{}]{0,500}?\b(?:cmd|command)["']?\s*:\s*"""
    r"""("(?:[^"\\]|\\.|(?!))*+"|'(?:[^'\\]|\\.|(?!))*+'|`(?:[^`\\]|\\.|(?!))*+`)"""
)
_EDITOR_CONTEXT = ("# Context from my IDE setup", "# Files mentioned by the user", "# In app browser")


def opened(path: Path, first: Record) -> list[Transcript]:
    transcript = Codex(path, fields(first.get("payload")) or first)
    # A file can go on from a place in another file, and its positions are its own.
    transcript.identity += f" {first['ordinal']}" if first.get("ordinal") else ""
    return [transcript]


def _folder_told(path: Path) -> str:
    """Find the folder in the opening messages, the only place where Codex's first releases named it."""
    for _, _, record in islice(read_lines(path), 6):
        if found := re.search("<cwd>(.+)</cwd>", joined(fields(record).get("content"))):
            return found[1]
    return ""


class Codex(LinesTranscript):
    host = "codex"

    def __init__(self, path: Path, header: Record) -> None:
        thread = text(header.get("id"))
        source = fields(header.get("source")).get("subagent")
        spawn = fields(fields(source).get("thread_spawn"))
        parent = text(header.get("parent_thread_id")) or text(spawn.get("parent_thread_id"))
        role = text(spawn.get("agent_role")) or text(source) or text(fields(source).get("other")) or thread
        session = text(header.get("session_id")) or parent or thread or path.stem
        folder = text(header.get("cwd")) or _folder_told(path)
        super().__init__(path, session, identity=thread, folder=folder, subagent=role if source or parent else "")
        self.branch = text(fields(header.get("git")).get("branch"))
        self._is_fork = bool(header.get("forked_from_id"))
        own_from = header.get("subagent_history_start_ordinal")
        self._own_from = own_from if isinstance(own_from, int) else 0

    def read(self, record: Record, turn: TurnBuilder) -> bool:
        kind, payload = record.get("type"), record.get("payload")
        if not isinstance(payload, dict):
            return self._item(record, turn) or "record_type" in record or "instructions" in record
        if self._is_fork and self._is_inherited(record, payload, turn):
            return True
        if kind == "response_item":
            return self._item(payload, turn)
        if kind == "event_msg":
            self._event(payload, turn)
        elif kind == "turn_context":
            turn.place(text(payload.get("cwd")))
        elif kind == "compacted":
            turn.compacted()
        else:
            return kind in _OTHER_TYPES
        return True

    def _is_inherited(self, record: Record, payload: Record, turn: TurnBuilder) -> bool:
        """Whether a record is a fork's copy of its parent's turns. A version 7 UUID sorts by time, which tells."""
        if payload.get("type") == "task_started":
            turn.close()
            if (turn_id := text(payload.get("turn_id")))[14:15] == "7" and turn_id[:13] < self.identity[:13]:
                turn.notes["inherited"] = turn_id
        ordinal = record.get("ordinal")
        return "inherited" in turn.notes or (isinstance(ordinal, int) and ordinal < self._own_from)

    @cached_property
    def _has_events(self) -> bool:
        """Whether the file has events. The first releases wrote none, and some tools strip them from a copy."""
        for _, _, record in islice(read_lines(self.path), _OPENING_LINES):
            payload = fields(fields(record).get("payload", record))
            if payload.get("type") in ("user_message", "agent_message", "item_completed"):
                return True
            if payload.get("role") == "assistant" or "record_type" in payload:
                return self._is_fork
        return True

    def _item(self, item: Record, turn: TurnBuilder) -> bool:
        kind = item.get("type")
        if kind in _CALLS:
            _call(item, turn)
        elif kind in _OUTPUTS:
            output = item.get("output")
            _output(text(item.get("call_id")), joined(fields(output).get("content", output)), turn)
        elif kind != "message":
            return kind in _OTHER_TYPES
        elif item.get("role") == "user":
            turn.user(joined(item.get("content")), is_typed=not (self._has_events or self.subagent))
        elif item.get("role") == "assistant" and not self._has_events:
            turn.say(joined(item.get("content")))
        return True

    def _event(self, event: Record, turn: TurnBuilder) -> None:
        kind = event.get("type")
        if kind == "token_count":
            if fields(event.get("rate_limits")).get("rate_limit_reached_type"):
                turn.fail("limit")
            return
        if kind == "item_completed":
            event = fields(event.get("item"))
            kind = event.get("type")
        if kind in ("exec_command_end", "CommandExecution"):
            _command_end(event, turn)
        elif kind in ("agent_message", "AgentMessage", "Plan"):
            turn.say(joined(event.get("message") or event.get("content") or event.get("text")))
        elif kind in ("patch_apply_end", "FileChange"):
            _patch_end(event, turn)
        elif kind in ("user_message", "UserMessage"):
            words = joined(event.get("message") or event.get("content"))
            if words.lstrip().startswith(_EDITOR_CONTEXT):
                words = words.partition("## My request for Codex:")[2]
            turn.user(words, is_typed=not self.subagent)
        elif kind in ("task_started", "turn_started"):
            turn.close()
            turn.working()
        elif kind in ("task_complete", "turn_complete"):
            turn.say(text(event.get("last_agent_message")))
            _end(failure_of(event["error"]) if event.get("error") else "", turn)
        elif kind == "turn_aborted":
            _end("interrupt", turn)
        elif kind == "error":
            turn.fail(failure_of(event))


def _end(failure: Failure, turn: TurnBuilder) -> None:
    turn.notes["end"] = failure
    if failure:
        turn.fail(failure)
    else:
        turn.finish()


def _call(item: Record, turn: TurnBuilder) -> None:
    call, name = text(item.get("call_id")), item.get("name", "local_shell")
    arguments = text(item.get("arguments"))
    given = fields(parsed(arguments.encode())) if arguments else fields(item.get("action"))
    if name in _SHELLS:
        command = given.get("cmd") or given.get("command")
        line = _line(command)
        if isinstance(command, list) and command[:1] in (["apply_patch"], ["applypatch"]):
            turn.propose(call, _patched(text(command[-1]), text(given.get("workdir"))))
            return
        turn.command(call, line)
        if "*** Begin Patch" in line and (found := _SHELL_PATCH.match(line)):
            turn.propose(call, _patched(line, (found[1] or "").strip("'\""), text(given.get("workdir"))))
    elif name == "apply_patch":
        turn.propose(call, edits_in_patch(text(item.get("input")) or text(given.get("input"))))
    elif name == "spawn_agent":
        turn.delegate()
    else:
        turn.working()
        if name == "write_stdin":
            turn.notes[f"poll {call}"] = turn.notes.get(f"process {given.get('session_id')}", "")
        elif name == "exec":
            _script(call, text(item.get("input")), turn)


def _script(call: str, source: str, turn: TurnBuilder) -> None:
    """Take the commands that a JavaScript tool call spells out. They may have no event of their own."""
    literals = re.findall(_SCRIPT_COMMAND, source, re.DOTALL)
    turn.notes[f"script {call}"] = str(len(literals))
    for number, literal in enumerate(literals):
        line = text(fields(parsed(f'{{"line":{literal}}}'.encode())).get("line")) or literal[1:-1]
        turn.command(f"{call} {number}", line)
        turn.notes[f"line {line}"] = f"{call} {number}"


def _output(call: str, output: str, turn: TurnBuilder) -> None:
    notes = turn.notes
    if count := int(notes.pop(f"script {call}", 0)):
        # A script prints what it likes, so only the output of a lone command is surely that command's.
        found = re.search(r'"exit_code": ?(-?\d{1,10})\b|^Exit code: (-?\d{1,10})$', output, re.MULTILINE)
        status: object = int(found[1] or found[2]) if found and count == 1 else None
        for command in (f"{call} {number}" for number in range(count)):
            if f"ended {command}" not in notes:
                turn.result(command, status, output.partition("Output:\n")[2].lstrip("\n") if count == 1 else "")
    command = notes.pop(f"poll {call}", call)
    if turn.is_edit(call):
        notes[f"patched {call}"] = ""
        turn.settle(call, "Success. Updated the following files" in output)
    if not turn.is_command(command) or notes.get(f"ended {command}"):
        turn.working()
        return
    status, process, output = _split(output)
    output = notes.pop(f"output {command}", "") + output
    if process:
        notes[f"process {process}"], notes[f"output {command}"] = command, output[-20_000:]
    if status is not None or f"ended {command}" not in notes:
        turn.result(command, status, output)


def _split(output: str) -> tuple[object, str, str]:
    """Return a command's exit status, its process's id if it is still running, and what it printed."""
    if output.startswith("{") and (whole := parsed(output.encode())):
        return fields(whole.get("metadata")).get("exit_code"), "", text(whole.get("output"))
    if not (found := _STATUS.search(output)):
        return None, "", output
    return found[1] and int(found[1]), found[2] or "", output[found.end() :].partition("Output:\n")[2]


def _command_end(event: Record, turn: TurnBuilder) -> None:
    if event.get("source") in ("user_shell", "unified_exec_interaction"):
        return
    call = text(event.get("call_id")) or text(event.get("id"))
    if not turn.is_command(call):
        line = _line(event.get("command"))
        call = turn.notes.pop(f"line {line}", call)
        if not turn.is_command(call):
            turn.command(call, line)
    output = text(event.get("aggregated_output"))
    turn.notes[f"ended {call}"] = output[:1]
    turn.result(call, None if event.get("status") == "declined" else event.get("exit_code"), output)
    # A command that was left running can end after its turn has.
    if "end" in turn.notes:
        _end(cast(Failure, turn.notes["end"]), turn)


def _patch_end(event: Record, turn: TurnBuilder) -> None:
    call, edits = text(event.get("call_id")) or text(event.get("id")), []
    for path, change in fields(event.get("changes")).items():
        change = fields(change)
        if moved := text(change.get("move_path")):
            edits.append(Edit(path))
        if change.get("type") == "add":
            edits.append(Edit(path, tuple(lines_of(text(change.get("content"))))))
        else:
            edits.append(Edit(moved or path, added_in_diff(text(change.get("unified_diff")))))
    took_effect = bool(event.get("success", event.get("status") == "completed"))
    if turn.is_edit(call):
        turn.settle(call, took_effect, edits)
    elif took_effect and f"patched {call}" not in turn.notes:
        turn.edit(*edits)


def _line(command: object) -> str:
    """Return a command as the model wrote it, without the shell that runs it."""
    if not isinstance(command, list):
        return text(command)
    words = [*map(text, command)]
    is_shell = len(words) > 2 and re.search(r"(?i)(?:sh|powershell|cmd)(?:\.exe)?$", words[0])
    return words[-1] if is_shell and words[-2].lower() in ("-c", "-lc", "-command", "/c") else shlex.join(words)


def _patched(patch: str, *folders: str) -> list[Edit]:
    """Return a patch's edits, with each relative path taken from `folders`, the innermost first."""
    edits = edits_in_patch(patch)
    for folder in filter(None, folders):
        edits = [
            edit if re.match(r"[/\\]|[A-Za-z]:", edit.path) else Edit(f"{folder}/{edit.path}", edit.added)
            for edit in edits
        ]
    return edits
