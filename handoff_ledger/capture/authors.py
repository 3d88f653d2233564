"""Describes a source file's lines for `blame`: who wrote each, what was asked, and for one line all that led to it."""

from functools import cache
from pathlib import Path

from handoff_ledger.capture.blame import Line, Written, blame
from handoff_ledger.results import Json
from projections.reports.observed import Private, background
from projections.state.state import State
from projections.text import clip
from projections.views.captures import Observed

_PROMPT_WORDS = 60


class Authors:
    def __init__(self, state: State, private: Private, root: Path, path: str) -> None:
        self._state, self._private, self._path = state, private, path
        self._observed = cache(lambda key: Observed(state, key, private.texts))
        self._asked = cache(self._prompt_before)
        self._lines = blame(state, root, path)

    def lines(self) -> list[Json]:
        return [self._describe(number, line) for number, line in enumerate(self._lines, 1)]

    def background(self, number: int, now: str) -> Json:
        if (edit := self._lines[number - 1].edit) is None:
            return {"goal": None, "told": [], "decided": []}
        return background(self._state, self._private, self._observed(edit.session), self._path, self._time(edit), now)

    def _describe(self, number: int, line: Line) -> Json:
        told = {"line": number, "text": line.text, "path": self._path, "commit": line.commit}
        if (edit := line.edit) is None:
            return (
                told | dict.fromkeys(("actor", "session", "key", "time", "event", "asked")) | {"why": line.why_unknown}
            )
        actor, _, session = edit.session.partition("/")
        return told | {
            "actor": actor,
            "session": session,
            "key": edit.session,
            "time": self._time(edit),
            "event": edit.capture,
            "asked": self._asked(edit.session, edit.capture, edit.turn.number("start"), self._time(edit)),
            "why": None,
        }

    def _time(self, edit: Written) -> str:
        return edit.time or self._state.event(edit.capture).time

    def _prompt_before(self, key: str, capture: str, start: int | None, time: str) -> str | None:
        """Return the user's last prompt. A sub-agent's edit goes by time, since its transcript is another one."""
        transcript = self._state.event(capture).refs["transcript"]
        for turn in reversed(self._observed(key).own_turns):
            if turn.capture.refs["transcript"] == transcript:
                is_before = (turn.facts.number("start") or 0) <= (start or 0)
            else:
                is_before = (turn.facts.optional("began") or turn.time) <= time
            if is_before and turn.facts.fields.get("prompted"):
                return clip(turn.text.optional("prompt"), _PROMPT_WORDS) or None
        return None
