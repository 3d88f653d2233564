"""Files under .handoff/local that hold answers which can be worked out again."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from zlib import crc32

import orjson

from ledger.disk import MAX_LOCAL_BYTES, read_or_skip, replace_file

FOLDER = "branches"
"""Their folder. A redaction empties it, since they hold paths and checksums taken from events."""
_VERSION = 1
_saving = ContextVar("saving", default=True)


def load(file: Path) -> dict[str, Any]:
    """Return what was saved, or nothing if the file is missing, damaged or of another version."""
    with suppress(OSError, ValueError):
        checksum, _, data = read_or_skip(file, MAX_LOCAL_BYTES).partition(b"\n")
        if int(checksum) == crc32(data, _VERSION):
            saved: dict[str, Any] = orjson.loads(data)
            return saved
    return {}


@contextmanager
def unsaved() -> Iterator[None]:
    """Save nothing inside the block, for a read that promises to change no file."""
    token = _saving.set(False)
    try:
        yield
    finally:
        _saving.reset(token)


def save(file: Path, answers: dict[str, Any]) -> None:
    if not _saving.get():
        return
    data = orjson.dumps(answers)
    with suppress(OSError):  # a reader that cannot write still gets its answers
        file.parent.mkdir(parents=True, exist_ok=True)
        replace_file(file, b"%d\n%s" % (crc32(data, _VERSION), data))
