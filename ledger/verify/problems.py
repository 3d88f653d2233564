"""The problems that verification reports.

docs/reference/trust.md lists the kinds. Scripts rely on them, so none is renamed.
"""

from typing import Literal, NamedTuple

from ledger.format.events import Event

Kind = Literal[
    "database_missing",
    "database_damaged",
    "other_ledger",
    "foreign",
    "malformed",
    "altered",
    "signature",
    "unauthorised",
    "revoked",
    "missing",
    "link",
    "fork",
    "body_altered",
    "body_missing",
    "attachment_altered",
    "attachment_missing",
    "attachment_stray",
    "index",
    "reordered",
    "checkpoint",
    "checkpoint_missing",
    "truncated",
    "rolled_back",
    "rewritten",
    "spare",
    "cache",
]
_NAMED = 5


class LedgerProblem(NamedTuple):
    kind: Kind
    message: str
    event: str | None = None
    position: int | None = None
    """How many events in replay order come before the fault. None if it casts doubt on no stored event."""


class Findings:
    """Collects problems and reports the earliest of each kind, so that a change to every row gives one message."""

    def __init__(self) -> None:
        self._earliest: dict[Kind, list[LedgerProblem]] = {}
        self._counts: dict[Kind, int] = {}

    def __bool__(self) -> bool:
        return bool(self._counts)

    def add(self, kind: Kind, message: str, event: str | None = None, position: int | None = None) -> None:
        found = [*self._earliest.get(kind, ()), LedgerProblem(kind, message, event, position)]
        self._earliest[kind] = sorted(found, key=_place)[: _NAMED + 1]
        self._counts[kind] = self._counts.get(kind, 0) + 1

    def problems(self) -> list[LedgerProblem]:
        """Return one problem of each kind, in the order of the events that they concern."""
        return sorted(map(self._summary, self._earliest), key=_place)

    def _summary(self, kind: Kind) -> LedgerProblem:
        (first, *others), more = self._earliest[kind], self._counts[kind] - 1
        if not more:
            return first
        names = ", ".join(other.event[:8] for other in others if other.event)
        listed = f": {names}{', …' if more > len(others) else ''}" if names else ""
        return first._replace(message=f"{first.message} ({more} more like it{listed})")


def describe(event: Event) -> str:
    """Name an event in a message. Its header has been validated, so these fields are safe to print."""
    return f"{event.id[:8]} ({event.type} by {event.actor}, {event.time})"


def counted(number: int, noun: str = "event") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _place(problem: LedgerProblem) -> float:
    return float("inf") if problem.position is None else problem.position
