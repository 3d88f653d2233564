"""Reads where in git an event was recorded, as `work.describe` wrote it down."""

from datetime import datetime

from projections.state.state import State


class Origin:
    def __init__(self, state: State, event_id: str) -> None:
        self.id, self._state = event_id, state
        body = state.body(event_id)
        self.branch, self.commit = body.optional("branch"), body.optional("commit")
        self.has_pins = bool(body.parts("pins"))
        self.work = body.part("work")
        """Empty for a trunk's commits, for an ACK or a note, and in events of earlier releases."""
        self.committed: bool | None = self.work.fields.get("committed")
        """Whether the work was in commits of the branch's own. None if the event does not say."""
        self.cut_at = self.work.number("cut")

    @property
    def second(self) -> int:
        """When it was recorded, in whole seconds like git's times."""
        return int(datetime.fromisoformat(self._state.event(self.id).time).timestamp())
