"""Captures: what the machine observed in a host's transcript. They open no session, and change no document."""

from zlib import crc32

from ledger.errors import Refused
from ledger.format.events import MACHINE, Event
from projections.catalog import Rule
from projections.state.records import RecordKind
from projections.state.state import State

OBSERVED = "sessions/observed"
"""The list of sessions that have captures, by `agent/id`."""
WATCHED = "sessions/watched"
"""Those of them that were captured as the work went, in the order of their newest captures."""

FURTHEST = RecordKind[str]("transcript/")
"""The capture that reaches furthest into a transcript, by the transcript's id."""


def of_session(key: str) -> str:
    """Name the list of a session's captures."""
    return f"captures/{key}"


def is_in_effect(state: State, event: Event) -> bool:
    """Whether an event is a capture that the rule accepted. Only then are its refs known to fit the model."""
    return event.type == "capture" and state.has(of_session(str(event.refs.get("session"))), event.id)


def path_sum(path: str) -> int:
    return crc32(path.encode(errors="replace"))


def of_file(checksum: int) -> str:
    """Name the list of the captures in which a file was changed, given its `path_sum`."""
    return f"file-captures/{checksum}"


def _check(state: State, event: Event) -> None:
    if event.actor != MACHINE or event.session:
        raise Refused("A capture is the machine's observation, and no agent's statement.")


def _apply(state: State, event: Event) -> None:
    refs = event.refs
    session = refs["session"]
    if not state.has(OBSERVED, session):
        state.add(OBSERVED, session)
    if not refs.get("past"):
        state.move_to_end(WATCHED, session)
    state.add(of_session(session), event.id)
    for checksum in dict.fromkeys(refs.get("files", ())):
        state.add(of_file(checksum), event.id)
    # Two machines may each have imported a copy, one of them shorter.
    furthest = FURTHEST.get(state, refs["transcript"])
    if furthest is None or state.event(furthest).refs["last_end"] <= refs["last_end"]:
        FURTHEST.put(state, refs["transcript"], event.id)


RULES = {"capture": Rule(_apply, _check)}
