"""The SQLite database: opening it safely, and reading and inserting events. It checks no signature."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ledger.errors import Broken, Malformed, NotFound, Refused, Unavailable
from ledger.format.events import Attachment, Event, matches_commitment, read_event
from ledger.sqlite_support import make_commits_durable

if TYPE_CHECKING:
    from ledger.format.checkpoints import Checkpoint

SCHEMA_VERSION = 1
SHORT_ID = 8

# With SQLite's default of 2 MB, a large batch keeps evicting and rereading the pages of the indexes on ids.
_PAGE_CACHE = "cache_size = -16000"
# Read as blobs, because the stored bytes are what was signed, whether or not they are still UTF-8.
_EVENT = "SELECT id, CAST(note AS BLOB), CAST(body AS BLOB), CAST(salt AS BLOB) FROM events"
_INSERT = (
    "INSERT INTO events (id, chain, seq, clock, type, actor, time, session, once, note, body, salt) "
    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT), ?)"
)
_OTHER_MATCH = "SELECT 1 FROM events WHERE id >= ?1 AND id < ?1 || 'g' AND id != ?2"


class Store:
    def __init__(self, path: Path, connection: sqlite3.Connection, cleanup: ExitStack | None = None) -> None:
        self.path = path
        self.db = connection
        self._cleanup = cleanup or ExitStack()

    @classmethod
    def for_reading(cls, path: Path) -> "Store":
        """Open a read-only snapshot of the database, which later writes do not change. It takes no lock."""
        try:
            return cls(path, _connect(path, "mode=ro", snapshot=True))
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR")):
                raise
        # A WAL reader must make a file beside the database, which a read-only folder or a full disk prevents.
        return cls.without_trace(path)

    @classmethod
    def without_trace(cls, path: Path) -> "Store":
        """Open read-only, and make or change no file beside the database. A write meanwhile may fail the read."""
        wal = path.with_name(path.name + "-wal")
        if not wal.exists() or not wal.stat().st_size:
            return cls(path, _connect(path, "mode=ro&immutable=1", snapshot=True))
        import shutil
        import tempfile

        with ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            for file in (path, wal):
                shutil.copyfile(file, folder / file.name)
            return cls(path, _connect(folder / path.name, "mode=ro", snapshot=True), cleanup.pop_all())

    @classmethod
    def for_salvage(cls, path: Path) -> "Store":
        """Open read-only. `writable_schema` lets SQLite read a file that was cut short or has a damaged schema."""
        connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, isolation_level=None)
        connection.execute("PRAGMA writable_schema = ON")
        return cls(path, connection)

    @classmethod
    def for_writing(cls, path: Path, *, create: bool = False) -> "Store":
        """Open, and migrate if need be. The caller holds the write lock now, for each write, and for the close."""
        store = cls(path, _connect(path, "mode=rwc" if create else "mode=rw", snapshot=False))
        try:
            if not create:
                store.ledger_id()
            make_commits_durable(store.db)
            for setting in ("journal_mode = WAL", "secure_delete = ON", _PAGE_CACHE):
                store.db.execute(f"PRAGMA {setting}")
            if store.value("PRAGMA user_version") < SCHEMA_VERSION:
                from ledger.store.schema import migrate  # sqlite-utils is slow to import

                migrate(store.db)
                store.db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
        except BaseException:
            store.close()
            raise
        return store

    def close(self) -> None:
        self.db.close()
        self._cleanup.close()

    @contextmanager
    def filling(self) -> Iterator[None]:
        """Fill a new, private database in one transaction. If the block fails, the caller must throw the file away.

        It runs without a WAL, which would have every page written twice, and gets slower to search as it grows.
        """
        self.value("PRAGMA journal_mode = OFF")
        self.db.execute("BEGIN IMMEDIATE")
        yield
        self.db.execute("COMMIT")
        self.value("PRAGMA journal_mode = WAL")

    def shrink(self) -> None:
        """Give the free pages back to the disk, if they are many. Call it under the write lock, after a commit."""
        if self.value("PRAGMA freelist_count") > self.value("PRAGMA page_count") // 4:
            with suppress(sqlite3.OperationalError):  # such as a full disk, which leaves the database as it was
                self.db.execute("VACUUM")

    def value(self, sql: str, *parameters: object) -> Any:
        row = self.db.execute(sql, parameters).fetchone()
        return row[0] if row else None

    def has_tables(self, *names: str) -> bool:
        return set(names) <= {name for (name,) in self.db.execute("SELECT name FROM sqlite_master")}

    def has_type(self, event_type: str) -> bool:
        return bool(self.value("SELECT 1 FROM events WHERE type = ?", event_type))

    def copy_to(self, path: Path) -> None:
        """Write the database as one file. It uses SQLite's backup call, since a file copy would miss the WAL."""
        with closing(sqlite3.connect(path)) as copy:
            self.db.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")

    def ledger_id(self) -> str:
        return self.first_event().id

    def first_event(self) -> Event:
        first = next(self.select("WHERE clock = 1 LIMIT 1"), None) if self.has_tables("events") else None
        if first is None:
            raise Broken(f"{self.path} holds no ledger, or has lost its first event.")
        return first

    def follows(self, earlier: str) -> bool:
        """Whether this ledger says that it was started in place of `earlier`."""
        with suppress(Broken, TypeError, KeyError):
            return any(last["ledger"] == earlier for last in self.first_event().refs["follows"])
        return False

    def unparsed(self, clause: str, *parameters: object) -> Iterator[tuple[str, bytes, bytes | None, bytes | None]]:
        """Yield the id, note, body and salt of the events that a clause picks, without checking them."""
        return self.db.execute(f"{_EVENT} {clause}", parameters)

    def select(self, clause: str, *parameters: object) -> Iterator[Event]:
        """Yield the events that a WHERE or ORDER BY clause picks. Raises Broken if one does not match its hashes."""
        for event_id, note, body, salt in self.unparsed(clause, *parameters):
            try:
                event = read_event(note, body, salt)
            except Malformed:
                event = None
            if event is None or event.id != event_id or (body is not None and not event.body_matches()):
                raise Broken(f"Event {str(event_id)[:SHORT_ID]} was changed after it was signed.")
            yield event

    def find(self, event_id: str) -> Event | None:
        return next(self.select("WHERE id = ?", event_id), None)

    def event(self, event_id: str) -> Event:
        event = self.find(event_id)
        if event is None:
            raise Broken(f"Event {event_id[:SHORT_ID]} is missing from the ledger.")
        return event

    def in_order(self, after: Event | None = None) -> Iterator[Event]:
        """Yield events in replay order."""
        clock, event_id = (after.clock, after.id) if after else (0, "")
        return self.select("WHERE clock >= ?1 AND (clock > ?1 OR id > ?2) ORDER BY clock, id", clock, event_id)

    def newest_id(self) -> str | None:
        newest: str | None = self.value("SELECT id FROM events ORDER BY clock DESC, id DESC LIMIT 1")
        return newest

    def recorded_once(self, once: str) -> Event | None:
        return next(self.select("WHERE once = ? ORDER BY clock, id LIMIT 1", once), None)

    def matching(self, prefix: str, limit: int = 6) -> list[str]:
        sql = "SELECT id FROM events WHERE id >= ?1 AND id < ?1 || 'g' ORDER BY id LIMIT ?2"
        return [event_id for (event_id,) in self.db.execute(sql, (prefix, limit))]

    def resolve(self, prefix: str) -> str:
        """Return the one id that starts with `prefix`."""
        prefix = prefix.strip().lower()
        found = self.matching(prefix) if re.fullmatch("[0-9a-f]{1,64}", prefix) else []
        if not found:
            raise NotFound(f'No event has an id that starts with "{prefix[:70]}".', "handoff log -n 20")
        if len(found) > 1:
            choices = ", ".join(self.short_id(event_id) for event_id in found[:5]) + (", …" if found[5:] else "")
            raise Refused(f'The id "{prefix}" is ambiguous: {choices}.', "give more digits of the id")
        return found[0]

    def short_id(self, event_id: str) -> str:
        length = SHORT_ID
        while length < len(event_id) and self.db.execute(_OTHER_MATCH, (event_id[:length], event_id)).fetchone():
            length += 2
        return event_id[:length]

    def attachment(self, commitment: str) -> Attachment:
        sql = "SELECT CAST(salt AS BLOB), CAST(data AS BLOB) FROM attachments WHERE commitment = ?"
        salt, data = self.db.execute(sql, (commitment,)).fetchone() or (None, None)
        if data is not None and not matches_commitment(commitment, salt, data):
            raise Broken(f"Attachment {commitment[:SHORT_ID]} was changed after it was signed.")
        return Attachment(commitment, salt, data)

    def checkpoints(self, chain: str) -> "list[Checkpoint]":
        """Return a chain's newest checkpoint, or one for each side if it has forked."""
        from ledger.format.checkpoints import parse_checkpoint  # most reads do not need it

        rows = self.db.execute("SELECT CAST(note AS BLOB) FROM checkpoints WHERE chain = ? ORDER BY size", (chain,))
        try:
            return [parse_checkpoint(note) for (note,) in rows]
        except Malformed as error:
            raise Broken(f"The checkpoint of chain {chain[:SHORT_ID]} is damaged. {error.message}") from error

    def chain_size(self, chain: str) -> int:
        return int(self.value("SELECT coalesce(max(seq) + 1, 0) FROM events WHERE chain = ?", chain))

    def insert(self, event: Event, attachments: Sequence[Attachment] = ()) -> None:
        indexed = event.id, event.chain, event.seq, event.clock, event.type, event.actor, event.time, event.session
        self.db.execute(_INSERT, (*indexed, event.header.get("once"), event.note, event.body, event.salt))
        for commitment, salt, data in attachments:
            if not self.value("SELECT 1 FROM attachments WHERE commitment = ?", commitment):
                sql = "INSERT INTO attachments (commitment, event, data, salt) VALUES (?, ?, ?, ?)"
                self.db.execute(sql, (commitment, event.id, data, salt))

    def require_transaction(self) -> None:
        """Refuse to go on if SQLite ended the transaction, as on a full disk: later statements would each commit."""
        if not self.db.in_transaction:
            raise Unavailable(f"A write to {self.path} failed, and was undone.", "free some space, then try again")

    def rollback(self) -> None:
        if self.db.in_transaction:
            self.db.execute("ROLLBACK")

    def keep_checkpoint(self, checkpoint: "Checkpoint", tip: str, *, replacing: str | None = None) -> None:
        """Store the checkpoint that ends at event `tip`, in place of the one that ended at `replacing`."""
        self.db.execute("DELETE FROM checkpoints WHERE chain = ? AND tip = ?", (checkpoint.chain, replacing))
        self.db.execute(
            "INSERT INTO checkpoints (chain, tip, size, note) VALUES (?, ?, ?, ?)",
            (checkpoint.chain, tip, checkpoint.size, checkpoint.note.decode()),
        )


def _connect(path: Path, access: str, *, snapshot: bool) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.absolute().as_uri()}?{access}", uri=True, timeout=30, isolation_level=None, check_same_thread=False
    )
    try:
        if snapshot:
            connection.execute("BEGIN")
        if connection.execute("PRAGMA user_version").fetchone()[0] > SCHEMA_VERSION:
            raise Refused(f"{path} was written by a newer release.", "upgrade handoff-ledger")
    except BaseException:
        connection.close()
        raise
    return connection
