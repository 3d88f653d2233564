"""Splits a turn into the facts that are signed and travel, and the text that stays on this machine."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, islice, repeat
from typing import Any
from zlib import crc32

from handoff_ledger.capture.places import in_project
from handoff_ledger.evidence.secrets import find_in_any, masked
from handoff_ledger.transcripts.turns import OUTPUT_KEPT, Command, Commit, Edit, Step, Turn
from projections.views.checks import by_output, checks_in, only_tidies
from projections.views.statements import said_in

_MOST_LINES = 2000
_COMMENTS = ("# ", "//", "/*", "*/", "* ", "-- ", "<!--")


def line_sum(line: str) -> int:
    """The checksum by which `blame` knows a line, wherever it moves and however it is indented."""
    return next(_line_sums([line]))


def _line_sums(lines: Iterable[str]) -> Iterator[int]:
    return map(crc32, map(str.encode, map(str.strip, lines), repeat("utf-8"), repeat("replace")))


def facts_of(turn: Turn, roots: Sequence[str]) -> dict[str, Any]:
    """Return a turn's signed facts. They list each edit to a file in `roots`, with its `step` from `_numbers`."""
    commands = [step for step in turn.steps if isinstance(step, Command)]
    numbers = _numbers(turn)
    return {
        "start": turn.start,
        "end": turn.end,
        "began": turn.began or None,
        "ended": turn.ended or None,
        "branch": masked_name(turn.branch) or None,
        "prompted": bool(turn.prompt) or None,
        "commands": len(commands),
        "failed": sum(command.has_failed for command in commands),
        "files": [
            {
                "path": masked_name(path),
                "step": numbers[number],
                "time": step.time or None,
                "lines": [*islice(_line_sums(filter(str.strip, step.added)), _MOST_LINES)],
                "by_shell": step.by_shell or None,
                "harmless": _is_harmless(step, turn.steps[number + 1 :]) or None,
            }
            for number, step in enumerate(turn.steps)
            if isinstance(step, Edit) and (path := in_project(step.path, turn.folder, roots))
        ],
        "commits": [step.hash for step in turn.steps if isinstance(step, Commit)],
        "checks": _pasted_checks(turn.prompt)
        + [
            {
                "kind": check.kind,
                "step": numbers[number],
                "time": step.began or step.ended or None,
                "passed": check.passed,
                "partial": check.is_partial or None,
                "language": check.language or None,
            }
            for number, step in enumerate(turn.steps)
            if isinstance(step, Command)
            for check in checks_in(step.line, step.exit, step.output)
        ],
        "said": said_in(turn.message),
        "delegated": turn.delegated,
        "compacted": turn.compacted or None,
        "failure": turn.failure or None,
        "finished": turn.is_finished or None,
    }


def _numbers(turn: Turn) -> list[int]:
    """Number the steps. Those that git may show are not counted, so no number moves if it later shows more or less."""
    counted = (isinstance(step, Command) or (isinstance(step, Edit) and not step.by_shell) for step in turn.steps)
    return [*accumulate(map(int, counted), initial=0)]


def _pasted_checks(prompt: str) -> list[dict[str, Any]]:
    """Count a prompt that holds the output of passing tests as a test run, which the user made for the agent."""
    return [{"kind": "test", "passed": True}] if "\n" in prompt and by_output("test", prompt[-OUTPUT_KEPT:]) else []


def _is_harmless(edit: Edit, later: Sequence[Step]) -> bool:
    """Whether an edit cannot change a check's result. One made through the shell stands just before its command."""
    command = next((step for step in later if isinstance(step, Command)), None) if edit.by_shell else None
    if command and only_tidies(command.line):
        return True
    return bool(edit.added) and all(line.lstrip().startswith(_COMMENTS) or not line.strip() for line in edit.added)


def text_of(turn: Turn, facts: dict[str, Any]) -> dict[str, Any]:
    """Return a turn's masked text. Only a check or a failure keeps its output, since nothing shows the rest."""
    checked = {check.get("step") for check in facts["checks"]}
    commands = [
        (number, step if number in checked or step.has_failed else Command(step.line, step.exit))
        for number, step in zip(_numbers(turn), turn.steps, strict=False)
        if isinstance(step, Command)
    ]
    commits = [step for step in turn.steps if isinstance(step, Commit)]
    safe = _all_masked(
        turn.prompt,
        turn.message,
        *(text for _, command in commands for text in (command.line, command.output)),
        *(commit.subject for commit in commits),
    )
    return {
        "start": turn.start,
        "prompt": safe[turn.prompt],
        "message": safe[turn.message],
        "commands": [
            {"step": number, "line": safe[command.line], "exit": command.exit, "output": safe[command.output]}
            for number, command in commands
        ],
        "commits": [{"hash": commit.hash, "subject": safe[commit.subject]} for commit in commits],
    }


masked_name = lru_cache(256)(masked)
"""For a path or a branch, which recurs in turn after turn."""


def _all_masked(*texts: str) -> dict[str, str]:
    """Map each text to its masked form. Most turns hold no secret, and one search of all their texts shows that."""
    valid = {text: text if text.isascii() else text.encode(errors="replace").decode() for text in texts}
    return {text: masked(text) for text in valid} if find_in_any(valid.values()) else valid
