"""Loads a file to import, tells which ledger generated it, and gives its text without invisible characters."""

import os
import re
import stat
from pathlib import Path

from handoff_ledger.decoding import decode, is_binary
from ledger.errors import Refused
from projections.documents.footer import normalise, read_footer

MAX_BYTES = 16 * 1024 * 1024

# What is not seen on screen, but would hide a heading or a stamp: colour codes, byte order marks, padding.
_UNSEEN = re.compile(r"\x1b\[[0-9;]{0,32}[mK]|[\ufeff\u200b\x00]++")


def real(path: Path) -> Path:
    """Unlike `resolve`, this does not fail on a loop of links."""
    return Path(os.path.realpath(path))


def load(path: Path) -> bytes:
    """The bytes of a regular file, never more than one past the limit."""
    try:
        # Opening a pipe or a device could wait for ever.
        if not stat.S_ISREG(path.stat().st_mode):
            raise Refused(f"{path.name} is not a regular file.", "save its text to a file and import that")
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.", "check the path and its permissions") from error


def require_importable_size(data: bytes, name: str) -> None:
    if len(data) > MAX_BYTES:
        raise Refused(f"{name} is larger than 16 MiB, the limit for an imported file.", "split it and import the parts")


def plain_text(data: bytes, name: str) -> tuple[str, list[str]]:
    """The text, and a warning if it was not valid Unicode."""
    require_importable_size(data, name)
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ")):
        remedy = "unpack it and import what it holds; if it is a document, save it as UTF-8 text"
        raise Refused(f"{name} is a binary file, compressed as gzip, zip, zstd or xz.", remedy)
    text, warning = decode(data)
    if is_binary(text):
        raise Refused(f"{name} is a binary file, not text.", "save it as UTF-8 text and import that")
    text = _UNSEEN.sub("", text).replace("\u00a0", " ").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n"), [warning] if warning else []


def generator_in(data: bytes) -> str | None:
    """The ledger that a generated document names in its footer."""
    footer = read_footer(normalise(data))
    return footer.ledger if footer else None
