"""Reads what OpenCode's plugin, cli/connect/opencode.js, passes on and no other host sends."""

import json
import time
from binascii import crc32

from cli.hooks.dialects import Payload, text

# OpenCode goes on to compact after an overflow, and an abort is the user's own doing.
_NO_FAILURES = ("ContextOverflowError", "MessageAbortedError")
_LONG_WAIT_SECONDS = 60


def failure(payload: Payload) -> str:
    """The error that has brought the root session to a halt, or "" if it goes on.

    If a provider says when its limit resets, OpenCode reports no error: it waits, for hours if need be, to retry.
    It passes on no status then, but its own waits are shorter than a minute.
    """
    retry, error = payload.get("retry"), payload.get("error")
    if isinstance(retry, dict):
        due = retry.get("next")
        is_long = isinstance(due, int | float) and due / 1000 - time.time() > _LONG_WAIT_SECONDS
        return "usage limit" if is_long else ""
    if not isinstance(error, dict) or error.get("name") in _NO_FAILURES or payload.get("agent_id"):
        return ""
    data = error.get("data")
    status = data.get("statusCode") if isinstance(data, dict) else None
    # Not the response's headers, which name rate limits whatever the error is.
    return f"{error.get('name')} {status} {text(data, 'message')} {text(data, 'responseBody')}"


def fingerprint(tool: str, arguments: object) -> str:
    """Identify an MCP call, so that the server can find the session whose hook announced it.

    OpenCode names no session in a call, and an argument that the plugin added would show in its output.
    """
    return f"{tool} {crc32(json.dumps(arguments or {}, sort_keys=True).encode()):08x}"
