"""One run of a hook: which host and session called, in which workspace, and what the answer is.

Most hooks record nothing, so this finds the workspace as `handoff_ledger.layout` does but without its imports, which
would double their time.
"""

import _thread
import os
import time

from cli.hooks import dialects
from cli.hooks.dialects import WIRING
from cli.hooks.journal import Journal
from cli.hosts import copilot_transcript, root_session
from handoff_ledger.checkouts import WorkspacePaths as WorkspacePaths
from handoff_ledger.checkouts import checkout_holding as checkout_holding
from handoff_ledger.checkouts import folders_upward, in_every_worktree, is_users_home, read_bytes, repository_under

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from handoff_ledger.config import Config

_PLAIN = frozenset("abcdefghijklmnopqrstuvwxyz0123456789._-")
# A hook uses this share of the host's timeout. The rest covers Python's start-up, which we cannot time.
_SHARE_OF_TIMEOUT = 0.65


def within(seconds: float, work: "Callable[[], None]") -> bool:
    """Run `work` in a thread, and wait for it that long at most. Returns whether it finished."""
    done = _thread.allocate_lock()
    done.acquire()

    def run() -> None:
        try:
            work()
        finally:
            done.release()

    _thread.start_new_thread(run, ())
    return done.acquire(timeout=seconds)


def find_workspace(start: str) -> WorkspacePaths | None:
    above = map(WorkspacePaths.at, folders_upward(os.path.realpath(start)))
    found = next((paths for paths in above if paths.exists()), None)
    if found and is_users_home(found.root) and repository_under(found.root, os.path.realpath(start)):
        return None  # a project's sessions do not belong in the personal ledger
    if found and found.links_out():
        from pathlib import Path

        from handoff_ledger.layout import Layout

        Layout.at(Path(found.root))  # refuses a link that is not the user's own
    return found


def live_root(root: str, paths: WorkspacePaths) -> str:
    """`root`, or if that worktree is gone, the main checkout. In a bare repository, it is `paths.root`."""
    if os.path.isdir(root) and WorkspacePaths.at(root).database == paths.database:
        return root
    worktrees = in_every_worktree(paths.main)
    return next((one for one in (paths.main, paths.root, *worktrees) if one in worktrees), paths.root)


def session_root(paths: WorkspacePaths, journal: Journal) -> str:
    return live_root(journal.latest("root") or paths.root, paths)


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
        self.is_oversize = False
        self.folder = "."
        self.paths: WorkspacePaths | None = None
        self.answer = dialects.silence(host, event)
        self.once_printed: list[Callable[[], None]] = []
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
        given = (given or self._hosts_session()).strip()
        if given and not (given.isascii() and _is_plain(given.lower(), 80)):
            from handoff_ledger.names import session_id

            return session_id(given)
        return given

    def _hosts_session(self) -> str:
        given = dialects.text(self.payload, "conversation_id", "session_id")
        transcript = dialects.text(self.payload, "transcript_path")
        # Gemini CLI takes a new id when it falls back to another model, but keeps its transcript.
        if self.host == "gemini" and transcript and given[:8] not in os.path.basename(transcript):
            from cli.hooks.transcripts import header

            return dialects.text(header(transcript), "sessionId") or given
        return root_session(self.host, given) if given and self.payload.get("agent_id") == given else given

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
        journal.add("host", f"{self.host}/{self._hosts_session()}")
        self._follow(journal, paths)
        journal.add("process", host_process())

    def follow(self, paths: WorkspacePaths) -> None:
        """Move a session that has a journal to the checkout that its hooks now come from."""
        if self.session and os.path.exists((journal := Journal(paths.local, self.agent, self.session)).path):
            self._follow(journal, paths)

    def _follow(self, journal: Journal, paths: WorkspacePaths) -> None:
        # Only a change counts: a host may stay in the main checkout while its session edits in a worktree.
        # A sub-agent may have a worktree of its own, and moves nobody.
        before = journal.latest("cwd")
        if before != paths.root and not (before and self.payload.get("agent_id")):
            journal.add("cwd", paths.root)
            journal.add("root", paths.root)
        transcript = "" if self.payload.get("agent_id") else dialects.text(self.payload, "transcript_path")
        if self.host == "copilot" and not (transcript or before):  # it names none until a turn has ended well
            transcript = copilot_transcript(self._hosts_session())
        if transcript and transcript != journal.latest("transcript"):
            journal.add("transcript", transcript)

    def subagent(self) -> str | None:
        """The sub-agent's name, such as claude.code-reviewer. A host's internal helpers have none."""
        kind = dialects.text(self.payload, "agent_type", "subagent_type").lower()
        plain = "".join(letter if letter in _PLAIN else "-" for letter in kind[:40]).strip("-")
        return f"{self.host}.{plain}"[:40] if plain else None


def syncs_in_hooks(paths: WorkspacePaths) -> bool:
    return bool((config := _config_with(b"hooks", paths)) and config.syncs_in_hooks)


def captures(paths: WorkspacePaths) -> bool:
    return bool((config := _config_with(b"capture", paths)) and config.captures and os.path.exists(paths.database))


def tells_just_in_time(paths: WorkspacePaths) -> bool:
    """True unless the settings say otherwise. `Config` would cost a prompt more than the feature that is turned off."""
    if b"just_in_time" not in (settings := read_bytes(paths.config_file)):
        return True
    import tomllib

    try:
        top = tomllib.loads(settings.decode("utf-8-sig"))
    except ValueError:
        return False
    # A line that is added at the end of the file falls into its last table.
    return all(table.get("just_in_time", True) is True for table in (top, *top.values()) if isinstance(table, dict))


def _config_with(word: bytes, paths: WorkspacePaths) -> "Config | None":
    # A project without the setting need not import the parser in its hooks.
    if word not in read_bytes(paths.config_file):
        return None
    from pathlib import Path

    from handoff_ledger.config import Config
    from handoff_ledger.errors import Refused

    try:
        return Config(Path(paths.config_file))
    except Refused:
        return None


def _is_plain(name: str, longest: int) -> bool:
    return name[:1].isalnum() and len(name) <= longest and _PLAIN.issuperset(name)
