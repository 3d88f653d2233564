"""Fetches the events that a database lacks, and verifies them. It stores nothing, and needs no lock.

The stored ledger is the verifier's trusted base, so the cost depends only on the new events. A chain is stored with
the checkpoint that ends it, so a strand is taken whole or not at all.
"""

from array import array
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count

from ledger.errors import Broken
from ledger.format.checkpoints import Checkpoint
from ledger.format.events import Event
from ledger.format.merkle import Edge
from ledger.format.notes import parse_note
from ledger.keys.authority import Authority, ChainKeys, Unauthorised
from ledger.keys.revocations import OPERATOR_KEY, REVOCATION
from ledger.remotes.interface import Remote
from ledger.store.erasure import ever_redacted, named_by
from ledger.store.rows import as_id, parse_unverified
from ledger.sync.arrivals import Arrivals
from ledger.sync.comparing import FaultKind, Holdings, SyncFault
from ledger.verify.problems import describe
from ledger.verify.verifier import Verifier, Violation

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
    return faults + _ArrivalCheck(ledger, held, arrivals).run(step)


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


class _ArrivalCheck:
    """Feeds the arrivals to the verifier, and turns each violation into a fault of the remote."""

    def __init__(self, ledger: str, held: Holdings, arrivals: Arrivals) -> None:
        self._store = held.store
        self._arrivals = arrivals
        self._verifier = Verifier(ledger, base=_StoredBase(held))
        self._faults: list[SyncFault] = []
        self._keyless: set[str] = set()
        """The events whose links or signer were refused, so that the keys after them are unknown."""
        self._lacking_text: dict[str, str] = {}
        self._redactions: list[Event] = []

    def run(self, progress: Callable[[], None]) -> list[SyncFault]:
        """Refuse each strand that has a false event, or that needs an event which will not be stored."""
        verifier, arrivals, strands = self._verifier, self._arrivals, len(self._arrivals.tips)
        with closing(verifier):
            for note, body, salt in arrivals.in_order():
                if event := verifier.add(note, body, salt, arrivals.attachment):
                    for parent in filter(self._keyless.__contains__, event.parents):
                        self._refuse_orphan(event, parent)
                    if event.type == "redaction":
                        self._redactions.append(event)
                self._refuse_violations()
                progress()
            verifier.finish()
        self._refuse_violations()
        for strand, (tip, checkpoint) in list(arrivals.tips.items()):
            keys = verifier.keys_after(verifier.ancestry.find(tip))
            if keys is None or not checkpoint.signed_by(keys.machine):
                message = f"has a checkpoint of chain {strand[:8]} that its machine did not sign."
                self._refuse({strand}, "forged", message)
        while self._refuse_unsupported(strands):
            pass
        return self._faults

    def _refuse_violations(self) -> None:
        for violation in self._verifier.violations:
            event = violation.event
            if event and violation.kind == "missing":
                self._refuse_orphan(event, violation.detail)
            elif event and violation.kind in ("body_missing", "attachment_missing"):
                self._lacking_text[event.id] = describe(event)  # a redaction may yet account for it
            else:
                self._refuse_event(violation.event_id, *_as_fault(violation))
            if violation.kind in ("link", "unauthorised", "revoked"):
                self._keyless.add(violation.event_id)
        self._verifier.violations.clear()

    def _refuse_orphan(self, event: Event, parent: str) -> None:
        self._keyless.add(event.id)
        message = f"withholds event {parent[:8]}, or has no sound copy of it: {describe(event)} had seen it."
        self._refuse_event(event.id, "withheld", message)

    def _refuse_unsupported(self, strands: int) -> bool:
        """Refuse the strands that need a redaction or a parent which will not be stored. `strands` is how many came.

        Returns whether it refused any, since one refusal can lead to another.
        """
        arrivals, ancestry, before = self._arrivals, self._verifier.ancestry, len(self._arrivals.tips)
        erased = ever_redacted(self._store) if self._lacking_text else set()
        for redaction in self._redactions:
            if arrivals.strands_with(redaction.id):
                erased.update(named_by(redaction, "redaction", "targets"))
        for event_id in self._lacking_text.keys() - erased:
            message = f"withholds the text of event {self._lacking_text[event_id]}, which no redaction names."
            self._refuse_event(event_id, "withheld", message)
        links = ((number, seen) for number in range(len(ancestry)) for seen in ancestry.seen(number))
        for number, seen in links if 0 < len(arrivals.tips) < strands else ():
            child, parent = ancestry.leaf(number).hex(), ancestry.leaf(seen).hex()
            if seen not in self._verifier.from_base and not arrivals.strands_with(parent):
                message = f"has no sound copy of event {parent[:8]}, which {child[:8]} saw."
                self._refuse_event(child, "withheld", message)
        return len(arrivals.tips) < before

    def _refuse_event(self, event_id: str, kind: FaultKind, message: str) -> None:
        self._refuse(self._arrivals.strands_with(event_id), kind, message)

    def _refuse(self, strands: set[str], kind: FaultKind, message: str) -> None:
        for strand in sorted(strands):
            self._arrivals.refuse(strand)
            self._faults.append(SyncFault(kind, message, strand[:32]))


