"""Which session follows which.

Each session keeps its own copy of its relatives' rows. A changed row is passed to the nearest few, so that the write
costs the same however large the family is.
"""

from projections.rules import session_pages
from projections.state.state import Record, State

MOST_ROWS = 12
_NEAREST = 4
_MOST_FOLLOWED = 20


def row(session: Record) -> Record:
    shown = ("key", "since", "follows", "git", "goals", "seam", "summary")
    return {name: session.get(name) for name in shown}


def relatives(state: State, key: str) -> list[Record]:
    rows: list[Record] = (state.get(f"lineage/{key}") or {"rows": []})["rows"]
    return rows


def follow(state: State, key: str, parent: str) -> None:
    """Make a session one of another's successors. Its first parent stands."""
    if parent == key or state[f"session/{key}"].get("follows"):
        return
    state.update(f"session/{key}", parent=parent, follows=parent)
    state.add(f"successors/{parent}", key)
    _learn(state, key, [*relatives(state, parent), row(state[f"session/{parent}"])])
    announce(state, key)


def announce(state: State, key: str) -> None:
    """Pass a session's row to its parent, and to its newest siblings and successors."""
    session = state[f"session/{key}"]
    told = state.newest(f"successors/{key}", _NEAREST)
    if parent := session.get("follows"):
        told += [parent, *state.newest(f"successors/{parent}", _NEAREST)]
    for other in told:
        _learn(state, other, [row(session)])


def followed(state: State, key: str) -> list[str]:
    """A session, then the nearest of those whose work it carries on: its ancestors, and what they merged."""
    found = [key]
    for each in found:
        session = state.get(f"session/{each}") or {}
        sources = [*filter(None, [session.get("parent")]), *state.newest(f"merged-into/{each}", _MOST_FOLLOWED)]
        found += [source for source in dict.fromkeys(sources) if source not in found][: _MOST_FOLLOWED - len(found)]
    return found


def _learn(state: State, key: str, rows: list[Record]) -> None:
    before, parent = relatives(state, key), state[f"session/{key}"].get("follows")
    known = {each["key"]: each for each in [*before, *rows] if each["key"] != key}
    kept = [*list(known)[-(MOST_ROWS - 1) :], parent]
    after = [each for other, each in known.items() if other in kept]
    if after != before:
        state.put(f"lineage/{key}", {"rows": after})
        session_pages.touch(state, key, "stream")
