"""The permanent tables, with their indexes, triggers and migrations. Every other table is a cache.

Each migration must be safe to run twice, because the table that records which have run is itself a cache.
"""

import sqlite3

from sqlite_utils import Database, Migrations

migrations = Migrations("handoff-ledger")

_EVENT_COLUMNS = {
    "id": str,
    "chain": str,
    "seq": int,
    "clock": int,
    "type": str,
    "actor": str,
    "time": str,
    "session": str,
    "once": str,
    "note": str,
    "body": str,
    "salt": bytes,
}
_ATTACHMENT_COLUMNS = {"commitment": str, "event": str, "data": bytes, "salt": bytes}


@migrations()
def v1_events_attachments_checkpoints(db: Database) -> None:
    required = set(_EVENT_COLUMNS) - {"session", "once", "body", "salt"}
    db.create_table("events", _EVENT_COLUMNS, pk="id", not_null=required, if_not_exists=True)
    db.create_table("attachments", _ATTACHMENT_COLUMNS, pk="commitment", not_null={"event"}, if_not_exists=True)
    db.create_table(
        "checkpoints",
        {"chain": str, "tip": str, "size": int, "note": str},
        pk=("chain", "tip"),
        not_null={"size", "note"},
        if_not_exists=True,
    )
    restore(db.conn)


def migrate(connection: sqlite3.Connection) -> None:
    """Apply the migrations that have not run. The caller holds the write lock."""
    migrations.apply(Database(connection, execute_plugins=False))


def restore(connection: sqlite3.Connection) -> None:
    """Add whichever indexes and triggers are missing."""
    db = Database(connection, execute_plugins=False)
    # The index on (chain, seq) is not unique, because both sides of a fork are kept.
    for columns in (["chain", "seq"], ["clock"], ["type", "clock"]):
        db.table("events").create_index(columns, if_not_exists=True)
    # sqlite-utils cannot make a partial index.
    db.execute("CREATE INDEX IF NOT EXISTS idx_events_once ON events (once) WHERE once IS NOT NULL")
    db.execute("CREATE INDEX IF NOT EXISTS idx_events_enrol ON events (chain, seq) WHERE type = 'enrol'")
    guard(connection)


def guard(connection: sqlite3.Connection) -> None:
    """Add the triggers that stop accidents: no DELETE, no replacing INSERT, no UPDATE but an erasure."""
    for table, columns, content in (("events", _EVENT_COLUMNS, "body"), ("attachments", _ATTACHMENT_COLUMNS, "data")):
        key = next(iter(columns))
        changed = " OR ".join(
            f"NEW.{name} IS NOT OLD.{name}" for name in ("rowid", *columns) if name not in (content, "salt")
        )
        conditions = {
            "DELETE": "1",
            "UPDATE": f"{changed} OR NEW.{content} IS NOT NULL OR NEW.salt IS NOT NULL",
            # INSERT OR REPLACE fires neither of the other two.
            "INSERT": f"EXISTS (SELECT 1 FROM {table} WHERE {key} = NEW.{key} OR rowid = NEW.rowid)",
        }
        for verb, condition in conditions.items():
            connection.execute(
                f"CREATE TRIGGER IF NOT EXISTS {table}_no_{verb.lower()} BEFORE {verb} ON {table} WHEN {condition} "
                f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
            )
