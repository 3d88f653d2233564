"""Tells one copy of a ledger from another, wherever their folders are moved.

An empty file lies in the folder `local`, beside the database. Its inode and modification time are the copy's *stamp*:
moving the folder keeps both, and copying it does not.
"""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path


def stamp_of(database: Path | str) -> str | None:
    """The copy's stamp. It has none until its first write."""
    try:
        status = _file(database).stat()
    except OSError:
        return None
    return f"{status.st_ino} {status.st_mtime_ns}"


def give_stamp(database: Path) -> None:
    with suppress(OSError):  # a copy with no stamp is known by its path
        _file(database).parent.mkdir(exist_ok=True)
        _file(database).open("x").close()


def new_chain_id(stamp: str | None) -> str:
    """A random id, whose second half shows which copy made it. That needs no record in HANDOFF_HOME."""
    return _stamped(os.urandom(8).hex(), stamp)


def was_made_by(chain: str, stamp: str | None) -> bool:
    return stamp is not None and chain == _stamped(chain[:16], stamp)


def _file(database: Path | str) -> Path:
    return Path(database).parent / "local" / "stamp"


def _stamped(start: str, stamp: str | None) -> str:
    return start + sha256(f"{start} {stamp}".encode()).hexdigest()[:16]
