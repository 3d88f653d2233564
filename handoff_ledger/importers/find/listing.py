"""The files under a folder, less those that git ignores and those that belong to someone else's package."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from pathspec import GitIgnoreSpec

from handoff_ledger.decoding import decode
from handoff_ledger.importers.parse.text import load
from handoff_ledger.layout import FOLDER
from ledger.errors import Refused
from ledger.git import Git

_FOREIGN = {".git", ".hg", ".svn", ".backups", ".cache", ".tox", ".venv", "node_modules", "site-packages", "venv"}
_AGENT_FOLDERS = {".agent", ".agents", ".claude", ".codex", ".cursor", ".gemini", ".github", ".opencode"}
# A handoff.md in one of these tells an agent how to write a handoff.
_INSTRUCTIONS = {"agents", "command", "commands", "plugins", "prompts", "rules", "skills", "workflows", "worktrees"}


def list_files(root: Path, unreadable: Callable[[OSError], None]) -> Iterator[Path]:
    """The files under `root`. Links to folders are not followed. `unreadable` is told of each folder that fails."""
    listed = Git(root, timeout=120).ask("ls-files", "--cached", "--others", "--exclude-standard", "-z")
    if not listed:  # no repository, or a folder that git ignores and that was named all the same
        return _walk(root, unreadable)
    names = sorted(set(listed.split("\0")) - {""})
    return (root / name for name in names if not is_passed_over(PurePath(name).parent))


def is_passed_over(folder: PurePath) -> bool:
    """`folder` is relative to where the search began."""
    return any(
        name in _FOREIGN
        or (above in _AGENT_FOLDERS and name in _INSTRUCTIONS)
        or (above == FOLDER and name in ("backups", "local"))
        for above, name in zip(("", *folder.parts), folder.parts, strict=False)
    )


def _walk(root: Path, unreadable: Callable[[OSError], None]) -> Iterator[Path]:
    ignores: dict[Path, GitIgnoreSpec] = {}
    for name, folders, files in os.walk(root, onerror=unreadable):
        folder = Path(name)
        with suppress(Refused):
            lines = decode(load(folder / ".gitignore")).text.splitlines()
            ignores[folder] = GitIgnoreSpec.from_lines(filter(_is_pattern, lines))
        yield from (folder / file for file in sorted(files) if not _is_ignored(folder / file, "", ignores))
        ours = (below for below in folders if not is_passed_over(folder.relative_to(root) / below))
        folders[:] = sorted(below for below in ours if not _is_ignored(folder / below, "/", ignores))


def _is_pattern(line: str) -> bool:
    """git passes over a malformed line, where pathspec would refuse the whole file."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _is_ignored(path: Path, suffix: str, ignores: dict[Path, GitIgnoreSpec]) -> bool:
    """The nearest .gitignore that names the path decides. `suffix` is "/" for a folder."""
    specs = ((ignores[above], path.relative_to(above).as_posix()) for above in path.parents if above in ignores)
    verdicts = (spec.check_file(name + suffix).include for spec, name in specs)
    return next((verdict for verdict in verdicts if verdict is not None), False)
