"""The reader for a hand-kept HANDSHAKE.md."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from handoff_ledger.importers import found
from handoff_ledger.importers.parse.dates import find_date
from handoff_ledger.importers.parse.entries import Paragraph, Stamp, split_entries
from handoff_ledger.importers.parse.outline import IMPLIED, Line, Section, text_of
from handoff_ledger.importers.parse.source import SourceFile, quoted
from handoff_ledger.importers.parse.vocabulary import (
    HANDSHAKE_SECTIONS,
    is_nothing,
    name,
    opening_role,
    role_of,
    words,
)
from handoff_ledger.importers.readers.handshake.contradictions import link_to_claims, read_contradictions
from handoff_ledger.importers.readers.handshake.sections import read_decisions, read_gaps, read_roster

_APPEND = re.compile(
    r"(?i)[\W\d_]{0,12}append\b(?![- ]only)[*_]{0,2}\s*+(?:[-–—:(\[]++\s*+(?P<set_off>.+)|(?P<word>\S+))"
)
_TITLE = re.compile(r"(?i)[\W_]{0,8}handshake(?:\.md)?\s*+(?:[-–—:|]++|for\b)(?P<after>.+)|(?P<before>.+?)\W+handshake")
_MOST_NAMED_IN_WARNINGS = 5


@dataclass
class _Part:
    """A run of lines with one role. `heading` is a title of the file's own that stands above them."""

    role: str | None
    title: str | None
    lines: list[Line]
    owner: str | None = None
    heading: str | None = None


def is_handshake_title(title: str) -> bool:
    return _role(title) is not None


def read_handshake(source: SourceFile) -> found.FoundFile | None:
    """Takes a file by its name or title, or by two of the protocol's sections with their `§` or their capitals."""
    known = list(filter(_role, source.outline.titles))
    marked = {_role(title) for title in known if "§" in title or title.lstrip().startswith("APPEND")}
    name = words(source.path.stem)
    is_titled = marked and words(source.outline.titles[0]).startswith("handshake")
    has_name = name == "handshake" or (known and "handshake" in name.split()) or is_titled
    if not has_name and len(marked) < 2 and len({_role(title) for title in known}) < 4:
        return None
    return _Handshake(source, is_prose=not known).read()


def _role(title: str) -> str | None:
    if _APPEND.fullmatch(title[:120]):
        return "own"
    return (opening_role if title.startswith("§") else role_of)(title, HANDSHAKE_SECTIONS)


def _parts(sections: Sequence[Section]) -> Iterator[_Part]:
    """Yield the runs of one role. An unknown heading keeps the role of the section that it is nested in."""
    part = _Part(None, None, [])
    level = 0
    for section in sections:
        title = section.title
        role = _role(title) if title else None
        nested = part.role is not None and section.level > level
        # An agent's own subheading does not open a shared section.
        if nested and part.role == "own" and role != "own" and "§" not in (title or ""):
            role = None
        is_emphasis = section.level == IMPLIED and (part.role == "orders" or not text_of(section.body))
        if not role and part.role and (is_emphasis or (nested and part.role in ("decisions", "contradictions"))):
            part.lines += section.lines
            continue
        yield part
        if role:
            owner = _APPEND.fullmatch((title or "")[:120])
            owner_name = name(re.split(r"[()]", owner["set_off"] or owner["word"])[0]) if owner else None
            part, level = _Part(role, title, list(section.body), owner_name), section.level
        elif nested:
            part = _Part(part.role, part.title, list(section.body), part.owner, title)
        else:
            part = _Part(None, title, list(section.body), heading=title)
    yield part


def _without_comments(lines: Sequence[Line]) -> tuple[list[Line], list[Line]]:
    """Separate the HTML comments, which are hints to whoever edits the file, from the other lines."""
    shown: list[Line] = []
    comments: list[Line] = []
    opened: list[Line] = []
    for line in lines:
        if opened or (not line.fenced and line.text.lstrip().startswith("<!--")):
            opened.append(line)
            if "-->" in line.text:
                (comments if line.text.rstrip().endswith("-->") else shown).extend(opened)
                opened = []
        else:
            shown.append(line)
    return shown + opened, comments


