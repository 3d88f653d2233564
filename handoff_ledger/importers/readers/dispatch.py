"""The way in to the readers: bytes in, a `FoundFile` out. Nothing is written and nothing is run.

A new format is a function from `SourceFile` to `FoundFile | None`, added to `READERS`.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from handoff_ledger.evidence.secrets import mask, mask_bytes
from handoff_ledger.importers.found import FoundFile, FoundText
from handoff_ledger.importers.parse.outline import TitleTest, read_outlines
from handoff_ledger.importers.parse.source import SourceFile
from handoff_ledger.importers.parse.text import plain_text, require_importable_size
from handoff_ledger.importers.parse.vocabulary import words
from handoff_ledger.importers.readers import session_notes, streaming, task_files
from handoff_ledger.importers.readers.freeform.reader import read_freeform
from handoff_ledger.importers.readers.generated import read_generated
from handoff_ledger.importers.readers.handoff_folder import is_page_title, read_handoff, read_index, read_rollup
from handoff_ledger.importers.readers.handshake.reader import is_handshake_title, read_handshake

_TITLES = {*streaming.TITLES, *task_files.TITLES, *session_notes.SESSION_TITLES, *session_notes.BRIEF_TITLES}

_MOST_WARNINGS = 50
# Parsing costs far more time and memory than the text itself, so it stops here.
MOST_LINES = 30_000
MOST_CHARACTERS = 2 * 1024 * 1024


def _is_title(title: str) -> bool:
    return words(title) in (*_TITLES, session_notes.FINDINGS) or bool(session_notes.POST.fullmatch(title))


# Each reader, with the titles that it knows. The first that takes a file has it.
READERS: tuple[tuple[Callable[[SourceFile], FoundFile | None], TitleTest], ...] = (
    (read_generated, _is_title),
    (task_files.read_task_file, _is_title),
    (read_handshake, is_handshake_title),
    (streaming.read_stream, _is_title),
    (session_notes.read_session_page, _is_title),
    (session_notes.read_brief, _is_title),
    (session_notes.read_thread, _is_title),
    (read_rollup, is_page_title),
    (read_handoff, is_page_title),
    (read_index, is_page_title),
    (read_freeform, is_page_title),
)


def read_bytes(path: str | os.PathLike[str], data: bytes) -> FoundFile:
    """Reads one file's bytes; `path` only names it. Raises `Refused` for a binary file or one over 16 MiB."""
    path = Path(path)
    require_importable_size(data, path.name)
    original, masked = mask_bytes(data)
    text, warnings = plain_text(original, path.name)
    parsed, rest = _cut(text)
    unmasked, own_warnings = _read_text(path, parsed)
    if rest.strip():
        line = parsed.count("\n") + 1
        warnings.append(
            f"The file is too long to read in full: from line {line:,} on it is kept as plain text. "
            "Split it and import the parts."
        )
    warnings = list(dict.fromkeys(warnings + own_warnings))
    if len(warnings) > _MOST_WARNINGS:
        warnings[_MOST_WARNINGS:] = [f"Warnings left out: {len(warnings) - _MOST_WARNINGS}."]
    file = _masked(replace(unmasked, warnings=tuple(warnings)), masked)
    notes = tuple(f"What looks like {kind} was masked. Change it if it is real." for kind in masked)
    # The rest was masked with the bytes, and no reader has changed it since.
    file = replace(file, other=(*file.other, FoundText(title=None, text=rest))) if rest.strip() else file
    return replace(file, original=original, masked=tuple(masked), warnings=notes + file.warnings)


def _cut(text: str) -> tuple[str, str]:
    """The part to parse and the rest, divided at the end of a line if there is one."""
    end = len(text) if len(text) <= MOST_CHARACTERS else text.rfind("\n", 0, MOST_CHARACTERS) + 1 or MOST_CHARACTERS
    lines = text[:end].split("\n", MOST_LINES)
    end -= len(lines[-1]) if len(lines) > MOST_LINES else 0
    return text[:end], text[end:]


def _read_text(path: Path, text: str) -> tuple[FoundFile, list[str]]:
    if not text.strip():
        return FoundFile(path=path, kind="unknown"), ["The file is empty."]
    outlines = read_outlines(text, {is_known_title for _, is_known_title in READERS})
    for read, is_known_title in READERS:
        source = SourceFile(path, outlines[is_known_title], text=text)
        if source.outline.has_conflict:
            source.warn("The file holds an unresolved merge conflict. Both sides are kept.")
        if file := read(source):
            return file, source.warnings
    whole = FoundFile(path=path, kind="unknown", other=(FoundText(title=None, text=text.strip()),))
    return whole, ["It is not in the form of a handshake, a handoff, a rollup or an index, and is kept as plain text."]


def _masked(file: FoundFile, kinds: list[str]) -> FoundFile:
    """Mask the credentials that show only after reading, as when a wrapped line is joined. Adds to `kinds`."""

    def mask_one(text: str) -> str:
        text, found = mask(text)
        kinds.extend(kind for kind in found if kind not in kinds)
        return text

    return file.with_texts(mask_one)
