"""Reads what no hook reports from a host's transcript: that the last turn failed, and what the agent said in it.

No host promises a format, so an unknown record or a torn line is skipped, and a missing file says nothing.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress

from cli.hooks import dialects
from cli.hooks.dialects import Payload, text
from cli.hosts import transcript_tail

_HEADER_BYTES = 1 << 20


def header(path: str) -> Payload:
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return _parsed(file.readline(_HEADER_BYTES))
    return {}


def failure(path: str) -> str:
    """The `dialects.failure_kind` of the error that the conversation ends in, or "" if it ends otherwise."""
    kind, value = next(_steps(path), ("", ""))
    return value if kind == "error" else ""


def last_words(path: str, *, in_last_turn: bool) -> str:
    """The agent's newest text, other than a reply to our reminder.

    Prompts that got only an error, as when a person tries again, make no turn.
    """
    words, has_acted = "", False
    for kind, value in _steps(path):
        if kind == "agent":
            words, has_acted = words or value, True
        elif kind == "prompt" and dialects.ONLY_REMINDER in value:
            words, has_acted = "", False
        elif kind == "prompt" and (words or (has_acted and in_last_turn)):
            break
    return words


def awaits_model(path: str) -> bool:
    """Whether the last thing in the conversation is a prompt or a tool's result."""
    return next(_steps(path), ("", ""))[0] in ("prompt", "result")


def _steps(path: str) -> Iterator[tuple[str, str]]:
    """Yield the conversation from its end: each "prompt", "agent" with its text, "result" and "error" with its kind."""
    with suppress(OSError):
        for line in reversed(transcript_tail(path).split(b"\n") if os.path.isfile(path) else []):
            if step := _step(_parsed(line)):
                yield step


def _step(record: Payload) -> tuple[str, str] | None:
    match record:
        # Claude Code
        case {"isSidechain": True}:
            return None
        case {"type": "assistant", "isApiErrorMessage": True}:
            return "error", dialects.failure_kind([record.get("error"), record.get("apiErrorStatus")])
        case {"type": "assistant", "message": {"model": "<synthetic>"}}:
            return None
        case {"type": "assistant", "message": {"content": content}}:
            return "agent", _joined(content)
        # A local command, such as /usage after a limit, is written in tags.
        case {"type": "user", "message": {"content": str(prompt)}} if not prompt.startswith("<"):
            return "prompt", prompt
        # Codex
        case {"payload": {"type": "task_complete", "error": dict(error)}}:
            return "error", dialects.failure_kind(error)
        case {"payload": {"type": "task_started"}}:
            return "prompt", ""
        case {"payload": {"type": "message", "role": "assistant", "content": content}}:
            return "agent", _joined(content)
        case {"payload": {"type": "item_completed", "item": {"type": "AgentMessage", "content": content}}}:
            return "agent", _joined(content)
        case {"payload": {"type": "function_call" | "custom_tool_call" | "task_complete"} as payload}:
            return "agent", text(payload, "last_agent_message")
        # Gemini CLI
        case {"type": "gemini", "content": content}:
            return "agent", content if isinstance(content, str) else ""  # as a list, it is the host's own filler
        case {"type": "user", "content": [{"functionResponse": _}, *_]}:
            return "result", ""
        case {"type": "user", "content": _}:
            return "prompt", ""
        # Copilot CLI
        case {"agentId": str()}:
            return None
        case {"type": "session.error", "data": dict(error)}:
            return "error", dialects.failure_kind([error.get("errorType"), error.get("statusCode")])
        case {"type": "assistant.message", "data": data}:
            return "agent", text(data, "content")
        case {"type": "user.message"}:
            return "prompt", text(record.get("data"), "content")
    return None


def _joined(blocks: object) -> str:
    return "\n".join(filter(None, (text(block, "text") for block in blocks))) if isinstance(blocks, list) else ""


def _parsed(line: bytes) -> Payload:
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(line), dict):
            return record
    return {}
