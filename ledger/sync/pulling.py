"""Fetches the events that a database lacks, and verifies them. It stores nothing, and needs no lock."""

from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

from ledger.format.checkpoints import Checkpoint
from ledger.format.events import Event
from ledger.format.merkle import Edge
from ledger.remotes.interface import Remote
from ledger.store.rows import as_id, parse_unverified
from ledger.sync.arrivals import Arrivals
from ledger.sync.checking import ArrivalCheck
from ledger.sync.comparing import Holdings, SyncFault

Progress = Callable[[int, int], None]
_TELL_EVERY = 500


def pull(
    remote: Remote,
    ledger: str,
    held: Holdings,
    wanted: dict[str, Checkpoint],
    arrivals: Arrivals,
    progress: Progress | None = None,
) -> list[SyncFault]:
    """Leave in `arrivals` those of the `wanted` strands that verify, and say what is wrong with the others."""
    starts = {strand: _first_lacking(held, checkpoint) for strand, checkpoint in wanted.items()}
    # Each event is counted twice, when fetched and when checked.
    total, steps = 2 * sum(wanted[strand].size - start for strand, start in starts.items()), count(1)

    def step() -> None:
        if (done := next(steps)) % _TELL_EVERY == 0 and progress:
            progress(min(done, total), total)

    faults = []
    for strand, checkpoint in wanted.items():
        if fault := _StrandFetch(remote, held, arrivals, strand, checkpoint, step, starts[strand]).take():
            faults.append(fault)
    arrivals.index_lines()
    return faults + ArrivalCheck(ledger, held, arrivals).run(step)


def _first_lacking(held: Holdings, checkpoint: Checkpoint) -> int:
    sizes = (side.checkpoint.size for side in held.sides.get(checkpoint.chain, ()))
    return max((size for size in sizes if size < checkpoint.size), default=0)


@dataclass
class _StrandFetch:
    remote: Remote
    held: Holdings
    arrivals: Arrivals
    name: str
    checkpoint: Checkpoint
    step: Callable[[], None]
    absent: int
    """The lowest seq that was asked for and has not arrived."""
    early: set[int] = field(default_factory=set)
    ends: list[str] = field(default_factory=list)

    def take(self) -> SyncFault | None:
        chain, start, size = self.checkpoint.chain, self.absent, self.checkpoint.size
        self._fetch(start, size)
        absent = self.absent
        if self._trace():
            return None
        if start and absent == size:
            self._fetch(0, start)  # the strand may have forked from ours before our last event
            if self._trace():
                return None
        if absent < size:
            return SyncFault("dropped", f"dropped or damaged the event at seq {absent:,} of chain {chain[:8]}.", chain)
        return SyncFault(
            "altered", f"altered events of chain {chain[:8]}: they are not those of its checkpoint.", chain
        )

    def _fetch(self, start: int, end: int) -> None:
        chain = self.checkpoint.chain
        held_size = self.held.store.chain_size(chain)
        for incoming in self.remote.fetch(self.name, start, end):
            self.step()
            event = _read(incoming.note)
            if event is None or event.chain != chain or not start <= event.seq < end:
                continue
            self._note_arrival(event.seq)
            if event.seq >= held_size or not self.held.store.find(event.id):
                self.arrivals.add(event, incoming)
                if event.seq == self.checkpoint.size - 1:
                    self.ends.append(event.id)

    def _note_arrival(self, seq: int) -> None:
        if seq >= self.absent:
            self.early.add(seq)
        while self.absent in self.early:
            self.early.remove(self.absent)
            self.absent += 1

    def _trace(self) -> bool:
        """Follow the links back from the checkpoint to a stored event, or to the chain's start.

        If those events give the checkpoint's Merkle root, keep them as the strand's line and return True.
        """
        chain = self.checkpoint.chain
        for end in self.ends:
            rows, leaves = array("q"), bytearray()
            at: str | None = end
            seq = self.checkpoint.size - 1
            while at and (found := self.arrivals.find(chain, seq, at)):
                rows.append(found[0])
                leaves += bytes.fromhex(at)
                at, seq = found[1], seq - 1
            base = self.held.store.find(at) if at else None
            if ((base.chain, base.seq) != (chain, seq)) if base else (at is not None or seq != -1):
                continue
            edge = self.held.edge_after(base) if base else Edge()
            for stop in range(len(leaves), 0, -32):
                edge.add(bytes(leaves[stop - 32 : stop]))
            if edge.root() == self.checkpoint.root:
                rows.reverse()
                self.arrivals.keep_line(self.name, rows, end, self.checkpoint)
                return True
        return False


def _read(note: bytes) -> Event | None:
    """Read just enough of a note to place it on its chain. The verifier parses it strictly later."""
    if not (event := parse_unverified(note)):
        return None
    prev = event.header.get("prev", "")
    numbers_fit = all(type(number) is int and 0 <= number < 1 << 53 for number in (event.seq, event.clock))
    return event if numbers_fit and (prev is None or as_id(prev)) else None
