"""The MCP server's workspace. It is opened as soon as it exists, and again after a failure or a change of settings."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from cli.hosts import HOSTS, choose_session, detected_hosts
from cli.mcp.conversations import Conversation, named_by_codex
from handoff_ledger import Workspace
from handoff_ledger.errors import HandoffError, Refused
from handoff_ledger.names import session_id

Result = TypeVar("Result")

# Hosts give up on a call after about a minute, and a write that landed later would be repeated.
_LOCK_PATIENCE = 30.0


class ServedWorkspace:
    """Runs each call in the right session. It is not thread-safe."""

    def __init__(self, folder: Path, actor: str, session: str | None) -> None:
        self._folder = folder
        self._actor = actor
        self._fixed_session = session or os.environ.get("HANDOFF_SESSION")
        self._work: Workspace | None = None
        self._configured: int | None = None
        self._conversation: Conversation | None = None
        with suppress(HandoffError):  # each call will say what is wrong
            self._open()

    def use(self, action: Callable[[Workspace], Result], meta: Mapping[str, Any] | None = None) -> Result:
        work, conversation = self._open()
        session = self._fixed_session or named_by_codex(meta) or conversation.current()
        work.session = session_id(session) if session else None
        try:
            return action(work)
        except Exception as error:
            if not isinstance(error, Refused):  # a repair may replace the database under the connection
                self._close_workspace()
            raise

    def close(self) -> None:
        if self._conversation:
            self._conversation.close()
        self._close_workspace()

    def _open(self) -> tuple[Workspace, Conversation]:
        if self._work and self._configured != _modified(self._work.layout.config_file):
            self._close_workspace()
        if self._work is None:
            self._work = Workspace.open(self._folder, agent=self._actor)
            self._work.patience = _LOCK_PATIENCE
            self._configured = _modified(self._work.layout.config_file)
        if self._conversation is None:
            hosts = detected_hosts()
            host = hosts[0] if self._actor not in HOSTS and len(hosts) == 1 else self._actor
            given = os.environ.get(HOSTS[host][1]) if host in HOSTS else None
            self._conversation = Conversation(self._work.layout.local, host, given or choose_session(None, self._actor))
        return self._work, self._conversation

    def _close_workspace(self) -> None:
        work, self._work = self._work, None
        if work:
            with suppress(HandoffError):
                work.close()


def _modified(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
