"""What a new ledger's first event says of the ledger that it replaces."""

import sqlite3
from contextlib import closing, suppress
from typing import Any

from handoff_ledger.layout import Layout
from ledger.errors import HandoffError
from ledger.format.checkpoints import Checkpoint, parse_checkpoint
from ledger.format.events import OPERATOR
from ledger.home import Home
from ledger.keys.keyring import Keyring
from ledger.store.database import Store
from projections import history
from projections.rules import keys


def has_lost_its_operator(store: Store, layout: Layout, home: Home) -> bool:
    """Whether a sound ledger may be replaced: every operator key is revoked, or this machine has none."""
    state = history.current(store)
    if all(keys.is_revoked(state, key) for key in keys.operators(state)):
        return True
    place = home.place(layout.database)
    is_throwaway = place is not None and "credential" in (state.get(f"chain/{place.chain}") or {})
    return not is_throwaway and not Keyring(home.keys_folder(store.ledger_id())).path(OPERATOR).exists()


def last_checkpoints(layout: Layout, home: Home) -> list[dict[str, Any]]:
    """The longest checkpoint of each chain, from the database or the spare copy. Empty where both are gone."""
    found: list[Checkpoint] = []
    if layout.database.exists():
        with suppress(HandoffError, sqlite3.Error), closing(Store.for_reading(layout.database)) as store:
            for (chain,) in store.db.execute("SELECT DISTINCT chain FROM checkpoints").fetchall():
                found += store.checkpoints(chain)
    place = home.place(layout.database)
    if ledger := place.ledger if place else layout.ledger_id:
        spare = home.spare(ledger)
        for chain in spare.chains():
            with suppress(HandoffError):
                found.append(parse_checkpoint(spare.checkpoint(chain) or b""))
    longest = {one.chain: one for one in sorted(found, key=lambda one: (one.chain, one.size))}
    return [
        {"ledger": one.ledger, "chain": one.chain, "size": one.size, "root": one.root.hex()} for one in longest.values()
    ]
