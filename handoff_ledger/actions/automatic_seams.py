"""Finds the work that a session has not handed off, and drafts an automatic handoff for it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from handoff_ledger.evidence.secrets import mask
from handoff_ledger.git import ask, position
from ledger.format.events import NAME_PATTERN, format_time
from projections.rules import entries, session_records, sessions
from projections.rules.entry_records import SEAMS
from projections.rules.session_records import SESSIONS, Session
from projections.state.state import State
from projections.text import clip, plural

_FILES_LISTED = 20
_MOST_SUBAGENTS = 20
_MESSAGE_WORDS = 150
_GIT_SECONDS = 2


class Owed(NamedTuple):
    session: str | None
    files: list[str]


def owed(
    state: State, actor: str, session: str | None, edits: Mapping[str, datetime], since: datetime | None
) -> Owed | None:
    """Return the session that has work since its last handoff, and the files edited since then, newest first."""
    own = _sessions(state, actor, session, since)
    handed = max((_last_seam_time(state, record) for record in own), default="")
    files = sorted((path for path in edits if format_time(edits[path]) > handed), key=edits.__getitem__, reverse=True)
    active = [record for record in own if record["active"]]
    if not files and not active:
        return None
    return Owed((active or own)[0]["id"] if own else session, files)


def _sessions(state: State, actor: str, session: str | None, since: datetime | None) -> list[Session]:
    """Return the sessions in which a host's session may have written.

    Some hosts do not pass the session's id to their shell, whose commands then write under a generated id.
    """
    named = SESSIONS.get(state, f"{actor}/{session}") if session else None
    own = [named] if named else []
    if (last := sessions.LAST_SESSIONS.get(state, actor)) and (latest := SESSIONS.of(state, last["key"])) != named:
        is_recent = since and session_records.last_wrote(state, latest["key"]) >= format_time(since)
        unnamed = is_recent and re.fullmatch("[0-9a-f]{8}", latest["id"])
        if unnamed or (session is None and not latest["ended"]):
            own.insert(0, latest)
    return own


def _last_seam_time(state: State, session: Session) -> str:
    seams = [SEAMS.of(state, key) for key in (session.get("seam"), session.get("automatic_seam")) if key]
    return max((state.event(seam["id"]).time for seam in seams if seam["status"] == entries.LIVE), default="")


def subagents(local: Path, actor: str, session: str | None) -> list[str]:
    """Return the sub-agents that a host's hooks have seen in a session."""
    if session:
        with suppress(OSError):
            lines = (local / "worked-by" / f"{actor}.{session.replace(':', '_')}").read_text("ascii", "replace").split()
            names = (name for name in lines if "." in name and re.fullmatch(NAME_PATTERN, name))
            return list(dict.fromkeys(names))[:_MOST_SUBAGENTS]
    return []


def git_state(root: Path) -> dict[str, str]:
    """Return `branch` and `commit`, and in `status` the uncommitted files that are not our own."""
    if not (found := position(root)):
        return {}
    listed = ask(root, "status", "--porcelain", "--no-renames", "-z", timeout=_GIT_SECONDS).split("\0")
    changed = [line[3:] for line in listed if line and not re.search(r"(^|/)(\.handoff/|HANDSHAKE\.md$)", line[3:])]
    return {**found, "status": _listed(changed, _FILES_LISTED)}


def draft(
    cause: str, files: list[str], git: dict[str, str], last_message: str | None, step: str | None
) -> dict[str, str | None]:
    """Draft a handoff's body. It cites the earlier handoff by id, since redaction could not find a copy of its text."""
    stopped = [f"{_clean(cause)} The agent did not write this handoff."]
    if files:
        stopped.append(f"Edited: {_listed(files, _FILES_LISTED)}.")
    if git.get("status"):
        stopped.append(f"Uncommitted in git: {git['status']}.")
    if last_message and last_message.strip():
        stopped.append(f"Its last message: {clip(_clean(last_message), _MESSAGE_WORDS)}")
    review = f"Check the edits to {_listed(files, 3)}" if files else "Read what the session recorded (handoff log)"
    going_on = f"go on from handoff {step[:8]} (handoff show {step[:8]})" if step else "ask the operator what remains"
    body = {
        "goal": f"Work on {_listed(files, 3)}" if files else "Work recorded since the last handoff",
        "stopped": "\n\n".join(stopped),
        "next": f"{review}, then {going_on}.",
        "branch": git.get("branch"),
        "commit": git.get("commit"),
    }
    return {name: text and _clean(text) for name, text in body.items()}


def _listed(paths: list[str], most: int) -> str:
    more = f" and {plural(len(paths) - most, 'more file')}" if len(paths) > most else ""
    return ", ".join(clip(_clean(path), 20) for path in paths[:most]) + more


def _clean(text: str) -> str:
    """Mask credentials. Do this before clipping, since half a credential is not recognised."""
    return mask(text.encode(errors="replace").decode())[0]
