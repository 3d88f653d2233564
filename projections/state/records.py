"""A state's named records: those that have changed in memory, above those in the table."""

import sqlite3
from itertools import islice
from typing import Any, Generic, TypeVar

import orjson

from ledger.errors import Broken
from projections.state.tables import block_of, first_number, versions_through

Record = dict[str, Any]
"""Treat one as frozen, with all that it holds: `put` or `update` stores a new one."""

_REMEMBERED = 3000


class Records:
    def __init__(self, caches: sqlite3.Connection, position: int) -> None:
        self.caches = caches
        self.position = position
        self.base = position
        """The position up to which this state is read from the caches."""
        self._values: dict[str, Record | None] = {}
        self._changed: dict[str, Record | None] = {}
        # For each block not yet flushed, each key's row number and then its versions: since, value, since, value.
        self._versions: dict[int, dict[str, list[Any]]] = {}

    def get(self, key: str) -> Record | None:
        if key in self._values:
            return self._values[key]
        if len(self._values) > 2 * _REMEMBERED and not self._changed and not self._versions:
            self._forget_older_values()
        record = self._values[key] = self._stored_record(key)
        return record

    def __getitem__(self, key: str) -> Record:
        record = self._values.get(key) or self.get(key)
        if record is None:
            raise Broken("A cache table has lost a row.")
        return record

    def put(self, key: str, record: Record | None) -> None:
        self._values[key] = self._changed[key] = record

    def update(self, key: str, /, **changes: Any) -> Record:
        record = self._values[key] = self._changed[key] = (self._values.get(key) or self.get(key) or {}) | changes
        return record

    def _keep_versions(self) -> None:
        """At the end of an event."""
        position = self.position
        rows = self._versions.setdefault(block_of(position), {})
        for number, (key, record) in enumerate(self._changed.items(), first_number(position)):
            if key in rows:
                rows[key] += position, record
            else:
                rows[key] = [number, position, record]
        self._changed.clear()

    def _take_record_rows(self) -> list[tuple[int, str, int, int, str, str]]:
        from orjson import dumps

        rows = [
            (row[0], key, block, row[-2], dumps(row[-1]).decode(), dumps(row[1:-2]).decode()[1:-1] if row[3:] else "")
            for block, versions in self._versions.items()
            for key, row in versions.items()
        ]
        self._versions.clear()
        if len(self._values) > 2 * _REMEMBERED and not self._changed:
            self._forget_older_values()
        return rows

    def _forget_older_values(self) -> None:
        self._values = dict(islice(self._values.items(), len(self._values) - _REMEMBERED, None))

    def _stored_record(self, key: str) -> Record | None:
        sql = (
            "SELECT CASE WHEN since <= ?2 THEN value END, CASE WHEN since > ?2 THEN earlier END FROM records "
            "WHERE key = ?1 AND block <= ?3 AND number < ?4 ORDER BY block DESC LIMIT 1"
        )
        row = self.caches.execute(sql, (key, self.base, block_of(self.base), first_number(self.base + 1))).fetchone()
        if row is None:
            return None
        try:
            record: Record | None = orjson.loads(row[0]) if row[1] is None else versions_through(row[1], self.base)[-1]
        except (ValueError, TypeError, IndexError) as error:
            raise Broken("A cache table is damaged.") from error
        return record


Shape = TypeVar("Shape")


class RecordKind(Generic[Shape]):
    """The records whose keys share a prefix, and whose values share a type, which is a TypedDict.

    Never change a record in place. Store a new one: `AGENTS.put(state, name, agent | {"last": time})`.
    """

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def get(self, state: Records, name: str = "") -> Shape | None:
        record: Any = state.get(self.prefix + name)
        return record  # type: ignore[no-any-return]

    def of(self, state: Records, name: str = "") -> Shape:
        """Return a record that must exist."""
        record: Any = state[self.prefix + name]
        return record  # type: ignore[no-any-return]

    def put(self, state: Records, name: str, record: Shape) -> Shape:
        state.put(self.prefix + name, record)  # type: ignore[arg-type]
        return record
