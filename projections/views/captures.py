"""A session as its captures show it. No document may use this, since the text differs from machine to machine."""

from collections.abc import Callable, Iterator
from functools import cached_property

from ledger.format.events import Event
from ledger.store.event_filter import EventFilter
from projections.bodies import Body
from projections.rules import captures
from projections.state.state import State

_MOST_RECENT_BYTES = 512 << 10

Texts = Callable[[Event], Body]
"""Gives a capture's private text. It is empty where this machine lacks it, or it does not match its hash."""


def newest_captures(state: State) -> Iterator[Event]:
    """Give every session's captures that are in effect, newest first."""
    wanted = EventFilter(state.event(state.last_id or "").clock, None, "capture", None, None)
    return (event for event in wanted.candidates(state.store) if captures.is_in_effect(state, event))


class ObservedTurn:
    def __init__(self, capture: Event, subagent: str, facts: Body, texts: Texts) -> None:
        self.capture = capture
        self.subagent = subagent
        self.facts = facts
        self.files = facts.parts("files")
        self.commits = facts.texts("commits")
        self._texts = texts

    @property
    def began(self) -> str:
        return self.facts.optional("began") or self.time

    @property
    def time(self) -> str:
        """When the turn ended, or where the host keeps no times, when it was captured."""
        return self.facts.optional("ended") or self.capture.time

    @cached_property
    def text(self) -> Body:
        """Its `prompt`, `message`, `commands` and `commits`, as `handoff_ledger/capture/facts.py` writes them."""
        start = self.facts.number("start")
        return next((one for one in self._texts(self.capture).parts("turns") if one.number("start") == start), Body({}))

    def keep_findings_of(self, earlier: "ObservedTurn") -> None:
        """Keep what git showed when less of this turn had happened. It may show it no longer."""
        known = [file.fields for file in self.files]
        self.files = [file for file in earlier.files if file.fields not in known] + self.files
        self.commits = list(dict.fromkeys(earlier.commits + self.commits))


class Observed:
    """One session's turns, oldest first, with its sub-agents'.

    `last` limits it to that many of its newest captures, or to fewer if they are large, as imported ones can be.
    """

    def __init__(self, state: State, key: str, texts: Texts, *, last: int | None = None) -> None:
        self.key = key
        self.captures: list[Event] = []
        size = 0
        for capture in map(state.event, state.newest(captures.of_session(key), last)):
            self.captures.append(capture)
            if last and (size := size + len(capture.body or b"")) > _MOST_RECENT_BYTES:
                break
        self.captures.reverse()
        found: dict[tuple[str, int | None], ObservedTurn] = {}
        for capture in self.captures:
            body = state.body(capture.id)
            for facts in body.parts("turns"):
                turn = ObservedTurn(capture, body.optional("subagent"), facts, texts)
                place = capture.refs["transcript"], facts.number("start")
                if earlier := found.get(place):
                    # Only a turn that has grown replaces its record, so a rewritten transcript cannot.
                    if (facts.number("end") or 0) <= (earlier.facts.number("end") or 0):
                        continue
                    turn.keep_findings_of(earlier)
                found[place] = turn
        self.turns = sorted(found.values(), key=lambda turn: turn.time)
        self.own_turns = [turn for turn in self.turns if not turn.subagent]

    def files(self) -> list[str]:
        """Return the paths that the session changed, in the order of their first changes."""
        return list(dict.fromkeys(file.optional("path") for turn in self.turns for file in turn.files))
