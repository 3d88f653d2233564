"""Sees what the folders really hold, with none of the product's code and without changing them."""

import re
import shutil
import sqlite3
import tempfile
import tomllib
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

CLAIM = re.compile(r"fact-\d+-of-[A-Z]+")
DATABASES = (".handoff/ledger.db", ".git/*/ledger.db", ".git/handoff/*/ledger.db")
_parse_toml = lru_cache(tomllib.loads)


class Held(NamedTuple):
    """What a checkout's database holds."""

    exists: bool = False
    ledger: str | None = None
    events: frozenset = frozenset()
    claims: frozenset = frozenset()


def held(checkout):
    for database in (file for pattern in DATABASES for file in checkout.glob(pattern)):
        files = [file for file in (database, database.with_name("ledger.db-wal")) if file.exists()]
        return _read(tuple((file, (stat := file.stat()).st_ino, stat.st_size, stat.st_ctime_ns) for file in files))
    return Held()


@lru_cache(maxsize=64)
def _read(versions):
    # Opening the database itself could move its WAL into it, and so hide a fault.
    with tempfile.TemporaryDirectory() as scratch:
        for file, *_ in versions:
            shutil.copyfile(file, Path(scratch, file.name))
        with closing(sqlite3.connect(Path(scratch, "ledger.db"))) as database:
            if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'events'").fetchone():
                return Held(exists=True)
            rows = database.execute("SELECT id, type, CAST(body AS TEXT) FROM events").fetchall()
    ledger = next((event for event, kind, _ in rows if kind == "init"), None)
    claims = (text for _, kind, body in rows if kind == "claim" for text in CLAIM.findall(body or ""))
    return Held(True, ledger, frozenset(row[0] for row in rows), frozenset(claims))


def claims_in(*files):
    return {text for file in files if file.is_file() for text in CLAIM.findall(file.read_text(errors="replace"))}


def claims_under(folder):
    """The claims in a spare copy or a folder remote. Both keep bodies as plain text."""
    return claims_in(*folder.rglob("*.bodies"))


def events_shown(folder):
    """The first digits of the events that HANDSHAKE.md's footer names."""
    file = folder / "HANDSHAKE.md"
    named = re.findall(r" events=(\S+)", file.read_text()) if file.exists() else []
    return re.findall("[0-9a-f]+", " ".join(named))


def settings(folder):
    file = folder / ".handoff/config.toml"
    return _parse_toml(file.read_text()) if file.exists() else {}
