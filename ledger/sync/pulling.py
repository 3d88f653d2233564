"""Fetches the events that a database lacks, and verifies them. It stores nothing, and needs no lock.

The stored ledger is the verifier's trusted base, so the cost depends only on the new events. A chain is stored with
the checkpoint that ends it, so a strand is taken up to the largest checkpoint whose events all verify.
"""

from array import array
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from ledger.errors import Broken, Malformed
from ledger.format.checkpoints import Checkpoint
from ledger.format.events import Event
from ledger.format.merkle import Edge
from ledger.format.notes import VerifierKey, parse_note
from ledger.keys.authority import Authority, ChainKeys, Unauthorised
from ledger.keys.revocations import OPERATOR_KEY, REVOCATION
from ledger.remotes.interface import Unreadable, chain_of, is_oversize
from ledger.store.erasure import ever_redacted, named_by
from ledger.store.rows import as_id, parse_unverified
from ledger.sync.arrivals import Arrivals
from ledger.sync.comparing import FaultKind, Holdings, SyncFault
from ledger.sync.listing import Listing
from ledger.verify.problems import describe
from ledger.verify.verifier import Verifier, Violation

Progress = Callable[[int, int], None]
_TELL_EVERY = 500


def pull(
    listing: Listing,
    held: Holdings,
    wanted: dict[str, Checkpoint],
    arrivals: Arrivals,
    progress: Progress | None = None,
) -> list[SyncFault]:
    """Leave in `arrivals` all of the `wanted` strands that verifies, and `listing` at the checkpoints that end it.

    Returns the first thing that is wrong with each strand that could not be taken whole.
    """
    starts = {strand: _first_lacking(held, checkpoint) for strand, checkpoint in wanted.items()}
    # Each event is counted twice, when fetched and when checked.
    total, steps = 2 * sum(wanted[strand].size - start for strand, start in starts.items()), count(1)

    def step() -> None:
        if (done := next(steps)) % _TELL_EVERY == 0 and progress:
            progress(min(done, total), total)

    fetches = {
        strand: _StrandFetch(listing, held, arrivals, strand, step, wanted[strand].size, start)
        for strand, start in starts.items()
    }
    # Each round that finds a fault moves some strands to smaller checkpoints. The last round finds none.
    unsettled = list(fetches)
    while unsettled:
        for strand in unsettled:
            fetches[strand].take()
        arrivals.index_lines()
        refusals = _ArrivalCheck(listing.ledger, held, arrivals).run(step)
        for strand, refusal in refusals.items():
            fetches[strand].refuse(refusal)
        unsettled = list(refusals)
    return [fetch.fault for fetch in fetches.values() if fetch.fault]


class _Refusal(NamedTuple):
    kind: FaultKind
    message: str


_UNSIGNED = _Refusal("forged", "")


def _first_lacking(held: Holdings, checkpoint: Checkpoint) -> int:
    sizes = (side.checkpoint.size for side in held.sides.get(checkpoint.chain, ()))
    return max((size for size in sizes if size < checkpoint.size), default=0)


