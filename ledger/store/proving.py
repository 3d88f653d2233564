"""Making checkpoints and proofs from a database."""

from ledger.errors import Broken, Malformed
from ledger.format.checkpoints import Checkpoint, parse_checkpoint
from ledger.format.events import MACHINE, OPERATOR, Event
from ledger.format.merkle import Edge, Subtrees, prove_inclusion
from ledger.format.proofs import Proven, check_proof, needed_key_events, write_proof
from ledger.store import graph_cache
from ledger.store.database import Store


def covering_checkpoints(store: Store) -> list[Checkpoint]:
    """Return the fewest checkpoints that cover every event: those that end at a head, which covers its ancestors."""
    heads = graph_cache.heads(store) if store.has_tables("heads") else {}
    rows = store.db.execute("SELECT tip, CAST(note AS BLOB) FROM checkpoints ORDER BY chain, size, tip")
    return [parse_checkpoint(note) for tip, note in rows if tip in heads or not heads]


def prove(store: Store, event: Event) -> tuple[bytes, Proven]:
    """Make a proof of an event that still has its body, and check it, so that a damaged database yields no proof."""
    try:
        checkpoint, subtrees = _tree_around(store, event)
        path = prove_inclusion(event.seq, checkpoint.size, subtrees)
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
        return checkpoints[0], graph_cache.subtrees(store, event.chain)
    # A forked chain has no cached nodes, so each side is read back from its tip.
    sql = "SELECT tip, CAST(note AS BLOB) FROM checkpoints WHERE chain = ? ORDER BY size DESC, tip"
    for tip, note in store.db.execute(sql, (event.chain,)).fetchall():
        checkpoint, line = parse_checkpoint(note), [tip]
        while prev := store.event(line[-1]).prev:
            line.append(prev)
        if event.id in line and len(line) == checkpoint.size > event.seq:
            return checkpoint, _subtrees_of(line[::-1])
    raise Malformed("No checkpoint covers it.")


def _subtrees_of(ids: list[str]) -> Subtrees:
    def subtree(level: int, position: int) -> bytes:
        edge = Edge()
        for event_id in ids[position << level : (position + 1) << level]:
            edge.add(bytes.fromhex(event_id))
        return edge.root()

    return subtree
