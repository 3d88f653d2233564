"""Holds fetched events in a scratch database, so that memory stays flat, and stores them once they are verified."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import starmap

from ledger.format.checkpoints import Checkpoint
from ledger.format.events import Attachment, Event, read_event
from ledger.format.merkle import Edge
from ledger.keys.revocations import REVOCATION
from ledger.remotes.interface import Incoming
from ledger.spare import mirror
from ledger.spare.files import SpareCopy
from ledger.store import graph
from ledger.store.database import Store
from ledger.store.erasure import named_by, redacted
from ledger.store.rows import has_id

# No table is keyed by a random id alone, so that consecutive events of a chain are written to the same pages.
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA secure_delete = ON;
CREATE TABLE events (chain, seq, id, clock, prev, note, body, salt, PRIMARY KEY (chain, seq, id));
CREATE TABLE attachments (event, commitment, salt, data, PRIMARY KEY (event, commitment));
CREATE TABLE lines (id, strand, clock, row, PRIMARY KEY (clock, id, strand)) WITHOUT ROWID;
BEGIN;
"""


class Arrivals:
    """The events fetched from one remote.

    A strand's *line* is the new events that its checkpoint covers. Only events on a line are ever read back.
    """

    def __init__(self) -> None:
        self._db = sqlite3.connect("", isolation_level=None)
        self._db.executescript(_SCHEMA)
        self.tips: dict[str, tuple[str, Checkpoint]] = {}
        """For each strand with a line, its last event and its checkpoint."""

    def close(self) -> None:
        self._db.close()

    def add(self, event: Event, incoming: Incoming) -> None:
        row = (event.chain, event.seq, event.id, event.clock, event.prev, event.note, incoming.body, incoming.salt)
        self._db.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        for attachment in incoming.attachments:
            self._db.execute("INSERT OR IGNORE INTO attachments VALUES (?, ?, ?, ?)", (event.id, *attachment))

    def find(self, chain: str, seq: int, event_id: str) -> tuple[int, str | None] | None:
        """Return the rowid and the `prev` of a fetched event with this chain, seq and id."""
        sql = "SELECT rowid, prev FROM events WHERE chain = ? AND seq = ? AND id = ?"
        found: tuple[int, str | None] | None = self._db.execute(sql, (chain, seq, event_id)).fetchone()
        return found

    def at(self, chain: str, seq: int) -> list[tuple[str, bytes]]:
        """Return the id and note of each fetched event with this chain and seq."""
        return self._db.execute("SELECT id, note FROM events WHERE chain = ? AND seq = ?", (chain, seq)).fetchall()

    def keep_line(self, strand: str, rows: Sequence[int], tip: str, checkpoint: Checkpoint) -> None:
        sql = "INSERT INTO lines SELECT id, ?, clock, rowid FROM events WHERE rowid = ?"
        self._db.executemany(sql, ((strand, row) for row in rows))
        self.tips[strand] = (tip, checkpoint)

    def index_lines(self) -> None:
        """Index the lines for `strands_with`. The first lines are quicker to add before that."""
        self._db.execute("CREATE INDEX IF NOT EXISTS lines_by_id ON lines (id)")

    def strands_with(self, event_id: str) -> set[str]:
        sql = "SELECT strand FROM lines WHERE id = ?"
        return {strand for (strand,) in self._db.execute(sql, (event_id,))}

    def discard(self, events: Iterable[str], strands: Iterable[str]) -> None:
        """Forget these events, and the lines of these strands. No other line may hold one of the events."""
        sql = "DELETE FROM events WHERE rowid IN (SELECT row FROM lines WHERE id = ?)"
        self._db.executemany(sql, ((event_id,) for event_id in events))
        dropped = json.dumps([strand for strand in strands if self.tips.pop(strand)])
        self._db.execute("DELETE FROM lines WHERE strand IN (SELECT value FROM json_each(?))", (dropped,))

    def in_order(self) -> Iterator[tuple[bytes, bytes | None, bytes | None]]:
        """Yield the note, body and salt of each event on a line, in replay order."""
        sql = (
            "SELECT lines.id, note, body, salt FROM lines CROSS JOIN events ON events.rowid = lines.row "
            "ORDER BY lines.clock, lines.id"
        )
        last = None
        for event_id, note, body, salt in self._db.execute(sql):
            if event_id != last:
                last = event_id
                yield note, body, salt

    def attachment(self, event: Event, commitment: str) -> Attachment:
        sql = "SELECT salt, data FROM attachments WHERE event = ? AND commitment = ?"
        return Attachment(commitment, *(self._db.execute(sql, (event.id, commitment)).fetchone() or (None, None)))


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
    stored, erased, heads = Stored(), redacted(store), graph.heads(store)
    edges: dict[str, Edge | None] = {}
    settled: set[str] = set()
    revokes = False
    last: dict[str, str | None] = {}
    for event in starmap(read_event, arrivals.in_order()):
        if has_id(store, event.id):
            continue
        chain = event.chain
        if chain not in edges:
            edges[chain], last[chain] = _end_of(store, chain)
        if (edge := edges[chain]) and edge.size == event.seq and last[chain] == event.prev:
            graph.grow_tree(store.db, edge, event)
            last[chain] = event.id
        elif edge:
            edges[chain] = None
            store.db.execute("DELETE FROM tree WHERE chain = ?", (chain,))
        attachments = [arrivals.attachment(event, commitment) for commitment in event.attachments]
        if event.id in erased or event.body is None:
            event.body = event.salt = None
        if event.id in erased:
            attachments = [Attachment(commitment, None, None) for commitment in event.attachments]
        store.insert(event, attachments)
        for parent in event.parents:
            heads.pop(parent, None)
        heads[event.id] = event.clock
        stored.count += 1
        stored.earliest = stored.earliest or (event.clock, event.id)
        settled.update(named_by(event, "repair", "tips"))
        stored.to_erase.update(named_by(event, "redaction", "targets"))
        revokes |= event.type == REVOCATION
    graph.set_heads(store.db, heads)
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
    return (Edge.of(ends[0][0], graph.subtrees(store, chain)), ends[0][1]) if len(ends) == 1 else (None, None)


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
