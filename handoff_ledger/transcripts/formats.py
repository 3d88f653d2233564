"""Knows a transcript by its content, since its name says nothing."""

import re
from codecs import BOM_UTF8
from importlib import import_module
from itertools import islice
from pathlib import Path

from handoff_ledger.transcripts.lines import read_lines
from handoff_ledger.transcripts.turns import Transcript
from handoff_ledger.transcripts.values import Record

_LINES_TRIED = 1000
_HEAD_BYTES = 4096
_MARKDOWN = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?(?:#+ |```)")
_INDENTED = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{[ \t\r]*\n\s*"(?:sessionId|info|kind|lastUpdated|messages)"')
_DOCUMENT = re.compile(rb'\W*(?:sessionId":\s*"([\w-]+)"[^{}]*"messages"|info":\s*\{\s*"id":\s*"(ses_\w+)")')


def open_transcripts(path: Path) -> list[Transcript]:
    """Return the conversations in a file: none if it is not a transcript. Raises OSError if it cannot be read."""
    if not path.is_file():
        return []
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(b"SQLite format 3\0"):
        from handoff_ledger.transcripts.opencode import sessions_in

        return sessions_in(path)
    if (_INDENTED.match(head) or _DOCUMENT.match(head)) and (found := _document(path, head)):
        return found
    if path.suffix != ".jsonl" and _MARKDOWN.search(head):  # a handoff may quote a transcript's lines
        return []
    for number, (_, _, record) in enumerate(islice(read_lines(path), _LINES_TRIED)):
        # A copy may begin inside a line. If the next is not JSON either, this is a document that may quote records.
        if record is None and number == 1 and not head.lstrip(BOM_UTF8).startswith(b"{"):
            break
        if record and (reader := _reader_of(record)):
            is_document = reader in ("gemini", "opencode") and "messages" in record
            return _document(path, head) if is_document else _opened(reader, path, record)
    return []


def _document(path: Path, head: bytes) -> list[Transcript]:
    """Open a file that is one JSON document. One that is too large is named by its start, and refuses to be read."""
    from handoff_ledger.transcripts.messages import LARGEST_DOCUMENT, read_document

    if path.stat().st_size <= LARGEST_DOCUMENT:
        record = read_document(path)
    elif found := _DOCUMENT.match(head):
        named = (found[1] or found[2]).decode()
        record = {"messages": [], **({"sessionId": named} if found[1] else {"info": {"id": named}})}
    else:
        return []
    return _opened(reader, path, record) if (reader := _reader_of(record)) else []


def _opened(reader: str, path: Path, record: Record) -> list[Transcript]:
    found: list[Transcript] = import_module(f"handoff_ledger.transcripts.{reader}").opened(path, record)
    return found


def _reader_of(record: Record) -> str:
    """Name the module whose `opened(path, record)` reads a file that has this record."""
    match record:
        case {"type": "user" | "assistant", "message": {"content": _}}:
            return "claude"
        case {"type": "session.start" | "user.message", "data": dict()}:
            return "copilot"
        case {"role": "user" | "assistant", "message": {"content": _}}:
            return "cursor"
        case {"type": "session_meta", "payload": dict()} | {"id": str(), "timestamp": str(), "instructions": _}:
            return "codex"
        case {"sessionId": str(), "projectHash": _} | {"sessionId": str(), "messages": list()}:
            return "gemini"
        case {"info": {"id": str()}, "messages": list()}:
            return "opencode"
    return ""
