"""The ledger's heads (the events with no descendant) and each chain's Merkle tree, and the proofs made from them.

Both are cached in tables, so that the cost of a write or a proof does not grow with the ledger.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ledger.errors import Broken, Malformed
from ledger.format.checkpoints import Checkpoint, parse_checkpoint
from ledger.format.events import MACHINE, OPERATOR, Event
from ledger.format.merkle import Edge, Subtrees, prove_inclusion
from ledger.store.database import Store

if TYPE_CHECKING:
    from ledger.format.proofs import Proven

TABLES = {
    "heads": "(id TEXT PRIMARY KEY, clock INTEGER NOT NULL) WITHOUT ROWID",
    "tree": "(chain TEXT, level INTEGER, position INTEGER, hash BLOB NOT NULL, PRIMARY KEY (chain, level, position)) "
    "WITHOUT ROWID",
}
# A lower node is hashed afresh from its few leaves, which saves seven rows in eight.
LOWEST_KEPT_LEVEL = 4


def is_as_defined(store: Store, table: str) -> bool:
    stored = store.value("SELECT CAST(sql AS BLOB) FROM sqlite_master WHERE name = ?", table)
    return bool(stored == f"CREATE TABLE {table} {TABLES[table]}".encode())


def heads(store: Store) -> dict[str, int]:
    """Map each head's id to its clock."""
    return dict(store.db.execute("SELECT id, clock FROM heads"))


def heads_look_true(store: Store) -> bool:
    """Check the cached heads cheaply before a write, which would sign a wrong id or clock into its event for good."""
    false_heads = "SELECT 1 FROM heads LEFT JOIN events USING (id) WHERE events.clock IS NOT heads.clock"
    return store.has_tables(*TABLES) and not store.value(false_heads) and store.newest_id() in heads(store)


def set_heads(db: sqlite3.Connection, clocks: dict[str, int]) -> None:
    db.execute("DELETE FROM heads")
    db.executemany("INSERT INTO heads VALUES (?, ?)", clocks.items())


def grow_tree(db: sqlite3.Connection, edge: Edge, event: Event) -> None:
    """Add an event to its chain's Merkle edge, and store the nodes that it completes."""
    for level, position, node in edge.add(bytes.fromhex(event.id)):
        if level >= LOWEST_KEPT_LEVEL:
            db.execute("INSERT OR REPLACE INTO tree VALUES (?, ?, ?, ?)", (event.chain, level, position, node))


def subtrees(store: Store, chain: str) -> Subtrees:
    """Return a function that gives the Merkle nodes of a chain, which must not have forked."""

    def subtree(level: int, position: int) -> bytes:
        node = store.value(
            "SELECT hash FROM tree WHERE chain = ? AND level = ? AND position = ?", chain, level, position
        )
        if isinstance(node, bytes):
            return node
        edge = Edge.over(_leaves(store, chain, position << level, 1 << level))
        if edge.size != 1 << level:
            raise Broken("Events are missing from this copy's chain, or were added to it.")
        return edge.root()

    return subtree


def rebuild(db: sqlite3.Connection, events: Iterable[Event]) -> None:
    """Make both caches afresh in `db`, from all events in replay order. A forked chain keeps no nodes."""
    for name, columns in TABLES.items():
        db.execute(f"DROP TABLE IF EXISTS {name}")
        db.execute(f"CREATE TABLE {name} {columns}")
    tips: dict[str, int] = {}
    edges: dict[str, Edge] = {}
    forked = set()
    for event in events:
        for parent in event.parents:
            tips.pop(parent, None)
        tips[event.id] = event.clock
        edge = edges.setdefault(event.chain, Edge())
        if edge.size == event.seq:
            grow_tree(db, edge, event)
        else:
            forked.add(event.chain)
    set_heads(db, tips)
    db.executemany("DELETE FROM tree WHERE chain = ?", [(chain,) for chain in forked])


def tree_is_true(store: Store) -> bool:
    """Whether every row of `tree` is right, in a database whose events verify. A row that is absent does no harm."""
    true_rows = 0
    sql = "SELECT count(*) FROM tree WHERE chain = ? AND level = ? AND position = ? AND hash = ?"
    for (chain,) in store.db.execute("SELECT DISTINCT chain FROM events").fetchall():
        edge = Edge()
        for leaf in _leaves(store, chain, 0, store.chain_size(chain)):
            for node in edge.add(leaf)[LOWEST_KEPT_LEVEL - 1 :]:  # they come in order, from level 1
                true_rows += store.value(sql, chain, *node)
    return bool(true_rows == store.value("SELECT count(*) FROM tree"))


def _leaves(store: Store, chain: str, start: int, count: int) -> Iterator[bytes]:
    sql = "SELECT id FROM events WHERE chain = ? AND seq >= ? AND seq < ? ORDER BY seq"
    for (event_id,) in store.db.execute(sql, (chain, start, start + count)):
        try:
            yield bytes.fromhex(event_id)
        except (TypeError, ValueError) as error:
            raise Broken("An event's id was changed.") from error


def covering_checkpoints(store: Store) -> list[Checkpoint]:
    """Return the fewest checkpoints that cover every event: those that end at a head, which covers its ancestors."""
    tips = heads(store) if store.has_tables("heads") else {}
    rows = store.db.execute("SELECT tip, CAST(note AS BLOB) FROM checkpoints ORDER BY chain, size, tip")
    return [parse_checkpoint(note) for tip, note in rows if tip in tips or not tips]


def prove(store: Store, event: Event) -> "tuple[bytes, Proven]":
    """Make a proof of an event that still has its body, and check it, so that a damaged database yields no proof."""
    from ledger.format.proofs import check_proof, needed_key_events, write_proof

    try:
        checkpoint, nodes = _tree_around(store, event)
        path = prove_inclusion(event.seq, checkpoint.size, nodes)
        proof = write_proof(event, needed_key_events(event, _key_events(store, event)), path, checkpoint)
        return proof, check_proof(proof)
    except Malformed as error:
        raise Broken(f"Event {event.id[:8]} cannot be proved. {error.message}", "handoff verify") from error


def _key_events(store: Store, event: Event) -> list[Event]:
    offered = [store.first_event(), *store.select("WHERE chain = ? AND seq = 0", event.chain)]
    if event.actor == OPERATOR:
        offered += store.select("WHERE type = 'operator-key' ORDER BY clock, id")
    elif event.actor != MACHINE:
        offered += store.select("WHERE type = 'enrol' AND chain = ? ORDER BY seq", event.chain)
    return offered


def _tree_around(store: Store, event: Event) -> tuple[Checkpoint, Subtrees]:
    checkpoints = store.checkpoints(event.chain)
    if len(checkpoints) == 1 and event.seq < checkpoints[0].size and store.has_tables("tree"):
        return checkpoints[0], subtrees(store, event.chain)
    # A forked chain has no cached nodes, so each side is read back from its tip.
    sql = "SELECT tip, CAST(note AS BLOB) FROM checkpoints WHERE chain = ? ORDER BY size DESC, tip"
    for tip, note in store.db.execute(sql, (event.chain,)).fetchall():
        checkpoint, line = parse_checkpoint(note), [tip]
        while prev := store.event(line[-1]).prev:
            line.append(prev)
        if event.id in line and len(line) == checkpoint.size > event.seq:
            return checkpoint, _subtrees_of([bytes.fromhex(event_id) for event_id in reversed(line)])
    raise Malformed("No checkpoint covers it.")


def _subtrees_of(leaves: list[bytes]) -> Subtrees:
    return lambda level, position: Edge.over(leaves[position << level : (position + 1) << level]).root()
