"""The state's lists: each has a name, and holds keys in the order in which they were added.

A row of the table `lists` puts a key in a list, from the position in the row's number `until` a later one, or for good.
Most keys are the id of the event that added them. The column `key` is then empty, and the id is read from `replay`.
A row whose key is never looked up has a `member_hash` of 0, which keeps it out of the largest index.
"""

import sqlite3
from typing import NamedTuple

from projections.state.tables import COUNT_BITS, first_number, short_hash

_KEY = f"coalesce(nullif(key, ''), (SELECT id FROM replay WHERE position = number >> {COUNT_BITS}))"
_MEMBER = (
    "SELECT number, until FROM lists INDEXED BY lists_member "
    f"WHERE member_hash = ? AND member_hash != 0 AND name = ? AND number < ? AND {_KEY} = ? "
    "ORDER BY number DESC LIMIT 1"
)
_IN_LIST = "name_hash = ? AND name = ? AND number >= ? AND number < ?"
# Each of these two holds a query for reading forwards, then one for reading backwards.
_LIVE, _ENDED_LATER = (
    [
        f"SELECT number, {_KEY} FROM lists INDEXED BY {index} WHERE {_IN_LIST} AND {until} "
        f"ORDER BY number {direction} LIMIT ?"
        for direction in ("ASC", "DESC")
    ]
    for index, until in (("lists_live", "until IS NULL"), ("lists_ended", "until > ?"))
)
_SHORT = 100
_MOST_SHORT_LISTS = 4000


class ListChanges(NamedTuple):
    added: list[tuple[int, str, str, int, int]]
    """The new rows, without the column `until`."""
    ended: dict[int, int]
    """For each row whose key has left its list, by number, its `until`."""


class Lists:
    """The lists as the table has them at position `base`, with later changes held in memory.

    `newest` says that the table has nothing after `base`, so that rows that have ended need not be read.
    """

    def __init__(self, caches: sqlite3.Connection, base: int, *, newest: bool) -> None:
        self._caches = caches
        self._base = self._position = base
        self._event_id = ""
        self._next_number = first_number(base)
        self._is_newest = newest
        self._changes = ListChanges([], {})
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
        self._add_row(name, key, _member_hash(name, key))

    def append(self, name: str, key: str) -> None:
        """Like `add`, but cheaper, for a list that is only read in order: `has` and `remove` will not find the key."""
        self._add_row(name, key, 0)

    def remove(self, name: str, key: str) -> None:
        """Take a key out of a list, if it is there."""
        if key in self._added.get(name, ()):
            self._changes.ended[self._added[name].pop(key)] = self._position
        elif number := self._stored_number(name, key):
            self._removed.setdefault(name, set()).add(key)
            self._changes.ended[number] = self._position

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

    def between(self, name: str, first: int, last: int | None) -> list[str]:
        """Return the keys that were added at these positions, oldest first, then all that are still only in memory."""
        removed = self._removed.get(name, ())
        stored = self._query(name, None, first - 1, min(last or self._base, self._base), backwards=False)
        return [*(key for key in stored if key not in removed), *self._added.get(name, ())]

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
        self._changes, self._added, self._removed, self._base = ListChanges([], {}), {}, {}, self._position
        return changes

    def _add_row(self, name: str, key: str, member_hash: int) -> None:
        added = self._added.setdefault(name, {})
        if key in added and added[key] >= first_number(self._position):
            return  # one event may reach a key by two ways
        number = added[key] = self._next_number
        self._next_number += 1
        stored_key = "" if key == self._event_id else key
        self._changes.added.append((number, name, stored_key, short_hash(name), member_hash))

    def _stored_number(self, name: str, key: str) -> int | None:
        """Return the number of the stored row that puts a key in a list, if the key is still there."""
        if key in self._removed.get(name, ()):
            return None
        given = _member_hash(name, key), name, first_number(self._base + 1), key
        number, until = self._caches.execute(_MEMBER, given).fetchone() or (None, None)
        return number if until is None or until > self._base else None

    def _stored_keys(self, name: str, limit: int | None, after: int, *, backwards: bool) -> list[str]:
        removed, step = self._removed.get(name, ()), -1 if backwards else 1
        if name in self._short and not after:
            keys = self._short[name][::step]
        else:
            most = None if limit is None else limit + len(removed)
            keys = self._query(name, most, after, self._base, backwards=backwards)
            if not after and len(keys) != most:
                self._keep_if_short(name, keys[::step])
        return ([key for key in keys if key not in removed] if removed else keys)[:limit]

    def _query(self, name: str, limit: int | None, after: int, last: int, *, backwards: bool) -> list[str]:
        """Read a list's keys at the base: those that are still in it, and those that have left it since."""
        name_hash, most = short_hash(name), -1 if limit is None else limit
        start, end = first_number(after + 1), first_number(last + 1)
        rows = self._caches.execute(_LIVE[backwards], (name_hash, name, start, end, most)).fetchall()
        if not self._is_newest:
            if rows and len(rows) == limit:  # a row beyond the last of these would be past the limit too
                start, end = (rows[-1][0], end) if backwards else (start, rows[-1][0])
            rows += self._caches.execute(_ENDED_LATER[backwards], (name_hash, name, start, end, self._base, most))
            rows.sort(reverse=backwards)
        return [key for _, key in rows[:limit]]

    def _keep_if_short(self, name: str, keys: list[str]) -> None:
        if len(self._short) > _MOST_SHORT_LISTS:
            self._short.clear()
        if len(keys) <= _SHORT:
            self._short[name] = keys


def _member_hash(name: str, key: str) -> int:
    return short_hash(name + key) | 1


def write(db: sqlite3.Connection, changes: ListChanges) -> None:
    ended = changes.ended.copy()
    new_rows = [(*row, ended.pop(row[0], 0)) for row in changes.added]  # sqlite3 is slow to bind None
    db.executemany("INSERT INTO lists VALUES (?, ?, ?, ?, ?, nullif(?, 0))", new_rows)
    db.executemany("UPDATE lists SET until = ?2 WHERE number = ?1", ended.items())


def are_stored(db: sqlite3.Connection, changes: ListChanges, positions: range) -> bool:
    """Whether the table has just these changes for `positions`."""
    sql = "SELECT number, name, key, name_hash, member_hash FROM lists WHERE number >= ? AND number < ? ORDER BY 1"
    added = db.execute(sql, (first_number(positions.start), first_number(positions.stop))).fetchall()
    ended = db.execute("SELECT number, until FROM lists WHERE until >= ? AND until < ?", (positions[0], positions.stop))
    return added == changes.added and dict(ended) == changes.ended


def rewind(db: sqlite3.Connection, position: int) -> None:
    """Undo the changes that came after `position`."""
    db.execute("DELETE FROM lists WHERE number >= ?", (first_number(position + 1),))
    db.execute("UPDATE lists INDEXED BY lists_until SET until = NULL WHERE until > ?", (position,))
