"""The workspace behind the server, which runs each call in the right session and checkout.

A server stays where it was started, while its session may move among worktrees. The hooks note the moves in the
session's journal.
"""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cli.hooks.call import WorkspacePaths, live_root
from cli.hooks.journal import Journal, journals
from cli.hooks.liveness import host_process
from cli.hooks.opencode import fingerprint
from cli.hosts import HOSTS, host_session, server_identity
from cli.mcp.conversations import Conversation, named_by_codex
from cli.mcp.remedies import for_tools
from cli.mcp.roots import choose_folder, project_of
from handoff_ledger import Workspace
from handoff_ledger.errors import HandoffError, Refused, refusal_warnings
from handoff_ledger.layout import Layout
from handoff_ledger.names import session_id
from handoff_ledger.sharing.joining import join_by_itself

# Hosts give up on a call after about a minute, and a write that landed later would be repeated.
_LOCK_PATIENCE = 30.0


class ServedWorkspace:
    """Opens the workspace for the server's calls, one at a time. It is not thread-safe.

    The workspace is opened as soon as it exists, and again after a failure, a change of settings or a move. It keeps to
    the ledger that it first found, until the client's roots lead to another folder.
    """

    def __init__(self, folder: Path, actor: str, session: str | None) -> None:
        self._first_folder = self._folder = folder.resolve()
        self._roots: list[str] | None = None
        self._remarks_on_roots: list[str] = []
        self._named = actor
        self._actor, self._host = server_identity(actor, "")
        self._fixed_session = session or os.environ.get("HANDOFF_SESSION")
        self._started_in: Layout | None = None
        self._work: Workspace | None = None
        self._last_opened: Workspace | None = None
        self._configured: int | None = None
        self._conversation: Conversation | None = None
        with suppress(HandoffError):  # each call will say what is wrong
            self._find_ledger()

    def meet(self, client: str) -> None:
        """Learn which host is calling from the name that it gives, which outranks what the environment suggested."""
        if (identity := server_identity(self._named, client)) != (self._actor, self._host):
            self.close()
            self._conversation = None
            self._actor, self._host = identity
            with suppress(HandoffError):
                self._find_ledger()

    def follow(self, roots: list[str] | None) -> None:
        """Choose the folder again if the roots have changed, or if no project has been found yet."""
        started_in, roots = self._started_in, self._roots if roots is None else roots
        is_in_project = started_in is not None and not started_in.is_personal
        if is_in_project and roots == self._roots:
            return
        self._roots = roots
        folder, self._remarks_on_roots = choose_folder(roots or [], self._first_folder, self._folder)
        project = project_of(folder)
        if folder == self._folder and (is_in_project or not project):
            return
        if not started_in or project != started_in.main:
            self.close()
            self._conversation = self._last_opened = None
        self._folder, self._started_in = folder, None

    def use(
        self,
        action: Callable[[Workspace], str],
        meta: Mapping[str, Any] | None = None,
        tool: str = "",
        arguments: Mapping[str, Any] | None = None,
        files: Sequence[str] = (),
    ) -> str:
        started_in, remarks = self._find_ledger(), [*self._remarks_on_roots]
        if self._roots == [] and started_in.is_personal:
            remarks.append("The host named no open project, so this used the personal ledger.")
        # `resume` joins for itself, since it has documents to fall back on.
        if not started_in.database.exists() and tool != "resume":
            remarks += join_by_itself(self._open(_session_checkout(started_in, None)).layout)
        session, journal = self._session(meta, fingerprint(tool, arguments))
        root = _session_checkout(started_in, journal)
        folder = root / self._folder.relative_to(started_in.root)
        folder = folder if folder.is_dir() else root
        work = self._open(root)
        work.folder, work.session = folder, session
        depends_on_checkout = tool in ("resume", "seam") or not all(map(os.path.isabs, files))
        if journal is None and depends_on_checkout and work.layout.worktrees()[1:]:
            advice = "give files as absolute paths" if files else "run handoff in a shell there"
            remarks.append(f"This used the checkout {work.root}. For another worktree, {advice}.")
        try:
            return "\n".join([action(work), *map(for_tools, remarks), *refusal_warnings()]) if tool else action(work)
        except Exception as error:
            if not isinstance(error, Refused):  # a repair may replace the database under the connection
                self._close_workspace()
            raise

    def close(self) -> None:
        if self._conversation:
            self._conversation.close()
        self._close_workspace()

    def _find_ledger(self) -> Layout:
        if self._started_in is None or not self._started_in.database.exists():
            self._close_workspace()
            self._started_in = self._open(self._folder).layout
        # Servers register beside the database, and a clone with no events is left as it is.
        if self._conversation is None and self._started_in.database.exists():
            given = host_session(self._host) if self._host in HOSTS else None
            self._conversation = Conversation(self._started_in.local, self._host, given or self._fixed_session)
        return self._started_in

    def _session(self, meta: Mapping[str, Any] | None, call: str) -> tuple[str | None, Journal | None]:
        """The call's session, and the journal of its hooks if they have run and can be told from others'."""
        started_in, conversation = self._find_ledger(), self._conversation
        named = self._fixed_session or named_by_codex(meta)
        if not named and self._host == "opencode":
            named = _announcing_session(started_in, self._actor, call)
        current = named or (conversation and conversation.current())
        session = session_id(current) if current else None
        if conversation is None:
            return session, None
        journal = Journal(str(started_in.local), self._actor, session or "")
        if (named or current == conversation.given) and os.path.exists(journal.path):
            return session, journal
        if named:
            return session, None
        return session, _likely_journal(started_in, self._actor, session, conversation.others())

    def _open(self, root: Path) -> Workspace:
        if self._work and (self._work.root != root or self._configured != _modified(self._work.layout.config_file)):
            self._close_workspace()
        if self._work is None:
            self._work = Workspace.open(root, agent=self._actor)
            self._work.keep_to_ledger(self._last_opened)
            self._last_opened = self._work
            self._work.patience = _LOCK_PATIENCE
            self._configured = _modified(self._work.layout.config_file)
        return self._work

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


def _likely_journal(started_in: Layout, agent: str, session: str | None, taken: Collection[str]) -> Journal | None:
    """The one journal that can be this server's, where the host names none. `taken` are other servers' sessions."""
    running = [one for one in journals(str(started_in.local)) if one.agent == agent]
    if not taken and [one.session for one in running] == [session]:
        return running[0]
    process, root = host_process(), str(started_in.root)
    same_window = [
        one
        for one in running
        if one.latest("process") == process and next((line[2] for line in one.lines() if line[1] == "root"), "") == root
    ]
    if len(same_window) > 1:
        same_window = [one for one in same_window if one.session not in taken]
    return same_window[0] if len(same_window) == 1 else None


def _announcing_session(started_in: Layout, agent: str, call: str) -> str | None:
    """The session in this server's window whose pre-call hook last announced the call with this fingerprint."""
    process = host_process()
    ours = [one for one in journals(str(started_in.local)) if one.agent == agent and one.latest("process") == process]
    found = [(when, one.session) for one in ours for when, *line in one.lines() if line == ["call", call]]
    return max(found)[1] if found else None


def _session_checkout(started_in: Layout, journal: Journal | None) -> Path:
    paths = WorkspacePaths(str(started_in.root), str(started_in.main))
    return Path(live_root((journal and journal.latest("root")) or paths.root, paths))
