"""`resume` as the command, the start hook and the MCP server give it: also in a clone that has no events yet."""

from typing import Any

from handoff_ledger.actions.resume import DEFAULT_BUDGET, LEAST_BUDGET, ResumeActions
from handoff_ledger.results import Resumption
from ledger.errors import HandoffError, Unavailable


def resume_or_join(work: ResumeActions, *, patience: float = 60, **given: Any) -> Resumption:
    """Resume. With no events, first join if that is safe and quick, and failing that read the committed documents."""
    layout = work.layout
    if layout.database.exists():
        return work.resume(**given)
    from handoff_ledger.importers.documents_resume import resume_from_documents
    from handoff_ledger.sharing.joining import join_by_itself

    try:
        warnings = join_by_itself(layout, patience)
        layout.require_database(work.home)
    except HandoffError as error:
        # Where one command brings the events, the documents would only be a worse answer.
        is_quickly_mended = not isinstance(error, Unavailable) and (
            layout.config.has_remotes or work.home.place(layout.database)
        )
        if is_quickly_mended or given.get("at") is not None:
            raise
        budget = max(LEAST_BUDGET, given.get("budget", DEFAULT_BUDGET))
        if (read := resume_from_documents(layout, work.agent, budget, error)) is None:
            raise
        return read
    resumption = work.resume(**given)
    resumption.warnings += warnings
    return resumption
