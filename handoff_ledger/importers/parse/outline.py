"""A Markdown file as front matter and a flat run of sections. Nothing inside a fence is a heading.

markdown-it finds the fences and the real headings. On top of that come the headings that people only imply: a bold
line, an underline with no blank line above its text, a bare `NEXT STEPS:`.
"""

import re
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt

# The level of a heading that is only a bold or bare line: below every real one.
IMPLIED = 7

BULLET = re.compile(r"\s*(?:[-*+–—]\s+|[•◦▪▫‣●○■·・]\s*|\(?\d{1,3}(?:[.)]\s+|[．）、]\s*))(?:\[[ xX]\]\s+)?")
_RULE = re.compile(r" {0,3}(?:[-=_*─━═] ?){3,}+\s*")
_UNDERLINE = re.compile(r" {0,3}(?:(=){2,}+|-{2,}+)\s*")
_BOLD = re.compile(r"(\*\*|__)((?:(?!\1).){1,120})\1:?\s*")
_CONFLICT = re.compile(r"(?:<{7}|>{7}|\|{7})(?: .*)?")
_LABEL = re.compile(r"[*_`]{0,2}(?P<label>[^\W\d][\w '’-]{0,39}?)[*_`]{0,2} ?[:：]{1,2}(?:\*\*|__|[*_](?=\s))?\s*")
_YAML_KEY = re.compile(r"""\s*["']?[\w -]{1,40}["']?:(?:\s|$)""")

# Link definitions and HTML would swallow the lines after them, and inline markup is of no use here.
_MARKDOWN = MarkdownIt("commonmark").disable(["inline", "text_join", "reference", "html_block"])
# An unindented line after a blank one ends every open block but a fence.
_FRESH_START = re.compile(r"(?<=\n\n)(?=\S)")
_LONGEST_REMEMBERED = 4096

Heading = tuple[str, int, int]
"""Its title, level and number of lines."""


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    text: str
    fenced: bool = False

    @property
    def is_break(self) -> bool:
        """True of a blank line, a ruled line or a merge conflict's marker."""
        text = self.text
        return not self.fenced and bool(not text.strip() or _RULE.fullmatch(text) or _CONFLICT.fullmatch(text))

    @property
    def bare(self) -> str:
        """The text without its bullet or quotation mark."""
        text = self.text.strip().removeprefix("> ")
        return text[bullet.end() :] if (bullet := BULLET.match(text)) else text

    def labelled(self) -> tuple[str, str] | None:
        """The two halves of `Label: value`, be the label bold, in a bullet or followed by `::`."""
        bare = self.bare
        match = None if self.fenced else _LABEL.match(bare)
        return (match["label"], bare[match.end() :]) if match else None


@dataclass(frozen=True)
class Section:
    title: str | None
    """None for what stands above the first heading."""
    level: int
    heading: tuple[Line, ...]
    body: tuple[Line, ...]


@dataclass(frozen=True)
class Outline:
    front_matter: tuple[Line, ...]
    sections: tuple[Section, ...]
    has_conflict: bool


def text_of(lines: Iterable[Line]) -> str:
    """The lines as written, less the blank and ruled ones at either end and any merge conflict's markers."""
    kept = [line for line in lines if line.fenced or not _CONFLICT.fullmatch(line.text)]
    filled = [place for place, line in enumerate(kept) if not line.is_break]
    if not filled:
        return ""
    return textwrap.dedent("\n".join(line.text.rstrip() for line in kept[filled[0] : filled[-1] + 1]))


def read_outline(text: str, is_known_title: Callable[[str], bool]) -> Outline:
    """`is_known_title` settles the lines that might be a heading and might be text."""
    texts = text.split("\n")
    if "```" in text or "~~~" in text:
        _blank_outer_fence(texts)
    has_conflict = "<<<<<<< " in text and _blank_conflict_dividers(texts)
    span = _front_matter_span(texts, is_known_title)
    front_matter = tuple(Line(place + 1, texts[place]) for place in span[1:-1])
    texts[span.start : span.stop] = [""] * len(span)

    lines, marked, possible = _lines_and_headings("\n".join(texts))
    sections = []
    title: str | None = None
    level = start = body = 0
    for place in possible:
        if place >= body and (heading := marked.get(place) or _implied_heading(lines, place, is_known_title)):
            sections.append(Section(title, level, tuple(lines[start:body]), tuple(lines[body:place])))
            title, level, start, body = heading[0].strip(" \t*_:"), heading[1], place, place + heading[2]
    sections.append(Section(title, level, tuple(lines[start:body]), tuple(lines[body:])))
    return Outline(front_matter, tuple(sections), has_conflict)


@lru_cache(maxsize=1)
def _lines_and_headings(text: str) -> tuple[list[Line], dict[int, Heading], list[int]]:
    """What the readers' outlines of one text share: its lines, its real headings, and where any heading could be."""
    fenced, marked = fences_and_headings(text)
    lines = [Line(place + 1, line, place in fenced) for place, line in enumerate(text.split("\n"))]
    possible = [place for place in range(len(lines)) if place in marked or _implied_heading(lines, place, _any_title)]
    return lines, marked, possible


def _any_title(title: str) -> bool:
    return True


