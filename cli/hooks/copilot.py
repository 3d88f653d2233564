"""Reads what Copilot CLI tells a hook differently from the other hosts."""

import json

from cli.hooks.dialects import Payload, text
from cli.hosts import transcript_tail


def last_message(payload: Payload) -> str:
    """The root agent's newest message. The stop event has none, so it comes from the transcript."""
    try:
        lines = transcript_tail(text(payload, "transcript_path")).split(b"\n")
    except (OSError, ValueError):
        return ""
    for line in reversed(lines):
        if b'"assistant.message"' in line:
            try:
                record = json.loads(line.decode(errors="replace").removeprefix("\ufeff"))
            except (ValueError, RecursionError):  # the first and last lines may be cut short
                continue
            if text(record, "type") == "assistant.message" and not text(record, "agentId"):
                return text(record.get("data"), "content")
    return ""


def failure(payload: Payload) -> str:
    """The error of a failed request to the model, or "". The event also reports tools' errors, which end no turn."""
    is_models = payload.get("error_context") == "model_call" and not payload.get("agent_id")
    return (text(payload.get("error"), "message") or "error") if is_models else ""