@dataclass
class _StrandFetch:
    listing: Listing
    held: Holdings
    arrivals: Arrivals
    name: str
    step: Callable[[], None]
    fetched_from: int
    """The lowest seq that has been asked for."""
    absent: int
    """The lowest seq of the first request that has not arrived."""
    early: set[int] = field(default_factory=set)
    fault: SyncFault | None = None
    _dead: set[int] = field(default_factory=set)
    """The rows from which the links lead to a gap, so that no smaller checkpoint has to follow them again."""
    _gap: int | None = None
    """The lowest seq at which the last trace met a gap."""
    _is_false: bool = False
    """Whether the last line held an event that can never verify, and so do the checkpoints down to the next line."""

    def take(self) -> None:
        """Keep the line of the largest checkpoint whose events have all arrived, unless they are all stored."""
        chain = chain_of(self.name)
        self._dead.clear()
        while (checkpoint := self.listing.checkpoint(self.name)) and not self.held.end_of(checkpoint):
            self._fetch_from(_first_lacking(self.held, checkpoint))
            if self._is_unsigned(checkpoint):
                self.refuse(_UNSIGNED)
            elif self._trace(checkpoint):
                self._is_false = False
                return
            elif self._gap is not None and 0 <= self._gap < self.fetched_from:
                self._fetch_from(0)  # the strand may have forked from ours before our last event
            elif self.absent < checkpoint.size:
                message = f"dropped or damaged the event at seq {self.absent:,} of chain {chain[:8]}."
                self.refuse(_Refusal("dropped", message))
            else:
                message = f"altered events of chain {chain[:8]}: they are not those of its checkpoint."
                self.refuse(_Refusal("altered", message))

    def refuse(self, refusal: _Refusal) -> None:
        self._is_false |= refusal is not _UNSIGNED and refusal.kind in ("forged", "other_ledger")
        self.listing.step_back(self.name, self.held, is_unsigned=refusal is _UNSIGNED, is_false=self._is_false)
        if refusal is not _UNSIGNED and not self.fault:
            cause = list(self.listing.skipped.pop(self.name, ()))[:1]
            self.fault = SyncFault(refusal.kind, " ".join([refusal.message, *cause]), chain_of(self.name))

    def _is_unsigned(self, checkpoint: Checkpoint) -> bool:
        """Whether a new chain's first event has come, and names a machine that did not sign the checkpoint."""
        machines = []
        for _, note in () if checkpoint.chain in self.held.sides else self.arrivals.at(checkpoint.chain, 0):
            if (opener := _read(note)) and isinstance(opener.refs, dict):
                with suppress(Malformed):
                    machines.append(VerifierKey.parse(str(opener.refs.get("machine"))))
        return bool(machines) and not any(map(checkpoint.signed_by, machines))

    def _fetch_from(self, start: int) -> None:
        chain, end = chain_of(self.name), self.fetched_from
        if start >= end:
            return
        self.fetched_from, held_size = start, self.held.store.chain_size(chain)
        self._dead.clear()
        for incoming in self.listing.remote.fetch(self.name, start, end, self._skip):
            self.step()
            if is_oversize(incoming.note, incoming.body, incoming.attachments):
                self._skip(Unreadable(f"An event of chain {chain[:8]}", "is over the size limit"))
                continue
            event = _read(incoming.note)
            if event is None or event.chain != chain or not start <= event.seq < end:
                continue
            self._note_arrival(event.seq)
            if event.seq >= held_size or not self.held.store.find(event.id):
                self.arrivals.add(event, incoming)

    def _skip(self, failure: Unreadable) -> None:
        self.listing.skipped[self.name][failure.message] = None

    def _note_arrival(self, seq: int) -> None:
        if seq >= self.absent:
            self.early.add(seq)
        while self.absent in self.early:
            self.early.remove(self.absent)
            self.absent += 1

    def _trace(self, checkpoint: Checkpoint) -> bool:
        """Follow the links back from the checkpoint to a stored event, or to the chain's start.

        If those events give the checkpoint's Merkle root, keep them as the strand's line and return True.
        """
        chain, self._gap = checkpoint.chain, None
        for end, _ in self.arrivals.at(chain, checkpoint.size - 1):
            rows, leaves = array("q"), bytearray()
            at: str | None = end
            seq = checkpoint.size - 1
            while at and (found := self.arrivals.find(chain, seq, at)) and found[0] not in self._dead:
                rows.append(found[0])
                leaves += bytes.fromhex(at)
                at, seq = found[1], seq - 1
            base = self.held.store.find(at) if at else None
            if ((base.chain, base.seq) != (chain, seq)) if base else (at is not None or seq != -1):
                self._dead.update(rows)
                self._gap = seq if self._gap is None else min(seq, self._gap)
                continue
            edge = self.held.edge_after(base) if base else Edge()
            for stop in range(len(leaves), 0, -32):
                edge.add(bytes(leaves[stop - 32 : stop]))
            if edge.root() == checkpoint.root:
                rows.reverse()
                self.arrivals.keep_line(self.name, rows, end, checkpoint)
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
        self._culprits: dict[str, _Refusal] = {}
        self._lacking_text: dict[str, str] = {}

    def run(self, progress: Callable[[], None]) -> dict[str, _Refusal]:
        """Discard the events that cannot be stored, and the lines that hold them. Returns why, for each such strand."""
        verifier, arrivals = self._verifier, self._arrivals
        erased: set[str] = set()
        with closing(verifier):
            for note, body, salt in arrivals.in_order():
                if event := verifier.add(note, body, salt, arrivals.attachment):
                    erased.update(named_by(event, "redaction", "targets"))
                self._note_violations()
                progress()
            verifier.finish()
        self._note_violations()
        if lacking := self._lacking_text.keys() - erased:
            for event_id in lacking - ever_redacted(self._store):
                message = f"withholds the text of event {self._lacking_text[event_id]}, which no redaction names."
                self._culprits.setdefault(event_id, _Refusal("withheld", message))
        doomed = self._doomed()
        refusals = {} if doomed else self._check_checkpoints()
        for event_id, refusal in doomed.items():
            for strand in arrivals.strands_with(event_id):
                refusals.setdefault(strand, refusal)
        arrivals.discard(doomed, refusals)
        return refusals

    def _check_checkpoints(self) -> dict[str, _Refusal]:
        refusals, tips = {}, self._arrivals.tips
        for strand, (tip, checkpoint) in tips.items():
            keys = self._verifier.keys_after(self._verifier.ancestry.find(tip))
            if keys and checkpoint.signed_by(keys.machine):
                tips[strand] = (tip, checkpoint.without_cosignatures(keys.machine))
            else:
                refusals[strand] = _UNSIGNED
        return refusals

    def _note_violations(self) -> None:
        for violation in self._verifier.violations:
            event = violation.event
            if event and violation.kind in ("body_missing", "attachment_missing"):
                self._lacking_text[event.id] = describe(event)  # a redaction may yet account for it
            else:
                self._culprits.setdefault(violation.event_id, _Refusal(*_as_fault(violation)))
        self._verifier.violations.clear()

    def _doomed(self) -> dict[str, _Refusal]:
        """The culprits and their descendants, parents first. What follows a culprit is not itself blamed.

        While any event is false, those that only lack something are spared: a smaller checkpoint may bring it.
        """
        ancestry, culprits = self._verifier.ancestry, self._culprits
        # A note that is no event of this ledger is not in the ancestry.
        strays = {event_id: why for event_id, why in culprits.items() if ancestry.find(event_id) is None}
        if strays or not culprits:
            return strays
        numbers = sorted(number for number in map(ancestry.find, culprits) if number is not None)
        tainted = ancestry.with_descendants(numbers)
        first = {
            number: culprits[ancestry.leaf(number).hex()]
            for number in numbers
            if not any(tainted[parent] for parent in ancestry.parents(number))
        }
        found = {number: why for number, why in first.items() if why.kind != "withheld"} or first
        doomed = {}
        for number in range(min(found), len(ancestry)):
            event_id = ancestry.leaf(number).hex()
            if why := found.get(number):
                doomed[event_id] = why
            elif lost := [one for parent in ancestry.parents(number) if (one := ancestry.leaf(parent).hex()) in doomed]:
                doomed[event_id] = _Refusal(
                    "withheld", f"has no sound copy of event {lost[0][:8]}, which {event_id[:8]} saw."
                )
        return doomed


def _as_fault(violation: Violation) -> tuple[FaultKind, str]:
    """Word a violation as a fault of the remote. A kind that has no wording of its own is refused too."""
    event = describe(violation.event) if violation.event else violation.event_id[:8]
    match violation.kind:
        case "missing":
            parent = violation.detail[:8]
            return "withheld", f"withholds event {parent}, or has no sound copy of it: {event} had seen it."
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
