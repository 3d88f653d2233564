"""Appending events to this copy's chain, in a transaction that checks the anchor first and signs a checkpoint last."""

from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ledger import own_chain
from ledger.errors import Refused
from ledger.format.checkpoints import sign_checkpoint
from ledger.format.events import (
    KEY_EVENTS,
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
from ledger.home import DatabasePlace, Home
from ledger.keys.keyring import Keyring
from ledger.keys.operator_key import pointer_to, read_key_file
from ledger.own_chain import ChainEnd
from ledger.spare.mirror import catch_up
from ledger.stamps import give_stamp, new_chain_id, stamp_of
from ledger.store import graph
from ledger.store.database import Store
from ledger.store.voiding import StoredStanding
from ledger.writing.signers import KeyStatus, Signers


class Writer:
    """Use as `begin` (or `found`), any number of `append`s, then `commit` or `rollback`, all under the write lock.

    `on_event` is called inside the transaction with each event, including the key events that the writer adds itself.
    """

    chain: str
    _signers: Signers

    def __init__(self, store: Store, home: Home, clock: Callable[[], datetime] = lambda: datetime.now(UTC)) -> None:
        self.store = store
        self.home = home
        self.clock = clock
        self.on_event: Callable[[Event], None] = lambda event: None
        self.standing: KeyStatus = StoredStanding(store)
        self.ledger = ""
        self.next_clock = 1
        self.is_settled = False
        """Whether HANDOFF_HOME already knew this copy at this path. A clone, a copy or a moved folder is not."""
        self.unsaved = b""
        """After a commit, its checkpoint if HANDOFF_HOME could not be written."""
        self._heads: Collection[str] = ()

    @property
    def keyring(self) -> Keyring:
        return self._signers.keyring

    @property
    def has_appended(self) -> bool:
        return self._tip is not (self._committed.tip if self._committed else None)

    def now(self) -> str:
        return format_time(self.clock())

    def found(
        self, body: dict[str, Any], *, follows: Sequence[dict[str, Any]] = (), operator_file: Path | None = None
    ) -> Event:
        """Begin the first transaction of an empty database, with the event whose id is the ledger's."""
        self.store.db.execute("BEGIN IMMEDIATE")
        graph.rebuild(self.store.db, ())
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

    def begin(self, *, new_chain: bool = False) -> None:
        """`new_chain` is for when the old one may have had later events, which would fork it if they turned up."""
        self.store.db.execute("BEGIN IMMEDIATE")
        if not self._resume(may_extend=not new_chain):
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
        """Sign an event as `actor` and insert it, after opening the chain and enrolling the actor's key if need be."""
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
        if (tip := self._tip) and self.has_appended:
            machine, edge = self._signers.machine(), self._edge
            after = ChainEnd(sign_checkpoint(machine, self.ledger, self.chain, edge.size, edge.root()), tip)
            self.store.keep_checkpoint(after.checkpoint, tip.id, replacing=before.tip.id if before else None)
            graph.set_heads(self.store.db, {tip.id: tip.clock})  # it descends from every other event
        self.store.db.execute("COMMIT")
        if after:
            try:
                self._save_at_home(before, after)
            except OSError:  # as in a sandbox. The write stands, and the next write with access catches up.
                self.unsaved = after.checkpoint.note

    def rollback(self) -> None:
        self.store.rollback()

    def _take_chain(self, signers: Signers, edge: Edge, end: ChainEnd | None, *, is_recorded: bool) -> None:
        """Append to this chain from now on. `is_recorded` says whether HANDOFF_HOME has a record of it."""
        self.chain = signers.chain
        self._signers = signers
        self._edge = edge
        self._committed = end
        self._tip = end.tip if end else None
        self._is_recorded = is_recorded
        self._saw_other_chains = False

    def _take_new_chain(self) -> None:
        """Choose the id of a new chain. Nothing is written until `open_chain` appends its first event."""
        give_stamp(self.store.path)
        signers = Signers(self.store, self.home, self.ledger, new_chain_id(stamp_of(self.store.path)), {})
        self._take_chain(signers, Edge(), None, is_recorded=False)

    def _resume(self, *, may_extend: bool) -> bool:
        """Continue this copy's chain. Returns False if it has none, or may not extend the one that it has."""
        store, home = self.store, self.home
        self.ledger = store.ledger_id()
        if not graph.heads_look_true(store):
            graph.rebuild(store.db, store.in_order())
        self._heads = heads = graph.heads(store)
        self.next_clock = max(heads.values(), default=0) + 1
        chain, place, is_ours = own_chain.locate(store, home, self.ledger)
        self.is_settled = (
            place is not None and place.stamp == stamp_of(store.path) and place == home.last_at(store.path)
        )
        # Only a copy takes a new name. A container that shares this very folder has no chain yet either.
        if chain is None and home.has_original_of(store.path, self.ledger):
            give_stamp(store.path, anew=True)
        if chain is None or own_chain.is_closed(store, home, self.ledger, chain):
            return False
        end, edge = own_chain.resume(store, home.spare(self.ledger), chain)
        signers = Signers(store, home, self.ledger, chain, own_chain.opening_of(store, chain))
        self._take_chain(signers, edge, end, is_recorded=place is not None)
        if not (may_extend and is_ours and signers.may_extend()):
            return False
        give_stamp(store.path)
        return place is None or self.is_settled or home.move(place, store.path)

    def _save_at_home(self, before: ChainEnd | None, after: ChainEnd) -> None:
        if not self._is_recorded:
            self.home.record(DatabasePlace(str(self.store.path), self.ledger, self.chain, stamp_of(self.store.path)))
        complete_at = before.checkpoint if before and not self._saw_other_chains else None
        catch_up(self.store, self.home.spare(self.ledger), after.checkpoint, complete_at)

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
        seen = sorted(head for head in self._heads if head != prev)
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
        self.store.require_transaction()
        self.store.insert(event, attachments)
        graph.grow_tree(self.store.db, self._edge, event)
        if seen:
            self._saw_other_chains = True
        self._tip, self._heads, self.next_clock = event, (event.id,), event.clock + 1
        self.on_event(event)
        return event
