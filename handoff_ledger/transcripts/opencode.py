"""Reads OpenCode's database, and what `opencode export` prints.

The database also holds credentials. It is opened read-only, and only `session`, `message` and `part` are read.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from handoff_ledger.transcripts.builder import TurnBuilder, failure_of
from handoff_ledger.transcripts.changes import added_in_diff, added_lines, edits_in_patch
from handoff_ledger.transcripts.lines import parsed
from handoff_ledger.transcripts.messages import MessagesTranscript, read_document
from handoff_ledger.transcripts.turns import Edit, Transcript
from handoff_ledger.transcripts.values import Record, fields, records, text

_EDITORS = ("edit", "write", "multiedit", "apply_patch", "patch")
_ENDED = ("completed", "error")
_SESSIONS = """
WITH RECURSIVE family(id, root, directory) AS (
    SELECT id, id, directory FROM session WHERE {}
    UNION SELECT child.id, root, child.directory FROM session child JOIN family ON child.parent_id = family.id
) SELECT * FROM family"""
_MESSAGES = """
SELECT id, time_created, CAST(data AS BLOB) FROM message
WHERE session_id = ? AND time_created >= ? ORDER BY time_created, id"""
_PARTS = "SELECT CAST(data AS BLOB) FROM part WHERE message_id = ? ORDER BY id"


def opened(path: Path, first: Record) -> list[Transcript]:
    info = fields(first.get("info"))
    own = text(info.get("id"))
    return [Export(path, own, text(info.get("parentID")) or own, text(info.get("directory")))]


def sessions_in(path: Path, root: str = "") -> list[Transcript]:
    """Return a database's sessions, or only `root` and its sub-agents'. Another program's database has none."""
    with suppress(OSError), _connected(path) as database:
        query = _SESSIONS.format("id = :root" if root else "coalesce(parent_id, '') NOT IN (SELECT id FROM session)")
        return [Stored(path, *map(text, row)) for row in database.execute(query, {"root": root})]
    return []


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=1)) as database:
            yield database
    except sqlite3.Error as error:
        raise OSError(f"{path} cannot be read: {error}") from error


class _OpenCode(MessagesTranscript):
    host = "opencode"

    def __init__(self, path: Path, own: str, root: str, folder: str) -> None:
        super().__init__(path, root, identity=own, folder=folder, subagent="" if own == root else own)

    def facts(self, message: Record) -> list[object]:
        """List a message's parts, up to the first that is still being written, less what the host adds later."""
        info = fields(message.get("info"))
        facts, is_over = [info.get("role")], _is_over(info)
        for part in records(message.get("parts")):
            if part.get("type") == "tool":
                state = fields(part.get("state"))
                if state.get("status") == "pending" and not is_over:
                    return facts
                facts.append([part.get("tool"), state.get("input")])
                if state.get("status") not in _ENDED and not is_over:
                    return facts
                # Only a command's result is kept, since the host may clear others when it compacts.
                facts.append([state.get("status"), *(_outcome(state) if part.get("tool") == "bash" else ())])
            elif part.get("type") == "text" and not part.get("synthetic"):
                if not (is_over or "end" in fields(part.get("time"))):
                    return facts
                facts.append(part.get("text"))
        return [*facts, "over"] if is_over and info.get("role") != "user" else facts

    def read(self, record: Record, turn: TurnBuilder) -> bool:
        info, parts = fields(record.get("info")), records(record.get("parts"))
        turn.now(fields(info.get("time")).get("created"))
        if info.get("role") == "user":
            turn.user(_prompt(parts), is_typed=not self.subagent)
            if any(part.get("type") == "compaction" for part in parts):
                turn.compacted()
        elif info.get("role") == "assistant":
            _assistant(info, parts, turn)
        return info.get("role") in ("user", "assistant")


