"""Reads Gemini CLI's transcripts: JSON lines, and the single JSON document of releases before 0.39.

`$set`, `$patch` and `$rewindTo` records change what the model will be sent, not what happened, so they undo nothing.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from itertools import islice
from pathlib import Path

from handoff_ledger.transcripts.builder import TurnBuilder, failure_of
from handoff_ledger.transcripts.changes import added_in_diff, added_lines
from handoff_ledger.transcripts.lines import LinesTranscript, read_lines
from handoff_ledger.transcripts.messages import MessagesTranscript, read_document
from handoff_ledger.transcripts.turns import Edit, Transcript
from handoff_ledger.transcripts.values import Record, fields, joined, records, text, time_of

_ENDED = ("success", "error", "cancelled")
_DELEGATES = ("invoke_agent", "delegate_to_agent", "generalist")
_SUMMARY = "</state_snapshot>"
_NUDGES = ("[System: ", "System: Please continue.")
_FOOTER = re.compile(r"(Exit Code|Signal|Background PIDs|Process Group PGID): (.*)|Error: \(none\)")


def opened(path: Path, first: Record) -> list[Transcript]:
    own = text(first.get("sessionId"))
    subagent = own if first.get("kind") == "subagent" else ""
    session = path.parent.name if subagent and path.parent.parent.name == "chats" else own
    is_document = "messages" in first
    # A resumed document is copied to a file of lines, whose positions are of another kind.
    identity = f"{own} {text(first.get('startTime'))} {'document' if is_document else 'lines'}"
    reader = GeminiDocument if is_document else Gemini
    return [reader(path, session, identity=identity, folder=_folder(path, first), subagent=subagent)]


def _folder(path: Path, first: Record) -> str:
    """Find the session's folder, which no field has: beside the file, in its opening, or by `projectHash`."""
    for chats in path.parents[:2]:
        if chats.name == "chats":
            with suppress(OSError):
                return os.fsdecode(chats.with_name(".project_root").read_bytes()).strip()
    opening = [first] if "messages" in first else [record for _, _, record in islice(read_lines(path), 1, 2)]
    for record in records(opening):
        for message in records(fields(record.get("$set", record)).get("messages", [record])):
            if found := re.search(r"Workspace Directories:\*\*\n +- (.+)", joined(message.get("content"))):
                return found[1]
            for call in records(message.get("toolCalls")):
                shown, given = fields(call.get("resultDisplay")), fields(call.get("args"))
                file = text(shown.get("filePath") or given.get("file_path"))
                for separator in re.finditer(r"[/\\]", file[:1000]):
                    if sha256(file[: separator.start()].encode()).hexdigest() == first.get("projectHash"):
                        return file[: separator.start()]
    return ""


class Gemini(LinesTranscript):
    host = "gemini"

    def read(self, record: Record, turn: TurnBuilder) -> bool:
        if "id" in record:
            return _message(record, turn, is_typed=not self.subagent)
        changes = fields(record.get("$set"))
        for message in records(changes.get("messages"))[:2]:
            # The summary stays at the head of the history, and is new only when it is as old as the change.
            is_new = text(message.get("timestamp"))[:19] == text(changes.get("lastUpdated"))[:19]
            if is_new and _SUMMARY in joined(message.get("content")):
                turn.compacted()
        if "$patch" in record or "$rewindTo" in record or "messages" in changes:
            turn.notes.pop("copying", "")
            return True
        return "$set" in record or "sessionId" in record


class GeminiDocument(MessagesTranscript):
    host = "gemini"

    def messages(self, since: int) -> Iterator[tuple[object, Record]]:
        for message in records(read_document(self.path).get("messages")):
            time = time_of(message.get("timestamp"))
            yield time and round(datetime.fromisoformat(time).timestamp() * 1000), message

    def facts(self, message: Record) -> list[object]:
        """List a message's text and calls. Results are left out, since the host shortens old ones."""
        calls = records(message.get("toolCalls"))
        return [joined(message.get("content")), *([call.get("name"), call.get("args")] for call in calls)]

    def read(self, record: Record, turn: TurnBuilder) -> bool:
        turn.now(record.get("timestamp"))
        return _message(record, turn, is_typed=not self.subagent)


