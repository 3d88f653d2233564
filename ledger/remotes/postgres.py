"""A PostgreSQL schema as a remote. It only ever inserts, and erases through one function of the schema's owner."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg import errors, sql
from psycopg.conninfo import conninfo_to_dict

from ledger.errors import HandoffError, Refused, Unavailable
from ledger.format.events import ID_PATTERN, Attachment
from ledger.remotes.batches import BATCH_BYTES, weight
from ledger.remotes.interface import Erasure, Incoming, Outgoing, Push, is_strand, require_fitting, require_ledger

SCHEMA_VERSION = 1
PAGE = 1000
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
_NEWEST = """
SELECT strand, note FROM {schema}.strands s,
LATERAL (SELECT note FROM {schema}.checkpoints c WHERE c.strand = s.strand ORDER BY size DESC, note DESC LIMIT 1) newest
"""
# LIMIT keeps the planner to one index probe a row, however stale its statistics are after a bulk load.
# Large attachments are read one at a time, to bound a page's memory.
_PAGE = """
SELECT seq, id, note, body, salt, ARRAY(
    SELECT ROW(commitment, salt, CASE WHEN octet_length(data) <= 16384 THEN data END)
    FROM {schema}.attachments WHERE event = e.id AND data IS NOT NULL
)
FROM {schema}.events e
LEFT JOIN LATERAL (SELECT body, salt FROM {schema}.bodies WHERE event = e.id LIMIT 1) b ON true
WHERE strand = %s AND seq >= %s AND seq < %s
ORDER BY seq, id
"""
_ATTACHMENT = """
SELECT commitment, salt, data FROM {schema}.attachments WHERE event = %s AND commitment = %s AND data IS NOT NULL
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
        rows = self._query("SELECT id, version FROM {schema}.ledger")
        if not rows or not re.fullmatch(ID_PATTERN, rows[0][0]):
            raise Unavailable(f"{PLACE} does not say which ledger it holds.", "restore its table `ledger`")
        if rows[0][1] > SCHEMA_VERSION:
            raise Refused(f"{PLACE} was set up by a newer release.", "upgrade handoff-ledger")
        return str(rows[0][0])

    def checkpoints(self) -> dict[str, bytes]:
        rows = self._query(_NEWEST) if self._is_set_up() else []
        return {strand: note.encode() for strand, note in rows if is_strand(strand)}

    def fetch(self, strand: str, start: int = 0, end: int | None = None) -> Iterator[Incoming]:
        if not is_strand(strand) or not self._is_set_up():
            return
        stop = sys.maxsize if end is None else end
        for first in range(start, stop, PAGE):
            if not (rows := self._query(_PAGE, strand, first, min(first + PAGE, stop))):
                return
            for seq, event, note, body, salt, attachments in rows:
                held = [whole for each in attachments for whole in self._completed(event, Attachment(*each))]
                yield Incoming(seq, note.encode(), None if body is None else body.encode(), salt, tuple(held))

    def push(self, pushes: Iterable[Push]) -> None:
        ledger = require_ledger(self._ours, held := self.ledger(), PLACE)
        if held is None:
            self._set_up(ledger)
        rows: Rows = defaultdict(list)
        size = 0
        for push in pushes:
            require_fitting(push, ledger)
            for outgoing in push.events:
                if len(rows["events"]) >= PAGE or size >= BATCH_BYTES:
                    self._insert(rows)
                    rows, size = defaultdict(list), 0
                _add_rows(rows, push.strand, outgoing)
                size += weight(outgoing)
            rows["strands"].append((push.strand,))
            rows["checkpoints"].append((push.strand, push.checkpoint.size, push.checkpoint.note.decode()))
        self._insert(rows)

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

    def _completed(self, event: str, attachment: Attachment) -> list[Attachment]:
        if attachment.data is not None:
            return [attachment]
        return [Attachment(*row) for row in self._query(_ATTACHMENT, event, attachment.commitment)]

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

    def _insert(self, rows: Rows) -> None:
        """Write rows in one transaction, passing over any that are already there."""
        with self._connected() as connection, connection.transaction(), connection.cursor() as cursor:
            for table, columns in _WRITTEN.items():
                if rows[table]:
                    names, values = ", ".join(columns), ", ".join(["%s"] * len(columns))
                    insert = f"INSERT INTO {{schema}}.{table} ({names}) VALUES ({values}) ON CONFLICT DO NOTHING"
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
