"""Runs a join or a sync in a process of its own, which outlives the hook or command that asked for it.

The end hook imports this module, so what only that process needs is imported in it.
"""

import os
import subprocess
import sys
from typing import Literal

NOT_DONE = "The sync is not done, so this may be behind. In a moment: handoff resume"
FAILED = "The sync failed, so this may be behind. To see why: handoff sync"
_SYNC_PATIENCE = 4.0


def begin(job: Literal["join", "sync"], root: "str | os.PathLike[str]") -> "subprocess.Popen[bytes]":
    # A host waits until every holder of the hook's output has closed it. With no terminal, git asks for no password.
    nowhere = subprocess.DEVNULL
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "handoff_ledger.sharing.background", job, root],
        stdin=nowhere,
        stdout=nowhere,
        stderr=nowhere,
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def catch_up(root: "str | os.PathLike[str]", patience: float) -> list[str]:
    """Begin a sync, and wait a moment for it. Returns a warning if it is not done by then."""
    try:
        failed = begin("sync", root).wait(min(patience, _SYNC_PATIENCE))
    except subprocess.TimeoutExpired:
        return [NOT_DONE]
    return [FAILED] if failed else []


def _run(job: str, root: str) -> bool:
    from handoff_ledger.actions.sync import SyncActions
    from handoff_ledger.sharing import joining

    with SyncActions.open(root) as work:
        if job == "join":
            return joining.join_now(work)
        # A remote that only refuses to take events leaves nobody here behind.
        return all(remote.was_read for remote in work._sync_unasked(use_fallback=False).remotes)


if __name__ == "__main__":
    sys.exit(0 if _run(*sys.argv[1:]) else 1)
