"""A section of decisions as single decisions: one to an item, a table's row, a subheading or a paragraph."""

import re

from handoff_ledger.importers.found import FoundDecision
from handoff_ledger.importers.parse.outline import BULLET, Line, cells, text_of
from handoff_ledger.importers.parse.vocabulary import VOCABULARY, cue, is_nothing
from handoff_ledger.importers.readers.freeform.parts import Passage

_WORDS = [word.strip() for word in re.split("[,\n]", VOCABULARY["cues"]["because"]) if word.strip()]
# "Since" and "why" have other uses, so they count only as labels.
_LINKS = "|".join(word for word in _WORDS if word not in ("since", "why", "reason", "rationale", "grund", "原因"))
_BECAUSE = re.compile(
    rf"(?:(?<!\w)(?:{'|'.join(_WORDS)})[*_]{{0,2}}[:：][*_]{{0,2}}|(?<!\w)(?:{_LINKS})(?:\b(?! of\b)|(?<=[为為])))",
    re.I,
)
_TABLE_RULE = re.compile(r"[\s|:-]+")


def read_decisions(part: Passage, author: str | None, date: str | None) -> tuple[list[FoundDecision], list[Line]]:
    """The decisions, and the lines that are none: a table's head, or a note that there are no decisions."""
    block = part.opening
    lines = [Line(block.heading[0].number, block.value), *part.lines] if block.value else part.lines
    decisions = []
    rest: list[Line] = []
    columns: list[str] = []
    for item in _items(lines):
        first = item[0]
        text = text_of([Line(0, first.bare.lstrip("# ")), *item[1:]])
        because = ""
        if first.text.lstrip().startswith("|") and not first.fenced:
            row = [cell.replace("|", "\\|") for cell in cells(first.text)]  # the cells are joined by bars again
            if len(item) > 1:
                columns = row
                rest += item
                continue
            why = next((place for place, column in enumerate(columns) if cue("because", column)), None)
            because = row.pop(why) if why and why < len(row) else ""
            text = " | ".join(row)
        elif (link := _BECAUSE.search(text)) and link.start() > 3 and text[link.end() :].strip():
            text, because = text[: link.start()].rstrip(" \n,，、;—–-"), text[link.end() :].strip()
            if text.endswith(("(", "（")):
                text, because = text[:-1].rstrip(), re.sub(r"[)）](?=[.。]?$)", "", because)
            text = text.removesuffix("**").rstrip(" \n-") if text.count("**") % 2 else text
        if is_nothing(text):
            rest += item
        else:
            decisions.append(
                FoundDecision(line=first.number, author=author, date=date, text=text, because=because or None)
            )
    return decisions, rest


def _items(lines: list[Line]) -> list[list[Line]]:
    filled = [line for line in lines if not line.is_break]
    margin = min((line.indent for line in filled), default=0)
    items: list[list[Line]] = []
    for line in filled:
        text = line.text[margin:]
        opening, previous = (items[-1][0].text.lstrip(), items[-1][-1]) if items else ("", line)
        if not items or line.fenced:
            starts = not items
        elif text.startswith("|"):
            starts = not _TABLE_RULE.fullmatch(text)
        elif text.startswith("#") or opening.startswith("|"):
            starts = True
        elif opening.startswith("#") or text[0].isspace():
            starts = False
        else:
            starts = BULLET.match(text) is not None or line.number > previous.number + 1
        if starts:
            items.append([])
        items[-1].append(line)
    return items
