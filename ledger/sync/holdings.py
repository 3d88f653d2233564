"""Describes what a verified database holds of each chain, for comparison with a remote's checkpoints."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from ledger.errors import Broken, Malformed
from ledger.format.checkpoints import Checkpoint, parse_checkpoint
from ledger.format.events import Event
from ledger.format.merkle import Edge
from ledger.format.notes import VerifierKey
from ledger.store import graph_cache
from ledger.store.database import Store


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
            try:
                side = self.by_note[note] = Side(tip, parse_checkpoint(note))
            except Malformed as error:
                raise Broken("A stored checkpoint was changed: it can no longer be read.") from error
            self.sides[side.checkpoint.chain].append(side)

    def is_forked(self, chain: str) -> bool:
        return len(self.sides.get(chain, ())) > 1

    def machine(self, event: Event) -> VerifierKey:
        """Return the machine key of a stored event's chain."""
        (opener, *others) = self.store.select("WHERE chain = ? AND seq = 0", event.chain)
        if others:
            opener = self.store.event(next(self.line(event)))
        return VerifierKey.parse(str(opener.refs.get("machine")))

    def line(self, event: Event) -> Iterator[str]:
        """Yield the ids of a chain's events up to this one. It reads them all, so use it only on a forked chain."""
        leaves = bytearray.fromhex(event.id)
        while event.prev:
            event = self.store.event(event.prev)
            leaves += bytes.fromhex(event.id)
        return (leaves[end - 32 : end].hex() for end in range(len(leaves), 0, -32))

    def edge_after(self, event: Event) -> Edge:
        if not self.is_forked(event.chain):
            return Edge.of(event.seq + 1, graph_cache.subtrees(self.store, event.chain))
        edge = Edge()
        for event_id in self.line(event):
            edge.add(bytes.fromhex(event_id))
        return edge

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
