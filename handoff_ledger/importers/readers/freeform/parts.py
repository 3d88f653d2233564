"""Sorts one session's blocks into goal, state, next step, decisions and the rest. Every line ends up somewhere."""

import re
from dataclasses import dataclass, field

from handoff_ledger.importers.found import FoundDecision, FoundText
from handoff_ledger.importers.parse.outline import BULLET, IMPLIED, Line, cells, text_of
from handoff_ledger.importers.parse.vocabulary import (
    FAINT,
    LIKELY,
    SURE,
    VOCABULARY,
    cue,
    fold,
    is_nothing,
    meaning_of,
    opens_with,
    split_remark,
)
from handoff_ledger.importers.readers.freeform.blocks import LABEL, TAG, Block, labelled, names_a_session

_UNTICKED = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)]) \[ \] ")


@dataclass
class Passage:
    """A block, with the blocks that belong under it."""

    opening: Block
    role: str | None
    weight: int
    lines: list[Line] = field(default_factory=list)
    is_title: bool = False
    filled: bool = False

    @property
    def says_more(self) -> bool:
        """True if the heading does more than name the role: it has a remark, a figure, code or many words."""
        title = (self.opening.title or "").lstrip("0123456789.) ")
        is_long = len(fold(title).split()) > 4
        return is_long or self.weight == FAINT or bool(split_remark(title)[1] or re.search(r"[\d`]", title))

    def text(self, titled: bool = False) -> str:
        """The passage's text, without a heading that only names its role."""
        block, title = self.opening, self.opening.title or ""
        if self.role and block.heading and (titled or self.says_more):
            return text_of([Line(0, block.heading[0].text.strip() or title), *self.lines])
        return text_of([Line(0, block.value), *self.lines])


def read_parts(blocks: list[Block], used: set[int]) -> list[Passage]:
    """Group the blocks into passages, leaving out the lines that were `used` as fields."""
    parts: list[Passage] = []
    above: list[Passage] = []
    has_title = False
    for block in blocks:
        body = [line for line in block.body if line.number not in used]
        if block.heading and block.heading[0].number in used:
            block = Block(None, block.level, [], body)
        while above and not _encloses(above[-1], block):
            above.pop()
        parent = above[-1] if above else None
        meaning = block.meaning
        if parent and not _breaks_out(block, parent):
            parent.lines += block.heading + body
            parent.filled = parent.filled or not block.is_empty
            continue
        part = Passage(block, meaning.role if meaning else None, meaning.weight if meaning else 0, body)
        part.filled = not block.is_empty
        if block.title and TAG < block.level < LABEL:
            names_file = _is_a_name(block) or (block.level == 1 and not any(one.is_title for one in parts[-3:]))
            if names_a_session(block.title) or (not has_title and names_file and (not meaning or len(blocks) > 1)):
                _make_title(part)
            has_title = has_title or (part.is_title and part.filled) or meaning is not None
        if block.level == LABEL and not part.role:
            if parts and not parts[-1].role:
                parts[-1].lines += block.heading + body
                continue
            part = Passage(Block(None, LABEL, []), None, 0, block.heading + body)
        parts.append(part)
        if part.role and not part.is_title:
            above.append(part)
    return parts


def _is_a_name(block: Block) -> bool:
    """Whether a heading names the file. `Next steps` may, but below the top level it is a section."""
    is_section = block.meaning is not None and block.meaning.weight == SURE
    return not is_section and cue("handoff", block.title or "") is not None


def _make_title(part: Passage) -> None:
    """Make a passage the file's title, as `# Next session` is. Only a list right under it is a next step."""
    first = next((line for line in part.lines if not line.is_break), None)
    is_list = first is not None and BULLET.match(first.text) is not None
    if part.role == "next" and part.weight < SURE and not is_list:
        part.weight = FAINT
    if not first or (part.role != "next" and (cue("handoff", part.opening.title or "") or not part.role)):
        part.role = None
    part.is_title = True


def _encloses(part: Passage, block: Block) -> bool:
    opening, meaning = part.opening, block.meaning
    if opening.level == TAG:
        return block.level != TAG or (block.title is not None and meaning is None)
    if opening.level == LABEL:
        return block.level == LABEL and not opening.value and not meaning and not block.is_field
    if block.level == LABEL:
        is_sibling = opening.level == IMPLIED and meaning is not None and part.filled
        is_quieter = (opening.title or "").isupper() and not (block.title or "").isupper()
        return not is_sibling or (part.role == "next" and is_quieter)
    if block.level != opening.level:
        return block.level > opening.level
    title = block.title or ""
    if names_a_session(title) or (meaning and meaning.weight > FAINT):
        return False
    is_step = block.level == IMPLIED and (title[:1].isdigit() or opens_with("step", title))
    return not part.filled or is_step


def _breaks_out(block: Block, parent: Passage) -> bool:
    """Whether a block has a role of its own, although it stands under a heading that has one."""
    meaning = block.meaning
    if not meaning or meaning.weight == FAINT:
        return False
    if parent.weight == FAINT and block.level < IMPLIED:
        return meaning.role == "next" or parent.role != "next"
    if meaning.role == parent.role or parent.role == "next":
        return False
    if block.level >= IMPLIED:
        return meaning.role == "next" and meaning.weight == SURE
    return meaning.role == "next" or (parent.opening.level != TAG and parent.role in ("state", "goal"))


def gather(parts: list[Passage]) -> tuple[dict[str, list[Passage]], list[FoundText]]:
    """The parts by role, and the text that has none. A faint cue gives the next step only where nothing else does."""
    has_next = any(part.role == "next" and part.weight >= LIKELY and part.text() for part in parts)
    roles: dict[str, list[Passage]] = {}
    other = []
    for part in parts:
        text = part.text()
        if part.role and text and not (part.role == "next" and part.weight == FAINT and has_next):
            roles.setdefault(part.role, []).append(part)
        elif (text := text_of([Line(0, part.opening.value), *part.lines])) or part.opening.title:
            other.append(FoundText(title=part.opening.title, text=text))
    roles.get("next", []).sort(key=lambda part: -part.weight)
    return roles, other


def joined(parts: list[Passage]) -> str | None:
    return "\n\n".join(part.text(titled=place > 0) for place, part in enumerate(parts)) or None


def next_in_passing(blocks: list[Block]) -> str | None:
    """For a handoff with no section for it: an item such as `- Next: …` wherever it stands, or else unticked boxes."""
    lines = [line for block in blocks for line in block.lines if not line.fenced]
    found: list[Line] = []
    depth = None
    for line in lines:
        pair = labelled(line.bare.strip("| ").replace(" | ", ": ", 1))
        meaning = meaning_of(pair[0]) if pair and len(fold(pair[0]).split()) <= 5 else None
        if meaning and meaning.role == "next" and meaning.weight > FAINT:
            # The items of a label that is no item itself need no indent.
            depth = line.indent if BULLET.match(line.text) or (pair and pair[1]) else line.indent - 1
            found.append(line)
        elif depth is not None and line.indent > depth and (line.indent or BULLET.match(line.text)):
            found.append(line)
        elif not line.is_break:
            depth = None
    return text_of(found or [line for line in lines if _UNTICKED.match(line.text)]) or None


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
            decisions.append(FoundDecision(author=author, date=date, text=text, because=because or None))
    return decisions, rest


def _items(lines: list[Line]) -> list[list[Line]]:
    """Split lines into list items, table rows, subheadings and paragraphs."""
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
