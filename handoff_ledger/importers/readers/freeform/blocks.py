"""A file as a flat run of blocks, each opened by a heading, a tag, a line that stands out or a label."""

import re
from functools import cached_property, lru_cache

from handoff_ledger.importers.parse.dates import find_date
from handoff_ledger.importers.parse.outline import BULLET, IMPLIED, Line, Outline, Section
from handoff_ledger.importers.parse.vocabulary import FAINT, Meaning, cue, field_of, fold, meaning_of, opens_with

# A tag ranks above every heading, and a label below.
TAG = 0
LABEL = IMPLIED + 1

_TAG = re.compile(r"\s{0,8}<(?P<name>[^\W\d][\w -]{1,40})(?: [\w-]+=[^<>]{0,200})?>(?P<rest>.*)")
_CLOSING = re.compile(r"</([\w -]{2,41})>\s*$")
_LABELLED = re.compile(r"(?P<label>[^:：`|]{1,70}?)[*_]{0,2} ?(?:：|::?(?=[\s*_]|$))(?:[*_]{1,2}(?=\s|$)|\*\*)?\s*")
_HTML = {"details", "summary", "div", "table", "span", "code", "pre", "center", "strong", "figure", "sub", "tr", "td"}


class Block(Section):
    """A section of a free-form file, whose role is judged by the cues in its title."""

    @cached_property
    def meaning(self) -> Meaning | None:
        if not self.title or self.is_field:
            return None
        found = meaning_of(self.title)
        # Any sentence may hold a colon, so a label has to be short and plain.
        if found and self.level == LABEL and self.value and len(fold(self.title).split()) > 2 * found.weight:
            return None
        return found

    @cached_property
    def is_field(self) -> bool:
        label, value = (self.title or "", self.value) if self.value else labelled(self.title or "") or ("", "")
        kind = field_of(label)
        return bool(kind and value and (kind in ("author", "branch") or find_date(value)))

    @property
    def content(self) -> list[Line]:
        """The body, and a label's own line, since that holds its value."""
        return self.lines if self.level == LABEL else self.body


@lru_cache(8192)
def labelled(text: str) -> tuple[str, str] | None:
    """The halves of `Label: value`, in any script and with any emphasis."""
    match = _LABELLED.match(text)
    return (match["label"].strip(" *_"), text[match.end() :].strip()) if match and fold(match["label"]) else None


def session_number(title: str) -> int | None:
    found = cue("session", title)
    number = re.match(r" (?:no |nr )?(\d{1,3})\b", found.string[found.end() :]) if found else None
    return int(number[1]) if number else None


@lru_cache(8192)
def names_a_session(title: str) -> bool:
    """True of `Session 3`, `Update 04.03.2026` and `2026-03-04: the parser`."""
    meaning = meaning_of(title)
    words = fold(title)
    date = find_date(title)
    date = date if date and len(date.iso or "YYYY-MM-DD") > len("YYYY-MM") else None
    if date and words.startswith(fold(date.written)):
        return True
    if opens_with("ending", title) or (meaning and meaning.role == "next" and meaning.weight > FAINT):
        return False
    word = cue("session", title) or cue("entry", title)
    if not word or len(words[: word.start()].split()) > 2 or (not date and session_number(title) is None):
        return False
    return not meaning or word.start() == 0 or meaning.role in ("state", "next") or bool(cue("newest", title))


def read_blocks(outline: Outline) -> list[Block]:
    lines = outline.lines
    headings = {section.heading[0].number: section for section in outline.sections if section.heading}
    closed = {found[1].lower() for line in lines if not line.fenced and (found := _closing(line))} - _HTML
    shouts = not any(character.islower() for line in lines[:200] for character in line.text[:200])
    blocks = [Block(None, LABEL, [])]
    open_tags: list[str] = []
    place = 0
    while place < len(lines):
        line, height = lines[place], 1
        tag = None if line.fenced else _TAG.match(line.text)
        tag = tag if tag and tag["name"].lower() in closed else None
        if tag:
            open_tags.append(tag["name"].lower())
        closing = None if line.fenced or not open_tags else _closing(line)
        closing = closing if closing and closing[1].lower() == open_tags[-1] else None
        text = line.text[: closing.start()] if closing else line.text
        if tag:
            title, value = tag["name"].replace("_", " "), text[tag.start("rest") :].strip()
            opening = Line(line.number, text if value or "=" in text else "")
            blocks.append(Block(title, TAG, [opening], value=value))
        elif closing:
            blocks[-1].body.append(Line(line.number, text))
        elif (section := headings.get(line.number)) and section.level < IMPLIED:
            blocks.append(Block(section.title, section.level, section.heading))
            height = len(section.heading)
        elif block := _implied(lines, place, shouts):
            blocks.append(block)
        else:
            blocks[-1].body.append(line)
        if closing:
            open_tags.pop()
            blocks.append(Block(None, TAG, []))
        place += height
    return [block for block in blocks if block.title or block.level == TAG or not block.is_empty]


def _closing(line: Line) -> re.Match[str] | None:
    return _CLOSING.search(line.text, max(0, len(line.text) - 80))


def _is_rule(lines: list[Line], place: int) -> bool:
    return 0 <= place < len(lines) and lines[place].is_break and lines[place].text.startswith(tuple("-=─━═_"))


def _implied(lines: list[Line], place: int, shouts: bool) -> Block | None:
    """The block that a line opens by standing out. In a file that `shouts`, all in capitals, they mark nothing."""
    line = lines[place]
    text = line.text.rstrip().removeprefix("> ")
    if line.fenced or line.is_break or not text or text.startswith(("  ", "\t", "|", "<")) or BULLET.match(text):
        return None
    title = text.strip(" *_=#-─━═[]【】:：")
    pair = labelled(text)
    if len(text) <= 140 and fold(title):
        bold = text[:2] in ("**", "__") and text.rstrip(":：").endswith(text[:2]) and text[:2] not in title
        framed = (text[0] in "=#[【─━═" and text[-1] != ")") or text.startswith("--")
        ruled = _is_rule(lines, place + 1)
        sentence = text.endswith((".", "。", ",", "!"))
        capitals = title.isupper() and not shouts and not sentence
        if not sentence and names_a_session(title):
            alone = place == 0 or lines[place - 1].is_break
            if bold or framed or ruled or _is_rule(lines, place - 1) or (alone and not (pair and field_of(pair[0]))):
                return Block(title, IMPLIED, [line])
        if bold:
            return Block(title, IMPLIED, [line])
        if not (pair and pair[1]):
            meaning = meaning_of(title)
            short = len(fold(title).split()) <= 6 and len(title) <= 60 and not sentence
            colon = text.rstrip("*_").endswith((":", "："))
            if meaning and short and (framed or ruled or capitals or (colon and meaning.weight > FAINT)):
                return Block(title, IMPLIED, [line])
            if short and (framed or (ruled and _is_rule(lines, place - 1)) or (capitals and (colon or ruled))):
                return Block(title, IMPLIED, [line])
            if meaning and meaning.weight > FAINT and short and _heads_a_list(lines, place):
                return Block(title, IMPLIED, [line])
    return Block(pair[0], LABEL, [line], value=pair[1]) if pair else None


def _heads_a_list(lines: list[Line], place: int) -> bool:
    following = next((line for line in lines[place + 1 : place + 4] if not line.is_break), None)
    is_brief = len(fold(lines[place].text).split()) <= 3 and (place == 0 or lines[place - 1].is_break)
    return is_brief and following is not None and BULLET.match(following.text) is not None
