"""Stores the sample of `opencode export` as OpenCode does."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

EXPORT = Path(__file__).parents[2] / "data/transcripts/opencode-1.19.5.json"
_TABLES = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS session (id TEXT PRIMARY KEY, parent_id TEXT, directory TEXT);
CREATE TABLE IF NOT EXISTS message (id TEXT PRIMARY KEY, session_id TEXT, time_created INTEGER, data TEXT);
CREATE TABLE IF NOT EXISTS part (id TEXT PRIMARY KEY, message_id TEXT, data TEXT);
"""


def exported():
    return json.loads(EXPORT.read_text())["messages"]


def store(path, messages, session="ses_1", parent=None, folder="/srv/bakery"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(_TABLES)
        database.execute("REPLACE INTO session VALUES (?, ?, ?)", (session, parent, str(folder)))
        database.execute("DELETE FROM message WHERE session_id = ?", (session,))
        for message in messages:
            info, key = message["info"], session + message["info"]["id"]
            row = key, session, info["time"]["created"], json.dumps(info)
            database.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row)
            for part in message["parts"]:
                database.execute("REPLACE INTO part VALUES (?, ?, ?)", (session + part["id"], key, json.dumps(part)))
    return path
