"""Verifies the events that a sync fetched, and refuses each strand that has a false one.

The stored ledger is the verifier's trusted base, so the cost depends only on the new events. A chain is stored with
the checkpoint that ends it, so a strand is taken whole or not at all.
"""

from collections.abc import Callable
from contextlib import closing

from ledger.errors import Broken
from ledger.format.events import Event
from ledger.format.notes import parse_note
from ledger.keys.authority import Authority, ChainKeys, Unauthorised
from ledger.keys.revocations import OPERATOR_KEY, REVOCATION
from ledger.store.erasure import ever_redacted, named_by
from ledger.sync.arrivals import Arrivals
from ledger.sync.comparing import FaultKind, Holdings, SyncFault
from ledger.verify.problems import describe
from ledger.verify.verifier import Verifier, Violation


class ArrivalCheck:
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
