"""A PostgreSQL schema as a remote. Syncing only inserts, and erases through one function of the schema's owner."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg import errors, sql
from psycopg.conninfo import conninfo_to_dict

from ledger.errors import HandoffError, Refused, Unavailable
from ledger.format.checkpoints import MAX_CHECKPOINT_BYTES, checkpoint_in
from ledger.format.events import ID_PATTERN, MAX_NOTE_BYTES, Attachment
from ledger.remotes.batches import BATCH_BYTES, at_most_max_names
from ledger.remotes.interface import (
    MAX_EVENT_BYTES,
    MAX_FILE_BYTES,
    MAX_NAMES,
    Erasure,
    Incoming,
    Offer,
    OnSkip,
    Outgoing,
    Push,
    is_strand,
    require_fitting,
    require_ledger,
    too_large,
    weight,
)

SCHEMA_VERSION = 1
PAGE = 1000
OFFERS_PAGE = 100
INLINE_BYTES = 32 << 10
"""An event that is larger is read by a query of its own, to bound a page's memory."""
PLACE = "The PostgreSQL remote"

Rows = dict[str, list[tuple[Any, ...]]]

# In every statement, `{schema}` stands for the quoted name of the schema.
_CREATE = """
CREATE TABLE {schema}.ledger (
    id text NOT NULL,
    version integer NOT NULL,
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row)
);
CREATE TABLE {schema}.strands (strand text COLLATE "C" PRIMARY KEY);
CREATE TABLE {schema}.events (
    strand text COLLATE "C" NOT NULL,
    seq bigint NOT NULL,
    id text COLLATE "C" NOT NULL,
    chain text NOT NULL,
    clock bigint NOT NULL,
    type text NOT NULL,
    actor text NOT NULL,
    time text NOT NULL,
    note text NOT NULL,
    received timestamptz NOT NULL DEFAULT now(),
    sender text NOT NULL DEFAULT session_user,
    PRIMARY KEY (strand, seq, id)
);
CREATE TABLE {schema}.bodies (event text COLLATE "C" PRIMARY KEY, salt bytea, body text);
CREATE TABLE {schema}.attachments (
    event text COLLATE "C",
    commitment text COLLATE "C",
    salt bytea,
    data bytea,
    PRIMARY KEY (event, commitment)
);
CREATE TABLE {schema}.checkpoints (
    strand text COLLATE "C" NOT NULL,
    size bigint NOT NULL,
    note text COLLATE "C" NOT NULL,
    received timestamptz NOT NULL DEFAULT now(),
    sender text NOT NULL DEFAULT session_user,
    PRIMARY KEY (strand, size, note)
);
CREATE TABLE {schema}.erasures (
    event text NOT NULL,
    part text NOT NULL,
    received timestamptz NOT NULL DEFAULT now(),
    sender text NOT NULL DEFAULT session_user
);

-- The emptied row stays, so that no later push can put the bytes back.
CREATE FUNCTION {schema}.erase(text, text) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
    WITH body AS (
        UPDATE {schema}.bodies SET salt = NULL, body = NULL
        WHERE event = $1 AND $2 = 'body' AND body IS NOT NULL RETURNING event
    ), attachment AS (
        UPDATE {schema}.attachments SET salt = NULL, data = NULL
        WHERE event = $1 AND commitment = $2 AND data IS NOT NULL RETURNING event
    )
    INSERT INTO {schema}.erasures (event, part) SELECT event, $2 FROM (TABLE body UNION ALL TABLE attachment) AS erased
$body$;
REVOKE ALL ON FUNCTION {schema}.erase FROM PUBLIC;
"""

