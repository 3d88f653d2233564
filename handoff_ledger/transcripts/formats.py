"""Knows a transcript by its content, since its name says nothing."""

from importlib import import_module
from itertools import islice
from pathlib import Path

from handoff_ledger.transcripts.lines import read_lines
from handoff_ledger.transcripts.turns import Transcript
from handoff_ledger.transcripts.values import Record

_LINES_TRIED = 1000


def open_transcripts(path: Path) -> list[Transcript]:
    """Return the conversations in a file: none if it is not a transcript. Raises OSError if it cannot be read."""
    if not path.is_file():
        return []
    for _, _, record in islice(read_lines(path), _LINES_TRIED):
        if record and (reader := _reader_of(record)):
            return _opened(reader, path, record)
    return []


def _opened(reader: str, path: Path, record: Record) -> list[Transcript]:
    found: list[Transcript] = import_module(f"handoff_ledger.transcripts.{reader}").opened(path, record)
    return found


def _reader_of(record: Record) -> str:
    """Name the module whose `opened(path, record)` reads a file that has this record."""
    match record:
        case {"type": "user" | "assistant", "message": {"content": _}}:
            return "claude"
    return ""
