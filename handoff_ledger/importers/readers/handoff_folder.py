"""The readers for the files in a folder of handoffs: a handoff, a rollup, and INDEX.md."""

import re

import yaml

from handoff_ledger.importers.found import FoundFile, FoundHandoff, FoundIndexRow, FoundRollup, FoundText, Status
from handoff_ledger.importers.parse.dates import find_date
from handoff_ledger.importers.parse.outline import BULLET, Line, cells, text_of
from handoff_ledger.importers.parse.sections import Sheet, by_role
from handoff_ledger.importers.parse.source import SourceFile, quoted
from handoff_ledger.importers.parse.vocabulary import (
    HANDOFF_FIELDS,
    HANDOFF_SECTIONS,
    STATUSES,
    is_nothing,
    name,
    names,
    opening_role,
    role_of,
    words,
)

_HANDOFF_NAME = re.compile(r"(?i)(?P<date>\d{4}-\d\d-\d\d_\d\d-\d\d)_(?P<label>[0-9a-z]{8})(?:_(?P<slug>.+))?")
_ROLLUP_NAME = re.compile(r"(?i)(?P<date>\d{4}-\d\d-\d\d)(?:_\d\d-\d\d)?_rollup(?:_(?P<slug>.+))?")
_ROLLUP_TITLE = re.compile(r"(?i)\W{0,8}handoff rollup\b\W*+(?P<slug>.*)")
_AGENT_LABELS = (label for label, role in HANDOFF_FIELDS.items() if role in ("invoked_by", "worked_by"))
_NAMES_ITS_AGENTS = re.compile("|".join(label.replace(" ", r"[\W_]{1,9}") for label in _AGENT_LABELS))
_LONG_ID = re.compile(r"[0-9a-f]{8}[0-9a-f-]*")

MAX_CHARACTERS = 256 * 1024


def is_page_title(title: str) -> bool:
    return role_of(title, HANDOFF_SECTIONS) is not None


def read_page(source: SourceFile) -> Sheet:
    """As `read_sheet`, for pages whose titles and labels have many spellings and whose front matter is YAML."""
    page = Sheet()
    _read_front_matter(page, source)
    in_head = True
    for role, section in by_role(source, lambda title: opening_role(title, HANDOFF_SECTIONS), bold_nests=True):
        if role:
            in_head = False
            _, colon, inline = (section.title or "").partition(": ")
            page.parts[role] += [Line(section.heading[0].number, inline)] if colon else []
            page.parts[role] += section.body
            continue
        if in_head and section.title:
            page.headings.append(section.title)
        text = text_of(_take_labelled(page, section.body) if in_head else section.body)
        if text or (section.title and not (in_head and is_main_title(section.title))):
            page.other.append(FoundText(title=section.title, text=text))
    return page


def is_main_title(title: str) -> bool:
    return any(word in title.lower() for word in ("handoff", "hand-off", "rollup"))


def _read_front_matter(page: Sheet, source: SourceFile) -> None:
    lines = source.outline.front_matter
    if not lines:
        return
    fields = read_front_matter("\n".join(line.text for line in lines))
    if fields is None:
        source.warn("The front matter is not plain YAML keys and values, so it was read line by line.", lines[0].number)
        rest = text_of(_take_labelled(page, lines))
    else:
        unknown = []
        for key, values in fields.items():
            if role := role_of(key, HANDOFF_FIELDS):
                page.fields[role] += values
            elif role := role_of(key, HANDOFF_SECTIONS):
                page.parts[role] += [Line(lines[0].number, value) for value in values]
            else:
                unknown.append(f"{key}: {', '.join(values)}")
        rest = "\n".join(unknown)
    if rest:
        page.other.append(FoundText(title=None, text=rest))