# In the order of writing. A writer may be granted just these columns, and so cannot choose `received` or `sender`.
_WRITTEN = {
    "bodies": ("event", "salt", "body"),
    "attachments": ("event", "commitment", "salt", "data"),
    "events": ("strand", "seq", "id", "chain", "clock", "type", "actor", "time", "note"),
    "strands": ("strand",),
    "checkpoints": ("strand", "size", "note"),
}
# Where a row is already there, `Push.mends` compares these columns after the key. An erased row has no salt, and stays.
_MENDED = {
    "bodies": ("event", "salt", "body"),
    "attachments": ("event, commitment", "salt", "data"),
    "events": ("strand, seq, id", "note"),
}
# octet_length does not decompress a value, so no query below reads one that is over its limit.
_NEWEST = """
SELECT strand, size, CASE WHEN octet_length(note) <= 1024 THEN note ELSE '' END FROM {schema}.strands s,
LATERAL (
    SELECT size, note FROM {schema}.checkpoints c WHERE c.strand = s.strand ORDER BY size DESC, note DESC LIMIT 1
) newest
WHERE octet_length(strand) < 100 LIMIT %s
"""
_OFFERS = """
SELECT ctid::text, size, CASE WHEN octet_length(note) <= %s THEN note END FROM {schema}.checkpoints c
WHERE strand = %s ORDER BY size DESC, c.note DESC LIMIT %s OFFSET %s
"""
_SET_ASIDE = """
UPDATE {schema}.checkpoints SET strand = %s || strand WHERE ctid = %s::tid AND strand = %s AND size = %s
"""
# LIMIT keeps the planner to one index probe a row, however stale its statistics are after a bulk load.
_EVENTS = """
SELECT seq, id, bytes,
    CASE WHEN bytes <= %(most)s AND octet_length(note) <= %(longest_note)s THEN note END,
    CASE WHEN bytes <= %(most)s THEN body END,
    CASE WHEN bytes <= %(most)s THEN salt END,
    CASE WHEN bytes <= %(most)s AND attached > 0 THEN ARRAY(
        SELECT ROW(commitment, salt, data) FROM {schema}.attachments WHERE event = e.id AND data IS NOT NULL
    ) END
FROM {schema}.events e
LEFT JOIN LATERAL (SELECT body, salt FROM {schema}.bodies WHERE event = e.id LIMIT 1) b ON true,
LATERAL (
    SELECT coalesce(sum(octet_length(data)::bigint + octet_length(commitment) + coalesce(octet_length(salt), 0)), 0)
    FROM {schema}.attachments WHERE event = e.id AND data IS NOT NULL
) a (attached),
LATERAL (
    SELECT attached + octet_length(note) + coalesce(octet_length(body), 0) + coalesce(octet_length(salt), 0)
) w (bytes)
WHERE strand = %(strand)s AND (seq, id) >= (%(seq)s, %(id)s) AND seq < %(stop)s AND octet_length(id) = 64
ORDER BY seq, id LIMIT %(rows)s
"""
_STILL_HELD = """
SELECT event, part FROM unnest(%s::text[], %s::text[]) AS wanted (event, part)
WHERE (SELECT body IS NOT NULL FROM {schema}.bodies WHERE event = wanted.event AND part = 'body')
   OR (SELECT data IS NOT NULL FROM {schema}.attachments WHERE event = wanted.event AND commitment = part)
"""


