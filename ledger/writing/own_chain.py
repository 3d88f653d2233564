"""Taking up this copy's chain, once its events agree with its checkpoint and that agrees with the anchor."""

from contextlib import suppress
from typing import Any, NamedTuple

from ledger.errors import Broken, Malformed
from ledger.format.checkpoints import Checkpoint, parse_checkpoint
from ledger.format.events import Event
from ledger.format.merkle import Edge
from ledger.format.notes import VerifierKey
from ledger.home import Home
from ledger.spare.files import FolderRemote
from ledger.spare.mirror import true_anchor
from ledger.store import graph_cache
from ledger.store.database import Store


class Committed(NamedTuple):
    """Where a chain ended at its last commit."""

    checkpoint: Checkpoint
    tip: Event


def is_closed(store: Store, home: Home, ledger: str, chain: str) -> bool:
    """Whether the chain has forked, or lost its end. Leaving it behind must not hide a rollback."""
    loss = home.losses(ledger).get(chain)
    if loss is None and len(store.checkpoints(chain)) < 2:
        return False
    anchor = true_anchor(store, home.spare(ledger), chain)
    due, size = loss.kept if loss else anchor.size if anchor else 0, store.chain_size(chain)
    if size < due:
        raise Broken(f"The ledger was rolled back: it had {due} events, and now has {size}.")
    return True


def resume(store: Store, spare: FolderRemote, chain: str) -> tuple[Committed, Edge, bool]:
    """The chain's end, its tree's edge, and whether the anchor is its newest checkpoint."""
    size = store.chain_size(chain)
    subtrees = graph_cache.subtrees(store, chain)
    anchor = None
    with suppress(Malformed):
        anchor = parse_checkpoint(spare.checkpoint(chain) or b"")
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
    return Committed(stored, tip), edge, anchor == stored


def opening_of(store: Store, chain: str) -> dict[str, Any]:
    """The refs of the chain's first event."""
    opener = next(store.select("WHERE chain = ? AND seq = 0", chain), None)
    if opener is None:
        raise Broken("The first event of this copy's chain is missing.")
    return opener.refs
