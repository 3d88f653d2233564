"""Which keys each stored event rests on. It is slow to import, and only a ledger that has revocations needs it."""

from collections.abc import Iterable
from typing import NamedTuple

from ledger.errors import Malformed
from ledger.format.events import Event
from ledger.format.notes import parse_note
from ledger.keys.authority import Authority, ChainKeys, Unauthorised
from ledger.store.ancestry import Ancestry, RunLengths
from ledger.store.rows import as_id


class _EventKeys(NamedTuple):
    keys: ChainKeys | None
    """The keys in force after the event."""
    rests_on: tuple[str, ...]


class SigningHistory:
    """Reads all events, and records the key history, the ancestry and the keys that each event depends on."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.authority = Authority()
        self.ancestry = Ancestry()
        self.event_keys: RunLengths[_EventKeys] = RunLengths()
        self._shared: dict[tuple[int, tuple[str, ...]], _EventKeys] = {}
        for number, event in enumerate(events):
            prev = self._find(event.prev)
            seen = [found for other in event.header["seen"] if (found := self._find(other)) is not None]
            self.event_keys.set_from(number, self._keys_of(event, prev, seen))
            # The seq and clock are not needed here, and may not have been verified.
            self.ancestry.add(bytes.fromhex(event.id), 0, 0, prev, seen)

    def _find(self, event_id: object) -> int | None:
        return self.ancestry.find(valid) if (valid := as_id(event_id)) else None

    def _keys_of(self, event: Event, prev: int | None, seen: list[int]) -> _EventKeys:
        before = None if prev is None else self.event_keys[prev].keys
        others = (self.event_keys[number].keys for number in seen)
        try:
            key, keys = self.authority.identify(event, parse_note(event.note), before, others)
            found = _EventKeys(keys, keys.rested_on(key))
        except (Malformed, Unauthorised):
            found = _EventKeys(before, ())  # verification reports it
        return self._shared.setdefault((id(found.keys), found.rests_on), found)