def _take_labelled(page: Sheet, lines: list[Line]) -> list[Line]:
    """Moves `**status:** ACTIVE` and `Next step: …` into the page, and gives back the other lines."""
    rest: list[Line] = []
    target = rest
    open_list: str | None = None
    for line in lines:
        label, value = line.labelled() or ("", "")
        if role := role_of(label, HANDOFF_FIELDS):
            page.fields[role] += [value.strip("\"'`")] if value else []
            target, open_list = rest, None if value else role
        elif role := role_of(label, HANDOFF_SECTIONS):
            target, open_list = page.parts[role], None
            target.append(Line(line.number, value))
        elif open_list and not label and BULLET.match(line.text):
            page.fields[open_list].append(line.bare)
        else:
            if not line.is_break:
                open_list = None
            target.append(line)
    return rest


def read_handoff(source: SourceFile) -> FoundFile | None:
    named = _HANDOFF_NAME.fullmatch(source.path.stem)
    if not named and not _NAMES_ITS_AGENTS.search(source.text.casefold()):
        return None
    page = read_page(source)
    if not named and not (page.parts and (page.value("invoked_by") or page.value("worked_by"))):
        return None
    if not page.parts and not page.other:
        return None
    invoked_by, worked_by = name(page.value("invoked_by")), names(page.values("worked_by"))
    author = name(page.value("author")) or invoked_by or (worked_by[0] if len(worked_by) == 1 else None)
    status = _status(page, source)
    handoff = FoundHandoff(
        author=author,
        date=_date(page, named, source),
        goal=page.text("goal"),
        state=page.text("state"),
        next=page.text("next"),
        done=page.text("done"),
        abandoned=page.text("abandoned"),
        other=_other(page, unused=("type", "covers", "through")),
        label=_label(named["label"] if named else page.value("label")),
        slug=named["slug"] if named else None,
        invoked_by=invoked_by,
        worked_by=worked_by,
        status=status,
        rolled_up_into=_file_stem(page.value("rolled_up_into")),
    )
    if named and (stated := _label(page.value("label"))) not in (None, handoff.label):
        source.warn(f"The session is {quoted(stated or '')} in the file but {handoff.label} in its name, which holds.")
    source.warn_of_missing({"author": handoff.author, "date": handoff.date, "next step": handoff.next})
    return FoundFile(path=source.path, kind="handoff", handoffs=(handoff,))


def read_rollup(source: SourceFile) -> FoundFile | None:
    named = _ROLLUP_NAME.fullmatch(source.path.stem)
    if not named and "rollup" not in source.text.casefold():
        return None
    page = read_page(source)
    titled = next((match for title in page.headings if (match := _ROLLUP_TITLE.fullmatch(title))), None)
    says_so = titled or words(page.value("type")) == "rollup"
    if not named and not (says_so and (page.value("covers") or page.value("through"))):
        return None
    _status(page, source)  # warns of an unknown one, and keeps it as text
    covers = (_label(item) for item in re.split(r"[,;\s]+", page.values("covers")))
    if goal := page.text("goal"):
        page.other.append(FoundText(title="Goal", text=goal))
    rollup = FoundRollup(
        name=source.path.stem,
        author=name(page.value("author")) or name(page.value("invoked_by")),
        date=_date(page, named, source),
        label=_label(page.value("label")),
        slug=(named["slug"] if named else None) or (titled["slug"] if titled else None) or None,
        covers=tuple(dict.fromkeys(label for label in covers if label)),
        through=source.date(page.value("through")),
        built=page.text("done"),
        abandoned=page.text("abandoned"),
        state=page.text("state"),
        next=page.text("next"),
        other=_other(page, unused=("worked_by", "rolled_up_into")),
    )
    source.warn_of_missing({"author": rollup.author})
    return FoundFile(path=source.path, kind="rollup", rollups=(rollup,))


def read_index(source: SourceFile) -> FoundFile | None:
    if "index" not in words(source.path.stem).split():
        return None
    rows: list[FoundIndexRow] = []
    other = []
    for section in source.outline.sections:
        rest = []
        for line in section.body:
            if row := _index_row(line, source):
                rows.append(row)
            else:
                rest.append(line)
        if (text := text_of(rest)) or section.title:
            other.append(FoundText(title=section.title, text=text))
    return FoundFile(path=source.path, kind="index", index=tuple(rows), other=tuple(other)) if rows else None


