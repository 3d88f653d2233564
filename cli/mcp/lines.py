"""The server's input, a line at a time. The SDK's own reader would hold a line of any length in memory."""

import asyncio
import os
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import IO

from mcp import types
from pydantic_core import from_json

from handoff_ledger.files import size_in_words

# An event holds 1 MiB of text, and JSON's escapes can make that six times as long.
MAX_LINE_BYTES = 16 << 20
_TOO_LONG = f"The message is over the size limit of {size_in_words(MAX_LINE_BYTES)}, and nothing was recorded."
_CHUNK = 1 << 20
_LAST_MEMBER_ID = re.compile(rb',\s*("id"\s*:\s*(?:-?\d{1,18}|"[^"\\]*"))\s*(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?}\s*$')


async def limited_lines(descriptor: int, refuse: Callable[[types.JSONRPCError], Awaitable[None]]) -> AsyncIterator[str]:
    """Yield each line. One that is over the limit is answered through `refuse` and skipped."""
    stream = os.fdopen(descriptor, "rb", _CHUNK, closefd=False)  # a large buffer skips a long line sooner
    while line := await asyncio.to_thread(stream.readline, MAX_LINE_BYTES + 1):
        if len(line) <= MAX_LINE_BYTES:
            yield line.decode(errors="replace")
            continue
        print(_TOO_LONG, file=sys.stderr, flush=True)  # for the host's log, in case the line never ends
        members = _members(line)
        # A client waits for an answer with its request's id. The TypeScript SDK writes that after the arguments.
        id_comes_last = "method" in members and "id" not in members
        if not id_comes_last:
            await refuse(_refusal(members.get("id")))
        end = await asyncio.to_thread(_skip_rest, stream, line)
        if id_comes_last and (last := _LAST_MEMBER_ID.search(end)):
            await refuse(_refusal(_members(b"{%b}" % last[1]).get("id")))
        elif id_comes_last:
            await refuse(_refusal(None))


def _members(start: bytes) -> dict[str, object]:
    """The members of the JSON object that begins so, as far as it goes."""
    with suppress(ValueError):
        if isinstance(value := from_json(start[:_CHUNK].decode(errors="replace"), allow_partial=True), dict):
            return value
    return {}


def _skip_rest(stream: IO[bytes], end: bytes) -> bytes:
    """Read on to the end of the line, and return its last bytes."""
    while not end.endswith(b"\n") and (more := stream.readline(_CHUNK)):
        end = end[-1000:] + more
    return end[-1000:]


def _refusal(request: object) -> types.JSONRPCError:
    message = f"{_TOO_LONG}\nNext: keep the text in a file, and name the file"
    known = request if isinstance(request, int | str) and not isinstance(request, bool) else None
    return types.JSONRPCError(
        jsonrpc="2.0", id=known, error=types.ErrorData(code=types.INVALID_REQUEST, message=message)
    )
