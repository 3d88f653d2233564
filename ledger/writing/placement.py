"""Which chain a database may extend: its own, the one that it had before a move, or, for a copy, a new one."""

import os
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from ledger.errors import Broken
from ledger.format.events import MACHINE
from ledger.home import Home, Place
from ledger.keys.keyring import Keyring
from ledger.store.database import Store


class Placement(NamedTuple):
    chain: str | None
    """None for a copy that has not written yet."""
    recorded: Place | None
    """What HANDOFF_HOME says: under another path after a move, and None where it says nothing."""


def place_mark(chain: str, database: Path) -> str:
    """Stands for the path in a chain's first event, so that a copy knows its chain while HANDOFF_HOME is read-only."""
    return sha256(chain.encode() + os.fsencode(database)).hexdigest()[:16]


def locate(store: Store, home: Home, ledger: str) -> Placement:
    if here := home.place(store.path):
        if here.ledger != ledger:
            raise Broken(f"{store.path} holds ledger {ledger[:8]}, but ledger {here.ledger[:8]} belongs there.")
        return Placement(here.chain, here)
    places = {place.chain: place for place in home.places(ledger)}
    machine = Keyring(home.keys_folder(ledger)).find(MACHINE)
    ours = str(machine.verifier) if machine else None
    for opener in store.select("WHERE type IN ('init', 'chain') ORDER BY clock DESC"):
        opened_here = opener.refs.get("place") == place_mark(opener.chain, store.path)
        if opened_here and opener.refs.get("machine") == ours and opener.chain not in places:
            return Placement(opener.chain, None)
    held = [(clock, place) for place in places.values() if (clock := _newest_clock(store, place.chain))]
    if held:
        _, last_written = max(held)
        # A workspace that is still there has not moved, even if its database is gone: repair brings that back.
        if not os.path.exists(Path(last_written.path).parent.parent):
            return Placement(last_written.chain, last_written)
    return Placement(None, None)


def _newest_clock(store: Store, chain: str) -> int:
    clock = store.value("SELECT clock FROM events WHERE chain = ? ORDER BY seq DESC LIMIT 1", chain)
    return clock if isinstance(clock, int) else 0
