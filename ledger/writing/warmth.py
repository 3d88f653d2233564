"""What a connection's last write knew, so that the next need not read it again if all is as it was left."""

import os
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ledger.format.merkle import Edge
from ledger.home import Home, Place
from ledger.spare.spare_end import SpareEnd
from ledger.store.database import Store
from ledger.writing.own_chain import Committed
from ledger.writing.signers import Signers

Versions = tuple[int, int]


class Warmth(NamedTuple):
    home: Home
    place: Place
    committed: Committed
    edge: Edge
    signers: Signers
    spare_end: SpareEnd


_left: WeakKeyDictionary[Store, tuple[object, Warmth]] = WeakKeyDictionary()


def versions(store: Store) -> Versions:
    """Ask inside the transaction. They move with another connection's commit, and with a change of schema."""
    return store.value("PRAGMA data_version"), store.value("PRAGMA schema_version")


def leave(store: Store, versions_then: Versions, warmth: Warmth) -> None:
    """Call after the commit."""
    if stamp := _stamp(store, versions_then):
        _left[store] = stamp, warmth


def take(store: Store, home: Home, versions_now: Versions) -> Warmth | None:
    """It is given once, so a transaction that is rolled back leaves none."""
    stamp, warmth = _left.pop(store, (None, None))
    if warmth is None or warmth.home is not home or stamp != _stamp(store, versions_now):
        return None
    place = warmth.place
    if home.place(store.path) != place or place.chain in home.losses(place.ledger):
        return None
    return warmth if warmth.spare_end.is_unchanged() else None


def _stamp(store: Store, versions: Versions) -> object:
    """The versions miss this connection's own changes, and a file copied over the database."""
    try:
        file = os.stat(store.path)
    except OSError:
        return None
    return versions, store.db.total_changes, file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns
