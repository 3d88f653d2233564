"""The small reads and writes that every append makes, on bare descriptors: a file object costs more than they do."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from ledger.disk import replace_file

if sys.platform == "win32":
    _BINARY = os.O_BINARY
else:
    import fcntl

    _BINARY = 0

_SECTOR = 512
_PAGE = 4096


def read_whole(path: Path | str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY | _BINARY)
    try:
        content = piece = os.read(descriptor, _PAGE)
        while len(piece) == _PAGE:
            content += (piece := os.read(descriptor, _PAGE))
        return content
    finally:
        os.close(descriptor)


def holds(path: str, content: bytes) -> bool:
    """Whether the file can be read, and has just these bytes."""
    try:
        return read_whole(path) == content
    except OSError:
        return False


def ends_with(path: str, end: bytes) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY | _BINARY)
    except OSError:
        return False
    try:
        return _ends_with(descriptor, end)
    finally:
        os.close(descriptor)


def append_after(path: str, end: bytes, data: bytes) -> bool:
    """Append to a file if it ends with `end`. Returns whether all of `data` went in."""
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_APPEND | _BINARY)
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
    if not _overwrite_in_place(path, data):
        replace_file(Path(path), data)


def read_small(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        if sys.platform != "win32":
            with suppress(OSError):  # where there are no locks, nothing is written in place
                fcntl.flock(file, fcntl.LOCK_SH)
        return file.readall()


def _overwrite_in_place(path: str, data: bytes) -> bool:
    if sys.platform == "win32" or len(data) > _SECTOR:
        return False
    try:
        descriptor = os.open(path, os.O_RDWR)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            status = os.fstat(descriptor)
            # A second link may be a backup's, which must keep the old bytes.
            return (status.st_size, status.st_nlink) == (len(data), 1) and os.write(descriptor, data) == len(data)
        finally:
            os.close(descriptor)
    except OSError:
        return False


def _ends_with(descriptor: int, end: bytes) -> bool:
    try:
        os.lseek(descriptor, -len(end), os.SEEK_END)
        return os.read(descriptor, len(end)) == end
    except OSError:
        return False
