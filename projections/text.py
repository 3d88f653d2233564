"""Measuring and shortening what people wrote, and keeping control codes out of it. No Markdown here."""

import re
from collections.abc import Iterable
from typing import Any

_CONTROL = (
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff"
    "\ufffe\uffff"  # YAML refuses these
    "\U000e0000-\U000e007f]"  # tag characters, which a model reads and a person cannot see
)
_NARROW = re.compile("[\x00-\u0dff]+")
_CHARACTERS_PER_WORD = 12


def visible(text: str) -> str:
    """Spell out control codes and direction overrides, which could move a cursor or reorder a line."""
    return re.sub(_CONTROL, lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """Put text on one line. Text that is all printable keeps its runs of spaces."""
    return text.strip() if text.isprintable() else " ".join(visible(text).split())


def count_words(text: str) -> int:
    """Overestimate the words: in a script without spaces each character is a word, and a very long word is several."""
    words = max(len(text.split()), len(text) // _CHARACTERS_PER_WORD)
    return words if text.isascii() else words + len(_NARROW.sub("", text))


def count_tokens(text: str) -> int:
    """Overestimate the tokens of common tokenizers: 3 ASCII characters to a token, and 2 tokens to a CJK character."""
    return -(-(2 * len(text) + 5 * (len(text.encode()) - len(text))) // 6)


def clip(text: str, words: int | None) -> str:
    """Return one line of at most that many words, ending in … where it was cut."""
    if words is None:
        return one_line(text)
    longest = (words + 1) * _CHARACTERS_PER_WORD
    line = one_line(text[: longest * 4])
    if len(text) <= longest * 4 and count_words(line) <= words:
        return line
    low, high = 1, min(len(line), longest)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if count_words(line[:middle]) <= words else (low, middle - 1)
    space = line.rfind(" ", max(0, low - 20), low + 1)
    return line[: space if space > 0 else low].rstrip() + "…"


def slug(text: str, fallback: str) -> str:
    """Return a few words that are safe in a file's name on any system."""
    name = ""
    for word in re.findall("[a-z0-9]+", text[:400].lower()):
        if name and len(name) + len(word) >= 40:
            break
        name = f"{name}-{word}" if name else word[:40]
    return name or fallback


def plural(count: int, noun: str, many: str = "") -> str:
    return f"{count} {noun if count == 1 else many or noun + 's'}"


def day(date: str | None) -> str:
    return date[:10] if date else "undated"


def minute(date: str | None) -> str:
    return date[:16].replace("T", " ") if date else "undated"


def speaker(author: str | None, imported: bool) -> str:
    if not imported:
        return author or "unknown"
    return f"imported, attributed to {author}" if author else "imported, author unknown"


def labelled(facts: Iterable[tuple[str, Any]]) -> list[str]:
    """Give each fact that has a text one indented line, so that no text can imitate a label."""
    return [f"  {label:<10} {one_line(text)}" for label, text in facts if text]


def with_ground(state: str | None, ground: str) -> str:
    """Join a state and its ground. "its check `make` failed" needs no "failed" before it."""
    return ground if state == "failed" and ground else ": ".join(filter(None, [state, ground]))
