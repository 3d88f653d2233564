"""From a file's bytes to text with plain line ends, however it was saved."""

import codecs
import re
import stat
from pathlib import Path

from ledger.errors import Refused

MAX_BYTES = 16 * 1024 * 1024

# Terminal escapes, form feeds and DOS's end-of-file mark turn up in real text; these do not.
_BINARY = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f]")
# What is not seen on screen, but would hide a heading or a stamp: colour codes, byte order marks, padding.
_UNSEEN = re.compile(r"\x1b\[[0-9;]{0,32}[mK]|[\ufeff\u200b\x00]++")
_SAMPLE = 8192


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


def decode(data: bytes, name: str) -> tuple[str, list[str]]:
    """The text, and a warning if its encoding had to be guessed or was damaged."""
    require_importable_size(data, name)
    text, warnings = _characters(data)
    sample = text.rstrip("\0")[:_SAMPLE]
    if (text and not sample) or len(_BINARY.findall(sample)) > 2 + len(sample) // 100:
        raise Refused(f"{name} is a binary file, not text.", "save it as UTF-8 text and import that")
    text = _UNSEEN.sub("", text).replace("\u00a0", " ").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n"), warnings


def _characters(data: bytes) -> tuple[str, list[str]]:
    codec = _utf16(data) or "utf-8"
    try:
        return data.decode(codec), []
    except UnicodeDecodeError:
        text = data.decode(codec, "replace")
    damaged = text.count("\ufffd")
    # Legacy text next to never forms valid UTF-8 by chance, so mostly valid sequences mean UTF-8 with a flaw.
    if codec != "utf-8" or len(text) - len(text.encode("ascii", "ignore")) >= 2 * damaged:
        return text, [f"Some bytes are not valid {codec.upper()} and are shown as \ufffd. The original is kept."]
    return data.decode("cp1252", "replace"), ["The file is not UTF-8 and was read as Windows-1252."]


def _utf16(data: bytes) -> str | None:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    sample = data[:_SAMPLE].rstrip(b"\0")
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) > 1 + len(sample) // 16 + 4 * min(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None
