"""Splits a turn into the facts that are signed and travel, and the text that stays on this machine."""

from collections.abc import Sequence
from typing import Any
from zlib import crc32

from handoff_ledger.capture.places import in_project
from handoff_ledger.evidence.secrets import mask
from handoff_ledger.transcripts.turns import Command, Commit, Edit, Turn

_MOST_LINES = 2000


def line_sum(line: str) -> int:
    """The checksum by which `blame` knows a line, wherever it moves and however it is indented."""
    return crc32(line.strip().encode(errors="replace"))


def facts_of(turn: Turn, roots: Sequence[str]) -> dict[str, Any]:
    """A `step` is a place in the turn's `steps`. A file is listed for each edit, if it lies in one of `roots`."""
    commands = [step for step in turn.steps if isinstance(step, Command)]
    return {
        "start": turn.start,
        "end": turn.end,
        "began": turn.began or None,
        "ended": turn.ended or None,
        "branch": masked(turn.branch) or None,
        "prompted": bool(turn.prompt) or None,
        "commands": len(commands),
        "failed": sum(command.has_failed for command in commands),
        "files": [
            {
                "path": masked(path),
                "step": number,
                "time": step.time or None,
                "lines": [line_sum(line) for line in step.added if line.strip()][:_MOST_LINES],
                "by_shell": step.by_shell or None,
            }
            for number, step in enumerate(turn.steps)
            if isinstance(step, Edit) and (path := in_project(step.path, turn.folder, roots))
        ],
        "commits": [step.hash for step in turn.steps if isinstance(step, Commit)],
        "compacted": turn.compacted or None,
        "failure": turn.failure or None,
        "finished": turn.is_finished or None,
    }


def text_of(turn: Turn) -> dict[str, Any]:
    return {
        "start": turn.start,
        "prompt": masked(turn.prompt),
        "message": masked(turn.message),
        "commands": [
            {"step": number, "line": masked(step.line), "exit": step.exit, "output": masked(step.output)}
            for number, step in enumerate(turn.steps)
            if isinstance(step, Command)
        ],
        "commits": [
            {"hash": step.hash, "subject": masked(step.subject)} for step in turn.steps if isinstance(step, Commit)
        ],
    }


def masked(text: str) -> str:
    return mask(text.encode(errors="replace").decode())[0]
