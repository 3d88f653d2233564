"""Comparing the table `tree` with the nodes that verification computes anyway, without holding them."""

import sqlite3
from collections import defaultdict
from hashlib import sha256
from typing import Any

from ledger.store.database import Store
from ledger.store.graph_cache import LOWEST_KEPT_LEVEL


class TreeDigest:
    """A running hash for each level of each chain's tree. A level's nodes must be added from left to right."""

    def __init__(self) -> None:
        self._levels: defaultdict[tuple[str, int], Any] = defaultdict(sha256)

    def add(self, chain: str, level: int, position: int, node: bytes) -> None:
        self._levels[chain, level].update(repr((position, node)).encode())

    def add_kept(self, chain: str, completed: list[tuple[int, int, bytes]]) -> None:
        """Of what `Edge.add` returned, the nodes that the table keeps."""
        for level, position, node in completed[LOWEST_KEPT_LEVEL - 1 :]:
            self.add(chain, level, position, node)

    def is_stored_in(self, store: Store) -> bool:
        """Whether the table has these nodes, all of them and no others."""
        stored = TreeDigest()
        try:
            for row in store.db.execute("SELECT chain, level, position, hash FROM tree ORDER BY 1, 2, 3"):
                if row[:2] not in self._levels:
                    return False
                stored.add(*row)
        except sqlite3.OperationalError:
            return False
        return stored._digests() == self._digests()

    def _digests(self) -> dict[tuple[str, int], bytes]:
        return {level: running.digest() for level, running in self._levels.items()}
