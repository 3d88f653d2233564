"""Finding the chain that a database may extend, and checking that chain against its checkpoint and its anchor.

A database keeps its chain when its workspace moves. A copy of a database opens a new chain.
"""

import os
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from ledger.errors import Broken
from ledger.format.checkpoints import Checkpoint, checkpoint_in
from ledger.format.events import MACHINE, Event
from ledger.format.merkle import Edge
from ledger.format.notes import VerifierKey
from ledger.home import DatabasePlace, Home
from ledger.keys.keyring import Keyring
from ledger.spare.files import SpareCopy
from ledger.spare.mirror import true_anchor
from ledger.stamps import stamp_of, was_made_by
from ledger.store import graph
from ledger.store.database import Store


class Placement(NamedTuple):
    chain: str | None
    """None for a copy that has not written yet."""
    recorded: DatabasePlace | None
    """The record in HANDOFF_HOME, if there is one. After a move it still has the old path."""
    may_extend: bool = True
    """False if the database must hold the chain in full, but another copy may be the one that goes on with it."""


class ChainEnd(NamedTuple):
    """Where a chain ended at its last commit."""

    checkpoint: Checkpoint
    tip: Event


def place_mark(chain: str, database: Path) -> str:
    """Hash a database's path for its chain's first event, which so shows where the chain was opened."""
    return sha256(chain.encode() + os.fsencode(database)).hexdigest()[:16]


def locate(store: Store, home: Home, ledger: str) -> Placement:
    """Find the database's chain: by its record in HANDOFF_HOME, or as one that it opened and could not record."""
    place, stamp = home.place(store.path, ledger), stamp_of(store.path)
    chains = (chain for (chain,) in store.db.execute("SELECT CAST(chain AS TEXT) FROM checkpoints").fetchall())
    opened = {chain for chain in chains if was_made_by(str(chain), stamp)}
    if place and not opened - {place.chain}:
        return Placement(place.chain, place)
    places = {one.chain: one for one in home.places(ledger)}
    machine = Keyring(home.keys_folder(ledger)).find(MACHINE)
    for opener in store.select("WHERE type IN ('init', 'chain') ORDER BY clock DESC"):
        if place and opener.chain == place.chain:
            break
        if opener.chain not in places and machine and opener.refs.get("machine") == str(machine.verifier):
            if opener.chain in opened:
                return Placement(opener.chain, None)
            if not place and opener.refs.get("place") == place_mark(opener.chain, store.path):
                return Placement(opener.chain, None, may_extend=False)
    if place:
        return Placement(place.chain, place)
    if held := [(clock, one.chain) for one in places.values() if (clock := _newest_clock(store, one.chain))]:
        last = places[max(held)[1]]
        # Without two stamps to compare, a move shows only by the old workspace being gone.
        if None in (stamp, last.stamp) and not os.path.exists(Path(last.path).parent.parent):
            return Placement(last.chain, last, may_extend=last.stamp is None)
    return Placement(None, None)


def is_closed(store: Store, home: Home, ledger: str, chain: str) -> bool:
    """Whether the chain has forked or lost its end. Raises Broken if starting a new chain would hide a rollback."""
    loss = home.losses(ledger).get(chain)
    if loss is None and len(store.checkpoints(chain)) < 2:
        return False
    anchor = true_anchor(store, home.spare(ledger), chain)
    due, size = loss.kept if loss else anchor.size if anchor else 0, store.chain_size(chain)
    if size < due:
        raise Broken(f"The ledger was rolled back: it had {due} events, and now has {size}.")
    return True


def resume(store: Store, spare: SpareCopy, chain: str) -> tuple[ChainEnd, Edge]:
    """Return the chain's end and Merkle edge. Raises Broken unless its events, checkpoint and anchor all agree."""
    size = store.chain_size(chain)
    subtrees = graph.subtrees(store, chain)
    anchor = checkpoint_in(spare.checkpoint(chain))
    stored = next(iter(store.checkpoints(chain)), None)
    if stored is None:
        raise Broken("This copy's chain has lost its checkpoint, or the database is an older copy of itself.")
    edge = Edge.of(size, subtrees)
    if (stored.size, stored.root) != (size, edge.root()):
        raise Broken(f"The chain's {size} events are not the {stored.size} that its checkpoint was signed for.")
    if anchor != stored:
        machine = VerifierKey.parse(str(opening_of(store, chain).get("machine")))
        if not stored.signed_by(machine):
            raise Broken("The chain's checkpoint was not signed by its machine.")
        if anchor and anchor.signed_by(machine):
            if anchor.size > size:
                raise Broken(f"The ledger was rolled back: it had {anchor.size} events, and now has {size}.")
            if Edge.of(anchor.size, subtrees).root() != anchor.root:
                raise Broken("The ledger's history differs from the anchor that this machine kept.")
    if spare.holds_beyond(chain, size):
        raise Broken("The ledger was rolled back: the spare copy has events that it lacks.")
    tip = next(store.select("WHERE chain = ? AND seq = ?", chain, size - 1))
    return ChainEnd(stored, tip), edge


def opening_of(store: Store, chain: str) -> dict[str, Any]:
    """Return the refs of the chain's first event."""
    opener = next(store.select("WHERE chain = ? AND seq = 0", chain), None)
    if opener is None:
        raise Broken("The first event of this copy's chain is missing.")
    return opener.refs


def _newest_clock(store: Store, chain: str) -> int:
    clock = store.value("SELECT clock FROM events WHERE chain = ? ORDER BY seq DESC LIMIT 1", chain)
    return clock if isinstance(clock, int) else 0
