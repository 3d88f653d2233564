"""A state's named lists of keys, each in the order added: the changes in memory, above the rows in the table."""

import sqlite3
from typing import Any

from projections.state.records import Records
from projections.state.tables import IS_MEMBER, TURN_BITS, first_number

_SHORT = 100
_REMEMBERED = 2000


class _Queries:
    """Each takes a list's name, then a key or the first row number, then the state's base, and any limit."""

    def __init__(self, index: str, is_live: str) -> None:
        live = f"number < (?3 + 1) << {TURN_BITS} AND {is_live}"
        members = f"FROM lists INDEXED BY {index} WHERE name = ?1 AND number >= ?2 AND {live}"
        self.member = f"SELECT number FROM lists INDEXED BY lists_member WHERE {IS_MEMBER} AND {live}"
        self.oldest = f"SELECT key {members} ORDER BY number LIMIT ?4"
        self.newest = f"SELECT key {members} ORDER BY number DESC LIMIT ?4"
        self.counted = f"SELECT count(*) FROM (SELECT 1 {members} LIMIT ?4)"


_NEWEST = _Queries("lists_live", "until IS NULL")
_PAST = _Queries("lists_order", "(until IS NULL OR until > ?3)")


class Lists(Records):
    def __init__(self, caches: sqlite3.Connection, position: int, *, newest: bool) -> None:
        super().__init__(caches, position)
        self._queries = _NEWEST if newest else _PAST
        self._next_number = self._first_number = first_number(position)
        self._list_rows: list[list[Any]] = []
        self._added: dict[str, dict[str, list[Any]]] = {}
        self._removed: dict[str, dict[str, int]] = {}
        # The stored keys of the short lists that have been read, which rules would otherwise ask for at each event.
        self._short: dict[str, list[str]] = {}
        self._lately_read: set[str] = set()

    def add(self, name: str, key: str) -> None:
        """Put a key that is not in a list at its end."""
        added = self._added.get(name)
        if added is None:
            added = self._added[name] = {}
        elif key in added and added[key][0] >= self._first_number:
            return  # one event may reach a key by two ways
        row = added[key] = [self._next_number, name, key, None]
        self._next_number += 1
        self._list_rows.append(row)

    def remove(self, name: str, key: str) -> None:
        if name in self._added and (row := self._added[name].pop(key, None)):
            row[3] = self.position
        else:
            self._removed.setdefault(name, {}).setdefault(key, self.position)

    def move_to_end(self, name: str, key: str) -> None:
        self.remove(name, key)
        self.add(name, key)

    def has(self, name: str, key: str) -> bool:
        if key in self._added.get(name, ()):
            return True
        return key not in self._removed.get(name, ()) and bool(self.stored_rows(name, key))

    def stored_rows(self, name: str, key: str) -> list[int]:
        """The numbers of the rows that put a key in a list, as far as the caches tell."""
        return [number for (number,) in self.caches.execute(self._queries.member, (name, key, self.base))]

    def newest(self, name: str, limit: int | None = None, *, after: int = 0) -> list[str]:
        """A list's keys, newest first; with `after`, only those added after that position."""
        if name not in self._added:
            return self._stored_keys(name, limit, after, backwards=True)
        start = first_number(after + 1)
        added = [key for key, row in reversed(self._added[name].items()) if row[0] >= start][:limit]
        return added + self._stored_keys(name, None if limit is None else limit - len(added), after, backwards=True)

    def oldest(self, name: str, limit: int | None = None) -> list[str]:
        stored = self._stored_keys(name, limit, 0, backwards=False)
        return [*stored, *self._added[name]][:limit] if name in self._added else stored

    def count(self, name: str, *, after: int = 0, most: int | None = None) -> int:
        """This reads the list, as far as `most`. Keep a number in a record for a list that grows with the ledger."""
        if name in self._added or name in self._removed:
            return len(self.newest(name, most, after=after))
        given = (name, first_number(after + 1), self.base, -1 if most is None else most)
        return int(self.caches.execute(self._queries.counted, given).fetchone()[0])

    def _move_on(self) -> None:
        """To the next event's position."""
        self.position += 1
        self._next_number = self._first_number = first_number(self.position)

    def _take_list_rows(self) -> tuple[list[list[Any]], list[tuple[str, str, int]]]:
        """The new rows, and the stored members that left."""
        rows, added, removed = self._list_rows, self._added, self._removed
        self._list_rows, self._added, self._removed = [], {}, {}
        if len(self._short) > _REMEMBERED:
            self._short = {name: self._short[name] for name in self._lately_read & self._short.keys()}
            self._lately_read.clear()
        for name in self._short.keys() & {*added, *removed}:
            keys = [key for key in self._short.pop(name) if key not in removed.get(name, ())]
            if len(keys) + len(added.get(name, ())) <= _SHORT:
                self._short[name] = [*keys, *added.get(name, ())]
        ended = [(name, key, until) for name, keys in removed.items() for key, until in keys.items()]
        return rows, ended

    def _stored_keys(self, name: str, limit: int | None, after: int, *, backwards: bool) -> list[str]:
        removed = self._removed.get(name, ())
        if name in self._short and not after:
            self._lately_read.add(name)
            keys = self._short[name][:: -1 if backwards else 1]
        else:
            # Without a limit of its own, SQLite would search a past list's whole history for one row more.
            most = -1 if limit is None else limit + len(removed)
            sql = self._queries.newest if backwards else self._queries.oldest
            keys = [key for (key,) in self.caches.execute(sql, (name, first_number(after + 1), self.base, most))]
            if not after and most != len(keys) <= _SHORT and len(self._short) <= 2 * _REMEMBERED:
                self._short[name] = keys[:: -1 if backwards else 1]
        return ([key for key in keys if key not in removed] if removed else keys)[:limit]
