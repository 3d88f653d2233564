"""A protocol's page as its fields and its known sections. Whatever else it holds is kept as text."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

from handoff_ledger.importers.found import FoundText, Row
from handoff_ledger.importers.parse.entries import split_records, unwrapped
from handoff_ledger.importers.parse.outline import BULLET, Line, cells, is_table_rule, text_of
from handoff_ledger.importers.parse.source import SourceFile
from handoff_ledger.importers.parse.vocabulary import is_nothing, words


class Sheet:
    """`titles` and `labels` are as `words` gives them."""

    def __init__(self, source: SourceFile, titles: Collection[str], labels: Collection[str] = ()) -> None:
        self.parts: dict[str, list[Line]] = defaultdict(list)
        self.headings: list[str] = []
        self.repeats = False
        self._loose: list[tuple[str | None, Sequence[Line], Collection[str]]] = []
        self._loose.append((None, source.outline.front_matter, labels))
        role, level = None, 0
        for section in source.outline.sections:
            if (title := words(section.title or "")) in titles:
                self.repeats |= title in self.parts
                role, level = title, section.level
                self.parts[role] += section.body
            elif role and section.level > level:
                self.parts[role] += section.lines
            else:
                role = None
                self.headings += [section.title] if section.title else []
                self._loose.append((section.title, section.body, () if self.parts else labels))

    # These two read every line, so they wait until a reader has seen by `parts` that the file is its own.
    @cached_property
    def fields(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for _, lines, labels in self._loose:
            found = take_fields(lines, labels)[0] | found
        return found

    @cached_property
    def other(self) -> list[FoundText]:
        texts = ((title, text_of(take_fields(lines, labels)[1])) for title, lines, labels in self._loose)
        return [FoundText(title=title, text=text) for title, text in texts if text]

    def text(self, title: str) -> str | None:
        return text_of(self.parts.get(title, ())) or None

    def items(self, title: str) -> tuple[str, ...]:
        return items(self.parts.get(title, ()))

    def rows(self, title: str) -> tuple[Row, ...]:
        lines = self.parts.get(title, ())
        table = [cells(line.text) for line in lines if "|" in line.text and not is_table_rule(line.text)]
        pairs = (zip(map(words, table[0]), row, strict=False) for row in table[1:])
        return tuple(tuple((name, cell) for name, cell in row if not is_nothing(cell)) for row in pairs)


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
    indent = min((len(line.text) - len(line.text.lstrip()) for line in filled), default=0)
    first, listed = split_records(
        filled, lambda line: bool(BULLET.match(line.text) and line.text[: indent + 2].strip())
    )
    groups = [first, *([Line(item[0].number, item[0].bare), *item[1:]] for item in listed)]
    return tuple(text for group in groups if not is_nothing(text := unwrapped(group)))