class PostgresRemote:
    def __init__(self, url: str, ledger: str | None) -> None:
        self._schema, self._settings = _read_url(url)
        self._ours = ledger
        self._connection: psycopg.Connection[Any] | None = None
        self._has_tables = False

    def ledger(self) -> str | None:
        if not self._is_set_up():
            return None
        rows = self._query("SELECT left(id, 65), version FROM {schema}.ledger LIMIT 1")
        if not rows or not re.fullmatch(ID_PATTERN, rows[0][0]):
            raise Unavailable(f"{PLACE} does not say which ledger it holds.", "restore its table `ledger`")
        if rows[0][1] > SCHEMA_VERSION:
            raise Refused(f"{PLACE} was set up by a newer release.", "upgrade handoff-ledger")
        return str(rows[0][0])

    def checkpoints(self) -> dict[str, bytes]:
        rows = at_most_max_names(
            self._query(_NEWEST, MAX_NAMES + 1) if self._is_set_up() else [], "The table `strands`"
        )
        # The listing leaves out a note that is longer than a machine writes. `offers` gives it.
        return {strand: _as_filed(note.encode(), size) for strand, size, note in rows if is_strand(strand)}

    def offers(self, strand: str) -> Iterator[Offer]:
        for first in count(0, OFFERS_PAGE):
            rows = self._query(_OFFERS, MAX_CHECKPOINT_BYTES, strand, OFFERS_PAGE, first)
            for row, size, note in rows:
                offer = Offer(f"The row of `checkpoints` with strand {strand} and size {size}", row, size)
                if note is None:
                    yield offer._replace(failure=too_large(offer.name, MAX_CHECKPOINT_BYTES))
                else:
                    yield offer._replace(note=_as_filed(note.encode(), size))
            if len(rows) < OFFERS_PAGE:
                return

    def set_aside(self, strand: str, offers: Sequence[Offer]) -> None:
        require_ledger(self._ours, self.ledger(), PLACE)
        if not self._may_update("checkpoints"):
            message = f"{PLACE} does not let this role set a checkpoint aside."
            raise Unavailable(message, "as the database's owner: handoff sync --resend")
        with self._connected() as connection:
            for offer in offers:
                prefix = f"set-aside-{os.urandom(4).hex()}-"
                connection.execute(self._sql(_SET_ASIDE), [prefix, offer.key, strand, offer.size])

    def fetch(
        self, strand: str, start: int = 0, end: int | None = None, skipped: OnSkip = lambda _: None
    ) -> Iterator[Incoming]:
        if not is_strand(strand) or not self._is_set_up():
            return

        def read(seq: int, event: str, stop: int, rows: int, most: int) -> list[Any]:
            where = {"strand": strand, "seq": seq, "id": event, "stop": stop, "rows": rows}
            with self._connected() as connection:
                limits = {"most": most, "longest_note": MAX_NOTE_BYTES}
                return connection.execute(self._sql(_EVENTS), where | limits, binary=True).fetchall()

        after, stop = (start, ""), sys.maxsize if end is None else end
        while True:
            page = read(*after, stop, PAGE, INLINE_BYTES)
            for row in page:
                seq, event, size = row[:3]
                # The count of bytes includes salts and commitments, which `weight` leaves out.
                alone = read(seq, event, seq + 1, 1, MAX_FILE_BYTES) if INLINE_BYTES < size <= MAX_FILE_BYTES else []
                note, body, salt, attachments = (alone[0] if alone else row)[3:]
                if note is None:
                    limit = MAX_EVENT_BYTES if size > MAX_EVENT_BYTES else MAX_NOTE_BYTES
                    skipped(too_large(f"The event with strand {strand} and seq {seq}", limit))
                else:
                    held = tuple(Attachment(*each) for each in attachments or ())
                    yield Incoming(seq, note.encode(), None if body is None else body.encode(), salt, held)
            if len(page) < PAGE:
                return
            after = (page[-1][0], page[-1][1] + " ")  # sorts just after the last row

    def push(self, pushes: Iterable[Push]) -> None:
        ledger = require_ledger(self._ours, held := self.ledger(), PLACE)
        if held is None:
            self._set_up(ledger)
        rows: Rows = defaultdict(list)
        size, mends = 0, False
        for push in pushes:
            require_fitting(push, ledger)
            mends = push.mends
            for outgoing in push.events:
                if len(rows["events"]) >= PAGE or size >= BATCH_BYTES:
                    self._insert(rows, mends)
                    rows, size = defaultdict(list), 0
                _add_rows(rows, push.strand, outgoing)
                size += weight(outgoing.event.note, outgoing.event.body, outgoing.attachments)
            rows["strands"].append((push.strand,))
            rows["checkpoints"].append((push.strand, push.checkpoint.size, push.checkpoint.note.decode()))
        self._insert(rows, mends)

    def erase(self, erasures: Iterable[Erasure]) -> None:
        require_ledger(self._ours, held := self.ledger(), PLACE)
        wanted = [(each.event, part) for each in erasures for part in each.parts]
        if held and wanted:
            # Asking first lets a role that may not erase go on syncing once another has done it.
            for event, part in self._query(_STILL_HELD, [event for event, _ in wanted], [part for _, part in wanted]):
                self._query("SELECT {schema}.erase(%s, %s)", event, part)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _may_update(self, table: str) -> bool:
        return bool(self._query("SELECT has_table_privilege(%s, 'UPDATE')", f'"{self._schema}".{table}')[0][0])

    def _on_conflict(self, table: str, mends: bool) -> str:
        if not (mends and table in _MENDED and self._may_update(table)):
            return "DO NOTHING"
        key, *columns = _MENDED[table]
        old, new = (", ".join(f"{row}.{column}" for column in columns) for row in (table, "excluded"))
        differs = f"{table}.{columns[0]} IS NOT NULL AND ROW({old}) IS DISTINCT FROM ROW({new})"
        return f"({key}) DO UPDATE SET ({', '.join(columns)}) = ROW({new}) WHERE {differs}"

    def _is_set_up(self) -> bool:
        if not self._has_tables:
            found = "SELECT FROM pg_catalog.pg_tables WHERE schemaname = %s AND tablename = 'ledger'"
            self._has_tables = bool(self._query(found, self._schema))
        return self._has_tables

    def _set_up(self, ledger: str) -> None:
        with self._connected() as connection, connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"handoff-ledger {self._schema}"])
            if not self._is_set_up():
                # IF NOT EXISTS would still need the right to create schemas.
                if not self._query("SELECT FROM pg_catalog.pg_namespace WHERE nspname = %s", self._schema):
                    connection.execute(self._sql("CREATE SCHEMA {schema}"))
                connection.execute(self._sql(_CREATE))
                claim = self._sql("INSERT INTO {schema}.ledger VALUES (%s, %s)")
                connection.execute(claim, [ledger, SCHEMA_VERSION])
        require_ledger(ledger, self.ledger(), PLACE)

    def _insert(self, rows: Rows, mends: bool) -> None:
        """Write rows in one transaction. Those already there are passed over, or with `mends` corrected if allowed."""
        with self._connected() as connection, connection.transaction(), connection.cursor() as cursor:
            for table, columns in _WRITTEN.items():
                if rows[table]:
                    names, values = ", ".join(columns), ", ".join(["%s"] * len(columns))
                    insert = f"INSERT INTO {{schema}}.{table} ({names}) VALUES ({values}) ON CONFLICT "
                    insert += self._on_conflict(table, mends)
                    # Writers that take their rows in one order cannot deadlock.
                    cursor.executemany(self._sql(insert), sorted(rows[table], key=lambda row: row[:3]))

    def _query(self, text: str, *parameters: object) -> list[Any]:
        with self._connected() as connection:
            return connection.execute(self._sql(text), parameters, binary=True).fetchall()

    def _sql(self, text: str) -> sql.Composed:
        return sql.SQL(text).format(schema=sql.Identifier(self._schema))

    @contextmanager
    def _connected(self) -> Iterator[psycopg.Connection[Any]]:
        try:
            if self._connection is None or self._connection.closed:
                # Prepared statements do not survive a pooler that lends connections by the transaction.
                self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **self._settings)
                self._connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
            yield self._connection
        except psycopg.Error as error:
            raise _explain(error) from None


