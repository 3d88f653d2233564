"""Recognising a text in the forms that it takes in events, files and file names."""

import html
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import orjson

_CUT = "\x01"
"""Stands where a text may have been cut short: at an ellipsis, or at the end of a file's name."""
_CUTS = re.compile(r"…|\.(?:md|json|yaml)\b")
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\[\\"/bfnrt]')
_DISTINCTIVE = 12
# Fields whose values, such as paths, recur in events that have nothing else in common.
_NOT_PROSE = {"path", "kept_at", "renamed_from", "sha256", "commit", "branch", "commit_author", "commit_date"}
_NOT_PROSE |= {"masked", "warnings", "slug", "command", "found", "lost", "base"}
_NOT_PROSE |= {"began", "ended", "time", "commits", "subagent"}


class TextMatcher:
    """Finds any of some texts by their letters and digits alone, which survive escaping, wrapping and slugging."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = sorted({text.strip() for text in texts} - {""})
        self._exact = [text for text in self.texts if len(_words(text)) < 4]
        forms = {form for text in self.texts for form in (text, html.unescape(text))}
        self._phrases = {words for words in map(_words, forms) if len(words) >= 4}
        # A slug drops whatever is not ASCII.
        slugs = (" ".join(re.findall("[a-z0-9]+", text.lower())) for text in self.texts)
        self._phrases |= {words for words in slugs if len(words) >= _DISTINCTIVE}

    def in_text(self, text: str) -> bool:
        unescaped = _ESCAPES.sub(_unescape, text)
        return bool(self.texts) and any(map(self._in_form, {text, html.unescape(text), html.unescape(unescaped)}))

    def in_bytes(self, data: bytes) -> bool:
        return bool(self.texts) and any(map(self.in_text, _readings(data)))

    def in_body(self, body: bytes) -> bool:
        return any(self.in_text(f"{text}…" if name == "slug" else text) for name, text in _fields(body))

    def where_in(self, body: bytes | None, attachments: list[bytes | None]) -> str | None:
        """Say which part of an event holds the text, if any does."""
        if body and self.in_body(body):
            return "its body holds the text"
        return "its attachment holds the text" if any(map(self.in_bytes, filter(None, attachments))) else None

    def _in_form(self, text: str) -> bool:
        for exact in self._exact:
            pattern = r"[\\`]*".join(map(re.escape, exact))
            if re.search(rf"(?<![^\W_]){pattern}(?![^\W_])", text):
                return True
        whole = f" {_words(text)} "
        # A short word inside a longer one, or inside a hash, is chance.
        if any((phrase if len(phrase) >= 8 else f" {phrase} ") in whole for phrase in self._phrases):
            return True
        pieces = _CUTS.sub(_CUT, text).split(_CUT)[:-1]
        return any(_ends_in_start_of(_words(piece), phrase) for piece in pieces for phrase in self._phrases)


def prose_of(body: bytes | None) -> list[str]:
    """A body's texts, except those so short or common that another event may hold them by chance."""
    return [text for name, text in _fields(body or b"{}") if name not in _NOT_PROSE and _is_distinctive(text)]


def _is_distinctive(text: str) -> bool:
    words = _words(text)
    return len(words) >= _DISTINCTIVE or (len(words) >= 6 and bool(re.search(r"[^\W\d]\d|\d[^\W\d]", words)))


def _ends_in_start_of(words: str, phrase: str) -> bool:
    start = phrase[: min(_DISTINCTIVE + 4, max(8, len(phrase) // 2))]
    at = words.find(start, max(0, len(words) - len(phrase)))
    while at >= 0 and not phrase.startswith(words[at:]):
        at = words.find(start, at + 1)
    return at >= 0


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _unescape(match: re.Match[str]) -> str:
    try:
        return str(orjson.loads(f'"{match[0]}"'))
    except orjson.JSONDecodeError:
        return match[0]


def _readings(data: bytes) -> Iterator[str]:
    try:
        yield data.decode()
    except UnicodeDecodeError:
        yield data.decode(errors="replace")
        yield data.decode("cp1252", errors="replace")
    if b"\0" in data or data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        yield data.decode("utf-16-le", errors="replace")
        yield data.decode("utf-16-be", errors="replace")


def _fields(body: bytes) -> Iterator[tuple[str, str]]:
    with suppress(orjson.JSONDecodeError):
        pending = [("", orjson.loads(body))]
        while pending:
            name, value = pending.pop()
            if isinstance(value, str):
                yield name, value
            elif isinstance(value, dict):
                pending += value.items()
            elif isinstance(value, list):
                pending += [(name, item) for item in value]
