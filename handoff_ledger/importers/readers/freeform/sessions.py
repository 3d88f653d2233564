"""Cutting a file into the sessions that it holds, and putting them in order."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

from handoff_ledger.importers.parse.outline import IMPLIED
from handoff_ledger.importers.parse.vocabulary import FAINT, cue, field_of
from handoff_ledger.importers.readers.freeform.blocks import LABEL, TAG, Block, names_a_session, session_number
from handoff_ledger.importers.readers.freeform.stated import Stated, read_stated

_Key = TypeVar("_Key", int, str)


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
    """A heading of the session's own rank ends it, unless its sections have that rank too."""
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
