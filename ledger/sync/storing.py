"""Stores verified arrivals, and updates the ledger's caches and the spare copy to match."""

from contextlib import suppress
from dataclasses import dataclass, field

from ledger.format.events import Attachment, Event
from ledger.format.merkle import Edge
from ledger.keys.revocations import REVOCATION
from ledger.spare import mirror
from ledger.spare.files import SpareCopy
from ledger.store import graph_cache
from ledger.store.database import Store
from ledger.store.erasure import named_by, redacted
from ledger.sync.arrivals import Arrivals


@dataclass
class Stored:
    count: int = 0
    earliest: tuple[int, str] | None = None
    """The clock and id of the first stored event in replay order."""
    chains: set[str] = field(default_factory=set)
    unsettled: list[str] = field(default_factory=list)
    """The chains that gained a fork which no repair by the operator has accepted."""
    to_erase: set[str] = field(default_factory=set)


def store_arrivals(store: Store, arrivals: Arrivals) -> Stored:
    """Insert the arrivals, in the caller's transaction. Another process may have stored some since the check."""
    stored, erased, heads = Stored(), redacted(store), graph_cache.heads(store)
    edges: dict[str, Edge | None] = {}
    settled: set[str] = set()
    revokes = False
    last: dict[str, str | None] = {}
    for event in arrivals.events():
        if store.value("SELECT 1 FROM events WHERE id = ?", event.id):
            continue
        chain = event.chain
        if chain not in edges:
            edges[chain], last[chain] = _end_of(store, chain)
        if (edge := edges[chain]) and edge.size == event.seq and last[chain] == event.prev:
            graph_cache.grow_tree(store.db, edge, event)
            last[chain] = event.id
        elif edge:
            edges[chain] = None
            store.db.execute("DELETE FROM tree WHERE chain = ?", (chain,))
        attachments = [arrivals.attachment(event, commitment) for commitment in dict.fromkeys(event.attachments)]
        _insert(store, event, attachments, is_erased=event.id in erased)
        for parent in event.parents:
            heads.pop(parent, None)
        heads[event.id] = event.clock
        stored.count += 1
        stored.earliest = stored.earliest or (event.clock, event.id)
        settled.update(named_by(event, "repair", "tips"))
        stored.to_erase.update(named_by(event, "redaction", "targets"))
        revokes |= event.type == REVOCATION
    store.db.execute("DELETE FROM heads")
    store.db.executemany("INSERT INTO heads VALUES (?, ?)", heads.items())
    stored.chains = set(edges)
    accepted = {event.chain for event in map(store.find, settled) if event}
    stored.unsettled = [chain for chain in _keep_checkpoints(store, arrivals) if chain not in accepted]
    if stored.to_erase or revokes:  # a revocation can void a redaction, or the revocation that had voided one
        stored.to_erase = {target for target in redacted(store) if target in stored.to_erase or target not in erased}
    return stored


def save_to_spare(store: Store, copy: SpareCopy, chains: set[str]) -> None:
    """Copy these chains to the spare copy, after the commit. If that fails or is killed, a later write catches up."""
    with suppress(OSError):
        for chain in sorted(chains):
            checkpoint, *other_sides = store.checkpoints(chain)
            if other_sides:
                mirror.keep_forks(store, copy)
                continue
            if mirror.may_become_anchor(store, copy, checkpoint):
                copy.push(store, checkpoint)
            copy.keep_earlier(checkpoint)


def _end_of(store: Store, chain: str) -> tuple[Edge | None, str | None]:
    """Return the Merkle edge and the last event of a chain, or None for both if it has forked."""
    ends = store.db.execute("SELECT size, tip FROM checkpoints WHERE chain = ?", (chain,)).fetchall() or [(0, None)]
    return (Edge.of(ends[0][0], graph_cache.subtrees(store, chain)), ends[0][1]) if len(ends) == 1 else (None, None)


def _insert(store: Store, event: Event, attachments: list[Attachment], *, is_erased: bool) -> None:
    if is_erased or event.body is None:
        event.body = event.salt = None
    sql = "SELECT 1 FROM attachments WHERE commitment = ?"
    new = [attachment for attachment in attachments if not store.value(sql, attachment.commitment)]
    store.insert(event, [Attachment(one.commitment, None, None) if is_erased else one for one in new])


def _keep_checkpoints(store: Store, arrivals: Arrivals) -> list[str]:
    """Leave one checkpoint at each tip. Returns the chains that now have more sides than before."""
    sql = "SELECT tip, size FROM checkpoints WHERE chain = ?"
    chains = sorted({checkpoint.chain for _, checkpoint in arrivals.tips.values()})
    before = {chain: len(store.db.execute(sql, (chain,)).fetchall()) for chain in chains}
    for tip, checkpoint in arrivals.tips.values():
        store.keep_checkpoint(checkpoint, tip, replacing=tip)
    for chain in chains:
        for tip, size in store.db.execute(sql, (chain,)).fetchall():
            if any(event.prev == tip for event in store.select("WHERE chain = ? AND seq = ?", chain, size)):
                store.db.execute("DELETE FROM checkpoints WHERE chain = ? AND tip = ?", (chain, tip))
    return [chain for chain in chains if len(store.db.execute(sql, (chain,)).fetchall()) > max(before[chain], 1)]
