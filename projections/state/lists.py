"""The state's lists: each has a name, and holds keys in the order in which they were added.

A row of the table `lists` puts a key in a list, from the position in the row's number `until` a later one, or for good.
Most keys are the id of the event that added them. The column `key` is then NULL, and the id is read from `replay`.
"""

import sqlite3
from typing import NamedTuple

from projections.state.tables import COUNT_BITS, first_number, short_hash

_KEY = f"coalesce(key, (SELECT id FROM replay WHERE position = number >> {COUNT_BITS}))"
_BY_BASE = f"number < (:base + 1) << {COUNT_BITS}"
_NOT_ENDED = "(until IS NULL OR until > :base)"
_MEMBER = (
    f"SELECT number, {_NOT_ENDED} FROM lists INDEXED BY lists_member "
    f"WHERE member_hash = :hash AND name = :name AND {_BY_BASE} AND {_KEY} = :key ORDER BY number DESC LIMIT 1"
)
_SHORT = 100
_MOST_SHORT_LISTS = 4000


class ListChanges(NamedTuple):
    added: list[tuple[int, str, str | None, int, int]]
    """The new rows, without the column `until`."""
    ended: list[tuple[int, int]]
    """The `until` and the number of each row whose key has left its list."""


class Lists:
    """The lists as the table has them at position `base`, with later changes held in memory.

    `newest` says that the table has nothing after `base`, so that the index of rows that have not ended can be used.
    """

    def __init__(self, caches: sqlite3.Connection, base: int, *, newest: bool) -> None:
        self._caches = caches
        self._base = self._position = base
        self._event_id = ""
        self._next_number = first_number(base)
        index, live = ("lists_live", "until IS NULL") if newest else ("lists_order", _NOT_ENDED)
        self._members = (
            f"FROM lists INDEXED BY {index} "
            f"WHERE name_hash = :hash AND name = :name AND number >= :start AND {_BY_BASE} AND {live}"
        )
        self._changes = ListChanges([], [])
        self._added: dict[str, dict[str, int]] = {}
        """For each list, the keys that were added in memory and are still there, with their row numbers."""
        self._removed: dict[str, set[str]] = {}
        """For each list, the stored keys that were removed in memory."""
        self._short: dict[str, list[str]] = {}
        """The stored keys of short lists. At a past position, each query would read all that the list ever held."""

    def begin_event(self, position: int, event_id: str) -> None:
        self._position, self._event_id, self._next_number = position, event_id, first_number(position)

    def add(self, name: str, key: str) -> None:
        """Put a key that is not in a list at its end."""
        added = self._added.setdefault(name, {})
        if key in added and added[key] >= first_number(self._position):
            return  # one event may reach a key by two ways
        number = added[key] = self._next_number
        self._next_number += 1
        stored_key = None if key == self._event_id else key
        self._changes.added.append((number, name, stored_key, short_hash(name), short_hash(name + key)))

    def remove(self, name: str, key: str) -> None:
        """Take a key out of a list, if it is there."""
        if key in self._added.get(name, ()):
            self._changes.ended.append((self._position, self._added[name].pop(key)))
        elif number := self._stored_number(name, key):
            self._removed.setdefault(name, set()).add(key)
            self._changes.ended.append((self._position, number))

    def move_to_end(self, name: str, key: str) -> None:
        self.remove(name, key)
        self.add(name, key)

    def has(self, name: str, key: str) -> bool:
        return key in self._added.get(name, ()) or self._stored_number(name, key) is not None

    def newest(self, name: str, limit: int | None = None, *, after: int = 0) -> list[str]:
        """Return a list's keys, newest first. With `after`, only those that were added after that position."""
        start = first_number(after + 1)
        added = [key for key, number in reversed(self._added.get(name, {}).items()) if number >= start][:limit]
        return added + self._stored_keys(name, None if limit is None else limit - len(added), after, backwards=True)

    def oldest(self, name: str, limit: int | None = None) -> list[str]:
        """Return a list's keys, oldest first."""
        return [*self._stored_keys(name, limit, 0, backwards=False), *self._added.get(name, ())][:limit]

    def count(self, name: str, *, after: int = 0, most: int | None = None) -> int:
        """Count a list's keys, as far as `most`. This reads them, so for a long list keep the count in a record."""
        return len(self.newest(name, most, after=after))

    def take_changes(self) -> ListChanges:
        """Return the changes in memory. The table must hold them before this object is used again."""
        for name in self._short.keys() & {*self._added, *self._removed}:
            keys = self.oldest(name)
            del self._short[name]
            self._keep_if_short(name, keys)
        changes = self._changes
        self._changes, self._added, self._removed, self._base = ListChanges([], []), {}, {}, self._position
        return changes

    def _stored_number(self, name: str, key: str) -> int | None:
        """Return the number of the stored row that puts a key in a list, if the key is still there."""
        if key in self._removed.get(name, ()):
            return None
        given = {"hash": short_hash(name + key), "name": name, "key": key, "base": self._base}
        number, is_there = self._caches.execute(_MEMBER, given).fetchone() or (None, False)
        return number if is_there else None

    def _stored_keys(self, name: str, limit: int | None, after: int, *, backwards: bool) -> list[str]:
        removed, step = self._removed.get(name, ()), -1 if backwards else 1
        if name in self._short and not after:
            keys = self._short[name][::step]
        else:
            # Without a limit in the SQL, SQLite would search a past list's whole history for one row more.
            most = -1 if limit is None else limit + len(removed)
            sql = f"SELECT {_KEY} {self._members} ORDER BY number {'DESC' if backwards else 'ASC'} LIMIT :most"
            given = {"hash": short_hash(name), "name": name, "start": first_number(after + 1)}
            keys = [key for (key,) in self._caches.execute(sql, given | {"base": self._base, "most": most})]
            if not after and len(keys) != most:
                self._keep_if_short(name, keys[::step])
        return ([key for key in keys if key not in removed] if removed else keys)[:limit]

    def _keep_if_short(self, name: str, keys: list[str]) -> None:
        if len(self._short) > _MOST_SHORT_LISTS:
            self._short.clear()
        if len(keys) <= _SHORT:
            self._short[name] = keys


def write(db: sqlite3.Connection, changes: ListChanges) -> None:
    db.executemany("INSERT INTO lists VALUES (?, ?, ?, ?, ?, NULL)", changes.added)
    db.executemany("UPDATE lists SET until = ? WHERE number = ?", changes.ended)


def are_stored(db: sqlite3.Connection, changes: ListChanges, positions: range) -> bool:
    """Whether the table has just these changes for `positions`."""
    sql = "SELECT number, name, key, name_hash, member_hash FROM lists WHERE number >= ? AND number < ? ORDER BY 1"
    added = db.execute(sql, (first_number(positions.start), first_number(positions.stop))).fetchall()
    ended = db.execute("SELECT until, number FROM lists WHERE until >= ? AND until < ?", (positions[0], positions.stop))
    return added == changes.added and set(ended) == set(changes.ended)


def rewind(db: sqlite3.Connection, position: int) -> None:
    """Undo the changes that came after `position`."""
    db.execute("DELETE FROM lists WHERE number >= ?", (first_number(position + 1),))
    db.execute("UPDATE lists INDEXED BY lists_until SET until = NULL WHERE until > ?", (position,))
