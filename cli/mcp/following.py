"""Which checkout a call is for. A server stays where it was started, while its session may move among worktrees.

The hooks see the moves, and note them in the session's journal.
"""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from cli.hooks.call import WorkspacePaths, checkout_holding, live_root
from cli.hooks.journal import Journal, journals
from handoff_ledger.errors import Refused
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


def session_checkout(started_in: Layout, journal: Journal | None) -> Path:
    paths = WorkspacePaths(str(started_in.root), str(started_in.main))
    return Path(live_root((journal and journal.latest("root")) or paths.root, paths))


def files_checkout(started_in: Layout, files: Sequence[str], folder: Path) -> Path | None:
    """The checkout that holds the files to be pinned, since pins are judged on the branch where they were made."""
    paths = (os.path.realpath(folder / re.sub(r":[L\d-]+$", "", spec)) for spec in files if "\0" not in spec)
    roots = sorted({found.root for path in paths if (found := checkout_holding(path, str(started_in.database)))})
    if len(roots) > 1:
        raise Refused(f"The files are in different checkouts: {', '.join(roots)}.", "make one call for each checkout")
    return Path(roots[0]) if roots else None
