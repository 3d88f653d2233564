"""Verifying new events against a sound database, by the rules for a whole one, at a cost that only they set.

A chain is stored with the checkpoint that ends it, so a strand is taken whole or not at all.
"""

from collections.abc import Callable
from contextlib import closing

from ledger.errors import Broken, Malformed
from ledger.format.events import Event
from ledger.format.merkle import leaf_hash
from ledger.format.notes import Note, parse_note
from ledger.keys.authority import Authority, ChainKeys, Unauthorised
from ledger.keys.revocations import OPERATOR_KEY, REVOCATION
from ledger.store.ancestry import Lineage, RunLengths
from ledger.store.erasure import ever_redacted, named_by
from ledger.sync.arrivals import Arrivals
from ledger.sync.faults import Fault, Kind
from ledger.sync.holdings import Holdings
from ledger.verify.event_rules import content_faults, link_fault
from ledger.verify.problems import describe
from ledger.verify.signatures import Check, SignaturePool
from ledger.verify.usual import parse_quickly


class Checker:
    def __init__(self, ledger: str, held: Holdings, arrivals: Arrivals) -> None:
        self._ledger = ledger
        self._held = held
        self._store = held.store
        self._had_seen = held.had_seen
        self._arrivals = arrivals
        self._faults: list[Fault] = []
        self._authority = Authority()
        self._signatures = SignaturePool()
        self._new = Lineage()
        """The new events that fit and were authorised, with their links to each other."""
        self._new_keys: RunLengths[ChainKeys] = RunLengths()
        self._old_keys: dict[str, ChainKeys] = {}
        """The keys after each stored event that a new one names."""
        self._changes: list[Event] = []
        """The stored events that list or revoke a key."""
        self._lacking: dict[str, str] = {}
        self._redactions: list[Event] = []

    def run(self, progress: Callable[[], None]) -> list[Fault]:
        """Refuse each strand that has a false event, or that needs an event which will not be stored."""
        strands = len(self._arrivals.tips)
        if self._store.newest_id():
            self._learn_stored_changes()
        with closing(self._signatures):
            for note, body, salt in self._arrivals.in_order():
                self._check(note, body, salt)
                progress()
            self._refuse_forged(self._signatures.finish())
        for strand, (tip, checkpoint) in list(self._arrivals.tips.items()):
            if (number := self._new.find(tip)) is None or not checkpoint.signed_by(self._new_keys[number].machine):
                message = f"has a checkpoint of chain {strand[:8]} that its machine did not sign."
                self._refuse({strand}, "forged", message)
        while self._refuse_unsupported(strands):
            pass
        return self._faults

    def _check(self, note: bytes, body: bytes | None, salt: bytes | None) -> None:
        try:
            event, parts = parse_quickly(note, body, salt)
        except Malformed:
            event_id = leaf_hash(note).hex()
            self._refuse_event(event_id, "forged", f"has {event_id[:8]}, which is not a valid event.")
            return
        if (event.header["ledger"] or event.id) != self._ledger:
            self._refuse_event(event.id, "other_ledger", f"has event {describe(event)} of another ledger.")
            return
        new = {parent: number for parent in event.parents if (number := self._new.find(parent)) is not None}
        if self._fits(event, new) and self._admit(event, parts, new):
            self._check_contents(event)

    def _fits(self, event: Event, new: dict[str, int]) -> bool:
        """`new` has the numbers of the parents that are. Its line has shown that `prev` is one place before it."""
        clocks = []
        for parent in event.parents:
            if parent in new:
                clocks.append(self._new.clock(new[parent]))
            elif clock := self._store.value("SELECT clock FROM events WHERE id = ?", parent):
                clocks.append(clock)
            else:
                message = f"withholds event {parent[:8]}, or has no sound copy of it: {describe(event)} had seen it."
                self._refuse_event(event.id, "withheld", message)
                return False
        if link_fault(event, None, clocks):
            self._refuse_event(event.id, "forged", f"has event {describe(event)}, which does not fit its place.")
            return False
        return True

    def _admit(self, event: Event, parts: Note, new: dict[str, int]) -> bool:
        """Enter it among the new events, if it was authorised."""
        prev, seen = event.prev, event.header["seen"]
        before = self._keys_after(prev, new) if prev else None
        # Only key changes pass from one chain to another.
        others = [self._keys_after(other, new) for other in seen] if self._authority.history.changes else []
        try:
            key, keys = self._authority.authorise(event, parts, before, others)
        except Unauthorised as error:
            self._refuse_event(event.id, "forged", f"has event {describe(event)}, which was not authorised: {error}.")
            return False
        links = new.get(prev or ""), [new[other] for other in seen if other in new]
        number = self._new.add(bytes.fromhex(event.id), event.seq, event.clock, *links)
        self._new_keys.set_from(number, keys)
        self._refuse_forged(self._signatures.submit(Check(number, key, parts)))
        return True

    def _keys_after(self, event_id: str, new: dict[str, int]) -> ChainKeys:
        if event_id in new:
            return self._new_keys[new[event_id]]
        if event_id not in self._old_keys:
            self._old_keys[event_id] = self._stored_keys(self._store.event(event_id))
        return self._old_keys[event_id]

    def _stored_keys(self, event: Event) -> ChainKeys:
        if self._held.is_forked(event.chain):
            line = map(self._store.event, self._held.line(event))
            opener, later = next(line), [one for one in line if one.type == "enrol"]
        else:
            opener = next(self._store.select("WHERE chain = ? AND seq = 0", event.chain))
            clause = "WHERE type = 'enrol' AND chain = ? AND seq <= ? ORDER BY seq"
            later = list(self._store.select(clause, event.chain, event.seq))
        apart = Authority()  # the ledger's first event would make ours start again
        keys = _identify(apart, opener, None)
        for enrolment in later:
            keys = _identify(apart, enrolment, keys)
        earlier = (change for change in self._changes if change.clock <= event.clock)
        return keys._replace(past=frozenset(change.id for change in earlier if self._had_seen(event.id, change)))

    def _learn_stored_changes(self) -> None:
        _identify(self._authority, self._store.first_event(), None)
        for event in self._store.select("WHERE type IN (?, ?) ORDER BY clock, id", OPERATOR_KEY, REVOCATION):
            _identify(self._authority, event, self._stored_keys(event))
            if event.id in self._authority.history.changes:
                self._changes.append(event)

    def _check_contents(self, event: Event) -> None:
        if event.type == "redaction":
            self._redactions.append(event)
        faults = list(content_faults(event, self._arrivals.attachments(event)))
        if "body_missing" in faults or "attachment_missing" in faults:
            self._lacking[event.id] = describe(event)
        if "body_altered" in faults or "attachment_altered" in faults:
            self._refuse_event(event.id, "altered", f"altered the text of event {describe(event)}.")
        elif "malformed" in faults:
            self._refuse_event(event.id, "forged", f"has event {describe(event)}, whose body is not valid.")

    def _refuse_unsupported(self, strands: int) -> bool:
        """One refusal can lead to another, so call this until it returns False. `strands` is how many came."""
        arrivals, before = self._arrivals, len(self._arrivals.tips)
        erased = ever_redacted(self._store) if self._lacking else set()
        for redaction in self._redactions:
            if arrivals.strands_with(redaction.id):
                erased.update(named_by(redaction, "redaction", "targets"))
        for event_id in self._lacking.keys() - erased:
            message = f"withholds the text of event {self._lacking[event_id]}, which no redaction names."
            self._refuse_event(event_id, "withheld", message)
        for pair in self._new.sightings() if 0 < len(arrivals.tips) < strands else ():
            child, parent = (self._new.leaf(number).hex() for number in pair)
            if not arrivals.strands_with(parent):
                message = f"has no sound copy of event {parent[:8]}, which {child[:8]} saw."
                self._refuse_event(child, "withheld", message)
        return len(arrivals.tips) < before

    def _refuse_forged(self, failed: list[Check]) -> None:
        for number, key, _ in failed:
            event_id = self._new.leaf(number).hex()
            self._refuse_event(event_id, "forged", f"has event {event_id[:8]}, whose signature is not {key.name}'s.")

    def _refuse_event(self, event_id: str, kind: Kind, message: str) -> None:
        self._refuse(self._arrivals.strands_with(event_id), kind, message)

    def _refuse(self, strands: set[str], kind: Kind, message: str) -> None:
        for strand in sorted(strands):
            self._arrivals.refuse(strand)
            self._faults.append(Fault(kind, message, strand[:32]))


def _identify(authority: Authority, stored: Event, before: ChainKeys | None) -> ChainKeys:
    try:
        return authority.identify(stored, parse_note(stored.note), before, ())[1]
    except Unauthorised as error:
        raise Broken(f"Event {describe(stored)} was not authorised: {error}.") from error
