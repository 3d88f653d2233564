"""The small reads and writes that every append makes, on bare descriptors: a file object costs more than they do."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from ledger.disk import replace_file

if sys.platform != "win32":
    import fcntl

_SECTOR = 512
BINARY = getattr(os, "O_BINARY", 0)


def holds(path: str, content: bytes) -> bool:
    """Whether the file can be read, and has just these bytes."""
    try:
        return Path(path).read_bytes() == content
    except OSError:
        return False


def ends_with(path: str, end: bytes) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY | BINARY)
    except OSError:
        return False
    try:
        return _ends_with(descriptor, end)
    finally:
        os.close(descriptor)


def append_after(path: str, end: bytes, data: bytes) -> bool:
    """Append to a file if it ends with `end`. Returns whether all of `data` went in."""
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_APPEND | BINARY)
    except OSError:
        return False
    try:
        return _ends_with(descriptor, end) and os.write(descriptor, data) == len(data)
    finally:
        os.close(descriptor)


def overwrite_small(path: str, data: bytes) -> None:
    """Replace a file that is read with `read_small`, in place if it keeps its length and fits a disk's sector.

    Such a write is whole even after a crash, and a rename over a file makes ext4 wait for the disk.
    """
    if sys.platform != "win32" and len(data) <= _SECTOR:
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDWR)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                status = os.fstat(descriptor)
                # A second link may be a backup's, which must keep the old bytes.
                if (status.st_size, status.st_nlink) == (len(data), 1) and os.write(descriptor, data) == len(data):
                    return
            finally:
                os.close(descriptor)
    replace_file(Path(path), data)


def read_small(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        if sys.platform != "win32":
            with suppress(OSError):  # where there are no locks, nothing is written in place
                fcntl.flock(file, fcntl.LOCK_SH)
        return file.readall()


def _ends_with(descriptor: int, end: bytes) -> bool:
    try:
        os.lseek(descriptor, -len(end), os.SEEK_END)
        return os.read(descriptor, len(end)) == end
    except OSError:
        return False
