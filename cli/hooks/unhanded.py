"""What the journals know of sessions whose work is in no handoff yet, for an automatic handoff and for `resume`."""

import os
from datetime import UTC, datetime
from typing import Any

from cli.hooks import transcripts
from cli.hooks.journal import Journal, journals, last
from handoff_ledger.actions.resume import FAILURES, OpenSession, ResumeActions


def work_in(lines: list[tuple[float, str, str]], root: str) -> dict[str, Any]:
    edits = {}
    for when, kind, value in lines:
        if kind == "edit":
            checkout, _, path = value.rpartition("\0")
            where = "" if checkout in ("", root) else f" (in the checkout {os.path.basename(checkout)})"
            edits[path + where] = datetime.fromtimestamp(when, UTC)
    return {"edits": edits, "since": datetime.fromtimestamp(lines[0][0], UTC) if lines else None}


def failure(journal: Journal) -> str:
    """A sentence on how the session's last turn failed, or "" if it did not, or the session has gone on since."""
    lines = journal.lines()
    kind, reported = next(((kind, value) for _, kind, value in lines[::-1] if kind in ("failed", "edit")), ("", ""))
    found = (transcripts.failure(last(lines, "transcript")), reported if kind == "failed" else "")
    return FAILURES["limit"] if "limit" in found else FAILURES["error"] if any(found) else ""


def last_message(journal: Journal) -> str:
    """What the agent last said of its work. A turn that failed ran no stop hook, so its text is in the transcript."""
    kept = journal.message()
    if kept and (journal.latest("reminder") == "sent" or not failure(journal)):
        return kept
    return transcripts.last_words(journal.latest("transcript"), in_last_turn=bool(kept)) or kept


def other_sessions(work: ResumeActions) -> list[OpenSession]:
    """Each session that has a journal, except the reader's own. `resume` picks those that have work to hand off."""
    found = []
    for journal in journals(str(work.layout.local)):
        if (journal.agent, journal.session) == (work.agent, work.session) or not (lines := journal.lines()):
            continue
        from cli.hooks.liveness import host_process, is_running

        process, failed = last(lines, "process"), failure(journal)
        # Some hosts do not tell their shell the session's id.
        if journal.agent == work.agent and not (work.session or failed) and process == host_process():
            continue
        found.append(
            OpenSession(
                journal.agent,
                journal.session,
                is_open=lines[-1][1] != "ended" and is_running(process),
                failure=failed,
                last_message=last_message(journal),
                last_active=datetime.fromtimestamp(journal.last_active(), UTC),
                **work_in(lines, str(work.root)),
            )
        )
    return found
