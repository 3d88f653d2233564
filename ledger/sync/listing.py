"""Chooses each strand's checkpoint on a remote: the largest that nothing is known to be wrong with.

One bad object therefore hides no sound one. What was passed over is kept, to be reported and to be set aside.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import dropwhile
from typing import NamedTuple

from ledger.format.checkpoints import Checkpoint, checkpoint_in, parse_checkpoint
from ledger.remotes.interface import Offer, Remote, Unreadable, chain_of
from ledger.store.rows import parse_unverified
from ledger.sync.comparing import FaultKind, Holdings, SyncFault

UNSIGNED = "is a checkpoint that its chain's machine did not sign"


class Junk(NamedTuple):
    """An object that is filed as a checkpoint of a strand, and is not one."""

    offer: Offer
    kind: FaultKind
    flaw: Unreadable

    @property
    def is_hopeless(self) -> bool:
        """Whether it can never be used. One that the system would not open may be sound."""
        return bool(self.offer.key) and not self.flaw.is_closed


class Listing:
    def __init__(self, remote: Remote, ledger: str, held: Holdings) -> None:
        self.remote = remote
        self.ledger = ledger
        self.notes = remote.checkpoints()
        """Each strand's chosen checkpoint. A strand that has none is left out."""
        self.junk: dict[str, list[Junk]] = defaultdict(list)
        self.refused: dict[str, list[Offer]] = defaultdict(list)
        """The checkpoints whose events did not all arrive and verify."""
        self.false: dict[str, list[Offer]] = defaultdict(list)
        """Those of the refused that were signed over a forged event."""
        self.skipped: dict[str, dict[str, None]] = defaultdict(dict)
        """For each strand, a sentence on each file or row of events that could not be read."""
        self._rest: dict[str, Iterator[Offer]] = {}
        self._chosen: dict[str, Offer] = {}
        for strand, note in list(self.notes.items()):
            if self._as_junk(strand, Offer("", "", 0, note), held):
                self._rest[strand] = remote.offers(strand)
                self._choose_next(strand, held)

    def checkpoint(self, strand: str) -> Checkpoint | None:
        return parse_checkpoint(self.notes[strand]) if strand in self.notes else None

    def step_back(self, strand: str, held: Holdings, *, is_unsigned: bool, is_false: bool) -> None:
        """Give up the strand's chosen checkpoint for the next smaller one."""
        if strand not in self._rest:
            note = self.notes[strand]
            self._rest[strand] = dropwhile(lambda offer: offer.note != note, self.remote.offers(strand))
            self._choose_next(strand, held)
        if (offer := self._chosen.pop(strand, None)) and is_unsigned:
            self.junk[strand].append(Junk(offer, "forged", Unreadable(offer.name, UNSIGNED)))
        elif offer:
            self.refused[strand].append(offer)
            self.false[strand] += [offer] if is_false else []
        self._choose_next(strand, held)

    def hidden_events(self) -> list[SyncFault]:
        """A fault for each strand where junk stands in place of a checkpoint, so that events there cannot be used."""
        faults = []
        for strand, found in self.junk.items():
            size = checkpoint.size if (checkpoint := self.checkpoint(strand)) else 0
            hiding = (junk for junk in found if self._ends_events(strand, junk.offer, size))
            if strand not in self.refused and (junk := next(hiding, None)):
                message = f"has no usable checkpoint for the newest events of chain {strand[:8]}. {junk.flaw.message}"
                faults.append(SyncFault(junk.kind, message, chain_of(strand)))
        return faults

    def hopeless(self, held: Holdings) -> dict[str, list[Offer]]:
        """The offers that no later push can make usable, or that could bring only a revoked machine's void events."""
        found = {strand: [one.offer for one in junk if one.is_hopeless] for strand, junk in self.junk.items()}
        for strand, offers in self.refused.items():
            found.setdefault(strand, []).extend(offers if held.is_revoked(chain_of(strand)) else self.false[strand])
        return {strand: offers for strand, offers in found.items() if offers}

    def not_rolled_back(self, remembered: dict[str, int]) -> dict[str, int]:
        """Leave out the strands whose remembered checkpoint is still there, though unusable."""
        unusable = {(strand, junk.offer.size) for strand, found in self.junk.items() for junk in found}
        return {strand: size for strand, size in remembered.items() if not {(strand, size), (strand, 0)} & unusable}

    def _ends_events(self, strand: str, offer: Offer, usable: int) -> bool:
        if offer.size <= usable:
            return offer.size == 0 and offer.failure is not None and offer.failure.is_closed
        events = (parse_unverified(one.note) for one in self.remote.fetch(strand, offer.size - 1, offer.size))
        return any(event and event.chain == chain_of(strand) for event in events)

    def _choose_next(self, strand: str, held: Holdings) -> None:
        self.notes.pop(strand, None)
        for offer in self._rest[strand]:
            if not (junk := self._as_junk(strand, offer, held)):
                self._chosen[strand], self.notes[strand] = offer, offer.note
                return
            self.junk[strand].append(junk)

    def _as_junk(self, strand: str, offer: Offer, held: Holdings) -> Junk | None:
        """Check what can be checked without the events. A new chain's key is known only once they have come."""
        chain = chain_of(strand)
        if (side := held.by_note.get(offer.note)) and side.checkpoint.chain == chain:
            return None
        if offer.failure:
            return Junk(offer, "unreachable" if offer.failure.is_closed else "altered", offer.failure)
        if not (checkpoint := checkpoint_in(offer.note)):
            return Junk(offer, "altered", Unreadable(offer.name, "is not a checkpoint"))
        if (checkpoint.ledger, checkpoint.chain) != (self.ledger, chain):
            return Junk(offer, "altered", Unreadable(offer.name, "is a checkpoint of another ledger or chain"))
        sides = held.sides.get(chain)
        if sides and not checkpoint.signed_by(held.machine(held.end_of(checkpoint) or held.store.event(sides[0].tip))):
            return Junk(offer, "forged", Unreadable(offer.name, UNSIGNED))
        return None
