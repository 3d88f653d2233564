import re
import sqlite3
import sys
from contextlib import closing, suppress

import psutil
import pytest


@pytest.fixture
def server(project, connect):
    """It has written, so it has the database open."""
    project.close()
    server = connect("claude")
    server("claim", text="The feed is late")
    return server


def test_a_tampered_event_is_repaired_under_a_server_that_then_goes_on(root, server, handoff, handoff_here):
    with closing(sqlite3.connect(root / ".handoff/ledger.db")) as db, db:
        for (trigger,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            db.execute(f"DROP TRIGGER {trigger}")
        db.execute("UPDATE events SET body = replace(body, 'late', 'fine') WHERE type = 'claim'")
    handoff_here("verify", exits=3)
    handoff("repair")
    server("claim", text="The cache is cold")
    handoff_here("verify")
    assert all(text in handoff_here("show").stdout for text in ("The feed is late", "The cache is cold"))


def test_a_destroyed_database_is_repaired_or_on_windows_the_server_is_named(root, server, handoff, handoff_here):
    database = root / ".handoff/ledger.db"
    with closing(sqlite3.connect(database)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with open(database, "r+b") as file:
        file.write(b"overwritten" * 1000)
    if sys.platform == "win32":
        refusal = handoff("repair", exits=None)
        named = re.search(r"ledger\.db is open in an agent's handoff MCP server \(process (\d+)\)", refusal.stderr)
        assert refusal.returncode and named, refusal
        holder = psutil.Process(int(named[1]))
        assert holder in psutil.Process().children(recursive=True)
        holder.kill()
        with suppress(psutil.NoSuchProcess):
            holder.wait(30)
    handoff("repair")
    handoff_here("verify")
    assert "The feed is late" in handoff_here("show").stdout