def _index_row(line: Line, source: SourceFile) -> FoundIndexRow | None:
    """`- DATE TIME | id8 | summary | STATUS`, as an item or as a table's row."""
    row = cells(line.bare)
    if line.fenced or len(row) < 3 or not find_date(row[0]) or not (label := _label(row[1])):
        return None
    status = opening_role(row[-1], STATUSES, 1) if len(row) > 3 else STATUSES.get(words(row[-1]))
    source.date(row[0], line.number)  # warns of one that cannot be told
    return FoundIndexRow(line=line.number, label=label, status=status)


def _file_stem(text: str) -> str | None:
    """The file that a reference means, be it bare, quoted, a path or a link, with its extension or without."""
    text = text.rpartition("](")[2].strip(" \t\"'“”‘’`*[]()").partition("|")[0]
    stem = re.sub(r"(?i)\.(?:md|markdown|txt)$", "", re.split(r"[/\\]", text)[-1])
    return None if is_nothing(stem) else stem


def _label(text: str) -> str | None:
    stem = (_file_stem(text) or "").lower()
    if named := _HANDOFF_NAME.fullmatch(stem):
        return named["label"]
    return stem[:8] if _LONG_ID.fullmatch(stem) else stem or None


def _date(page: Sheet, named: re.Match[str] | None, source: SourceFile) -> str | None:
    """The date that the file states, or else the one in its name, which may also add the time of day."""
    titles = [title for title in page.headings if is_main_title(title) and find_date(title)]
    written = page.value("date") or next(iter(titles), "")
    from_name = source.date(named["date"]) if named else None
    found = find_date(written)
    if from_name and found and found.iso is None and from_name[:10] in (found.problem or ""):
        return from_name
    stated = source.date(written)
    if not stated or not from_name:
        return stated or from_name
    if from_name.startswith(stated):
        return from_name
    if stated[:10] != from_name[:10]:
        source.warn(f"The file is dated {stated} but named for {from_name}. What it says holds.")
    return stated


def _status(page: Sheet, source: SourceFile) -> Status | None:
    written = page.value("status")
    status = role_of(written, STATUSES)
    if status is None and not is_nothing(written):
        source.warn(f"The status {quoted(written)} is not a known one and is kept as plain text.")
        page.other.append(FoundText(title="Status", text=written))
    return status


def _other(page: Sheet, unused: tuple[str, ...]) -> tuple[FoundText, ...]:
    """What has no role, with the fields that only the other kind of file has a use for."""
    return (*page.other, *(FoundText(title=role, text=page.values(role)) for role in unused if page.value(role)))


def read_front_matter(text: str) -> dict[str, tuple[str, ...]] | None:
    """Each key's value or list of values, or None for anything but a flat mapping.

    Values stay as written: YAML's own typing would make a number of the id `00123456` and False of the name `no`.
    """
    if len(text) > MAX_CHARACTERS:
        return None
    fields: dict[str, list[str]] = {}
    key: str | None = None
    depth = 0
    try:
        for event in yaml.parse(text, Loader=yaml.BaseLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                is_mapping = isinstance(event, yaml.MappingStartEvent)
                if not (depth == 0 if is_mapping else depth == 1 and key is not None):
                    return None
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth, key = depth - 1, None
            elif isinstance(event, yaml.AliasEvent):
                return None
            elif isinstance(event, yaml.ScalarEvent):
                if depth == 0:
                    return None
                # An escape can spell half a surrogate pair, which could not be stored.
                value = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
                if key is None:
                    key = value
                    fields.setdefault(value, [])
                else:
                    fields[key].append(value)
                    key = key if depth == 2 else None
    except (yaml.YAMLError, ValueError, OverflowError):
        return None
    return {key: tuple(values) for key, values in fields.items()}
