"""Picks the stored events that `log` and `search` were asked for."""

from collections.abc import Iterator
from typing import NamedTuple

from ledger.format.events import Event
from ledger.store.database import Store


class EventFilter(NamedTuple):
    last_clock: int  # of the moment that is being read
    name: str | None  # a signer, or the author that an import names
    type: str | None
    since: int | str | None  # this and the next are a logical clock, or a time
    until: int | str | None

    def candidates(self, store: Store) -> Iterator[Event]:
        """Yield the events that may match, newest first. The caller checks the name, and an imported event's date."""
        terms: dict[str, object] = {"clock < ? + 1": self.last_clock}
        if self.name:
            terms["instr(note, ?)"] = f'"{self.name}"'
        if self.type is not None:
            terms["type = ?"] = self.type
        for bound, sign in ((self.since, ">="), (self.until, "<=")):
            if isinstance(bound, int):
                terms[f"clock {sign} ?"] = bound
            elif bound is not None:
                terms[f"(time {sign} ? OR type = 'import' OR instr(note, '\"imported\"'))"] = bound
        return store.select(f"WHERE {' AND '.join(terms)} ORDER BY clock DESC, id DESC", *terms.values())
