"""How recorded work stands to the reader's branch, and the words for that. The caller's `Checkout` asks git."""

from typing import Literal, NamedTuple, Protocol

from projections.rules.entry_records import ENTRIES
from projections.state.state import State
from projections.text import clip, plural

BRANCHES_LOOKED_AT = 100
COMMITS_SHOWN = 3

Standing = Literal["here", "merged", "inherited", "apart", "unknown", "old"]
"""Work is `here` if it is this branch's or no branch's, and `inherited` if this branch had it when it was cut.

`unknown` work may or may not have been merged. So may `old` work, whose pins are checked all the same: it is older
than the history that was read, or its branch is gone and had changed nothing.
"""


class Distance(NamedTuple):
    """How the checked-out commit differs from an earlier one."""

    new: int  # how many commits have been gained
    newest: list[tuple[str, str, str]]  # the id, author and subject of a few of those, for a handoff
    missing: int  # how many of the earlier one's commits are not here
    is_rewritten: bool  # some are here under other ids


class Elsewhere(NamedTuple):
    """Says that a claim's pins were not checked, because they are about another branch."""

    place: str
    is_sure: bool


PinCheck = bool | Elsewhere | None
"""Whether pinned lines have changed in the working tree. None if that was not asked, or there are no pins."""


class Checkout(Protocol):
    """The reader's checkout. Its lists hold the ids of handoffs and ACKs, newest first."""

    branch: str

    def standing(self, event_id: str) -> Standing: ...
    def distance(self, commit: str, handoff: str | None = None) -> Distance | None: ...
    def is_here(self, event_id: str) -> bool: ...
    def is_trunk(self, branch: str) -> bool: ...
    def exists(self, branch: str) -> bool: ...
    def recorded_here(self) -> list[str]: ...
    def latest_of_each_branch(self) -> list[str]: ...
    def acks_of(self, session: str) -> list[str]: ...


def is_placed(state: State, event_id: str) -> bool:
    """Whether an event says where in git it was recorded. What an imported file said of that is not relied on."""
    body = state.body(event_id)
    if imported := state.event(event_id).refs.get("imported"):
        is_carried = ENTRIES.get(state, imported["source"]) and state.body(imported["source"]).optional("ledger")
        return bool(is_carried and body.optional("commit"))  # an earlier ledger asked git itself
    return bool(body.optional("branch") or body.optional("commit"))


def place(state: State, event_id: str) -> str:
    body = state.body(event_id)
    branch = clip(body.optional("branch"), 8)
    return f"branch {branch}" if branch else f"detached HEAD {clip(body.optional('commit')[:8], 1)}"


def tell_distance(distance: Distance | None, commit: str, what: str) -> str:
    """Say how far the code has moved since `what`, which happened at `commit`. Empty if it has not."""
    if distance is None:
        return (
            f"cannot tell how far the code has moved since {what}: {clip(commit[:8], 1)} is not in recent history here"
        )
    gained = f"{plural(distance.new, 'commit')} since {what}" if distance.new else ""
    if distance.missing:
        lost = f"{what} had {plural(distance.missing, 'commit')} that this history lacks"
        return f"{gained}, and {distance.missing} earlier missing" if gained else lost
    if distance.is_rewritten:
        return f"{gained}, and earlier ones rewritten" if gained else f"commits amended or rebased since {what}"
    return gained
