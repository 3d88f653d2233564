"""Reads the sections of a handshake that have a form of their own: the roster, the decisions and the gaps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from handoff_ledger.importers.found import FoundAgent, FoundAlternative, FoundDecision, FoundGap
from handoff_ledger.importers.parse.dates import find_date
from handoff_ledger.importers.parse.entries import Stamp, split_entries, split_items, take_stamp, unwrapped
from handoff_ledger.importers.parse.outline import BULLET, Line, cells, is_table_rule
from handoff_ledger.importers.parse.source import SourceFile, quoted
from handoff_ledger.importers.parse.vocabulary import DECISION_LABELS, ROSTER_COLUMNS, is_nothing, name, names, role_of

_USUAL_COLUMNS = ("name", "role", "engine", "last_active")
_ITEM = re.compile(r"[*`@]{0,3}(?P<name>[\w.-]{1,40})[*`]{0,2}(?::\*{0,2}|\s[-–—|])\s(?P<rest>.+)")
_MARK = re.compile(r"(?i)(?:◌ ?)?[*_`]{0,2}\[GAP\b(?P<note>[^\[\]]{0,160})\][*_`]{0,2}(?: ?◌)?:?")


def read_roster(lines: Sequence[Line], source: SourceFile) -> tuple[list[FoundAgent], list[Line]]:
    """The agents, and the lines that say something else."""
    agents: list[FoundAgent] = []
    rest: list[Line] = []
    header: list[str] = []
    signed = Stamp()
    for line in lines:
        if line.fenced or line.is_break:
            rest.append(line)
            continue
        text, stamp, _ = take_stamp(line.bare, line.number, source)
        row = cells(text)
        values: dict[str, str] = {}
        if stamp and not text:
            signed = stamp
        elif is_table_rule(text):
            continue
        elif len(row) > 1 and "name" in (role_of(cell, ROSTER_COLUMNS) for cell in row):
            header = row
            continue
        elif len(row) > 1 and header:
            values, extra = _by_column(header, row)
            if extra and values.get("name"):
                rest.append(Line(line.number, f"- {values['name']}: {'; '.join(extra)}"))
        elif BULLET.match(line.text) and (item := _ITEM.fullmatch(text)):
            values = _by_position(item["name"], item["rest"])
        if agent := name(values.get("name", "")):
            by = stamp or signed
            agents.append(
                FoundAgent(
                    author=by.author,
                    date=by.date,
                    name=agent,
                    role=values.get("role"),
                    engine=values.get("engine"),
                    last_active=source.date(values.get("last_active", ""), line.number),
                )
            )
        else:
            rest.append(line)
    return agents, rest


def _by_column(header: list[str], row: list[str]) -> tuple[dict[str, str], list[str]]:
    values: dict[str, str] = {}
    extra = []
    for place, cell in enumerate(row):
        title = header[place] if place < len(header) else ""
        column = role_of(title, ROSTER_COLUMNS)
        if column and column not in values and not is_nothing(cell):
            values[column] = cell
        elif not is_nothing(cell):
            extra.append(f"{title} {cell}".strip())
    return values, extra


def _by_position(agent: str, rest: str) -> dict[str, str]:
    """`claude — back end — Claude Code — 2026-03-06`. With no such fields the item is a remark, not an agent."""
    parts = [part.strip() for part in re.split(r"\s[-–—|·]\s|;", rest)]
    last_active = {"last_active": parts.pop()} if len(parts) > 1 and find_date(parts[-1]) else {}
    if len(parts) > 2 or (len(parts) == 1 and not last_active):
        return {}
    return dict(zip(_USUAL_COLUMNS, [agent, *parts], strict=False)) | last_active


@dataclass
class _Draft:
    line: int
    stamp: Stamp | None
    parts: list[tuple[str, list[Line]]] = field(default_factory=list)

    def texts(self, label: str) -> list[str]:
        return [text for part, lines in self.parts if part == label and not is_nothing(text := unwrapped(lines))]

    def lines(self, label: str) -> list[Line]:
        return [line for part, lines in self.parts if part == label for line in lines]


def read_decisions(lines: Sequence[Line], source: SourceFile) -> tuple[list[FoundDecision], list[Line]]:
    """The decisions, and the lines that belong to none."""
    drafts: list[_Draft] = []
    stray: list[Line] = []
    filled = [line for line in lines if not line.is_break]
    waiting: Stamp | None = None
    for place, line in enumerate(filled):
        text, stamp, _ = (line.text, None, False) if line.fenced else take_stamp(line.bare, line.number, source)
        label, value = _part(Line(line.number, text, line.fenced))
        if label == "decision":
            drafts.append(_Draft(line.number, waiting))
            waiting = None
        if stamp and not text:
            following = filled[place + 1] if place + 1 < len(filled) else None
            ends_last = bool(drafts) and drafts[-1].stamp is None and filled[place - 1].number == line.number - 1
            if following and _part(following)[0] == "decision" and not ends_last:
                waiting = stamp
                continue
        if not drafts:
            stray.append(line)
            continue
        draft = drafts[-1]
        draft.stamp = draft.stamp or stamp
        if label:
            draft.parts.append((label, [Line(line.number, value)] if value else []))
        elif text:
            last, held = draft.parts[-1]
            is_full = last in ("date", "witness") and held and not BULLET.match(held[-1].text)
            (stray if is_full else held).append(Line(line.number, text) if stamp else line)
    for draft in drafts:
        if not draft.texts("decision"):
            stray += [line for _, held in draft.parts for line in held]
    return [_decision(draft, source) for draft in drafts if draft.texts("decision")], stray


def _part(line: Line) -> tuple[str | None, str]:
    pair = Line(line.number, line.text.lstrip("# "), line.fenced).labelled()
    return (role_of(pair[0], DECISION_LABELS), pair[1]) if pair else (None, "")


def _decision(draft: _Draft, source: SourceFile) -> FoundDecision:
    stamp = draft.stamp or Stamp()
    text, because = draft.texts("decision")[0], "\n".join(draft.texts("because"))
    if not because:
        source.warn(f"The decision {quoted(text)} gives no reason.", draft.line)
    dates = draft.lines("date")
    return FoundDecision(
        author=stamp.author,
        date=(source.date(dates[0].text, dates[0].number) if dates else None) or stamp.date,
        text=text,
        because=because or None,
        rejected=tuple(one for label, lines in draft.parts if label == "rejected" for one in _alternatives(lines)),
        witnesses=names("\n".join(line.bare for line in draft.lines("witness"))),
    )


def _alternatives(lines: list[Line]) -> list[FoundAlternative]:
    texts = split_items(lines, lambda line: bool(BULLET.match(line.text)))
    halves = (re.split(r"—|\s(?:–|--?)\s", text, maxsplit=1) for text in texts)
    return [FoundAlternative(option=option.strip(), why="".join(why).strip() or None) for option, *why in halves]


def read_gaps(lines: Sequence[Line], source: SourceFile) -> list[FoundGap]:
    """Every entry of the section is a gap; the mark only says who might fill it."""
    gaps: list[FoundGap] = []
    waits_for_text = False
    for entry in split_entries([part for line in lines for part in _set_apart(line)], source):
        stamp = entry.stamp or Stamp()
        text, recover_from = entry.text, None
        if mark := _MARK.search(text):
            text = f"{text[: mark.start()].strip()} {text[mark.end() :].strip()}".strip()
            if who := re.search(r"(?i)\bfrom\b(.*)", mark["note"]):
                recover_from = name(who[1])
        if waits_for_text and not mark:
            last = gaps[-1]
            gaps[-1] = replace(last, text=text, author=last.author or stamp.author, date=last.date or stamp.date)
        elif mark or not is_nothing(text):
            gap = FoundGap(author=stamp.author, date=stamp.date, text=text or entry.text, recover_from=recover_from)
            gaps.append(gap)
        waits_for_text = bool(mark) and not text
    return gaps


def _set_apart(line: Line) -> list[Line]:
    """Put a blank line before a gap's mark, so that it always opens a new entry."""
    return [Line(line.number, ""), line] if not line.fenced and _MARK.match(line.bare) else [line]
