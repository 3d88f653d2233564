"""The part of `resume` on sessions that wrote no handoff: they are still open, failed or were cut off."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from projections.reports.resume_branches import listed
from projections.reports.resume_parts import Item, Part, Reading
from projections.rules import entries, seams
from projections.rules.entry_records import SEAMS, Seam
from projections.rules.session_records import SESSIONS, newest_actions
from projections.rules.tasks import held_by
from projections.state.state import State
from projections.text import clip, minute
from projections.views.sessions import goal_of
from projections.views.wording import CUT_OFF, FAILURES, OWN_WORDS

_TOLD_IN_FULL = 3
_ROOM_FOR_ALL = 4000
_PARAGRAPHS = 7
_STATES = {True: "still open", False: "closed", None: "may be open"}


class Unhanded(NamedTuple):
    """A session's work since its last handoff, which only its host's hooks know of."""

    key: str
    is_open: bool | None
    last_active: str
    has_failed: bool
    account: str  # in paragraphs, as in an automatic handoff. Empty if it has no such work


def part(reading: Reading, sessions: Sequence[Unhanded], budget: int) -> Part:
    by_key = {session.key: session for session in sessions if session.account}
    going_on = [session.key for session in sessions if not session.has_failed] + [reading.session] * reading.is_named

    def show(key: str, words: int) -> Item:
        if session := by_key.get(key):
            label = f"{key} [{_STATES[session.is_open]} | last active {minute(session.last_active)}]"
            return Item(f"- {label} {account(session.account, words)}")
        seam, goal = SEAMS.of(reading.state, key), reading.state.body(key).optional("goal")
        told = stopped_at(reading.state, seam, words) + f" Goal: {clip(goal, words)}" * bool(goal)
        return Item(f"- {reading.label(seam)} {told}", key)

    keys = [*(seam["id"] for seam in _failed(reading) if seam["session"] not in going_on), *by_key]
    shown = [] if reading.resumed else keys if budget >= _ROOM_FOR_ALL else keys[:_TOLD_IN_FULL]
    fetch = f"handoff resume --budget {max(2 * budget, _ROOM_FOR_ALL)}"
    return Part("unhanded", "Other sessions that wrote no handoff", shown, show, fetch, len(keys), urgent=True)


def account(stopped: str, words: int) -> str:
    """Shorten each paragraph by itself, so that a long list of files cannot push out the last message."""
    return " ".join(clip(paragraph, words) for paragraph in stopped.split("\n\n", _PARAGRAPHS))


def stopped_at(state: State, seam: Seam, words: int) -> str:
    """Tell where an automatic handoff stopped, with what its session had recorded of its goal, notes and task."""
    told = [account(state.body(seam["id"]).optional("stopped").partition(f"\n\n{OWN_WORDS}")[0], words)]
    if (key := seam["session"]) and (session := SESSIONS.of(state, key)).get("automatic_seam") == seam["id"]:
        if not session["active"]:  # else it has gone on, and is listed as unfinished
            notes = [clip(state.body(note).text(), words // 3) for note in newest_actions(state, key, 3)[::-1]]
            if (goal := goal_of(state, session).text) and goal != state.body(seam["id"]).optional("goal"):
                told.append(f"Its stated goal: {clip(goal, words // 2)}.")
            told += [f"Its notes: {'; '.join(notes)}."] if notes else []
        for task in held_by(state, key)[:3]:
            told.append(f"Its task: {task['label']} {clip(state.body(task['id']).text(), words // 3)}.")
    return " ".join(told)


def _failed(reading: Reading) -> list[Seam]:
    """Each session's newest automatic handoff, if it failed or was cut off, and nobody has taken it or followed it."""
    state = reading.state
    here = (seam for seam in listed(state, seams.UNCOVERED) if reading.is_here(seam))
    newest = {seam["session"]: seam for seam in reversed(list(takewhile(lambda seam: seam.get("automatic"), here)))}
    return [
        seam
        for seam in reversed(newest.values())
        if seam["status"] == entries.LIVE and not seam.get("ack")
        if state.body(seam["id"]).text("stopped").startswith((CUT_OFF, *FAILURES.values()))
    ]
