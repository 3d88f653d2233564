"""The event verifier: every rule that one event must obey. `verify`, `repair` and `sync` all feed it.

It is a state machine that takes events in replay order and does no I/O. It goes on after a violation, to find others.
To add a rule, check it in `Verifier.add` and call `_reject`: all three commands then enforce it.
"""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, Protocol

from ledger import workers
from ledger.errors import Malformed
from ledger.format import canonical
from ledger.format.events import Attachment, Event, matches_commitment, parse_event
from ledger.format.merkle import leaf_hash
from ledger.format.notes import Note, VerifierKey
from ledger.keys.authority import Authority, ChainKeys, Revoked, Unauthorised
from ledger.store.ancestry import Ancestry, RunLengths
from ledger.store.erasure import named_by
from ledger.verify.problems import Kind, describe

SIGNATURE_BATCH = 500

FindAttachment = Callable[[Event, str], Attachment]
"""Looks up one of an event's attachments by its commitment."""


class Violation(NamedTuple):
    """One rule that one event broke."""

    kind: Kind
    message: str
    event_id: str
    number: int
    """The event's number in the ancestry, or the next free number if the note is no event of this ledger."""
    event: Event | None = None
    detail: str = ""
    """The id of the missing parent, the reason that the signer was refused, or the name of the expected signer."""


class TrustedBase(Protocol):
    """Events that were verified earlier. The verifier asks only about those that a new event names as parents."""

    authority: Authority
    """Knows every key change among them."""

    def find(self, event_id: str) -> Event | None: ...

    def keys_after(self, event_id: str) -> ChainKeys: ...


class SignatureCheck(NamedTuple):
    number: int
    key: VerifierKey
    note: Note


class SignaturePool:
    """Checks signatures on every core. `submit` and `finish` return the checks found to fail since the last call.

    Threads are enough, because `cryptography` releases the GIL during each check. Its versions from before mid-2026 do
    not, and with those the checks share one core.
    """

    def __init__(self) -> None:
        self._cores = workers.cores()
        self._threads = ThreadPoolExecutor(self._cores)
        self._batch: list[SignatureCheck] = []
        self._running: deque[Future[list[SignatureCheck]]] = deque()

    def submit(self, check: SignatureCheck) -> list[SignatureCheck]:
        self._batch.append(check)
        if len(self._batch) < SIGNATURE_BATCH:
            return []
        self._start_batch()
        # Waiting for the oldest batch keeps the caller from running ahead and filling memory.
        return self._running.popleft().result() if len(self._running) > 2 * self._cores else []

    def finish(self) -> list[SignatureCheck]:
        self._start_batch()
        running, self._running = self._running, deque()
        return [check for batch in running for check in batch.result()]

    def close(self) -> None:
        """End the threads, and drop the batches that have not started."""
        self._threads.shutdown(cancel_futures=True)

    def _start_batch(self) -> None:
        self._running.append(self._threads.submit(_failures, self._batch))
        self._batch = []


def _failures(checks: list[SignatureCheck]) -> list[SignatureCheck]:
    return [check for check in checks if not check.key.signed(check.note)]


