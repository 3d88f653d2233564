"""Cuts a file into its sessions, in order, each with the date, author and branch that it states."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

from handoff_ledger.importers.parse.dates import WrittenDate, find_date
from handoff_ledger.importers.parse.outline import IMPLIED, Line, cells
from handoff_ledger.importers.parse.vocabulary import FAINT, cue, field_of, fold, is_only, name, split_remark
from handoff_ledger.importers.readers.freeform.blocks import (
    LABEL,
    TAG,
    Block,
    labelled,
    names_a_session,
    session_number,
)

# Where a date may stand, from the surest place to the least.
_UPDATED, _FIELD, _TITLE, _HEAD, _FOOT, _HEADING, _ELSEWHERE = range(7)
_BETWEEN_FIELDS = re.compile(r" [|·•｜] |(?<=[.。]) | (?=\*\*[^*]{1,30}(?::\*\*|\*\*:))")
_PLACEHOLDER = re.compile(r"\[.*\]|<.*>|\{.*\}")
_Key = TypeVar("_Key", int, str)


@dataclass
class Stated:
    written: WrittenDate | None = None
    is_labelled: bool = False
    """True if the date is given as the date of the whole, not just met in a heading."""
    author: str | None = None
    branch: str | None = None
    used: set[int] = field(default_factory=set)
    """The numbers of the lines that hold only one of these fields."""

    @property
    def date(self) -> str | None:
        return self.written.iso if self.written else None


def read_stated(blocks: list[Block]) -> Stated:
    """Read the date, author and branch that the blocks state. A date in running text is passed over."""
    stated = Stated()
    dates: list[tuple[int, WrittenDate, int | None]] = []
    in_head = True
    titles = 0
    last = max((line.number for block in blocks[-2:] for line in block.lines), default=0)
    for block in blocks:
        if block.title and block.level < LABEL and not block.is_field:
            titles += 1
            # A second title may have been put on top of the file's own.
            is_title = titles == 1 or (titles == 2 and not block.meaning and bool(cue("handoff", block.title)))
            in_head = in_head and (is_title or (titles <= 2 and not block.meaning))
            if (date := find_date(block.title)) and not cue("deadline", block.title):
                dates.append((_TITLE if is_title else _HEADING, date, None))
            if is_title or (in_head and date):
                stated.author = stated.author or _agent_in(block.title)
        for line, label, value, is_whole in _fields(block):
            kind = field_of(label)
            near_top = in_head or titles <= 2
            if kind == "author" and (near_top or line.number > last - 8) and (author := _author(value)):
                stated.author = stated.author or author
                stated.used.update([line.number] if is_whole and fold(value) == fold(stated.author) else [])
            elif kind == "branch" and not stated.branch and (branch := _branch(value)):
                stated.branch = branch
                stated.used.update([line.number] if is_whole and in_head and fold(value) == fold(branch) else [])
            elif kind in ("updated", "date") and (date := find_date(value)):
                rank = (_UPDATED if kind == "updated" else _FIELD) if near_top else _FOOT
                rank = _ELSEWHERE if rank == _FOOT and kind == "date" and line.number < last - 15 else rank
                dates.append((rank, date, line.number if is_whole and fold(value) == fold(date.written) else None))
        for line in block.content:
            if (in_head or line.number > last - 5) and not line.fenced and (date := _date_in_remark(line, in_head)):
                dates.append((_HEAD if in_head else _FOOT, date, None))
    if dates:
        rank, stated.written, number = min(dates, key=lambda one: (len(one[1].iso or "") == len("YYYY-MM"), one[0]))
        if rank == _HEADING:
            stated.written = max((one[1] for one in dates if one[0] == rank), key=lambda date: date.iso or "")
            number = None
        stated.is_labelled = rank < _HEADING
        stated.used.update([number] if number and stated.date else [])
    return stated


def _fields(block: Block) -> Iterator[tuple[Line, str, str, bool]]:
    """Each `label: value`, and whether it fills its line: in a heading, a tag, a table's row or a run of fields."""
    if block.title and block.level < LABEL:
        filled = [line for line in block.body if not line.is_break]
        if block.level == TAG and block.value:
            yield block.heading[0], block.title, block.value, True
        elif pair := labelled(block.title):
            yield block.heading[0], *pair, False
        elif filled and not filled[0].fenced and not labelled(filled[0].bare):
            yield filled[0], block.title, filled[0].bare, False
    for line in block.content:
        text = "" if line.fenced else line.bare[:600]
        if text.startswith("|"):
            row = [cell.strip(" *_:") for cell in cells(text)]
            if len(row) == 2 and not field_of(row[1]):
                yield line, row[0], row[1], False
        elif ":" in text or "：" in text:
            whole = labelled(text)
            pieces = [pair for piece in _BETWEEN_FIELDS.split(text) if (pair := labelled(piece))]
            if whole and len(pieces) <= 1:
                yield line, *whole, True
            yield from ((line, *pair, False) for pair in pieces if len(pieces) > 1 or pair != whole)


def _date_in_remark(line: Line, in_head: bool) -> WrittenDate | None:
    """`Last updated 2026-03-04.` with no colon, or a line that is little but a date."""
    text = line.bare[:400]
    date = find_date(text) if any(map(str.isdigit, text)) else None
    if not date or cue("deadline", text):
        return None
    before = fold(text).partition(fold(date.written))[0]
    lead = [word for word in before.split()[-4:] if word not in ("on", "at", "am", "le", "el", "em")]
    if any(field_of(" ".join(lead[start:])) in ("updated", "date") for start in range(len(lead))):
        return date
    is_signed = cue("handoff", before) or cue("session", before) or cue("entry", before)
    return date if in_head and (not before or (is_signed and len(before.split()) < 8)) else None


