"""The events that lost a race: to a rival that sorts first, to a revocation, or to another rollup."""

from projections.rules.keys import VOIDED
from projections.rules.project import IGNORED
from projections.rules.rollups import OVERTAKEN
from projections.state.state import State


def losers(state: State, after: int) -> list[str]:
    """Return the events that lost a race after that position."""
    return [key for name in ("ignored", "void", "overtaken") for key in state.newest(name, after=after)]


def losers_by(state: State, actor: str, limit: int) -> list[str]:
    return [key for name in ("ignored", "void", "overtaken") for key in state.newest(f"{name}/by/{actor}", limit)]


def why_lost(state: State, event_id: str) -> str | None:
    """Say why an event lost, as a clause to follow its name. Returns None if it did not lose."""
    if ignored := IGNORED.get(state, event_id):
        return f"had no effect: {ignored['why']}"
    if void := VOIDED.get(state, event_id):
        return f"had no effect: the operator had revoked its key ({void[:8]})."
    if overtaken := OVERTAKEN.get(state, event_id):
        return f"came second: rollup {overtaken[:8]} had covered some of the same handoffs. Both stand."
    return None
