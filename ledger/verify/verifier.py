"""The core of verification: a state machine that is fed events in replay order, and does no I/O.

It goes on after a fault, to find others, but does not report what merely follows from one: past a gap in a chain it
cannot know the keys or the Merkle root, and says nothing of them.
"""

from binascii import a2b_base64
from collections import Counter
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass

from ledger.errors import Malformed
from ledger.format.checkpoints import Checkpoint
from ledger.format.events import Attachment, Event, matches_commitment
from ledger.format.merkle import Edge, leaf_hash
from ledger.format.notes import Note, VerifierKey
from ledger.keys.authority import KEY_EVENTS, Authority, ChainKeys, Revoked, Unauthorised
from ledger.store.ancestry import Lineage, RunLengths
from ledger.store.erasure import named_by
from ledger.verify.event_rules import content_faults, link_fault
from ledger.verify.problems import Findings, Kind, Problem, counted, describe
from ledger.verify.signatures import Check, SignaturePool
from ledger.verify.tree_digest import TreeDigest
from ledger.verify.usual import is_canonical_object, parse_quickly, usual_fields, usual_parts

Known = Container[tuple[str, int]]
"""The (type, version) pairs that the caller can read."""


@dataclass(slots=True)
class _Tip:
    """The last event of a chain, or of one side of a fork."""

    number: int
    chain: str
    seq: int
    clock: int
    edge: Edge | None
    keys: ChainKeys | None


