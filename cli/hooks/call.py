"""One run of a hook: which host and session called, in which workspace, and what the answer is.

Most hooks record nothing, so this finds the workspace as `handoff_ledger.layout` does but without its imports, which
would double their time.
"""

import os
import time

from cli.hooks import dialects
from cli.hooks.dialects import WIRING
from cli.hooks.journal import Journal
from handoff_ledger.checkouts import folders_upward, in_main_checkout

_FOLDER = ".handoff"
_PLAIN = frozenset("abcdefghijklmnopqrstuvwxyz0123456789._-")
# A hook uses this share of the host's timeout. The rest covers Python's start-up, which we cannot time.
_SHARE_OF_TIMEOUT = 0.65


class WorkspacePaths:
    """Files are under `root`. The ledger is under `main`, which differs in a linked git worktree."""

    def __init__(self, root: str, main: str) -> None:
        self.root = root
        self.database = os.path.join(main, _FOLDER, "ledger.db")
        self.config_file = os.path.join(main, _FOLDER, "config.toml")
        self.local = os.path.join(main, _FOLDER, "local")

    def inside(self, path: str) -> str | None:
        """Make a resolved path relative to the root. Returns None if it is outside."""
        top = os.path.join(self.root, "")
        return path[len(top) :].replace(os.sep, "/") if path.startswith(top) else None

    def ledger_stamp(self) -> str:
        """A text that changes whenever the ledger is written to."""
        found = [os.stat(path) for path in (self.database, f"{self.database}-wal") if os.path.exists(path)]
        return " ".join(f"{file.st_mtime_ns}:{file.st_size}" for file in found if file.st_size)


def find_workspace(start: str) -> WorkspacePaths | None:
    for folder in folders_upward(os.path.realpath(start)):
        paths = WorkspacePaths(folder, folder)
        if not os.path.exists(paths.database):
            paths = WorkspacePaths(folder, in_main_checkout(folder))
        if os.path.exists(paths.database) or os.path.exists(paths.config_file):
            return paths
    return None


class NoSession(Exception):
    def __init__(self, message: str, remedy: str) -> None:
        self.message = message
        self.remedy = remedy


class Call:
    def __init__(self, host: str, event: str, options: dict[str, str]) -> None:
        self.host = host
        self.event = event
        self.options = options
        self.payload: dialects.Payload = {}
        self.folder = "."
        self.paths: WorkspacePaths | None = None
        self.answer = dialects.silence(host, event)
        timeout = next((row[3] for row in WIRING[host] if row[2] == event), 5)
        self._deadline = time.monotonic() + timeout * _SHARE_OF_TIMEOUT

    def time_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    @property
    def agent(self) -> str:
        """The name that the host's shell commands write under. Never the operator's, nor another host's."""
        named = (self.options.get("--as") or os.environ.get("HANDOFF_AGENT", "")).strip().casefold()
        return named if _is_plain(named, 40) and named not in ("operator", *WIRING) else self.host

    @property
    def session(self) -> str:
        given = self.options.get("--session") or os.environ.get("HANDOFF_SESSION")
        given = (given or dialects.text(self.payload, "conversation_id", "session_id")).strip()
        if given and not (given.isascii() and _is_plain(given.lower(), 80)):
            from handoff_ledger.names import session_id

            return session_id(given)
        return given

    def journal(self, paths: WorkspacePaths) -> Journal:
        if not self.session:
            raise NoSession("The host's input named no session.", f"update the host, then: handoff connect {self.host}")
        journal = Journal(paths.local, self.agent, self.session)
        if not os.path.exists(journal.path):
            self.introduce(journal, paths)
        return journal

    def introduce(self, journal: Journal, paths: WorkspacePaths) -> None:
        from cli.hooks.liveness import host_process

        journal.add("session", f"{journal.agent}/{journal.session}")
        journal.add("root", paths.root)
        journal.add("process", host_process())

    def subagent(self) -> str | None:
        """The sub-agent's name, such as claude.code-reviewer. A host's internal helpers have none."""
        kind = dialects.text(self.payload, "agent_type", "subagent_type").lower()
        plain = "".join(letter if letter in _PLAIN else "-" for letter in kind[:40]).strip("-")
        return f"{self.host}.{plain}"[:40] if plain else None


def read_bytes(path: str) -> bytes:
    """A file's bytes, or none if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _is_plain(name: str, longest: int) -> bool:
    return name[:1].isalnum() and len(name) <= longest and _PLAIN.issuperset(name)
