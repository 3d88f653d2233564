"""Reads how a transcript ends, which no hook reports. It works with capture off, and reads only the file's tail."""

import json
import os
from contextlib import suppress

from cli.hooks.dialects import Payload
from cli.hosts import transcript_tail

TYPE_CHECKING = False
if TYPE_CHECKING:
    from handoff_ledger.transcripts.turns import Turn

_HEADER_BYTES = 1 << 20
_TAILS = (128 << 10, 4 << 20)


def header(path: str) -> Payload:
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return _parsed(file.readline(_HEADER_BYTES))
    return {}


def gemini_awaits_model(path: str) -> bool:
    """Whether the last message is a prompt or a result. A turn cannot tell that from an answer that has no text."""
    with suppress(OSError):
        for line in reversed(transcript_tail(path).split(b"\n") if os.path.isfile(path) else []):
            if (kind := _parsed(line).get("type")) in ("user", "gemini"):
                return kind == "user"
    return False


def failure(path: str) -> str:
    """Return "limit" or "error" if the conversation ends in one, or else ""."""
    last = next((turns[-1] for size in _TAILS if (turns := _turns(path, size))), None)
    return last.failure if last and last.failure != "interrupt" else ""


def last_words(path: str, *, in_last_turn: bool) -> str:
    """The agent's newest text. Prompts that got only an error, as when a person tries again, make no turn."""
    for size in _TAILS:
        for turn in _turns(path, size)[::-1]:
            if turn.message or (in_last_turn and turn.steps and turn.prompt):
                return turn.message
    return ""


def _turns(path: str, tail: int) -> "list[Turn]":
    """The turns in the last `tail` bytes. The first may lack its beginning."""
    if not os.path.isfile(path):
        return []
    from pathlib import Path

    from handoff_ledger.transcripts.formats import open_transcripts
    from handoff_ledger.transcripts.lines import LinesTranscript

    with suppress(OSError):
        for transcript in open_transcripts(Path(path)):
            if isinstance(transcript, LinesTranscript):
                return [*transcript.turns(max(0, os.path.getsize(path) - tail))]
    return []


def _parsed(line: bytes) -> Payload:
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(line), dict):
            return record
    return {}