def _as_fault(violation: Violation) -> tuple[FaultKind, str]:
    """Word a violation as a fault of the remote. A kind that has no wording of its own is refused too."""
    event = describe(violation.event) if violation.event else violation.event_id[:8]
    match violation.kind:
        case "foreign":
            return "other_ledger", f"has event {event} of another ledger."
        case "link":
            return "forged", f"has event {event}, which does not fit its place."
        case "unauthorised" | "revoked":
            return "forged", f"has event {event}, which was not authorised: {violation.detail}."
        case "signature":
            return "forged", f"has event {event}, whose signature is not {violation.detail}'s."
        case "body_altered" | "attachment_altered":
            return "altered", f"altered the text of event {event}."
        case "malformed" if violation.event:
            return "forged", f"has event {event}, whose body is not valid."
    return "forged", f"has {event}, which is not a valid event."


class _StoredBase:
    """The stored ledger as a `TrustedBase`. It reads only the events that it is asked about, and the key events."""

    def __init__(self, held: Holdings) -> None:
        self.authority = Authority()
        self._held = held
        self._store = held.store
        self._keys: dict[str, ChainKeys] = {}
        self._key_changes: list[Event] = []
        if self._store.newest_id():
            _identify(self.authority, self._store.first_event(), None)
        for event in self._store.select("WHERE type IN (?, ?) ORDER BY clock, id", OPERATOR_KEY, REVOCATION):
            _identify(self.authority, event, self._read_keys(event))
            if event.id in self.authority.history.changes:
                self._key_changes.append(event)

    def find(self, event_id: str) -> Event | None:
        return self._store.find(event_id)

    def keys_after(self, event_id: str) -> ChainKeys:
        if event_id not in self._keys:
            self._keys[event_id] = self._read_keys(self._store.event(event_id))
        return self._keys[event_id]

    def _read_keys(self, event: Event) -> ChainKeys:
        if self._held.is_forked(event.chain):
            line = map(self._store.event, self._held.line(event))
            opener, enrolments = next(line), [one for one in line if one.type == "enrol"]
        else:
            opener = next(self._store.select("WHERE chain = ? AND seq = 0", event.chain))
            clause = "WHERE type = 'enrol' AND chain = ? AND seq <= ? ORDER BY seq"
            enrolments = list(self._store.select(clause, event.chain, event.seq))
        scratch = Authority()  # the ledger's first event would reset the key history of `self.authority`
        keys = _identify(scratch, opener, None)
        for enrolment in enrolments:
            keys = _identify(scratch, enrolment, keys)
        earlier = (change for change in self._key_changes if change.clock <= event.clock)
        return keys._replace(past=frozenset(change.id for change in earlier if self._held.had_seen(event.id, change)))


def _identify(authority: Authority, stored: Event, before: ChainKeys | None) -> ChainKeys:
    """Return the keys in force after a stored event."""
    try:
        return authority.identify(stored, parse_note(stored.note), before, ())[1]
    except Unauthorised as error:
        raise Broken(f"Event {describe(stored)} was not authorised: {error}.") from error
