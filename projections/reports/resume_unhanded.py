"""The part of `resume` on sessions that wrote no handoff: they are still open, or a failure stopped them."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from projections.reports.resume_branches import listed
from projections.reports.resume_parts import Item, Part, Reading
from projections.rules import entries, seams
from projections.rules.entry_records import SEAMS, Seam
from projections.text import clip, minute
from projections.views.wording import FAILURES

_TOLD_IN_FULL = 3
_ROOM_FOR_ALL = 4000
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
        told = account(reading.state.body(key).text("stopped"), words)
        return Item(f"- {reading.label(SEAMS.of(reading.state, key))} {told}", key)

    keys = [*(seam["id"] for seam in _failed(reading) if seam["session"] not in going_on), *by_key]
    shown = [] if reading.resumed else keys if budget >= _ROOM_FOR_ALL else keys[:_TOLD_IN_FULL]
    fetch = f"handoff resume --budget {max(2 * budget, _ROOM_FOR_ALL)}"
    return Part("unhanded", "Other sessions that wrote no handoff", shown, show, fetch, len(keys), urgent=True)


def account(stopped: str, words: int) -> str:
    """Shorten each paragraph by itself, so that a long list of files cannot push out the last message."""
    return " ".join(clip(paragraph, words) for paragraph in stopped.split("\n\n", 3))


def _failed(reading: Reading) -> list[Seam]:
    """Each session's newest automatic handoff, if a failure caused it and nobody has taken it or handed off since."""
    state = reading.state
    here = (seam for seam in listed(state, seams.UNCOVERED) if reading.is_here(seam))
    newest = {seam["session"]: seam for seam in reversed(list(takewhile(lambda seam: seam.get("automatic"), here)))}
    return [
        seam
        for seam in reversed(newest.values())
        if seam["status"] == entries.LIVE and not seam.get("ack")
        if state.body(seam["id"]).text("stopped").startswith(tuple(FAILURES.values()))
    ]
