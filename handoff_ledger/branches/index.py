"""Finds the newest handoffs of any branch, however many other branches have had since.

A branch's name is in an event's body, which rules never read, so the state cannot list handoffs by it. This local index
does. It holds ids, and checksums of names.
"""

from pathlib import Path
from zlib import crc32

from handoff_ledger.branches import caches
from ledger.store.database import Store
from projections.bodies import Body

_KEPT = 8
_SESSIONS_KEPT = 200


class BranchIndex:
    def __init__(self, store: Store, file: Path) -> None:
        saved = caches.load(file)
        row, event_id = saved.get("through", (0, None))
        if store.value("SELECT id FROM events WHERE rowid = ?", row) != event_id:
            saved, row = {}, 0
        self._lists: dict[str, dict[str, list[str]]] = saved.get("lists", {})
        self._is_changed = False
        # Rows are numbered as they arrive, so this also finds old events that a sync has just brought.
        sql = "SELECT id FROM events NOT INDEXED WHERE rowid > ? AND type IN ('seam', 'ack') ORDER BY rowid"
        for event in (store.event(key) for (key,) in store.db.execute(sql, (row,)).fetchall()):
            body, item = Body.of(event), f"{event.clock:012} {event.id}"
            if event.type == "ack" and event.refs.get("confirmed") is True:
                self._add("taken", f"{event.actor}/{event.session}", item)
            # An imported handoff has a commit only if it was carried over from an earlier ledger.
            if body.optional("commit") or (body.optional("branch") and "imported" not in event.refs):
                kind = "automatic" if event.refs.get("automatic") else "deliberate"
                self._add(kind, body.optional("branch") or f"@{body.part('work').number('checkout')}", item)
        self._lists["taken"] = dict(list(self._lists.get("taken", {}).items())[-_SESSIONS_KEPT:])
        newest = store.db.execute("SELECT rowid, id FROM events ORDER BY rowid DESC LIMIT 1").fetchone()
        if self._is_changed or newest[0] - row > 100:
            caches.save(file, {"through": newest, "lists": self._lists})

    def on(self, branches: list[str]) -> list[str]:
        """The newest handoffs and ACKs that were recorded on branches of these names, newest first."""
        lists = (self._get(kind, name) for kind in ("deliberate", "automatic") for name in branches)
        return _newest_first([item for items in lists for item in items])

    def acks_of(self, session: str) -> list[str]:
        return _newest_first(self._get("taken", session))

    def latest(self, most: int) -> list[str]:
        """The last handoff or ACK of each of the branches that had one most lately, a deliberate one if it has any."""
        merged = self._lists.get("automatic", {}) | self._lists.get("deliberate", {})
        return _newest_first([items[-1] for items in merged.values()])[:most]

    def _get(self, kind: str, name: str) -> list[str]:
        return self._lists.get(kind, {}).get(_key(name), [])

    def _add(self, kind: str, name: str, item: str) -> None:
        lists = self._lists.setdefault(kind, {})
        lists[_key(name)] = sorted({*lists.pop(_key(name), []), item})[-_KEPT:]
        self._is_changed = True


def _key(name: str) -> str:
    return f"{crc32(name.encode()):x}"


def _newest_first(items: list[str]) -> list[str]:
    return [item.partition(" ")[2] for item in sorted(items, reverse=True)]
