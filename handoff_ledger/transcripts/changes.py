"""Finds the lines that an edit added, and the commits that a command made."""

import re
from itertools import filterfalse

from handoff_ledger.transcripts.turns import Commit, Edit
from handoff_ledger.transcripts.values import Record, fields, records, text

_COMMITS = re.compile(r"\b(?:commit|cherry-pick|revert|rebase|merge)\b")
_COMMIT_LINE = re.compile(r"^\[(?:detached HEAD|[^\s\]]+)(?: \([^)\n]+\))? ([0-9a-f]{7,64})\] (.*)", re.MULTILINE)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
_MOVED_FILE = re.compile(r"\s*\*\*\* Move to: (.+)")


def lines_of(words: str) -> list[str]:
    """Split as git does: `str.splitlines` also splits at a form feed."""
    plain = words.replace("\r\n", "\n") if "\r" in words else words  # one character is far quicker to look for
    return plain.removesuffix("\n").split("\n") if words else []


def added_lines(old: str, new: str) -> tuple[str, ...]:
    """Return the lines of `new` that `old` does not have."""
    return tuple(filterfalse(set(lines_of(old)).__contains__, lines_of(new)) if old else lines_of(new))


def added_in_diff(diff: str) -> tuple[str, ...]:
    """Return the lines that a unified diff of one file adds."""
    header, hunk, rest = f"\n{diff}".partition("\n@@")
    body = rest if hunk and "\n+++ " in header else diff
    return tuple(line[1:] for line in lines_of(body) if line.startswith("+"))


def edits_in_patch(patch: str) -> list[Edit]:
    """Return the edits of a patch in the `*** Begin Patch` format. A move changes both paths."""
    edits = []
    _, *parts = _PATCHED_FILE.split(patch)
    for path, body in zip(parts[::2], parts[1::2], strict=True):
        if moved := _MOVED_FILE.match(body):
            edits.append(Edit(path.strip()))
        edits.append(Edit((moved[1] if moved else path).strip(), added_in_diff(body)))
    return edits


def edits_asked(given: object) -> list[Edit]:
    """Return the edits that the arguments of a host's edit tool ask for: a patch, a new file or replacements."""
    arguments = fields(given)
    if not (path := _first(arguments, "file_path", "path", "notebook_path", "target_notebook")):
        return edits_in_patch(text(given) or _first(arguments, "input", "patch"))
    added: tuple[str, ...] = ()
    for part in records(arguments.get("edits")) or [arguments]:
        new = _first(part, "new_string", "new_str", "content", "contents", "file_text", "new_source")
        added += added_lines(_first(part, "old_string", "old_str"), new)
    return [Edit(path, added)]


def _first(record: Record, *keys: str) -> str:
    for key in keys:
        if key in record and (value := text(record[key])):
            return value
    return ""


def commits_in(line: str, output: str, time: str = "") -> list[Commit]:
    """Return the commits that git reports in the output of the command `line`. A quiet commit reports none."""
    if "] " not in output or not _COMMITS.search(line):
        return []
    return [Commit(found[1], found[2].strip(), time) for found in _COMMIT_LINE.finditer(output)]
