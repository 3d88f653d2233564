"""What the ledger needs of the SQLite library, and what SQLite's errors mean."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from ledger.errors import FREE_SPACE, USE_MCP, Broken, HandoffError, Unavailable

OLDEST = (3, 27)
"""The search index's tokenizer options came in this version."""

_OTHER_PYTHON = "install handoff-ledger with another Python, such as one from python.org, uv or conda-forge"
# Two kinds of corruption have no code of their own: a bad format number in the header, and text that is not UTF-8.
_CORRUPTION_WITHOUT_A_CODE = ("unsupported file format", "Could not decode to UTF-8")


@cache
def require_usable_sqlite() -> None:
    ours = f"This Python has SQLite {sqlite3.sqlite_version}"
    if sqlite3.sqlite_version_info < OLDEST:
        raise Unavailable(f"{ours}, and handoff-ledger needs {OLDEST[0]}.{OLDEST[1]} or later.", _OTHER_PYTHON)
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            db.execute("SELECT fts5_source_id()")
        except sqlite3.OperationalError:
            raise Unavailable(f"{ours} without FTS5, which handoff-ledger needs for search.", _OTHER_PYTHON) from None


def make_commits_durable(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA synchronous = FULL")
    db.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync leaves the data in the drive's cache


def is_corruption(error: sqlite3.Error) -> bool:
    """Whether the file's bytes are at fault, and not the statement, the library, the disk or another program."""
    has_code = _name(error).startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
    return has_code or str(error).startswith(_CORRUPTION_WITHOUT_A_CODE)


def translate(error: sqlite3.Error, database: Path) -> HandoffError:
    name = _name(error)
    if name == "SQLITE_NOTADB":
        return Broken(f"{database} is not a SQLite database: something overwrote it.")
    if is_corruption(error):
        return Broken(f"{database} is damaged ({error}).")
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return Unavailable(f"The disk that holds {database} is full or failing ({error}).", FREE_SPACE)
    if name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")):
        return Unavailable(f"{database} is read-only or closed to this user.", USE_MCP)
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return Unavailable(f"Another program is holding {database}.", "close it, then run the command again")
    return Unavailable(
        f"SQLite {sqlite3.sqlite_version} could not run a statement on {database}: {error}.",
        "if the database was edited by hand, `handoff verify` says how; otherwise report this as a bug",
    )


def _name(error: sqlite3.Error) -> str:
    """Return SQLite's name for an error. One that Python's driver raised by itself has none."""
    return getattr(error, "sqlite_errorname", None) or ""