class Verifier:
    """Call `add` for each event, then `finish`, or `close` to give up.

    Every checkpoint that will be asked about is named at the start.
    """

    def __init__(
        self, ledger: str, checkpoints: Iterable[Checkpoint] = (), *, quick: bool = False, known: Known | None = None
    ) -> None:
        self.ledger = ledger
        self.findings = Findings()
        self.lineage = Lineage()
        self.tree = TreeDigest()
        self.signers: Counter[str] = Counter()
        self.unknown = 0
        self.heads: dict[str, int] = {}
        self.sizes: dict[str, int] = {}
        self.forked: set[str] = set()
        self.damaged: set[str] = set()
        """The chains on which a fault has been reported that would also upset their checkpoints."""
        self.rejected: set[int] = set()
        """The events, by number, that are not to be believed. Nor is any that descends from one."""
        self.erased: dict[str, str] = {}
        """The events whose contents may be gone, each with the redaction that says so."""
        self.settled: set[int] = set()
        """The tips that an operator's repair recorded."""
        self._gone: list[Problem] = []
        self._forks: list[tuple[str, int, Problem]] = []
        self._known = known
        self._authority = Authority()
        self._signatures = None if quick else SignaturePool()
        self._keys: RunLengths[ChainKeys | None] = RunLengths()
        self._machines: dict[str, VerifierKey] = {}
        self._newest: dict[str, int] = {}
        self._tips: dict[str, _Tip] = {}
        self._absent: set[str] = set()
        self._awaited = {(checkpoint.chain, checkpoint.size) for checkpoint in checkpoints}
        self._roots: dict[tuple[str, bytes], int] = {}

    def add(
        self, note: bytes, body: bytes | None, salt: bytes | None, attachments: Callable[[str], Attachment]
    ) -> Event | None:
        """Check the next event. Returns it, unless it is no event of this ledger or has been added before."""
        try:
            event, parts = parse_quickly(note, body, salt)
        except Malformed as error:
            event_id = leaf_hash(note).hex()
            self.pass_over("malformed", f"Event {event_id[:8]} is not a valid event. {error.message}", event_id)
            return None
        if (event.header["ledger"] or event.id) != self.ledger:
            self.pass_over("foreign", f"Event {describe(event)} belongs to another ledger.", event.id)
            return None
        if self.lineage.find(event.id) is not None:
            return None
        number, prev = self._link(event)
        edge = self._grow(event, number, prev)
        self._authorise(event, parts, number, prev, whole=edge is not None)
        self._tips[event.id] = _Tip(number, event.chain, event.seq, event.clock, edge, self._keys[number])
        self._check_contents(event, number, attachments)
        self.signers[event.actor] += 1
        if event.has_unknown_keys or (self._known is not None and (event.type, event.header["v"]) not in self._known):
            self.unknown += 1
        return event

    def add_if_usual(
        self, note: bytes, body: bytes | None, salt: bytes | None, columns: tuple[object, ...] | None = None
    ) -> bool:
        """A short cut for `add`, for an agent's faultless event whose one parent is a tip. False changes nothing.

        It must also have these index `columns`, if any are given.
        """
        # Once an event has been missed, this one may have been added before its parent.
        if self._absent or body is None or (fields := usual_fields(note)) is None:
            return False
        actor, commitment, chain, clock_text, ledger, once, prev, _, seq_text, session, time, kind, v, signed = fields
        tip, seq, clock = self._tips.get(prev), int(seq_text), int(clock_text)
        if tip is None or (edge := tip.edge) is None or (keys := tip.keys) is None:
            return False
        leaf, key = leaf_hash(note), self._authority.key_of_agent(actor, keys)
        event_id = leaf.hex()
        if (
            (ledger, chain, seq, clock) != (self.ledger, tip.chain, tip.seq + 1, tip.clock + 1)
            or (columns is not None and columns != (event_id, chain, seq, clock, kind, actor, time, session, once))
            or kind in KEY_EVENTS
            or key is None
            or not a2b_base64(signed[:8]).startswith(key.key_id)
            or not matches_commitment(commitment, salt, body)
            or not is_canonical_object(body)
        ):
            return False
        number = self._newest[chain] = self.lineage.add(leaf, seq, clock, tip.number)
        tip.number, tip.seq, tip.clock = number, seq, clock
        self._tips[event_id] = self._tips.pop(prev)
        self.heads.pop(prev, None)
        self.heads[event_id] = clock
        self._extend(chain, edge, leaf, number)
        if seq >= self.sizes[chain]:
            self.sizes[chain] = seq + 1
        self._keys.set_from(number, keys)
        self.signers[actor] += 1
        if self._known is not None and (kind, int(v)) not in self._known:
            self.unknown += 1
        if self._signatures:
            self._report_forged(self._signatures.submit(Check(number, key, usual_parts(note, actor, signed))))
        return True

    def is_genuine(self, note: bytes) -> bool:
        """Whether a note that is about to be added was signed by a key with the right to. Changes nothing."""
        try:
            event, parts = parse_quickly(note)
            prev = self.lineage.find(event.prev) if event.prev else None
            # A first event brings its own keys, which must not replace the ledger's.
            authority = Authority() if event.type == "init" else self._authority
            key, _ = authority.authorise(event, parts, None if prev is None else self._keys[prev], self._seen(event))
        except (Malformed, Unauthorised):
            return False
        return key.signed(parts)

    def pass_over(self, kind: Kind, message: str, event_id: str | None, chain: str | None = None) -> None:
        """Report something that stands where an event should, so that its absence is not reported as well."""
        self.findings.add(kind, message, event_id, len(self.lineage))
        self._absent.add(event_id or "")
        self.damaged.add(chain or "")

    def finish(self) -> None:
        """Wait for the signatures, and report what no later redaction or repair accounted for."""
        self._report_forged(self._signatures.finish() if self._signatures else [])
        for problem in self._gone:
            if problem.event not in self.erased:
                self.findings.add(*problem)
        lineage = self.lineage
        recorded = lineage.flags(number for tip in self.settled for number in lineage.line(tip))
        for chain, seq, problem in self._forks:
            sides = (lineage.line(tip) for tip, its_chain in self.tips().items() if its_chain == chain)
            if any(lineage.seq(number) == seq and not recorded[number] for side in sides for number in side):
                self.findings.add(*problem)

    def close(self) -> None:
        if self._signatures:
            self._signatures.close()

    def tips(self) -> dict[int, str]:
        """The last event of each chain, or of each side of a fork, with its chain."""
        return {tip.number: tip.chain for tip in self._tips.values()}

    def machine_of(self, chain: str) -> VerifierKey | None:
        return self._machines.get(chain)

    def is_signed(self, checkpoint: Checkpoint) -> bool:
        machine = self._machines.get(checkpoint.chain)
        return checkpoint.ledger == self.ledger and machine is not None and checkpoint.signed_by(machine)

    def end_of(self, checkpoint: Checkpoint) -> int | None:
        """The event at which a chain has the checkpoint's size and root."""
        number = self._roots.get((checkpoint.chain, checkpoint.root))
        return number if number is not None and self.lineage.seq(number) + 1 == checkpoint.size else None

    def check_checkpoints(self, stored: Iterable[Checkpoint]) -> None:
        """After `finish`: every tip must have a checkpoint, and every checkpoint must be a tip's."""
        lacking, end = self.tips(), len(self.lineage)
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
                self.findings.add("checkpoint_missing", message, self.lineage.leaf(number).hex())

    def _link(self, event: Event) -> tuple[int, int | None]:
        """Enter the event in the lineage. Returns its number, and that of the event before it if they fit."""
        lineage, parents = self.lineage, event.parents
        found = {parent: number for parent in parents if (number := lineage.find(parent)) is not None}
        prev = found.get(event.prev or "")
        place = None if prev is None else self._place(prev, event.chain)
        fault = link_fault(event, place, [lineage.clock(number) for number in found.values()])
        if fault:
            prev = None
        seen = [number for number in found.values() if number != prev]
        number = lineage.add(bytes.fromhex(event.id), event.seq, event.clock, prev, seen)
        if fault:
            self._reject("link", f"Event {describe(event)} does not fit its place: {fault}.", event, number)
        for parent in parents:
            self.heads.pop(parent, None)
            if parent not in found:
                self.rejected.add(number)
                if parent not in self._absent:
                    self._absent.add(parent)
                    message = f"Event {parent[:8]} is missing: it came before {describe(event)}, and was deleted."
                    self.findings.add("missing", message, parent, number)
        self.heads[event.id] = event.clock
        return number, prev

    def _place(self, number: int, chain: str) -> tuple[str, int]:
        """An event's chain and seq. One with no keys is taken to be on `chain`."""
        keys = self._keys[number]
        return keys.chain if keys else chain, self.lineage.seq(number)

    def _grow(self, event: Event, number: int, prev: int | None) -> Edge | None:
        """Add the event to its chain's Merkle tree. There is none past a gap."""
        chain, edge = event.chain, None
        if prev is not None and event.prev in self._tips:
            edge = self._tips.pop(event.prev).edge
        elif prev is not None or (event.seq == 0 and chain in self.sizes):
            edge = self._fork(event, number, prev)
        elif event.seq == 0:
            edge = Edge()
        if edge is None:
            self.damaged.add(chain)
        else:
            self._extend(chain, edge, bytes.fromhex(event.id), number)
        self.sizes[chain] = max(self.sizes.get(chain, 0), event.seq + 1)
        return edge

    def _extend(self, chain: str, edge: Edge, leaf: bytes, number: int) -> None:
        if completed := edge.add(leaf):
            self.tree.add_kept(chain, completed)
        if (chain, edge.size) in self._awaited:
            self._roots[chain, edge.root()] = number

    def _fork(self, event: Event, number: int, prev: int | None) -> Edge | None:
        self.forked.add(event.chain)
        message = f"Chain {event.chain[:8]} has forked: {describe(event)} and another event both have seq {event.seq}."
        self._forks.append((event.chain, event.seq, Problem("fork", message, event.id, number)))
        edge = Edge()
        for earlier in () if prev is None else self.lineage.line(prev):
            edge.add(self.lineage.leaf(earlier))
        return edge if edge.size == event.seq else None

    def _authorise(self, event: Event, parts: Note, number: int, prev: int | None, *, whole: bool) -> None:
        source = self._newest.get(event.chain) if prev is None and event.seq else prev
        before = None if source is None else self._keys[source]
        self._newest[event.chain] = number
        try:
            key, keys = self._authority.authorise(event, parts, before, self._seen(event))
        except Unauthorised as error:
            self._keys.set_from(number, before)
            self.rejected.add(number)
            # The keys may have been in what is missing: the ledger's first event, or a gap in this chain.
            if whole and (before or not event.seq) and self.ledger not in self._absent:
                kind: Kind = "revoked" if isinstance(error, Revoked) else "unauthorised"
                self._reject(kind, f"Event {describe(event)} was not authorised: {error}.", event, number)
            return
        self._keys.set_from(number, keys)
        # These two excuse what would be faults, so even a quick check looks at their signatures.
        if event.type in ("redaction", "repair") and key.signed(parts):
            self.erased = dict.fromkeys(named_by(event, "redaction", "targets"), event.id) | self.erased
            tips = map(self.lineage.find, named_by(event, "repair", "tips"))
            self.settled.update(tip for tip in tips if tip is not None)
        if event.seq == 0:
            self._machines.setdefault(event.chain, keys.machine)
        if self._signatures:
            self._report_forged(self._signatures.submit(Check(number, key, parts)))

    def _seen(self, event: Event) -> list[ChainKeys | None]:
        return [self._keys[number] for number in map(self.lineage.find, event.header["seen"]) if number is not None]

    def _report_forged(self, failed: list[Check]) -> None:
        for number, key, _ in failed:
            event_id = self.lineage.leaf(number).hex()
            message = f"Event {event_id[:8]} was forged or changed: its signature is not {key.name}'s."
            self.findings.add("signature", message, event_id, number)
            self.rejected.add(number)
            if keys := self._keys[number]:
                self.damaged.add(keys.chain)

    def _check_contents(self, event: Event, number: int, attachments: Callable[[str], Attachment]) -> None:
        for kind in content_faults(event, map(attachments, event.attachments)):
            part = "The body" if kind.startswith("body") else "An attachment"
            if kind == "malformed":
                self._reject(kind, f"The body of {describe(event)} is not a canonical JSON object.", event, number)
            elif kind in ("body_missing", "attachment_missing"):
                self._gone.append(Problem(kind, f"{part} of event {describe(event)} was removed.", event.id, number))
            else:
                message = f"{part} of event {describe(event)} was changed after it was signed."
                self.findings.add(kind, message, event.id, number)

    def _reject(self, kind: Kind, message: str, event: Event, number: int) -> None:
        self.findings.add(kind, message, event.id, number)
        self.rejected.add(number)
        self.damaged.add(event.chain)
