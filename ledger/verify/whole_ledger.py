"""Verification of a whole ledger: the event verifier, plus each chain's Merkle tree, forks and checkpoints.

It does not report what merely follows from an earlier fault. For example, after a gap in a chain it cannot know the
keys or the Merkle root, and says nothing about them.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ledger.format.checkpoints import Checkpoint
from ledger.format.events import Event
from ledger.format.merkle import Edge
from ledger.verify.problems import Findings, Kind, LedgerProblem, counted, describe
from ledger.verify.verifier import FindAttachment, Verifier, Violation


class _Tip(NamedTuple):
    """The last event of a chain, or of one side of a fork."""

    number: int
    chain: str
    edge: Edge | None
    """The Merkle tree up to this event. None after a gap."""


class LedgerVerifier(Verifier):
    """Takes all of a ledger's events, and collects what is wrong in `findings`.

    `checkpoints` are all those that `end_of` will be asked about, so that only their Merkle roots are computed.
    """

    def __init__(self, ledger: str, checkpoints: Iterable[Checkpoint] = (), *, quick: bool = False) -> None:
        super().__init__(ledger, quick=quick)
        self.findings = Findings()
        self.heads: dict[str, int] = {}
        """The id and clock of each event that nothing descends from."""
        self.sizes: dict[str, int] = {}
        self.forked: set[str] = set()
        self.damaged: set[str] = set()
        """The chains with a reported fault that would also make their checkpoints fail."""
        self._removed: list[LedgerProblem] = []
        self._forks: list[tuple[str, int, LedgerProblem]] = []
        self._tips: dict[str, _Tip] = {}
        self._absent: set[str] = set()
        self._awaited = {(checkpoint.chain, checkpoint.size) for checkpoint in checkpoints}
        self._roots: dict[tuple[str, bytes], int] = {}

    def add(self, note: bytes, body: bytes | None, salt: bytes | None, attachments: FindAttachment) -> Event | None:
        event = super().add(note, body, salt, attachments)
        if event:
            self._extend_chain(event, len(self.ancestry) - 1)
            for parent in event.parents:
                self.heads.pop(parent, None)
            self.heads[event.id] = event.clock
        if self.violations:
            self._report_violations()
        return event

    def skip(self, kind: Kind, message: str, event_id: str | None, chain: str | None = None) -> None:
        """Report a row that stands where an event should, so that the event is not reported as missing too."""
        self.findings.add(kind, message, event_id, len(self.ancestry))
        self._absent.add(event_id or "")
        self.damaged.add(chain or "")

    def finish(self) -> None:
        """Wait for the signatures, then report the removals and forks that no redaction or repair accounted for."""
        super().finish()
        self._report_violations()
        for problem in self._removed:
            if problem.event not in self.erased:
                self.findings.add(*problem)
        ancestry = self.ancestry
        recorded = ancestry.flags(number for tip in self.settled for number in ancestry.line(tip))
        for chain, seq, problem in self._forks:
            sides = (ancestry.line(tip) for tip, its_chain in self.tips().items() if its_chain == chain)
            if any(ancestry.seqs[number] == seq and not recorded[number] for side in sides for number in side):
                self.findings.add(*problem)

    def tips(self) -> dict[int, str]:
        """The last event of each chain, or of each side of a fork, with its chain."""
        return {tip.number: tip.chain for tip in self._tips.values()}

    def is_signed(self, checkpoint: Checkpoint) -> bool:
        machine = self.machines.get(checkpoint.chain)
        return checkpoint.ledger == self.ledger and machine is not None and checkpoint.signed_by(machine)

    def end_of(self, checkpoint: Checkpoint) -> int | None:
        """The event at which a chain has the checkpoint's size and root."""
        number = self._roots.get((checkpoint.chain, checkpoint.root))
        return number if number is not None and self.ancestry.seqs[number] + 1 == checkpoint.size else None

    def edge_after(self, number: int | None) -> Edge:
        """Compute the Merkle tree of a chain up to an event, from the chain's start or its last gap."""
        return Edge() if number is None else Edge.over(map(self.ancestry.leaf, self.ancestry.line(number)))

    def check_checkpoints(self, stored: Iterable[Checkpoint]) -> None:
        """Check that every tip has a checkpoint, and that every checkpoint ends at a tip. Call it after `finish`."""
        lacking, end = self.tips(), len(self.ancestry)
        for checkpoint in stored:
            chain, size, number = checkpoint.chain, self.sizes.get(checkpoint.chain, 0), self.end_of(checkpoint)
            name = f"chain {chain[:8]}"
            if chain in self.damaged:
                continue
            if checkpoint.ledger != self.ledger or (size and not self.is_signed(checkpoint)):
                self.findings.add("checkpoint", f"The checkpoint of {name} was not signed by its machine.")
            elif checkpoint.size > size:
                message = f"The newest events were cut off: {name} had {counted(checkpoint.size)}, and has {size:,}."
                self.findings.add("truncated", message, None, end)
            elif number is None:
                message = f"The events of {name} are not those that its checkpoint was signed for."
                self.findings.add("checkpoint", message, None, 0)
            elif number in lacking:
                del lacking[number]
                continue
            else:
                later = counted(size - checkpoint.size)
                message = f"The checkpoint of {name} is not its newest: {later} came after it."
                self.findings.add("checkpoint", message, None, number + 1)
            self.damaged.add(chain)
        for number, chain in lacking.items():
            if chain not in self.damaged and chain not in self.forked:
                message = f"Chain {chain[:8]} has no checkpoint, so its newest events may have been cut off."
                self.findings.add("checkpoint_missing", message, self.ancestry.leaf(number).hex())

    def _extend_chain(self, event: Event, number: int) -> None:
        """Make the event its chain's tip, and add it to the chain's Merkle tree."""
        chain, prev, edge = event.chain, self.ancestry.prev(number), None
        if prev is not None and event.prev in self._tips:
            edge = self._tips.pop(event.prev).edge
        elif prev is not None or (event.seq == 0 and chain in self.sizes):
            edge = self._start_fork(event, number, prev)
        elif event.seq == 0:
            edge = Edge()
        if edge is None:
            self.damaged.add(chain)
        else:
            edge.add(bytes.fromhex(event.id))
            if (chain, edge.size) in self._awaited:
                self._roots[chain, edge.root()] = number
        if event.seq >= self.sizes.get(chain, 0):
            self.sizes[chain] = event.seq + 1
        self._tips[event.id] = _Tip(number, chain, edge)

    def _start_fork(self, event: Event, number: int, prev: int | None) -> Edge | None:
        self.forked.add(event.chain)
        message = f"Chain {event.chain[:8]} has forked: {describe(event)} and another event both have seq {event.seq}."
        self._forks.append((event.chain, event.seq, LedgerProblem("fork", message, event.id, number)))
        edge = self.edge_after(prev)
        return edge if edge.size == event.seq else None

    def _report_violations(self) -> None:
        for violation in self.violations:
            self._report(violation)
        self.violations.clear()

    def _report(self, violation: Violation) -> None:
        kind, message, event_id, number, event, detail = violation
        if number == len(self.ancestry):
            self.skip(kind, message, event_id)
        elif kind == "missing":
            if detail not in self._absent:
                self._absent.add(detail)
                self.findings.add(kind, message, detail, number)
        elif kind in ("body_missing", "attachment_missing"):
            self._removed.append(LedgerProblem(kind, message, event_id, number))
        elif kind in ("body_altered", "attachment_altered"):
            self.findings.add(kind, message, event_id, number)
        elif not (event and kind in ("unauthorised", "revoked") and self._keys_may_be_lost(event, number)):
            self.findings.add(kind, message, event_id, number)
            if on_chain := event or self.keys_after(number):
                self.damaged.add(on_chain.chain)

    def _keys_may_be_lost(self, event: Event, number: int) -> bool:
        """Whether the keys of the event just added may be in what is missing: the first event, or part of its chain."""
        after_gap = self._tips[event.id].edge is None or (event.seq > 0 and self.keys_after(number) is None)
        return after_gap or self.ledger in self._absent
