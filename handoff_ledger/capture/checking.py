"""Checks what captures commit to outside the ledger: their private text, and the hosts' transcripts."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from handoff_ledger.branches import caches
from handoff_ledger.capture.texts import PrivateTexts
from handoff_ledger.layout import Layout
from ledger.format.events import Event
from projections.rules.captures import OBSERVED, of_session
from projections.state.state import State

if TYPE_CHECKING:
    from projections.reports.attention import Finding


def changed_texts(state: State, texts: PrivateTexts) -> Iterator[Event]:
    """Yield the captures whose text is on this machine, and does not match its hash."""
    for capture in map(state.event, _captures(state)):
        # A power cut can leave a new file empty, which is a loss and not a change.
        if (data := texts.kept(capture)) and sha256(data).hexdigest() != capture.refs["text"]:
            yield capture


def changed_transcripts(state: State, texts: PrivateTexts, layout: Layout) -> "Iterator[Finding]":
    """Find the transcripts whose captured part is not what it was. A file that has only grown, or is gone, is sound.

    A file is hashed again only when its size or times have changed.
    """
    from projections.reports.attention import finding

    cache = layout.local / caches.FOLDER / "transcripts"
    earlier: dict[str, list[Any]] = caches.load(cache)  # a capture's file, that file's stamp, and whether it differed
    now: dict[str, list[Any]] = {}
    by_path: dict[str, list[str]] = defaultdict(list)
    for key in _captures(state):
        by_path[earlier[key][0] if key in earlier else texts.transcript_path(state.event(key))].append(key)
    by_path.pop("", None)
    for path, keys in by_path.items():
        stamp = _stamp(path)
        due = [state.event(key) for key in keys if key not in earlier or earlier[key][1] != stamp]
        now |= {key: earlier[key] for key in keys if key in earlier}
        with suppress(OSError, sqlite3.Error):  # the host may have it locked, and the next audit tries again
            differing = _differing(Path(path), due) if due and stamp else set()
            now |= {capture.id: [path, stamp, capture.id in differing] for capture in due}
    if now != earlier:
        caches.save(cache, now)
    changed = (state.event(key) for key, (_, _, differs) in reversed(now.items()) if differs)
    for session, key in {capture.refs["session"]: capture.id for capture in changed}.items():
        message = f"the transcript of session {session} was changed after capture {key[:8]} was made from it"
        remedy = f"go by the signed record, not the host's file: handoff show {session}"
        yield finding("transcript-changed", key, None, message, remedy)


def _captures(state: State) -> Iterator[str]:
    return (key for session in state.oldest(OBSERVED) for key in state.oldest(of_session(session)))


def _stamp(path: str) -> str:
    """Text that changes whenever the file does, or none if it is gone. A database's changes are first in its WAL."""
    with suppress(OSError, ValueError):
        files = [os.stat(file) for file in (path, f"{path}-wal") if file == path or os.path.exists(file)]
        return " ".join(f"{file.st_size}:{file.st_mtime_ns}:{file.st_ctime_ns}" for file in files)
    return ""


def _differing(path: Path, captures: list[Event]) -> set[str]:
    from handoff_ledger.capture.record import transcript_id
    from handoff_ledger.transcripts.formats import open_transcripts

    found = {transcript_id(transcript): transcript for transcript in open_transcripts(path)}

    def differs(refs: dict[str, Any]) -> bool:
        if transcript := found.get(refs["transcript"]):
            return bool(transcript.digest(refs["start"], refs["end"]) != refs["sha256"])
        return path.suffix != ".db"  # a database outlasts the sessions that are deleted from it

    return {capture.id for capture in captures if differs(capture.refs)}
