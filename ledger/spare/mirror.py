"""Copying events from the database to the spare copy, and deciding when a checkpoint may replace an anchor."""

from collections.abc import Iterator
from contextlib import suppress

from ledger.errors import Broken, Malformed
from ledger.format.checkpoints import Checkpoint, checkpoint_in, parse_checkpoint
from ledger.format.events import Event, matches_commitment
from ledger.format.merkle import Edge
from ledger.format.notes import VerifierKey
from ledger.spare.files import BATCH, SpareCopy
from ledger.store import graph
from ledger.store.database import Store


def catch_up(store: Store, spare: SpareCopy, checkpoint: Checkpoint, complete_at: Checkpoint | None) -> None:
    """Bring the spare copy up to a checkpoint of this copy's own chain, saving the other chains first.

    `complete_at` is an earlier checkpoint, since which no other chain has brought events. If that is the anchor, the
    other chains have been saved already.
    """
    anchor = spare.checkpoint(checkpoint.chain)
    if anchor != checkpoint.note:
        if complete_at is None or anchor != complete_at.note:
            _push_other_chains(store, spare, checkpoint.chain)
        spare.push(store, checkpoint)


def _push_other_chains(store: Store, spare: SpareCopy, own: str) -> None:
    """Save the chains that came with a copy. Without its ancestors, this copy's own chain could not be restored."""
    for checkpoint in unforked_checkpoints(store):
        if checkpoint.chain == own:
            continue
        # Damage to another chain must not fail a write that has been committed; verify reports it.
        with suppress(Broken, Malformed):
            if spare.checkpoint(checkpoint.chain) != checkpoint.note and may_become_anchor(store, spare, checkpoint):
                spare.push(store, checkpoint)
        spare.keep_earlier(checkpoint)
    with suppress(Broken):
        keep_forks(store, spare)


def keep_forks(store: Store, spare: SpareCopy, *, check: bool = False) -> bool:
    """Save all sides of each forked chain, since later events descend from them all. Returns whether it had to."""
    changed = False
    for (chain,) in store.db.execute("SELECT chain FROM checkpoints GROUP BY chain HAVING count(*) > 1").fetchall():
        sides, size = store.checkpoints(chain), store.chain_size(chain)
        is_new = not {side.note for side in sides} <= set(spare.forks.earlier_checkpoints(chain))
        if is_new or (check and lacking(store, spare, chain, size)):
            spare.forks.rewrite(store, chain, size, keep_later=True)
            for side in sides:
                spare.forks.keep_earlier(side, f"-{side.root.hex()[:16]}")
            changed = True
    return changed


def unforked_checkpoints(store: Store) -> Iterator[Checkpoint]:
    sql = "SELECT CAST(note AS BLOB) FROM checkpoints GROUP BY chain HAVING count(*) = 1"
    return filter(None, (checkpoint_in(note) for (note,) in store.db.execute(sql).fetchall()))


def may_become_anchor(store: Store, spare: SpareCopy, checkpoint: Checkpoint) -> bool:
    """Whether a checkpoint is validly signed, matches the database, and extends the current anchor, if there is one."""
    machine, subtrees = _machine(store, checkpoint.chain), graph.subtrees(store, checkpoint.chain)
    if not machine or not checkpoint.signed_by(machine) or Edge.of(checkpoint.size, subtrees).root() != checkpoint.root:
        return False
    anchor = true_anchor(store, spare, checkpoint.chain)
    return not anchor or (anchor.size <= checkpoint.size and Edge.of(anchor.size, subtrees).root() == anchor.root)


def true_anchor(store: Store, spare: SpareCopy, chain: str) -> Checkpoint | None:
    """Return a chain's anchor, if it has one that its machine signed."""
    try:
        anchor, machine = parse_checkpoint(spare.checkpoint(chain) or b""), _machine(store, chain)
    except Malformed:
        return None
    return anchor if anchor.chain == chain and machine and anchor.signed_by(machine) else None


def lacking(store: Store, spare: SpareCopy, chain: str, size: int) -> int:
    """Count the events among a chain's first `size` that the spare copy could not give back whole."""
    count, folders, erased = 0, (spare, spare.forks), spare.erased()
    for start in range(0, size, BATCH):
        end = min(size, start + BATCH)
        copies = {copy for folder in folders for copy in folder.fetch(chain, start, end)}
        for event_id, note, body, salt in store.unparsed("WHERE chain = ? AND seq >= ? AND seq < ?", chain, start, end):
            if event_id in erased:
                count += (note, None, None) not in copies
            elif (note, body, salt) not in copies:
                count += 1
            elif b'"attachments"' in note:
                count += not any(_has_attachments(folder, store.event(event_id)) for folder in folders)
    return count


def mend(store: Store, spare: SpareCopy, own: str | None) -> bool:
    """Make the spare copy hold all that a verified database does. Returns whether anything had to be written."""
    from ledger.store.erasure import redacted  # a write needs none of what this imports

    if erased := redacted(store):
        spare.erase(erased)
    changed = keep_forks(store, spare, check=True)
    for checkpoint in unforked_checkpoints(store):
        chain, size = checkpoint.chain, checkpoint.size
        reaches = may_become_anchor(store, spare, checkpoint)
        # What lies past the end of another copy's chain is that copy's later work.
        ends_here = reaches and chain == own
        if not reaches and not _is_start_of_spare(store, spare, chain, size):
            continue
        if lacking(store, spare, chain, size) or (ends_here and spare.extent(chain) != size):
            spare.rewrite(store, chain, size, keep_later=not ends_here)
            changed = True
        if reaches and spare.checkpoint(chain) != checkpoint.note:
            spare.push(store, checkpoint)
            changed = True
        if chain != own:
            spare.keep_earlier(checkpoint)
    return changed


def _is_start_of_spare(store: Store, spare: SpareCopy, chain: str, size: int) -> bool:
    """Whether the spare copy's version of a chain passes through the database's last event of it."""
    tip = next(store.select("WHERE chain = ? AND seq = ?", chain, size - 1), None)
    near = spare.fetch(chain, size - 1, size + 1)
    return tip is not None and any(note == tip.note or f'"prev":"{tip.id}"'.encode() in note for note, _, _ in near)


def _has_attachments(spare: SpareCopy, event: Event) -> bool:
    return all(matches_commitment(*spare.attachment(event.chain, commitment)) for commitment in event.attachments)


def _machine(store: Store, chain: str) -> VerifierKey | None:
    opener = next(store.select("WHERE chain = ? AND seq = 0", chain), None)
    return VerifierKey.parse(str(opener.refs.get("machine"))) if opener else None
