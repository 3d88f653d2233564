"""`resume` as the command, the start hook and the MCP server give it: it first gets the events that this copy lacks."""

import time
from contextlib import suppress
from typing import Any

import orjson

from handoff_ledger.actions.resume import DEFAULT_BUDGET, LEAST_BUDGET, ResumeActions
from handoff_ledger.checkouts import read_text
from handoff_ledger.results import Resumption
from ledger.disk import replace_file
from ledger.errors import HandoffError, Refused, Unavailable
from ledger.schemas import NUMBER, TEXT, Schema, mapping

_SESSION_SECONDS = 24 * 3600
_UNNAMED_SESSION_SECONDS = 600
_RESUMED = Schema(mapping(TEXT, NUMBER))
"""Each reader that has resumed, and the time from which its next `resume` counts as a first one again."""


def resume_or_join(work: ResumeActions, *, patience: float = 60, always_sync: bool = False, **given: Any) -> Resumption:
    """Resume. A session's first call waits a moment for a sync. With `always_sync`, a later call begins one too.

    With no events, first join if that is safe and quick, and failing that read the committed documents.
    """
    if not work.layout.database.exists():
        return _join_and_resume(work, patience, given)
    if given.get("at") is None:
        work.require_expected_ledger()
    behind = []
    is_first = given.get("at") is None and _note_first_resume(work)
    if is_first or (always_sync and _syncs_by_itself(work)):
        from handoff_ledger.sharing import background

        if is_first:
            behind = background.catch_up(work.root, patience)
        else:
            background.begin("sync", work.root)
    resumption = work.resume(**given)
    resumption.warnings += behind
    return resumption


def _syncs_by_itself(work: ResumeActions) -> bool:
    with suppress(Refused):  # settings that are in the middle of a merge stop no reader
        return "hooks" in read_text(str(work.layout.config_file)) and work.layout.config.syncs_in_hooks
    return False


def _note_first_resume(work: ResumeActions) -> bool:
    """Return whether this is a session's first `resume` in a project that syncs by itself, and remember it."""
    file, reader, now = work.layout.local / "resumed.json", f"{work.agent}/{work.session}", int(time.time())
    resumed = {key: until for key, until in (_RESUMED.read(file) or {}).items() if 0 < until - now <= _SESSION_SECONDS}
    if reader in resumed or not _syncs_by_itself(work):
        return False
    resumed[reader] = now + (_SESSION_SECONDS if work.session else _UNNAMED_SESSION_SECONDS)
    with suppress(OSError):  # where nothing can be written, a sync could store nothing
        replace_file(file, orjson.dumps(resumed))
        return True
    return False


def _join_and_resume(work: ResumeActions, patience: float, given: dict[str, Any]) -> Resumption:
    from handoff_ledger.importers.documents_resume import resume_from_documents
    from handoff_ledger.personal import orders_part
    from handoff_ledger.sharing.joining import join_by_itself

    layout = work.layout
    try:
        warnings = join_by_itself(layout, patience)
        layout.require_database(work.home)
    except HandoffError as error:
        # Where one command brings the events, the documents would only be a worse answer.
        is_quickly_mended = not isinstance(error, Unavailable) and (
            layout.config.has_remotes or layout.earlier_copy(work.home)
        )
        if is_quickly_mended or given.get("at") is not None:
            raise
        budget = max(LEAST_BUDGET, given.get("budget", DEFAULT_BUDGET))
        if (read := resume_from_documents(layout, work.agent, budget, error, orders_part(layout, work.home))) is None:
            raise
        return read
    _note_first_resume(work)
    resumption = work.resume(**given)
    resumption.warnings += warnings
    return resumption
