"""Lets a caller name a write that was committed, whatever fails afterwards. An agent that gets no id writes again."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from handoff_ledger.results import Recorded
from ledger.errors import HandoffError

_committed: ContextVar[list[Recorded]] = ContextVar("committed")


@contextmanager
def watch_writes() -> Iterator[list[Recorded]]:
    """Yield a list that gains the result of each write that this thread commits inside the block."""
    writes: list[Recorded] = []
    token = _committed.set(writes)
    try:
        yield writes
    finally:
        _committed.reset(token)


def note_committed(recorded: Recorded) -> None:
    _committed.get([]).append(recorded)


def failed_afterwards(recorded: Recorded, error: BaseException, step: str = "a later step") -> str:
    """A warning that the write stands, with what went wrong after it."""
    remedy = "handoff verify"
    if isinstance(error, HandoffError):
        cause = error.message.removesuffix(".")
        if error.remedy and "again" not in error.remedy:
            remedy = error.remedy
    elif isinstance(error, OSError) and error.strerror:
        cause = error.strerror
    else:
        cause = "interrupted" if isinstance(error, KeyboardInterrupt) else repr(error)[:200]
    return f"Recorded as {recorded.short_id}, so do not repeat it. But {step} failed: {cause}. Next: {remedy}"
