"""Works out which stored events the revocations void. It reads every note, so it runs only if there are revocations."""

from collections.abc import Collection, Iterable

from ledger.format.events import OPERATOR, Event
from ledger.keys.revocations import OPERATOR_KEY, REVOCATION
from ledger.store.database import Store

Voided = dict[str, str]
"""Each void event's id, with that of the revocation that voids it."""


def revocation_ids(store: Store) -> set[str]:
    return {event_id for (event_id,) in store.db.execute("SELECT id FROM events WHERE type = ?", (REVOCATION,))}


def voided(store: Store, revocations: Collection[str] | None = None) -> Voided:
    """Find the events that the store's revocations void, or that the given `revocations` would void on their own."""
    revocations = revocation_ids(store) if revocations is None else revocations
    return voided_among(store.in_order(), revocations) if revocations else {}


def voided_among(events: Iterable[Event], revocations: Collection[str]) -> Voided:
    """Find the events that `revocations` void, given all of a ledger's events in replay order."""
    from ledger.store.signing_history import SigningHistory

    signed = SigningHistory(events)
    history, ancestry = signed.authority.history, signed.ancestry
    standing = history.standing(frozenset(revocations))
    by_key: dict[str, list[int]] = {}
    for bit, revocation in enumerate(standing):
        by_key.setdefault(str(revocation.key), []).append(bit)
    # One bit for each revocation, passed from child to parent, says which of them had seen an event.
    seen_by = {ancestry.find(revocation.id): 1 << bit for bit, revocation in enumerate(standing)}
    stands = set(seen_by)
    void: Voided = {}
    for number in reversed(range(len(ancestry))):
        if bits := seen_by.pop(number, 0):
            for parent in ancestry.parents(number):
                seen_by[parent] = seen_by.get(parent, 0) | bits
        keys, rests_on = signed.event_keys[number]
        if keys is None or number in stands:
            continue
        voider = next((standing[bit] for key in rests_on for bit in by_key.get(key, ()) if not bits >> bit & 1), None)
        if voider is None and rests_on and rests_on[0].startswith(f"{OPERATOR}+"):
            voider = history.voider_of_listing(rests_on[0], keys.past, standing)
        if voider:
            void[ancestry.leaf(number).hex()] = voider.id
    return void


class StoredStanding:
    """Which keys may sign now, worked out from the events. A writer that has the replayed state asks that instead."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def is_revoked(self, key: str) -> bool:
        if not revocation_ids(self._store):
            return False
        from ledger.store.signing_history import SigningHistory

        history = SigningHistory(self._store.in_order()).authority.history
        return any(str(revocation.key) == key for revocation in history.standing(frozenset(history.changes)))

    def is_listed(self, key: str) -> bool:
        listings = list(self._store.select("WHERE type = ? AND actor = ?", OPERATOR_KEY, OPERATOR))
        void = voided(self._store) if listings else {}
        listed = [event.refs.get("key") for event in listings if event.id not in void]
        return key in (*self._store.first_event().refs["operators"], *listed)
