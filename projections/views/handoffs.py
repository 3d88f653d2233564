"""Where a handoff stands, in plain words. Plain text: the caller escapes it."""

from typing import Literal

from projections.rules import entries
from projections.rules.entry_records import SEAMS, Seam
from projections.state.state import State
from projections.text import clip
from projections.views import branches

Stage = Literal["open", "waiting", "declined", "taken", "done", "superseded", "withdrawn"]
_LOOKED_AT = 60
"""How many of the newest handoffs are searched for a later one, which keeps the cost the same on any ledger."""


def stage(state: State, seam: Seam) -> Stage:
    """Say how far a handoff has got. One that names no receiver is "open" until its author writes another."""
    if seam.get("complete"):
        return "done"
    if seam["status"] != entries.LIVE:
        return "withdrawn"
    if ack := seam.get("ack"):
        return "done" if _is_handed_on(state, seam, ack) else "taken"
    if seam["to"]:
        return "declined" if seam.get("declined") else "waiting"
    if seam.get("retired") or _is_handed_on(state, seam, seam["id"]):
        return "superseded"
    return "declined" if seam.get("declined") else "open"


def plain_state(state: State, seam: Seam, words: int = 12) -> str:
    """Return "waiting for codex", "taken by codex", "declined by codex: REASON", "done" and so on."""
    taker = seam.get("taker") or "someone"
    match reached := stage(state, seam):
        case "waiting":
            return f"waiting for {seam['to']}"
        case "declined":
            answer = seam["declined"][-1]
            who = entries.author_of(state.event(answer)) or "someone"
            return f"declined by {who}: {clip(state.body(answer).text('understood'), words)}"
        case "taken":
            return f"taken by {taker}"
        case "done" if not seam.get("complete"):
            return f"done, handed on by {taker}"
        case "withdrawn":
            return seam["status"]
    return reached


def _is_handed_on(state: State, seam: Seam, since: str) -> bool:
    """Whether the agent who wrote or took a handoff in the event `since` has written a later one on that branch."""
    if seam.get("retired") or state.has(f"work/{seam.get('worker')}", seam["id"]):
        return False
    began, newest = state.event(since), state.newest("seams", _LOOKED_AT)
    agent, is_placed = entries.author_of(began), branches.is_placed(state, since)
    for key in newest:
        later = SEAMS.of(state, key)
        if later["author"] != agent or later["status"] != entries.LIVE or state.event(key).clock <= began.clock:
            continue
        if later.get("automatic") and (since != seam["id"] or not seam.get("automatic")):
            continue  # a hook's account never replaces an agent's
        if not (is_placed and branches.is_placed(state, key)):
            return True
        if branches.place(state, key) == branches.place(state, since):
            return True
    return len(newest) == _LOOKED_AT and state.event(newest[-1]).clock > began.clock
