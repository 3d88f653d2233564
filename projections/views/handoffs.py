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


def stage(state: State, seam: Seam, *, in_file: bool = False) -> Stage:
    """Say how far a handoff has got. One that names no receiver is "open" until its author writes another.

    A generated file may depend only on the events that touch it. So `in_file` looks at one later handoff alone.
    """
    is_handed_on = _is_passed if in_file else _is_handed_on
    if seam.get("complete"):
        return "done"
    if seam["status"] != entries.LIVE:
        return "withdrawn"
    if ack := seam.get("ack"):
        return "done" if is_handed_on(state, seam, ack) else "taken"
    if seam["to"]:
        return "declined" if seam.get("declined") else "waiting"
    if seam.get("retired") or is_handed_on(state, seam, seam["id"]):
        return "superseded"
    return "declined" if seam.get("declined") else "open"


def plain_state(state: State, seam: Seam, *, in_file: bool = False) -> str:
    """Return "waiting for codex", "taken by codex", "declined by codex: REASON", "done" and so on."""
    taker = seam.get("taker") or "someone"
    match reached := stage(state, seam, in_file=in_file):
        case "waiting":
            return f"waiting for {seam['to']}"
        case "declined":
            answer = seam["declined"][-1]
            who = entries.author_of(state.event(answer)) or "someone"
            return f"declined by {who}: {clip(state.body(answer).text('understood'), 12)}"
        case "taken":
            return f"taken by {taker}"
        case "done" if not seam.get("complete"):
            return f"done, handed on by {taker}"
        case "withdrawn":
            return seam["status"]
    return reached


def _is_passed(state: State, seam: Seam, since: str) -> bool:
    later = seam.get("passed")
    return later is not None and _may_share_a_branch(state, later, since)


def _may_share_a_branch(state: State, one: str, other: str) -> bool:
    are_placed = branches.is_placed(state, one) and branches.is_placed(state, other)
    return not are_placed or branches.place(state, one) == branches.place(state, other)


def _is_handed_on(state: State, seam: Seam, since: str) -> bool:
    """Whether the agent who wrote or took a handoff in the event `since` has written a later one on that branch."""
    if seam.get("retired") or state.has(f"work/{seam.get('worker')}", seam["id"]):
        return False
    began, newest = state.event(since), state.newest("seams", _LOOKED_AT)
    agent = entries.author_of(began)
    for key in newest:
        later = SEAMS.of(state, key)
        if later["author"] != agent or later["status"] != entries.LIVE or state.event(key).clock <= began.clock:
            continue
        if later.get("automatic") and (since != seam["id"] or not seam.get("automatic")):
            continue  # a hook's account never replaces an agent's
        if _may_share_a_branch(state, key, since):
            return True
    return len(newest) == _LOOKED_AT and state.event(newest[-1]).clock > began.clock
