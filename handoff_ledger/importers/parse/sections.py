"""Sorts a protocol's page into its fields and its known sections. Whatever else it holds is kept as text."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from handoff_ledger.importers.found import FoundText, Row
from handoff_ledger.importers.parse.dates import find_date
from handoff_ledger.importers.parse.entries import split_items
from handoff_ledger.importers.parse.outline import BULLET, IMPLIED, Line, Section, cells, is_table_rule, text_of
from handoff_ledger.importers.parse.source import SourceFile
from handoff_ledger.importers.parse.vocabulary import is_nothing, words


@dataclass
class Sheet:
    """A page's lines by the role of their section, and its fields' values by label."""

    parts: dict[str, list[Line]] = field(default_factory=lambda: defaultdict(list))
    fields: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    headings: list[str] = field(default_factory=list)
    """The titles that have no role."""
    other: list[FoundText] = field(default_factory=list)

    def value(self, label: str) -> str:
        return next(iter(self.fields.get(label, [])), "")

    def values(self, label: str) -> str:
        return "\n".join(self.fields.get(label, []))

    def text(self, title: str) -> str | None:
        return text_of(self.parts.get(title, ())) or None

    def items(self, title: str) -> tuple[str, ...]:
        return items(self.parts.get(title, ()))

    def rows(self, title: str) -> tuple[Row, ...]:
        lines = self.parts.get(title, ())
        table = [cells(line.text) for line in lines if "|" in line.text and not is_table_rule(line.text)]
        pairs = (zip(map(words, table[0]), row, strict=False) for row in table[1:])
        return tuple(tuple((name, cell) for name, cell in row if not is_nothing(cell)) for row in pairs)


def by_role(
    source: SourceFile, role_of: Callable[[str], str | None], *, bold_nests: bool = False
) -> list[tuple[str | None, Section]]:
    """Each section with its title's role. One that has a role takes in the subsections that have none.

    With `bold_nests` it also takes in a bold line that has one, such as `**Done**` under `## Current state`.
    """
    found: list[tuple[str | None, Section]] = []
    for section in source.outline.sections:
        role = role_of(section.title) if section.title else None
        is_nested = found and found[-1][0] and section.level > found[-1][1].level
        if is_nested and (not role or (bold_nests and section.level == IMPLIED)):
            found[-1][1].body += section.lines
        else:
            found.append((role, replace(section, body=list(section.body))))
    return found


def read_sheet(source: SourceFile, titles: Collection[str], labels: Collection[str] = ()) -> Sheet:
    """`titles` and `labels` are as `words` gives them. Fields count only above the first known section."""
    sheet = Sheet()
    front_matter = Section(None, 0, [], source.outline.front_matter)
    sections = by_role(source, lambda title: words(title) if words(title) in titles else None)
    for role, section in [(None, front_matter), *sections]:
        if role:
            sheet.parts[role] += section.body
            continue
        fields, rest = take_fields(section.body, () if sheet.parts else labels)
        for label, value in fields.items():
            sheet.fields[label].append(value)
        sheet.headings += [section.title] if section.title else []
        if text := text_of(rest):
            sheet.other.append(FoundText(title=section.title, text=text))
    return sheet


def dated_title(sheet: Sheet, source: SourceFile) -> str:
    """The first heading that holds a date, else the file's name if that does."""
    return next((title for title in (*sheet.headings, source.path.stem) if find_date(title)), "")


def take_fields(lines: Sequence[Line], labels: Collection[str]) -> tuple[dict[str, str], list[Line]]:
    fields: dict[str, str] = {}
    rest = []
    for line in lines:
        label, value = Line(line.number, line.text).labelled() or ("", "")
        if words(label) in labels and words(label) not in fields:
            fields[words(label)] = re.sub(r"""^(["'])(.*)\1$""", r"\2", value.strip())
        else:
            rest.append(line)
    return fields, rest


def items(lines: Sequence[Line]) -> tuple[str, ...]:
    filled = [line for line in lines if not line.is_break]
    indent = min((line.indent for line in filled), default=0)
    return split_items(filled, lambda line: bool(BULLET.match(line.text) and line.text[: indent + 2].strip()))
