"""The events that lost a race: to an earlier rival, to a revocation, to another rollup, or for a task's number."""

from projections.rules.keys import VOIDED
from projections.rules.project import IGNORED
from projections.rules.rollups import OVERTAKEN
from projections.rules.tasks import RENAMED, TASKS
from projections.state.state import State

_LISTS = ("ignored", "void", "overtaken", RENAMED)


def losers(state: State, after: int) -> list[str]:
    """Return the events that lost a race after that position."""
    return [key for name in _LISTS for key in state.newest(name, after=after)]


def losers_by(state: State, actor: str, limit: int) -> list[str]:
    return [key for name in _LISTS for key in state.newest(f"{name}/by/{actor}", limit)]


def why_lost(state: State, event_id: str) -> str | None:
    """Say why an event lost, as a clause to follow its name. Returns None if it did not lose."""
    if ignored := IGNORED.get(state, event_id):
        return f"had no effect: {ignored['why']}"
    if void := VOIDED.get(state, event_id):
        return f"had no effect: the operator had revoked its key ({void[:8]})."
    if overtaken := OVERTAKEN.get(state, event_id):
        return f"came second: rollup {overtaken[:8]} had covered some of the same handoffs. Both stand."
    if (task := TASKS.get(state, event_id)) and "made_as" in task:
        return f"is now {task['label']}: another copy also made a {task['made_as']}. In commands, use {event_id[:8]}."
    return None
