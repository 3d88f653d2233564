"""A Markdown file as front matter and a flat run of sections. Nothing inside a fence is a heading.

markdown-it finds the fences and the real headings. On top of that come the headings that people only imply: a bold
line, an underline with no blank line above its text, a bare `NEXT STEPS:`.
"""

import re
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit

# The level of a heading that is only a bold or bare line: below every real one.
IMPLIED = 7

TitleTest = Callable[[str], bool]

BULLET = re.compile(r"\s*(?:[-*+–—]\s+|[•◦▪▫‣●○■·・]\s*|\(?\d{1,3}(?:[.)]\s+|[．）、]\s*))(?:\[[ xX]\]\s+)?")
_RULE = re.compile(r" {0,3}(?:[-=_*─━═] ?|(?!)){3,}+\s*")
_UNDERLINE = re.compile(r" {0,3}(?:(=)=++|-{2,}+)\s*")
_BOLD = re.compile(r"(\*\*|__)((?:(?!\1).){1,120})\1:?\s*")
_CONFLICT = re.compile(r"(?:<{7}|>{7}|\|{7})(?: .*)?")
_LABEL = re.compile(r"[*_`]{0,2}(?P<label>[^\W\d][\w '’-]{0,39}?)[*_`]{0,2} ?[:：]{1,2}(?:\*\*|__|[*_](?=\s))?\s*")
_YAML_KEY = re.compile(r"""\s*["']?[\w -]{1,40}["']?:(?:\s|$)""")

# Link definitions and HTML would swallow the lines after them, and inline markup is of no use here.
_MARKDOWN = MarkdownIt("commonmark").disable(["inline", "text_join", "reference", "html_block"])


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
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())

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


@dataclass
class Section:
    """A heading and the lines under it, up to the next heading of any level."""

    title: str | None
    """None for what stands above the first heading."""
    level: int
    heading: list[Line]
    body: list[Line] = field(default_factory=list)
    value: str = ""
    """What follows on the same line, where a label or a tag serves as the heading."""

    @property
    def lines(self) -> list[Line]:
        return self.heading + self.body

    @property
    def is_empty(self) -> bool:
        return not self.value and all(line.is_break for line in self.body)


@dataclass(frozen=True)
class Outline:
    front_matter: list[Line]
    sections: list[Section]
    has_conflict: bool

    @property
    def titles(self) -> list[str]:
        return [section.title for section in self.sections if section.title]

    @property
    def lines(self) -> list[Line]:
        return [line for section in self.sections for line in section.lines]


class _Heading(NamedTuple):
    title: str
    level: int
    height: int = 1
    is_certain: bool = False
    """If not, it is a heading only to a reader that knows the title."""


def text_of(lines: Iterable[Line]) -> str:
    """The lines as written, less the blank and ruled ones at either end and any merge conflict's markers."""
    kept = [line for line in lines if line.fenced or not _CONFLICT.fullmatch(line.text)]
    filled = [place for place, line in enumerate(kept) if not line.is_break]
    if not filled:
        return ""
    return textwrap.dedent("\n".join(line.text.rstrip() for line in kept[filled[0] : filled[-1] + 1]))


def read_outlines(text: str, title_tests: Iterable[TitleTest]) -> dict[TitleTest, Outline]:
    """The text's outline for each reader's test of titles, which settles the lines that may or may not be headings."""
    texts = text.split("\n")
    _blank_outer_fence(texts)
    has_conflict = _blank_conflict_dividers(texts)
    spans = {is_known: _front_matter_span(texts, is_known) for is_known in title_tests}
    distinct = set(spans.values())
    parsed = {span: _parse([*texts[: span.start], *[""] * len(span), *texts[span.stop :]]) for span in distinct}
    return {
        is_known: Outline(
            [Line(place + 1, texts[place]) for place in span[1:-1]], _sections(*parsed[span], is_known), has_conflict
        )
        for is_known, span in spans.items()
    }


def _sections(lines: list[Line], headings: dict[int, _Heading], is_known: TitleTest) -> list[Section]:
    sections = [Section(None, 0, [])]
    body = 0
    for place, (title, level, height, is_certain) in sorted(headings.items()):
        if place >= body and (is_certain or is_known(title.lstrip("#"))):
            sections[-1].body = lines[body:place]
            body = place + height
            sections.append(Section(title.strip(" \t*_:"), level, lines[place:body]))
    sections[-1].body = lines[body:]
    return sections


def _parse(texts: list[str]) -> tuple[list[Line], dict[int, _Heading]]:
    """The lines, and every possible heading by its place among them."""
    fenced: set[int] = set()
    marked = {}
    tokens = _MARKDOWN.parse("\n".join(texts))
    for place, token in enumerate(tokens):
        if token.map and token.type == "fence":
            fenced.update(range(*token.map))
        elif token.map and token.type == "heading_open" and token.level == 0:
            title, height = tokens[place + 1].content, token.map[1] - token.map[0]
            # A rule right under a paragraph, a field or a sentence is a rule, whatever CommonMark makes of it.
            if height == 1 or (height == 2 and (token.markup == "=" or not re.search(r": |[.\]]$|.{80}", title))):
                marked[token.map[0]] = _Heading(title, int(token.tag[1]), height, is_certain=True)
    lines = [Line(place + 1, text, place in fenced) for place, text in enumerate(texts)]
    implied = {place: heading for place in range(len(lines)) if (heading := _implied_heading(lines, place))}
    return lines, implied | marked


def _implied_heading(lines: list[Line], place: int) -> _Heading | None:
    """A heading that CommonMark does not see."""
    line = lines[place]
    text = line.text.rstrip()
    if line.fenced or not 0 < len(text) <= 120 or text[0].isspace() or BULLET.match(text) or line.is_break:
        return None
    if bold := _BOLD.fullmatch(text):
        return _Heading(bold[2], IMPLIED, is_certain=place == 0 or lines[place - 1].is_break)
    if (pair := line.labelled()) and pair[1] and not text.upper().startswith("APPEND"):
        return None
    underline = _UNDERLINE.fullmatch(lines[place + 1].text) if place + 1 < len(lines) else None
    hashes = len(text) - len(text.lstrip("#"))
    if underline:
        return _Heading(text, 1 if underline[1] else 2, 2)
    stands_out = hashes or text[0] == "§" or text[-1] == ":" or text.split(" — ")[0].isupper()
    return _Heading(text.lstrip("#"), hashes or IMPLIED) if stands_out else None


def _front_matter_span(texts: list[str], is_known_title: TitleTest) -> range:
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
    """The cells of a table's row, with or without its outer bars.

    It takes a row at a time because people leave out the rule under the head, or put blank lines between the rows.
    """
    return [cell.strip() for cell in escapedSplit(text.strip().strip("|"))]


def is_table_rule(text: str) -> bool:
    return "|" in text and "-" in text and not text.strip(" \t|:-")
