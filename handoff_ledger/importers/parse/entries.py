"""Splits a section of a handshake into its entries, and gives each the stamp that belongs to it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from handoff_ledger.importers.found import State
from handoff_ledger.importers.parse.dates import find_date
from handoff_ledger.importers.parse.outline import BULLET, Line
from handoff_ledger.importers.parse.source import SourceFile, quoted
from handoff_ledger.importers.parse.vocabulary import STATE_MARKS, STATE_WORDS, is_nothing, name, role_of

_MARK = r"(?P<wrap>[*_`]{0,2})\\?\[(?P<inside>[^\[\]]{3,200}?)\\?\](?P=wrap)"
_LEADING = re.compile(_MARK + r"(?!\()(?::|\s[-–—](?=\s))?")
_TRAILING = re.compile(r"(?:\s[-–—]\s)?" + _MARK + r"\.?$")
_LONGEST = 220


@dataclass(frozen=True)
class Stamp:
    author: str | None = None
    date: str | None = None
    state: State = "reported"


def take_stamp(text: str, line: int, source: SourceFile) -> tuple[str, Stamp | None, bool]:
    """A line's text without its stamp, the stamp, and whether it stood first. One in mid-line is being quoted."""
    text = text.strip()
    if (match := _LEADING.match(text)) and (stamp := _read(match["inside"], line, source)):
        return text[match.end() :].strip(), stamp, True
    match = _TRAILING.search(text, max(0, len(text) - _LONGEST))
    if match and (stamp := _read(match["inside"], line, source)):
        return text[: match.start()].strip(), stamp, False
    return text, None, False


def _read(inside: str, line: int, source: SourceFile) -> Stamp | None:
    if re.match(r"(?i)origin\s*:\s*(?:◌|\?|unknown|.{0,8}needs attribution)", inside):
        return Stamp()
    parts = [part.strip(" \t\\\u00a0") for part in re.split(r"[|｜]", inside)]
    if len(parts) < 2:
        return None
    state = next((part for part in parts if _state(part) or part.startswith(("Σ", "σ"))), None)
    # A name can hold a date, as a model's does, so the place after the name is tried first.
    date = next((part for part in parts[1:] + parts[:1] if part != state and find_date(part)), None)
    if state is None and date is None:
        return None
    author, *rest = [part for part in parts if part not in (state, date)] or [""]
    if date is None and rest:
        date = rest.pop(0)
    for part in [*rest, *([state] if state and not _state(state) else [])]:
        if part:
            source.warn(f"{quoted(part)} in the mark is not a known state and has no effect.", line)
    return Stamp(name(author), source.date(date or "", line), _state(state or "") or "reported")


def _state(part: str) -> State | None:
    marked = next((state for mark, state in STATE_MARKS.items() if mark in part), None)
    return marked or role_of(re.sub(r"^[Σσ]\.?\S?\s", "", part), STATE_WORDS)


@dataclass
class Paragraph:
    """A paragraph or an item, with what is nested in it."""

    line: int
    lines: list[Line] = field(default_factory=list)
    stamp: Stamp | None = None
    is_item: bool = False
    follows_break: bool = False

    @property
    def text(self) -> str:
        return unwrapped(self.lines)


def unwrapped(lines: Sequence[Line]) -> str:
    """The text with wrapped lines joined again. Code, nested items and table rows keep lines of their own."""
    pieces = []
    after_block = False
    for line in lines:
        is_block = line.fenced or line.text.lstrip().startswith("|")
        if is_block or BULLET.match(line.text):
            pieces += ["\n", line.text.rstrip()]
        elif not line.is_break:
            pieces += ["\n" if after_block else " ", line.text.strip()]
        after_block = is_block
    return "".join(pieces).strip()


def split_entries(lines: Sequence[Line], source: SourceFile) -> list[Paragraph]:
    entries = list(_paragraphs_and_items(lines, source))
    _hand_out_lone_stamps(entries)
    return [entry for entry in entries if entry.lines]


def split_records(lines: Sequence[Line], opens: Callable[[Line], bool]) -> tuple[list[Line], list[list[Line]]]:
    """For sections whose entries have an opening line: the lines above the first, and each entry's lines."""
    groups: list[list[Line]] = [[]]
    for line in lines:
        if not line.fenced and opens(line):
            groups.append([])
        groups[-1].append(line)
    return groups[0], groups[1:]


def split_items(lines: Sequence[Line], opens: Callable[[Line], bool]) -> tuple[str, ...]:
    """The text above a list and each item's text, without bullets and without those that say "none"."""
    first, listed = split_records(lines, opens)
    groups = [first, *([Line(item[0].number, item[0].bare), *item[1:]] for item in listed)]
    return tuple(text for group in groups if not is_nothing(text := unwrapped(group)))


def _paragraphs_and_items(lines: Sequence[Line], source: SourceFile) -> Iterator[Paragraph]:
    """Yield each paragraph and item. A stamp on a line of its own comes out as an entry without lines."""
    entry: Paragraph | None = None
    indent, closed, after_break = 0, False, True
    for line in lines:
        if line.is_break:
            after_break = True
            continue
        if line.fenced:
            if entry is None or not entry.lines:
                entry = Paragraph(line.number, follows_break=after_break)
                yield entry
            entry.lines.append(line)
            after_break = False
            continue
        bare, is_item = line.bare, bool(BULLET.match(line.text))
        text, stamp, leads = take_stamp(bare, line.number, source)
        if not text and not stamp:
            continue
        expanded = line.text.expandtabs(4)
        depth = len(expanded) - len(expanded.lstrip())
        nested = entry is not None and entry.is_item and depth >= indent + 2
        if entry is None or not entry.lines or not text or (stamp and (entry.stamp or leads or is_item)):
            continues = False
        else:
            continues = nested or not (is_item or after_break or closed)
        if entry is None or not continues:
            entry, indent = Paragraph(line.number, is_item=is_item, follows_break=after_break), depth
            yield entry
        if text:
            entry.lines.append(Line(line.number, line.text if continues and is_item else text))
        entry.stamp = entry.stamp or stamp
        closed, after_break = stamp is not None and not leads, False


def _hand_out_lone_stamps(entries: list[Paragraph]) -> None:
    """A lone stamp belongs to the text that it touches; touching both or neither, it follows the section's habit."""
    stamps_trail = bool(entries) and bool(entries[0].lines) and not entries[-1].lines
    for place, lone in enumerate(entries):
        if lone.lines:
            continue
        above = entries[place - 1] if place and entries[place - 1].stamp is None else None
        below = entries[place + 1] if place + 1 < len(entries) and entries[place + 1].stamp is None else None
        if above and below:
            goes_up = stamps_trail if lone.follows_break == below.follows_break else below.follows_break
        else:
            goes_up = above is not None
        if above and goes_up:
            above.stamp = lone.stamp
        elif below:
            below.stamp = lone.stamp
            # Above a list, or above the words that lead into one, it signs every item that has no stamp of its own.
            if below.is_item or re.search(r"[:：]\W{0,2}$", below.lines[-1].text[-3:]):
                for later in range(place + 2, len(entries)):
                    if not entries[later].is_item or entries[later].stamp:
                        break
                    entries[later].stamp = lone.stamp