def _agent_in(title: str) -> str | None:
    """A known agent set apart in a title, as in `Session 2 (Codex)`. One that is merely named may be the reader."""
    pieces = re.split(r"[()（）\[\]—–|,]| - ", split_remark(title)[1])
    return next((fold(piece) for piece in pieces if is_only("agents", piece)), None)


def _author(value: str) -> str | None:
    if _PLACEHOLDER.fullmatch(value[:200].strip("*_` ")):
        return None
    found = name(re.split(r"[(（,;<→]| [-—–/] ", value[:200])[0])
    return found if found and len(found.split()) <= 4 and len(found) <= 40 and not found[0].isdigit() else None


def _branch(value: str) -> str | None:
    found = re.match(r"[*_`]*([\w][\w./#+-]{0,199})(`|[*]*\s*(?:$|[(（,—–|]|- ))", value)
    return found[1].rstrip(".") if found and name(found[1]) else None


@dataclass
class LoggedSession:
    blocks: list[Block]
    stated: Stated

    @property
    def title(self) -> str:
        return self.blocks[0].title or ""


def split_sessions(blocks: list[Block]) -> tuple[list[Block], list[LoggedSession]]:
    """What belongs to the whole file, and its sessions from oldest to newest: none, unless it has several."""
    starts = _starts(blocks)
    if len(starts) < 2:
        return blocks, []
    shared = blocks[: starts[0]]
    sessions = []
    for start, end in pairwise([*starts, len(blocks)]):
        own = blocks[start : start + _own_length(blocks[start:end])]
        sessions.append(LoggedSession(own, read_stated(own)))
        shared += blocks[start + len(own) : end]
    return shared, _oldest_first(sessions)


def _starts(blocks: list[Block]) -> list[int]:
    by_level: dict[int, list[int]] = defaultdict(list)
    above: list[Block] = []
    for place, block in enumerate(blocks):
        if not block.title or block.level == LABEL:
            continue
        while above and above[-1].level >= block.level:
            above.pop()
        if names_a_session(block.title):
            # Sessions listed under "What was done" are that section's text.
            if not (block.level < IMPLIED and any(_has_role(parent) for parent in above)):
                # A rule under a line makes a heading by chance, so its level says nothing.
                by_level[IMPLIED if len(block.heading) > 1 else block.level].append(place)
        else:
            above.append(block)
    for level in sorted(by_level):
        if len(starts := _distinct(blocks, by_level[level])) > 1:
            return starts
    return _repeated_titles(blocks)


def _has_role(block: Block) -> bool:
    meaning = block.meaning
    return block.level > 1 and meaning is not None and meaning.weight > FAINT and meaning.role != "state"


def _distinct(blocks: list[Block], places: list[int]) -> list[int]:
    """Leaves out a title with nothing under it, and a second heading for the session that is already open."""
    starts: list[int] = []
    number = None
    for place, end in pairwise([*places, len(blocks)]):
        block = blocks[place]
        own = session_number(block.title or "")
        if all(part.is_empty for part in blocks[place:end]) or (own is not None and own == number):
            continue
        if block.is_field and not cue("session", block.title or "") and starts and starts[-1] == place - 1:
            continue
        starts.append(place)
        number = own
    return starts


def _repeated_titles(blocks: list[Block]) -> list[int]:
    """Whole handoffs put one after another, each with its own date under a title that has none."""
    dated = [
        place - 1
        for place, block in enumerate(blocks)
        if place and block.is_field and field_of(block.title or "") == "date" and blocks[place - 1].level < LABEL
    ]
    return [place for place in dated if cue("handoff", title := blocks[place].title or "") or cue("session", title)]


def _own_length(blocks: list[Block]) -> int:
    """Count a session's blocks. A heading of its own rank ends it, unless its sections have that rank too."""
    first = blocks[0]
    if first.level in (TAG, IMPLIED) or len(first.heading) > 1:
        return len(blocks)
    filled = not first.is_empty
    for place, block in enumerate(blocks[1:], 1):
        if TAG < block.level <= first.level and len(block.heading) == 1 and not block.is_field:
            return place if filled and not names_a_session(block.title or "") else len(blocks)
        filled = filled or (block.level < LABEL and not block.is_field) or block.meaning is not None
    return len(blocks)


def _oldest_first(sessions: list[LoggedSession]) -> list[LoggedSession]:
    dates = [one.stated.date[:16] for one in sessions if one.stated.date]
    numbers = [number for one in sessions if (number := session_number(one.title)) is not None]
    # Numbers that start again each day order nothing; otherwise they are surer than dates, which models get wrong.
    counted = len(set(numbers)) > 0.8 * len(sessions)
    trend = (_trend(numbers) if counted else 0) or _trend(dates) or _trend(numbers)
    says_so = cue("newest", sessions[0].title) or cue("outdated", sessions[-1].title)
    ordered = sessions[::-1] if trend < 0 or (trend == 0 and says_so) else sessions
    if counted and len(numbers) == len(sessions):
        return sorted(ordered, key=lambda one: session_number(one.title) or 0)
    if not counted and len(dates) == len(sessions):
        return sorted(ordered, key=lambda one: (one.stated.date or "")[:10])
    return ordered


def _trend(keys: Sequence[_Key]) -> int:
    return sum((before < after) - (before > after) for before, after in pairwise(keys))
