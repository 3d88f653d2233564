"""Reads Cursor's agent transcripts. They hold calls but no results, times or folder."""

from pathlib import Path

from handoff_ledger.transcripts.builder import TurnBuilder, failure_of
from handoff_ledger.transcripts.changes import edits_asked
from handoff_ledger.transcripts.lines import LinesTranscript
from handoff_ledger.transcripts.turns import Transcript
from handoff_ledger.transcripts.values import Record, fields, joined, records, text

_EDITORS = ("Write", "StrReplace", "MultiStrReplace", "Edit", "Delete", "EditNotebook", "ApplyPatch")
_HIDDEN_THOUGHT = "[REDACTED]"


def opened(path: Path, first: Record) -> list[Transcript]:
    """Open a transcript. Only its path names the session, so its first message tells copies apart."""
    subagent = path.stem if path.parent.name == "subagents" else ""
    session = path.parent.parent.name if subagent else path.stem
    identity = subagent + joined(fields(first.get("message")).get("content"))
    return [Cursor(path, session, identity=identity, subagent=subagent)]


class Cursor(LinesTranscript):
    host = "cursor"

    def read(self, record: Record, turn: TurnBuilder) -> bool:
        content = fields(record.get("message")).get("content")
        if record.get("role") == "user":
            words = joined(content)
            query = words.partition("<user_query>")[2].rpartition("</user_query>")[0]
            turn.user(query or words, is_typed=not self.subagent)
        elif record.get("role") == "assistant":
            turn.say(joined(content).rstrip().removesuffix(_HIDDEN_THOUGHT))
            for block in records(content):
                _call(block, turn)
        elif record.get("type") != "turn_ended":
            return False
        elif record.get("status") == "error":
            turn.fail(failure_of(record.get("error")))
        elif record.get("status") == "aborted":
            turn.fail("interrupt")
        else:
            turn.finish()
        return True


def _call(block: Record, turn: TurnBuilder) -> None:
    if block.get("name") == "Shell":
        turn.command("", text(fields(block.get("input")).get("command")))
    elif block.get("name") in _EDITORS:
        turn.edit(*edits_asked(block.get("input")))
    elif block.get("name") == "Task":
        turn.delegate()
    elif block.get("type") == "tool_use":
        turn.working()
