"""Updates ignored documents without recording anything: in the other worktrees after a write, and for `resume`.

A file that someone overwrote is left for `verify` to report, and for a write in its own worktree to rescue.
"""

import os
from contextlib import suppress

from handoff_ledger.checkouts import checkout_top, git_folder
from handoff_ledger.files.compare import Render
from handoff_ledger.files.publisher import OWED_AT_ONCE, Publisher
from handoff_ledger.layout import Layout
from ledger.disk import remove_file, write_scratch
from ledger.errors import HandoffError
from projections.state.state import State

_OWED_ELSEWHERE = 50
"""How many owed documents a write renders for each other worktree, so that a new one barely slows it."""


def catch_up(layout: Layout, state: State, render: Render | None = None, at_once: int | None = OWED_AT_ONCE) -> None:
    """Update one worktree's files. The caller holds the write lock."""
    # Fail before rendering anything: a worktree that can never be written falls ever further behind.
    remove_file(write_scratch(layout.root / "HANDSHAKE.md", b""))
    publisher = Publisher(layout, state, None, render)
    publisher.rescue_watched()
    publisher.prepare(at_once=at_once)
    publisher.write()


def catch_up_others(own: Publisher, *, wholly: bool) -> None:
    """Update every worktree but the one that `own` wrote. One that cannot be written now catches up later."""
    for layout in own.layout.worktrees()[1:] if own.layout.ignores_documents else ():
        with suppress(OSError, HandoffError):
            if layout.ignores_documents and not _git_is_at_work(layout):
                catch_up(layout, own.state, own.render, None if wholly else _OWED_ELSEWHERE)


def _git_is_at_work(layout: Layout) -> bool:
    """Whether git holds the index's lock, as it does while it checks out a branch that may track the files."""
    top = checkout_top(layout.root)
    return top is not None and os.path.exists(os.path.join(git_folder(top), "index.lock"))
