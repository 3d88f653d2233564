"""Which session follows which, and what each session's lineage table shows of its relatives.

A session shows each relative's row as it was when the session last heard of it. A changed row is passed only to the
nearest few relatives, so a write costs the same however large the family is. Each version of a row is stored once.
"""

from typing import TypedDict

from projections.rules import session_pages, session_records
from projections.rules.session_records import SESSIONS, Session
from projections.state.records import RecordKind
from projections.state.state import State

MOST_ROWS = 12
_NEAREST = 4
_MOST_FOLLOWED = 20


class LineageRow(TypedDict):
    """The fields of a `Session` that a lineage table shows, at one moment."""

    key: str
    since: str
    follows: str | None
    git: list[str]
    goals: list[str]
    seam: str | None
    summary: str | None


_ROWS = RecordKind[LineageRow]("lineage-row/")
"""By `{session key}/{version}`. Versions count from 1."""

_RELATIVES = RecordKind[dict[str, int]]("lineage/")
"""For a session, the version of each relative's row that it shows, in the order that it first heard of them."""


def current_row(state: State, session: Session) -> LineageRow:
    return {
        "key": session["key"],
        "since": session["since"],
        "follows": session.get("follows"),
        "git": session_records.git_events(state, session),
        "goals": session.get("goals", []),
        "seam": session.get("seam"),
        "summary": session.get("summary"),
    }


def relatives(state: State, key: str) -> list[LineageRow]:
    return [_ROWS.of(state, f"{other}/{version}") for other, version in (_RELATIVES.get(state, key) or {}).items()]


def follow(state: State, key: str, parent: str) -> None:
    """Make a session a successor of `parent`, unless it already follows a session."""
    session = SESSIONS.of(state, key)
    if parent == key or "follows" in session:
        return
    session_records.save(state, session | {"parent": parent, "follows": parent})
    state.add(f"successors/{parent}", key)
    _learn(state, key, (_RELATIVES.get(state, parent) or {}) | {parent: _store_row(state, parent)})
    announce(state, key)


def announce(state: State, key: str) -> None:
    """Pass a session's row to its parent, and to its newest siblings and successors."""
    nearest = state.newest(f"successors/{key}", _NEAREST)
    if parent := SESSIONS.of(state, key).get("follows"):
        nearest += [parent, *state.newest(f"successors/{parent}", _NEAREST)]
    if nearest:
        version = _store_row(state, key)
        for other in nearest:
            _learn(state, other, {key: version})


def followed(state: State, key: str) -> list[str]:
    """Return a session, then the nearest of those whose work it carries on: its ancestors, and what they merged."""
    found = [key]
    for each in found:
        session = SESSIONS.get(state, each)
        parents = [session["parent"]] if session and "parent" in session else []
        sources = [*parents, *state.newest(f"merged-into/{each}", _MOST_FOLLOWED)]
        found += [source for source in dict.fromkeys(sources) if source not in found][: _MOST_FOLLOWED - len(found)]
    return found


def _store_row(state: State, key: str) -> int:
    """Return the version of a session's current row, after storing the row if it has changed.

    A row never returns to an earlier value, so two versions are the same row only if their numbers are equal.
    """
    row, version = current_row(state, SESSIONS.of(state, key)), session_records.count(state, key, "lineage-rows")
    if not version or row != _ROWS.of(state, f"{key}/{version}"):
        version = session_records.add_to_count(state, key, "lineage-rows")
        _ROWS.put(state, f"{key}/{version}", row)
    return version


def _learn(state: State, key: str, versions: dict[str, int]) -> None:
    """Put rows in a session's table, which keeps its parent and the relatives that it heard of last."""
    before = _RELATIVES.get(state, key) or {}
    known = before | versions
    known.pop(key, None)
    kept = [*list(known)[-(MOST_ROWS - 1) :], SESSIONS.of(state, key).get("follows")]
    after = {other: version for other, version in known.items() if other in kept}
    if after != before:
        _RELATIVES.put(state, key, after)
        session_pages.touch(state, key, "stream")
