"""Which of a host's conversations a call belongs to.

A server outlives `/clear`, so the id in its environment goes stale. The start hook announces each new id in
`session-HOST`, but so does the hook of a conversation in another window. That one has a server of its own, so servers
register themselves, and one follows an announcement only while it is alone. Staying put can join a window's
conversations before and after a `/clear`, which is a lesser harm than joining those of two windows.
"""

import json
import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from handoff_ledger.files import read_or_skip

# A hook and its conversation's server start together. An announcement this much older is an earlier conversation's.
_FRESH_SECONDS = 600


def named_by_codex(meta: Mapping[str, Any] | None) -> str | None:
    """The session id that Codex sends with each call. Its sub-agents have their own threads, but share that id."""
    turn = (meta or {}).get("x-codex-turn-metadata")
    if isinstance(turn, str):
        with suppress(ValueError):
            turn = json.loads(turn)
    ids = [turn.get("session_id"), turn.get("thread_id")] if isinstance(turn, dict) else []
    return next((one for one in (*ids, (meta or {}).get("threadId")) if isinstance(one, str) and one.strip()), None)


class Conversation:
    """Tracks this server's session. `session` is the id that the host gave it at its start, if any."""

    def __init__(self, local: Path, host: str, session: str | None) -> None:
        self.given = self._session = session
        self._announcement = local / f"session-{host}"
        self._servers = local / f"mcp-{host}"
        self._dealt_with = self._servers / "dealt-with"
        self._entry = self._servers / f"{os.urandom(6).hex()}.server"
        self._held: BinaryIO | None = None
        self._started = time.time()
        with suppress(OSError):  # a read-only project can still be read
            local.mkdir(exist_ok=True)
            self._servers.mkdir(exist_ok=True)
            if not self.others():
                self._dealt_with.unlink(missing_ok=True)
            self._register()

    def current(self) -> str | None:
        before, others = self._session, self.others()
        announced, written = self._announced()
        if announced and announced != self._session:
            if self._session is None:
                self._session = None if announced in others else announced
            elif not others and written > self._started - _FRESH_SECONDS and not self._is_dealt_with(written):
                self._session = announced
        if self._session is None and others:
            self._session = os.urandom(4).hex()  # or it would join the actor's open session, which is another's
        with suppress(OSError):
            if self._held and self._session != before:
                self._held.truncate(0)
                self._held.write((self._session or "").encode(errors="replace"))
            self._mark_dealt_with(written)
        return self._session

    def close(self) -> None:
        with suppress(OSError):
            self._mark_dealt_with(self._announced()[1])
        if self._held:
            self._held.close()
            with suppress(OSError):
                self._entry.unlink()

    def _register(self) -> None:
        # The entry gets its name only once it is locked, or another server could sweep it away as a dead one's.
        unnamed = self._entry if sys.platform == "win32" else self._entry.with_suffix(".new")
        self._held = unnamed.open("ab", buffering=0)
        self._held.write((self._session or "").encode(errors="replace"))
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(self._held, fcntl.LOCK_EX)
            unnamed.rename(self._entry)

    def others(self) -> list[str]:
        """The sessions of the host's other servers that are running."""
        sessions = []
        for entry in self._servers.glob("*.server"):
            with suppress(OSError):
                if entry != self._entry and not _sweep(entry):
                    sessions.append(read_or_skip(entry).decode(errors="replace"))
        return sessions

    def _announced(self) -> tuple[str, float]:
        try:
            with self._announcement.open(encoding="utf-8", errors="replace") as file:
                return file.readline(1000).strip(), os.fstat(file.fileno()).st_mtime
        except OSError:
            return "", 0.0

    def _is_dealt_with(self, written: float) -> bool:
        try:
            return read_or_skip(self._dealt_with) == repr(written).encode()
        except OSError:
            return False

    def _mark_dealt_with(self, written: float) -> None:
        """Mark an announcement as handled, so that the last server left does not adopt a closed window's session."""
        if written and not self._is_dealt_with(written):
            self._dealt_with.write_bytes(repr(written).encode())


def _sweep(entry: Path) -> bool:
    """Remove the entry of a server that has died. A live one holds a lock on it, or on Windows just holds it open."""
    try:
        if sys.platform != "win32":
            import fcntl

            with entry.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        entry.unlink()
    except (BlockingIOError, PermissionError):
        return False
    return True
