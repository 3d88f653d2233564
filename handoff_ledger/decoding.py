"""Turns bytes into text. Imported files, stdin and file arguments all come through here."""

import re
from math import inf
from typing import NamedTuple

# The candidates, likeliest first, each with the disorder (charset-normalizer's "chaos") that its text may show.
# They are offered in turn: offered together, the library reads a short UTF-8 text such as "ok ✓" as UTF-16.
_CANDIDATES = ((["utf_8", "utf_16"], inf), (["cp1252"], inf), (["utf_16_le", "utf_16_be"], 0.5))
# Terminal escapes, form feeds and DOS's end-of-file mark turn up in real text; these do not.
_CONTROL_CODES = r"[\x00-\x06\x0e-\x19\x1c-\x1f]"
_SAMPLE = 8192


class Decoded(NamedTuple):
    text: str
    warning: str | None = None
    """Set if the bytes were neither valid UTF-8 nor valid UTF-16."""


def decode(data: bytes) -> Decoded:
    """Read UTF-8, UTF-16 or Windows-1252, which includes Latin-1. Other bytes are read as damaged UTF-8."""
    from charset_normalizer import from_bytes  # slow to import, and most commands decode nothing

    text = data.decode("utf-8-sig", "replace")
    for encodings, chaos in _CANDIDATES:
        match = from_bytes(data, cp_isolation=encodings, threshold=chaos, preemptive_behaviour=False).best()
        if match is not None and not is_binary(str(match)):
            if match.encoding != "cp1252":
                return Decoded(str(match))
            # The library knows no damaged UTF-8, and would garble a whole file for one bad byte.
            if len(re.findall(r"[^\x00-\x7f\ufffd]", text)) < text.count("\ufffd"):
                return Decoded(str(match), "The file is not UTF-8 and was read as Windows-1252.")
            break
    warning = "Some bytes are not valid UTF-8 and are shown as \ufffd. The original is kept."
    return Decoded(text, warning if "\ufffd" in text else None)


def is_binary(text: str) -> bool:
    """Whether it has more control codes than a text would. Zeros at the end are only padding."""
    sample = text.rstrip("\0")[:_SAMPLE]
    return bool(text and not sample) or len(re.findall(_CONTROL_CODES, sample)) > 2 + len(sample) // 100