class Verifier:
    """Call `add` for each event, then `finish`, and always `close`. `quick` leaves out the signature checks."""

    def __init__(self, ledger: str, *, base: TrustedBase | None = None, quick: bool = False) -> None:
        self.ledger = ledger
        self.ancestry = Ancestry()
        self.violations: list[Violation] = []
        """The caller empties this as it goes. A false signature shows up some events later, or at `finish`."""
        self.rejected: set[int] = set()
        """The events, by number, that cannot be trusted. Nor can their descendants."""
        self.from_base: set[int] = set()
        """The events, by number, that are in the ancestry only as trusted parents."""
        self.erased: dict[str, str] = {}
        """The events whose contents may be gone, each with the redaction that says so."""
        self.settled: set[int] = set()
        """The tips of forks that an operator's repair accepted."""
        self.machines: dict[str, VerifierKey] = {}
        """The machine key of each chain whose first event has been added."""
        self._base = base
        self._authority = base.authority if base else Authority()
        self._signatures = None if quick else SignaturePool()
        self._keys: RunLengths[ChainKeys | None] = RunLengths()
        self._newest: dict[str, int] = {}

    def add(self, note: bytes, body: bytes | None, salt: bytes | None, attachments: FindAttachment) -> Event | None:
        """Check the next event. Returns it, unless it is no event of this ledger or has been added before."""
        try:
            event, parts = parse_event(note, body, salt)
        except Malformed as error:
            event_id = leaf_hash(note).hex()
            message = f"Event {event_id[:8]} is not a valid event. {error.message}"
            self.violations.append(Violation("malformed", message, event_id, len(self.ancestry)))
            return None
        if (event.header["ledger"] or event.id) != self.ledger:
            message = f"Event {describe(event)} belongs to another ledger."
            self.violations.append(Violation("foreign", message, event.id, len(self.ancestry), event))
            return None
        if self.ancestry.find(event.id) is not None:
            return None
        number, prev = self._check_links(event)
        self._check_signer(event, parts, number, prev)
        self._check_contents(event, number, attachments)
        return event

    def finish(self) -> None:
        """Wait for the signature checks that are still running."""
        if self._signatures:
            self._reject_forged(self._signatures.finish())

    def close(self) -> None:
        if self._signatures:
            self._signatures.close()

    def is_genuine(self, note: bytes) -> bool:
        """Whether a note that is about to be added was signed by a key with the right to. Does not add it."""
        try:
            event, parts = parse_event(note)
            prev = self._find(event.prev) if event.prev else None
            # A first event brings its own keys, which must not replace the ledger's.
            authority = Authority() if event.type == "init" else self._authority
            key, _ = authority.authorise(event, parts, self.keys_after(prev), self._keys_seen(event))
        except (Malformed, Unauthorised):
            return False
        return key.signed(parts)

    def keys_after(self, number: int | None) -> ChainKeys | None:
        """The keys in force after an event, if they are known."""
        if number is None:
            return None
        if self._base and number in self.from_base:
            return self._base.keys_after(self.ancestry.leaf(number).hex())
        return self._keys[number]

    def _find(self, event_id: str) -> int | None:
        """Return an event's number. An event of the trusted base enters the ancestry when it is first named."""
        number = self.ancestry.find(event_id)
        if number is None and self._base and (event := self._base.find(event_id)):
            number = self.ancestry.add(bytes.fromhex(event_id), event.seq, event.clock, None)
            self.from_base.add(number)
        return number

    def _check_links(self, event: Event) -> tuple[int, int | None]:
        """Enter the event in the ancestry. Returns its number, and that of its `prev` if the link holds."""
        ancestry, parents = self.ancestry, event.parents
        found: dict[str, int] = {}
        clocks, missing = [], []
        for parent in parents:
            if (number := self._find(parent)) is None:
                missing.append(parent)
            else:
                found[parent] = number
                clocks.append(ancestry.clocks[number])
        prev, prev_place = found.get(event.prev or ""), None
        if prev is not None:
            keys = self.keys_after(prev)
            prev_place = (keys.chain if keys else event.chain, ancestry.seqs[prev])
        fault = _link_fault(event, parents, prev_place, clocks)
        if fault:
            prev = None
        seen = [number for number in found.values() if number != prev]
        number = ancestry.add(bytes.fromhex(event.id), event.seq, event.clock, prev, seen)
        if fault:
            self._reject("link", f"Event {describe(event)} does not fit its place: {fault}.", event, number)
        for parent in missing:
            message = f"Event {parent[:8]} is missing: it came before {describe(event)}, and was deleted."
            self._reject("missing", message, event, number, parent)
        return number, prev

    def _check_signer(self, event: Event, parts: Note, number: int, prev: int | None) -> None:
        """Check that the event's key had the right to sign it, and queue the check of its signature."""
        # After a gap in a chain, the keys from before the gap are the best guess.
        before = self.keys_after(self._newest.get(event.chain) if prev is None and event.seq else prev)
        self._newest[event.chain] = number
        try:
            key, keys = self._authority.authorise(event, parts, before, self._keys_seen(event))
        except Unauthorised as error:
            self._keys.set_from(number, before)
            kind: Kind = "revoked" if isinstance(error, Revoked) else "unauthorised"
            self._reject(kind, f"Event {describe(event)} was not authorised: {error}.", event, number, str(error))
            return
        self._keys.set_from(number, keys)
        # These two excuse what would be faults, so even a quick check looks at their signatures.
        if event.type in ("redaction", "repair") and key.signed(parts):
            self.erased = dict.fromkeys(named_by(event, "redaction", "targets"), event.id) | self.erased
            tips = map(self.ancestry.find, named_by(event, "repair", "tips"))
            self.settled.update(tip for tip in tips if tip is not None)
        if event.seq == 0:
            self.machines.setdefault(event.chain, keys.machine)
        if self._signatures and (failed := self._signatures.submit(SignatureCheck(number, key, parts))):
            self._reject_forged(failed)

    def _keys_seen(self, event: Event) -> list[ChainKeys | None]:
        """The keys after each event under `seen`. They matter only for the key changes that they pass on."""
        if not self._authority.history.changes:
            return []
        return [self.keys_after(self._find(other)) for other in event.header["seen"]]

    def _check_contents(self, event: Event, number: int, attachments: FindAttachment) -> None:
        """Check the body and attachments against their commitments. A true copy can replace a changed or lost one."""
        if not event.body_matches():
            self._report_content("body_missing" if event.body is None else "body_altered", event, number)
        elif not _is_canonical_object(event.body or b""):
            self._reject("malformed", f"The body of {describe(event)} is not a canonical JSON object.", event, number)
        for commitment in event.attachments:
            _, salt, data = attachments(event, commitment)
            if not matches_commitment(commitment, salt, data):
                self._report_content("attachment_missing" if data is None else "attachment_altered", event, number)

    def _report_content(self, kind: Kind, event: Event, number: int) -> None:
        part = "The body" if kind.startswith("body") else "An attachment"
        fate = "removed" if kind.endswith("missing") else "changed after it was signed"
        message = f"{part} of event {describe(event)} was {fate}."
        self.violations.append(Violation(kind, message, event.id, number, event))

    def _reject(self, kind: Kind, message: str, event: Event, number: int, detail: str = "") -> None:
        self.violations.append(Violation(kind, message, event.id, number, event, detail))
        self.rejected.add(number)

    def _reject_forged(self, failed: list[SignatureCheck]) -> None:
        for number, key, _ in failed:
            event_id = self.ancestry.leaf(number).hex()
            message = f"Event {event_id[:8]} was forged or changed: its signature is not {key.name}'s."
            self.violations.append(Violation("signature", message, event_id, number, None, key.name))
            self.rejected.add(number)


def _link_fault(event: Event, parents: list[str], prev: tuple[str, int] | None, clocks: Sequence[int]) -> str | None:
    """Say what is wrong with an event's links. `prev` is a chain and a seq; `clocks` are those of the known parents."""
    if (event.seq == 0) != (event.prev is None) or (prev and prev[1] != event.seq - 1):
        return "its seq does not follow that of the event before it"
    if prev and prev[0] != event.chain:
        return "the event before it is on another chain"
    if (event.header["ledger"] is None) != (not parents):
        return "the ledger's first event, and no other, descends from nothing"
    if event.prev in event.header["seen"]:
        return "it lists the event before it as seen"
    if len(clocks) == len(parents) and event.clock != (max(clocks) if clocks else 0) + 1:
        return "its clock is not one more than the largest that it had seen"
    return None


def _is_canonical_object(body: bytes) -> bool:
    try:
        return isinstance(canonical.decode(body), dict)
    except Malformed:
        return False
