"""Tells a reader's last `resume` from what hooks have shown it since."""

from ledger.store.event_filter import EventFilter
from projections.rules.reads import READERS, Reader
from projections.state.state import State


def last_resume(state: State, reader: str) -> Reader | None:
    """None if the reader has never resumed."""
    last = READERS.get(state, reader)
    if not last or not state.body(last["read"]).optional("moment"):
        return last
    reads = EventFilter(state.event(last["read"]).clock, reader, "read", None, None).candidates(state.store)
    resumes = (read for read in reads if read.actor == reader and not state.body(read.id).optional("moment"))
    return next((Reader(event=last["event"], read=read.id) for read in resumes), None)