@dataclass
class _Handshake:
    source: SourceFile
    is_prose: bool
    project: found.FoundProject | None = None
    agents: list[found.FoundAgent] = field(default_factory=list)
    claims: list[found.FoundClaim] = field(default_factory=list)
    orders: list[found.FoundStatement] = field(default_factory=list)
    decisions: list[found.FoundDecision] = field(default_factory=list)
    contradictions: list[found.FoundContradiction] = field(default_factory=list)
    gaps: list[found.FoundGap] = field(default_factory=list)
    other: list[found.FoundText] = field(default_factory=list)

    def read(self) -> found.FoundFile:
        self._keep(None, self.source.outline.front_matter)
        in_head = not self.is_prose
        for part in _parts(self.source.outline.sections):
            part.lines, comments = _without_comments(part.lines)
            self._keep(part.title, comments)
            is_title = part.role is None and self._take_title(part)
            in_head = in_head and part.role is None
            if in_head and (is_title or part.title is None):
                self._keep(None, part.lines)
            else:
                self._read_part(replace(part, heading=None) if is_title else part)
        self._warn_of_missing_authors()
        return found.FoundFile(
            path=self.source.path,
            kind="handshake",
            project=self.project,
            agents=tuple(self.agents),
            claims=tuple(self.claims),
            orders=tuple(self.orders),
            decisions=tuple(self.decisions),
            contradictions=link_to_claims(self.contradictions, self.claims, self.source),
            gaps=tuple(self.gaps),
            other=tuple(self.other),
        )

    def _take_title(self, part: _Part) -> bool:
        if self.project or not part.title or len(part.title) > 200:
            return False
        if match := _TITLE.fullmatch(part.title):
            self.project = found.FoundProject(name=(match["after"] or match["before"]).strip(" *_"))
        return bool(match) or words(part.title) in ("handshake", "handshake md")

    def _read_part(self, part: _Part) -> None:
        source = self.source
        stray: list[Line] = []
        claims_before = len(self.claims)
        if part.role == "protocol":
            self._read_about(split_entries(part.lines, source))
        elif part.role == "decisions":
            decisions, stray = read_decisions(part.lines, source)
            self.decisions += decisions
        elif part.role == "contradictions":
            contradictions, stray = read_contradictions(part.lines, source)
            self.contradictions += contradictions
        elif part.role == "gaps":
            self.gaps += read_gaps(part.lines, source)
        else:
            lines = part.lines
            if part.role == "roster":
                agents, lines = read_roster(lines, source)
                self.agents += agents
            for entry in split_entries(lines, source):
                self._read_entry(entry, part)
        if part.heading and len(self.claims) == claims_before:
            self.other.append(found.FoundText(title=part.heading, text=""))
        if not is_nothing(text_of(stray)):
            self._keep(part.title, stray)
            first = next(line for line in stray if not line.is_break)
            source.warn(f"{quoted(first.text)} is not in its section's form and is kept as plain text.", first.number)

    def _read_about(self, entries: list[Paragraph]) -> None:
        if not entries:
            return
        project = self.project or found.FoundProject()
        stamp = next((entry.stamp for entry in entries if entry.stamp), Stamp())
        texts = [project.about, *(f"- {entry.text}" if entry.is_item else entry.text for entry in entries)]
        about = "\n\n".join(text for text in texts if text)
        self.project = replace(
            project, about=about, author=project.author or stamp.author, date=project.date or stamp.date
        )

    def _read_entry(self, entry: Paragraph, part: _Part) -> None:
        # An agent's own section vouches for what carries no stamp; `[ORIGIN: ◌]` is a stamp, and names nobody.
        stamp, text = entry.stamp or Stamp(author=part.owner), entry.text
        if is_nothing(text):
            self.other.append(found.FoundText(title=part.title, text=text))
        elif part.role == "orders":
            self.orders.append(found.FoundStatement(line=entry.line, author=stamp.author, date=stamp.date, text=text))
        else:
            date = stamp.date
            opening = find_date(text) if part.role == "genesis" and date is None else None
            if opening and text.lstrip("*[").startswith(opening.written):
                date = self.source.date(text, entry.line)
            is_nobodys_own = part.role == "own" and part.owner is None
            section = cast(found.ClaimSection, "manifold" if is_nobodys_own else part.role or "manifold")
            self.claims.append(
                found.FoundClaim(
                    line=entry.line,
                    author=stamp.author,
                    date=date,
                    text=text,
                    section=section,
                    state=stamp.state,
                    owner=part.owner,
                    heading=part.heading,
                )
            )

    def _keep(self, title: str | None, lines: Sequence[Line]) -> None:
        if text := text_of(lines):
            self.other.append(found.FoundText(title=title, text=text))

    def _warn_of_missing_authors(self) -> None:
        if self.is_prose:
            self.source.warn(
                "The file has none of a handshake's sections. Each paragraph or item comes in as a claim, "
                "unattributed unless it is signed."
            )
            return
        entries: list[found.FoundClaim | found.FoundStatement] = [*self.claims, *self.orders]
        unsigned = [entry for entry in entries if entry.author is None]
        for entry in unsigned[:_MOST_NAMED_IN_WARNINGS]:
            self.source.warn(f"{quoted(entry.text)} has no author and is not given to anyone.", entry.line)
        if len(unsigned) > _MOST_NAMED_IN_WARNINGS:
            self.source.warn(f"In all, {len(unsigned)} entries have no author.")
