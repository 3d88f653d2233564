"""Appending: one transaction on this copy's chain, checked against its anchor first and checkpointed last."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ledger.errors import Refused
from ledger.format.checkpoints import sign_checkpoint
from ledger.format.events import (
    MACHINE,
    OPERATOR,
    Event,
    encode_body,
    format_time,
    new_attachment,
    new_salt,
    sign_event,
)
from ledger.format.merkle import Edge
from ledger.format.notes import Signer
from ledger.home import Home, Place
from ledger.keys.authority import KEY_EVENTS
from ledger.keys.keyring import Keyring
from ledger.keys.openssh import read_key_file
from ledger.keys.operator_key import pointer_to
from ledger.spare.mirror import catch_up
from ledger.spare.spare_end import SpareEnd
from ledger.store import graph_cache
from ledger.store.database import Store
from ledger.store.voiding import StoredStanding
from ledger.writing import own_chain, warmth
from ledger.writing.own_chain import Committed
from ledger.writing.placement import locate
from ledger.writing.signers import Signers, Standing

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


class Writer:
    """Use as `begin` (or `found`), any number of `append`s, then `commit` or `rollback`, all under the write lock.

    `on_event` hears of every event, the key events that the writer adds by itself too, inside the transaction.
    """

    chain: str
    _signers: Signers

    def __init__(self, store: Store, home: Home, clock: Clock = system_clock) -> None:
        self.store = store
        self.home = home
        self.clock = clock
        self.on_event: Callable[[Event], None] = lambda event: None
        self.standing: Standing = StoredStanding(store)
        self.ledger = ""
        self._versions: warmth.Versions | None = None
        self.next_clock = 1
        self._heads: Collection[str] = ()

    @property
    def keyring(self) -> Keyring:
        return self._signers.keyring

    def now(self) -> str:
        return format_time(self.clock())

    def found(
        self, body: dict[str, Any], *, follows: Sequence[dict[str, Any]] = (), operator_file: Path | None = None
    ) -> Event:
        """Begin the first transaction of an empty database, with the event whose id is the ledger's."""
        self.store.db.execute("BEGIN IMMEDIATE")
        graph_cache.rebuild(self.store.db, ())
        operator = (
            self.home.unlocker.open(operator_file, read_key_file(operator_file)) if operator_file else Signer(OPERATOR)
        )
        self._take_new_chain()
        keys = self._signers.in_use = {OPERATOR: operator, MACHINE: Signer(MACHINE)}
        refs = {**self._signers.founding_refs(), "operators": [str(operator.verifier)]}
        first = self._append(operator, "init", body, {**refs, "follows": list(follows)} if follows else refs)
        self.ledger = first.id
        self._signers = Signers(self.store, self.home, self.ledger, self.chain, refs)
        self._signers.in_use = keys
        self.keyring.keep(keys[MACHINE])
        self._signers.operator_key.stage(pointer_to(operator_file) if operator_file else operator.secret().encode())
        self._signers.operator_key.promote()
        return first

    def begin(self) -> None:
        self.store.db.execute("BEGIN IMMEDIATE")
        self._versions = warmth.versions(self.store)
        if warm := warmth.take(self.store, self.home, self._versions):
            tip = warm.committed.tip
            self.ledger, self._heads, self.next_clock = warm.place.ledger, (tip.id,), tip.clock + 1
            self._take(warm.signers, warm.edge, warm.committed, warm.spare_end, warm.place)
            if not warm.signers.may_extend():
                self._take_new_chain()
        elif not self._resume():
            self._take_new_chain()

    def append(
        self,
        actor: str,
        event_type: str,
        body: dict[str, Any],
        refs: dict[str, Any],
        *,
        session: str | None = None,
        attachments: Sequence[bytes] = (),
        once: str | None = None,
        version: int = 1,
    ) -> Event:
        if event_type in KEY_EVENTS:
            raise Refused(f"The ledger writes its {event_type} events by itself.", "choose another type")
        self.open_chain()
        return self._append(self._signer(actor), event_type, body, refs, session, attachments, once, version)

    def open_chain(self) -> None:
        if self._tip is None:
            refs = self._signers.open_chain()
            self._append(self._signers.machine(), "chain", {}, refs)

    def machine_key(self) -> str:
        return str(self._signers.machine().verifier)

    def operator(self) -> Signer:
        return self._signer(OPERATOR)

    def sign_with(self, signer: Signer) -> None:
        """Use a key that this transaction has just listed."""
        self._signers.in_use[signer.verifier.name] = signer

    def enrol(self, agent: str) -> None:
        """Make an agent's key, and enrol it on this chain, if that has not been done."""
        self.open_chain()
        self._signer(agent)

    def commit(self) -> None:
        """Make the transaction durable, then bring the spare copy and its anchor up to date."""
        self.store.require_transaction()
        before = after = self._committed
        if (tip := self._tip) and (before is None or tip is not before.tip):
            machine, edge = self._signers.machine(), self._edge
            after = Committed(sign_checkpoint(machine, self.ledger, self.chain, edge.size, edge.root()), tip)
            self.store.keep_checkpoint(after.checkpoint, tip.id, replacing=before.tip.id if before else None)
            graph_cache.set_only_head(self.store.db, tip)
        self.store.db.execute("COMMIT")
        if after:
            # A sandbox may close HANDOFF_HOME to us. The write stands, and the next one that can will catch up.
            with suppress(OSError):
                self._save_at_home(before, after)

    def rollback(self) -> None:
        self.store.rollback()

    def _take(
        self, signers: Signers, edge: Edge, committed: Committed | None, spare_end: SpareEnd | None, place: Place | None
    ) -> None:
        signers.in_use = {}
        self.chain = signers.chain
        self._signers = signers
        self._edge = edge
        self._committed = committed
        self._tip = committed.tip if committed else None
        self._spare_end = spare_end
        self._recorded_place = place
        self._saw_other_chains = False

    def _take_new_chain(self) -> None:
        """The first event opens it."""
        self._take(Signers(self.store, self.home, self.ledger, os.urandom(16).hex(), {}), Edge(), None, None, None)

    def _resume(self) -> bool:
        """Take up this copy's chain, if it has one that may go on."""
        store, home = self.store, self.home
        self.ledger = store.ledger_id()
        if not graph_cache.heads_look_true(store):
            graph_cache.rebuild(store.db, store.in_order())
        self._heads = heads = graph_cache.heads(store)
        self.next_clock = max(heads.values(), default=0) + 1
        chain, place = locate(store, home, self.ledger)
        if chain is None or own_chain.is_closed(store, home, self.ledger, chain):
            return False
        spare = home.spare(self.ledger)
        committed, edge, is_anchored = own_chain.resume(store, spare, chain)
        signers = Signers(store, home, self.ledger, chain, own_chain.opening_of(store, chain))
        spare_end = SpareEnd(spare, *committed) if is_anchored else None
        self._take(signers, edge, committed, spare_end, place and place._replace(path=str(store.path)))
        return signers.may_extend() and (not place or place == self._recorded_place or home.move(place, store.path))

    def _save_at_home(self, before: Committed | None, after: Committed) -> None:
        place, spare_end = self._recorded_place, self._spare_end
        if place is None:
            self.home.record(place := Place(str(self.store.path), self.ledger, self.chain))
        if after is before or self._saw_other_chains or not (spare_end and spare_end.push(after.checkpoint)):
            spare = self.home.spare(self.ledger)
            pushed = before.checkpoint if before and not self._saw_other_chains else None
            catch_up(self.store, spare, after.checkpoint, pushed)
            spare_end = SpareEnd(spare, *after)
        if after is not before and self._versions:
            warm = warmth.Warmth(self.home, place, after, self._edge, self._signers, spare_end)
            warmth.leave(self.store, self._versions, warm)

    def _signer(self, name: str) -> Signer:
        signers = self._signers
        if name not in signers.in_use:
            signer = signers.key_of(name, self.standing)
            if signers.needs_enrolling(signer.verifier):
                signers.require_standing(signer, self.standing)
                self._append(signers.machine(), "enrol", {}, {"key": str(signer.verifier)})
            signers.in_use[name] = signer
        return signers.in_use[name]

    def _append(
        self,
        signer: Signer,
        event_type: str,
        body: dict[str, Any],
        refs: dict[str, Any],
        session: str | None = None,
        contents: Sequence[bytes] = (),
        once: str | None = None,
        version: int = 1,
    ) -> Event:
        self._signers.require_standing(signer, self.standing)
        encoded = encode_body(body)
        attachments = [new_attachment(content) for content in contents]
        prev = self._tip.id if self._tip else None
        seen = [] if self._heads == (prev,) else sorted(head for head in self._heads if head != prev)
        header = {
            "actor": signer.verifier.name,
            "chain": self.chain,
            "clock": self.next_clock,
            "ledger": self.ledger or None,
            "prev": prev,
            "refs": refs,
            "seen": seen,
            "seq": self._edge.size,
            "session": session,
            "time": self.now(),
            "type": event_type,
            "v": version,
        }
        if attachments:
            header["attachments"] = [attachment.commitment for attachment in attachments]
        if once:
            header["once"] = once
        event = sign_event(signer, header, encoded, new_salt())
        if attachments:
            self.store.insert(event, attachments)
        else:
            self.store.insert_soon(event)
        if nodes := graph_cache.kept_nodes(self._edge, event):
            graph_cache.keep_nodes(self.store.db, nodes)
        self._signers.note(event)
        if self._spare_end and not self._spare_end.hold(event):
            self._spare_end = None
        if seen:
            self._saw_other_chains = True
        self._tip, self._heads, self.next_clock = event, (event.id,), event.clock + 1
        self.on_event(event)
        return event