def _implied_heading(lines: list[Line], place: int, is_known: Callable[[str], bool]) -> Heading | None:
    """A heading that CommonMark does not see."""
    line = lines[place]
    text = line.text.rstrip()
    if line.fenced or not 0 < len(text) <= 120 or text[0].isspace() or BULLET.match(text) or line.is_break:
        return None
    if bold := _BOLD.fullmatch(text):
        return (bold[2], IMPLIED, 1) if is_known(bold[2]) or place == 0 or lines[place - 1].is_break else None
    if (pair := line.labelled()) and pair[1] and not text.upper().startswith("APPEND"):
        return None
    underline = _UNDERLINE.fullmatch(lines[place + 1].text) if place + 1 < len(lines) else None
    hashes = len(text) - len(text.lstrip("#"))
    stands_out = hashes or underline or text[0] == "§" or text[-1] == ":" or text.split(" — ")[0].isupper()
    if not stands_out or not is_known(text.lstrip("#")):
        return None
    if underline:
        return text, 1 if underline[1] else 2, 2
    return text.lstrip("#"), hashes or IMPLIED, 1


def _front_matter_span(texts: list[str], is_known_title: Callable[[str], bool]) -> range:
    """The lines of the front matter with its two rules. A title or a remark may have been put above it."""
    filled = [place for place, text in enumerate(texts[:40]) if text.strip()]
    for place, following in pairwise(filled[:6]):
        if is_known_title(texts[place].lstrip("#")) or texts[place].startswith(("```", "~~~")):
            break
        if texts[place].strip() == "---" and _YAML_KEY.match(texts[following]):
            for end in range(following, len(texts)):
                if texts[end].rstrip() in ("---", "..."):
                    return range(place, end + 1)
                if texts[end].startswith("##"):
                    break
            break
    return range(0)


def _blank_outer_fence(texts: list[str]) -> None:
    """Takes off the fence that comes along when a whole document is copied from a chat."""
    filled = [place for place, text in enumerate(texts) if text.strip()]
    # A title or a word from the chat may stand above a fence that holds a whole document, title and all.
    if len(filled) > 3 and re.fullmatch(r"(?i)(`{3,}+|~{3,}+) ?(markdown|md)\s*", texts[filled[1]]):
        filled = filled[1:] if texts[filled[2]].startswith("# ") and not texts[filled[0]].startswith("##") else filled
    opening = re.fullmatch(r"(?i)(`{3,}+|~{3,}+) ?(markdown|md)?", texts[filled[0]].strip()) if filled else None
    if opening and texts[filled[-1]].strip() == opening[1]:
        is_only_fence = not any(texts[place].startswith(opening[1]) for place in filled[1:-1])
        if opening[2] or is_only_fence:
            texts[filled[0]] = texts[filled[-1]] = ""


def _blank_conflict_dividers(texts: list[str]) -> bool:
    """Keeps a merge conflict's `=======` from underlining a heading, and says whether there was one."""
    inside = found = False
    for place, text in enumerate(texts):
        if text.startswith("<<<<<<< "):
            inside = True
        elif inside and text.rstrip() == "=======":
            texts[place], inside, found = "", False, True
    return found


def cells(text: str) -> list[str]:
    """The cells of a table's row, with or without its outer bars."""
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", text.strip().strip("|"))]


def is_table_rule(text: str) -> bool:
    return "|" in text and "-" in text and not text.strip(" \t|:-")


class _Stretch(NamedTuple):
    fences: tuple[range, ...]
    headings: tuple[tuple[int, Heading], ...]
    ends_in_fence: bool


def fences_and_headings(text: str) -> tuple[set[int], dict[int, Heading]]:
    """By their places among the lines, counted from 0."""
    fenced: set[int] = set()
    headings: dict[int, Heading] = {}
    pieces = _FRESH_START.split(text)
    start, count, line = 0, 1, 0
    while start < len(pieces):
        part = "".join(pieces[start : start + count])
        stretch = (_remembered if len(part) <= _LONGEST_REMEMBERED else _parse)(part)
        if stretch.ends_in_fence and start + count < len(pieces):
            count *= 2  # doubling keeps the work in step with the size
            continue
        fenced.update(line + place for fence in stretch.fences for place in fence)
        headings.update((line + place, heading) for place, heading in stretch.headings)
        start, count, line = start + count, 1, line + part.count("\n")
    return fenced, headings


def _parse(text: str) -> _Stretch:
    fences, headings, ends_in_fence = [], [], False
    tokens = _MARKDOWN.parse(text)
    for place, token in enumerate(tokens):
        if token.map and token.type == "fence":
            fences.append(range(*token.map))
            ends_in_fence = token.level == 0 and token.map[1] >= text.count("\n")
        elif token.map and token.type == "heading_open" and token.level == 0:
            words, height = tokens[place + 1].content, token.map[1] - token.map[0]
            # A rule right under a paragraph, a field or a sentence is a rule, whatever CommonMark makes of it.
            if height == 1 or (height == 2 and (token.markup == "=" or not re.search(r": |[.\]]$|.{80}", words))):
                headings.append((token.map[0], (words, int(token.tag[1]), height)))
    return _Stretch(tuple(fences), tuple(headings), ends_in_fence)


_remembered = lru_cache(maxsize=4096)(_parse)