def _message(message: Record, turn: TurnBuilder, *, is_typed: bool) -> bool:
    kind, content = message.get("type"), message.get("content")
    if kind == "gemini":
        # The model's own text is a string. Parts are the host's filler, or its copy of an earlier message.
        if isinstance(content, str):
            turn.notes.pop("copying", "")
            turn.notes["answered"] = ""
            turn.working()
            turn.say(content)
        for call in records(message.get("toolCalls")):
            _call(call, turn)
    elif kind == "user":
        _user(message, turn, is_typed)
    elif kind == "error":
        turn.fail(failure_of(joined(content)))
    elif kind == "info" and joined(content).startswith("Request cancelled"):
        turn.fail("interrupt")
    return kind in ("gemini", "user", "error", "info", "warning")


def _user(message: Record, turn: TurnBuilder, is_typed: bool) -> None:
    content, notes = message.get("content"), turn.notes
    words = joined(content)
    is_summary = words.rstrip("`\n ").endswith(_SUMMARY)
    if is_summary:
        turn.compacted()
    # To shorten its history, the host writes what it keeps again under new ids, and then removes the old ones.
    if is_summary or ("answered" in notes and words.startswith("<session_context>")):
        notes["copying"] = ""
    if "copying" in notes or notes.get("prompt") == message.get("id", ""):
        return
    if any("functionResponse" in part for part in records(content)):
        turn.working()
    elif not words.startswith(_NUDGES) and words != "Please continue.":
        # What was typed is kept apart if the host expanded a command or an @file in it.
        typed = joined(message.get("displayContent")) or words.partition("\n--- Content from referenced files")[0]
        turn.user(typed, is_typed=is_typed)
        turn.notes["prompt"] = text(message.get("id"))


def _call(call: Record, turn: TurnBuilder) -> None:
    """Take a tool call once, although its message is written again whenever any of its calls changes."""
    key, name, status = text(call.get("id")), call.get("name"), text(call.get("status"))
    given, seen = fields(call.get("args")), turn.notes.get(f"call {key}") if key else None
    turn.working()
    if name in _DELEGATES:
        turn.delegate()
    if seen in _ENDED or name not in ("run_shell_command", "replace", "write_file"):
        return
    turn.notes[f"call {key}"] = status
    key = key or "unnamed"
    if seen is None and name == "run_shell_command":
        turn.command(key, text(given.get("command")))
    elif seen is None:
        new = text(given.get("new_string")) or text(given.get("content"))
        turn.propose(key, [Edit(text(given.get("file_path")), added_lines(text(given.get("old_string")), new))])
    if status not in _ENDED:
        return
    turn.now(call.get("timestamp"))
    if name == "run_shell_command":
        turn.result(key, *_outcome(call))
    else:
        shown = fields(call.get("resultDisplay"))
        path, diff = text(shown.get("filePath")) or text(given.get("file_path")), text(shown.get("fileDiff"))
        turn.settle(key, status == "success", [Edit(path, added_in_diff(diff))] if "\n@@" in diff else ())


def _outcome(call: Record) -> tuple[int | None, str]:
    """Return a command's exit status and output. The status is among the last lines, and is left out if it is 0."""
    answers = [fields(part.get("functionResponse")) for part in records(call.get("result"))]
    answer = next((answer for answer in answers if answer.get("id", call.get("id")) == call.get("id")), {})
    response = fields(answer.get("response"))
    whole = text(response.get("output")) or text(response.get("error"))
    whole = whole.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
    output, footer = whole.rstrip("\n"), {}
    while (found := _FOOTER.fullmatch(output, cut := output.rfind("\n") + 1)) and cut and found[1] not in footer:
        output, footer[found[1]] = output[: cut - 1], found[2]
    has_run = whole.startswith(("Output: ", "Command: ")) or "Process Group PGID" in footer
    if whole.startswith(("Output: ", "Command: ")):
        output = f"\n{output}".partition("\nOutput: ")[2].removeprefix("(empty)")
    if "Exit Code" in footer:
        return int(footer["Exit Code"]) if re.fullmatch(r"-?\d{1,10}", footer["Exit Code"]) else None, output
    return 0 if has_run and call.get("status") == "success" and "Signal" not in footer else None, output
