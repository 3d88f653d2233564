"""Finds the words that someone added to a generated file.

Lines are compared by their letters and digits alone, so that a formatter's wrapping, padding and escaping add nothing.
"""

import re
from collections.abc import Iterable, Iterator

from projections import history
from projections.documents import catalog
from projections.documents.entries import entry_lines
from projections.documents.footer import FIRST_RENDERER, RENDERER, read_footer
from projections.rules.entry_records import ENTRIES
from projections.state.state import State

MOST_CHARACTERS = 4000
_MOST_LINES = 60
_MOST_FOOTERS = 3
_MOST_CITED = 500
_LEAST_KEPT = 0.6
"""A line counts as one of ours that was changed if it keeps this share of the words, at its start and its end."""

_ATTRIBUTION = r"\\?\[[^\[\]|]{1,120}\|[^\[\]|]{1,20}\|[^\[\]]{1,200}\]\s+`([0-9a-f]{8})`"
_FOOTER = r"Generated\s+by\s+handoff-ledger;[^>]{0,2000}?sha256=[0-9a-f]{64}"
_NOBODYS_WORDS = rf"(?m){_ATTRIBUTION}|{_FOOTER}|^(?:<{{7}}|>{{7}}|\|{{7}}) .*|^[ \t]*\d{{1,9}}[.)](?= )"
_WORD = r"[^\W_Σ]+"

Span = list[int]
"""Where some added words start and end in a text."""


def our_versions(state: State, name: str, text: str) -> Iterator[str]:
    """Yield what the ledger itself may have put in a file: now, at each footer's moment, and for each cited entry."""
    moments = [state]
    for found in re.findall(_FOOTER, text)[-_MOST_FOOTERS:]:
        footer = read_footer(" ".join(found.split()).encode())
        events = [key for prefix in (footer.events if footer else ()) for key in state.store.matching(prefix, 1)]
        if events and all(state.holds(state.event(key)) for key in events):
            moments.append(history.at_events(state, events))
    for moment in moments:
        if catalog.exists(moment, name):
            yield from (catalog.render(moment, name, one).data.decode() for one in (RENDERER, FIRST_RENDERER))
    for prefix in list(dict.fromkeys(re.findall(_ATTRIBUTION, text)))[:_MOST_CITED]:
        for key in state.store.matching(prefix, 1):
            if entry := ENTRIES.get(state, key):
                yield "\n".join(line for line, _ in entry_lines(state, entry, state.latest, None))


def added(text: str, ours: Iterable[str]) -> tuple[list[Span], bool]:
    """Return what a text adds to all of `ours`, and whether that is all of it or was cut at the limit."""
    text = _blanked(text)
    known = [words for version in ours for line in _blanked(version).split("\n") if (words := _words(line))]
    present = set(map(_words, text.split("\n")))
    # Only a line that is gone can have been wrapped or changed. So "do not" is new, even if another line has it.
    gone = [words for words in known if words not in present]
    flowed = f" {' '.join(word for words in gone for word in words)} "
    seen, room, spans = {(), *known}, MOST_CHARACTERS, list[Span]()
    for line in re.finditer(".+", text):
        words = _words(line[0])
        if words in seen or f" {' '.join(words)} " in flowed:
            continue
        seen.add(words)
        if span := _new_part(line, words, gone):
            if len(spans) == _MOST_LINES or not room:
                return spans, False
            start, end = span
            spans.append([start, min(end, start + room)])
            if (room := room - (end - start)) < 0:
                return spans, False
    return spans, True


def quoted(text: str, spans: list[Span]) -> list[dict[str, str]]:
    """Give each span's `text`. If it was typed into one of our lines, `base` is the start of that line."""
    text, found = _blanked(text), []
    for start, end in spans:
        before, after = text[:start].rpartition("\n")[2], text[end:].partition("\n")[0]
        base = " ".join(re.findall(_WORD, before or after)[:8]) if end - start < MOST_CHARACTERS else ""
        if words := re.sub(r"^(?:[-*+>]|#+) ", "", " ".join(text[start:end].split())):
            found.append({"text": words} | ({"base": base} if base else {}))
    return found


def _new_part(line: re.Match[str], words: tuple[str, ...], gone: list[tuple[str, ...]]) -> Span | None:
    """The whole line, or if it is one of ours with words put in, those words. None if it only lost words."""
    head = tail = lost = 0
    for ours in (ours for ours in gone if ours[0] == words[0] or ours[-1] == words[-1]):
        first = _shared(ours, words)
        last = _shared(ours[first:][::-1], words[first:][::-1])
        if first + last > head + tail and first + last >= max(2, _LEAST_KEPT * len(ours)):
            head, tail, lost = first, last, len(ours) - first - last
    if head + tail == len(words):
        return None
    if lost:  # words that replace ours make no sense without the rest
        head = tail = 0
    places = [match.span() for match in re.finditer(_WORD, line[0])]
    start = places[head][0] if head else 0
    end = places[-tail - 1][1] if tail else len(line[0].rstrip())
    return [line.start() + start, line.start() + end]


def _shared(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    """Count the words with which both start."""
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _blanked(text: str) -> str:
    """Put spaces in place of attributions, footers, git's conflict markers and the numbers of list items."""
    return re.sub(_NOBODYS_WORDS, lambda match: re.sub(".", " ", match[0]), text)


def _words(line: str) -> tuple[str, ...]:
    return tuple(word.casefold() for word in re.findall(_WORD, line))
