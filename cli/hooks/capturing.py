"""Captures sessions from the hooks. A failure is noted for `status`, and the hook's other work goes on."""

import os
from contextlib import suppress
from pathlib import Path

from cli.hooks import health
from cli.hooks.call import Call, WorkspacePaths, session_root, within
from cli.hooks.journal import Journal, journals
from handoff_ledger.capture.live import HostSession, capture_session, note_checkout
from handoff_ledger.core import WorkspaceCore

_MOST_READING_SECONDS = 0.5


def begin(call: Call, paths: WorkspacePaths, journal: Journal) -> None:
    """Note the changes that a new session finds in git."""

    def run() -> None:
        with suppress(Exception):  # without the snapshot, a capture takes only the lines that a command spells out
            note_checkout(Path(session_root(paths, journal)), Path(journal.snapshot))

    if not os.path.exists(journal.snapshot):
        within(call.time_left() / 5, run)


def capture(call: Call, paths: WorkspacePaths, journal: Journal, *, keep: float = 0) -> bool:
    """Capture a session's new turns in at most half the hook's time, less `keep`. Returns False if some are left."""
    allowed, outcome = max(0.0, call.time_left() - keep) / 2, [False]

    def run() -> None:
        try:
            outcome[0] = _capture(paths, journal, allowed)
        except Exception as error:
            outcome[0] = True  # to try at every start would not help
            message, _ = health.describe(error)
            with suppress(OSError):
                fault = f"The session was not captured. {message}"
                health.note_run(paths.local, call.host, call.event, fault, "handoff import --sessions")

    within(allowed, run)
    return outcome[0]


def _capture(paths: WorkspacePaths, journal: Journal, seconds: float) -> bool:
    root = session_root(paths, journal)
    others = [one for one in journals(paths.local) if one.path != journal.path and session_root(paths, one) == root]
    with WorkspaceCore.open(root, agent=journal.agent, session=journal.session) as work:
        work.patience = seconds
        patience = min(_MOST_READING_SECONDS, seconds / 4)
        return capture_session(work, _named(journal), [*map(_named, others)], Path(journal.snapshot), patience)


def _named(journal: Journal) -> HostSession:
    host, _, session = journal.latest("host").partition("/")
    return HostSession(host or journal.agent, session or journal.session, journal.latest("transcript"))