def _as_filed(note: bytes, size: int) -> bytes:
    """The note, or nothing if it is an old checkpoint filed as a larger one, which would hide those in between."""
    return b"" if (checkpoint := checkpoint_in(note)) and checkpoint.size != size else note


def _add_rows(rows: Rows, strand: str, outgoing: Outgoing) -> None:
    event = outgoing.event
    indexed = (event.seq, event.id, event.chain, event.clock, event.type, event.actor, event.time)
    rows["events"].append((strand, *indexed, event.note.decode()))
    if event.body is not None and event.salt is not None:
        rows["bodies"].append((event.id, event.salt, event.body.decode()))
    for commitment, salt, data in outgoing.attachments:
        if salt is not None and data is not None:
            rows["attachments"].append((event.id, commitment, salt, data))


def _read_url(url: str) -> tuple[str, dict[str, Any]]:
    """Split a URL into its `schema` parameter, which is ours, and libpq's settings."""
    address, _, query = url.partition("?")
    schema, others = "handoff", []
    for parameter in filter(None, query.split("&")):
        if parameter.startswith("schema="):
            schema = unquote(parameter.removeprefix("schema="))
        else:
            others.append(parameter)
    if not re.fullmatch("[a-z_][a-z0-9_]{0,62}", schema):
        raise Refused("The schema in the remote's URL is not a plain name.", "use a-z, 0-9 and _")
    try:
        given = conninfo_to_dict(address + "?" * bool(others) + "&".join(others))
    except (psycopg.Error, UnicodeError):
        # libpq's own message quotes the URL.
        raise Refused(
            "The remote's URL is not one that PostgreSQL reads.", "use postgresql://USER@HOST/DATABASE"
        ) from None
    defaults = {"fallback_application_name": "handoff", "keepalives_idle": "30", "keepalives_interval": "10"}
    if "PGCONNECT_TIMEOUT" not in os.environ:
        defaults["connect_timeout"] = "10"
    return schema, {**defaults, **given, "client_encoding": "UTF8"}


def _explain(error: psycopg.Error) -> HandoffError:
    # The lines after the first may quote a row.
    said = error.diag.message_primary or str(error).partition("\n")[0]
    if password := os.environ.get("PGPASSWORD"):
        said = said.replace(password, "…")
    said = "".join(filter(str.isprintable, said))[:300].rstrip(".")
    if isinstance(error, errors.InsufficientPrivilege):
        remedy = "have the database's owner sync once, and grant this role what docs/guides/sync.md lists"
        return Unavailable(f"{PLACE} does not let this role do that: {said}.", remedy)
    if re.search("password|authentication", said):
        remedy = "give the role's password in PGPASSWORD, ~/.pgpass or a service file"
        return Unavailable(f"{PLACE} refused the login: {said}.", remedy)
    if isinstance(error, psycopg.OperationalError):
        return Unavailable(f"{PLACE} is out of reach: {said}.", "try again when the server is up; nothing is lost")
    return Unavailable(f"{PLACE} failed: {said}.", "check its tables against docs/guides/sync.md")
