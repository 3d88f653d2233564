"""Keeping the spare copy true to a sound database. Every write imports this, so the rest is imported on use."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from ledger.errors import Broken, Malformed
from ledger.format.checkpoints import Checkpoint, parse_checkpoint
from ledger.format.events import Event, matches_commitment
from ledger.format.merkle import Edge
from ledger.format.notes import VerifierKey
from ledger.spare.files import BATCH, Fetched, FolderRemote
from ledger.store import graph_cache
from ledger.store.database import Store


def catch_up(store: Store, spare: FolderRemote, checkpoint: Checkpoint, complete_at: Checkpoint | None) -> None:
    """Push this copy's own chain. Other chains go first, unless the anchor is `complete_at`, which had seen them."""
    anchor = spare.checkpoint(checkpoint.chain)
    if anchor != checkpoint.note:
        if complete_at is None or anchor != complete_at.note:
            push_other_chains(store, spare, checkpoint.chain)
        spare.push(store, checkpoint)


def push_other_chains(store: Store, spare: FolderRemote, own: str) -> None:
    """Save the chains that came with a copy. Without its ancestors, this copy's own chain could not be restored."""
    for checkpoint in unforked_checkpoints(store, unless=spare.has_kept):
        if checkpoint.chain == own:
            continue
        # Damage to another chain must not fail a write that has been committed; verify reports it.
        with suppress(Broken, Malformed):
            if spare.checkpoint(checkpoint.chain) != checkpoint.note and may_become_anchor(store, spare, checkpoint):
                spare.push(store, checkpoint)
        spare.keep_earlier(checkpoint)
    with suppress(Broken):
        keep_forks(store, spare)


def keep_forks(store: Store, spare: FolderRemote, *, check: bool = False) -> bool:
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


def unforked_checkpoints(store: Store, unless: Callable[[str, int, bytes], bool] | None = None) -> Iterator[Checkpoint]:
    """`unless` is given a row's chain, size and note, and saves the parsing of those that are not wanted."""
    sql = "SELECT chain, size, CAST(note AS BLOB) FROM checkpoints GROUP BY chain HAVING count(*) = 1"
    for chain, size, note in store.db.execute(sql).fetchall():
        if unless and unless(chain, size, note):
            continue
        with suppress(Malformed):
            yield parse_checkpoint(note)


def may_become_anchor(store: Store, spare: FolderRemote, checkpoint: Checkpoint) -> bool:
    """A true anchor gives way only to a true checkpoint that extends it."""
    machine, subtrees = _machine(store, checkpoint.chain), graph_cache.subtrees(store, checkpoint.chain)
    if not machine or not checkpoint.signed_by(machine) or Edge.of(checkpoint.size, subtrees).root() != checkpoint.root:
        return False
    anchor = true_anchor(store, spare, checkpoint.chain)
    return not anchor or (anchor.size <= checkpoint.size and Edge.of(anchor.size, subtrees).root() == anchor.root)


def true_anchor(store: Store, spare: FolderRemote, chain: str) -> Checkpoint | None:
    try:
        anchor, machine = parse_checkpoint(spare.checkpoint(chain) or b""), _machine(store, chain)
    except Malformed:
        return None
    return anchor if anchor.chain == chain and machine and anchor.signed_by(machine) else None


def lacking(store: Store, spare: FolderRemote, chain: str, size: int) -> int:
    """How many of a chain's first `size` events the spare copy could not give back whole."""
    from ledger.spare.spare_match import left_to_check

    count, places, erased = 0, (spare, spare.forks), spare.erased()
    for start in range(0, size, BATCH):
        end = min(size, start + BATCH)
        clause = "WHERE chain = ? AND seq >= ? AND seq < ?"
        left = None if _holds_any(store, chain, start, end, erased) else left_to_check(store, spare, chain, start, end)
        if left is not None:
            attached = (event for seq in set(left) for event in store.select(clause, chain, seq, seq + 1))
            count += sum(not any(_has_attachments(place, event) for place in places) for event in attached)
            continue
        copies = {copy for place in places for copy in place.fetch(chain, start, end)}
        for event in store.select(clause, chain, start, end):
            if event.id in erased:
                count += Fetched(event.note, None, None) not in copies
            else:
                has_attachments = any(_has_attachments(place, event) for place in places)
                count += Fetched(event.note, event.body, event.salt) not in copies or not has_attachments
    return count


def mend(store: Store, spare: FolderRemote, own: str | None) -> bool:
    """Make the spare copy hold all that a verified database does. Returns whether anything had to be written."""
    from ledger.store.erasure import redacted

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


def _holds_any(store: Store, chain: str, start: int, end: int, ids: set[str]) -> bool:
    sql = "SELECT id FROM events WHERE chain = ? AND seq >= ? AND seq < ?"
    return bool(ids) and any(event_id in ids for (event_id,) in store.db.execute(sql, (chain, start, end)))


def _is_start_of_spare(store: Store, spare: FolderRemote, chain: str, size: int) -> bool:
    tip = next(store.select("WHERE chain = ? AND seq = ?", chain, size - 1), None)
    near = spare.fetch(chain, size - 1, size + 1)
    return tip is not None and any(note == tip.note or f'"prev":"{tip.id}"'.encode() in note for note, _, _ in near)


def _has_attachments(spare: FolderRemote, event: Event) -> bool:
    return all(matches_commitment(*spare.attachment(event.chain, commitment)) for commitment in event.attachments)


def _machine(store: Store, chain: str) -> VerifierKey | None:
    opener = next(store.select("WHERE chain = ? AND seq = 0", chain), None)
    return VerifierKey.parse(str(opener.refs.get("machine"))) if opener else None
