"""Which checkout a call is for. A server stays where it was started, while its session may move among worktrees.

The hooks see the moves, and note them in the session's journal.
"""

from collections.abc import Collection
from pathlib import Path

from cli.hooks.call import WorkspacePaths, live_root
from cli.hooks.journal import Journal, journals
from handoff_ledger.layout import Layout


def likely_journal(started_in: Layout, agent: str, session: str | None, taken: Collection[str]) -> Journal | None:
    """The one journal that can be this server's, where the host names none. `taken` are other servers' sessions."""
    from cli.hooks.liveness import host_process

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


def announcing_session(started_in: Layout, agent: str, call: str) -> str | None:
    """The session in this server's window whose pre-call hook last announced the call with this fingerprint."""
    from cli.hooks.liveness import host_process

    process = host_process()
    ours = [one for one in journals(str(started_in.local)) if one.agent == agent and one.latest("process") == process]
    found = [(when, one.session) for one in ours for when, *line in one.lines() if line == ["call", call]]
    return max(found)[1] if found else None


def session_checkout(started_in: Layout, journal: Journal | None) -> Path:
    paths = WorkspacePaths(str(started_in.root), str(started_in.main))
    return Path(live_root((journal and journal.latest("root")) or paths.root, paths))
