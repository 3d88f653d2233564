"""Compares a remote's checkpoints with what the database holds, and with what the remote had at the last sync."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Literal, NamedTuple

from ledger.errors import Broken
from ledger.format.checkpoints import Checkpoint, checkpoint_in, parse_checkpoint
from ledger.format.events import OPERATOR, Event
from ledger.format.merkle import Edge
from ledger.format.notes import VerifierKey
from ledger.keys.revocations import REVOCATION
from ledger.remotes.interface import Remote, chain_of
from ledger.store import graph
from ledger.store.database import Store
from ledger.verify.problems import counted

FaultKind = Literal["other_ledger", "rolled_back", "dropped", "altered", "forged", "withheld", "fork", "unreachable"]
"""docs/guides/sync.md lists these kinds. Scripts rely on them, so none may be renamed."""


class Side(NamedTuple):
    """The stored end of a chain, or of one side of a chain that has forked."""

    tip: str
    checkpoint: Checkpoint


class Holdings:
    def __init__(self, store: Store, had_seen: Callable[[str, Event], bool]) -> None:
        """`had_seen(id, earlier)` says whether the stored event `id` is `earlier` or descends from it."""
        self.store = store
        self.had_seen = had_seen
        self.sides: dict[str, list[Side]] = defaultdict(list)
        self.by_note: dict[bytes, Side] = {}
        for tip, note in store.db.execute("SELECT tip, CAST(note AS BLOB) FROM checkpoints ORDER BY size DESC, tip"):
            if not (checkpoint := checkpoint_in(note)):
                raise Broken("A stored checkpoint was changed: it can no longer be read.")
            side = self.by_note[note] = Side(tip, checkpoint)
            self.sides[checkpoint.chain].append(side)

    def is_forked(self, chain: str) -> bool:
        return len(self.sides.get(chain, ())) > 1

    def machine(self, event: Event) -> VerifierKey:
        """Return the machine key of a stored event's chain."""
        (opener, *others) = self.store.select("WHERE chain = ? AND seq = 0", event.chain)
        if others:
            opener = self.store.event(next(self.line(event)))
        return VerifierKey.parse(str(opener.refs.get("machine")))

    def is_revoked(self, chain: str) -> bool:
        """Whether the operator has revoked the chain's machine key or credential."""
        openers = self.store.select("WHERE chain = ? AND seq = 0", chain)
        keys = [key for opener in openers for key in map(opener.refs.get, ("machine", "credential")) if key]
        revocations = self.store.select("WHERE type = ? AND actor = ?", REVOCATION, OPERATOR)
        return any(revocation.refs.get("key") in keys for revocation in list(revocations))

    def line(self, event: Event) -> Iterator[str]:
        """Yield the ids of a chain's events up to this one. It reads them all, so use it only on a forked chain."""
        leaves = bytearray.fromhex(event.id)
        while event.prev:
            event = self.store.event(event.prev)
            leaves += bytes.fromhex(event.id)
        return (leaves[end - 32 : end].hex() for end in range(len(leaves), 0, -32))

    def edge_after(self, event: Event) -> Edge:
        if not self.is_forked(event.chain):
            return Edge.of(event.seq + 1, graph.subtrees(self.store, event.chain))
        return Edge.over(map(bytes.fromhex, self.line(event)))

    def end_of(self, checkpoint: Checkpoint) -> Event | None:
        """Find the stored event at which a chain has the checkpoint's size and root."""
        events = list(self.store.select("WHERE chain = ? AND seq = ?", checkpoint.chain, checkpoint.size - 1))
        return next((event for event in events if self.edge_after(event).root() == checkpoint.root), None)

    def leads_to(self, event: Event, side: Side) -> bool:
        return not self.is_forked(event.chain) or event.id in self.line(self.store.event(side.tip))

    def events(self, side: Side, start: int) -> Iterator[Event]:
        chain = side.checkpoint.chain
        if self.is_forked(chain):
            return map(self.store.event, islice(self.line(self.store.event(side.tip)), start, None))
        return self.store.select("WHERE chain = ? AND seq >= ? ORDER BY seq", chain, start)


class SyncFault(NamedTuple):
    """Something that a remote did wrong."""

    kind: FaultKind
    message: str
    """The rest of a sentence that starts with the remote's name."""
    chain: str | None = None


class Comparison:
    """Sorts the strands of a `Listing` into `level`, `behind` and `unknown`."""

    def __init__(self, notes: Mapping[str, bytes], held: Holdings, remembered: Mapping[str, int]) -> None:
        self.faults: list[SyncFault] = []
        self.level: dict[str, Checkpoint] = {}
        self.behind: dict[str, Event] = {}
        """Strands that end at a stored event, each with that event."""
        self.unknown: dict[str, Checkpoint] = {}
        """Strands that end at an event which is not stored: they are ahead, forked or false."""
        for strand, note in sorted(notes.items()):
            if side := held.by_note.get(note):
                self.level[strand] = side.checkpoint
            elif end := held.end_of(checkpoint := parse_checkpoint(note)):
                self.behind[strand] = end
            else:
                self.unknown[strand] = checkpoint
        sizes = self.sizes() | {strand: checkpoint.size for strand, checkpoint in self.unknown.items()}
        for strand, had in remembered.items():
            if (has := sizes.get(strand, 0)) < had:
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