class Export(_OpenCode):
    def messages(self, since: int) -> Iterator[tuple[object, Record]]:
        found = records(read_document(self.path).get("messages"))
        return _without_queued((fields(fields(one.get("info")).get("time")).get("created"), one) for one in found)


class Stored(_OpenCode):
    def messages(self, since: int) -> Iterator[tuple[object, Record]]:
        return _without_queued(self._rows(since))

    def _rows(self, since: int) -> Iterator[tuple[object, Record]]:
        with _connected(self.path) as database:
            for key, created, data in database.execute(_MESSAGES, (self.identity, since)):
                parts = [parsed(part or b"") for (part,) in database.execute(_PARTS, (key,))]
                info = parsed(data or b"") or {}
                yield fields(info.get("time")).get("created", created), {"info": info, "parts": parts}


def _without_queued(messages: Iterable[tuple[object, Record]]) -> Iterator[tuple[object, Record]]:
    """Hold back a prompt that waits behind an unfinished answer, or the rest of that answer would never be read."""
    waiting, is_busy = [], False
    for time, message in messages:
        waiting.append((time, message))
        info = fields(message.get("info"))
        if info.get("role") == "assistant" or not is_busy:
            is_busy = not _is_over(info)
            yield from waiting
            waiting.clear()


def _is_over(info: Record) -> bool:
    return info.get("role") != "assistant" or "completed" in fields(info.get("time"))


def _prompt(parts: list[Record]) -> str:
    typed = (part for part in parts if not (part.get("synthetic") or part.get("ignored")))
    words = "\n".join(text(part.get("text")) for part in typed if part.get("type") == "text").strip()
    # `opencode run` puts quotes around an argument that has a space.
    if words[:1] == words[-1:] == '"' and '"' not in words[1:-1].replace('\\"', ""):
        return words[1:-1].replace('\\"', '"')
    return words


def _assistant(info: Record, parts: list[Record], turn: TurnBuilder) -> None:
    if info.get("summary") is True and not info.get("error"):
        return
    turn.working()
    turn.place(text(fields(info.get("path")).get("cwd")))
    for part in parts:
        if part.get("type") == "tool":
            _tool(part.get("tool"), fields(part.get("state")), turn)
        elif part.get("type") == "text" and not info.get("summary"):
            turn.say(text(part.get("text")))
    turn.now(fields(info.get("time")).get("completed"))
    if error := fields(info.get("error")):
        details = fields(error.get("data"))
        kind = failure_of([details.get("statusCode"), details.get("message"), details.get("responseBody")])
        turn.fail("interrupt" if error.get("name") == "MessageAbortedError" else kind)
    elif _is_over(info) and info.get("finish") != "tool-calls":
        turn.finish()
    else:
        turn.working()


def _tool(name: object, state: Record, turn: TurnBuilder) -> None:
    given, times = fields(state.get("input")), fields(state.get("time"))
    turn.now(times.get("start"))
    if name == "bash":
        call = turn.notes["calls"] = str(int(turn.notes.get("calls", 0)) + 1)  # some providers repeat their ids
        turn.command(call, text(given.get("command")))
        turn.now(times.get("end"))
        turn.result(call, *_outcome(state))
    elif name == "task":
        turn.delegate()
    elif name in _EDITORS and state.get("status") == "completed":
        turn.now(times.get("end"))
        turn.edit(*_edits(given, fields(state.get("metadata"))))


def _outcome(state: Record) -> tuple[object, str]:
    return fields(state.get("metadata")).get("exit"), text(state.get("output")) or text(state.get("error"))


def _edits(given: Record, details: Record) -> list[Edit]:
    path = text(given.get("filePath"))
    if patch := text(given.get("patchText")):
        return edits_in_patch(patch)
    if diff := text(details.get("diff")):
        return [Edit(path, added_in_diff(diff))]
    return [
        Edit(path, added_lines(text(one.get("oldString")), text(one.get("newString")) or text(one.get("content"))))
        for one in records(given.get("edits")) or [given]
    ]
