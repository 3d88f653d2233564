"""Tells one copy of a ledger from another, wherever their folders are moved.

A file with a random name for the copy lies in the folder `local`, beside the database. Its inode, its modification time
and that name are the copy's *stamp*. Moving the folder keeps all three, and a backup keeps only the name.
"""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from ledger.disk import replace_file


def stamp_of(database: Path | str) -> str | None:
    """The copy's stamp. It has none until its first write."""
    try:
        with _file(database).open("rb") as file:
            status = os.fstat(file.fileno())
            return f"{status.st_ino} {status.st_mtime_ns} {file.read(8).hex()}"
    except OSError:
        return None


def give_stamp(database: Path, *, anew: bool = False) -> None:
    if anew or stamp_of(database) is None:
        with suppress(OSError):  # a copy with no stamp is known by its path
            replace_file(_file(database), os.urandom(8), durable=True)


def may_be_backup(stamp: str | None, original: str | None) -> bool:
    """Whether a copy may be a backup of the one with the stamp `original`, as far as their names show."""
    return not stamp or not original or stamp.split(" ")[-1] == original.split(" ")[-1]


def new_chain_id(stamp: str | None) -> str:
    """A random id, whose second half shows which copy made it. That needs no record in HANDOFF_HOME."""
    return _stamped(os.urandom(8).hex(), stamp)


def was_made_by(chain: str, stamp: str | None) -> bool:
    return stamp is not None and chain == _stamped(chain[:16], stamp)


def _file(database: Path | str) -> Path:
    return Path(database).parent / "local" / "stamp"


def _stamped(start: str, stamp: str | None) -> str:
    return start + sha256(f"{start} {stamp}".encode()).hexdigest()[:16]
