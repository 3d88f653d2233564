"""Two caches that keep a write's cost flat: the heads (events with no descendant), and the Merkle trees' nodes."""

import sqlite3
from collections.abc import Iterable, Iterator

from ledger.errors import Broken
from ledger.format.events import Event
from ledger.format.merkle import Edge, Subtrees
from ledger.store.database import Store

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


def set_only_head(db: sqlite3.Connection, event: Event) -> None:
    """Record a write's last event as the only head, since it descends from every other event."""
    db.execute("DELETE FROM heads")
    db.execute("INSERT INTO heads VALUES (?, ?)", (event.id, event.clock))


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
        edge = Edge()
        for leaf in _leaves(store, chain, position << level, 1 << level):
            edge.add(leaf)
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
    db.executemany("INSERT INTO heads VALUES (?, ?)", tips.items())
    db.executemany("DELETE FROM tree WHERE chain = ?", [(chain,) for chain in forked])


def tree_is_true(store: Store) -> bool:
    """Whether every row of `tree` is right, in a database whose events verify. A row that is absent does no harm."""
    true_rows = 0
    sql = "SELECT count(*) FROM tree WHERE chain = ? AND level = ? AND position = ? AND hash = ?"
    for (chain,) in store.db.execute("SELECT DISTINCT chain FROM events").fetchall():
        edge = Edge()
        for leaf in _leaves(store, chain, 0, store.chain_size(chain)):
            true_rows += sum(store.value(sql, chain, *node) for node in edge.add(leaf) if node[0] >= LOWEST_KEPT_LEVEL)
    return bool(true_rows == store.value("SELECT count(*) FROM tree"))


def _leaves(store: Store, chain: str, start: int, count: int) -> Iterator[bytes]:
    sql = "SELECT id FROM events WHERE chain = ? AND seq >= ? AND seq < ? ORDER BY seq"
    for (event_id,) in store.db.execute(sql, (chain, start, start + count)):
        try:
            yield bytes.fromhex(event_id)
        except (TypeError, ValueError) as error:
            raise Broken("An event's id was changed.") from error
