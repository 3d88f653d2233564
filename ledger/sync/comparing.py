"""Compares a remote's checkpoints with the database's, and with those that the remote had at the last sync."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from ledger.errors import Malformed
from ledger.format.checkpoints import Checkpoint, parse_checkpoint
from ledger.format.events import Event
from ledger.remotes.interface import Remote, chain_of
from ledger.sync.holdings import Holdings
from ledger.verify.problems import counted

FaultKind = Literal["other_ledger", "rolled_back", "dropped", "altered", "forged", "withheld", "fork", "unreachable"]
"""docs/guides/sync.md lists these kinds. Scripts rely on them, so none may be renamed."""


class SyncFault(NamedTuple):
    """Something that a remote did wrong."""

    kind: FaultKind
    message: str
    """The rest of a sentence that starts with the remote's name."""
    chain: str | None = None


class Comparison:
    """Sorts each of the remote's strands into one of `level`, `behind`, `unknown` and `unusable`."""

    def __init__(
        self, listing: Mapping[str, bytes], ledger: str, held: Holdings, remembered: Mapping[str, int]
    ) -> None:
        self.faults: list[SyncFault] = []
        self.level: dict[str, Checkpoint] = {}
        self.behind: dict[str, Event] = {}
        """Strands that end at a stored event, each with that event."""
        self.unknown: dict[str, Checkpoint] = {}
        """Strands that end at an event which is not stored: they are ahead, forked or false."""
        self.unusable: set[str] = set()
        for strand, note in sorted(listing.items()):
            if (side := held.by_note.get(note)) and side.checkpoint.chain == chain_of(strand):
                self.level[strand] = side.checkpoint
            elif fault := self._sort(strand, note, ledger, held):
                self.faults.append(fault)
                self.unusable.add(strand)
        sizes = self.sizes() | {strand: checkpoint.size for strand, checkpoint in self.unknown.items()}
        for strand, had in remembered.items():
            if (has := sizes.get(strand, 0)) < had and strand not in self.unusable:
                message = f"was rolled back: it had {counted(had)} of chain {strand[:8]}, and has {has:,}."
                self.faults.append(SyncFault("rolled_back", message, chain_of(strand)))

    @staticmethod
    def foreign(remote: Remote, ledger: str) -> SyncFault | None:
        if (claimed := remote.ledger()) in (None, ledger):
            return None
        return SyncFault("other_ledger", f"holds another ledger, {ascii(claimed)[1:9]}, and this is {ledger[:8]}.")

    def sizes(self) -> dict[str, int]:
        """Return the remote's number of events, for each strand whose events are all stored here."""
        level = {strand: checkpoint.size for strand, checkpoint in self.level.items()}
        return level | {strand: event.seq + 1 for strand, event in self.behind.items()}

    def _sort(self, strand: str, note: bytes, ledger: str, held: Holdings) -> SyncFault | None:
        chain = chain_of(strand)
        try:
            checkpoint = parse_checkpoint(note)
        except Malformed:
            return SyncFault("altered", f"has a checkpoint of chain {chain[:8]} that cannot be read.", chain)
        if (checkpoint.ledger, checkpoint.chain) != (ledger, chain):
            return SyncFault(
                "other_ledger", f"has a checkpoint of another ledger or chain, as chain {chain[:8]}.", chain
            )
        end, sides = held.end_of(checkpoint), held.sides.get(chain)
        if sides and not checkpoint.signed_by(held.machine(end or held.store.event(sides[0].tip))):
            return SyncFault("forged", f"has a checkpoint of chain {chain[:8]} that its machine did not sign.", chain)
        if end:
            self.behind[strand] = end
        else:
            self.unknown[strand] = checkpoint
        return None
