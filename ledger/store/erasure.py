"""Erases the text that redactions name from a database, including its WAL and free pages."""

from collections.abc import Container, Iterable, Sequence

from ledger.errors import Unavailable
from ledger.format.events import OPERATOR, Event
from ledger.keys.revocations import OPERATOR_KEY, REVOCATION
from ledger.store.database import Store
from ledger.store.rows import as_id
from ledger.store.voiding import voided


def named_by(event: Event, event_type: str, ref: str) -> list[str]:
    """Return the ids under `ref`, if the event is the operator's and of that type. The caller checks its signature."""
    listed = event.refs.get(ref)
    if (event.type, event.actor, event.header["v"]) != (event_type, OPERATOR, 1) or not isinstance(listed, list):
        return []
    return list(filter(None, map(as_id, listed)))


def redacted(store: Store) -> dict[str, str]:
    """Map each event that must be erased to the first redaction that names it and that no revocation voids."""
    redactions = list(store.select("WHERE type = 'redaction' ORDER BY clock, id"))
    return targets_of(redactions, voided(store) if redactions and _may_be_void(store, redactions) else ())


def ever_redacted(store: Store) -> set[str]:
    """Return the events whose text may be missing. A copy may obey a redaction before it learns that it is void."""
    return set(targets_of(list(store.select("WHERE type = 'redaction'")), ()))


def targets_of(redactions: Sequence[Event], void: Container[str]) -> dict[str, str]:
    standing = (event for event in reversed(redactions) if event.id not in void)
    return {target: event.id for event in standing for target in named_by(event, "redaction", "targets")}


def _may_be_void(store: Store, redactions: list[Event]) -> bool:
    """Whether a revocation could void any of the redactions, which takes a pass over the whole ledger to find out.

    That needs an operator's key to have been revoked on another chain, or on the other side of a fork.
    """
    revocations = store.select("WHERE type = ?", REVOCATION)
    if not (of_operators := [one for one in revocations if str(one.refs.get("key")).startswith(f"{OPERATOR}+")]):
        return False
    listings = store.select("WHERE type = ?", OPERATOR_KEY)
    chain, *others = {event.chain for event in (*redactions, *of_operators, *listings)}
    return bool(others) or len(store.checkpoints(chain)) != 1


def erase(store: Store, targets: Iterable[str]) -> int:
    """Erase the targets' bodies and attachments, in the caller's transaction. Returns how many were still there."""
    count = 0
    for event in filter(None, map(store.find, targets)):
        sql = "UPDATE events SET body = NULL, salt = NULL WHERE id = ? AND coalesce(body, salt) IS NOT NULL"
        count += store.db.execute(sql, (event.id,)).rowcount
        sql = (
            "UPDATE attachments SET data = NULL, salt = NULL WHERE commitment = ? AND coalesce(data, salt) IS NOT NULL"
        )
        count += sum(store.db.execute(sql, (commitment,)).rowcount for commitment in event.attachments)
    return count


def compact(store: Store) -> None:
    """Remove old pages from the file and its WAL. The caller holds the write lock, outside any transaction."""
    # secure_delete is not enough: another program may have written to the database without it.
    store.db.execute("VACUUM")
    store.db.execute("PRAGMA busy_timeout = 5000")
    try:
        if store.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise Unavailable(f"Another program is reading {store.path}, so its old pages are still there.", "close it")
    finally:
        store.db.execute("PRAGMA busy_timeout = 30000")
